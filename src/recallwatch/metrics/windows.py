"""Trailing windows: which days one holds, and sums over them.

A window is a number of calendar days up to and including its last, whether or not each has rows. A day is a date, or a
whole number that counts days.

Sums are made by addition alone. A running total, as in polars' `rolling_sum_by`, takes away the day that leaves, and
so leaves rounding error where there should be nothing. That error would then pass for a denominator.
"""

from collections.abc import Collection, Sequence
from datetime import date, timedelta
from typing import TypeVar

import polars as pl

Day = TypeVar("Day", date, int)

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
        .hstack(_sums_of_last(values, length))
        .filter(pl.col("day") >= first, pl.col(_ROWS) > 0)
        .drop(_ROWS)
        for length in lengths
    )


def _sums_of_last(values: pl.DataFrame, length: int) -> pl.DataFrame:
    """Each row with the `length - 1` before it: two windows of half the length, and one more row if it is odd."""
    if length == 1:
        return values
    half = _sums_of_last(values, length // 2)
    sums = half + half.shift(length // 2, fill_value=0)
    return sums + values.shift(length - 1, fill_value=0) if length % 2 else sums
