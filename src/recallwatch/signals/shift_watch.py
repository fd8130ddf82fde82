"""What the notices and the coverage page share: each day's shifts, and how an open alert's level stands."""

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np

from recallwatch.arrays import Integers
from recallwatch.history.cadence import Cadence
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.records import Alert
from recallwatch.signals.reference import Period
from recallwatch.signals.shifts import BASELINE_CYCLES, LeastShift, Shift, Span, Steps, find_shifts
from recallwatch.signals.silent_failures.schedule import Schedule
from recallwatch.signals.traffic import Measure, Traffic
from recallwatch.signals.wording import rounded

# A slice is named where it has moved more than this many times as far as all the other slices together.
SLICE_STANDS_OUT = 2


class ShiftWatch:
    def __init__(
        self,
        schedule: Schedule,
        traffic: Traffic,
        units: Sequence[Unit],
        least: Mapping[Measure, LeastShift],
        tail: float,
    ) -> None:
        self.schedule, self.calendar, self.traffic, self.least, self.tail = (
            schedule,
            schedule.calendar,
            traffic,
            least,
            tail,
        )
        self.column = {unit: column for column, unit in enumerate(traffic.units)}
        self._watched: Integers = np.array([self.column[unit] for unit in units], int)
        self._steps: dict[Cadence, Steps] = {}
        self._shifts: dict[tuple[Cadence, range], dict[int, list[Shift]]] = {}

    def steps(self, today: int) -> Steps:
        if (cadence := self.schedule.cadence(today)) not in self._steps:
            self._steps[cadence] = Steps(self.calendar, self.traffic, cadence, self.schedule.is_holiday)
        return self._steps[cadence]

    def shifts(self, today: int, period: Period) -> list[Shift]:
        """Today's, the strongest first. Days must be asked for in order. Slow changes are measured from `period`."""
        steps, calendar = self.steps(today), self.calendar
        if not len(self._watched) or (step := steps.on(today)) is None:
            return []
        first = steps.until(calendar.index(period.first) - 1) + 1
        early = range(first, steps.until(calendar.index(period.last)) + 1 if period.last else first + steps.year)
        if (key := (self.schedule.cadence(today), early)) not in self._shifts:
            self._shifts[key] = find_shifts(steps, self._watched, self.least, self.tail, step, early)
        found = [shift for shift in self._shifts[key].get(step, []) if self._stands_out(shift, steps)]
        return sorted(found, key=lambda shift: shift.tail)

    def _stands_out(self, shift: Shift, steps: Steps) -> bool:
        """A slice that moves with all the rest is no news of its own."""
        unit = self.traffic.units[shift.column]
        if unit.segment is None or shift.is_slow:
            return True
        overall = self.column[Unit(class_=unit.class_)]

        def of_the_rest(span: Integers) -> Span:
            whole, part = steps.total(span, overall), steps.total(span, shift.column)
            return Span(whole.sums.less(part.sums), whole.days)

        recent, baseline = of_the_rest(shift.recent), of_the_rest(shift.baseline)
        if not (recent.sums.rows and baseline.sums.rows):
            return False
        moved, rest_moved = shift.now - shift.before, recent.value(shift.measure) - baseline.value(shift.measure)
        return bool(rest_moved / moved < 1 / SLICE_STANDS_OUT)

    def recent(self, unit: Unit, day: int, n_steps: int | None = None) -> Span:
        """The last steps up to a day: by default a week, or one batch."""
        steps = self.steps(day)
        return steps.total(steps.last(n_steps or steps.cycle, steps.until(day)), self.column[unit])

    def lifetime(self, today: int) -> int:
        """The days after which a shift that has lasted is the baseline."""
        return self.schedule.cadence(today).span(BASELINE_CYCLES * self.steps(today).cycle)

    def repeats(self, today: int, shift: Shift, earlier: Alert) -> bool:
        """Whether a shift stays within what an alert on the same thing, now closed, was about.

        The alert speaks for as long as its days are in the baseline. If its shift lasted, it speaks for good against
        the first year, which slow shifts are measured from.
        """
        closed = min(max(self.calendar.index(earlier.resolved_on or earlier.opened_on), 0), today)
        if today - closed > self.lifetime(today) and not (shift.is_slow and earlier.resolution != "recovered"):
            return False
        seen = [float(self.recent(earlier.unit, closed).value(shift.measure)), shift.before]
        if earlier.details.get("measure") == shift.measure.name:
            seen += [earlier.details["level"], earlier.details["level"] + earlier.details["shift"]]
        nearest = np.clip(shift.now, min(seen), max(seen))
        return bool(abs(shift.now - nearest) < self.least[shift.measure](nearest))


def dated(shift: Shift, since: date) -> str:
    return f"since {since}, after a gradual change" if shift.is_slow else f"since {since}"


def details_of(shift: Shift) -> dict[str, object]:
    return {"measure": shift.measure.name, "level": rounded(shift.level), "shift": rounded(shift.now - shift.before)}
