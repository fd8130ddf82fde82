"""A classifier's classes as its sources spell them, and the reading that turns its columns into codes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import polars as pl

from recallwatch.causes.drawing import DRAW
from recallwatch.errors import InputError, listing
from recallwatch.sources.classifier_binding import ClassifierBinding
from recallwatch.sources.reader import Selection, select
from recallwatch.sources.score_forms import positive_score_sql
from recallwatch.sources.several_tags import refuse_several_names
from recallwatch.sources.tag_columns import any_tag_sql, other_tags
from recallwatch.sources.values import class_values, code_sql
from recallwatch.sql import literal
from recallwatch.tallies.batch import Layout
from recallwatch.tallies.classes import (
    BOOLEANS,
    PLACEHOLDERS,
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
from recallwatch.tallies.schema import ABSTAINED, BAD, NEGATIVE
from recallwatch.tallies.tags import DECISION_TAGS, LABEL_TAGS


def count_labels(binding: ClassifierBinding) -> dict[str, int]:
    if tags := binding.tags.get("label"):
        return tags.counts(binding.workspace, binding.labels, "label", binding.label_name)
    cure = f"Set {binding.workspace.setting('labels.label')} to the column that holds the true class"
    return class_values(binding.workspace, binding.labels, "label", binding.label_name, cure)


def count_decisions(binding: ClassifierBinding, labels: Collection[str]) -> dict[str, int]:
    """Empty where no decision is logged."""
    if not binding.decision_name:
        return {}
    monitor = binding.monitor
    known = [*labels, *monitor.declared_classes, *monitor.predictions.abstain]
    known += [*BOOLEANS, *filter(None, [monitor.predictions.positive, monitor.labels.negative])]
    if tags := binding.tags.get("decision"):
        return tags.counts(binding.workspace, binding.predictions, "decision", binding.decision_name)
    cure = (
        f'Set {binding.workspace.setting("predictions.decision")} to the column of decisions, or to "" if there is none'
    )
    return class_values(binding.workspace, binding.predictions, "decision", binding.decision_name, cure, known)


def find_classes(binding: ClassifierBinding, labels: Mapping[str, int], learned: Mapping[str, str]) -> Classes:
    """`learned` gives the negative class that an earlier run found for a positive one."""
    monitor, given = binding.monitor, binding.monitor.labels
    if binding.tags:
        classes = replace(declared_classes(monitor.declared_classes, {}, binding.label_name), multilabel=True)
        left_out = [*(PLACEHOLDERS if given.ignore is None else given.ignore), given.negative or ""]
        return replace(classes, other_tags=tuple(other_tags(classes, labels, left_out, binding.label_name)))
    if monitor.declared_classes:
        if "task" not in monitor.model_fields_set:
            refuse_several_names(Classes(monitor.declared_classes, binary=False), labels, binding.label_name)
        classes = declared_classes(monitor.declared_classes, labels, binding.label_name)
        if given.missing == "negative" and classes.code(given.negative or "") < 0:
            raise InputError(f"labels.negative is {given.negative!r}. Set it to one of {listing(classes.names)}.")
        new = _new_class_names(binding, classes, labels)
        answered = _answered_among(binding, new, labels)
        return replace(classes, names=(*classes.names, *answered)).with_new(set(new) - set(answered))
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


def _answered_among(binding: ClassifierBinding, undeclared: Sequence[str], labels: Collection[str]) -> list[str]:
    """Those that the model is seen to answer: it has learned them since they were declared, or had them before."""
    given = binding.monitor.predictions
    if not undeclared or given.scores:
        return []
    decided = set(map(spelling, without(count_decisions(binding, labels), given.abstain)))
    return sorted(name for name in undeclared if spelling(name) in decided)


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


def refuse_bad_amounts(binding: ClassifierBinding) -> None:
    """A negative amount would take away from what was missed. A missing one is counted as a fault of its day."""
    if not (name := binding.monitor.predictions.amount):
        return
    n, example = binding.workspace.row(
        f"SELECT count(*), min(amount) FROM ({binding.predictions}) WHERE amount < 0 OR isinf(amount)"
    )
    if n:
        raise InputError(
            f"Column {name!r} is negative or infinite in {n:,} of the rows, with values such as {example:g}. "
            f"{binding.workspace.setting('predictions.amount')} is what a miss would lose, which is 0 or more. "
            "Leave refunds out, or take abs() of them, in a view or query."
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
    columns = {name: name for name in bound if name not in (*binding.ids.columns, *binding.inputs.values())}
    if binding.inputs:
        columns[DRAW] = binding.draw
    if monitor.predictions.abstain and not binding.decision_name:
        abstain, decision = (binding.workspace.setting(f"predictions.{key}") for key in ("abstain", "decision"))
        raise InputError(f"{abstain} names decisions, but no column holds any. Set {decision} to that column.")
    if binding.tags:
        columns |= _coded_tags(binding, classes, labels, decisions)
    else:
        columns["label"] = code_sql("label", label_codes(classes, labels, monitor.labels.ignore or ()))
    if binding.decision_name and not binding.tags:
        flag, setting = monitor.predictions.positive, binding.workspace.setting("predictions.positive")
        codes = decision_codes(classes, decisions, binding.decision_name, flag, setting, monitor.predictions.abstain)
        columns["decision"] = code_sql("decision", codes)
        if classes.binary and monitor.predictions.confidence:
            if {"0", "1", "2"} <= set(map(spelling, decisions)):  # which would pass for two classes and a stray
                raise InputError("predictions.confidence needs the classes that are decided between. Set classes.")
            kind, is_single = monitor.predictions.score_type, binding.single_precision
            columns["score_0"] = positive_score_sql("score_0", columns["decision"], kind, single_precision=is_single)
    n_scores, has_ids = len(binding.score_names), bool(binding.ids.names)
    layout = Layout(
        monitor, classes, slices, n_scores, binding.single_precision, has_ids, binding.horizon.as_of, label_weights
    )
    return select(binding, layout, columns)


def _coded_tags(
    binding: ClassifierBinding, classes: Classes, labels: Mapping[str, int], decisions: Mapping[str, int]
) -> dict[str, str]:
    """A label of nothing but placeholders is bad, and so is a decision that names none of the model's tags."""
    monitor, ignore = binding.monitor, binding.monitor.labels.ignore
    undeclared = {value: n for value, n in labels.items() if classes.code(value) == BAD}
    placeholders = set(undeclared) - set(without(undeclared, PLACEHOLDERS if ignore is None else ignore))
    marks = binding.tags["label"].marks("label", classes, labels, dict.fromkeys(placeholders, BAD))
    columns = {LABEL_TAGS: marks, "label": any_tag_sql(marks)}
    if tags := binding.tags.get("decision"):
        answers = without(decisions, monitor.predictions.abstain)
        others = other_tags(classes, answers, [monitor.labels.negative or ""], binding.decision_name or "")
        unread = dict.fromkeys(others, BAD) | dict.fromkeys(set(decisions) - set(answers), ABSTAINED)
        marks = tags.marks("decision", classes, decisions, unread)
        columns |= {DECISION_TAGS: marks, "decision": any_tag_sql(marks)}
    return columns
