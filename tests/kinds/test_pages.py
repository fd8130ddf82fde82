"""What pages for a multi-label monitor, and for one with amounts."""

import numpy as np
import polars as pl
import pytest

from tests.alerting.scenes import Scene, missing, on, positive, scored, traffic
from tests.kinds.posts import IN_COLUMNS, posts, sides
from tests.support import Project, day


def test_a_fall_in_one_tag_pages_for_that_tag_and_a_moved_threshold_does_not(tmp_path):
    rows, made = posts(days=60, per_day=500), pl.col("predicted_at").dt.date()
    is_unseen = (made >= day(52)) & (pl.col("prediction_id") % 2 == 0)
    rows = rows.with_columns(p_hate=pl.when(is_unseen).then(pl.col("p_hate").shuffle(0)).otherwise("p_hate"))
    settings = """threshold.spam = [{ value = 0.4 }, { from = 2025-02-10, value = 0.8 }]
    targets = [{ metric = "recall", class = "hate", min = 0.4 }, { metric = "hamming_loss", max = 0.5 }]"""
    project = Project(tmp_path, IN_COLUMNS + settings, **sides(rows.with_columns(labeled_at="predicted_at")))
    project.backfill(day(59))
    pages = project.query("FROM alerts WHERE severity = 'page'")
    assert pages["opened_on"].min() >= day(52) and pages["incident_id"].n_unique() == 1
    assert {"recall", "target"} <= set(pages.filter(pl.col("class") == "hate")["signal"])
    assert set(pages["class"]) <= {"hate", None}


def test_dearer_misses_page_by_amount_alone_and_give_the_money(tmp_path, cli):
    rows = scored(traffic(60))
    is_dearer = (on >= 50) & positive & (pl.col("score") < 0.5)
    eur = pl.Series(np.random.default_rng(1).lognormal(4, 1, len(rows)))
    rows = rows.with_columns(eur=eur * pl.when(is_dearer).then(4).otherwise(1))
    scene = Scene(tmp_path, rows, 'predictions.amount = "eur"\ntargets = [{ metric = "recall_by_amount", min = 0.65 }]')
    pages = scene.replay()
    assert set(pages["signal"]) == {"recall_by_amount", "target"} and pages["incident_id"].n_unique() == 1
    page = pages.filter(signal="recall_by_amount").row(0, named=True)
    seen = rows.filter(positive, on.is_between(page["started"], page["opened"]))
    assert page["observed_value"] == pytest.approx(np.average(seen["score"] >= 0.5, weights=seen["eur"]), abs=1e-5)
    assert 50 <= page["opened"] <= 53 and "more of eur missed than usual" in page["message"]
    assert "Recall by amount" in cli("explain", page["alert_id"], "--config", scene.config).stdout


def test_a_page_for_the_count_gives_the_money_too(tmp_path):
    rows = scored(missing(traffic(40), 0.6, on >= 38)).with_columns(eur=10.0)
    page = Scene(tmp_path, rows, 'predictions.amount = "eur"').replay().filter(signal="recall").row(0, named=True)
    missed = rows.filter(positive, pl.col("score") < 0.5, on.is_between(page["started"], page["opened"]))
    assert f"Misses since then come to {missed['eur'].sum():,.0f} of eur" in page["message"]
