"""From a significant shift to a finding: its onset, its size, and whether it is for the worse."""

from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from typing import Any

import numpy as np

from recallwatch.arrays import Floats, Mask
from recallwatch.config import Monitor
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift import messages
from recallwatch.signals.drift.cells import ratio
from recallwatch.signals.drift.changes import calibration_change, recall_change
from recallwatch.signals.drift.contrasts import LEVEL, RECALL, TESTS
from recallwatch.signals.drift.evidence import Evidence
from recallwatch.signals.drift.spans import Spans
from recallwatch.signals.records import Finding
from recallwatch.signals.wording import rounded

DRIFT = "drift"  # the subject of these alerts
SIGNAL_TESTS = {"recall": slice(RECALL, LEVEL), "calibration": slice(LEVEL, None)}


@dataclass(frozen=True)
class Describer:
    monitor: Monitor
    evidence: Evidence
    live: Mask  # [unit]: all but shadow versions

    def finding(
        self,
        signal: str,
        unit: int,
        strength: Floats,
        limit: Floats,
        start: int,
        today: int,
        doubled: Floats | None = None,
    ) -> Finding | None:
        """For the test furthest past its limit whose shift is harmful. `doubled` is the size that it was before."""
        excess = strength - limit
        tests = sorted((test for test in TESTS[SIGNAL_TESTS[signal]] if excess[test] > 0), key=lambda at: -excess[at])
        if not tests:
            return None
        evidence, units = self.evidence, self.evidence.cells.units
        spans = evidence.spans(np.arange(1, evidence.horizon + 1), start, np.array([unit, units.overall[unit]]))
        # The likeliest onset is that of the greatest plain deviate: heavy tails would favour longer spans.
        plain = (spans.harm[:, 0] - (0 if doubled is None else doubled)) / np.sqrt(spans.variance[:, 0])
        strengths = spans.strength()[:, 0]
        calibration_since = cache(partial(calibration_change, evidence, unit))
        for test in tests:
            best = int(plain[:, test].argmax())
            onset = evidence.last - best
            since, slots = evidence.calendar.date(onset), evidence.slots(onset)
            details: dict[str, Any] = {
                "test": test,
                "through": evidence.calendar.date(evidence.last).isoformat(),
                "shift": rounded(spans.shift[best, 0, test]),
                "sizes": sizes_of(spans, best, 0, test),
                "share": rounded(ratio(*spans.information[best, :, test])),
            }
            if test == RECALL:
                fall = recall_change(evidence, unit, onset)
                if not fall.is_harmful:
                    continue
                sentences = messages.about_recall(fall, units[unit], since, best + 1, self.monitor)
                before, now = fall.before, fall.now
            else:
                change = calibration_since(onset)
                onsets = (onset, evidence.last - int(strengths[:, test].argmax()))
                if not change.is_harmful(test) or all(
                    evidence.exact_strength(at, unit, test) <= limit[test] for at in onsets
                ):
                    continue
                shown = messages.clearest_test(change, test, strengths[best] > 2.5)
                sentences, before, now = messages.about_calibration(change, shown, units[unit], since, self.monitor)
            if doubled is not None:
                sentences.insert(1, "This is at least twice the size of the alert that is already open.")
            if (evidence.stages[slots] < len(evidence.baseline.ages) - 1).any():
                sentences.append("Labels are still arriving, and the figures allow for that.")
            sentences += messages.about_source(evidence, unit, test, onset, self.live)
            sentences += messages.about_versions(evidence, onset, today, self.live)
            values = rounded(before), rounded(now)
            return Finding(
                signal, DRIFT, units[unit], since, *values, " ".join(sentences), details, doubled is not None
            )
        return None


def sizes_of(spans: Spans, span: int, unit: int, fired: int | None) -> list[float]:
    """What would have to double on each test. A shift that did not raise the alert may be larger than it looked."""
    sizes = np.abs(spans.shift[span, unit]) + spans.error[span, unit] * (np.array(TESTS) != fired)
    return [rounded(size) for size in sizes]


def through(alert: Finding, calendar: Calendar) -> int:
    """The newest day that had evidence when an alert was raised."""
    return calendar.index(date.fromisoformat(alert.details["through"]))
