"""One file or frame as a sample, resolved by the same rules as a monitor's rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from recallwatch.analysis.columns import class_values, code_decisions, find_classes, numbers, slices, times
from recallwatch.analysis.frames import Input, computed, open_input
from recallwatch.analysis.options import Options, validated
from recallwatch.analysis.result import Result
from recallwatch.analysis.sample import Sample
from recallwatch.config import VERSION_SEGMENT, Monitor
from recallwatch.errors import InputError, listing
from recallwatch.files.relations import Role
from recallwatch.sources.model import outcome_sql
from recallwatch.tallies.batch import Layout, resolve
from recallwatch.tallies.classes import Classes

Extra = Mapping[str, tuple[str, Role | None]]  # more columns to carry: the option that names each, and its role


@dataclass(frozen=True)
class _Names:
    """The input's own spelling of each column that is used."""

    label: str | None
    outcomes: dict[str, str]
    scores: list[str]
    decision: str | None
    weight: str | None
    ids: list[str]
    time: str | None
    label_time: str | None
    segments: dict[str, str]
    extra: dict[str, str]


def read_sample(data: Any, options: Options, extra: Extra, *, needs_output: bool = True) -> Sample:
    """Without `needs_output`, the rows need no score or decision."""
    with open_input(data, options, options.timezone) as given:
        names = _find_names(given, options, extra, needs_output)
        frame = given.read()
    n_rows = len(frame)
    classes, coded = _code_classes(frame, names, options)
    coded |= {f"score_{i}": numbers(frame[name], "a score", options) for i, name in enumerate(names.scores)}
    if names.weight:
        coded["weight"] = numbers(frame[names.weight], "--weight", options).cast(pl.Float64)
    values: dict[str, Sequence[str | None]] = {}
    for i, (segment, name) in enumerate(names.segments.items()):
        values[segment], coded[f"segment_{i}"] = slices(frame[name])
    coded |= {f"source.{name}": frame[column] for name, column in names.extra.items()}
    joined = pl.DataFrame(coded | _keys_and_times(frame, names, options))
    if joined["day"].has_nulls():
        joined = joined.drop_nulls("day")
        if joined.is_empty():
            raise InputError(f"Column {names.time!r} holds no times. Set --time to a column that does.")

    single = any(frame[name].dtype == pl.Float32 for name in names.scores)
    monitor = _monitor_for(options)
    found = resolve(joined, Layout(monitor, classes, values, len(names.scores), single, bool(names.ids), date.max))
    kept = {name: name for name in found.frame.columns if name.startswith("source.")}
    kept |= ({"key": "key"} if names.ids else {}) | ({"logged": "decision"} if names.decision else {})
    origin = Result(n_rows=n_rows, n_undated=n_rows - len(joined), n_duplicates=len(joined) - len(found.rows))
    left_out = {"n_undated": "Rows with no time, left out", "n_duplicates": "Repeats of an id, counted once"}
    sample = Sample(
        found.rows,
        classes,
        monitor,
        pl.DataFrame({name: found.frame[column] for name, column in kept.items()}),
        found.faults,
        single,
        dated=bool(names.time),
        id_names=options.id,
        origin=origin,
        notes=tuple(f"{what}: {origin[name]:,}." for name, what in left_out.items() if origin[name]),
    )
    if needs_output:
        _refuse_misread(sample, names)
    return replace(sample, notes=(*sample.notes, *_threshold_notes(sample, options)))


def _find_names(given: Input, options: Options, extra: Extra, needs_output: bool) -> _Names:
    def find(name: str | None, setting: str, role: Role) -> str | None:
        return None if name is None else given.find(name, setting, role)

    outcomes = {name: given.find(column, "--outcomes", "label") for name, column in (options.outcomes or {}).items()}
    label = None if outcomes else given.find(options.label, "--label", "label")
    score, decision = options.score, options.decision
    if needs_output and not (score or decision or options.scores):
        score = "score" if given.has("score") and not options.declared_classes else None
        decision = "prediction" if given.has("prediction") and not (score and options.threshold is not None) else None
        if not (score or decision):
            raise InputError(
                f"Name the model's output with --score, --scores or --decision. "
                f"{given.title} has {listing(given.columns, 40)}."
            )
    scores = [given.find(column, "--scores", "number") for column in (options.scores or {}).values()]
    for column, setting in ((score, "--score"), (options.confidence, "--confidence")):
        scores += [given.find(column, setting, "number")] if column else []
    if options.threshold is not None and not scores:
        raise InputError("--threshold needs scores to apply to. Name their column with --score.")
    segments = {name: given.find(name, "--segment", "text") for name in options.segments}
    if options.version:
        segments[VERSION_SEGMENT] = given.find(options.version, "--version", "text")
    return _Names(
        label,
        outcomes,
        scores,
        find(decision, "--decision", "label"),
        find(options.weight, "--weight", "number"),
        [given.find(name, "--id", "id") for name in options.id],
        find(options.time, "--time", "time"),
        find(options.label_time, "--label-time", "time"),
        segments,
        {name: given.find(name, setting, role) for name, (setting, role) in extra.items()},
    )


