"""Small inputs that break other tools, through a monitor."""

import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from math import log

import numpy as np
import polars as pl
import pytest
from pytest import approx

from tests.support import Project, assert_same_history, day, scored_rows

NOON = datetime(2025, 1, 1, 12)
THREE_CLASSES = 'predictions.scores = { c = "score_c", a = "score_a", b = "score_b" }'


def one_day(folder, y, settings="", **columns):
    ids = {"prediction_id": range(len(y))}
    predictions = pl.DataFrame({**ids, "predicted_at": NOON, **columns}, strict=False)
    project = Project(folder, settings, predictions=predictions, labels=pl.DataFrame({**ids, "label": y}))
    project.backfill(day(0))
    return project


def measured(project, *columns, where="class IS NULL"):
    found = project.query(f"FROM metrics WHERE window_days = 1 AND segment IS NULL AND {where}").select(columns).row(0)
    return found if len(columns) > 1 else found[0]


def quality(project):
    return project.query("FROM data_quality ORDER BY day").row(0, named=True)


def test_the_logged_decision_counts(tmp_path):
    project = one_day(tmp_path, [1, 1, 0, 0], score=[0.3, 0.2, 0.15, 0.05], prediction=[1, 1, 1, 0])
    assert measured(project, "recall", "precision", "roc_auc") == (1, approx(2 / 3), 1)


def test_nothing_flagged(tmp_path):
    project = one_day(tmp_path, [1, 1, 0], score=[0.1, 0.2, 0.3])
    assert measured(project, "recall", "precision", "f1") == (0, None, 0)


def test_no_positives(tmp_path):
    project = one_day(tmp_path, [0, 0, 0], score=[0.1, 0.2, 0.9])
    assert measured(project, "recall", "roc_auc", "mcc", "precision") == (None, None, None, 0)
    assert project.query("FROM alerts").is_empty()


def test_a_class_that_is_never_true_and_one_that_is_never_predicted(tmp_path):
    scores = {"score_a": [0.7, 0.6, 0.5, 0.2], "score_b": [0.2, 0.3, 0.4, 0.3], "score_c": [0.1, 0.1, 0.1, 0.5]}
    project = one_day(tmp_path, ["a", "a", "b", "b"], THREE_CLASSES, **scores)
    assert measured(project, "recall", "roc_auc", "precision", where="class = 'c'") == (None, None, 0)
    assert measured(project, "recall", "precision", where="class = 'b'") == (0, None)
    assert measured(project, "recall", "balanced_accuracy", "accuracy") == (0.5, 0.5, 0.5)


def test_classes_declared_out_of_order_and_ties(tmp_path):
    scores = {"score_a": [1, 0, 0.0, 0.5], "score_b": [0, 1, 0.0, 0], "score_c": [0, 0, 1.0, 0.5]}
    project = one_day(tmp_path, ["a", "b", "c", "c"], THREE_CLASSES, **scores)
    assert measured(project, "accuracy", "log_loss") == (1, approx(log(2) / 4))


@pytest.mark.parametrize(
    ("labels", "settings", "names"),
    [
        ([1.0, 0.0, float("nan"), None], "", ["0", "1"]),
        ([True, False, None, None], "", ["false", "true"]),
        (["Yes", " NO", "", None], "", ["no", "yes"]),
        (["fraud", "legit", None, None], 'labels.positive = "fraud"', ["fraud", "legit"]),
    ],
)
def test_spellings_of_two_classes(tmp_path, labels, settings, names):
    project = one_day(tmp_path, labels, settings, score=[0.9, 0.1, 0.9, 0.1])
    assert measured(project, "n", "n_labeled", "tp", "tn") == (4, 2, 1, 1)
    assert quality(project)["n_bad_labels"] == 0
    assert project.query("SELECT DISTINCT actual FROM confusion_counts ORDER BY 1")["actual"].to_list() == [
        *names,
        None,
    ]


