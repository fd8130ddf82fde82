"""The sums that every figure is made of, each against the plainest way to get it."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx
from sklearn.metrics import roc_auc_score

from recallwatch.arrays import stable_order
from recallwatch.config.decisions import DecisionSettings
from recallwatch.kinds import kind_of
from recallwatch.metrics.areas import binned_roc_auc, roc_auc
from recallwatch.metrics.label_free import estimated_metrics
from recallwatch.metrics.totals import sums_without_each
from recallwatch.metrics.windows import holds_none_of, sums_as_known, trailing_sums
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.fold import Folding
from recallwatch.tallies.rows import Rows, Slices
from recallwatch.tallies.sums import regrouped, sum_by

FIRST = date(2026, 1, 1)


@pytest.mark.parametrize(
    "ranges",
    [
        [(0, 1, np.int8)],
        [(5, 6, np.int8), (-2, 127, np.int8), (0, 256, np.uint8)],
        [(20_000, 20_003, np.int32), (0, 1000, np.int16), (-1, 2, np.int8)],
        [(-(10**9), 10**9, np.int64), (0, 2, np.int8)],
    ],
)
def test_the_sum_over_rows_equals_polars(ranges):
    rng, n = np.random.default_rng(0), 70_000
    keys = {f"key_{i}": rng.integers(low, high, n, kind) for i, (low, high, kind) in enumerate(ranges)}
    value = rng.normal(size=n)
    [found] = sum_by([keys], lambda block: {"value": value[block]})
    expected = pl.DataFrame(keys | {"value": value}).group_by(*keys).agg(pl.sum("value"), n=pl.len()).sort(*keys)
    assert_frame_equal(found, expected, check_dtypes=False, check_column_order=False)
    coarser = expected.group_by("key_0").agg(pl.sum("value", "n")).sort("key_0")
    found = regrouped(found.select("key_0", "value", "n"), ["key_0"])
    assert_frame_equal(found, coarser, check_dtypes=False, check_column_order=False)


@pytest.mark.parametrize("highest", [1, 2**8, 2**16, 2**32 - 1, 2**32, 2**62])
def test_a_stable_order_is_numpys(highest):
    codes = np.random.default_rng(0).choice([0, 1, highest // 2, highest], 1000)
    assert stable_order(codes).tolist() == np.argsort(codes, kind="stable").tolist()


def sparse_days(seed):
    rng = np.random.default_rng(seed)
    names = pl.Series(["a", "b", None]).gather(rng.integers(3, size=80))
    return pl.DataFrame({"day": rng.integers(70, size=80), "name": names, "weight": rng.exponential(size=80), "n": 1})


@pytest.mark.parametrize("by", [[], ["name"]])
@pytest.mark.parametrize("as_dates", [False, True])
def test_trailing_windows_count_calendar_days(by, as_dates):
    daily, lengths = sparse_days(0).select("day", *by, "weight", "n"), [1, 2, 7, 13, 28, 90]
    windows = pl.select(last=pl.int_range(10, 76)).join(pl.DataFrame({"window_days": lengths}), how="cross")
    expected = (
        daily.join(windows, how="cross")
        .filter((pl.col("last") - pl.col("day")).is_between(0, pl.col("window_days"), closed="left"))
        .group_by(*by, "window_days", day="last")
        .agg(pl.sum("weight", "n"))
    )
    first, last = 10, 75
    if as_dates:
        daily, expected = (frame.with_columns(day=FIRST + pl.duration(days="day")) for frame in (daily, expected))
        first, last = FIRST + timedelta(first), FIRST + timedelta(last)
    found = trailing_sums(daily, by, first, last, lengths)
    assert_frame_equal(found, expected, check_dtypes=False, check_row_order=False, check_column_order=False)
    assert trailing_sums(daily.clear(), by, first, last, lengths).is_empty()


def test_a_window_of_nothing_is_exactly_nothing():
    daily = pl.DataFrame({"day": range(9), "weight": [1e17, 0.1, 0.7, 1e-3, 0.0, 0.0, 0.0, 0.25, 0.0]})
    assert trailing_sums(daily, [], 6, 8, [3])["weight"].to_list() == [0, 0.25, 0.25]


def test_which_windows_hold_a_day():
    windows = pl.DataFrame({"day": [FIRST + timedelta(later) for later in (-1, 0, 6, 7)], "window_days": 7})
    assert holds_none_of(windows, {FIRST}).to_list() == [True, False, False, True]
    assert holds_none_of(windows, set()).all()


@pytest.mark.parametrize("length", [1, 7, 28])
@pytest.mark.parametrize("lags", [(0, 1), (0, 12)])
def test_windows_as_each_day_knew_them(length, lags):
    rng = np.random.default_rng(length)
    changes, as_of = sparse_days(1).with_columns(age=rng.integers(9, size=80)), np.arange(20, 80)
    last = np.maximum.accumulate(as_of - rng.integers(*lags, len(as_of)))
    expected = (
        changes.join(pl.DataFrame({"as_of": as_of, "last": last}).with_row_index("position"), how="cross")
        .filter(
            (pl.col("last") - pl.col("day")).is_between(0, length - 1), pl.col("day") + pl.col("age") <= pl.col("as_of")
        )
        .group_by("position", "name")
        .agg(pl.sum("weight", "n"))
    )
    found = sums_as_known(changes, ["name"], as_of, last, length)
    assert_frame_equal(found, expected, check_dtypes=False, check_row_order=False, check_column_order=False)
    assert sums_as_known(changes.clear(), ["name"], as_of, last, length).is_empty()


def test_estimates_are_of_whole_windows_and_a_headline_averages_its_classes():
    expected = pl.DataFrame(
        [
            (FIRST, 1, 1.0, 4.0, 2.0),
            (FIRST + timedelta(1), 1, 3.0, 4.0, 3.0),
            (FIRST, 2, None, 2.0, None),
            (FIRST, 0, 9.0, 9.0, 9.0),
        ],
        ["day", "unit", "hits", "positives", "flagged"],
        orient="row",
    )
    units = pl.DataFrame({"class": [None, "a", "b"]}).with_columns(segment=None, segment_value=None)
    found = estimated_metrics(expected, units, FIRST + timedelta(1), FIRST + timedelta(1), [2], with_recall=True)
    assert found.sort("class").select("class", "is_own_day", "estimated_recall", "estimated_precision").rows() == [
        (None, False, 0.25, 0.8),
        ("a", True, 0.5, 0.8),
        ("b", False, 0.0, None),
    ]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_leaving_a_group_out_equals_folding_the_other_rows(n_classes):
    rng, n = np.random.default_rng(0), 300
    classes = Classes(tuple("abc"[:n_classes]), binary=n_classes == 2)
    label, decision, group = (rng.integers(count, size=n) for count in (n_classes, n_classes, 4))
    scores = [(rng.random(n) + (label == code)).round(1) / 2 for code in range(classes.binary, n_classes)]
    segments = {"half": Slices(["x", "y"], rng.integers(2, size=n))}
    rows = Rows(
        group * 0, decision, label, group * 0, scores, weight=rng.random(n), segments=segments, groups={"group": group}
    )
    kind, settings = kind_of(classes), DecisionSettings()
    tallies = kind.fold(rows, classes, Folding(by=("group",)))
    found = kind.apply_formulas(sums_without_each(tallies.bins, tallies.ranks, 5), settings, ["group"])
    for left_out in (0, 2, 4):  # of which the last has no rows
        others = kind.fold(rows.where(group != left_out), classes, Folding(by=()))
        expected = kind.pooled_metrics(others.bins, others.ranks, settings)
        assert_frame_equal(found.filter(group=left_out).drop("group"), expected, check_row_order=False)


def test_auc_of_rows_and_of_bins_is_scikit_learns():
    rng = np.random.default_rng(0)
    is_positive = rng.random(500) < 0.3
    bins = rng.integers(12, size=500) + 3 * is_positive
    expected = approx(roc_auc_score(is_positive, bins))
    assert roc_auc(bins / 20, is_positive) == expected
    assert binned_roc_auc(np.bincount(bins, is_positive, 20), np.bincount(bins, ~is_positive, 20)) == expected
    assert roc_auc(bins / 20, is_positive | True) is None
    assert binned_roc_auc(np.zeros(20), np.ones(20)) is None
