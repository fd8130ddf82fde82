"""Drift in recall by amount: the test of recall once more, on counts in which each row weighs its amount."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from recallwatch.config import Monitor
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import CellReader, Unit
from recallwatch.signals.drift.misses import count_errors
from recallwatch.signals.drift.signal import DriftSignal
from recallwatch.signals.records import DRIFT, JOINING_DAYS, Alert, Finding, Verdict
from recallwatch.signals.reference import Reference

SIGNAL = "recall_by_amount"
# Of the monitor's false pages. Most faults show sooner in the counts, whose rows are all alike.
BUDGET_SHARE = 0.3


class DriftWithAmounts(DriftSignal):
    """Judges the counts as any monitor's, and then the amounts."""

    def __init__(
        self,
        monitor: Monitor,
        calendar: Calendar,
        cells: CellReader,
        amounts: CellReader,
        is_live: Callable[[Unit], bool],
    ) -> None:
        def with_share(share: float) -> Monitor:
            return monitor.model_copy(update={"false_pages_per_year": share * monitor.false_pages_per_year})

        super().__init__(with_share(1 - BUDGET_SHARE), calendar, cells, is_live)
        self._amounts = DriftSignal(with_share(BUDGET_SHARE), calendar, amounts, is_live)

    def judge(
        self, today: int, reference: Reference, alerts: list[Alert], since: int, verdict: Verdict, *, labels_flow: bool
    ) -> int:
        of_counts = [alert for alert in alerts if alert.signal != SIGNAL]
        of_amounts = [replace(alert, signal="recall") for alert in alerts if alert.signal == SIGNAL]
        counted, weighed = Verdict(), Verdict()
        since = max(
            super().judge(today, reference, of_counts, since, counted, labels_flow=labels_flow),
            self._amounts.judge(today, reference, of_amounts, since, weighed, labels_flow=labels_flow),
        )
        verdict.closed |= counted.closed | weighed.closed
        verdict.revised |= counted.revised | weighed.revised
        verdict.found += [self._with_money(finding, today) for finding in counted.found]
        verdict.found += [
            replace(finding, signal=SIGNAL, joins=_incident_of_the_same_drift(finding, of_counts))
            for finding in weighed.found
            if finding.subject == DRIFT
        ]
        return since

    def _with_money(self, finding: Finding, today: int) -> Finding:
        baseline = self._amounts.baseline
        if finding.subject != DRIFT or baseline is None or finding.unit not in baseline.units.position:
            return finding
        days = np.arange(self.calendar.index(finding.started_on), today + 1)
        errors = count_errors(baseline, days[self.calendar.predictions[days] > 0], today)
        unit = baseline.units.position[finding.unit]
        missed, usual = errors.missed[:, unit].sum(), errors.expected_missed[:, unit].sum()
        if missed <= usual:
            return finding
        money = f"Misses since then come to {missed:,.0f} of {self.monitor.predictions.amount}"
        return replace(finding, message=f"{finding.message} {money}, where {usual:,.0f} would be usual.")


def _incident_of_the_same_drift(finding: Finding, alerts: list[Alert]) -> str | None:
    """Amounts are noisier than counts, so they may take weeks longer to show a drift that has paged already."""
    drifts = (alert for alert in alerts if alert.is_open and alert.subject == DRIFT and not finding.is_worsening)
    same = (alert for alert in drifts if (finding.started_on - alert.opened_on).days <= JOINING_DAYS)
    return next((alert.incident_id for alert in same), None)
