"""Time columns and the monitor's days.

Converting each row's time zone in SQL costs more than the join. Times therefore travel as microseconds, and days are
looked up by quarter of an hour, the finest step at which any zone's day begins.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import polars as pl

from recallwatch import zones
from recallwatch.arrays import Integers
from recallwatch.files.wall_clock import ZONED, first_reached, to_wall_clock, wall_clock_sql

MICROS_PER_QUARTER_HOUR = 15 * 60 * 10**6
MICROS_PER_DAY = 24 * 60 * 60 * 10**6
# Times outside these years are strays either way, and are moved to the nearest end so that they stay valid dates.
EARLIEST, LATEST = (int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) * 10**6 for year in (1000, 9000))
_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_NANOSECOND_RANGE = datetime(1678, 1, 1), datetime(2262, 1, 1)  # DuckDB cannot compare such times with any beyond


@dataclass(frozen=True)
class Clock:
    """A time column, by its name in SQL."""

    column: str
    type: str
    zone: str

    @property
    def zoned(self) -> bool:
        return self.type == ZONED

    @property
    def micros(self) -> str:
        return f"epoch_us({self.column})"

    @property
    def quarter_hour(self) -> str:
        return self._count_of(MICROS_PER_QUARTER_HOUR)

    @property
    def period(self) -> str:
        """SQL to group by, such that no group spans two days. Few and long groups are the quickest to sum."""
        if self.type in ("DATE", "TIMESTAMP"):  # the cast rounds nanoseconds up, and is slow with a zone
            return f"{self.column}::DATE"
        return self.quarter_hour if self._is_shifted else self._count_of(MICROS_PER_DAY)

    @property
    def _is_shifted(self) -> bool:
        return self.zoned and self.zone != "UTC"

    def _count_of(self, step: int) -> str:
        """Counting from EARLIEST makes SQL's division round down."""
        return f"({self.micros} - ({EARLIEST})) // {step}"

    @property
    def local(self) -> str:
        """SQL for the time on the monitor's wall clock."""
        return wall_clock_sql(self.column, self.type, self.zone)

    def moment(self, wall_clock: datetime) -> str:
        """SQL for when the monitor's clock first reaches a time, to compare the column with."""
        if self.zoned:
            (instant,) = first_reached(np.array([(wall_clock - _EPOCH) // _MICROSECOND]), self.zone).tolist()
            return f"TIMESTAMPTZ '{(_EPOCH + instant * _MICROSECOND).isoformat()}+00'"
        if self.type == "TIMESTAMP_NS":
            earliest, latest = _NANOSECOND_RANGE
            wall_clock = min(max(wall_clock, earliest), latest)
        return f"TIMESTAMP '{wall_clock.isoformat()}'"

    def until(self, wall_clock: datetime) -> str:
        """SQL that is true up to and at a time. The last microsecond of a day takes in all of that day."""
        return f"{self.column} < {self.moment(wall_clock + _MICROSECOND)}"

    def within(self, days: Iterable[date]) -> str:
        """SQL that is true on these days, written so that DuckDB can skip blocks of rows."""
        spans = runs_of(days)
        each = " OR ".join(self.within_span(first, last) for first, last in spans)
        return each if len(spans) == 1 else f"{self.within_span(spans[0][0], spans[-1][1])} AND ({each})"

    def within_span(self, first: date, last: date) -> str:
        start, end = (self.moment(datetime.combine(day, time())) for day in (first, last + timedelta(1)))
        return f"{self.column} >= {start} AND {self.column} < {end}"

    def days(self, micros: Integers) -> Integers:
        """Days since 1970 in the monitor's zone."""
        if not self._is_shifted or not len(micros):
            days = np.floor_divide(micros, MICROS_PER_DAY, out=np.empty(len(micros), np.int32), casting="unsafe")
            return days.clip(EARLIEST // MICROS_PER_DAY, LATEST // MICROS_PER_DAY, out=days)
        quarters = micros.clip(EARLIEST, LATEST)
        quarters //= MICROS_PER_QUARTER_HOUR
        first, last = int(quarters.min()), int(quarters.max())
        if last - first > len(quarters):
            return self._convert(quarters)
        quarters -= first
        return self._convert(np.arange(first, last + 1)).take(quarters)

    def _convert(self, quarters: Integers) -> Integers:
        instants = quarters * MICROS_PER_QUARTER_HOUR
        days = to_wall_clock(instants, self.zone) // MICROS_PER_DAY
        # Where clocks go back across midnight, the day that has begun goes on, as it does for `within`.
        days += instants >= first_reached((days + 1) * MICROS_PER_DAY, self.zone)
        return days.astype(np.int32)

    def dates(self, micros: pl.Series) -> pl.Series:
        days = self.days(micros.fill_null(0).to_numpy())
        return pl.select(day=pl.when(micros.is_not_null()).then(pl.Series(days).cast(pl.Date))).to_series()


def runs_of(days: Iterable[date], bridging: int = 0) -> list[tuple[date, date]]:
    """The first and last day of each run of consecutive days, across gaps of up to `bridging` days."""
    spans: list[tuple[date, date]] = []
    for day in sorted(days):
        if spans and (day - spans[-1][1]).days <= bridging + 1:
            spans[-1] = (spans[-1][0], day)
        else:
            spans.append((day, day))
    return spans


@dataclass(frozen=True)
class Horizon:
    """How much of the sources exists for a run."""

    through: date  # the last day whose predictions are taken
    as_of: date  # the last whole day, up to which days are judged
    labels_until: datetime  # on the monitor's wall clock
    today: date

    @classmethod
    def at(cls, zone: str, lag_days: int, as_of: date | None = None, reached: date | None = None) -> "Horizon":
        now = datetime.now(zones.zone(zone)).replace(tzinfo=None)
        today = now.date()
        through = as_of or max(today - timedelta(lag_days), reached or date.min)
        labels_until = min(now, datetime.combine(as_of, time.max)) if as_of else now
        return cls(through, min(through, today - timedelta(1)), labels_until, today)

    @classmethod
    def unlimited(cls) -> "Horizon":
        """For rows that are taken as they are, whenever they are dated."""
        end = datetime.fromtimestamp(LATEST / 10**6, UTC).replace(tzinfo=None)
        return cls(end.date(), end.date(), end, end.date())