def test_stray_labels_are_bad_and_never_negative(tmp_path):
    project = one_day(tmp_path, [1] * 50 + [0] * 45 + [-1] * 5, score=[0.9] * 100)
    assert measured(project, "n_labeled", "fp") == (95, 45)
    assert (quality(project)["n_bad_labels"], quality(project)["passed"]) == (5, True)


def test_nulls_in_unused_and_segment_columns(tmp_path):
    columns = {"score": [0.9, 0.2, 0.8, 0.1], "unused": [None, 1, None, 2], "member": [True, False, None, None]}
    project = one_day(tmp_path, [1, 1, 0, 1], 'segments = ["member"]', **columns)
    slices = project.query("SELECT segment, segment_value, n, recall FROM metrics WHERE window_days = 1 ORDER BY ALL")
    assert slices.rows() == [
        ("member", "false", 1, 0),
        ("member", "true", 1, 1),
        ("member", None, 2, 0),
        (None, None, 4, 1 / 3),
    ]


def test_single_precision_scores(tmp_path):
    project = one_day(tmp_path, [0, 1], "threshold = 0.7", score=np.array([1, 0.7], np.float32))
    assert measured(project, "tp", "log_loss") == (1, approx((34.538776 - log(0.7)) / 2))


def test_the_ends_of_the_score_range_have_bins(tmp_path):
    assert measured(one_day(tmp_path / "top", [1, 0], score=[0.92, 1.0]), "ece") == approx(0.46)
    bottom = one_day(tmp_path / "bottom", [1, 0], score=[0.0, 0.08])
    assert bottom.query("SELECT bin, n, mean_score, positive_rate FROM calibration_bins").rows() == [(0, 2, 0.04, 0.5)]


def test_equal_scores_are_one_tie(tmp_path):
    project = one_day(tmp_path, [1] + [0] * 4999, score=[0.3] * 5000)
    assert measured(project, "average_precision", "roc_auc") == (approx(0.0002), 0.5)


def test_logits_declared_as_probabilities(tmp_path):
    logits = np.linspace(-4, 4, 20)
    project = one_day(tmp_path, (logits > 1).tolist(), score=logits)
    assert not quality(project)["passed"]
    assert "score_type" in quality(project)["problems"]
    project.configure('predictions.score_type = "logit"')
    project.run(day(0))
    assert quality(project)["passed"]
    assert measured(project, "mean_score", "flag_rate", "roc_auc") == (approx(0.5), 0.5, 1)
    project.configure('predictions.score_type = "rank"\nthreshold = 1')
    project.run(day(0))
    assert measured(project, "accuracy", "roc_auc", "ece", "log_loss") == (1, 1, None, None)
    assert project.query("FROM calibration_bins").is_empty()


def test_a_bad_score_keeps_its_logged_decision(tmp_path):
    columns = {"score": [0.9, float("nan"), None, 0.2, 0.1, 0.8], "prediction": [1, 1, None, 0, 0, None]}
    project = one_day(tmp_path, [1, 1, 1, 0, 0, 0], **columns)
    assert measured(project, "n", "tp", "fn", "fp", "tn", "brier") == (6, 2, 1, 1, 2, approx(0.7 / 4))
    assert quality(project)["n_bad_scores"] == 2


def test_repeats_and_corrections(tmp_path):
    times = [NOON + timedelta(hours=hours) for hours in (0, 1, 2, 0, 0)]
    predictions = pl.DataFrame(
        {"prediction_id": [1, 1, 1, 2, 3], "predicted_at": times, "score": [0.1, 0.2, 0.9, 0.1, 0.1]}
    )
    labels = pl.DataFrame(
        {
            "prediction_id": [1, 1, 1, 2, 2, 3],
            "label": [0, 0, 1, 0, 1, 0],
            "labeled_at": [NOON + timedelta(days) for days in (1, 1, 2, 1, 1, 1)],
        }
    )
    project = Project(tmp_path, predictions=predictions, labels=labels)
    project.run(day(1))
    assert measured(project, "n", "tp", "fp") == (3, 0, 1)
    project.run(day(2))
    assert measured(project, "n", "n_labeled", "tp", "fp") == (3, 2, 1, 0)
    assert [quality(project)[name] for name in ("n_rows", "n_duplicates", "n_bad_labels")] == [5, 2, 1]
    arrivals = project.tally("arrivals").filter(flagged=1).select("age", "actual", "n").sort(pl.all())
    assert arrivals.rows() == [(1, 0, 1), (2, 0, -1), (2, 1, 1)]


