"""What a survey saw of a monitor's sources, and which days differ between two surveys."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal, NamedTuple

import polars as pl

SideName = Literal["predictions", "labels"]
SIDES: tuple[SideName, ...] = ("predictions", "labels")

# A day's fingerprint. `first_at` is the time of its first row, in microseconds. `first_row` and `last_row` are hashes
# of the ids of its first and last prediction, by which it can be told whether they moved or left; null if ids recur.
FINGERPRINT = pl.Schema(
    {"day": pl.Date(), **dict.fromkeys(["n", "digest", "first_at", "first_row", "last_row"], pl.Int64())}
)


class DayRule(NamedTuple):
    """The settings that decide which day a prediction belongs to."""

    timezone: str
    time_column: str


@dataclass(frozen=True)
class Snapshot:
    # Fingerprints of the "predictions" and "labels", and for each day with predictions a digest of the "settings" that
    # it is read under, and of whether its "wait" for labels is over.
    fingerprints: Mapping[str, pl.DataFrame]
    oldest_quarters: Mapping[SideName, Mapping[str, int]]  # the rows in each quarter of an hour of a side's first day
    by_label_day: bool  # whether the labels' fingerprints are of their own dates, or of their predictions'
    timed: bool  # whether labels carry their own time
    day_rule: DayRule
    through: date  # the last day whose predictions are taken
    as_of: date
    hashing: str = ""  # stands for the hash function of the digests and rows, which an upgrade of DuckDB may change

    @property
    def predictions(self) -> pl.DataFrame:
        return self.fingerprints["predictions"]


def rehashed(before: Snapshot, now: Snapshot) -> Snapshot:
    """`before` as if under the hash function of `now`, were no row edited in place. Only reading them shows that."""
    fingerprints = dict(before.fingerprints)
    for side in SIDES:
        days = fingerprints[side].update(now.fingerprints[side].select("day", "digest"), on="day")
        fingerprints[side] = days.with_columns(first_row=None, last_row=None).cast(FINGERPRINT)
    return replace(before, fingerprints=fingerprints, hashing=now.hashing)


def changed_days(before: pl.DataFrame, now: pl.DataFrame) -> set[date]:
    """The days that are new, gone or different in a set of fingerprints."""
    return days_that_differ(*(side.select("day", "n", "digest") for side in (before, now)))


def days_that_differ(before: pl.DataFrame, now: pl.DataFrame) -> set[date]:
    """The days of the rows that are in only one of two frames. Neither may repeat a row."""
    both = pl.concat([before, now], how="vertical_relaxed")
    return set(both["day"].filter(both.is_unique()))


def side_by_side(before: pl.DataFrame, now: pl.DataFrame) -> pl.DataFrame:
    """Each day of either set of fingerprints, in order, with the second set's columns ending in `_now`."""
    both = before.join(now, on="day", how="full", coalesce=True, suffix="_now")
    return both.with_columns(pl.col("n", "n_now").fill_null(0)).sort("day")


def days_where(frame: pl.DataFrame, *conditions: pl.Expr) -> set[date]:
    return set(frame.filter(*conditions)["day"])


def is_one_of(days: set[date]) -> pl.Expr:
    return pl.col("day").is_in(pl.Series(list(days), dtype=pl.Date).implode())
