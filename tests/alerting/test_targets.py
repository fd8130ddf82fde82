"""Floors and ceilings: their bounds, and which windows they are judged on."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from recallwatch.catalog import Across, Among, metric_names
from recallwatch.signals.bounds import favourable, favourable_share
from recallwatch.signals.target_counts import Counts, Sizes
from tests.alerting.scenes import Scene, missing, on, scored, target, traffic


@pytest.mark.parametrize("floor", [0.5, 0.9, 0.99])
@pytest.mark.parametrize("rows", [1, 3, 10, 50, 1000])
def test_a_share_at_its_floor_is_rarely_bounded_below_it(floor, rows):
    hits = np.arange(rows + 1)
    bound = favourable_share(hits / rows, np.full(rows + 1, rows), 1, np.full(rows + 1, 3.0))
    assert stats.binom.pmf(hits, rows, floor)[bound < floor].sum() <= 2 * stats.norm.sf(3)
    assert rows < 50 or bound[int(rows * floor / 3)] < floor


@pytest.mark.parametrize("sign", [1, -1])
def test_bounds_hold_where_one_unflagged_row_in_a_hundred_has_a_label(sign):
    rng, recall, z = np.random.default_rng(0), 0.9, np.full(20_000, 2.5)
    row_weight = np.array([100.0, 1, 100, 1])  # tn, fp, fn, tp
    n = rng.poisson(np.array([50_000, 1000, 300, 2700]) / row_weight, (len(z), 4)).astype(float)
    everything = Sizes(*[np.tile([50_300.0, 3700], (len(z), 1))] * 3)
    counts = Counts(Sizes(n, n * row_weight, n * row_weight**2), everything, 0 * n)

    def formula(cells):
        return cells[..., 3] / cells[..., 2:].sum(-1)

    by_cell = favourable(formula, counts.labelled.weight, counts.row_weight(), sign, z)
    by_size = favourable_share(formula(counts.labelled.weight), counts.effective_size(Among.POSITIVES), sign, z)
    for bound in (by_cell, by_size):
        assert np.mean(sign * (bound - recall) < 0) <= 2 * stats.norm.sf(2.5)


def opened(pages):
    return dict(pages.filter(signal="target").select("subject", "opened").rows())


def test_targets_that_need_no_labels_do_not_wait_for_them(tmp_path):
    rows = scored(traffic(24)).with_columns(score=pl.col("score") * pl.when(on >= 15).then(0.55).otherwise(1))
    settings = "labels.wait_days = 60\n" + target(metric="flag_rate", min=0.15) + target(metric="mean_score", min=0.18)
    pages = Scene(tmp_path, rows, settings, labelled=on < 0).replay()
    assert opened(pages).keys() == {"flag_rate >= 0.15", "mean_score >= 0.18"}
    assert pages["opened"].is_between(15, 22).all()
    assert "4,200 predictions" in pages["message"][0]


def test_a_replay_does_not_page_for_labels_that_had_not_come(tmp_path):
    settings = "labels.wait_days = 1\n" + target(metric="roc_auc", min=0.7) + target(metric="log_loss", max=0.6)
    scene = Scene(tmp_path, traffic(45, per_day=200), settings + target(metric="fn", max=600))
    scene.change(
        "INSERT INTO labels SELECT prediction_id, 1 - label, TIMESTAMP '2025-02-14' FROM labels "
        "WHERE labeled_at BETWEEN '2025-01-20' AND '2025-02-05'"
    )
    assert opened(scene.replay()) == {"roc_auc >= 0.7": 44, "log_loss <= 0.6": 44, "fn <= 600": 44}


def test_a_monthly_batch_is_judged_once_its_labels_are_in(tmp_path):
    rows = missing(traffic(122).filter(on.is_in([0, 31, 59, 90, 120])), 0.7, on == 59).with_columns(wait=20)
    settings = "labels.wait_days = 20\n" + target(metric="roc_auc", min=0.85) + target(metric="recall", min=0.6)
    pages = Scene(tmp_path, rows, settings + target(metric="n", min=500)).replay(125)
    assert pages.select("subject", "opened", "resolved").sort("subject").rows() == [
        ("recall >= 0.6", 79, 110),
        ("roc_auc >= 0.85", 79, 110),
    ]


@pytest.mark.parametrize("kind", ["binary", "multiclass", "multilabel"])
def test_a_target_on_any_metric_is_judged_on_the_value_in_the_table(tmp_path, kind):
    rows = scored(traffic(1, per_day=2000)).with_columns(weight=1 + pl.col("luck"))
    settings = 'costs = { fp = 1, fn = 5 }\npredictions.weight = "weight"\npredictions.abstain = ["none"]\n'
    settings += 'predictions.amount = "luck"\n'
    answer = (pl.col("score") >= 0.5).cast(pl.Int8)
    if kind != "binary":
        rows = rows.with_columns(other=(1 - pl.col("score")) * 0.9, rare=(1 - pl.col("score")) * 0.1)
        rows = rows.with_columns(label=pl.when(pl.col("noise") > 1.5).then(2).otherwise("label"))
        settings += 'predictions.scores = { 0 = "other", 1 = "score", 2 = "rare" }\n'
        settings += "top_k = 2\n" if kind == "multiclass" else 'task = "multilabel"\n'
    rows = rows.with_columns(prediction=pl.when(pl.col("luck") < 0.1).then(pl.lit("none")).otherwise(answer.cast(str)))
    names = metric_names(lambda m: kind in m.kinds and (kind == "binary" or m.of(kind).across is not Across.NEVER))
    settings += "".join(target(metric=name, max=-0.5, window_days=2) for name in names)
    scene = Scene(tmp_path, rows, settings)
    judged = {page["subject"].split()[0]: page["observed_value"] for page in scene.replay().to_dicts()}
    stored = scene.query("FROM metrics WHERE window_days = 2 AND class IS NULL").row(0, named=True)
    assert judged == pytest.approx({name: stored[name] for name in names}, rel=1e-5)
