"""Whatever a decision tool is given, as a sample."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from recallwatch.analysis.options import Options
from recallwatch.analysis.reading import Extra, read_sample
from recallwatch.analysis.sample import Sample
from recallwatch.analysis.window import Window
from recallwatch.config.monitor import DatedThreshold
from recallwatch.errors import InputError
from recallwatch.tallies.rows import Rows, implied_decisions


def load(data: Any, options: Options, extra: Extra | None = None, *, shadows: bool = False) -> Sample:
    """On a monitor's window, a threshold among the options takes the place of the decisions that were made."""
    if not isinstance(data, Window):
        return read_sample(data, options, extra or {})
    sample = data.with_options(options).sample(options.segments, list(extra or {}), shadows=shadows)
    return sample if options.threshold is None else decided_at(sample, options.threshold, "--threshold")


def decided_at(sample: Sample, threshold: float, setting: str) -> Sample:
    rows = sample.rows
    if not (sample.classes.binary and rows.scores):
        raise InputError(f"{setting} needs a binary model with scores. Leave it out.")
    if not np.isfinite(threshold) or (rows.score_type == "probability" and not 0 <= threshold <= 1):
        raise InputError(f"{setting} {threshold:g} is outside the range of {rows.score_type} scores. Correct it.")
    decision = implied_decisions(rows.scores, threshold, single_precision=sample.single_precision)
    monitor = sample.monitor.model_copy(update={"threshold": (DatedThreshold(value=threshold),)})
    return replace(sample, rows=replace(rows, decision=decision), monitor=monitor)


def ranked_classes(sample: Sample, purpose: str) -> Iterator[tuple[str | None, Rows]]:
    """The rows of a binary model, or of each class against the rest."""
    if not has_class_scores(sample):
        raise InputError(f"{purpose} needs scores: one column for a binary model, or one for each class. Name them.")
    if sample.classes.binary:
        yield None, sample.rows
    else:
        yield from ((name, sample.rows.against_rest(code)) for code, name in enumerate(sample.classes.names))


def has_class_scores(sample: Sample) -> bool:
    return len(sample.rows.scores) > (0 if sample.classes.binary else 1)