def test_integer_and_text_ids(tmp_path, cli):
    predictions, labels = scored_rows(days=2)
    project = Project(tmp_path, predictions=predictions, labels=labels.cast({"prediction_id": pl.String}))
    project.backfill(day(9))
    assert project.query("FROM data_quality")["n_labeled"].sum() == len(labels)
    project.change("UPDATE labels SET prediction_id = '007' WHERE prediction_id = '8'")
    refused = cli("backfill", "--config", project.config)
    assert refused.status == 2
    assert all(word in refused.stderr for word in ("BIGINT", "VARCHAR", "007"))


def test_no_label_matches(tmp_path):
    predictions, labels = scored_rows(days=8, longest_delay=0)
    labels = labels.with_columns(pl.col("prediction_id") + 900_000)
    project = Project(tmp_path, "labels.wait_days = 5", predictions=predictions, labels=labels)
    project.run(day(7))
    assert project.query("FROM data_quality ORDER BY day")["passed"].to_list() == [False] * 3 + [True] * 5
    assert "'0'" in quality(project)["problems"]
    assert "'900000'" in quality(project)["problems"]


def test_clock_changes_and_the_machines_own_zone(tmp_path):
    hours = pl.datetime_range(datetime(2025, 3, 29, tzinfo=UTC), datetime(2025, 10, 28, tzinfo=UTC), "1h", eager=True)
    rows = hours.to_frame("predicted_at").with_row_index("prediction_id").with_columns(score=0.5, label=1)
    project = Project(tmp_path, 'timezone = "Europe/Berlin"\nlabels.table = "predictions"', predictions=rows)
    project.backfill(day(300))
    odd = project.query("SELECT day::VARCHAR, n_rows FROM data_quality WHERE day > '2025-03-29' AND n_rows IN (23, 25)")
    assert sorted(odd.rows()) == [("2025-03-30", 23), ("2025-10-26", 25)]
    tokyo = tmp_path / "tokyo.duckdb"
    command = [sys.executable, "-m", "recallwatch", "backfill", "--store", tokyo, "--as-of", str(day(300))]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"TZ": "Asia/Tokyo"}, check=True, capture_output=True)
    assert_same_history(project.history(tokyo), project.history())


def test_a_missing_day_and_a_null_time(tmp_path, cli):
    predictions, labels = scored_rows(days=10, per_day=10)
    project = Project(tmp_path, predictions=predictions, labels=labels)
    project.change("DELETE FROM predictions WHERE predicted_at::DATE = '2025-01-06'")
    project.change("UPDATE predictions SET predicted_at = NULL WHERE prediction_id IN (11, 12)")
    assert "2 predictions have a NULL time" in cli("run", "--config", project.config, "--as-of", day(9)).stderr
    assert project.query("SELECT n FROM metrics WHERE window_days = 7 AND day = '2025-01-10'").item() == 60
    assert project.query("SELECT n_rows FROM data_quality WHERE day = '2025-01-06'").item() == 0
    assert project.query("SELECT n_undated FROM runs").item() == 2


def test_today_is_not_taken(tmp_path):
    now = datetime.now(UTC)
    rows = pl.DataFrame({"predicted_at": [now - timedelta(2), now - timedelta(1), now], "score": 0.9, "label": 1})
    project = Project(tmp_path, 'labels.table = "predictions"', predictions=rows)
    assert project.run().as_of == now.date() - timedelta(1)
    assert project.query("SELECT max(day) FROM metrics").item() == now.date() - timedelta(1)
