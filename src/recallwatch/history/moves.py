"""Rows that a day no longer has because they now belong to another. Keeping that day would count them twice."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import date

import polars as pl

from recallwatch.history.snapshots import Snapshot, changed_days, days_where, is_one_of, side_by_side

# Given hashes of ids and the days to search, the day on which each of them was found.
RowFinder = Callable[[Collection[int], Collection[date]], Mapping[int, date]]

_SHRANK = pl.col("n_now") < pl.col("n")


@dataclass(frozen=True)
class Moves:
    days: set[date] = field(default_factory=set)  # their rows are all still in the source
    # Only where the day rule changed, so that days cannot be compared by date:
    cut: set[date] | None = None  # the old days whose rows left the source, in whole or in part
    gone: set[date] = field(default_factory=set)  # those of them that have no row left


def find_moves(before: Snapshot, now: Snapshot, find_rows: RowFinder) -> Moves:
    both = side_by_side(before.predictions, now.predictions)
    if before.predictions.is_empty() or now.predictions.is_empty():
        return Moves()
    if before.day_rule.time_column != now.day_rule.time_column:
        _, cut = _trace(before.predictions, now.predictions["day"].to_list(), find_rows)
        return Moves(_if_accounted_for(both, set(before.predictions["day"]) - cut), cut)
    if before.day_rule.timezone != now.day_rule.timezone:
        # A moment is the same in every zone, so the source's first row says where it was cut.
        first_at, days = now.predictions["first_at"].min(), before.predictions.sort("day")
        cut = days_where(days, pl.col("first_at") < first_at)
        gone = days_where(days, pl.col("first_at").shift(-1) <= first_at)
        return Moves(_if_accounted_for(both, set(days["day"]) - cut), cut, gone)
    searched = changed_days(before.predictions, now.predictions) & set(now.predictions["day"])
    elsewhere, missing = _trace(both.filter(_SHRANK), searched, find_rows)
    return Moves(_if_accounted_for(both, elsewhere - missing))


def _trace(days: pl.DataFrame, searched: Collection[date], find_rows: RowFinder) -> tuple[set[date], set[date]]:
    """The days whose first or last row is now on another day, and those whose first or last row is nowhere."""
    ends = days.select("day", row=pl.concat_list("first_row", "last_row")).explode("row").drop_nulls().rows()
    found = find_rows({row for _, row in ends}, searched) if ends and searched else {}
    return {day for day, row in ends if found.get(row, day) != day}, {day for day, row in ends if row not in found}


def _if_accounted_for(both: pl.DataFrame, days: set[date]) -> set[date]:
    """These days, unless they lost more rows than the other days gained. Then some are lost, whatever else moved."""
    change = pl.col("n_now") - pl.col("n")
    lost, gained = both.select(
        lost=-change.filter(_SHRANK, is_one_of(days)).sum(), gained=change.filter(change > 0).sum()
    ).row(0)
    return days if lost <= gained else set()


def days_whose_labels_moved(before: Snapshot, now: Snapshot) -> set[date]:
    """Under match = "preceding", a prediction that loads late takes the labels that had gone to an earlier one."""
    both = side_by_side(before.predictions, now.predictions)
    late = days_where(both, pl.col("n_now") > pl.col("n"), pl.col("day") <= before.predictions["day"].max())
    return days_where(both, ~_SHRANK, pl.col("day") < max(late, default=date.min))
