"""What a model meets over the years, and whether it pages."""

import re

import numpy as np
import polars as pl
import pytest

from benchmarks.drift_trials import pages as trial_pages
from benchmarks.simulated_models import Kind
from recallwatch import explain
from recallwatch.config import Monitor
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.drift.changes import CalibrationChange, Fall, Rates
from recallwatch.signals.drift.contrasts import Drift
from recallwatch.signals.drift.messages import Wording
from tests.alerting.scenes import Scene, incidents, missing, on, positive, region, scored, traffic
from tests.support import day


def with_fewer_negatives(rows, share, where):
    """More positives at every score, which the model does not know of."""
    return rows.filter(~(where & ~positive & (pl.col("luck") < share)))


def test_a_season_pages_the_first_year_and_not_the_second_but_a_fault_in_it_does(tmp_path):
    rows = with_fewer_negatives(traffic(560, per_day=250), 0.4, (on % 365).is_between(150, 200))
    pages = Scene(tmp_path, missing(rows, 0.3, on >= 550), "").replay()
    first_season, fault = incidents(pages)
    assert 150 <= first_season <= 165
    assert 550 <= fault <= 555


def test_odd_days_are_quiet_and_a_one_day_outage_pages(tmp_path):
    rows = missing(with_fewer_negatives(traffic(80, per_day=1500), 0.6, on == 62), 0.15, on == 68)
    assert incidents(Scene(tmp_path, missing(rows, 0.7, on == 78), "").replay()) == [78]


def test_a_slow_decay_is_one_incident_that_the_reference_does_not_learn(tmp_path):
    rows = missing(traffic(400, per_day=400), 0.1 * (on - 100) / 300, on >= 100)
    pages = Scene(tmp_path, rows, "").replay()
    assert len(incidents(pages)) == 1
    assert pages["resolved"].is_null().all()


def test_an_open_page_hides_no_fault_in_another_slice_nor_a_general_one(tmp_path):
    rows = missing(traffic(105, per_day=1200), 0.5, (region == "west") & (on >= 58))
    rows = missing(missing(rows, 0.3, (region == "south") & (on >= 75)), 0.3, on >= 95)
    first, second, third = incidents(Scene(tmp_path, rows).replay())
    assert (first, second, third) == (pytest.approx(59, abs=1), pytest.approx(77, abs=2), pytest.approx(97, abs=2))


def test_traffic_that_moves_to_a_hard_slice_is_a_notice_until_recall_falls_within_slices(tmp_path):
    rows = missing(traffic(90, per_day=1200), 0.6, region == "west")
    rows = rows.filter((on < 60) | (region == "west") | (pl.col("prediction_id") % 4 == 0))
    scene = Scene(tmp_path, missing(rows, 0.3, (on >= 84) & (region != "west")))
    overall = scene.replay().filter(pl.col("segment").is_null()).row(0, named=True)
    assert 80 <= overall["started"] <= overall["opened"] <= 87
    [notice] = scene.alerts("signal = 'mix'").rows(named=True)
    assert (notice["severity"], notice["started"]) == ("notice", 60)
    assert re.search(r"region = west went from (19|2[01])% to (4[5-9]|5[0-5])% of the positives", notice["message"])


@pytest.mark.parametrize("score_type", ["probability", "rank"])
def test_a_declared_threshold_move_is_quiet_and_the_monitor_as_sharp_the_day_after(tmp_path, score_type):
    rows = scored(missing(traffic(75, per_day=1000), 0.5, on >= 74))
    moves = f"[{{ value = 0.5 }}, {{ from = {day(58)}, value = 0.77 }}, {{ from = {day(73)}, value = 0.93 }}]"
    pages = Scene(tmp_path, rows, f'threshold = {moves}\npredictions.score_type = "{score_type}"').replay()
    assert incidents(pages) == [74]
    in_reference = rows.filter(positive, on < 56)["score"]
    assert pages.filter(signal="recall")["reference_value"][0] == pytest.approx((in_reference >= 0.93).mean(), abs=0.01)


