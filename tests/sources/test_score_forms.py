"""Scores in one column, the other way up, or of the chosen class give the figures of plain ones."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import recallwatch
from recallwatch.errors import InputError
from tests.support import Project, assert_same_history, day, scored_rows

PETS = ["dog", "cat", "cow"]
RNG = np.random.default_rng(0)
P = RNG.dirichlet([0.5] * 3, 200)
Y = np.array(PETS)[(P.cumsum(1) < RNG.random((200, 1))).sum(1)]
RECORDS = [
    sorted(({"label": pet, "score": p} for pet, p in zip(PETS, row, strict=True)), key=lambda r: -r["score"])
    for row in P.tolist()
]


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (P.tolist(), PETS),
        ([json.dumps([row]) for row in P.tolist()], PETS),
        ([dict(zip(PETS, row, strict=True)) for row in P.tolist()], None),
        ([json.dumps(dict(zip(PETS, row, strict=True))) for row in P.tolist()], None),
        (RECORDS, None),
        (list(map(repr, RECORDS)), PETS[::-1]),
    ],
    ids=range(6),
)
def test_one_column_holds_every_score(cells, classes):
    result = recallwatch.evaluate({"probs": cells, "label": Y}, scores="probs", classes=classes)
    assert result.log_loss == pytest.approx(sk.log_loss(Y, P[:, np.argsort(PETS)]))


def test_a_list_needs_its_classes():
    with pytest.raises(InputError, match=r"lists of 3 scores, and 0 classes are named\. List them in classes="):
        recallwatch.evaluate({"probs": P.tolist(), "label": Y}, scores="probs")


def test_a_monitor_takes_its_classes_from_the_records(tmp_path):
    rows = scored_rows(days=4, per_day=50)[0].select("predicted_at", probs=pl.Series(RECORDS), label=pl.Series(Y))
    project = Project(tmp_path, 'predictions.scores = "probs"\nlabels.table = "predictions"', predictions=rows)
    project.backfill(day(3))
    stored = project.query("FROM metrics WHERE window_days = 7 AND day = '2025-01-04' ORDER BY class NULLS FIRST")
    assert stored["class"].to_list() == [None, *sorted(PETS)]
    window = recallwatch.window(project.config, first=day(0), last=day(3))
    assert stored["accuracy"][0] == recallwatch.evaluate(window).accuracy == np.mean(np.array(PETS)[P.argmax(1)] == Y)


@pytest.fixture(scope="module")
def rows():
    predictions, labels = scored_rows(days=4, per_day=100)
    score = pl.col("score").round(2)
    return predictions.join(labels, on="prediction_id").with_columns(score, turned=(1 - score).round(2))


@pytest.mark.parametrize("kind", [pl.Float64, pl.Float32])
def test_a_turned_score_and_a_confidence_give_the_plain_figures(rows, kind):
    flags = pl.col("score") >= 0.3
    rows = rows.with_columns(flag=flags, sure=pl.when(flags).then("score").otherwise("turned"), minus=-pl.col("score"))
    rows = rows.cast({pl.Float64: kind})
    plain = recallwatch.evaluate(rows, score="score", threshold=0.3)
    for options in (
        {"score": "turned", "low_is_positive": True, "threshold": 0.7},
        {"confidence": "sure", "decision": "flag"},
        {"score": "minus", "low_is_positive": True, "score_type": "rank", "threshold": -0.3},
    ):
        found = recallwatch.evaluate(rows, **options)
        keys = ["tp", "fp", "roc_auc", *["brier", "ece"] * ("score_type" not in options)]
        assert [found[key] for key in keys] == pytest.approx([plain[key] for key in keys])


def test_thresholds_are_in_the_columns_own_units(rows, tmp_path):
    plain = recallwatch.threshold(rows, score="score", min_recall=0.8)
    turned = recallwatch.threshold(rows, score="turned", low_is_positive=True, min_recall=0.8)
    assert turned.rounded_threshold == pytest.approx(1 - plain.rounded_threshold)
    assert turned.n_flagged == (rows["turned"] <= turned.rounded_threshold).sum() == plain.n_flagged
    settings = ["threshold = 0.3", 'threshold = 0.7\npredictions = { score = "turned", low_is_positive = true }']
    projects = [Project(tmp_path / str(i), each, predictions=rows, labels=rows) for i, each in enumerate(settings)]
    for project in projects:
        project.backfill(day(3))
    assert_same_history(*(project.history() for project in projects))


def test_a_default_name_is_used_for_tags_and_not_for_a_whole_output(tmp_path):
    rows = scored_rows(days=2, per_day=2)[0].select("predicted_at", a=0.9, b=0.9, label=pl.lit(["a"]))
    tags = 'task = "multilabel"\npredictions.scores = { a = "a", b = "b" }'
    binary = 'predictions.score = "prediction.p"\nlabels.positive = "a"'
    for name, (settings, prediction, tp) in {"tags": (tags, ["b", "c"], 0), "record": (binary, {"p": 0.9}, 2)}.items():
        logged = rows.with_columns(prediction=pl.Series([prediction] * 4))
        project = Project(tmp_path / name, f'{settings}\nlabels.table = "predictions"', predictions=logged)
        project.backfill(day(1))
        assert project.query("SELECT max(tp) FROM metrics WHERE window_days = 1").item() == tp
