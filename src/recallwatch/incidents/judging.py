"""One as-of day's judging, the same for a live run and a replay. It uses only what was known on that day."""

from collections.abc import Sequence
from datetime import date
from typing import Protocol

import numpy as np
import polars as pl

from recallwatch.arrays import Integers
from recallwatch.config import VERSION_SEGMENT, Monitor
from recallwatch.incidents import lifecycle
from recallwatch.incidents.reference_moves import move_reference
from recallwatch.incidents.state import State
from recallwatch.signals import coverage, notices, shortfalls, targets
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.data_quality import judge_loss, judge_quality
from recallwatch.signals.drift.by_amount import DriftWithAmounts
from recallwatch.signals.drift.cells import CellReader, Unit
from recallwatch.signals.drift.signal import DriftSignal
from recallwatch.signals.inputs.fair_days import DrawnRows
from recallwatch.signals.inputs.slices import SliceWatch
from recallwatch.signals.inputs.watch import InputWatch
from recallwatch.signals.label_gap import judge_label_gap
from recallwatch.signals.new_classes import NewClasses
from recallwatch.signals.records import Alert, Origin, Verdict
from recallwatch.signals.reference import Period, learn
from recallwatch.signals.removals import judge_removals
from recallwatch.signals.shortfalls.supplies import Supplies
from recallwatch.signals.silent_failures import LABELS, PREDICTIONS, SilentFailures
from recallwatch.signals.silent_failures.schedule import Schedule
from recallwatch.signals.target_counts import Outcomes
from recallwatch.signals.threshold_mismatch import judge_threshold
from recallwatch.signals.traffic import Traffic

GONE_DAYS = 28  # without rows, after which a slice's alerts are retired
IDLE_DAYS = 14  # after the last news and its labels, from which days can be skipped
# After an accept, what is usual for silent failures is learned from the new reference once it is this many days old.
NEW_NORMAL_DAYS = 7


class JudgedTallies(CellReader, Protocol):
    every_unit: list[Unit]  # `units` may pool the classes of slices

    def by_amount(self) -> CellReader: ...


class SignalSums(Outcomes, Protocol):
    def traffic(self) -> Traffic: ...

    def new_class_labels(self) -> pl.DataFrame: ...

    def supplies(self) -> Supplies: ...

    def edits(self) -> pl.DataFrame: ...

    def drawn_rows(self) -> DrawnRows: ...


