"""Restating what changed, and keeping what must not."""

from datetime import datetime, time, timedelta

import polars as pl
import pytest

from recallwatch.errors import RecallwatchError
from tests.support import Project, assert_same_history, day, scored_rows

END = day(24)


@pytest.fixture
def project(tmp_path):
    predictions, labels = scored_rows(days=20, per_day=100)
    project = Project(tmp_path, 'segments = ["region"]', predictions=predictions, labels=labels)
    project.run(END)
    return project


def figures(project):
    history = project.history()
    return history | {"data_quality": history["data_quality"].drop("kept", "other_configuration")}


def kept_days(project, why):
    return project.query(f"FROM data_quality WHERE kept = '{why}' ORDER BY day")["day"].to_list()


def test_only_the_changed_day_is_read_and_its_restatement_is_recorded(project):
    project.change("DELETE FROM predictions WHERE prediction_id = 550")
    assert project.run(END).rows_read == 99
    project.change("UPDATE labels SET label = 1 - label WHERE prediction_id = 950")
    project.run(END)
    recorded = project.query("SELECT day, reason, was_final, n_before, n_after FROM restatements ORDER BY day")
    assert recorded.rows() == [
        (day(5), "predictions changed", True, 100, 99),
        (day(9), "labels changed", True, 100, 100),
    ]
    project.assert_equals_fresh_backfill(END)


@pytest.mark.parametrize(
    "settings",
    [
        'segments = ["region"]\nthreshold = [{ value = 0.5 }, { from = 2025-01-10, value = 0.3 }]',
        "windows = [3]\nbeta = 0.5\ncosts = { fp = 1, fn = 2 }",
        "labels.wait_days = 9",
        "start = 2025-01-05",
    ],
)
def test_a_change_of_configuration_restates(project, settings):
    project.configure(settings)
    project.run(END)
    project.assert_equals_fresh_backfill(END)


def test_a_change_of_time_zone_loses_no_day(project):
    project.change("ALTER TABLE predictions ALTER predicted_at TYPE TIMESTAMPTZ USING predicted_at AT TIME ZONE 'UTC'")
    project.configure('timezone = "Pacific/Kiritimati"')
    project.run(END)
    project.assert_equals_fresh_backfill(END)


@pytest.mark.parametrize(
    "retention",
    [
        "DELETE FROM predictions WHERE predicted_at < '2025-01-06 09:30'",
        "DELETE FROM predictions WHERE predicted_at < '2025-01-01 04:00'",
        "DELETE FROM labels WHERE labeled_at < '2025-01-08 15:00'",
        "DELETE FROM labels WHERE prediction_id < 730; DELETE FROM predictions WHERE prediction_id < 730",
    ],
)
def test_retention_changes_no_figure_and_raises_nothing(project, retention):
    before, alerts = figures(project), len(project.query("FROM alerts"))
    project.change(retention)
    project.run(END)
    assert_same_history(figures(project), before)
    project.backfill(END, accept_loss=True)
    assert_same_history(figures(project), before)
    assert kept_days(project, "retention")[0] == day(0)
    assert len(project.query("FROM alerts")) == alerts


def test_kept_days_are_marked_when_the_configuration_moves_on(project):
    project.change("DELETE FROM predictions WHERE predicted_at < '2025-01-03'")
    project.configure('segments = ["region"]\nthreshold = 0.2')
    project.run(END)
    assert project.query("FROM data_quality WHERE other_configuration ORDER BY day")["day"].to_list() == [
        day(0),
        day(1),
    ]


def test_rows_deleted_all_over_the_first_day_are_no_retention(project):
    project.change("DELETE FROM predictions WHERE prediction_id IN (0, 50)")
    project.run(END)
    project.assert_equals_fresh_backfill(END)


