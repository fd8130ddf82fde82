"""Thresholds and costs by class, top-k accuracy and amounts."""

import numpy as np
import polars as pl
import pytest

import recallwatch
from recallwatch.config import load_config
from recallwatch.errors import InputError
from tests.support import Project, day, scored_rows

SCORES = {"a": "a", "b": "b", "c": "c"}
ROWS = pl.DataFrame(
    [(0.5, 0.3, 0.2, "b"), (0.7, 0.1, 0.2, "a"), (0.1, 0.45, 0.45, "c"), (0.3, 0.35, 0.35, "a")],
    ["a", "b", "c", "label"],
    orient="row",
)
THREE = 'predictions.scores = { a = "a", b = "b", c = "c" }\n'


@pytest.mark.parametrize(
    ("threshold", "decided"),
    [({"b": 0.3}, "babb"), ({"b": 0.5}, "aacc"), ({"b": 0.3, "c": 0.2}, "bcbb"), (dict.fromkeys("abc", 0.5), "aa--")],
)
def test_a_class_that_reaches_its_threshold_comes_before_those_with_none(threshold, decided):
    found = recallwatch.evaluate(ROWS, scores=SCORES, threshold=threshold)
    expected = recallwatch.evaluate(
        ROWS.with_columns(d=pl.Series(list(decided))), decision="d", classes=list("abc"), abstain="-"
    )
    assert (found.confusion_matrix, found.coverage) == (expected.confusion_matrix, expected.coverage)


def test_what_threshold_finds_for_a_class_is_what_it_then_gives():
    rng = np.random.default_rng(0)
    scores = rng.dirichlet([1, 1, 1], 500)
    label = np.array(list("abc"))[(rng.random((500, 1)) > scores.cumsum(1)).sum(1)]
    rows = pl.DataFrame(scores, list("abc"), orient="row").with_columns(label=label)
    chosen = recallwatch.threshold(rows, scores=SCORES, class_="b", min_recall=0.9)
    row = recallwatch.evaluate(rows, scores=SCORES, threshold={"b": chosen.rounded_threshold}).per_class[1]
    assert (row.recall, row.precision) == (chosen.recall, chosen.precision)


def test_a_mistake_costs_the_miss_of_one_class_and_the_false_alarm_of_another(cli, tmp_path):
    ROWS.write_csv(tmp_path / "rows.csv")
    costs = ["--cost-fp", "1", "--cost-fn", "2", "--costs", "b=10,100", "--json"]
    found = cli("evaluate", tmp_path / "rows.csv", "--scores", "a=a", "b=b", "c=c", "--top-k", 2, *costs).json
    assert found["cost"] == pytest.approx(((100 + 1) + 0 + (2 + 10) + (2 + 10)) / 4)
    assert found["top_k_accuracy"] == 0.75


def test_recall_by_amount_stands_beside_recall():
    rows = {"label": [1, 1, 1, 0, 1], "score": [0.9, 0.8, 0.1, 0.2, 0.1], "eur": [10, 20, 970, 5000, None]}
    found = recallwatch.evaluate(rows, amount="eur")
    assert (found.recall, found.recall_by_amount, found.missed_amount) == (0.5, 0.03, 970)
    assert found.n_missing_amounts == 1 and found.notes[0].startswith("Missing amounts")
    with pytest.raises(InputError, match="'eur' is negative or infinite in 1 of the rows, with values such as -5"):
        recallwatch.evaluate(rows | {"eur": [1, 2, -5, 4, 5]}, amount="eur")


def test_amounts_that_go_missing_fail_their_day(tmp_path):
    predictions, labels = scored_rows(days=10, per_day=200, longest_delay=0)
    number = pl.col("prediction_id")
    is_missing = (number % 100 == 0) | ((number >= 1800) & (number % 2 == 0))
    predictions = predictions.with_columns(eur=pl.when(~is_missing).then(5.0))
    project = Project(tmp_path, 'predictions.amount = "eur"', predictions=predictions, labels=labels)
    project.backfill(day(9))
    days = project.query("SELECT n_missing_amounts, passed FROM data_quality ORDER BY day")
    assert days.rows() == [(2, True)] * 9 + [(100, False)]
    assert "100 missing amounts" in project.query("SELECT message FROM alerts WHERE severity = 'page'").item()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (THREE + "threshold = { bb = 0.2 }", "names the class 'bb', which the model does not have. Did you mean 'b'"),
        (THREE + "threshold = { b = 20 }", "outside 0 to 1"),
        ("threshold = { b = 0.2 }", "needs a score for each class"),
        (THREE + "costs = { d = { fp = 1, fn = 1 } }", "costs names the class 'd'"),
        (THREE + "costs = { a = { fp = 1, fn = 1 } }", "costs leaves out 'b', 'c'"),
        (THREE + "costs = { fp = 1, fn = 1, a = { fp = 1 } }", "costs.a.fn: this setting is required"),
        (THREE + "top_k = 3", "for more classes than that"),
        ('task = "multilabel"', "needs its tags"),
        (THREE + 'task = "multilabel"\nlabels.outcomes = { a = "x", b = "y" }', "has no column for 'c'"),
        ('targets = [{ metric = "missed_amount", max = 5 }]', "Set predictions.amount"),
    ],
)
def test_wrong_settings_are_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        load_config(Project(tmp_path, settings).config)
