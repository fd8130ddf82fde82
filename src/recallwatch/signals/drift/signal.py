"""Drift as one signal: it follows the reference from fit to fit, and judges each day against the one in use."""

from collections.abc import Callable
from functools import partial

import numpy as np

from recallwatch.config import Monitor
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.baseline import Baseline, BaselineFitter
from recallwatch.signals.drift.cells import CellReader, Unit
from recallwatch.signals.drift.days_at_ages import DaysAtAges
from recallwatch.signals.drift.watch import DriftWatch
from recallwatch.signals.records import Alert, Verdict
from recallwatch.signals.reference import Durations, Reference, comparable_days, first_day_after_accept

# A span may reach into a learned reference, whose days then dilute it. It must leave this share to be compared with.
REFERENCE_LEFT = 0.6


class DriftSignal:
    def __init__(
        self, monitor: Monitor, calendar: Calendar, cells: CellReader, is_live: Callable[[Unit], bool]
    ) -> None:
        self.monitor, self.calendar, self.aged_days = monitor, calendar, DaysAtAges(cells)
        self._live = np.array([is_live(unit) for unit in cells.units])
        self._reference: Reference | None = None
        self._watch: DriftWatch | None = None
        self._earliest = 0  # the first day of any span

    @property
    def is_watching(self) -> bool:
        return self._watch is not None

    @property
    def baseline(self) -> Baseline | None:
        return self._watch.recent.baseline if self._watch else None

    @property
    def dispersion(self) -> float:
        """How many times the variance of independent rows the model's misses have, where they come in bursts."""
        return self._watch.dispersion if self._watch else 1.0

    @property
    def oldest_age(self) -> int:
        """After this many days, only a new label changes how a day is seen."""
        return self._watch.recent.baseline.oldest.age if self._watch else 0

    def judge(
        self, today: int, reference: Reference, alerts: list[Alert], since: int, verdict: Verdict, *, labels_flow: bool
    ) -> int:
        """Adds to the verdict. `alerts` has the resolved ones too. Drift is looked for from `since` on, and the day
        that is returned is tomorrow's `since`."""
        if reference is not self._reference:
            self._reference, self._watch = reference, self._watch_against(reference)
        if self._watch is None:
            return since
        recovered = self._watch.judge(today, alerts, max(since, self._earliest), verdict, labels_flow=labels_flow)
        return max(since, recovered)

    def _watch_against(self, reference: Reference) -> DriftWatch | None:
        calendar, period = self.calendar, reference.period
        baseline = fit_reference(reference, self.monitor, calendar, self.aged_days)
        if baseline is None:
            return None
        durations = Durations.on(baseline.known_on, self.monitor, calendar)
        days, early = (
            comparable_days(dates, calendar, baseline.known_on) for dates in (reference.days, reference.early)
        )
        self._earliest = first_day_after_accept(period, calendar) if period.source == "accepted" else 0
        if period.last:
            self._earliest = calendar.index(period.last) + 1
            return DriftWatch(self.monitor, baseline, durations, self._live, None, None)
        if len(days):
            left = min(max(round(REFERENCE_LEFT * len(days)), durations.least_days), len(days))
            self._earliest = max(self._earliest, int(days[left - 1]) + 1)
        fit_early_days = None
        if reference.complete and len(early) >= durations.least_days and days[-1] > early[-1]:
            fitter = BaselineFitter(self.monitor, self.aged_days, calendar, durations, baseline.known_on)
            fit_early_days = partial(fitter.fit, early, only_oldest=True)
        seasons_from = max(calendar.index(period.first), 0)
        return DriftWatch(self.monitor, baseline, durations, self._live, seasons_from, fit_early_days)


def fit_reference(reference: Reference, monitor: Monitor, calendar: Calendar, aged_days: DaysAtAges) -> Baseline | None:
    """None while it is not in use, or if its days have left the history."""
    if reference.fitted_on is None:
        return None
    known_on = min(calendar.index(reference.fitted_on), calendar.size - 1)
    days, former = (comparable_days(dates, calendar, known_on) for dates in (reference.days, reference.former))
    if not len(days) and not len(former):
        return None
    fitter = BaselineFitter(monitor, aged_days, calendar, Durations.on(known_on, monitor, calendar), known_on)
    if len(days) and len(former):
        return fitter.fit_after_accept(days, former, np.array([unit in reference.kept for unit in aged_days.units]))
    return fitter.fit(days if len(days) else former)
