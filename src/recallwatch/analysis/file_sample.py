"""One file or frame as a sample. Its options make a monitor, so it is read and resolved exactly as a monitor's rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from recallwatch.analysis.options import Options, validated
from recallwatch.analysis.result import Result
from recallwatch.analysis.sample import Sample, sample_of
from recallwatch.analysis.wording import flag_rule
from recallwatch.config import Monitor
from recallwatch.config.command_line import OPTION_OF_SETTING, SETTING_OF_OPTION
from recallwatch.config.files import FileFormat
from recallwatch.config.load import DEFAULT_MEMORY
from recallwatch.errors import InputError, listing
from recallwatch.labelling.unstored import weights_and_findings
from recallwatch.sources.batches import Batch
from recallwatch.sources.classifier_binding import ClassifierBinding, bind_labelled_rows
from recallwatch.sources.classifier_values import (
    count_decisions,
    count_labels,
    find_classes,
    refuse_bad_amounts,
    refuse_chances_as_weights,
    select_coded,
)
from recallwatch.sources.opening import open_data
from recallwatch.sources.several_tags import SeveralTags, refuse_several_names, single_names
from recallwatch.sources.tables import Table, Wanted
from recallwatch.sources.tag_columns import NO_TAG, bind_lists
from recallwatch.sources.values import find_slices
from recallwatch.sources.workspace import open_workspace
from recallwatch.tallies.batch import Layout, Resolved, resolve, strata_of
from recallwatch.tallies.classes import (
    PLACEHOLDERS,
    Classes,
    class_names,
    declared_classes,
    is_boolean,
    spelling,
    spelling_counts,
    without,
)

# A monitor uses a column that merely has the default name. A file's is used only when an option names it.
_USED_ONLY_IF_NAMED = ("time", "label_time", "version", "decision")
_LEFT_OUT = {"n_undated": "Rows with no time, left out", "n_duplicates": "Repeats of an id, counted once"}


def read_sample(
    data: Any, options: Options, extra: Mapping[str, Wanted], *, shadows: bool = False, needs_output: bool = True
) -> Sample:
    """`shadows` keeps every version. Without `needs_output`, the rows need no score or decision."""
    with _opened(data, options, options.timezone) as table:
        named = _with_output(table, options) if needs_output else options
        try:
            binding, classes, labels, decisions = _bound(table, named, extra)
        except SeveralTags:
            named = named.model_copy(update={"task": "multilabel"})
            binding, classes, labels, decisions = _bound(table, named, extra)
        (n_rows,) = table.workspace.row(f"SELECT count(*) FROM {table.relation}")
        selection = select_coded(binding, classes, labels, decisions, find_slices(binding, binding.predictions))
        dated = binding.joined(f"isfinite({binding.clock.column})" if binding.time_name else "true")
        every_row = Batch((), n_rows, None, rows=f"SELECT {selection.of_joined} FROM {dated}")
        joined = selection.reader.read(table.workspace.connection, every_row)
    if joined.is_empty():
        raise InputError(f"Column {binding.time_name!r} holds no times. Set --time to a column that does.")
    found = resolve(joined, selection.reader.layout)
    sample, live = _weighed_sample(found, selection.reader.layout, binding), found.live
    origin = Result(n_rows=n_rows, n_undated=n_rows - len(joined), n_duplicates=len(joined) - len(sample.rows))
    sample = replace(sample if shadows or live is None else sample.where(live), origin=origin)
    if needs_output:
        _refuse_misread(sample, binding)
    notes = [f"{what}: {origin[name]:,}." for name, what in _LEFT_OUT.items() if origin[name]]
    return sample.noting(*notes, *_threshold_notes(sample, options))


def _bound(
    table: Table, options: Options, extra: Mapping[str, Wanted]
) -> tuple[ClassifierBinding, Classes, Mapping[str, int], Mapping[str, int]]:
    """With its classes, and the counts of its labels and decisions."""
    if options.task == "multilabel" and not options.declared_classes:
        options = options.model_copy(update={"classes": _tags_in(table, options)})
    binding = bind_labelled_rows(table, _monitor_for(options), extra)
    if not table.workspace.row(f"SELECT count(*) FROM (FROM {table.relation} LIMIT 1)")[0]:
        raise InputError(f"{table.title} has no rows. Give one that has some.")
    refuse_chances_as_weights(binding)
    refuse_bad_amounts(binding)
    labels = count_labels(binding)
    decisions = count_decisions(binding, labels)
    classes = _find_classes(binding, options, labels, decisions)
    if isinstance(options.threshold, float) and not (classes.binary or classes.multilabel):
        raise InputError(
            "--threshold is for a binary model, and this one has several classes. Give --thresholds CLASS=T instead."
        )
    return binding, classes, labels, decisions


def _tags_in(table: Table, options: Options) -> tuple[str, ...]:
    """Every tag that the lists of labels and of decisions hold."""
    settings = {"labels.label": options.label, "predictions.decision": options.decision}
    columns = [table.require(name, setting, "label") for setting, name in settings.items() if name]
    table.load()
    found, aliases = [], {spelling(value): name for value, name in (options.aliases or {}).items()}
    for column in columns:
        counts = bind_lists(table, column, (), options.negative).counts_in(table, column)
        counts = {aliases.get(spelling(value), value): n for value, n in counts.items()}
        found.append(without(counts, [*NO_TAG, *options.abstain, *(options.ignore or ()), options.negative or ""]))
    return tuple(class_names(found[0], found[-1], PLACEHOLDERS if options.ignore is None else ()))


def columns_of(data: Any, format: FileFormat) -> list[str]:
    with _opened(data, format, "UTC") as table:
        return list(table.columns)


def read_columns(data: Any, wanted: Mapping[str, Wanted], format: FileFormat) -> pl.DataFrame:
    with _opened(data, format, "UTC") as table:
        return table.read(wanted)


@contextmanager
def _opened(data: Any, format: FileFormat, timezone: str) -> Iterator[Table]:
    with open_workspace(None, DEFAULT_MEMORY, timezone, options=OPTION_OF_SETTING) as workspace:
        workspace.leave_no_room_for_batches()
        yield open_data(workspace, data, format)
        workspace.confirm_unchanged()


def _weighed_sample(found: Resolved, layout: Layout, binding: ClassifierBinding) -> Sample:
    """A file cannot say which labels are still to come, so all its days count as final."""
    weights, findings = weights_and_findings([strata_of(found, layout)], layout.monitor, layout.classes)
    return replace(sample_of(found, replace(layout, label_weights=weights), binding), labelling=findings)


def _with_output(table: Table, options: Options) -> Options:
    """With no output named, columns called `score` and `prediction` are used."""
    if not (options.score or options.decision or options.scores or options.decisions):
        score = "score" if table.has("score") and not options.declared_classes else None
        decision = "prediction" if table.has("prediction") and not (score and options.threshold is not None) else None
        if not (score or decision):
            raise InputError(
                f"Name the model's output with --score, --scores or --decision. "
                f"{table.title} has {listing(table.columns, 40)}."
            )
        options = options.model_copy(update={"score": score, "decision": decision})
    if options.threshold is not None and not (options.score or options.scores):
        raise InputError("--threshold needs scores to apply to. Name their column with --score.")
    return options


def _monitor_for(options: Options) -> Monitor:
    if options.score_type == "probability" and isinstance(options.threshold, float) and not 0 <= options.threshold <= 1:
        raise InputError(
            f"--threshold {options.threshold:g} is outside 0 to 1, but scores are probabilities. "
            "Correct it, or set --score-type."
        )
    given = {key: getattr(options, key) for key in options.model_fields_set & set(SETTING_OF_OPTION)}
    given = dict.fromkeys(_USED_ONLY_IF_NAMED, "") | {
        key: value for key, value in given.items() if value not in (None, ()) or key == "ignore"
    }
    if not given.keys() & {"score", "scores", "confidence"}:
        given["score"] = ""
    settings: dict[str, Any] = {"name": "", "database": Path(), "predictions": {}, "labels": {}}
    for key, value in given.items():
        section, _, name = SETTING_OF_OPTION[key].rpartition(".")
        (settings[section] if section else settings)[name] = value
    if options.decisions and not options.task:
        settings["task"] = "multilabel"
    return validated(Monitor, settings).model_copy(update=options.settings())


def _find_classes(
    binding: ClassifierBinding, options: Options, labels: Mapping[str, int], decisions: Mapping[str, int]
) -> Classes:
    """Unlike a monitor, a file need not declare the classes of a multiclass model that has no score for each."""
    if binding.monitor.declared_classes:
        return find_classes(binding, labels, {})
    if not options.task:
        refuse_several_names(single_names(labels), labels, binding.label_name)
    every_label = labels
    labels, decisions = without(labels, options.ignore or ()), without(decisions, options.abstain)
    has_one_score = bool(binding.score_names) and not options.confidence
    if not (has_one_score or _says_binary(options, labels, decisions or labels)):
        names = class_names(labels, decisions, placeholders=PLACEHOLDERS if options.ignore is None else ())
        if len(names) == 1:
            return Classes(tuple(names), binary=False)
        return declared_classes(names, labels, binding.label_name)
    if options.positive is None and options.negative is None and not _is_mostly_boolean(labels):
        raise InputError(
            f"Column {binding.label_name!r} holds {listing(sorted(labels))}, not 0/1, true/false or yes/no. Set "
            "--positive to the class that the model looks for. For several classes, use --scores CLASS=COLUMN, or "
            "--decision with --confidence."
        )
    return find_classes(binding, every_label, {})


def _says_binary(options: Options, labels: Mapping[str, int], decisions: Mapping[str, int]) -> bool:
    """Other values beside 0 and 1 are strays, unless both columns use one or the classes count on to 2."""
    if options.model_fields_set & {"positive", "negative", "flag"}:
        return True
    true, decided = (
        {word for word in spelling_counts(values) if not is_boolean(word)} for values in (labels, decisions)
    )
    if true & decided or "2" in true | decided:
        return False
    return any(_is_mostly_boolean(values) for values in (labels, decisions) if spelling_counts(values))


def _is_mostly_boolean(values: Mapping[str, int]) -> bool:
    counts = spelling_counts(values)
    return 2 * sum(n for word, n in counts.items() if is_boolean(word)) >= counts.total()


def _refuse_misread(sample: Sample, binding: ClassifierBinding) -> None:
    """Metrics of the few rows that happen to fit a wrong option would look like an answer."""
    rows, n_out = sample.rows, np.count_nonzero(sample.faults.get("n_out_of_range", 0))
    if 2 * n_out > len(rows) and rows.score_type == "probability":
        raise InputError(
            f"{n_out:,} of {len(rows):,} rows have a score outside 0 to 1 in {listing(binding.score_names)}. If these "
            "are not probabilities, set score_type: --score-type logit, or --score-type rank for any other number."
        )
    if rows.decision.max() < 0 and not sample.monitor.predictions.abstain:
        raise InputError(
            f"No row has a usable value in {listing([*binding.score_names, *filter(None, [binding.decision_name])])}. "
            "Name the column that holds the model's output."
        )


def _threshold_notes(sample: Sample, options: Options) -> list[str]:
    n_differ = np.count_nonzero(sample.faults.get("n_disagreements", 0))
    if options.threshold is None or not n_differ:
        return []
    rule = "what the thresholds give"
    if isinstance(options.threshold, float):
        rule = flag_rule("score", options.threshold, sample.monitor.predictions)
    return [
        f"The logged decisions count, and {n_differ:,} of them differ from {rule}. "
        "Leave out --decision to see that threshold alone."
    ]
