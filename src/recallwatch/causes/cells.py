"""Cells of the tallies as rows to search. They have one column each, but are of every row and of every stored day."""

import numpy as np
import polars as pl

from recallwatch.causes.drawing import COLUMN
from recallwatch.causes.question import Metric, Question
from recallwatch.tallies.schema import BIN_MIDDLES, NO_SCORE, POSITIVE, UNKNOWN


def cell_rows(cells: pl.DataFrame, segment: str | None, metric: Metric, question: Question) -> pl.DataFrame:
    """From the `arrivals` tally, or for coverage from `bins`."""
    monitor, name = question.monitor, pl.col("class")
    if question.class_ is not None:
        cells = cells.filter(name == question.class_)
    else:  # recall is summed over any classes, whereas rows and top scores are under no class
        is_of_rows = metric == "coverage" or (metric == "calibration" and monitor.kind != "multilabel")
        is_summed = not is_of_rows and cells["class"].count() > 0
        cells = cells.filter(name.is_not_null() if is_summed else name.is_null())
    scores = np.log(BIN_MIDDLES / (1 - BIN_MIDDLES)) if monitor.predictions.score_type == "logit" else BIN_MIDDLES
    has_score = (pl.col("bin") != NO_SCORE) & monitor.has_probabilities
    return _of_segment(cells, segment, question).select(
        *("day", "class", "flagged", "n", "weight", f"^{COLUMN}.*$"),
        age=pl.col("age") if "age" in cells else 0,
        positive="actual",
        score=pl.when(has_score).then(pl.lit(pl.Series(scores)).gather(pl.col("bin"))),
        squared_weight="n" if metric == "coverage" else "weight_sq",
    )


def confusion_rows(confusion: pl.DataFrame, segment: str | None, question: Question) -> pl.DataFrame:
    return _of_segment(confusion, segment, question).with_columns(
        age=0,
        positive=pl.when(pl.col("actual").is_null()).then(UNKNOWN).otherwise(POSITIVE),
        squared_weight=pl.col("weight") ** 2 / pl.col("n").clip(1),
    )


def _of_segment(tally: pl.DataFrame, segment: str | None, question: Question) -> pl.DataFrame:
    if segment is None:
        return tally.filter(pl.col("segment").is_null())
    column, live = question.monitor.column_of(segment), question.monitor.live_version
    tally = tally.filter(segment=segment)
    if live and column == question.monitor.predictions.version:  # shadows have tallies here too
        tally = tally.filter(pl.col("segment_value").is_in(live))
    return tally.rename({"segment_value": COLUMN + column})
