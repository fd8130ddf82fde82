"""What the open alerts already say, so that one lasting drift is one incident and yet hides no other."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date, timedelta
from functools import reduce
from typing import Any

import numpy as np

from recallwatch.arrays import Floats, quotient
from recallwatch.signals.drift.cells import Units
from recallwatch.signals.drift.contrasts import Drift, by_test
from recallwatch.signals.drift.spans import Spans
from recallwatch.signals.records import JOINING_DAYS, Alert, Finding
from recallwatch.signals.wording import rounded

# A drift has clearly worsened once it has grown by half and by this much: for recall, about ten points.
WORSE_FACTOR, WORSE_BY = 1.5, by_test(recall=0.5, level=0.5, slope=0.25, blind_spot=0.12, precision=0.5)
LASTING_DAYS = 28
# A slice is news if it is this many times as bad as the rest of an alerted whole.
PART_FACTOR = 2.0
# A whole is news if it is this many times as bad as its alerted slices account for, or if they have this many times
# the share of it that they had, as when a bad release rolls out.
WHOLE_FACTOR, SHARE_FACTOR = 1.25, 2.0
FEW_SLICES = 0.5  # hold less than this share of the evidence
LEAST_REST = 0.1  # of the evidence; a slice that leaves less is the whole


@dataclass(frozen=True)
class DriftDetails:
    """What an alert remembers, in its `details`."""

    test: int  # the Drift that raised it
    through: str  # the newest day that had evidence then
    shift: float
    sizes: list[float]  # the shift on every test, as it was reported
    share: float  # of overall's evidence that its unit had
    is_slow: bool = False  # found against the early days
    is_receding: bool = False  # the newest days no longer show it

    @classmethod
    def of(cls, alert: Finding) -> "DriftDetails":
        details = cls(**alert.details)
        unknown = [0.0] * (len(Drift) - len(details.sizes))  # the first release had no test of precision
        return replace(details, sizes=[*details.sizes, *unknown])

    @property
    def through_day(self) -> date:
        return date.fromisoformat(self.through)

    def stored(self) -> dict[str, Any]:
        return asdict(self)


def sizes_of(span: Spans, unit: int) -> list[float]:
    """One span's shifts. Each may be larger than it looks by its standard error."""
    [sizes] = np.abs(span.shift[:, unit]) + span.error[:, unit] * (span.days[:, unit] > 0)
    return [rounded(size) for size in sizes]


def known_shifts(spans: Spans, units: Units, alerts: Sequence[Finding]) -> Floats:
    """[span, unit, test]: the shift that would be no news, given these alerts."""
    alerts = [alert for alert in alerts if not _is_echo(alert, alerts)]
    known = explained_by_others(spans, units, alerts)
    own: dict[int, Floats] = {}
    for alert in alerts:
        unit = units.position[alert.unit]
        own[unit] = np.maximum(own.get(unit, 0), _same_drift(spans, unit, DriftDetails.of(alert)))
    for unit, shift in own.items():
        known[:, unit] = np.maximum(known[:, unit], shift)
    return known


def remeasured(alert: Alert, span: Spans, unit: int) -> DriftDetails:
    """The size that raised an alert is flattered by luck, and would hide a worsening. `span` is since its onset."""
    details = DriftDetails.of(alert)
    sizes = np.where(span.days[0, unit] > 0, np.minimum(details.sizes, sizes_of(span, unit)), details.sizes)
    return replace(details, sizes=sizes.tolist())


def joined_to_their_drift(found: list[Finding], drifts: Sequence[Alert], oldest_day: date) -> list[Finding]:
    """Findings that had begun when an incident opened, on rows that they share with it, are late views of its drift.

    No onset is dated before `oldest_day`, so one near to it may be of any age.
    """
    if any(finding.is_worsening for finding in found):
        return found
    for alert in drifts:
        latest_onset = max(alert.opened_on, oldest_day + timedelta(JOINING_DAYS))
        if all(finding.started_on <= latest_onset for finding in found) and any(
            finding.unit.segment != alert.unit.segment or finding.unit.value == alert.unit.value for finding in found
        ):
            return [replace(finding, joins=finding.joins or alert.incident_id) for finding in found]
    return found


