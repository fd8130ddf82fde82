"""Rows that leave the old end of a source: a routine clean-up, or a purge that someone has to confirm."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import takewhile
from statistics import median
from typing import NamedTuple

import polars as pl

from recallwatch.history.snapshots import SIDES, SideName, is_one_of, side_by_side

# A few rows may outlive a clean-up, or arrive after it. A day with at most this share of its rows counts as gone.
REMNANT_SHARE = 0.1
LONGEST_MONTH_DAYS = 31
# A clean-up may run late, and one that comes 28 days after the last may take a month of 31.
LEEWAY_DAYS = 3
# A source may lose a day's worth of rows for each day that passes, and save up this many for a monthly clean-up.
MOST_DAYS_SAVED_UP = LONGEST_MONTH_DAYS + LEEWAY_DAYS
# Hardly anyone keeps under a week of rows, while a load that overwrites a table leaves a day or two.
LEAST_AGE_DAYS = 7


@dataclass(frozen=True)
class Retention:
    """What is remembered from run to run about a monitor's clean-ups."""

    saved_up: dict[SideName, float] = field(default_factory=dict)  # days' worth of rows; by default the most
    asked_age: int | None = None  # of the youngest day of a purge that waits for an answer
    accepted_age: int | None = None  # days this old may leave, final or not: a purge of them was accepted

    def after(self, n_days: int) -> "Retention":
        """With the allowance that these further days bring."""
        carried = {side: min(self.saved_up.get(side, MOST_DAYS_SAVED_UP), MOST_DAYS_SAVED_UP) for side in SIDES}
        return replace(self, saved_up={side: days + max(n_days, 0) for side, days in carried.items()})

    def accepted(self) -> "Retention":
        ages = [age for age in (self.asked_age, self.accepted_age) if age is not None]
        return replace(self, asked_age=None, accepted_age=min(ages, default=None))


class Removal(NamedTuple):
    """What one side lost from its old end since the last run."""

    days_worth: float
    age: int  # in days, of the youngest day that it took rows from
    is_of_final_days: bool


def judge_removals(retention: Retention, removals: Mapping[SideName, Removal]) -> tuple[bool, Retention]:
    """Whether they are all routine, and what to remember. A purge uses none of the allowance."""
    left = {side: retention.saved_up[side] - removal.days_worth for side, removal in removals.items()}
    if all(left[side] >= 0 and _is_old_enough(removal, retention) for side, removal in removals.items()):
        return True, replace(retention, saved_up=retention.saved_up | left)
    ages = [removal.age for removal in removals.values()]
    return False, replace(
        retention, asked_age=min(ages if retention.asked_age is None else [*ages, retention.asked_age])
    )


def _is_old_enough(removal: Removal, retention: Retention) -> bool:
    if retention.accepted_age is not None and removal.age >= retention.accepted_age - LEEWAY_DAYS:
        return True
    return removal.is_of_final_days and removal.age >= LEAST_AGE_DAYS


def lapsed(retention: Retention, oldest_age: int) -> Retention:
    """An accepted age holds only while rows keep leaving at it. `oldest_age` is the shorter side's first day's."""
    if retention.accepted_age is not None and oldest_age > retention.accepted_age + MOST_DAYS_SAVED_UP:
        return replace(retention, accepted_age=None)
    return retention


def days_worth(before: pl.DataFrame, now: pl.DataFrame, days: set[date]) -> float:
    """How many days of history the rows that these days lost stand for. A weekly model's day stands for seven."""
    width = (pl.col("day").shift(-1) - pl.col("day")).dt.total_days().fill_null(1).clip(1, LONGEST_MONTH_DAYS)
    share_lost = (1 - pl.col("n_now") / pl.col("n")).clip(0)
    surveyed = side_by_side(before, now).filter(pl.col("n") > 0)
    return float(surveyed.select((width * share_lost).filter(is_one_of(days)).sum()).item())


class _Day(NamedTuple):
    day: date
    n: int
    n_now: int
    starts_later: bool | None


def eroded_days(
    before: pl.DataFrame,
    now: pl.DataFrame,
    quarters_before: Mapping[str, int],
    quarters_now: Mapping[str, int],
    *,
    ragged: bool = False,
) -> set[date]:
    """The days that lost rows to a cut in time at the old end of a source. An emptied source has no such end.

    `ragged` is for labels listed under their prediction's day, where one cut in time reaches several days.
    """
    if now.is_empty() or before.is_empty():
        return set()
    both = side_by_side(before, now).filter(pl.col("n") > 0)
    days = both.select("day", "n", "n_now", pl.col("first_at_now") > pl.col("first_at"))
    remnant_rows = REMNANT_SHARE * median(before["n"])
    eroded: set[date] = set()
    for position, day in enumerate(map(_Day._make, days.iter_rows())):
        if day.n_now <= REMNANT_SHARE * day.n:
            eroded.add(day.day)
        elif max(day.n, day.n_now) <= remnant_rows:  # what an earlier clean-up left: the cut may lie beyond it
            if day.starts_later:
                eroded.add(day.day)
        else:
            # After whole days, a cut in mid-day need not move the day's first time, since times may be dates.
            is_scattered = position == 0 and _lost_later_rows(quarters_before, quarters_now)
            if eroded or (day.starts_later and not is_scattered):
                reached = map(_Day._make, days[position:].rows()) if ragged else [day]
                eroded |= {cut.day for cut in takewhile(lambda later: later.n_now < later.n, reached)}
            return eroded
    # No day is left whole. Only those from before the source's first row went from its old end.
    return set(before.filter(pl.col("first_at") < now["first_at"].min())["day"])


def _lost_later_rows(quarters_before: Mapping[str, int], quarters_now: Mapping[str, int]) -> bool:
    """Whether rows went from all over the first day, which is somebody's deletion and no cut in time."""
    cut = min(map(int, quarters_now), default=0)
    return any(int(quarter) > cut and quarters_now.get(quarter, 0) < n for quarter, n in quarters_before.items())