@pytest.mark.parametrize("table", ["predictions", "labels"])
def test_a_lost_day_keeps_its_figures_until_the_rows_return_or_the_loss_is_accepted(project, table):
    before = figures(project)
    lose = f"DELETE FROM {table} WHERE prediction_id BETWEEN 810 AND 889"
    project.change(f"CREATE TABLE whole AS FROM {table}; {lose}")
    project.run(END)
    project.backfill(END)
    assert_same_history(figures(project), before)
    assert kept_days(project, "loss") == [day(8)]
    assert len(project.query("FROM alerts WHERE signal = 'data_quality' AND resolved_on IS NULL")) == 1

    project.change(f"CREATE OR REPLACE TABLE {table} AS FROM whole")
    project.run(END)
    assert kept_days(project, "loss") == []

    project.change(lose)
    project.run(END)
    project.backfill(END, accept_loss=True)
    project.assert_equals_fresh_backfill(END)


@pytest.mark.parametrize("table", ["predictions", "labels"])
def test_an_emptied_source_is_a_failed_load(project, table):
    before = figures(project)
    project.change(f"DELETE FROM {table}")
    project.run(END)
    assert_same_history(figures(project), before)
    assert len(kept_days(project, "loss")) == 20


def test_a_range_is_backfilled_and_the_next_run_does_the_rest(tmp_path):
    predictions, labels = scored_rows(days=12, per_day=20)
    project = Project(tmp_path, predictions=predictions, labels=labels)
    project.backfill(END, first=day(4), last=day(7))
    assert project.query("SELECT min(day), max(day), bool_and(is_final) FROM metrics").row(0) == (day(4), day(7), True)
    project.run(END)
    project.assert_equals_fresh_backfill(END)


def test_an_interrupted_backfill_resumes(project, monkeypatch):
    from recallwatch.flows import reading
    from recallwatch.sources import pull

    def save_until_the_tenth_day(store, feed, days, *rest):
        if max(days.reasons) > day(9):
            raise KeyboardInterrupt
        return save(store, feed, days, *rest)

    save = reading.save
    monkeypatch.setattr(pull, "rows_per_batch", lambda *_: 500)
    monkeypatch.setattr(reading, "worth_saving", lambda *_: True)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(reading, "save", save_until_the_tenth_day)
        project.backfill(END)
    assert project.backfill(END).days_folded == 10
    assert project.backfill(END).days_folded == 20


def test_finality_is_learned_from_how_labels_arrive(tmp_path):
    predictions, labels = scored_rows(days=30, longest_delay=5)
    project = Project(tmp_path, predictions=predictions, labels=labels.filter(pl.col("prediction_id") % 10 > 0))
    project.run(day(4))
    assert not project.query("FROM metrics")["is_final"].any()
    project.run(day(29))
    assert project.query("SELECT max(day) FROM metrics WHERE is_final").item() == day(24)


def test_untimed_labels_are_final_at_their_usual_share(tmp_path):
    predictions, labels = scored_rows(days=12)
    sampled = labels.filter(pl.col("prediction_id") % 2 == 0, (pl.col("prediction_id") < 2000) | (pl.col("label") == 0))
    project = Project(
        tmp_path, predictions=predictions, labels=sampled.filter(pl.col("prediction_id") < 2300).drop("labeled_at")
    )
    project.run(day(11))
    assert project.query("SELECT max(day) FROM metrics WHERE is_final").item() == day(9)


def test_no_label_means_negative_once_the_wait_is_over(tmp_path):
    predictions, labels = scored_rows(days=10)
    settings = 'labels.missing = "negative"\nlabels.wait_days = 4'
    project = Project(tmp_path, settings, predictions=predictions, labels=labels.filter(label=1))
    project.run(day(9))
    daily = project.query("FROM metrics WHERE window_days = 1 ORDER BY day")
    assert daily["is_final"].to_list() == daily["precision"].is_not_null().to_list() == [True] * 6 + [False] * 4
    assert daily["recall"].null_count() == 0
    assert daily["prevalence"][0] == labels["label"][:200].mean()
    assert project.query("SELECT max(day) FROM calibration_bins").item() == day(5)


