"""Floors and ceilings, which hold whatever the reference was."""

from datetime import date

import numpy as np
from scipy.special import ndtri

from recallwatch.arrays import Floats, Mask
from recallwatch.catalog import EVERY_METRIC
from recallwatch.config import Monitor
from recallwatch.config.alerting import Target
from recallwatch.metrics.windows import first_day
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.drift.limits import daily_chance
from recallwatch.signals.records import Alert, Finding, Verdict
from recallwatch.signals.target_counts import Outcomes
from recallwatch.signals.target_windows import Counted, TargetWindows, Windows
from recallwatch.signals.wording import counted, place, rounded

SIGNAL = "target"
CELLS_AT_ONCE, LEAST_DAYS_AT_ONCE = 50_000, 7  # cells are as-of days times units
SHORTEST_DEFAULT_WINDOW = 7


def window_lengths(target: Target, monitor: Monitor) -> list[int]:
    """A single day is not what a promise is usually about, and a small monitor needs its longer windows."""
    if target.window_days:
        return [target.window_days]
    return sorted(length for length in monitor.windows if length >= min(SHORTEST_DEFAULT_WINDOW, max(monitor.windows)))


class TargetWatch:
    """One limit of one target."""

    def __init__(
        self, monitor: Monitor, calendar: Calendar, source: Outcomes, known: list[Unit], target: Target, sign: int
    ) -> None:
        self.monitor, self.calendar, self.target, self.sign = monitor, calendar, target, sign
        self.limit: float = target.min if sign > 0 else target.max  # type: ignore[assignment]
        self.subject = f"{target.metric} {'>=' if sign > 0 else '<='} {self.limit:g}"
        self.subject += f" over {counted(target.window_days, 'day')}" if target.window_days else ""
        classes = sorted({unit.class_ for unit in known if unit.class_ is not None})
        self.units = [
            unit
            for unit in known
            if (unit.segment, unit.class_)
            == (target.segment, target.class_ if classes or monitor.task == "detection" else None)
            and target.segment_value in (None, unit.value)
        ]
        self._classes = [] if target.class_ else classes
        self._measurer = TargetWindows(monitor, calendar, source, target, sign, self.units, self._classes)
        self._days, self._clustering = range(0), 1.0
        self._lengths = window_lengths(target, monitor)
        self._counted: list[Counted] = []
        self._windows: list[Windows] = []

    def judge(self, today: int, alerts: list[Alert], clustering: float, verdict: Verdict) -> None:
        """`alerts` has the resolved ones too. `clustering` is how much bursts raise the variance of counts."""
        if not self.units:
            return
        if today not in self._days:
            self._count(today)
        if not self._windows or clustering != self._clustering:
            self._measure(clustering)
        row = today - self._days.start
        latest = {alert.unit: alert for alert in alerts if (alert.signal, alert.subject) == (SIGNAL, self.subject)}
        missed = self._missed[:, row]
        for column in np.flatnonzero(missed.any(0)).tolist():
            alert = latest.get(self.units[column])
            if not (alert and alert.is_open):
                verdict.found += self._finding(row, column, alert)
        for unit, alert in latest.items():
            if alert.is_open and unit in self.units and self._is_met(row, self.units.index(unit), alert):
                verdict.closed[alert.alert_id] = "recovered"

    def _count(self, today: int) -> None:
        most = max(CELLS_AT_ONCE // (len(self.units) * max(len(self._classes), 1)), LEAST_DAYS_AT_ONCE)
        self._days = range(today, min(today + most, self.calendar.size))
        self._counted, self._windows = self._measurer.count(np.array(self._days), self._lengths), []

    def _measure(self, clustering: float) -> None:
        self._clustering = clustering
        chance = daily_chance(self.monitor.false_pages_per_year) / len(self._lengths)
        z = -np.sqrt(clustering) * ndtri(chance / np.arange(1, len(self.units) + 1))  # Bonferroni, over the slices
        self._windows = [self._measurer.measure(counted, z) for counted in self._counted]
        self._missed = np.array([self._misses(found.best) & self._misses(found.value) for found in self._windows])

    def _misses(self, values: Floats) -> Mask:
        return values < self.limit if self.sign > 0 else values > self.limit

    def _finding(self, row: int, column: int, earlier: Alert | None) -> list[Finding]:
        # Days that an earlier alert was about must not raise it again from inside a longer window.
        fresh_from = self.calendar.index(earlier.resolved_on) if earlier and earlier.resolved_on else None
        shortest, unit = self._windows[0], self.units[column]
        for found, missed in zip(self._windows, self._missed[:, row, column], strict=True):
            lag = self._days[row] - found.last[row]
            first = first_day(int(found.last[row]), found.length)
            if missed and (
                fresh_from is None
                or first > fresh_from - shortest.length - max(lag, self._days[row] - shortest.last[row])
            ):
                since, until = self.calendar.date(max(first, 0)), self.calendar.date(found.last[row])
                value = float(found.value[row, column])
                side = "below its floor" if self.sign > 0 else "above its ceiling"
                days = f"on {until}" if since == until else f"from {since} to {until}"
                metric = EVERY_METRIC[self.target.metric]
                shown = f"{value:,.0f}" if metric.is_count else f"{value:.3f}"
                rows = counted(found.rows[row, column], "label" if metric.needs_labels else "prediction")
                message = (
                    f"{metric.title}{place(unit)} is {shown}, {side} of {self.limit:g}, {days}, "
                    f"on {rows}. That is too far for chance."
                )
                details = {"through": until.isoformat()}
                return [Finding(SIGNAL, self.subject, unit, since, self.limit, rounded(value), message, details)]
        return []

    def _is_met(self, row: int, column: int, alert: Alert) -> bool:
        """Clearly in the shortest window, or at least on the face of it in all of them."""
        final = [found for found in self._windows if not found.is_young]
        shortest = final[0]
        if shortest.last[row] < self.calendar.index(date.fromisoformat(alert.details["through"])):
            return False
        met = [self.sign * (found.value[row, column] - self.limit) >= 0 for found in final]
        clearly = self.sign * (shortest.cautious[row, column] - self.limit) >= 0
        is_shortest = [found.length == shortest.length for found in self._windows]
        is_missed_now = self._missed[is_shortest, row, column].any()
        return bool(met[0] and (clearly or all(met)) and not is_missed_now)


def target_watches(monitor: Monitor, calendar: Calendar, source: Outcomes, known: list[Unit]) -> list[TargetWatch]:
    return [
        TargetWatch(monitor, calendar, source, known, target, sign)
        for target in monitor.targets
        for sign, limit in ((1, target.min), (-1, target.max))
        if limit is not None
    ]
