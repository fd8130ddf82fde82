"""The other views of a drift that pages: overall for a slice's, and recall for one in calibration."""

from dataclasses import replace

import numpy as np

from recallwatch.arrays import Floats
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.drift.changes import calibration_change
from recallwatch.signals.drift.contrasts import Drift
from recallwatch.signals.drift.findings import Describer
from recallwatch.signals.drift.open_drifts import (
    DriftDetails,
    explained_by_others,
)
from recallwatch.signals.drift.spans import Spans
from recallwatch.signals.records import DRIFT, JOINING_DAYS, Alert, Finding

# Once a day pages anyway, this strength is enough to say that recall, or overall, is part of it. Waiting for full
# significance would only page the same drift again.
COMPANION_LIMIT = 2.3


class Companions:
    def __init__(self, describer: Describer) -> None:
        self.describer, self.recent = describer, describer.comparison.recent
        self.units, self.calendar = self.recent.units, self.recent.calendar

    def added_to(
        self, found: list[Finding], drifts: list[Alert], spans: Spans, limit: Floats, since: int
    ) -> list[Finding]:
        companions = self._overall_companions(found, drifts)
        if drifts and found:
            # A first overall alert would open a second incident, so it must be more than today's slices explain.
            slices = [finding for finding in found if finding.unit.segment is not None]
            beyond = spans.strength(explained_by_others(spans, self.units, [*drifts, *slices])).max(0) > limit
            found = [
                finding
                for finding in found
                if finding.is_worsening
                or finding in slices
                or beyond[self.units.position[finding.unit], DriftDetails.of(finding).test]
            ]
        found += companions
        return found + self._recall_companions(found, drifts, limit, since)

    def _overall_companions(self, found: list[Finding], drifts: list[Alert]) -> list[Finding]:
        """Overall, where it shows more of a drift than a slice that pages."""
        companions: list[Finding] = []
        for finding in found:
            overall, details = Unit(class_=finding.unit.class_), DriftDetails.of(finding)
            if all(other.key != (finding.signal, DRIFT, overall) for other in (*drifts, *found, *companions)):
                unit, onset = self.units.position[overall], self.calendar.index(finding.started_on)
                strength = self._strength_since(onset, unit, abs(details.shift) * details.share)
                excess = np.where(np.arange(len(Drift)) == details.test, strength - COMPANION_LIMIT, 0)
                companions += filter(None, [self.describer.finding(finding.signal, unit, excess, onset)])
        return companions

    def _recall_companions(self, found: list[Finding], drifts: list[Alert], limit: Floats, since: int) -> list[Finding]:
        """Recall, where calibration has paged because ranking got worse. It joins that incident, however old."""
        companions: list[Finding] = []
        for finding in sorted([*drifts, *found], key=lambda finding: finding.unit.order()):
            unit, raised = self.units.position[finding.unit], [*drifts, *found, *companions]
            has_recall = any(other.key == ("recall", DRIFT, finding.unit) for other in raised)
            if finding.signal != "calibration" or has_recall or not np.isfinite(limit[unit, Drift.RECALL]):
                continue
            onset = max(self.calendar.index(finding.started_on), since)
            age = self.recent.today - self.calendar.index(finding.opened_on) if isinstance(finding, Alert) else 0
            needed = COMPANION_LIMIT if age <= JOINING_DAYS else limit[unit, Drift.RECALL]
            span = self.recent.span(onset)
            if (span.harm / span.error)[0, unit, Drift.RECALL] <= needed:
                continue
            recalls = [other for other in raised if other.signal == "recall"]
            excess = self._strength_since(onset, unit, explained_by_others(span, self.units, recalls)) - needed
            change = calibration_change(self.recent, unit, onset) if excess[Drift.RECALL] > 0 else None
            if change and change.ranks_worse:
                companion = self.describer.finding("recall", unit, excess, onset)
                joins = finding.incident_id if isinstance(finding, Alert) else None
                companions += [replace(companion, joins=joins)] if companion else []
        return companions

    def _strength_since(self, onset: int, unit: int, known: Floats | float) -> Floats:
        """[test]: of one unit's shift since a day, with every allowance made."""
        limit = np.where(np.arange(len(self.units)) == unit, 0, np.inf)[:, None] * np.ones(len(Drift))
        lengths = np.array([self.recent.horizon])
        found: Floats = self.describer.comparison.strengths(
            self.recent.span(onset), lengths, onset, limit, known
        ).of_drift[unit]
        return found
