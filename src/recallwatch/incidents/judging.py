"""One as-of day's judging, the same for a live run and a replay. It uses only what was known on that day."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Protocol

import numpy as np
import polars as pl

from recallwatch.arrays import Integers
from recallwatch.config import Monitor
from recallwatch.config.alerting import LEAST_REFERENCE_DAYS
from recallwatch.config.monitor import VERSION_SEGMENT
from recallwatch.incidents import lifecycle
from recallwatch.signals import coverage, notices, shortfalls, targets
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.data_quality import judge_loss, judge_quality
from recallwatch.signals.drift.baseline import fit_baseline
from recallwatch.signals.drift.cells import Cells, Unit
from recallwatch.signals.drift.contrasts import RECALL
from recallwatch.signals.drift.evidence import Evidence
from recallwatch.signals.drift.findings import DRIFT
from recallwatch.signals.drift.recovery import RECOVERY_DAYS
from recallwatch.signals.drift.watch import REFERENCE_LEFT, DriftWatch
from recallwatch.signals.new_classes import NewClasses
from recallwatch.signals.records import Alert, Origin, Verdict
from recallwatch.signals.reference import Period, Reference, grow
from recallwatch.signals.shortfalls.supplies import Supplies
from recallwatch.signals.silent_failures import FLAGS, LABELS, PREDICTIONS, LabelLag, SilentFailures
from recallwatch.signals.silent_failures.schedule import Schedule
from recallwatch.signals.target_counts import Outcomes
from recallwatch.signals.threshold_mismatch import judge_threshold
from recallwatch.signals.traffic import Traffic

GONE_DAYS = 28
_EXPLAINED_BY_A_REFERENCE = (DRIFT, FLAGS, notices.SUBJECT, coverage.SIGNAL, *shortfalls.SUBJECTS)


class Tallies(Cells, Protocol):
    every_unit: list[Unit]  # `units` may pool the classes of slices


class SignalSums(Outcomes, Protocol):
    def traffic(self) -> Traffic: ...

    def new_class_labels(self) -> pl.DataFrame: ...

    def supplies(self) -> Supplies: ...


@dataclass(frozen=True)
class State:
    """All that one day hands to the next."""

    reference: Reference
    as_of: date | None = None
    alerts: list[Alert] = field(default_factory=list)
    recovered_on: date = date.min  # drift is looked for from this day on
    failed_days: frozenset[date] = frozenset()
    label_lag: LabelLag = field(default_factory=LabelLag)


class Judge:
    """Holds nothing but fits and sums that are worth keeping from one day to the next."""

    def __init__(self, monitor: Monitor, calendar: Calendar, tallies: Tallies, sums: SignalSums) -> None:
        self.monitor, self.calendar, self.tallies = monitor, calendar, tallies
        schedule, traffic = Schedule(monitor, calendar), sums.traffic()
        self._silent = SilentFailures(schedule, traffic, sums)
        self._shortfalls = shortfalls.Shortfalls(monitor, calendar, sums.supplies())
        self._notices = notices.Notices(schedule, traffic, self._is_live)
        self._new_classes = NewClasses(monitor, calendar, sums.new_class_labels())
        self._coverage = coverage.CoverageWatch(schedule, traffic, self._is_live)
        live = [unit for unit in tallies.every_unit if self._is_live(unit)]
        self.targets = targets.target_watches(monitor, calendar, sums, live)
        self._drift: DriftWatch | None = None
        self._drift_fit: object = None

    def judge_days(self, state: State, origin: Origin, moves: Sequence[tuple[date, Period]] = ()) -> State:
        """Each day after the state's up to the calendar's last, or that one again if there is none. `moves` are
        changes of reference, each made at the end of its day."""
        calendar, pending = self.calendar, sorted(moves, key=lambda move: move[0])
        last = calendar.size - 1
        eventful = np.flatnonzero(calendar.eventful())
        today = min(max(calendar.index(state.as_of) + 1, 0) if state.as_of else 0, last)
        while True:
            while pending and calendar.index(pending[0][0]) < today:
                state = move_reference(state, pending.pop(0)[1], self.monitor, calendar)
            state = self.step(state, today, origin)
            if today == last:
                break
            today = self._next_day(state, today, eventful, last)
        for _, period in pending:
            state = move_reference(state, period, self.monitor, calendar)
        return state

    def _next_day(self, state: State, today: int, eventful: Integers, last: int) -> int:
        """Once predictions have stopped and paged, and the last of them are long judged, nothing happens."""
        if not any(alert.is_open and alert.subject == PREDICTIONS for alert in state.alerts):
            return today + 1
        following = int(eventful.searchsorted(today, "right"))
        needs_lag = not (self.calendar.timed and self._drift)
        waits = [self.monitor.labels.wait_days or state.label_lag.wait * needs_lag]
        if self._drift:
            waits.append(int(self._drift.evidence.baseline.ages[-1]))
        if following and today - eventful[following - 1] <= max(waits) + 2 * RECOVERY_DAYS:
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
        first = max(calendar.index(state.reference.period.first), 0)
        self._silent.judge(today, state.alerts, first if first < today - 7 else 0, lag, verdict)
        self._shortfalls.judge(today, state.alerts, verdict)
        failed_days = judge_quality(calendar, today, standing, state.failed_days, verdict)
        clustering = 1.0
        if drift := self._drift_watch(state.reference):
            since = drift.judge(today, standing, since, verdict, labels_flow=not labels_have_stopped)
            clustering = max(round(float(drift.evidence.baseline.noise.clustering[-1, 0, RECALL]), 1), 1.0)
        for target in self.targets:
            target.judge(today, state.alerts, clustering, verdict)
        self._coverage.judge(today, state.alerts, state.reference.period, verdict)
        self._notices.judge(today, state.alerts, state.reference.period, verdict)
        self._new_classes.judge(today, standing, verdict)
        judge_threshold(monitor, calendar, today, standing, verdict)

        day, alerts = calendar.date(today), state.alerts
        if verdict.found or verdict.closed or verdict.revised:
            alerts = lifecycle.advance(alerts, verdict, monitor.name, day, origin)
        reference = grow(state.reference, monitor, calendar, alerts, today)
        return State(reference, day, alerts, calendar.date(since) if since else date.min, failed_days, lag)

    def _is_live(self, unit: Unit) -> bool:
        live = self.monitor.live_version
        return not live or unit.segment != VERSION_SEGMENT or unit.value in live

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
                gone = today - last >= GONE_DAYS
                after = max(after, (last + 1) * gone)
            if gone:
                verdict.closed[alert.alert_id] = "retired"
        return after

    def _drift_watch(self, reference: Reference) -> DriftWatch | None:
        if (fit := (reference.period, reference.fitted, reference.fitted_on)) == self._drift_fit:
            return self._drift
        self._drift_fit, self._drift = fit, None
        calendar, known_on = self.calendar, self.calendar.index(reference.fitted_on)
        days = np.array([calendar.index(day) for day in reference.fitted], int)
        days = days[days >= 0]
        days = days[calendar.passed(known_on)[days] & (calendar.labelled(days, known_on) > 0)]
        if len(days) >= LEAST_REFERENCE_DAYS:
            calibrated = self.monitor.has_probabilities
            evidence = Evidence(
                self.tallies, calendar, fit_baseline(self.tallies, calendar, days, known_on, calibrated)
            )
            if reference.period.last is None:
                earliest = days[max(round(REFERENCE_LEFT * len(days)), LEAST_REFERENCE_DAYS) - 1] + 1
            else:
                earliest = calendar.index(reference.period.last) + 1
            live = np.array([self._is_live(unit) for unit in self.tallies.units])
            self._drift = DriftWatch(self.monitor, evidence, live, int(earliest))
        return self._drift


def move_reference(state: State, period: Period, monitor: Monitor, calendar: Calendar) -> State:
    """Takes the reference from another period, and closes the alerts that had begun by its end."""
    if state.as_of is None:
        return replace(state, reference=Reference(period))
    explained = [
        alert.alert_id
        for alert in state.alerts
        if alert.subject in _EXPLAINED_BY_A_REFERENCE and period.source != "learned"
        if alert.started_on <= (period.last or date.max)
    ]
    verdict = Verdict(closed=dict.fromkeys(explained, "accepted"))
    alerts = lifecycle.advance(state.alerts, verdict, monitor.name, state.as_of, "live")
    reference = grow(Reference(period), monitor, calendar, alerts, calendar.index(state.as_of))
    return replace(state, alerts=alerts, reference=reference)
