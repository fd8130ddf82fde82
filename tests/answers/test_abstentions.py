"""A row that the model does not answer is a miss, in files and monitors alike."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics

import recallwatch
from recallwatch.errors import InputError
from tests.core.oracle import answering, assert_agrees, binary
from tests.support import Project, day

ONE_TABLE = 'windows = [1]\nlabels.table = "predictions"\n'


def logged(per_day=None, **columns):
    rows = pl.DataFrame(columns).with_row_index("prediction_id")
    days = pl.duration(days=pl.col("prediction_id") // (per_day or len(rows)))
    return rows.with_columns(predicted_at=datetime(2025, 1, 1, 9) + days)


def three_classes(n=600, seed=0):
    rng = np.random.default_rng(seed)
    label = rng.choice(["a", "b", "c"], n)
    decided = np.where(rng.random(n) < 0.8, label, rng.choice(["a", "b", "c"], n))
    return label, np.where(rng.random(n) < 0.25, rng.choice(["HANDOFF", "Sorry, no."], n), decided), rng.random(n)


def test_one_complaint_caught_and_nine_unanswered(tmp_path):
    rows = logged(label=[1] * 10 + [0] * 2, prediction=[1] + [None] * 9 + [0, 0])
    project = Project(tmp_path, ONE_TABLE, predictions=rows)
    project.run(day(0))
    window = recallwatch.window(project.config)
    stored = project.query("FROM metrics").row(0, named=True)
    for found in (recallwatch.evaluate(rows), recallwatch.evaluate(window), stored):
        assert [found[name] for name in ("recall", "coverage", "accuracy_answered", "fn")] == [0.1, 0.25, 1, 9]
    for found in (recallwatch.evaluate(rows), recallwatch.evaluate(window)):
        assert (found.confusion_matrix, found.abstained_by_class, found.n_abstained) == ([[2, 0], [0, 1]], [0, 9], 9)
    assert project.query("SELECT actual, n FROM confusion_counts WHERE predicted IS NULL").rows() == [("1", 9)]
    assert project.query("SELECT passed, n_bad_decisions FROM data_quality").rows() == [(True, 9)]


def test_a_declared_abstention_overrules_the_score_and_needs_none():
    rng = np.random.default_rng(1)
    score, weight = rng.random(400), rng.random(400)
    label, decided = rng.random(400) < score, np.where(abs(score - 0.5) < 0.15, -1, score > 0.5)
    decision = np.where(decided < 0, "Review", decided.astype(str))
    rows = {"label": label, "score": score, "prediction": decision, "w": weight}
    found = recallwatch.evaluate(rows, abstain="review", weight="w")
    assert_agrees(found, binary(label, decided == 1, score, weight) | answering(label, decided, weight), 400)
    assert found.flag_rate == approx(np.average(decided == 1, weights=weight))
    unscored = recallwatch.evaluate(rows | {"score": np.where(decided < 0, np.nan, score)}, abstain="review")
    assert (unscored.n_bad_scores, unscored.n_bad_decisions) == (0, 0)


def test_with_several_classes_no_answer_is_wrong_and_no_class_of_its_own(tmp_path):
    label, decision, confidence = three_classes()
    confidence = np.where(decision == "HANDOFF", np.nan, confidence)
    rows, classes = logged(label=label, prediction=decision, sure=confidence), ["a", "b", "c"]
    settings = 'classes = ["a", "b", "c"]\npredictions = { abstain = "handoff", confidence = "sure" }'
    project = Project(tmp_path, ONE_TABLE + settings, predictions=rows)
    project.run(day(0))
    answered = np.isin(decision, classes)
    expected = {
        "accuracy": metrics.accuracy_score(label, decision),
        "accuracy_answered": metrics.accuracy_score(label[answered], decision[answered]),
        "coverage": answered.mean(),
        "recall": metrics.recall_score(label, decision, labels=classes, average="macro"),
        "precision": metrics.precision_score(label, decision, labels=classes, average="macro"),
        "micro_f1": metrics.f1_score(label, decision, labels=classes, average="micro"),
        "mcc": metrics.matthews_corrcoef(label, np.where(answered, decision, "none")),
    }
    found = recallwatch.evaluate(rows, classes=classes, abstain="HANDOFF", decision="prediction", confidence="sure")
    assert_agrees(found, expected, 600)
    assert_agrees(project.query("FROM metrics WHERE class IS NULL").row(0, named=True), expected, 600)
    quality = project.query("SELECT passed, n_bad_scores, n_bad_decisions FROM data_quality")
    assert quality.rows() == [(True, 0, (decision == "Sorry, no.").sum())]
    assert recallwatch.evaluate(rows, abstain=["HANDOFF", "Sorry, no."]).classes == classes


def test_a_challenger_that_abstains_is_worse():
    rng = np.random.default_rng(2)
    label = rng.integers(2, size=2000)
    model = np.where(rng.random(2000) < 0.9, label, 1 - label)
    challenger = pl.Series(model).scatter(np.flatnonzero(rng.random(2000) < 0.37), None)
    found = recallwatch.compare({"label": label, "prediction": model, "new": challenger}, against_decision="new")
    assert found.winner == "the model"
    assert "alike" not in found.verdict
    assert (found.n_abstained_a, found.n_abstained_b) == (0, challenger.null_count())
    assert found.differences.coverage.b == approx(1 - challenger.null_count() / 2000)


def test_no_threshold_finds_a_positive_that_has_no_score():
    rows = {"label": [1, 1, 1, 1, 0], "score": [0.9, 0.6, None, None, 0.1]}
    found = recallwatch.threshold(rows, costs={"fp": 1, "fn": 9})
    assert (found.threshold, found.recall, found.as_decided.recall) == (0.6, 0.5, 0.5)
    assert "The nearest is 0.500" in recallwatch.threshold(rows, min_recall=0.9).verdict


def test_audit_counts_abstentions_against_the_model():
    label = [1, 0] * 200
    found = recallwatch.audit({"label": label, "prediction": label[:8] + [None] * 392})
    assert found.checks.coverage.status == "warn"
    assert found.checks.baseline.figures.b == approx((4 / 200 + 1) / 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"abstain": "1"}, "one of the model's classes"),
        ({"abstain": "x", "score": "score"}, "abstain= names decisions, but no column holds any. Set decision="),
    ],
)
def test_abstain_is_refused_where_it_cannot_be_meant(options, message):
    with pytest.raises(InputError, match=message):
        recallwatch.evaluate({"label": [0, 1], "prediction": [0, 1], "score": [0.1, 0.9]}, **options)


def test_a_surge_of_refusals_pages_for_coverage_and_fails_no_day(tmp_path):
    rng, n = np.random.default_rng(3), 40 * 300
    label = rng.integers(2, size=n)
    decided = np.where(rng.random(n) < 0.9, label, 1 - label).astype(str)
    refuses = rng.random(n) < np.where(np.arange(n) < 34 * 300, 0.02, 0.6)
    rows = logged(300, label=label, prediction=np.where(refuses, "I cannot help with that.", decided))
    project = Project(tmp_path, ONE_TABLE, predictions=rows)
    project.backfill(day(39))
    assert project.query("FROM data_quality")["passed"].all()
    alerts = project.query("FROM alerts WHERE severity = 'page'")
    assert set(alerts["signal"]) >= {"coverage"}
    assert alerts["started_on"].min() >= day(34) - timedelta(1)
    alert = alerts.filter(signal="coverage")["alert_id"][0]
    explained = recallwatch.explain(alert, project.config, missed=tmp_path / "missed.csv")
    missed = pl.read_csv(tmp_path / "missed.csv")
    assert missed["predicted"].null_count() == (refuses & (label == 1))[34 * 300 :].sum()
    assert len(missed) == explained.during.n_missed
    assert explained.during.coverage == approx(1 - refuses[34 * 300 :].mean())


def test_abstaining_on_rare_positives_pages_for_recall(tmp_path):
    """They are too few of all rows to move coverage, and the answers are as good as ever."""
    rng, n = np.random.default_rng(4), 40 * 600
    label = (rng.random(n) < 0.04).astype(int)
    decided = np.where(rng.random(n) < np.where(label, 0.8, 0.02), "1", "0")
    is_dodged = (np.arange(n) >= 33 * 600) & (label == 1) & (rng.random(n) < 0.5)
    rows = logged(600, label=label, prediction=np.where(is_dodged | (rng.random(n) < 0.1), "HANDOFF", decided))
    project = Project(tmp_path, ONE_TABLE + 'predictions.abstain = "HANDOFF"', predictions=rows)
    project.run(day(39))
    assert project.query("FROM alerts WHERE severity = 'page'")["signal"].to_list() == ["recall"]


def test_a_fall_in_coverage_pages_in_a_monitors_third_week(tmp_path):
    rng, n = np.random.default_rng(5), 22 * 700
    label = rng.integers(2, size=n)
    is_silent = rng.random(n) < np.where(np.arange(n) < 17 * 700, 0.02, 0.1)
    rows = logged(700, label=label, prediction=np.where(is_silent, "HANDOFF", label.astype(str)))
    project = Project(tmp_path, ONE_TABLE + 'predictions.abstain = "HANDOFF"', predictions=rows)
    project.run(day(21))
    found = project.query("SELECT started_on, opened_on FROM alerts WHERE signal = 'coverage'")
    assert found.rows() == [(day(17), day(18))]
