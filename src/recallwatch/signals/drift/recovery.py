"""When a drift is over. This is judged on the days since recovery began: the long spans would remember it for weeks."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from recallwatch.arrays import Floats, Mask
from recallwatch.signals.drift.changes import calibration_change
from recallwatch.signals.drift.contrasts import SIGNAL_TESTS, Drift
from recallwatch.signals.drift.open_drifts import DriftDetails
from recallwatch.signals.drift.recent import RecentDays
from recallwatch.signals.records import Alert
from recallwatch.signals.reference import Durations

# The spans that are tried, as multiples of the shortest: a week, so that a fault on some weekdays stays one alert.
LENGTHS = np.array([1, 8 / 7, 10 / 7, 12 / 7, 2, 2.5, 3, 4, 6, 9, 13, 18, 26])
# A drift that has come back once may well pause again, so its shortest span is this many times as long.
RELAPSE_FACTOR = 4
LEAST_DAYS = 3  # with evidence, or all the batches of the shortest span if it has fewer
# A span is quiet if no test is this strong and its shift is under this share of the one that raised the alert.
QUIET_BELOW, QUIET_SHARE = 2.0, 1 / 2
# The drift is gone if the shift is also under this share of what it was measured at since, by so many standard errors.
GONE_SHARE, CLEARLY, PROBABLY = 1 / 3, 4.0, 2.5
PROBABLY_AFTER = 12 / 7  # times the shortest span
# A drift too faint to show in this share of the longest span is over, whatever its size was.
FORGOTTEN_SHARE = 0.5
DRIFTING_AT = 2.5
DRIFTING_VARIANCE = 2.0  # a drifting model's days vary this many times as much as the reference's did
# A retrained model may differ from the reference by being better. That is looked into from this strength on, and
# only every so many days, since it is costly.
DIFFERENT_AT, LOOKED_INTO_EVERY = 4.0, 7


class Outlook(IntEnum):
    UNKNOWN = 0  # too soon to say, or no data
    DRIFTING = 1
    UNCLEAR = 2
    QUIET = 3  # no sign of the drift, on too few labels to be sure
    PROBABLY_OVER = 4
    OVER = 5


@dataclass(frozen=True)
class Progress:
    outlook: Outlook
    began: int = 0  # the first day of the recovery


def recovered(progress: dict[str, Progress], alerts: list[Alert]) -> list[Alert]:
    """The alerts that are over, given the progress of each by its id.

    An incident's alerts are views of one drift. So the weaker ones stay open while another still shows it, and close
    with the first to show that it has gone.
    """
    over = []
    for alert in alerts:
        own = progress[alert.alert_id].outlook
        incident = {progress[other.alert_id].outlook for other in alerts if other.incident_id == alert.incident_id}
        follows = Outlook.DRIFTING not in incident and own >= Outlook.QUIET and max(incident) >= Outlook.PROBABLY_OVER
        if own == Outlook.OVER or follows:
            over.append(alert)
    return over


def is_relapse(alert: Alert, passed: list[Alert], durations: Durations) -> bool:
    """Whether its drift began soon after another had seemed to be over."""
    ends = [other.resolved_on for other in passed if other.resolved_on and other.incident_id != alert.incident_id]
    return any(end <= alert.opened_on and (alert.started_on - end).days <= durations.held_back for end in ends)


def progress_of(recent: RecentDays, alert: Alert, *, is_relapse: bool) -> Progress:
    details, calendar, durations = DriftDetails.of(alert), recent.calendar, recent.durations
    shortest = durations.recovery_span * (RELAPSE_FACTOR if is_relapse else 1)
    since = min(recent.last - calendar.index(details.through_day), recent.horizon)
    if since < shortest:
        return Progress(Outlook.UNKNOWN)
    lengths = (shortest * LENGTHS).round().astype(int)
    lengths = np.append(lengths[lengths < since], since)
    unit, test, tests = recent.units.position[alert.unit], details.test, SIGNAL_TESTS[alert.signal]
    spans = recent.spans(lengths, 0, np.array([unit]))
    enough = spans.days[:, 0, test] >= min(LEAST_DAYS, shortest // durations.cadence.days)
    if not enough.any():
        return Progress(Outlook.UNKNOWN)

    strength, sign = spans.strength()[:, 0], np.sign(details.shift)
    shift = spans.shift[:, 0, test] * sign
    quiet = enough & (strength[:, tests].max(1) < QUIET_BELOW) & (shift < QUIET_SHARE * abs(details.shift))
    if quiet.any():
        # The size that raised an alert is flattered by luck, so it is measured again on all days before the span.
        before = recent.span(calendar.index(alert.started_on), np.array([unit]), recent.last - lengths)
        size = before.shift[:, 0, test] * sign
        variance = DRIFTING_VARIANCE / spans.weight + 1 / before.weight + spans.step * np.abs(before.shift)
        below = (size - shift) / np.sqrt(variance[:, 0, test])
        gone = quiet & (shift < GONE_SHARE * size)
        outlooks: dict[Outlook, Mask] = {
            Outlook.OVER: (gone & (below > CLEARLY)) | (quiet & (lengths >= FORGOTTEN_SHARE * recent.horizon)),
            Outlook.PROBABLY_OVER: gone & (below > PROBABLY) & (lengths >= round(PROBABLY_AFTER * shortest)),
            Outlook.QUIET: quiet,
        }
        outlook, holds = next((outlook, holds) for outlook, holds in outlooks.items() if holds.any())
        return Progress(outlook, recent.last + 1 - int(lengths[_without_tail(strength, int(holds.argmax()))]))

    newest = strength[enough.argmax()]
    is_due = recent.last % LOOKED_INTO_EVERY == 0 or not durations.cadence.is_daily
    for span in (enough.argmax(), len(lengths) - 1) if alert.signal == "calibration" and is_due else ():
        if strength[span, tests].max() > DIFFERENT_AT:
            first = recent.last + 1 - int(lengths[span])
            change = calibration_change(recent, unit, first)
            differing = [test for test in list(Drift)[tests] if strength[span, test] > QUIET_BELOW]
            if change and not any(map(change.is_harmful, differing)):
                return Progress(Outlook.OVER, first)
    return Progress(Outlook.DRIFTING if newest[tests].max() > DRIFTING_AT else Outlook.UNCLEAR)


def _without_tail(strength: Floats, span: int) -> int:
    """The longest span up to this one in which no test of any signal shows a drift, or else this one.

    Its first days may be the drift's last, which a keener test than the alert's own would take for a new one.
    """
    calm = np.flatnonzero(strength[: span + 1].max(1) < DRIFTING_AT)
    return int(calm[-1]) if len(calm) else span


def is_receding(recent: RecentDays, alert: Alert) -> bool:
    """Whether the newest days already show that the drift has passed, though it is too soon to close its alert."""
    details, unit = DriftDetails.of(alert), recent.units.position[alert.unit]
    spans = recent.spans(recent.lengths, recent.calendar.index(details.through_day) + 1, np.array([unit]))
    shift, size = spans.shift[:, 0, details.test] * np.sign(details.shift), abs(details.shift)
    below = (size - shift) * np.sqrt(spans.weight[:, 0, details.test] / DRIFTING_VARIANCE)
    return bool(((shift < GONE_SHARE * size) & (below > PROBABLY)).any())
