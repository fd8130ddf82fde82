from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from pytest import approx

from recallwatch import InputError, audit
from tests.decisions.rows import counted


@pytest.fixture(scope="module")
def rows():
    """A sound, calibrated model over ten days."""
    rng, n = np.random.default_rng(0), 4000
    score = 1 / (1 + np.exp(1 - 2.5 * rng.normal(size=n)))
    at = pl.datetime_range(datetime(2026, 1, 1), datetime(2026, 1, 11), "216s", closed="left", eager=True)
    frame = pl.DataFrame({"id": np.arange(n), "at": at, "score": score, "label": rng.random(n) < score})
    return frame.with_columns(prediction=pl.col("score") >= 0.5, known=pl.col("at") + timedelta(hours=2))


def test_a_sound_model_passes_every_check(rows, tmp_path):
    (tmp_path / "trained.csv").write_text("id\n-1\n4000\n")
    found = audit(
        rows,
        score="score",
        decision="prediction",
        threshold=0.5,
        id="id",
        time="at",
        label_time="known",
        min_recall=0.6,
        training_period=("2025-01-01", "2025-12-31"),
        training_ids=tmp_path / "trained.csv",
    )
    assert found.passed
    assert {check.status for check in found.checks.values()} == {"pass"}


def test_an_always_negative_model_at_5_percent_fails(tmp_path, cli):
    pl.DataFrame(counted(0, 0, 50, 950)).write_csv(tmp_path / "rows.csv")
    outcome = cli("audit", tmp_path / "rows.csv", "--label", "label", "--decision", "prediction", "--json")
    assert (outcome.status, outcome.json["failed"]) == (3, ["accuracy", "baseline"])
    assert "always choosing the majority class gives 0.950" in cli("audit", tmp_path / "rows.csv").stdout


def test_f1_074_with_recall_06_fails_a_09_recall_target():
    found = audit(counted(600, 22, 400, 5000), min_recall=0.9)
    assert found.failed == ["targets"]
    assert "recall is 0.600" in found.checks.targets.evidence
    assert "an F1 of 0.740 hides" in found.checks.targets.evidence


def test_a_floor_on_the_negative_class_is_refused_and_not_checked_on_the_positive():
    with pytest.raises(InputError, match="negative class"):
        audit(counted(9, 9, 1, 1), min_recall=0.8, class_=0)


def test_a_high_auc_that_hides_a_poor_top(rows):
    spoiled = rows.with_columns(label=pl.col("label") & (pl.col("score").rank(descending=True) > 35))
    top = audit(spoiled).checks.top
    assert (top.status, top.figures.roc_auc > 0.85, top.figures.precision < 0.2) == ("fail", True, True)


def test_a_reversed_model_fails_and_so_does_one_within_chance_of_the_baseline(rows):
    assert {"top", "baseline"} <= set(audit(rows.with_columns(score=1 - pl.col("score")), score="score").failed)
    assert "baseline" in audit(counted(23, 180, 77, 720)).failed


def test_a_live_threshold_that_moved_is_found_and_dated(rows):
    live = pl.when(pl.col("at") >= datetime(2026, 1, 8)).then(0.7).otherwise(0.5)
    moved = rows.with_columns(prediction=pl.col("score") >= live)
    check = audit(moved, score="score", decision="prediction", threshold=0.5, time="at").checks.threshold
    assert (check.status, check.figures.live) == ("fail", approx(0.7, abs=0.01))
    assert "from 2026-01-08" in check.evidence
    assert audit(moved).checks.threshold.status == "warn"


def test_each_kind_of_leakage(rows, tmp_path):
    (tmp_path / "trained.csv").write_text("ID\n7.0\n8\n5000\n")
    early = rows.with_columns(
        known=pl.col("known")
        - pl.when(pl.col("id").is_between(100, 102)).then(timedelta(hours=3)).otherwise(timedelta(0))
    )
    period, ids = ("2025-06-01", "2026-01-02"), tmp_path / "trained.csv"
    found = audit(early, id="id", time="at", label_time="known", training_period=period, training_ids=ids)
    assert found.failed == ["training_period", "training_ids", "label_times"]
    assert [next(iter(found.checks[name].figures.values())) for name in found.failed] == [800, 2, 3]


def test_a_label_with_only_a_date_does_not_precede_that_days_predictions(rows):
    dated = rows.with_columns(known=pl.col("at").dt.truncate("1d"))
    assert audit(dated, time="at", label_time="known").checks.label_times.status == "pass"


def test_miscalibration_fails_only_where_scores_are_used_as_probabilities(rows):
    squared = rows.with_columns(pl.col("score") ** 2)
    assert [audit(squared, score_use=use).checks.calibration.status for use in (None, "probability")] == [
        "warn",
        "fail",
    ]


@pytest.mark.parametrize(
    ("options", "metric", "beta"),
    [
        ({"costs": {"fp": 5, "fn": 200}}, "recall", 6.32),
        ({"costs": {"fp": 9, "fn": 1}}, "precision", 0.33),
        ({"costs": {"fp": 1, "fn": 2}}, "f_beta", 1.41),
        ({"score_use": "ranking"}, "average_precision", None),
        ({"score_use": "probability"}, "log_loss", None),
        ({"review_capacity": 10}, "precision", None),
    ],
)
def test_the_metric_to_watch(options, metric, beta):
    advice = audit(counted(30, 20, 20, 930), **options).recommendation
    assert (advice.metric, advice.beta) == (metric, beta)


def test_a_declaration_that_cannot_be_checked_is_refused(rows):
    with pytest.raises(InputError, match="time="):
        audit(rows, training_period=("2025-01-01", "2025-12-31"))


def test_tags_whose_rows_have_no_weight_have_no_baseline():
    tagged = {"label": [["a"], ["a", "b"], []], "a": [0.9, 0.8, 0.1], "b": [0.2, 0.7, 0.1], "w": [0.0] * 3}
    assert audit(tagged, scores={"a": "a", "b": "b"}, weight="w").checks.baseline.status == "skip"