class Judge:
    """Holds nothing but fits and sums that are worth keeping from one day to the next."""

    def __init__(self, monitor: Monitor, calendar: Calendar, tallies: JudgedTallies, sums: SignalSums) -> None:
        self.monitor, self.calendar, self.tallies = monitor, calendar, tallies
        schedule, traffic = Schedule(monitor, calendar), sums.traffic()
        self._silent = SilentFailures(schedule, traffic, sums)
        self._shortfalls = shortfalls.Shortfalls(monitor, calendar, sums.supplies())
        self._notices = notices.Notices(schedule, traffic, self._is_live)
        self._new_classes = NewClasses(monitor, calendar, sums.new_class_labels())
        self._edits = sums.edits()
        self._coverage = coverage.CoverageWatch(schedule, traffic, self._is_live)
        drawn = sums.drawn_rows()
        self._inputs, self._slices = InputWatch(monitor, calendar, drawn), SliceWatch(monitor, calendar, drawn)
        live = [unit for unit in tallies.every_unit if self._is_live(unit)]
        self.targets = targets.target_watches(monitor, calendar, sums, live)
        self._drift = (
            DriftWithAmounts(monitor, calendar, tallies, tallies.by_amount(), self._is_live)
            if monitor.predictions.amount
            else DriftSignal(monitor, calendar, tallies, self._is_live)
        )

    def judge_days(self, state: State, origin: Origin, moves: Sequence[Period] = ()) -> State:
        """Each day after the state's up to the calendar's last, or that one again if there is none. `moves` are
        accepted periods, each made the reference at the end of its day."""
        calendar, pending = self.calendar, sorted(moves, key=lambda period: period.accepted_on)
        last = calendar.size - 1
        eventful = np.flatnonzero(calendar.eventful)
        today = min(max(calendar.index(state.as_of) + 1, 0) if state.as_of else 0, last)
        while True:
            while pending and calendar.index(pending[0].accepted_on) < today:
                state = move_reference(state, pending.pop(0), self.monitor, calendar)
            state = self.step(state, today, origin)
            if today == last:
                break
            today = self._next_day(state, today, eventful, last)
        for period in pending:
            state = move_reference(state, period, self.monitor, calendar)
        return state

    def _next_day(self, state: State, today: int, eventful: Integers, last: int) -> int:
        """Once predictions have stopped and paged, and the last of them are long judged, nothing happens."""
        if not any(alert.is_open and alert.subject == PREDICTIONS for alert in state.alerts):
            return today + 1
        following = int(eventful.searchsorted(today, "right"))
        needs_lag = not (self.calendar.timed and self._drift.is_watching)
        waits = [self.monitor.labels.wait_days or (state.label_lag.wait if needs_lag else 0), self._drift.oldest_age]
        if following and today - eventful[following - 1] <= max(waits) + IDLE_DAYS:
            return today + 1
        return int(eventful[following]) if following < len(eventful) else last

    def step(self, state: State, today: int, origin: Origin) -> State:
        monitor, calendar, verdict = self.monitor, self.calendar, Verdict()
        standing = [alert for alert in state.alerts if alert.is_open]
        labels_have_stopped = any(alert.subject in (LABELS, shortfalls.UNMATCHED) for alert in standing)
        since = max(calendar.index(state.recovered_on), 0, self._retire(standing, today, verdict))
        standing = [alert for alert in standing if alert.alert_id not in verdict.closed]

        lag = state.label_lag
        if today == calendar.size - 1:
            lag = self._silent.look_at_lag(lag, today, labels_have_stopped)
            judge_loss(calendar, standing, verdict)
            judge_removals(self._edits, calendar.date(today), state.alerts, verdict)
        first = max(calendar.index(state.reference.period.first), 0)
        self._silent.judge(today, state.alerts, first if first < today - NEW_NORMAL_DAYS else 0, lag, verdict)
        self._shortfalls.judge(today, state.alerts, verdict)
        failed_days = judge_quality(calendar, today, standing, state.failed_days, verdict)
        alerts = [alert for alert in state.alerts if alert.alert_id not in verdict.closed]
        since = self._drift.judge(today, state.reference, alerts, since, verdict, labels_flow=not labels_have_stopped)
        for target in self.targets:
            target.judge(today, state.alerts, self._drift.dispersion, verdict)
        self._coverage.judge(today, state.alerts, state.reference.period, verdict)
        self._inputs.judge(today, state.alerts, verdict)
        self._slices.judge(today, state.reference, state.alerts, verdict)
        self._notices.judge(today, state.alerts, state.reference.period, verdict)
        self._new_classes.judge(today, standing, verdict)
        judge_label_gap(calendar, today, standing, verdict)
        judge_threshold(monitor, calendar, today, standing, verdict)

        day, alerts = calendar.date(today), state.alerts
        if verdict.found or verdict.closed or verdict.revised:
            alerts = lifecycle.advance(alerts, verdict, monitor.name, day, origin)
        reference = state.reference
        if day != state.as_of or not reference.complete:  # a day that is judged again has been learned from already
            reference = learn(reference, monitor, calendar, alerts, today)
        return State(reference, day, alerts, calendar.date(since) if since else date.min, failed_days, lag)

    def _is_live(self, unit: Unit) -> bool:
        return unit.segment != VERSION_SEGMENT or not self.monitor.is_shadow(unit.value)

    def _retire(self, standing: list[Alert], today: int, verdict: Verdict) -> int:
        """Closes alerts on what no longer exists, and returns the day after the last that they were about."""
        after = 0
        for alert in standing:
            if alert.subject == shortfalls.SLICE_PREDICTIONS:  # that the slice is gone is its very news
                continue
            gone = not self._is_live(alert.unit) or alert.unit not in self.tallies.every_unit
            if alert.signal == targets.SIGNAL:
                gone |= not any(alert.subject == watch.subject and alert.unit in watch.units for watch in self.targets)
            if not gone and alert.unit.segment is not None and self.calendar.predictions[today]:
                days = self.tallies.days_with_rows(alert.unit)
                last = int(days[days <= today].max(initial=-GONE_DAYS))
                if gone := today - last >= GONE_DAYS:
                    after = max(after, last + 1)
            if gone:
                verdict.closed[alert.alert_id] = "retired"
        return after