def _is_echo(alert: Finding, alerts: Sequence[Finding]) -> bool:
    """Whether an overall alert is only that of a few slices, seen from above. The other slices are then still well."""
    if alert.unit.segment is not None:
        return False
    details = DriftDetails.of(alert)
    slices = {
        other.unit: DriftDetails.of(other)
        for other in alerts
        if other.unit.segment and other.unit.class_ == alert.unit.class_
    }
    for segment in {unit.segment for unit in slices}:
        parts = [part for unit, part in slices.items() if unit.segment == segment]
        accounted_for = sum(part.share * part.sizes[details.test] for part in parts)
        if (
            sum(part.share for part in parts) < FEW_SLICES
            and details.sizes[details.test] <= WORSE_FACTOR * accounted_for
        ):
            return True
    return False


def _same_drift(spans: Spans, unit: int, details: DriftDetails) -> Floats:
    """[span, test]. A drift that grows does so on all tests in proportion. A shift out of proportion is another."""
    sizes: Floats = np.array(details.sizes)
    growth = np.maximum(quotient(spans.harm[:, unit, details.test], sizes[details.test]), 1)
    clearly_worse = np.maximum(WORSE_FACTOR * sizes, sizes + WORSE_BY)
    same = np.minimum(WORSE_FACTOR * growth[:, None] * sizes, clearly_worse)
    # Weeks that measure that much worse need only be surely worse than the alert said. A few days may be a spell.
    has_worsened = (spans.harm[:, unit] >= clearly_worse) & (spans.days[:, unit] >= LASTING_DAYS)
    return np.where(has_worsened, sizes, same)


def explained_by_others(spans: Spans, units: Units, alerts: Sequence[Finding]) -> Floats:
    """[span, unit, test]: the shift that alerts on other units account for, through the rows that they share."""
    information, size = spans.information, np.abs(spans.shift)
    of_rest = np.zeros_like(size)
    # The slices of one segment share no rows, so their effects add. Between segments the largest counts.
    by_segment: dict[tuple[int, bool], Floats] = {}
    shares = {units.position[alert.unit]: DriftDetails.of(alert).share for alert in alerts}
    for unit, share in shares.items():
        shares_rows = (units.segment != units.segment[unit]) | (units.headline == units.headline[unit])
        # Of two alerted units only the larger explains the smaller, or each would hide a worsening of the other.
        shares_rows[[other for other in shares if _rank(units, other) <= _rank(units, unit)]] = False
        if units.is_overall[unit]:  # a slice is measured against the rest of its own class
            of_rest = np.maximum(
                of_rest, PART_FACTOR * _of_the_rest(spans, units) * (shares_rows & ~units.is_overall)[:, None]
            )
            shares_rows &= units.is_overall
        held = np.minimum(information[:, unit], SHARE_FACTOR * share * information[:, units.overall[unit]])
        reach = np.minimum(WHOLE_FACTOR * quotient(held[:, None], information), PART_FACTOR) * shares_rows[:, None]
        if not units.is_headline[unit]:  # one class's misses are no other's
            reach[:, ~units.is_headline & (units.overall != units.overall[unit]), Drift.RECALL] = 0
        group = units.segment[unit], units.is_headline[unit]
        by_segment[group] = by_segment.get(group, 0) + reach * size[:, unit, None]
    return reduce(np.maximum, by_segment.values(), of_rest)


def _of_the_rest(spans: Spans, units: Units) -> Floats:
    """[span, unit, test]: the size of overall's shift without each slice."""
    overall = spans.shift[:, units.overall]
    share = quotient(spans.information, spans.information[:, units.overall])
    rest = np.where(1 - share < LEAST_REST, overall, quotient(overall - share * spans.shift, 1 - share))
    # A slice that is hardly worse than the whole is part of the same drift, whatever chance makes of the rest.
    return np.maximum(np.abs(rest), np.abs(overall) * WHOLE_FACTOR / PART_FACTOR)


def _rank(units: Units, unit: int) -> tuple[bool, bool]:
    """Overall comes before slices, and a headline before its classes."""
    return not units.is_overall[unit], not units.is_headline[unit]
