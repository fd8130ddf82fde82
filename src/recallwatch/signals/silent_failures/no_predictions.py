"""The page for predictions that have stopped, or a batch that has not come."""

from collections.abc import Sequence

import numpy as np

from recallwatch.arrays import Mask
from recallwatch.history.cadence import STRAY_SHARE
from recallwatch.signals.calendar import WEEK
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.records import NO_DATA, Alert, Finding, Verdict
from recallwatch.signals.silent_failures.normal_days import normal_days
from recallwatch.signals.silent_failures.schedule import MOST_SLIP, Schedule
from recallwatch.signals.silent_failures.streams import HISTORY_DAYS, Stream
from recallwatch.signals.wording import rounded

PREDICTIONS = "predictions"
CLOSURE_DAYS = WEEK  # a gap that ends by itself within this time may have been a closure, and no outage
# A business that has days off, and closes for no stated reason this often in a year, has made a habit of it.
HABITUAL_CLOSURES = 3
# A holiday comes back on the same date, or on the same weekday 52 or 53 weeks later.
ANNIVERSARIES = (52 * WEEK, 365, 366, 53 * WEEK)
_CURE = "Check the model and the job that logs it."


class NoPredictions:
    def __init__(self, schedule: Schedule, chance: float) -> None:
        self.schedule, self.calendar, self.chance = schedule, schedule.calendar, chance
        is_expected = (np.arange(self.calendar.size) < self.calendar.taken) & ~schedule.is_holiday
        self.stream = Stream(self.calendar.predictions, is_expected.astype(int), self.calendar.weekday)

    def judge(self, today: int, earlier: Sequence[Alert], first: int, verdict: Verdict) -> None:
        """`earlier` are this signal's alerts, open or not. Habits are learned from day `first` on."""
        if alert := next((alert for alert in earlier if alert.is_open), None):
            if self._has_resumed(today, alert):
                verdict.closed[alert.alert_id] = "recovered"
        elif not self.schedule.cadence(today).is_daily:
            verdict.found += self._missed_batch(today)
        elif self.stream.empty[today]:
            verdict.found += self._gap(today, earlier, first)

    def _has_resumed(self, today: int, alert: Alert) -> bool:
        predictions = self.calendar.predictions
        if interval := alert.details.get("interval"):
            since = max(self.calendar.index(alert.started_on) - int(MOST_SLIP * interval), 0)
            return bool(predictions[since : today + 1].sum() >= STRAY_SHARE * (alert.reference_value or 1))
        # Only today's rows will do: a warehouse that always loads after the run would otherwise page every other day.
        return bool(predictions[today])

    def _missed_batch(self, today: int) -> list[Finding]:
        due, cadence = self.schedule.next_batch(today), self.schedule.cadence(today)
        if min(today, self.calendar.taken - 1) <= due.last_day:
            return []
        day, batches = self.calendar.date(due.day), self.schedule.batches(today)
        message = (
            f"No batch of predictions since {self.calendar.date(batches.last[-1])}, and one of about {due.rows:,.0f} "
            f"was due on {day}. {_CURE}"
        )
        if len(batches) > 1 or self.schedule.monitor.cadence:
            message += f" The model predicts {cadence.name}; if that has changed, set cadence."
        details = {"interval": cadence.days}
        return [Finding(NO_DATA, PREDICTIONS, Unit(), day, rounded(due.rows), 0.0, message, details)]

    def _gap(self, today: int, earlier: Sequence[Alert], first: int) -> list[Finding]:
        spans = [self.calendar.days_under(alert) for alert in earlier]
        closures = [(start, end) for start, end in spans if end - start <= CLOSURE_DAYS]
        yearly = self._anniversaries(closures, today)
        normal = normal_days(self.calendar, earlier, first) & ~yearly
        gap = self.stream.gap(today, normal, self.chance, excused=yearly)
        if gap and self._closes_by_habit(gap.first, closures, normal):
            for start, end in closures:
                normal[max(start, first) : end] = True
            gap = self.stream.gap(today, normal, self.chance, excused=yearly)
        if not gap:
            return []
        since = self.calendar.date(gap.first)
        message = (
            f"No predictions since {since}, where about {gap.expected:,.0f} were expected. {_CURE} "
            "If rows only reach the warehouse after this run, raise lag_days. If it was a day off, set holidays."
        )
        return [Finding(NO_DATA, PREDICTIONS, Unit(), since, rounded(gap.expected), 0.0, message)]

    def _anniversaries(self, closures: list[tuple[int, int]], today: int) -> Mask:
        """The empty days that come a year after a closure, or a year after another such day."""
        yearly = np.zeros(self.calendar.size, bool)
        closed = np.array([day for start, end in closures for day in range(start, end)], int)
        while len(closed):
            later = np.unique(closed[:, None] + ANNIVERSARIES)
            later = later[later <= today]
            closed = later[self.stream.empty[later] & ~yearly[later]]
            yearly[closed] = True
        return yearly

    def _closes_by_habit(self, day: int, closures: list[tuple[int, int]], normal: Mask) -> bool:
        """Never for a model that otherwise predicts on every day: its outages page however many there are."""
        is_frequent = sum(start >= day - HISTORY_DAYS for start, _ in closures) >= HABITUAL_CLOSURES
        return is_frequent and bool(self.stream.empty[self.stream.normal_days_before(day, normal)].any())
