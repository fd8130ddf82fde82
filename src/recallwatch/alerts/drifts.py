"""Recall and calibration alerts: when one opens, when it has doubled, and when it is over."""

import numpy as np

from recallwatch.alerts import drift_messages as messages
from recallwatch.alerts.records import Alert, Finding, Verdict
from recallwatch.alerts.wording import rounded
from recallwatch.config import Monitor
from recallwatch.drift.cells import BINS, Flags, Floats, ratio
from recallwatch.drift.changes import calibration_change, recall_change
from recallwatch.drift.contrasts import BLIND, LEVEL, RECALL, SLOPE, TWO_SIDED
from recallwatch.drift.evidence import Evidence
from recallwatch.drift.limits import limits
from recallwatch.drift.spans import Spans

SUBJECT = "drift"
SIGNAL_TESTS = {"recall": [RECALL], "calibration": [LEVEL, SLOPE, BLIND]}
# A general drift is significant in every slice, and nobody reads a page with a thousand alerts.
MOST_A_DAY = 12
# A week, so that a fault that shows only on some weekdays stays one alert.
RECOVERY_DAYS = 7
LEAST_RECOVERY_EVIDENCE_DAYS = 3
# A span that reaches into a learned reference must leave this share of it, to be compared with.
REFERENCE_LEFT = 0.6


