"""The page for a fall in the share of predictions that the model answers. It needs no labels."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from recallwatch.arrays import Floats
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.drift.limits import daily_chance
from recallwatch.signals.records import Alert, Finding, Verdict
from recallwatch.signals.reference import Period
from recallwatch.signals.shift_watch import ShiftWatch, dated, details_of
from recallwatch.signals.shifts import Shift
from recallwatch.signals.silent_failures.schedule import Schedule
from recallwatch.signals.traffic import COVERAGE, Traffic
from recallwatch.signals.wording import counted, percent, place, rounded

SIGNAL = "coverage"
# The least fall that pages: two points, or a fifth more unanswered than usual if that is more.
LEAST_FALL, LEAST_OF_UNANSWERED = 0.02, 0.2
# Of the day's chance of a false page: once for overall, and once for the slices together. It is small because each day
# makes three comparisons, and because real traffic has heavier tails than Student's.
BUDGET_SHARE = 0.02
# A single day pages only as an outage: it has lost most of the usual coverage, or half of it in a model whose coverage
# is so steady that this is many standard errors.
OUTAGE_LOSS, STEADY_OUTAGE_LOSS, STEADY_ERRORS = 0.8, 0.5, 15
LEAST_UNANSWERED = 10  # rows beyond the usual number, below which the binomial is too skewed for a t statistic
RECOVERY_DAYS, RECOVERY_ROWS = 3, 100  # with fewer rows than this in those days, recovery takes a week
WORSENED = 2  # times the fall of an open page, which makes a new one
MOST_A_DAY = 8


def least_fall(usual: Floats) -> Floats:
    return np.maximum(LEAST_FALL, LEAST_OF_UNANSWERED * np.minimum(usual, 1 - usual))


class CoverageWatch:
    def __init__(self, schedule: Schedule, traffic: Traffic, is_live: Callable[[Unit], bool]) -> None:
        self.calendar, self.traffic = schedule.calendar, traffic
        self.tail = BUDGET_SHARE * daily_chance(schedule.monitor.false_pages_per_year)
        self._is_slice = np.array([unit.segment is not None and unit.class_ is None for unit in traffic.units])
        is_unanswered = (traffic.sums.decided < traffic.sums.rows) & (schedule.monitor.task != "detection")
        units = [
            unit
            for column, unit in enumerate(traffic.units)
            if unit.class_ is None and is_live(unit) and is_unanswered[:, column].any()
        ]
        self.watch = ShiftWatch(schedule, traffic, units, {COVERAGE: least_fall}, self.tail)

    def judge(self, today: int, alerts: Sequence[Alert], period: Period, verdict: Verdict) -> None:
        """`alerts` has the resolved ones too."""
        earlier = [alert for alert in alerts if alert.signal == SIGNAL]
        for alert in earlier:
            if alert.is_open and self._has_recovered(today, alert):
                verdict.closed[alert.alert_id] = "recovered"
        falls = [shift for shift in self.watch.shifts(today, period) if self._is_clear_fall(today, shift)]
        is_general = any(alert.is_open and alert.unit == Unit() for alert in earlier)
        is_general |= any(self.traffic.units[shift.column] == Unit() for shift in falls)
        found: dict[Unit, Finding] = {}
        for shift in falls:
            unit = self.traffic.units[shift.column]
            own = [alert for alert in earlier if alert.unit == unit]
            standing = [alert for alert in own if alert.is_open]
            if unit in found or (shift.is_slow and is_general and unit != Unit()):
                continue
            if any(self.watch.repeats(today, shift, alert) for alert in own if alert.resolution == "accepted"):
                continue
            if not standing or self._has_worsened(today, shift, standing[-1]):
                found[unit] = self._finding(today, shift, unit, has_worsened=bool(standing))
        verdict.found += list(found.values())[:MOST_A_DAY]

    def _is_clear_fall(self, today: int, shift: Shift) -> bool:
        fall = shift.before - shift.now
        if fall * shift.rows < LEAST_UNANSWERED:
            return False
        if self._is_slice[shift.column]:
            n_slices = int(np.count_nonzero(self.traffic.sums.rows[today, self._is_slice]))
            if shift.tail > self.tail / max(n_slices, 1):  # Bonferroni
                return False
        loss = STEADY_OUTAGE_LOSS if shift.standard_errors >= STEADY_ERRORS else OUTAGE_LOSS
        return shift.has_lasted or (len(shift.recent) == 1 and fall >= loss * shift.before)

    def _recovery_steps(self, today: int) -> int:
        return min(RECOVERY_DAYS, self.watch.steps(today).cycle)

    def _has_recovered(self, today: int, alert: Alert) -> bool:
        if alert.unit not in self.watch.column or self.watch.steps(today).on(today) is None:
            return False
        recent = self.watch.recent(alert.unit, today, self._recovery_steps(today))
        if recent.sums.rows < RECOVERY_ROWS:
            recent = self.watch.recent(alert.unit, today)
        level = alert.details["level"]
        is_back = recent.value(COVERAGE) > level - least_fall(level) / 2
        return bool(recent.sums.rows and is_back and self.calendar.date(today) > alert.opened_on)

    def _has_worsened(self, today: int, shift: Shift, alert: Alert) -> bool:
        """Against the worst of the open page's first days, which is known once they have passed."""
        steps, opened = self.watch.steps(today), self.calendar.index(alert.opened_on)
        settled = steps.until(opened) + self._recovery_steps(today)
        if steps.until(today) <= settled:
            return False
        first_days = steps.total(steps.last(self._recovery_steps(today), settled), shift.column)
        lowest = min(float(first_days.value(COVERAGE)) if first_days.sums.rows else 1, alert.observed_value or 0)
        level = alert.details["level"]
        return bool(level - shift.now >= WORSENED * (level - lowest) or shift.now < (1 - OUTAGE_LOSS) * lowest)

    def _finding(self, today: int, shift: Shift, unit: Unit, *, has_worsened: bool) -> Finding:
        steps = self.watch.steps(today)
        if not shift.is_slow:  # the days of the span from before the fall would understate it
            fallen = steps.total(np.arange(shift.onset, steps.until(today) + 1), shift.column)
            now, rows = float(fallen.value(COVERAGE)), float(fallen.sums.rows)
            shift = replace(shift, since=int(steps.day[shift.onset]), now=now, rows=rows)
        since, rows = self.calendar.date(shift.since), shift.rows
        message = (
            f"The share of predictions answered{place(unit)} fell from {percent(shift.before)} to "
            f"{percent(shift.now)} {dated(shift, since)}, in {counted(rows, 'prediction')}. That is about "
            f"{(shift.before - shift.now) * rows:,.0f} more without an answer than usual, and each counts as a miss. "
            "Check what the model returned for them, and what has changed in its inputs, prompt or time limit."
        )
        values = rounded(shift.before), rounded(shift.now)
        return Finding(SIGNAL, SIGNAL, unit, since, *values, message, details_of(shift), is_worsening=has_worsened)
