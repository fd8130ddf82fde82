"""Changes to the alerts on record that come from no new day."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from recallwatch.config import Monitor
from recallwatch.incidents.lifecycle import advance, merge_replay
from recallwatch.incidents.reference_moves import move_reference
from recallwatch.incidents.state import State
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.data_quality import judge_loss
from recallwatch.signals.records import Alert, Verdict
from recallwatch.signals.reference import Period, Reference, configured_period


def with_reference_moved(state: State, accepted: Sequence[Period], monitor: Monitor, calendar: Calendar) -> State:
    """Applies the accepts that it has not had yet or, with none in force, a change to the configured reference."""
    periods, reference = [*accepted] or [configured_period(monitor)], state.reference
    if reference.period == periods[-1] and min(reference.days, default=date.max) < calendar.first:
        return replace(state, reference=Reference(reference.period))  # its days have left the history
    applied = max((number + 1 for number, period in enumerate(periods) if period == reference.period), default=0)
    if not applied and reference.period.accepted_on > date.min:  # a setting was edited back, which revives old accepts
        applied = len(periods) - 1
    for period in periods[applied:]:
        state = move_reference(state, period, monitor, calendar)
    return state


def with_record_kept(replayed: State, live: State, announced: set[str]) -> State:
    """A replay replaces earlier replays, but not what was raised or announced live, nor a reference in use."""
    on_record = {alert.group_id for alert in live.alerts if alert.origin == "live"} | announced
    keeps_reference = live.reference.complete and live.as_of == replayed.as_of
    return replace(
        replayed,
        alerts=merge_replay([alert for alert in live.alerts if alert.group_id in on_record], replayed.alerts),
        reference=live.reference if keeps_reference else replayed.reference,
        recovered_on=max(live.recovered_on, replayed.recovered_on),
        label_lag=live.label_lag,
    )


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