@pytest.mark.parametrize(
    ("settings", "changes"),
    [
        ("", ["DELETE FROM predictions WHERE predicted_at < '2025-01-04 06:00' AND prediction_id <> 5"]),
        (
            "",
            [
                "CREATE TABLE whole AS FROM predictions; DELETE FROM predictions",
                "INSERT INTO predictions FROM whole WHERE predicted_at >= '2025-01-03 06:00'",
            ],
        ),
        ('labels.time = ""', [f"DELETE FROM labels WHERE labeled_at < '2025-01-0{cut}'" for cut in (6, 7)]),
    ],
    ids=["a row outlives the purge", "after a failed load", "labels purged by a date that is not read"],
)
def test_untidy_retention_is_still_retention(project, settings, changes):
    project.configure(settings)
    project.run(END)
    before = figures(project)
    for change in changes:
        project.change(change)
        project.run(END)
    assert_same_history(figures(project), before)
    assert kept_days(project, "loss") == []


def test_labels_that_turn_null_are_lost(project):
    project.change("UPDATE labels SET label = NULL WHERE prediction_id BETWEEN 800 AND 899")
    project.run(END)
    assert kept_days(project, "loss") == [day(8)]


def test_another_time_column_leaves_no_day_behind(project):
    project.change("ALTER TABLE predictions ADD later DATE; UPDATE predictions SET later = predicted_at::DATE + 1")
    project.configure('predictions.time = "later"')
    project.run(END)
    project.assert_equals_fresh_backfill(END)


def test_kept_days_can_be_dropped_on_purpose(project):
    project.change("DELETE FROM predictions WHERE predicted_at < '2025-01-03'")
    project.run(END)
    project.configure("start = 2025-01-03")
    project.run(END)
    assert len(kept_days(project, "retention")) == 2
    project.backfill(END, accept_loss=True)
    project.assert_equals_fresh_backfill(END)


def test_renamed_enum_values_are_a_change(project):
    project.change("ALTER TABLE predictions ALTER region TYPE ENUM('north', 'south', 'west')")
    project.run(END)
    project.change("ALTER TABLE predictions ALTER region TYPE ENUM('n', 's', 'w') USING left(region, 1)")
    project.run(END)
    assert set(project.query("FROM metrics")["segment_value"]) == {"n", "s", "w", None}


def test_labels_that_move_to_a_late_prediction_are_not_lost(tmp_path):
    rows = pl.DataFrame({"prediction_id": 1, "predicted_at": [day(number) for number in range(5)], "score": 0.9})
    labels = pl.DataFrame({"prediction_id": [1], "label": 1, "labeled_at": day(2)})
    settings = 'labels = { match = "preceding", wait_days = 1 }'
    project = Project(tmp_path, settings, predictions=rows.filter(pl.col("predicted_at") != day(2)), labels=labels)
    project.run(day(4))
    project.load(predictions=rows)
    project.run(day(4))
    project.assert_equals_fresh_backfill(day(4))


def open_losses(project):
    return project.query("FROM alerts WHERE subject = 'loss' AND resolved_on IS NULL")["message"].to_list()


def test_a_purge_keeps_its_figures_when_accepted_and_a_later_loss_is_news(project):
    before = figures(project)
    project.change("DELETE FROM predictions WHERE predicted_at < '2025-01-20'")
    project.run(END)
    project.change("DELETE FROM labels WHERE prediction_id >= 1900")
    project.run(END)
    purge, further = open_losses(project)
    assert "oldest rows, of 19 days" in purge
    assert "further loss: the labels of 2025-01-20" in further
    project.backfill(END, accept_loss=True, last=day(18))
    assert (len(kept_days(project, "retention")), open_losses(project)) == (19, [further])
    assert_same_history(figures(project), before)


