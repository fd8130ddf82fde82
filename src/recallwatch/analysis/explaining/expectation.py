"""How many positives each day and slice missed, beside how many the reference would have."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import polars as pl

from recallwatch.config import Monitor
from recallwatch.history.days import DayHistory
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.days_at_ages import DaysAtAges
from recallwatch.signals.drift.misses import count_errors
from recallwatch.signals.drift.signal import fit_reference
from recallwatch.signals.reference import Reference
from recallwatch.store.alerts_tallies import StoredTallies, numbered
from recallwatch.store.connection import Store
from recallwatch.tallies.schema import POSITIVE, SLICE

MISSES = ["positives", "missed", "expected_missed", "n_missed"]  # the last counts rows, and the others weigh them
_EXPECTED = pl.Schema({"day": pl.Date(), **dict.fromkeys(SLICE, pl.String()), "expected_missed": pl.Float64()})
_DAYS_AT_ONCE = 32


def daily_misses(bins: pl.DataFrame, expected: pl.DataFrame) -> pl.DataFrame:
    """MISSES for each day and slice, summed over classes. An abstention is a miss."""
    is_binary = bins["class"].null_count() == len(bins)
    is_miss = pl.col("flagged") != POSITIVE
    daily = (
        bins.filter(pl.col("actual") == POSITIVE, pl.col("class").is_not_null() | is_binary)
        .group_by("day", *SLICE)
        .agg(
            positives=pl.sum("weight"),
            missed=(pl.col("weight") * is_miss).sum(),
            n_missed=(pl.col("n") * is_miss).sum(),
        )
    )
    return daily.join(expected, on=["day", *SLICE], how="left", nulls_equal=True)


def expected_misses(
    store: Store,
    monitor: Monitor,
    history: DayHistory,
    reference: Reference,
    days: Sequence[date],
    as_of: date,
    class_: str | None,
) -> pl.DataFrame:
    """`expected_missed` for each day and slice, of one class or of all, just as a page counts it."""
    if not reference.days and not reference.former:
        return _EXPECTED.to_frame()
    calendar = Calendar(history, as_of)
    today = calendar.size - 1
    aged_days = DaysAtAges(StoredTallies(store, monitor, calendar.first, calendar.size))
    if not (baseline := fit_reference(reference, monitor, calendar, aged_days)):
        return _EXPECTED.to_frame()
    units = numbered(aged_days.units).filter(pl.col("class").eq_missing(pl.lit(class_, pl.String)))
    wanted = np.array([calendar.index(day) for day in days if day >= calendar.first], int)
    frames = [_EXPECTED.to_frame()]
    for start in range(0, len(wanted), _DAYS_AT_ONCE):
        part = wanted[start : start + _DAYS_AT_ONCE]
        for day, expected in zip(part, count_errors(baseline, part, today).expected_missed, strict=True):
            frames.append(
                units.select(
                    pl.lit(calendar.date(day)).alias("day"), *SLICE, expected_missed=expected[units["unit"].to_numpy()]
                )
            )
    return pl.concat(frames)


def summed(misses: pl.DataFrame, *by: str) -> pl.DataFrame:
    """An expectation stays null where there is none to add."""
    return misses.group_by(by).agg(pl.when(pl.col(name).count() > 0).then(pl.col(name).sum()) for name in MISSES)
