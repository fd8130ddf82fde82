"""What an `accept` takes as the new normal, and what it must refuse."""

from dataclasses import replace
from datetime import date, timedelta

from recallwatch.config import Monitor
from recallwatch.errors import InputError, listing
from recallwatch.incidents.reference_moves import is_explained_by_a_reference
from recallwatch.incidents.state import State
from recallwatch.signals import shortfalls
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.open_drifts import DriftDetails
from recallwatch.signals.records import DRIFT, Alert
from recallwatch.signals.reference import Durations, Period, labelled_days


def accepted_period(
    before: Period, made_on: date, first: date | None, last: date | None, incident: str | None
) -> Period:
    """The reference's period after an accept. One with no first day closes its incident and takes no days."""
    if first is None:
        return replace(before, accepted_on=made_on, incident_id=incident, only_closes=True)
    return Period("accepted", first, last, made_on, incident)


def plan_accept(
    state: State, monitor: Monitor, calendar: Calendar, incident: str | None, first: date | None, last: date | None
) -> Period:
    """The calendar ends on the last day that was judged."""
    name, today = monitor.name, calendar.size - 1
    reached, durations = calendar.date(today), Durations.on(today, monitor, calendar)
    pages = [alert for alert in state.alerts if alert.is_open and alert.pages]
    incidents = list(dict.fromkeys(alert.group_id for alert in pages))
    if incident is None and first is None and len(incidents) > 1:
        raise InputError(
            f"{name} has {len(incidents)} open incidents, and one may be a fault that must not become normal. "
            f"Name the one to accept, as in `recallwatch accept {incidents[0]}`. They are {listing(incidents)}."
        )
    chosen = [a for a in pages if incident in (None, a.incident_id) and is_explained_by_a_reference(a)]
    if incident and not chosen:
        raise InputError(
            f"Incident {incident} is not about a change from the reference, so a new one would not end it. "
            f"Mend its cause, or quiet it with `recallwatch silence --incident {incident}`."
        )
    if first is None and not chosen:
        raise InputError(f"{name} has no open drift alert to take the period from. Pass --from DAY.")
    if first is None and last is None and all(map(_teaches_nothing, chosen)):
        return accepted_period(state.reference.period, reached, None, None, chosen[0].incident_id)

    first = first or _start_of_the_new_normal(chosen, state.reference.period, reached, durations)
    if max(first, last or first) > (reached if last else reached + timedelta(1)):
        raise InputError(f"{name} has only reached {reached}. Accept days up to then, or leave out --to.")
    period = accepted_period(state.reference.period, reached, first, last, incident)
    if last and (days := len(labelled_days(period, calendar, today))) < durations.least_days:
        raise InputError(
            f"{first} to {last} has {days} labelled days that pass quality, and a reference needs "
            f"{durations.least_days}. Widen it, or leave out --to so that it grows."
        )
    return period


def _teaches_nothing(alert: Alert) -> bool:
    """A drift that has passed, such as an attack, is no new normal. Nor does a slice that stops change the model."""
    return DriftDetails.of(alert).is_receding if alert.subject == DRIFT else alert.subject in shortfalls.SUBJECTS


def _start_of_the_new_normal(alerts: list[Alert], before: Period, reached: date, durations: Durations) -> date:
    """The newest onset, but no earlier than the last accept, and of a long slide only the last weeks."""
    onset = max(alert.started_on for alert in [alert for alert in alerts if alert.subject == DRIFT] or alerts)
    earlier = before.first if before.source == "accepted" else date.min
    return max(onset, earlier, reached - timedelta(durations.longest_span - 1))
