"""The part of `explain` that says why: the incident's causes, how its inputs moved, and what to do next."""

from collections.abc import Sequence
from dataclasses import asdict

from recallwatch.analysis.investigation import Investigation
from recallwatch.analysis.result import Result
from recallwatch.analysis.window import Span
from recallwatch.causes.shifts import input_shifts
from recallwatch.config import Config, Monitor
from recallwatch.incidents.next_steps import next_step
from recallwatch.incidents.questions import question_about
from recallwatch.incidents.state import State
from recallwatch.signals.calendar import Calendar
from recallwatch.store.causes import read_causes
from recallwatch.store.connection import Store
from recallwatch.store.history import read_history


def why(
    store: Store, config: Config, monitor: Monitor, state: State, alert: Result, span: Span, by: Sequence[str]
) -> Result:
    """The causes are the stored ones, which the page gave too, unless other days or columns are asked for."""
    group, history = alert.incident_id or alert.alert_id, read_history(store, monitor.name)
    incident = [each for each in state.alerts if each.group_id == group]
    causes, shifts = read_causes(store, monitor.name).get(group, []), []
    if state.as_of and not history.days.is_empty() and history.days["day"][0] <= state.as_of:
        question = question_about(incident, monitor, state, Calendar(history, state.as_of), span.first, span.last)
        investigation = Investigation(store, config, monitor, state.alerts, [question])
        rows = investigation.with_columns(by, question) if by else None
        if by or (causes and (span.first or span.last)):
            causes = investigation.causes(incident, question, rows)
        rows = investigation.stored.read(question.days) if rows is None else rows
        shifts = input_shifts(rows, by or monitor.inputs, question.reference, question.incident)
    return Result(
        causes=[Result(cause.row(rank)) for rank, cause in enumerate(causes, 1)],
        inputs=[Result(asdict(shift)) for shift in shifts],
        next_step=next_step([each.row(monitor.name) for each in incident], causes, in_explain=True),
    )
