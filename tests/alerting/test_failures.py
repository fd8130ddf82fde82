"""Silent failures, targets, notices and estimates, through a real backfill."""

import polars as pl
import pytest

from recallwatch.config import load_config
from recallwatch.errors import InputError
from tests.alerting.scenes import Scene, missing, on, positive, region, scored, target, traffic
from tests.support import Project, day


def summary(pages):
    return pages.select("signal", "subject", "opened", "resolved").rows()


def test_each_silent_failure_pages_and_an_empty_weekend_does_not(tmp_path):
    rows = scored(traffic(100, per_day=200).filter(on % 7 < 5, ~on.is_between(30, 31)))
    rows = rows.with_columns(
        score=pl.when(on == 44).then(None).otherwise("score"),
        prediction=(pl.col("score") >= 0.5) & ~on.is_between(85, 86),
    )
    scene = Scene(tmp_path, rows, "", labelled=~on.is_between(56, 60) & ~on.is_between(85, 86))
    found = summary(scene.replay())
    assert found[:3] == [
        ("no_data", "predictions", 30, 32),
        ("data_quality", "failed", 44, 46),
        ("no_data", "labels", 57, 63),
    ]
    assert ("recall", "flags", 85, 87) in found
    assert scene.alerts("signal = 'threshold_mismatch'")["opened"].to_list() == [85]


def test_missing_data_resolves_nothing_however_long_it_lasts(tmp_path):
    scene = Scene(tmp_path, missing(traffic(40), 0.6, on >= 36))
    scene.backfill()
    pages = scene.pages()
    assert pages["resolved"].is_null().all()
    assert pages.filter(signal="no_data")["opened"].to_list() == [40]
    assert pages["incident_id"].n_unique() == 2


def test_lost_rows_page_until_they_return(tmp_path):
    scene = Scene(tmp_path, traffic(20, per_day=100), "")
    scene.run(day(19))
    scene.change("CREATE TABLE saved AS FROM predictions WHERE day = 9; DELETE FROM predictions WHERE day = 9")
    scene.run(day(19))
    assert summary(scene.pages()) == [("data_quality", "loss", 19, None)]
    scene.change("INSERT INTO predictions FROM saved")
    scene.run(day(19))
    assert scene.events()["event"].to_list() == ["opened", "resolved"]


def test_labels_with_no_time_may_trail_but_not_stop(tmp_path):
    scene = Scene(tmp_path, traffic(50, per_day=100), "", labelled=on < 30, timed=False)
    assert scene.replay(39).is_empty()
    scene.configure("labels.wait_days = 12")
    assert summary(scene.replay(49)) == [("no_data", "labels", 43, None)]


def test_targets_hold_from_the_first_day_and_resolve(tmp_path):
    settings = 'segments = ["region"]\n' + target(metric="recall", min=0.7, segment="region")
    settings += target(metric="roc_auc", min=0.92, window_days=3) + target(metric="fpr", max=0.2)
    settings += target(metric="n", min=4000, window_days=7)
    pages = Scene(tmp_path, missing(traffic(30), 0.7, (region == "north") & (on < 5)), settings).replay()
    assert set(pages.select("subject", "segment_value").rows()) == {
        ("recall >= 0.7", "north"),
        ("roc_auc >= 0.92 over 3 days", None),
    }
    assert pages["opened"].min() == 0
    assert pages["resolved"].is_between(5, 19).all()


def test_noise_in_a_small_or_young_window_trips_no_target(tmp_path):
    small = Scene(tmp_path / "small", traffic(60, per_day=8), target(metric="recall", min=0.78))
    assert small.replay().is_empty()
    assert small.query("SELECT min(recall) FROM metrics WHERE window_days = 7").item() < 0.65
    # Negatives are confirmed first, so young days show a precision near 0.
    young = Scene(tmp_path / "young", traffic(25, delay=20), target(metric="precision", min=0.8))
    assert young.replay(4).is_empty()
    assert young.query("SELECT max(precision) FROM metrics WHERE window_days = 7").item() < 0.8


def test_a_target_on_one_of_several_classes(tmp_path):
    actual = pl.col("region")
    rows = scored(traffic(10)).with_columns(
        label=actual, prediction=pl.when((actual == "west") & positive).then(pl.lit("north")).otherwise(actual)
    )
    settings = 'classes = ["north", "south", "west"]\n' + target(metric="recall", min=0.9, **{"class": "west"})
    settings += target(metric="recall", min=0.9, **{"class": "south"}) + target(metric="recall", min=0.97)
    scene = Scene(tmp_path, rows, settings)
    scene.change("ALTER TABLE predictions DROP score")
    assert set(scene.replay().select("subject", "class").rows()) == {
        ("recall >= 0.9", "west"),
        ("recall >= 0.97", None),
    }


@pytest.mark.parametrize(
    ("keys", "cure"),
    [
        ({"metric": "recal", "min": 0.9}, "Did you mean 'recall'"),
        ({"metric": "recall"}, "Set min, max or both"),
        ({"metric": "recall", "min": 90}, "0.9, not 90"),
        ({"metric": "recall", "min": 0.9, "segment": "country"}, "Add it to segments"),
        ({"metric": "recall", "min": 0.9, "class": "spam"}, "Remove class"),
        ({"metric": "cost", "max": 3}, "Set costs"),
        ({"metric": "map", "min": 0.3}, "no metric of this monitor"),
    ],
)
def test_a_target_that_cannot_be_judged_is_refused(tmp_path, keys, cure):
    with pytest.raises(InputError, match=cure):
        load_config(Project(tmp_path, target(**keys)).config)


def test_notices_and_estimates_need_no_labels(tmp_path):
    later = traffic(70, per_day=2000, prevalence=0.5, seed=1).filter(on >= 60)
    rows = pl.concat([traffic(60), later])
    scene = Scene(tmp_path, rows, "labels.wait_days = 0", labelled=on < 60)
    scene.replay()
    notices = scene.alerts("severity = 'notice'")
    assert set(notices.filter(opened=60)["signal"]) == {"volume", "flag_rate", "score_shift"}
    assert notices["incident_id"].is_null().all()
    estimate = scene.query(f"FROM metrics WHERE day = '{day(69)}' AND window_days = 7").row(0, named=True)
    truth = scored(later).filter(on >= 63).select(flagged=pl.col("score") >= 0.5, positive=positive)
    assert estimate["recall"] is None
    assert estimate["estimated_recall"] == pytest.approx(truth.filter("positive")["flagged"].mean(), abs=0.015)
    assert estimate["estimated_precision"] == pytest.approx(truth.filter("flagged")["positive"].mean(), abs=0.015)
