"""Scores that are logged in another form than metrics need: all in one column, the other way up, or for the winner."""

from recallwatch.config import Monitor
from recallwatch.errors import InputError, listing
from recallwatch.files.paths import Step, extended
from recallwatch.sources.tables import Table
from recallwatch.tallies.classes import MAX_CLASSES
from recallwatch.tallies.schema import NEGATIVE, POSITIVE


def with_class_scores(table: Table, monitor: Monitor) -> Monitor:
    """The monitor with a path for each class's score, if one column holds them all."""
    name, setting = monitor.predictions.all_scores, table.workspace.setting("predictions.scores")
    if not name or monitor.predictions.scores:
        return monitor
    column = table.nested(name) or table.nested(table.require(name, "predictions.scores"))
    if not (column and column.is_container):
        raise InputError(
            f"Column {name!r} holds no list or record of scores. Set {setting} to one that does, or to a column for "
            "each class."
        )
    keys, classes = column.class_names(MAX_CLASSES + 1), monitor.named_classes
    steps: dict[str, Step]
    if keys is None:
        while column.lengths == {1} and (inner := column.at([0])):  # a batch of one
            column = inner
        if column.lengths - {0} != {len(classes)}:
            raise InputError(
                f"Column {name!r} holds lists of {listing(sorted(column.lengths - {0}))} scores, and {len(classes)} "
                f"classes are named. List them in {table.workspace.setting('classes')}, in the order of the scores."
            )
        steps = {each: position for position, each in enumerate(classes)}
    else:
        steps = {each: each for each in classes or keys}
    if not 2 <= len(steps) <= MAX_CLASSES:
        raise InputError(
            f"Column {name!r} scores {listing(steps)}, but a model has 2 to {MAX_CLASSES:,} classes. Correct {setting}."
        )
    scores = {each: extended(column.path, step) for each, step in steps.items()}
    return monitor.model_copy(update={"predictions": monitor.predictions.model_copy(update={"scores": scores})})


def turned_sql(score: str, score_type: str, *, single_precision: bool) -> str:
    """SQL for the other class's score. Rounding makes 1 - 0.9 the very number that 0.1 is."""
    if score_type != "probability":
        return f"(0 - {score})"
    return f"round(1 - {score}::DOUBLE, 7)::FLOAT" if single_precision else f"round(1 - {score}, 15)"


def positive_score_sql(confidence: str, decision: str, score_type: str, *, single_precision: bool) -> str:
    """SQL for the positive class's score, from that of whichever class was decided on. `decision` gives its code."""
    turned = turned_sql(confidence, score_type, single_precision=single_precision)
    return f"CASE {decision} WHEN {POSITIVE} THEN {confidence} WHEN {NEGATIVE} THEN {turned} END"
