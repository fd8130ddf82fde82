"""When a drift is over. This is judged on the days since recovery began: the long spans would remember it for weeks."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from recallwatch.arrays import Mask
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.drift.changes import calibration_change
from recallwatch.signals.drift.contrasts import TESTS
from recallwatch.signals.drift.evidence import Evidence
from recallwatch.signals.drift.findings import SIGNAL_TESTS, through
from recallwatch.signals.records import Alert

# A week at least, so that a fault that shows only on some weekdays stays one alert.
RECOVERY_DAYS = 7
LENGTHS = np.array([RECOVERY_DAYS, 8, 10, 12, 14, 18, 24, 32, 45, 64, 90, 128, 180, 270, 366])
LEAST_EVIDENCE_DAYS = 3
# A drift too faint to show in this share of the longest span is over, whatever its size was.
FORGOTTEN_SHARE = 0.55
# Standard errors below the drift's size: to be clearly over, and from twelve days on to be probably over.
CLEARLY, PROBABLY, PROBABLY_DAYS = 4.0, 2.5, 12
# A drifting model's days vary more than the reference's did.
DRIFTING_VARIANCE = 2.0


class Outlook(IntEnum):
    UNKNOWN = 0  # too soon to say, or no data
    DRIFTING = 1
    UNCLEAR = 2
    QUIET = 3  # no sign of the drift, on too few labels to be sure
    PROBABLY_OVER = 4
    OVER = 5


@dataclass(frozen=True)
class _Progress:
    outlook: Outlook
    began: int = 0


def recoveries(evidence: Evidence, alerts: list[Alert]) -> dict[tuple[str, str, Unit], int]:
    """The keys of the alerts that are over, with the day on which each recovery began.

    An incident's alerts are views of one drift. So the weaker ones stay open while another still shows it, and close
    with the first to show clearly that it has gone.
    """
    progress = {alert.key: _progress(evidence, alert) for alert in alerts}
    over = {}
    for alert in alerts:
        own = progress[alert.key]
        incident = {progress[other.key].outlook for other in alerts if other.incident_id == alert.incident_id}
        if own.outlook == Outlook.OVER or (
            Outlook.DRIFTING not in incident and own.outlook >= Outlook.QUIET and max(incident) >= Outlook.PROBABLY_OVER
        ):
            over[alert.key] = own.began
    return over


def _progress(evidence: Evidence, alert: Alert) -> _Progress:
    calendar, since = evidence.calendar, evidence.last - through(alert, evidence.calendar)
    if since < RECOVERY_DAYS:
        return _Progress(Outlook.UNKNOWN)
    lengths = np.append(LENGTHS[min(since, evidence.horizon) > LENGTHS], min(since, evidence.horizon))
    unit, test, tests = evidence.cells.units.position[alert.unit], alert.details["test"], SIGNAL_TESTS[alert.signal]
    spans = evidence.spans(lengths, 0, np.array([unit]))
    enough = spans.days[:, 0, test] >= LEAST_EVIDENCE_DAYS
    if not enough.any():
        return _Progress(Outlook.UNKNOWN)
    strength, sign = spans.strength()[:, 0], np.sign(alert.details["shift"])
    shift, worst = spans.shift[:, 0, test] * sign, strength[:, tests].max(1)
    quiet = enough & (worst < 2) & (shift < abs(alert.details["shift"]) / 2)
    outlooks: dict[Outlook, Mask] = {}
    if quiet.any():
        # The size that raised an alert is flattered by luck, so it is measured again on all days before the span.
        drift = evidence.span(calendar.index(alert.started_on), np.array([unit]), evidence.last - lengths)
        size = drift.shift[:, 0, test] * sign
        variance = DRIFTING_VARIANCE * spans.variance + drift.variance + np.maximum(spans.jump * drift.shift, 0)
        below = (size - shift) / np.sqrt(variance[:, 0, test])
        gone = quiet & (shift < size / 3)
        outlooks = {
            Outlook.OVER: gone & (below > CLEARLY) | quiet & (lengths >= FORGOTTEN_SHARE * evidence.horizon),
            Outlook.PROBABLY_OVER: gone & (below > PROBABLY) & (lengths >= PROBABLY_DAYS) & (worst < 1.5),
            Outlook.QUIET: quiet,
        }
    for outlook, holds in outlooks.items():
        if holds.any():
            return _Progress(outlook, evidence.last + 1 - int(lengths[holds.argmax()]))

    shortest = int(enough.argmax())
    first, differing = evidence.last + 1 - int(lengths[shortest]), strength[shortest]
    if alert.signal == "calibration" and differing[tests].max() > 4:  # a retrained model differs by being better
        change = calibration_change(evidence, unit, first)
        if not any(change.is_harmful(test) for test in TESTS[tests] if differing[test] > 2):
            return _Progress(Outlook.OVER, first)
    return _Progress(Outlook.DRIFTING if differing[tests].max() > 2.5 else Outlook.UNCLEAR)
