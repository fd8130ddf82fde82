"""Trailing windows: which days one holds, and sums over them.

A window is a number of calendar days up to and including its last, whether or not each has rows. A day is a date, or a
whole number that counts days.

Sums are made by addition alone. A running total, as in polars' `rolling_sum_by`, takes away the day that leaves, and
so leaves rounding error where there should be nothing. That error would then pass for a denominator.
"""

from collections.abc import Callable, Collection, Sequence
from datetime import date, timedelta
from typing import TypeVar

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers

Day = TypeVar("Day", date, int)
Daily = TypeVar("Daily", Floats, pl.DataFrame)  # a row for each day

WINDOW = ("day", "window_days")  # a window's key: its last day, and its length
_ROWS = "rows in window"  # a working column, named so as not to clash with a caller's


def first_day(last: Day, length: int) -> Day:
    """Of the window that ends on `last`."""
    return last - timedelta(length - 1) if isinstance(last, date) else last - (length - 1)


def days_in(last: date, length: int) -> list[date]:
    return pl.date_range(first_day(last, length), last, eager=True).to_list()


def holds_none_of(windows: pl.DataFrame, days: Collection[date]) -> pl.Series:
    """For each row's window, whether it holds none of these days."""
    ordered = pl.Series(sorted(days), dtype=pl.Date).to_physical()
    last = windows["day"].to_physical()
    day_before = (last - windows["window_days"]).cast(last.dtype)
    return ordered.search_sorted(last, "right") == ordered.search_sorted(day_before, "right")


def trailing_sums(
    daily: pl.DataFrame, by: Sequence[str], first: Day, last: Day, lengths: Sequence[int]
) -> pl.DataFrame:
    """The sums over each window that ends from `first` to `last` and holds a row, for each combination of `by`.

    `daily` has `day` and `by`, in any order and with any number of rows for each. Every other column is summed. The
    result also has `window_days`, and is in order of length as given, then of `by`, then of day.

    >>> daily = pl.DataFrame({"day": [1, 2, 6], "n": [10, 5, 1]})
    >>> trailing_sums(daily, [], 2, 6, [3]).select("day", "n").rows()
    [(2, 15), (3, 15), (4, 5), (6, 1)]
    """
    start = first_day(first, max(lengths))
    numbers = pl.Series([start, last]).to_physical()
    days = pl.int_range(numbers[0], numbers[1] + 1, eager=True).cast(daily.schema["day"]).alias("day").to_frame()
    totals = (
        daily.filter(pl.col("day").is_between(start, last))
        .group_by(*by, "day")
        .agg(pl.all().sum(), pl.len().alias(_ROWS))
    )
    # Every combination gets a row for every day, so that rows count days. Those before `first` keep the windows of one
    # combination from reaching into the one before.
    grid = totals.select(by).unique().sort(by).join(days, how="cross", maintain_order="left_right") if by else days
    values = grid.join(totals, on=grid.columns, how="left", nulls_equal=True, maintain_order="left")
    values = values.drop(grid.columns).fill_null(0)
    return pl.concat(
        grid.with_columns(window_days=pl.lit(length, pl.Int32))
        .hstack(_sums_of_last(values, length, _delayed_frame))
        .filter(pl.col("day") >= first, pl.col(_ROWS) > 0)
        .drop(_ROWS)
        for length in lengths
    )


def sums_as_known(
    changes: pl.DataFrame, by: Sequence[str], as_of: Integers, last: Integers, length: int
) -> pl.DataFrame:
    """The sums over the window that ends on `last[position]`, as they were known on `as_of[position]`.

    Both ascend, and count days as `day` does. A row of `changes` became known `age` days after its `day`. Its other
    columns, but for `by`, are summed. The result has `position` and `by`, for each window that holds a known row.
    """
    day, known_on = changes["day"].to_numpy(), (changes["day"] + changes["age"]).to_numpy()
    # A row counts for a run of positions: from when it is known and the window has reached it, until that moves on.
    enters = np.maximum(as_of.searchsorted(known_on), last.searchsorted(day))
    leaves = (last + first_day(0, length)).searchsorted(day, "right")
    n_positions = np.maximum(leaves - enters, 0)
    runs = changes.drop("age").with_columns(day=enters, run=n_positions)
    # A run of 5 is one of 1 and then one of 4, and runs of one length are trailing windows over the positions.
    run, pieces = pl.col("run"), []
    for size in (2**power for power in range(int(n_positions.max(initial=1)).bit_length())):
        piece = runs.filter(run // size % 2 == 1).with_columns(pl.col("day") + run % size).drop("run")
        pieces.append(trailing_sums(piece, by, 0, len(as_of) - 1, [size]))
    return pl.concat(pieces).drop("window_days").group_by(*by, "day").sum().rename({"day": "position"})


def trailing_array_sums(arrays: list[Floats], length: int) -> list[Floats]:
    """`trailing_sums` for arrays of [step, column], where a step stands for a day."""
    return [_sums_of_last(array, length, delayed) for array in arrays]


def delayed(values: Floats, steps: int) -> Floats:
    """Each step gets the values of that many steps before, and the first get zeros."""
    moved = np.zeros(values.shape)
    moved[steps:] = values[:-steps]
    return moved


def _delayed_frame(values: pl.DataFrame, days: int) -> pl.DataFrame:
    return values.shift(days, fill_value=0)


def _sums_of_last(values: Daily, length: int, delay: Callable[[Daily, int], Daily]) -> Daily:
    """Each day with the `length - 1` before it: two windows of half the length, and one more day if it is odd."""
    if length == 1:
        return values
    half = _sums_of_last(values, length // 2, delay)
    sums = half + delay(half, length // 2)
    return sums + delay(values, length - 1) if length % 2 else sums