def test_a_new_slice_is_judged_against_the_rest(tmp_path):
    is_new = (on >= 60) & (pl.col("prediction_id") % 20 < 2)
    newer = pl.when(pl.col("prediction_id") % 20 == 0).then(pl.lit("5.0")).otherwise(pl.lit("4.9"))
    rows = traffic(66, per_day=2000, delay=2).with_columns(region=pl.when(is_new).then(newer).otherwise(region))
    scene = Scene(tmp_path, missing(rows, 0.86, region == "5.0"))
    new = scene.replay().drop_nulls("segment")
    assert set(new["segment_value"]) == {"5.0"}
    assert new["opened"].min() <= 62
    assert "This slice is new" in new["message"][0]


def test_a_page_and_explain_count_the_same_misses_on_young_days(tmp_path):
    rows = missing(missing(traffic(64, per_day=1500, delay=6), 0.2, on >= 60), 0.8, (region == "south") & (on >= 60))
    scene = Scene(tmp_path, rows, 'segments = ["region"]\ncosts = { fp = 0, fn = 10 }')
    page = scene.replay().filter(pl.col("segment").is_null(), signal="recall").row(0, named=True)
    scene.backfill(page["opened_on"], tmp_path / "then.duckdb")
    found = explain(page["alert_id"], scene.config, store=tmp_path / "then.duckdb")
    excess = found.during.excess_missed
    assert f"That is {excess:.0f} more missed positives than usual so far" in page["message"]
    assert float(re.search(r"cost about ([\d,]+) so far", page["message"])[1].replace(",", "")) == pytest.approx(
        10 * excess, abs=2
    )

    days = scored(rows).filter(positive)
    missed = [
        (days.filter(part)["score"] < 0.5).mean() for part in (on < 56, on.is_between(page["started"], page["opened"]))
    ]
    in_the_end = (missed[1] - missed[0]) * days.filter(on.is_between(page["started"], page["opened"])).height
    assert int(re.search(r"reach about (\d+)", page["message"])[1]) == pytest.approx(in_the_end, rel=0.4)


def test_a_fall_in_precision_pages_for_a_model_with_decisions_only(tmp_path):
    rows = scored(traffic(64)).with_columns(
        prediction=(pl.col("score") >= 0.5) | ((on >= 60) & (pl.col("luck") < 0.45))
    )
    scene = Scene(tmp_path, rows, "")
    scene.change("ALTER TABLE predictions DROP score")
    [page] = scene.replay().rows(named=True)
    assert (page["signal"], page["opened"]) == ("precision", 60)
    assert page["observed_value"] == pytest.approx(rows.filter("prediction", on == 60)["label"].mean(), abs=1e-5)
    assert page["reference_value"] == pytest.approx(rows.filter("prediction", on < 56)["label"].mean(), abs=1e-3)


def test_a_sample_of_the_unflagged_rows_pages_when_recall_halves():
    kind = Kind(True, onset=120, days=165, rows=2000, prevalence=0.1, reviewed=0.01, blind=(0, 0.5), slices=2)
    first = trial_pages(kind, np.random.default_rng(0)).row(0, named=True)
    assert 120 <= first["opened"] <= 145


def test_a_monthly_model_pages_on_one_bad_batch():
    kind = Kind(True, onset=180, days=200, every=30, rows=3000, blind=(0, 0.35))
    assert trial_pages(kind, np.random.default_rng(0))["opened"].unique().to_list() == [180]


@pytest.mark.parametrize(
    ("rates", "verdict"),
    [(Rates(0.4, 0.1, 0.2), "turn out positive more often"), (Rates(0.4, 0.3, 0.2), "have become too high")],
)
def test_a_change_of_level_is_worded_against_the_reference(rates, verdict):
    change = CalibrationChange(100, rates, rates, 0.1, 1, 1, is_material=True, ranks_better=False, ranks_worse=True)
    wording = Wording(Monitor(name="m", database="w"), Unit(), day(0), is_weighted=False, is_young=False)
    assert verdict in wording.about_calibration(change, Drift.LEVEL)[0][0]


def test_money_is_never_called_positives():
    monitor = Monitor(name="m", database="w", predictions={"weight": "amount"})
    wording = Wording(monitor, Unit(), day(0), is_weighted=True, is_young=False)
    fell, extra = wording.about_recall(Fall(0.8, 0.5, 40, 29_253, 0, 0, (0.35, 0.65)), 3, can_project=True)
    assert extra == "That is 29,253 more of amount in missed positives than usual."
    assert fell.endswith("is probably from 0.35 to 0.65.")
