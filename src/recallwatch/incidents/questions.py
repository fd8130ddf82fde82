"""From an incident's alerts to the question that a search for its causes answers."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from recallwatch.arrays import Integers
from recallwatch.catalog import EVERY_METRIC, Among, Needs
from recallwatch.causes.columns import Condition, conditions_from
from recallwatch.causes.question import Metric, Question
from recallwatch.config import Monitor
from recallwatch.incidents.state import State
from recallwatch.signals import targets
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.open_drifts import DriftDetails
from recallwatch.signals.records import DRIFT, INPUT_SLICE, Alert
from recallwatch.signals.reference import Period, Reference, labelled_days

# The latest of each are enough, and bound the cost of a search. They count days with labels.
MOST_INCIDENT_DAYS, MOST_REFERENCE_DAYS, LEAD_UP_DAYS = 42, 70, 14
_LEAST_REFERENCE_DAYS = 7
_METRICS: dict[str, list[Metric]] = {
    "recall": ["recall"],
    "recall_by_amount": ["recall_by_amount", "recall"],
    "precision": ["precision"],
    "calibration": ["recall", "calibration"],  # misses are easier to act on, where they have risen too
    "coverage": ["coverage"],
}


def metrics_of(alert: Alert) -> list[Metric]:
    """Nothing for an alert that is not about how well the model does."""
    if alert.signal != targets.SIGNAL:
        return _METRICS.get(alert.signal, [])
    name = alert.subject.split()[0]
    metric = EVERY_METRIC[name]
    if metric.by_amount_of:
        return _METRICS["recall_by_amount"]
    if not metric.needs_labels:
        return ["coverage"] if name == "coverage" else ["recall", "precision"]
    if Needs.PROBABILITIES in metric.needs:
        return ["calibration"]
    return ["precision"] if metric.among in (Among.FLAGGED, Among.NEGATIVES) else ["recall", "precision"]


def question_about(
    incident: Sequence[Alert],
    monitor: Monitor,
    state: State,
    calendar: Calendar,
    first: date | None = None,
    last: date | None = None,
) -> Question:
    """An incident that has ended is taken as it stood then. `first` and `last` choose other days than its own."""
    about_the_model = [alert for alert in incident if metrics_of(alert)]
    alerts = about_the_model or incident
    metrics = list(dict.fromkeys(metric for alert in alerts for metric in metrics_of(alert))) or _METRICS["calibration"]
    lead, reached = alerts[0], calendar.date(calendar.size - 1)
    as_of = reached if first or last else min(max(alert.resolved_on or reached for alert in alerts), reached)
    today, onset = calendar.index(as_of), calendar.index(first or lead.started_on)
    if metrics[0] == "coverage" or not about_the_model:
        usable: Integers = np.flatnonzero(calendar.predictions[: today + 1])
    else:
        usable = labelled_days(Period(), calendar, today)
    during = usable[(usable >= onset) & (usable <= calendar.index(last or as_of))][-MOST_INCIDENT_DAYS:]
    before = usable[usable < min(onset, calendar.index(lead.started_on))]
    is_receding = lead.subject == DRIFT and DriftDetails.of(lead).is_receding
    classes = {alert.unit.class_ for alert in alerts}
    slices = [_slice_of(alert, monitor) for alert in about_the_model]

    return Question(
        monitor,
        metrics,
        lead.unit.class_ if len(classes) == 1 else None,
        calendar.sizes_of(_reference(lead, before, state, calendar)),
        calendar.sizes_of(during),
        list(calendar.sizes_of(usable[usable < onset][-LEAD_UP_DAYS:])),
        as_of,
        alerted=[found for found in slices if found],
        is_only_in_slices=bool(slices) and all(slices),
        may_be_over=not last and (lead.resolution == "recovered" or is_receding),
    )


def _slice_of(alert: Alert, monitor: Monitor) -> tuple[Condition, ...]:
    if alert.subject == INPUT_SLICE:
        return conditions_from(alert.details["conditions"])
    if alert.unit.segment is None:
        return ()
    column, value = monitor.column_of(alert.unit.segment), alert.unit.value
    return (Condition(column, "is null") if value is None else Condition(column, "in", (value,)),)


def reference_for(alert: Alert, state: State) -> Reference:
    """What the alert is judged against: for a slow decay, the model's early days."""
    return replace(state.reference, days=state.reference.early, former=()) if _is_slow(alert) else state.reference


def _is_slow(alert: Alert) -> bool:
    return alert.subject == DRIFT and DriftDetails.of(alert).is_slow


def _reference(lead: Alert, before: Integers, state: State, calendar: Calendar) -> Integers:
    """The monitor's own. Where that has moved on, the earlier days that were under no other page stand in."""
    reference = reference_for(lead, state)
    own = reference.days or reference.former
    days = np.intersect1d(before, np.array([calendar.index(day) for day in own], int))
    if len(days) < min(_LEAST_REFERENCE_DAYS, max(len(own), 1)):
        is_clean = np.ones(len(before), bool)
        for alert in (alert for alert in state.alerts if alert.subject == DRIFT and alert.resolution != "accepted"):
            ends = alert.started_on, (alert.resolved_on or date.max) - timedelta(1)
            is_clean &= (before < calendar.index(ends[0])) | (before > calendar.index(ends[1]))
        days = before[is_clean] if is_clean.any() else before
    return days[:MOST_REFERENCE_DAYS] if _is_slow(lead) else days[-MOST_REFERENCE_DAYS:]
