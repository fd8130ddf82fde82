"""Moving the reference to another period, and the alerts that this closes."""

from dataclasses import replace
from datetime import date, timedelta

from recallwatch.config import Monitor
from recallwatch.incidents import lifecycle
from recallwatch.incidents.state import State
from recallwatch.signals import coverage, notices, shortfalls
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.records import DRIFT, FOUND_BY_INPUTS, INPUT, MIX, Alert, Verdict
from recallwatch.signals.reference import Period, Reference, learn
from recallwatch.signals.silent_failures import FLAGS

_EXPLAINED_BY_A_REFERENCE = (
    DRIFT,
    *FOUND_BY_INPUTS,
    MIX,
    FLAGS,
    notices.SUBJECT,
    coverage.SIGNAL,
    *shortfalls.SUBJECTS,
)


def is_explained_by_a_reference(alert: Alert) -> bool:
    return alert.subject in _EXPLAINED_BY_A_REFERENCE or alert.signal == INPUT


def move_reference(state: State, period: Period, monitor: Monitor, calendar: Calendar) -> State:
    """Takes the reference from another period, and closes the alerts that had begun by its end.

    If the period names an incident, only its alerts close.
    """
    if state.as_of is None:
        return replace(state, reference=Reference(period))
    explained = [
        alert
        for alert in state.alerts
        if is_explained_by_a_reference(alert) and (period.source != "learned" or period.only_closes)
        if alert.started_on <= (period.last or date.max) or period.only_closes
        if period.incident_id in (None, alert.incident_id)
    ]
    verdict = Verdict(closed={alert.alert_id: "accepted" for alert in explained})
    if period.only_closes:  # the days of a drift that has passed stay out of the reference, as any page's do
        verdict.closed |= {alert.alert_id: "recovered" for alert in explained if alert.subject == DRIFT}
    alerts = lifecycle.advance(state.alerts, verdict, monitor.name, state.as_of, "live")
    before = state.reference
    if period.only_closes:
        recovered_on = state.as_of + timedelta(1) if "recovered" in verdict.closed.values() else state.recovered_on
        return replace(state, alerts=alerts, reference=replace(before, period=period), recovered_on=recovered_on)
    former = (before.former or before.days) if before.fitted_on and period.source == "accepted" else ()
    reference = learn(Reference(period, former=former), monitor, calendar, alerts, calendar.index(state.as_of))
    return replace(state, alerts=alerts, reference=reference)
