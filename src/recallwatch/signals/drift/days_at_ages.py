"""Days as they looked when their labels had reached some age."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from recallwatch.arrays import Floats, Integers
from recallwatch.signals.calendar import NEVER
from recallwatch.signals.drift.cells import CellReader, Counts
from recallwatch.threads import Item, Result, in_threads

# A day takes about half a kilobyte for each unit. These bound the memory of those kept for the next fit.
UNIT_DAYS_KEPT, LEAST_DAYS_KEPT, MOST_DAYS_KEPT = 600_000, 280, 800
# Where labels come late, each fit asks for a day at several ages. With few units there is room to keep them all.
UNIT_LOOKS_KEPT, MOST_LOOKS = 60_000, 12
_UNIT_DAYS_AT_ONCE = 4000  # more would leave the processor's cache
_LEAST_UNITS_FOR_THREADS = 200  # with fewer, most of the time is Python's, which runs one thread at a time
_OLDEST = np.iinfo(np.int16).max  # ages are stored in 16 bits


@dataclass(frozen=True)
class DayAtAge:
    counts: Counts  # [unit, actual, column]
    logits: Floats  # [unit, bin]
    log_spread: float
    entries: int  # how many of the day's are counted
    ages: range  # at which the day looks like this


class DaysAtAges:
    """Remembers how each day last looked, since days are mostly asked for at the same age again or a greater one."""

    def __init__(self, cells: CellReader) -> None:
        self.cells, self.units = cells, cells.units
        self.days_kept = int(np.clip(UNIT_DAYS_KEPT // len(self.units), LEAST_DAYS_KEPT, MOST_DAYS_KEPT))
        self._looks_kept = int(np.clip(UNIT_LOOKS_KEPT // (len(self.units) * self.days_kept), 1, MOST_LOOKS))
        self._latest: dict[int, list[DayAtAge]] = {}  # the least recently used day first, and its newest look first

    def of(self, days: Integers, ages: Integers | int) -> list[DayAtAge]:
        pairs = zip(days.tolist(), np.broadcast_to(ages, days.shape).tolist(), strict=True)
        return [self._at(day, age) for day, age in pairs]

    def side_by_side(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """For work on several stages. Days may be asked for in making the `items`, and not in the `work`."""
        return in_threads(work, items) if len(self.units) >= _LEAST_UNITS_FOR_THREADS else map(work, items)

    def _at(self, day: int, age: int) -> DayAtAge:
        looks = self._latest[day] = self._latest.pop(day, [])
        for aged in looks:
            if age in aged.ages:
                return aged
        aged = self._take(day, age, looks[0] if looks and looks[0].ages.start <= age else None)
        looks[:] = [aged, *looks][: self._looks_kept]
        if len(self._latest) > self.days_kept:
            del self._latest[next(iter(self._latest))]
        return aged

    def _take(self, day: int, age: int, younger: DayAtAge | None) -> DayAtAge:
        cells = self.cells.day_cells(day)
        end = int(cells.ages.searchsorted(min(age, _OLDEST), "right"))
        counts = cells.counts(slice(younger.entries if younger else 0, end))
        if younger:
            weight = counts.weight + younger.counts.weight
            counts = Counts(weight, counts.squared + younger.counts.squared if counts.is_weighted else weight)
        since = int(cells.ages[end - 1]) if end else 0
        until = int(cells.ages[end]) if end < len(cells.ages) else NEVER
        return DayAtAge(counts, cells.logits, cells.log_spread, end, range(since, until))


def stacked(aged_days: list[DayAtAge]) -> tuple[Counts, Floats]:
    """Their counts and logits, with the day as the first axis."""
    return Counts.stack([one.counts for one in aged_days]), np.array([one.logits for one in aged_days])


def in_parts(aged_days: list[DayAtAge]) -> list[slice]:
    """Runs of days that are small enough to be worked on at once."""
    step = max(_UNIT_DAYS_AT_ONCE // len(aged_days[0].logits), 1)
    return [slice(start, start + step) for start in range(0, len(aged_days), step)]
