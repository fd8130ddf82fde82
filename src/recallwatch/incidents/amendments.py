"""Changes to the alerts on record that come from no new day."""

from dataclasses import replace
from datetime import date

from recallwatch.incidents.judging import State
from recallwatch.incidents.lifecycle import advance
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.data_quality import judge_loss
from recallwatch.signals.records import Alert, Verdict
from recallwatch.signals.reference import Reference


def with_losses_judged(state: State, monitor: str, calendar: Calendar) -> State:
    """A replay leaves live alerts alone, but the backfill that made it may have accepted their loss, or found more."""
    verdict = Verdict()
    judge_loss(calendar, [alert for alert in state.alerts if alert.is_open], verdict)
    return replace(state, alerts=advance(state.alerts, verdict, monitor, calendar.date(calendar.size - 1), "replay"))


def rewound(state: State, as_of: date) -> State:
    """Undoes the judging of days that had not come, which a run under a clock that was ahead leaves behind.

    The reference is learned again. An alert that those days raised is closed, and raised again if it is true.
    """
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
