"""Whatever a decision tool is given, as a sample."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from recallwatch.analysis.file_sample import read_sample
from recallwatch.analysis.options import Options
from recallwatch.analysis.sample import Sample
from recallwatch.analysis.window import Window
from recallwatch.config.monitor import DatedThreshold
from recallwatch.errors import InputError, listing, suggestion
from recallwatch.sources.tables import Wanted
from recallwatch.tallies.answers import answers
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.rows import implied_decisions
from recallwatch.tallies.schema import NEGATIVE, UNKNOWN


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
        return read_sample(data, options, extra or {}, shadows=shadows, needs_output=needs_output)
    sample = data.with_options(options).with_negatives().sample(options.segments, extra or {}, shadows=shadows)
    return sample if options.threshold is None else decided_at(sample, options.threshold, "--threshold")


def decided_at(sample: Sample, threshold: float, setting: str) -> Sample:
    rows = sample.rows
    if not (sample.classes.binary and rows.scores):
        raise InputError(f"{setting} needs a binary model with scores. Leave it out.")
    if not np.isfinite(threshold) or (rows.score_type == "probability" and not 0 <= threshold <= 1):
        raise InputError(f"{setting} {threshold:g} is outside the range of {rows.score_type} scores. Correct it.")
    decision = implied_decisions(rows.scores, threshold, single_precision=sample.single_precision)
    monitor = sample.monitor.model_copy(update={"threshold": (DatedThreshold(value=threshold),)})
    faults = dict(sample.faults)
    if "logged" in sample.columns:
        logged = sample.columns["logged"].fill_null(UNKNOWN).to_numpy()
        faults["n_disagreements"] = answers(logged, decision, np.False_).faults["n_disagreements"]
    return replace(sample, rows=replace(rows, decision=decision), monitor=monitor, faults=faults)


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
