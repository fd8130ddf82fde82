"""When a recall or calibration alert opens, and when it has doubled."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from recallwatch.arrays import Floats, Mask
from recallwatch.config import Monitor
from recallwatch.signals.drift.cells import BINS, Unit, ratio
from recallwatch.signals.drift.changes import calibration_change
from recallwatch.signals.drift.contrasts import RECALL, TESTS
from recallwatch.signals.drift.evidence import Evidence
from recallwatch.signals.drift.findings import DRIFT, SIGNAL_TESTS, Describer, sizes_of, through
from recallwatch.signals.drift.limits import limits
from recallwatch.signals.drift.recovery import recoveries
from recallwatch.signals.drift.spans import Spans
from recallwatch.signals.records import JOINING_DAYS, Alert, Finding, Verdict
from recallwatch.signals.reference import USUAL_DAYS

# A general drift is significant in every slice, and nobody reads a page with a thousand alerts.
MOST_A_DAY = 8  # of each signal
# Once a day pages anyway, this strength is enough to say that recall, or overall, is part of it. Waiting for full
# significance would only page the same drift again.
COMPANION_LIMIT = np.full(len(TESTS), 2.3)
# A span that reaches into a learned reference must leave this share of it, to be compared with.
REFERENCE_LEFT = 0.6


class DriftWatch:
    """Judges days against one fit of the reference."""

    def __init__(self, monitor: Monitor, evidence: Evidence, live: Mask, earliest: int) -> None:
        self.evidence, self.earliest = evidence, earliest
        self.units, self.calendar, baseline = evidence.cells.units, evidence.calendar, evidence.baseline
        self.describer = Describer(monitor, evidence, live)
        labels = np.add.reduceat(baseline.counts[-1, :, :, BINS:].sum((1, 2)), self.units.headlines)
        is_everything = labels[self.units.headlines.searchsorted(self.units.headline)] >= 0.999 * labels[0]
        repeats_overall = is_everything & baseline.has_own & (self.units.segment > 0)
        judged = live & (baseline.has_own | self.units.is_version) & ~repeats_overall
        # A short reference has not met the rarer kinds of day yet.
        budget = monitor.false_pages_per_year * min(len(baseline.days) / USUAL_DAYS, 1) ** 2
        # Bursts raise every test's variance, and a reference says little about how large the largest can be.
        testable = baseline.noise.weight[-1] > 0
        budget /= max(min(baseline.noise.clustering[-1, 0, testable[0]], default=1), 1)
        self.limits = limits(self.units, judged, baseline.has_own, testable, budget)

    def judge(self, today: int, alerts: list[Alert], since: int, verdict: Verdict, *, labels_flow: bool) -> int:
        """Adds to the verdict. Spans start no earlier than `since`; returns that day for tomorrow."""
        self.evidence.advance(today)
        # Of alerts that share a key, the newest speaks for all.
        standing = {
            alert.key: alert for alert in alerts if alert.subject == DRIFT and alert.unit in self.units.position
        }
        for key, began in recoveries(self.evidence, list(standing.values())).items():
            verdict.closed |= {alert.alert_id: "recovered" for alert in alerts if alert.key == key}
            del standing[key]
            # Otherwise the drift's days would raise it again, here or on any slice that shares its rows.
            since = max(since, began)

        start, watched = max(since, self.earliest), list(standing.values())
        spans = self.evidence.spans(self.evidence.lengths, start)
        limit = self.limits
        if not labels_flow:  # days cut off from their labels lack whichever class is confirmed last
            limit = np.where(np.arange(limit.shape[1]) == RECALL, limit, np.inf)
        # Strength is never above the plain deviate, so most days end here.
        plain = spans.harm / spans.error
        if not watched and not (plain > limit).any():
            return since
        allowed, found = self._explained(spans, watched), []
        if (plain - allowed / spans.error > limit).any():
            found = self._findings(spans.strength(allowed).max(0), limit, start, today)
        found += self._escalation(spans, watched, limit, today, verdict)
        companions = self._overall_companions(found, watched, today)
        companions += self._recall_companions([*found, *companions], watched, start, today)
        if watched and found:
            # A first overall alert would open a second incident, so it must be more than today's slices explain.
            slices = [finding for finding in (*found, *companions) if finding.unit.segment is not None]
            beyond = spans.strength(self._explained(spans, [*watched, *slices])).max(0) > limit
            found = [
                finding
                for finding in found
                if finding.doubled
                or finding in slices
                or beyond[self.units.position[finding.unit], finding.details["test"]]
            ]
        verdict.found += found + companions
        return since

    def _explained(self, spans: Spans, alerts: Sequence[Finding]) -> Floats:
        """The shift that open alerts account for in each unit that shares rows with them.

        A part is news if it is twice as bad as the alerted whole, and a whole if its alerted parts fall short of
        explaining it, or have doubled their share of it (a bad release rolling out).
        """
        units, information, size = self.units, spans.information, np.abs(spans.shift)
        allowed = np.zeros_like(size)
        groups: dict[tuple[int, bool], Floats] = {}
        for alert in alerts:
            unit, tests = units.position[alert.unit], SIGNAL_TESTS[alert.signal]
            shares_rows = (units.segment != units.segment[unit]) | (units.headline == units.headline[unit])
            if alert.signal == "recall" and not units.is_headline[unit]:
                shares_rows &= units.is_headline | (units.overall == units.overall[unit])
            held = np.minimum(information[:, unit], 2 * alert.details["share"] * information[:, units.overall[unit]])
            reach = np.minimum(2, 1.25 * ratio(held[:, None, tests], information[..., tests])) * shares_rows[:, None]
            group = groups.setdefault((units.segment[unit], units.is_headline[unit]), np.zeros_like(size))
            group[..., tests] += reach * size[:, unit, None, tests]
            if units.multiclass and not units.segment[unit]:  # a class's slices are measured against that class
                of_class = 2 * size[:, units.overall, tests] * (shares_rows & (units.segment > 0))[:, None]
                allowed[..., tests] = np.maximum(allowed[..., tests], of_class)
            allowed[:, unit, tests] = np.inf
        return reduce(np.maximum, groups.values(), allowed)

    def _findings(self, strength: Floats, limit: Floats, start: int, today: int) -> list[Finding]:
        found = []
        for signal, tests in SIGNAL_TESTS.items():
            excess = (strength - limit)[:, tests].max(1)
            strongest = sorted(np.flatnonzero(excess > 0).tolist(), key=lambda unit: (unit > 0, -excess[unit]))
            for unit in sorted(strongest[:MOST_A_DAY], key=lambda unit: self.units.segment[unit] > 0):
                found.append(self.describer.finding(signal, unit, strength[unit], limit[unit], start, today))
        return [finding for finding in found if finding]

    def _overall_companions(self, found: list[Finding], alerts: list[Alert], today: int) -> list[Finding]:
        """Overall, where it shows more of a drift than a slice that pages."""
        companions: list[Finding] = []
        for finding in found:
            overall, onset = (
                self.units.position[Unit(class_=finding.unit.class_)],
                self.calendar.index(finding.started_on),
            )
            if all(
                known.key != (finding.signal, DRIFT, self.units[overall]) for known in (*alerts, *found, *companions)
            ):
                explained = abs(finding.details["shift"]) * finding.details["share"]
                strength = self.evidence.span(onset, np.array([overall])).strength(explained)[0, 0]
                strength *= np.array(TESTS) == finding.details["test"]
                if companion := self.describer.finding(
                    finding.signal, overall, strength, COMPANION_LIMIT, onset, today
                ):
                    companions.append(companion)
        return companions

    def _recall_companions(self, found: list[Finding], alerts: list[Alert], start: int, today: int) -> list[Finding]:
        """Recall, where calibration has paged lately because ranking got worse."""
        opened = {alert.incident_id: self.calendar.index(alert.opened_on) for alert in reversed(alerts)}
        joinable = [alert for alert in alerts if today - opened[alert.incident_id] <= JOINING_DAYS]
        companions: list[Finding] = []
        for finding in sorted([*joinable, *found], key=lambda finding: finding.unit.order()):
            unit, onset = self.units.position[finding.unit], max(self.calendar.index(finding.started_on), start)
            if finding.signal != "calibration" or not np.isfinite(self.limits[unit, RECALL]):
                continue
            span = self.evidence.span(onset)
            strength = span.strength(self._explained(span, [*alerts, *found, *companions]))[0, unit]
            companion = self.describer.finding("recall", unit, strength, COMPANION_LIMIT, onset, today)
            if companion and calibration_change(self.evidence, unit, onset).ranks_worse:
                companions.append(companion)
        return companions

    def _escalation(
        self, spans: Spans, alerts: list[Alert], limit: Floats, today: int, verdict: Verdict
    ) -> list[Finding]:
        """Raises one open alert again if its drift has doubled."""
        for alert in sorted(alerts, key=lambda alert: (alert.signal != "recall", alert.unit.order())):
            unit, tests = self.units.position[alert.unit], SIGNAL_TESTS[alert.signal]
            seen, sizes = through(alert, self.calendar), np.array(alert.details["sizes"])
            if not (spans.harm[spans.lengths <= self.evidence.last - seen, unit, tests] >= 2 * sizes[tests]).any():
                continue
            # The days that raised it may have more of their labels by now.
            then = self.evidence.span(self.calendar.index(alert.started_on), np.array([unit]), np.array([seen]))
            sizes = np.maximum(sizes, np.abs(then.shift[0, 0]))
            later = self.evidence.spans(spans.lengths, seen + 1, np.array([unit]))
            # It must be clearly half as large again, or noise about an unchanged drift would pass for doubling.
            strength = (later.strength(1.5 * sizes) * (later.harm >= 2 * sizes)).max((0, 1))
            if finding := self.describer.finding(alert.signal, unit, strength, limit[unit], seen + 1, today, sizes):
                # The other alerts have grown with this one, and that is no further news.
                recent = self.evidence.span(self.calendar.index(finding.started_on))
                for other in alerts:
                    grown = sizes_of(recent, 0, self.units.position[other.unit], None)
                    verdict.revised[other.alert_id] = other.details | {
                        "sizes": list(map(max, grown, other.details["sizes"]))
                    }
                return [finding]
        return []
