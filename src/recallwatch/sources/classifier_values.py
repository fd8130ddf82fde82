"""A classifier's classes as its sources spell them, and the reading that turns its columns into codes."""

from collections.abc import Mapping, Sequence

import polars as pl

from recallwatch.errors import InputError, listing
from recallwatch.sources.classifier_binding import ClassifierBinding
from recallwatch.sources.reader import Selection, select
from recallwatch.sources.values import class_values, code_sql
from recallwatch.sql import literal
from recallwatch.tallies.batch import Layout
from recallwatch.tallies.classes import (
    Classes,
    binary_classes,
    decision_codes,
    declared_classes,
    label_codes,
    new_classes,
    spelling,
    without,
    written_names,
)
from recallwatch.tallies.label_weights import LABEL_WEIGHT, NO_WEIGHTS, SAMPLING_WEIGHT
from recallwatch.tallies.schema import BAD, NEGATIVE


def count_labels(binding: ClassifierBinding) -> dict[str, int]:
    cure = f"Set {binding.workspace.setting('labels.label')} to the column that holds the true class"
    return class_values(binding.workspace, binding.labels, "label", binding.label_name, cure)


def count_decisions(binding: ClassifierBinding) -> dict[str, int]:
    """Empty where no decision is logged."""
    if not binding.decision_name:
        return {}
    cure = (
        f'Set {binding.workspace.setting("predictions.decision")} to the column of decisions, or to "" if there is none'
    )
    return class_values(binding.workspace, binding.predictions, "decision", binding.decision_name, cure)


def find_classes(binding: ClassifierBinding, labels: Mapping[str, int], learned: Mapping[str, str]) -> Classes:
    """`learned` gives the negative class that an earlier run found for a positive one."""
    monitor, given = binding.monitor, binding.monitor.labels
    if monitor.declared_classes:
        classes = declared_classes(monitor.declared_classes, labels, binding.label_name)
        if given.missing == "negative" and classes.code(given.negative or "") < 0:
            raise InputError(f"labels.negative is {given.negative!r}. Set it to one of {listing(classes.names)}.")
        return classes.with_new(_new_class_names(binding, classes, labels))
    labels = without(labels, given.ignore or ())
    learn = given.missing == "unknown"
    negative = given.negative
    if learn and not negative and given.positive and (negative := learned.get(given.positive)):
        # What was learned holds until it occurs no more and one other value has taken its place.
        known = Classes((negative, given.positive), binary=True)
        others = {spelling(value): known.code(value) for value in labels if known.code(value) in (NEGATIVE, BAD)}
        if list(others.values()) == [BAD]:
            negative = None
    return binary_classes(labels, binding.label_name, given.positive, negative, learn=learn)


def _new_class_names(binding: ClassifierBinding, declared: Classes, labels: Mapping[str, int]) -> list[str]:
    """Each as its earliest label spells it. The commonest spelling could change, and with it the name of past rows."""
    spellings = new_classes(declared, labels, binding.monitor.labels.ignore)
    if varying := [value for values in spellings.values() if len(values) > 1 for value in values]:
        order = ", ".join([*(["label_at"] if binding.label_clock else []), *binding.ids.columns, "label"])
        listed = ", ".join(map(literal, varying))
        earliest_first = binding.workspace.connection.sql(
            f"SELECT label::VARCHAR FROM ({binding.labels}) WHERE label::VARCHAR IN ({listed}) "
            f"GROUP BY label ORDER BY min(row({order}))"
        ).fetchall()
        spellings |= {spelling(value): [value] for (value,) in reversed(earliest_first)}
    return list(written_names({values[0]: 1 for values in spellings.values()}).values())


def refuse_chances_as_weights(binding: ClassifierBinding) -> None:
    """Taken as weights, chances would double the bias that they were logged to remove."""
    if not (name := binding.monitor.labels.weight):
        return
    in_labels = LABEL_WEIGHT in binding.label_columns
    column, query = (LABEL_WEIGHT, binding.labels) if in_labels else (SAMPLING_WEIGHT, binding.predictions)
    least, most = binding.workspace.row(f"SELECT min({column}), max({column}) FROM ({query}) WHERE {column} > 0")
    if least is not None and least < most <= 1:
        raise InputError(
            f"Column {name!r} runs from {least:g} to {most:g}, like the chance of being labelled. "
            f"Set {binding.workspace.setting('labels.weight')} to a column that holds one over that chance."
        )


def select_coded(
    binding: ClassifierBinding,
    classes: Classes,
    labels: Mapping[str, int],
    decisions: Mapping[str, int],
    slices: dict[str, Sequence[str | None]],
    label_weights: pl.DataFrame = NO_WEIGHTS,
) -> Selection:
    """Every bound column, with labels and decisions as their classes' codes."""
    monitor, bound = binding.monitor, [*binding.prediction_columns, *binding.label_columns]
    columns = {name: name for name in bound if name not in binding.ids.columns}
    columns["label"] = code_sql("label", label_codes(classes, labels, monitor.labels.ignore or ()))
    if monitor.predictions.abstain and not binding.decision_name:
        abstain, decision = (binding.workspace.setting(f"predictions.{key}") for key in ("abstain", "decision"))
        raise InputError(f"{abstain} names decisions, but no column holds any. Set {decision} to that column.")
    if binding.decision_name:
        flag, setting = monitor.predictions.positive, binding.workspace.setting("predictions.positive")
        codes = decision_codes(classes, decisions, binding.decision_name, flag, setting, monitor.predictions.abstain)
        columns["decision"] = code_sql("decision", codes)
    n_scores, has_ids = len(binding.score_names), bool(binding.ids.names)
    layout = Layout(
        monitor, classes, slices, n_scores, binding.single_precision, has_ids, binding.horizon.as_of, label_weights
    )
    return select(binding, layout, columns)