def _code_classes(frame: pl.DataFrame, names: _Names, options: Options) -> tuple[Classes, dict[str, pl.Series]]:
    if names.label:
        column = frame[names.label]
    else:
        flags = pl.DataFrame([frame[name] for name in dict.fromkeys(names.outcomes.values())])
        column = computed(flags, lambda *_: outcome_sql(names.outcomes)).alias(", ".join(flags.columns))
    labels = class_values(column, "--label")
    decisions = class_values(frame[names.decision], "--decision") if names.decision else None
    classes = find_classes(
        options, labels, decisions or (None if names.scores else labels), has_score=bool(names.scores)
    )
    coded = {"label": labels.coded({value: classes.code(value) for value in labels.counts})}
    return classes, coded | ({"decision": code_decisions(decisions, classes, options.flag)} if decisions else {})


def _keys_and_times(frame: pl.DataFrame, names: _Names, options: Options) -> dict[str, pl.Series]:
    zero = pl.Series(np.zeros(len(frame), np.int8))
    found = {"key": pl.repeat(None, len(frame), dtype=pl.Int8, eager=True), "at": zero, "label_at": zero}
    found |= {"day": zero, "age": zero}
    if names.ids:
        ids = pl.DataFrame({str(i): frame[name] for i, name in enumerate(names.ids)})
        complete = pl.all_horizontal(pl.all().is_not_null())
        found["key"] = ids.select(pl.when(complete).then(ids.hash_rows())).to_series()
    if names.time:
        found["at"] = times(frame[names.time], options)
        found["day"] = found["at"].cast(pl.Date).to_physical()
    if names.label_time:
        found["label_at"] = times(frame[names.label_time], options)
        found["age"] = (found["label_at"].cast(pl.Date).to_physical() - found["day"]).fill_null(0)
    return found


def _monitor_for(options: Options) -> Monitor:
    if options.score_type == "probability" and not 0 <= (options.threshold or 0) <= 1:
        raise InputError(
            f"--threshold {options.threshold:g} is outside 0 to 1, but scores are probabilities. "
            "Correct it, or set --score-type."
        )
    predictions = {"score_type": options.score_type, "confidence": options.confidence, "decimal": options.decimal}
    given = {"name": "", "database": Path(), "threshold": options.threshold, "timezone": options.timezone}
    return validated(Monitor, given | {"predictions": predictions}).model_copy(update=options.settings())


def _refuse_misread(sample: Sample, names: _Names) -> None:
    """Metrics of the few rows that happen to fit a wrong option would look like an answer."""
    rows, n_out = sample.rows, np.count_nonzero(sample.faults.get("n_out_of_range", 0))
    if 2 * n_out > len(rows) and rows.score_type == "probability":
        raise InputError(
            f"{n_out:,} of {len(rows):,} rows have a score outside 0 to 1 in {listing(names.scores)}. If these are "
            "not probabilities, set score_type: --score-type logit, or --score-type rank for any other number."
        )
    if rows.decision.max() < 0:
        raise InputError(
            f"No row has a usable value in {listing([*names.scores, *filter(None, [names.decision])])}. "
            "Name the column that holds the model's output."
        )


def _threshold_notes(sample: Sample, options: Options) -> list[str]:
    n_differ = np.count_nonzero(sample.faults.get("n_disagreements", 0))
    if options.threshold is None or not n_differ:
        return []
    return [
        f"The logged decisions count, and {n_differ:,} of them differ from score >= {options.threshold:g}. "
        "Leave out --decision to see that threshold alone."
    ]
