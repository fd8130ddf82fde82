"""Finding the columns that a classifier's settings name."""

from dataclasses import dataclass

from recallwatch.config import Monitor
from recallwatch.errors import InputError, listing
from recallwatch.sources.binding import find_segments, optional_column, score_role
from recallwatch.sources.ids import find_ids
from recallwatch.sources.tables import Table

DEFAULT_ID = ("prediction_id",)


@dataclass(frozen=True)
class Names:
    """The sources' own spelling of each column that is used."""

    ids: list[str]
    label_ids: list[str]
    time: str | None
    scores: list[str]
    decision: str | None
    weight: str | None
    segments: dict[str, str]
    label: str | None
    outcomes: dict[str, str]
    label_time: str | None
    reviewer: str | None
    holdout: str | None
    decisions: dict[str, str]
    amount: str | None


def find_names(left: Table, right: Table, monitor: Monitor, *, has_ids: bool) -> Names:
    given, labelled = monitor.predictions, monitor.labels
    outcomes = labelled.outcomes or {}
    return Names(
        ids=find_ids(left, given, "predictions", given, DEFAULT_ID) if has_ids else [],
        label_ids=find_ids(right, labelled, "labels", given, DEFAULT_ID) if has_ids else [],
        time=left.require(given.time, "predictions.time", "time") if given.time else None,
        scores=_find_scores(left, monitor),
        decision=None
        if given.decisions
        else optional_column(left, given, "predictions.decision", "label", of_tags=monitor.kind == "multilabel"),
        decisions={
            name: left.require(column, "predictions.decisions", "label")
            for name, column in (given.decisions or {}).items()
        },
        amount=left.require(given.amount, "predictions.amount", "number") if given.amount else None,
        weight=left.require(given.weight, "predictions.weight", "number") if given.weight else None,
        segments=find_segments(left, monitor, optional_column(left, given, "predictions.version", "text")),
        outcomes={name: right.require(column, "labels.outcomes", "label") for name, column in outcomes.items()},
        label=None if outcomes or not labelled.label else right.require(labelled.label, "labels.label", "label"),
        label_time=optional_column(right, labelled, "labels.time", "time"),
        reviewer=right.require(labelled.reviewer, "labels.reviewer", "text") if labelled.reviewer else None,
        holdout=left.require(given.holdout, "predictions.holdout", "label") if given.holdout else None,
    )


def _find_scores(table: Table, monitor: Monitor) -> list[str]:
    given, role = monitor.predictions, score_role(monitor.predictions.score_type)
    if given.scores:
        return [table.require(column, "predictions.scores", role) for column in given.scores.values()]
    if given.confidence:
        return [table.require(given.confidence, "predictions.confidence", role)]
    if not monitor.declared_classes:
        return [score] if (score := optional_column(table, given, "predictions.score", role)) else []
    if given.is_set("score") and given.score:
        raise InputError(
            "A monitor with classes cannot use one score. Set predictions.scores to a column for each class, "
            "or predictions.confidence to the column that holds the probability of the decision."
        )
    return []


def refuse_incomplete(left: Table, right: Table, monitor: Monitor, names: Names) -> None:
    given = monitor.predictions
    if not names.time:
        left.require(given.time, "predictions.time")
    if not (names.decision or names.decisions) and (not names.scores or given.confidence):
        raise InputError(
            f"{left.title} has no column {given.score!r} or {given.decision!r}. "
            f"It has {listing(left.columns, 40)}. Set predictions.score, scores or decision."
        )
    if names.reviewer and not names.ids:
        raise InputError("labels.reviewer needs an id, to tell which verdicts are on one row. Set predictions.id.")
    if monitor.labels.match != "id" and not names.label_time:
        right.require(monitor.labels.time, f'labels.time, which match = "{monitor.labels.match}" needs,')
    if monitor.labels.match == "within" and not names.ids:
        raise InputError('match = "within" needs an id, to tell whose events they are. Set predictions.id.')