def test_days_whose_labels_are_purged_while_others_still_come_say_that_they_are_short(tmp_path):
    predictions, labels = scored_rows(days=30, per_day=50, longest_delay=14)
    project = Project(tmp_path, predictions=predictions, labels=labels)
    project.run(day(19))
    for as_of in (20, 29):
        project.change(f"DELETE FROM labels WHERE labeled_at < '{day(as_of - 9)}'")
        project.backfill(day(as_of), accept_loss=True)
    quality = project.query("FROM data_quality WHERE kept IS NOT NULL AND n_labeled < n_rows")
    assert len(quality) > 10
    assert quality.select(pl.col("is_short") & ~pl.col("is_final") & pl.col("problems").is_not_null()).to_series().all()


def test_a_column_that_vanishes_stops_the_monitor_until_the_settings_say_why(project):
    before = project.history()
    project.change("ALTER TABLE labels RENAME labeled_at TO decided_at")
    with pytest.raises(AssertionError, match=r"labeled_at.* is gone from the labels"):
        project.run(END)
    project.configure('segments = ["region"]\nlabels.time = "decided_at"')
    project.run(END)
    assert_same_history(project.history(), before)


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Tokyo"])
def test_a_new_time_zone_and_a_clean_up_in_one_run_count_each_row_once(project, zone):
    project.change("ALTER TABLE predictions ALTER predicted_at TYPE TIMESTAMPTZ USING predicted_at AT TIME ZONE 'UTC'")
    project.run(END)
    project.change("DELETE FROM predictions WHERE prediction_id < 300")
    project.configure(f'timezone = "{zone}"')
    project.run(END)
    assert project.query("SELECT sum(n)::INT FROM confusion_counts WHERE segment IS NULL").item() == 2000


def test_no_window_mixes_days_of_opposite_positive_classes(project):
    before = project.history()["metrics"].filter(pl.col("day") < day(8)).drop("^estimated_.*$")
    project.change("DELETE FROM predictions WHERE prediction_id < 800; UPDATE predictions SET score = 1 - score")
    project.configure('segments = ["region"]\nlabels.positive = "0"')
    project.run(END)
    metrics = project.history()["metrics"]
    assert metrics.filter(pl.col("day") < day(8)).select(before.columns).equals(before)
    weekly = metrics.filter(pl.col("segment").is_null(), pl.col("day").is_between(day(8), day(15)), window_days=7)
    assert weekly["recall"].is_null().to_list() == [True] * 6 + [False] * 2
    assert set(weekly["n"]) == {700}


def test_the_run_after_one_with_its_clock_ahead_recovers(project, monkeypatch):
    from recallwatch.sources import clock

    def run_on(number):
        class Stopped(datetime):
            @classmethod
            def now(cls, zone=None):
                return datetime.combine(day(number), time(6), zone)

        monkeypatch.setattr(clock, "datetime", Stopped)
        return project.run()

    project.store.unlink()
    run_on(48)
    assert len(project.query("FROM incidents WHERE resolved_on IS NULL")) == 1
    assert run_on(18).as_of == day(17)
    assert project.query("FROM incidents WHERE resolved_on IS NULL OR resolved_on > '2025-01-18'").is_empty()
    project.assert_equals_fresh_backfill(None)
    with pytest.raises(RecallwatchError, match="Correct the clock"):
        run_on(-400)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("DELETE FROM predictions WHERE prediction_id % 4 = 0 AND prediction_id >= 500", "375 predictions (25"),
        ("UPDATE labels SET prediction_id = -prediction_id WHERE prediction_id % 5 = 1", "400 labels (20"),
        ("UPDATE predictions SET predicted_at = predicted_at - INTERVAL 1 DAY WHERE prediction_id // 40 = 25", None),
        ("DELETE FROM predictions WHERE prediction_id % 50 = 7 AND prediction_id >= 500", None),
    ],
)
def test_rows_that_leave_many_days_are_restated_with_one_notice(project, change, said):
    project.change(change)
    project.run(END)
    project.run(END + timedelta(1))
    notices = project.query("FROM alerts WHERE signal = 'rows_removed'")
    assert [(severity, said in text) for severity, text in notices["severity", "message"].rows()] == (
        [("notice", True)] if said else []
    )
    assert not kept_days(project, "loss")
