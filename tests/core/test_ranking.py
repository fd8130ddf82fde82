"""Stored ROC AUC and average precision stay within tolerance for any distribution of scores."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from recallwatch.config.decisions import DecisionSettings
from recallwatch.kinds import BINARY
from recallwatch.metrics.crowding import days_to_cut_finely
from recallwatch.metrics.totals import window_sums
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.fold import Folding
from recallwatch.tallies.ranks import Detail
from recallwatch.tallies.rows import Rows, Slices
from recallwatch.tallies.schema import EPOCH
from tests import support
from tests.core.oracle import assert_agrees

DAYS = 4
CLASSES = Classes(("0", "1"), binary=True)


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


SHAPES = {
    "ordinary": lambda z, day, rng: sigmoid(z),
    "squeezed near a half": lambda z, day, rng: 0.5 + z * 1e-4,
    "mostly squeezed": lambda z, day, rng: np.where(rng.random(len(z)) < 0.9, 0.5 + z * 1e-9, sigmoid(z)),
    "nearly all at the ends": lambda z, day, rng: sigmoid(np.clip(z * 20, -36, 36)),
    "two decimals": lambda z, day, rng: sigmoid(z).round(2),
    "four decimals": lambda z, day, rng: sigmoid(z).round(4),
    "a default score": lambda z, day, rng: np.where(rng.random(len(z)) < 0.3, 0.6, sigmoid(z)),
    "squeezed on some days": lambda z, day, rng: np.where(day % 2, sigmoid(z), 0.3 + z * 1e-6),
    "constant on some days": lambda z, day, rng: np.where(day % 2, sigmoid(z), 0.7),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("per_day", "prevalence", "weighted"),
    [(30, 0.3, False), (6_000, 0.002, False), (9_000, 0.4, True), (30_000, 0.06, False)],
)
def test_windows_rank_as_scikit_learn_does(shape, per_day, prevalence, weighted):
    rng, n = np.random.default_rng(per_day), per_day * DAYS
    day, y = rng.integers(DAYS, size=n), rng.random(n) < prevalence
    score = SHAPES[shape](rng.normal(size=n) + 1.5 * y, day, rng)
    weight = rng.exponential(size=n) if weighted else None
    rows = Rows(day, (score >= 0.5).view(np.int8), y.view(np.int8), np.zeros(n, np.int16), [score], weight=weight)
    tallies = BINARY.fold(rows, CLASSES, Folding(ranks=Detail.USUAL))
    if days_to_cut_finely(tallies.ranks, 3):
        assert "some days" in shape
        tallies = BINARY.fold(rows, CLASSES, Folding(ranks=Detail.FINE))
    sums = window_sums(tallies.bins, tallies.ranks, EPOCH + timedelta(2), EPOCH + timedelta(DAYS - 1), [1, 2, 3])

    for stored in BINARY.apply_formulas(sums, DecisionSettings()).iter_rows(named=True):
        last = (stored["day"] - EPOCH).days
        within = (day <= last) & (day > last - stored["window_days"])
        given = y[within], score[within]
        weights = {"sample_weight": weight[within] if weighted else None}
        expected = {
            "roc_auc": roc_auc_score(*given, **weights),
            "average_precision": average_precision_score(*given, **weights),
        }
        assert_agrees(stored, expected, np.bincount(y[within]).min())


@pytest.mark.parametrize("shares", [[0.45, 0.45, 0.08, 0.02], [1 / 9] * 9])
def test_a_whole_day_ranks_rightly_when_one_of_its_slices_has_a_constant_score(shares):
    rng, n = np.random.default_rng(0), 50_000
    code, y, weight = rng.choice(len(shares), n, p=shares), rng.random(n) < 0.3, rng.exponential(size=n)
    score = np.where(code == 1, 0.6123, sigmoid(rng.normal(size=n) + 1.5 * y))
    zero, slices = np.zeros(n, np.int8), Slices([str(i) for i in range(len(shares))], code)
    rows = Rows(zero, zero, y.view(np.int8), zero, [score], weight=weight, segments={"region": slices})
    tallies = BINARY.fold(rows, CLASSES, Folding(ranks=Detail.USUAL))
    stored = window_sums(tallies.bins, tallies.ranks, EPOCH, EPOCH, [1]).filter(pl.col("segment").is_null())
    assert stored["roc_auc"].item() == pytest.approx(roc_auc_score(y, score, sample_weight=weight), abs=1e-4)
    precision = average_precision_score(y, score, sample_weight=weight)
    assert stored["average_precision"].item() == pytest.approx(precision, abs=1e-3)


def test_the_days_around_a_stuck_score_are_cut_finely(tmp_path):
    predictions, labels = support.scored_rows(days=5, per_day=18_000, longest_delay=0)
    on = pl.col("prediction_id") // 18_000
    predictions = predictions.with_columns(score=pl.when(on == 3).then(0.2731).otherwise("score"))
    project = support.Project(tmp_path, 'segments = ["region"]\nwindows = [2]', predictions=predictions, labels=labels)
    for last in (2, 3, 4):
        project.run(support.day(last))
    assert project.tally("profile").sort("day")["is_cut_finely"].to_list() == [False, False, True, True, True]
    assert project.query("FROM restatements").is_empty()
    assert project.run(support.day(4)).rows_read == 0
    project.assert_equals_fresh_backfill(support.day(4))

    rows = predictions.join(labels, on="prediction_id")
    for stored in project.query("FROM metrics WHERE segment = 'region'").iter_rows(named=True):
        last = (stored["day"] - support.FIRST_DAY).days
        window = rows.filter(on.is_between(last - 1, last), region=stored["segment_value"])
        assert stored["roc_auc"] == pytest.approx(roc_auc_score(window["label"], window["score"]), abs=1e-4)
