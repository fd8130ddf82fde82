"""Whatever a decision tool is given, as a sample."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from recallwatch.analysis.file_sample import read_sample
from recallwatch.analysis.options import Options
from recallwatch.analysis.sample import Sample
from recallwatch.analysis.window import Window
from recallwatch.config.thresholds import DatedThreshold
from recallwatch.errors import InputError, listing, suggestion
from recallwatch.sources.tables import Wanted
from recallwatch.tallies.answers import answers
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.outputs import Decider
from recallwatch.tallies.schema import NEGATIVE, UNKNOWN
from recallwatch.tallies.tags import with_decisions


def load(
    data: Any,
    options: Options,
    extra: Mapping[str, Wanted] | None = None,
    *,
    shadows: bool = False,
    needs_output: bool = True,
) -> Sample:
    """On a monitor's window, a threshold among the options takes the place of the decisions that were made."""
    if not isinstance(data, Window):
        sample = read_sample(data, options, extra or {}, shadows=shadows, needs_output=needs_output)
    else:
        sample = data.with_options(options).with_negatives().sample(options.segments, extra or {}, shadows=shadows)
        if options.threshold is not None:
            sample = decided_at(sample, options.threshold, "--threshold")
    try:
        sample.monitor.check_costs(() if sample.classes.binary else sample.classes.answerable)
    except ValueError as error:
        raise InputError(f"{error}.") from None
    return sample


def decided_at(sample: Sample, threshold: float | Mapping[str, float], setting: str) -> Sample:
    """One threshold is for a binary model or for every tag. Classes that a table leaves out keep their own."""
    rows, classes = sample.rows, sample.classes
    is_table = isinstance(threshold, Mapping)
    if not sample.has_class_scores or not (classes.multilabel or classes.binary != is_table):
        wanted = "a score for each class" if is_table else "a binary model with scores"
        raise InputError(f"{setting} needs {wanted}. Leave it out.")
    given: Mapping[Any, float] = threshold if isinstance(threshold, Mapping) else {None: threshold}
    given = {chosen_class(classes, name): value for name, value in given.items()}
    for value in given.values():
        if not np.isfinite(value) or (rows.score_type == "probability" and not 0 <= value <= 1):
            raise InputError(f"{setting} {value:g} is outside the range of {rows.score_type} scores. Correct it.")
    kept = [dated for dated in sample.monitor.threshold if is_table and dated.class_ not in given]
    added = [DatedThreshold.model_validate({"value": value, "class": name}) for name, value in given.items()]
    decided = decided_by_scores(
        replace(sample, monitor=sample.monitor.model_copy(update={"threshold": (*kept, *added)}))
    )
    faults = dict(sample.faults)
    if "logged" in sample.columns and classes.multilabel:
        faults["n_disagreements"] = rows.decision != decided.rows.decision
    elif "logged" in sample.columns:
        logged = sample.columns["logged"].fill_null(UNKNOWN).to_numpy()
        faults["n_disagreements"] = answers(logged, decided.rows.decision, np.False_).faults["n_disagreements"]
    return replace(decided, faults=faults)


def decided_by_scores(sample: Sample) -> Sample:
    """With the decisions that its scores and its monitor's thresholds give."""
    rows, decider = sample.rows, Decider(sample.monitor, sample.rows.day, sample.single_precision)
    if not rows.tags:
        return replace(sample, rows=replace(rows, decision=decider.implied(rows.scores)))
    decisions = [decider.implied([score], tag) for tag, score in zip(sample.classes.names, rows.scores, strict=True)]
    return replace(sample, rows=with_decisions(rows, decisions))


def require_scores(sample: Sample, purpose: str) -> None:
    if not sample.has_class_scores:
        raise InputError(f"{purpose} needs scores: one column for a binary model, or one for each class. Name them.")


def chosen_class(classes: Classes, name: object) -> str | None:
    """The class that --class names. None if it is left out, or names a binary model's positive class."""
    if name is None:
        return None
    if (code := classes.code(str(name))) < 0:
        raise InputError(
            f"There is no class {str(name)!r}.{suggestion(str(name), classes.names)} Classes: {listing(classes.names)}."
        )
    if classes.binary and code == NEGATIVE:
        raise InputError(f"--class {name} is the negative class, and the figures are the positive one's. Leave it out.")
    return None if classes.binary else classes.names[code]
