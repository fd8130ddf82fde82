"""Undoing the judging of days that had not come, which a run under a clock that was ahead leaves behind."""

from dataclasses import replace
from datetime import date

from recallwatch.incidents.judging import State
from recallwatch.signals.records import Alert
from recallwatch.signals.reference import Reference


def rewound(state: State, as_of: date) -> State:
    """The reference is learned again. An alert that those days raised is closed, and raised again if it is true."""
    if state.as_of is None or state.as_of <= as_of:
        return state
    alerts = [_by(alert, as_of) for alert in state.alerts]
    blank = State(Reference(state.reference.period))
    return replace(blank, as_of=as_of, alerts=alerts, failed_days=state.failed_days)


def _by(alert: Alert, as_of: date) -> Alert:
    if alert.opened_on > as_of:
        started_on = min(alert.started_on, as_of)
        return replace(alert, started_on=started_on, opened_on=as_of, resolved_on=as_of, resolution="retired")
    return replace(alert, resolved_on=alert.resolved_on and min(alert.resolved_on, as_of))
