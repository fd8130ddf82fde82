"""Instants as a zone's wall clock shows them, and back, for columns in numpy, polars and SQL.

Times are microseconds since 1970. An instant counts them in UTC, and a wall-clock time as if the zone were UTC.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from recallwatch.arrays import Integers
from recallwatch.zones import eras

MICROS_PER_SECOND = 10**6
ZONED = "TIMESTAMP WITH TIME ZONE"


class _Offsets(NamedTuple):
    changes: Integers  # the instants at which the clocks are changed
    offsets: Integers  # before the first change, and after each


@cache
def _offsets(zone: str) -> _Offsets:
    starts, offsets = np.array([(era.start, era.offset) for era in eras(zone)], np.int64).T * MICROS_PER_SECOND
    return _Offsets(starts[1:], offsets)


def to_wall_clock(instants: Integers, zone: str) -> Integers:
    changes, offsets = _offsets(zone)
    return instants + offsets[np.searchsorted(changes, instants, side="right")]


def first_reached(wall_clock: Integers, zone: str) -> Integers:
    """The first instant at which the clock shows each time or, if it skips that time, a later one."""
    changes, offsets = _offsets(zone)
    era = np.searchsorted(changes + offsets[:-1], wall_clock, side="right")
    starts = np.concatenate([[np.iinfo(np.int64).min], changes])
    reached: Integers = np.maximum(wall_clock - offsets[era], starts[era])
    return reached


def wall_clock_series(times: pl.Series, zone: str) -> pl.Series:
    """Times that have a zone, as times that have none. Any other column is returned as it is."""
    if not (isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone):
        return times
    instants = times.dt.epoch("us")
    filled = instants.fill_null(0).to_numpy()
    return (instants + pl.Series(to_wall_clock(filled, zone) - filled)).cast(pl.Datetime("us"))


def wall_clock_sql(time: str, sql_type: str, zone: str) -> str:
    """SQL for a date or timestamp of any type, as a DATE or a TIMESTAMP on the zone's wall clock."""
    if sql_type == "TIMESTAMP_NS":  # a cast would round the last nanoseconds of a day up into the next
        return f"make_timestamp(epoch_us({time}))"
    if sql_type != ZONED:
        return time
    changes, offsets = _offsets(zone)
    return f"make_timestamp({_shifted(time, changes, offsets)})"


def instant_sql(wall_clock: str, zone: str) -> str:
    """SQL for a TIMESTAMP on the zone's wall clock as an instant. Of a time that occurs twice, it is the second."""
    changes, offsets = _offsets(zone)
    return f"make_timestamptz({_shifted(wall_clock, changes + offsets[1:], -offsets)})"


def _shifted(time: str, changes: Integers, shifts: Integers) -> str:
    """SQL for a time in microseconds, plus the shift that holds between the `changes` on either side of it.

    Time is cut into steps so short that none has two changes. A row then needs one look-up and one comparison.
    """
    micros = f"epoch_us({time})"
    if not len(changes):
        return f"{micros} + ({shifts[0]})"
    first, last = int(changes[0]), int(changes[-1])
    step = int(np.diff(changes).min(initial=last - first + 1))
    following = np.searchsorted(changes, np.arange(first, last + 1, step))
    position = f"(least(greatest({micros}, {first}), {last}) - ({first})) // {step} + 1"
    change, before, after = (
        f"('{values.tolist()}'::BIGINT[])[{position}]"
        for values in (changes[following], shifts[following], shifts[following + 1])
    )
    return f"{micros} + if({micros} < {change}, {before}, {after})"