class DriftWatch:
    """Judges days against one fit of the reference."""

    def __init__(self, monitor: Monitor, evidence: Evidence, live: Flags, earliest: int) -> None:
        self.monitor, self.evidence, self.live = monitor, evidence, live
        self.units, self.calendar, baseline = evidence.cells.units, evidence.calendar, evidence.baseline
        self.earliest = earliest
        labels = np.add.reduceat(baseline.counts[-1, :, :, BINS:].sum((1, 2)), self.units.headlines)
        is_everything = labels[self.units.headlines.searchsorted(self.units.headline)] >= 0.999 * labels[0]
        repeats_overall = is_everything & baseline.has_own & (self.units.segment > 0)
        judged = live & (baseline.has_own | self.units.is_version) & ~repeats_overall
        testable = baseline.noise.weight[-1] > 0
        self.limits = limits(self.units, judged, baseline.has_own, testable, monitor.false_pages_per_year)

    def judge(self, today: int, alerts: list[Alert], since: int, verdict: Verdict, *, labels_flow: bool) -> int:
        """Adds to the verdict. Spans start no earlier than `since`; returns that day for tomorrow."""
        self.evidence.advance(today)
        # Of alerts that share a key, the newest speaks for all.
        standing = {alert.key: alert for alert in alerts if alert.subject == SUBJECT}
        watched = [alert for alert in standing.values() if alert.unit in self.units.position]
        for alert in list(watched):
            if (began := self._recovery(alert)) is not None:
                verdict.closed |= {other.alert_id: "recovered" for other in alerts if other.key == alert.key}
                watched.remove(alert)
                # Otherwise the drift's days would raise it again, here or on any slice that shares its rows.
                since = max(since, began)

        start = max(since, self.earliest)
        spans = self.evidence.spans(self.evidence.lengths, start)
        limit = self.limits
        if not labels_flow:  # days cut off from their labels lack whichever class is confirmed last
            limit = np.where(np.arange(limit.shape[1]) == RECALL, limit, np.inf)
        # Strength is never above the plain deviate, so most days end here.
        plain = np.where(TWO_SIDED, np.abs(spans.shift), spans.shift) / spans.error
        if (plain > limit).any():
            allowed = self._explained(spans, watched)
            for alert in watched:
                tests = SIGNAL_TESTS[alert.signal]
                allowed[:, self.units.position[alert.unit], tests] = np.inf
            excess = _excess(spans, allowed, limit)
            verdict.found += self._findings(excess, spans, start, today)
            self._escalate(spans, watched, limit, today, verdict)
        return since

    def _explained(self, spans: Spans, alerts: list[Alert]) -> Floats:
        """The shift that open alerts account for in each unit that shares rows with them.

        A part is news if it is twice as bad as the alerted whole, and a whole if its alerted parts fall short of
        explaining it, or have doubled their share of it (a bad release rolling out).
        """
        units, information = self.units, spans.information
        groups: dict[tuple[int, bool], Floats] = {}
        for alert in alerts:
            unit, tests = units.position[alert.unit], SIGNAL_TESTS[alert.signal]
            shares_rows = (units.segment != units.segment[unit]) | (units.headline == units.headline[unit])
            if alert.signal == "recall" and not units.is_headline[unit]:
                shares_rows &= units.is_headline | (units.overall == units.overall[unit])
            size = np.minimum(information[:, unit], 2 * alert.details["share"] * information[:, units.overall[unit]])
            reach = np.minimum(2, 1.25 * ratio(size[:, None], information)) * shares_rows[:, None]
            group = groups.setdefault((units.segment[unit], units.is_headline[unit]), np.zeros_like(information))
            group[..., tests] += (reach * np.abs(spans.shift[:, unit, None]))[..., tests]
        return np.max([np.zeros_like(information), *groups.values()], axis=0)

    def _findings(self, excess: Floats, spans: Spans, start: int, today: int) -> list[Finding]:
        strongest = excess.max(0)
        candidates = [
            (
                self.units.segment[unit] > 0,
                not self.units.is_headline[unit],
                -strongest[unit, tests].max(),
                unit,
                signal,
            )
            for signal, tests in SIGNAL_TESTS.items()
            for unit in np.flatnonzero(strongest[:, tests].max(1) > 0)
        ]
        # Overall leads, unless there are too many: then the strongest are the ones worth a row.
        chosen = sorted(sorted(candidates, key=lambda found: (found[0] or found[1], found[2]))[:MOST_A_DAY])
        findings = (self._finding(signal, int(unit), strongest[unit], start, today) for *_, unit, signal in chosen)
        return [finding for finding in findings if finding]

    def _finding(
        self, signal: str, unit: int, excess: Floats, start: int, today: int, allowed: Floats | None = None
    ) -> Finding | None:
        """The alert for a significant shift, unless that is harmless. `allowed` is the size that it has doubled."""
        evidence, name = self.evidence, self.units[unit]
        spans = evidence.spans(np.arange(1, evidence.horizon + 1), start, np.array([unit, self.units.overall[unit]]))
        # The likeliest onset is the span of the greatest plain deviate: heavy tails would favour longer spans.
        plain = np.where(TWO_SIDED, np.abs(spans.shift), spans.shift)[:, 0] - (0 if allowed is None else allowed)
        plain /= np.sqrt(spans.variance[:, 0])
        for test in sorted((test for test in SIGNAL_TESTS[signal] if excess[test] > 0), key=lambda test: -excess[test]):
            best = int(plain[:, test].argmax())
            slots = evidence.members(spans.lengths[best : best + 1], start)[0]
            onset = evidence.last - best
            since = self.calendar.date(onset)
            if test == RECALL:
                fall = recall_change(evidence, unit, slots)
                if not fall.is_harmful:
                    continue
                sentences, values = (
                    messages.about_recall(fall, name, since, best + 1, self.monitor),
                    (fall.before, fall.now),
                )
            else:
                change = calibration_change(evidence, unit, slots, spans.dispersion[best, 0])
                if not change.is_harmful(test):
                    continue
                shown = messages.clearest_test(change, test, np.abs(spans.strength()[best, 0]) > 2.5)
                sentences, *pair = messages.about_calibration(change, shown, name, since, self.monitor)
                values = pair[0], pair[1]
            if allowed is not None:
                sentences.insert(1, "This is at least twice the size of the alert that is already open.")
            if (evidence.stages[slots] < len(evidence.baseline.ages) - 1).any():
                sentences.append("Labels are still arriving, and the figures allow for that.")
            sentences += messages.about_source(evidence, unit, test, best + 1, start, self.live)
            sentences += messages.about_versions(evidence, onset, today, self.live)
            details = {"test": test, "through": self.calendar.date(evidence.last).isoformat()}
            details |= _sizes(spans, best, 0, 1, test)
            before, now = map(rounded, values)
            return Finding(signal, SUBJECT, name, since, before, now, " ".join(sentences), details, allowed is not None)
        return None

    def _escalate(self, spans: Spans, alerts: list[Alert], limit: Floats, today: int, verdict: Verdict) -> None:
        """Raises an open alert again, once, if its drift has doubled."""
        if not alerts:
            return
        sizes = np.full(spans.shift.shape, np.inf)
        for alert in alerts:
            tests, unseen = SIGNAL_TESTS[alert.signal], spans.lengths <= spans.last - self._through(alert)
            sizes[np.ix_(unseen, [self.units.position[alert.unit]], tests)] = np.abs(alert.details["sizes"])[tests]
        doubled = np.abs(spans.shift) >= 2 * sizes
        if not doubled.any():
            return
        excess = _excess(spans, np.where(doubled, sizes, np.inf), limit)
        for alert in sorted(alerts, key=lambda alert: (alert.signal != "recall", alert.unit.order())):
            unit, size = self.units.position[alert.unit], np.abs(alert.details["sizes"])
            if excess[:, unit, SIGNAL_TESTS[alert.signal]].max() <= 0:
                continue
            finding = self._finding(alert.signal, unit, excess[:, unit].max(0), self._through(alert) + 1, today, size)
            if finding:
                verdict.found.append(finding)
                # The other alerts have grown with this one, and that is no further news.
                recent = self.evidence.spans(np.array([spans.last + 1 - self.calendar.index(finding.started_on)]), 0)
                for other in alerts:
                    position = self.units.position[other.unit]
                    now = _sizes(recent, 0, position, self.units.overall[position], None)
                    grown = np.maximum(np.abs(now["sizes"]), np.abs(other.details["sizes"]))
                    signed = np.copysign(grown, other.details["sizes"]).tolist()
                    verdict.revised[other.alert_id] = other.details | {"sizes": signed}
                return

    def _through(self, alert: Alert) -> int:
        """The newest day that had evidence when the alert was raised."""
        return self.calendar.index(alert.opened_on.fromisoformat(alert.details["through"]))

    def _recovery(self, alert: Alert) -> int | None:
        """The day on which recovery began, if the days since then show one."""
        evidence, unit, test = self.evidence, self.units.position[alert.unit], alert.details["test"]
        longest = min(evidence.last - self._through(alert), evidence.horizon)
        if longest < RECOVERY_DAYS:
            return None
        lengths = np.unique(np.geomspace(RECOVERY_DAYS, longest, 10).round().astype(int))
        spans = evidence.spans(lengths, 0, np.array([unit]))
        size, tests = alert.details["fired"], SIGNAL_TESTS[alert.signal]
        shift, error = spans.shift[:, 0, test] * np.sign(size), np.sqrt(spans.variance[:, 0, test])
        strength = spans.strength()[:, 0]
        strength = np.where(TWO_SIDED, np.abs(strength), strength)
        enough = evidence.days_with_evidence(lengths, 0, unit, test) >= LEAST_RECOVERY_EVIDENCE_DAYS
        # A week must be clearly better than the drift; by two weeks, plainly better will do.
        clearly = np.interp(lengths, [RECOVERY_DAYS, 2 * RECOVERY_DAYS - 1], [3.2, 2.0])
        better = (shift < abs(size) / 3) & (abs(size) - shift > clearly * error)
        recovered = enough & better & (strength[:, tests] < 2).all(1)
        if recovered.any():
            return evidence.last + 1 - int(lengths[recovered.argmax()])
        # A retrained model can differ from the reference by being better.
        differing = [test for test in tests if strength[0, test] > 2]
        if alert.signal == "calibration" and enough[0] and strength[0, tests].max() > 4:
            slots = evidence.members(lengths[:1], 0)[0]
            change = calibration_change(evidence, unit, slots, spans.dispersion[0, 0])
            if not any(change.is_harmful(test) for test in differing):
                return evidence.last + 1 - RECOVERY_DAYS
        return None


def _excess(spans: Spans, allowed: Floats, limit: Floats) -> Floats:
    """By how much each harmful direction passes its limit. Nothing passes where any shift is allowed."""
    judged = np.isfinite(allowed)
    strength = spans.strength(np.where(judged, allowed, 0))
    return np.where(judged, np.where(TWO_SIDED, np.abs(strength), strength) - limit, -np.inf)


def _sizes(spans: Spans, span: int, unit: int, overall: int, fired: int | None) -> dict[str, object]:
    """What later days are compared with. A shift that was not what raised the alert may be larger than it looked."""
    shift, information = spans.shift[span, unit], spans.information[span]
    sizes = np.abs(shift) + spans.error[span, unit] * (np.arange(len(shift)) != fired)
    share = ratio(information[unit], information[overall])[fired or 0]
    return {"sizes": [rounded(size) for size in sizes], "share": rounded(share), "fired": rounded(shift[fired or 0])}
