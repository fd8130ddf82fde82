"""The rows that an alert's model missed, for someone to look at."""

from pathlib import Path

import numpy as np
import polars as pl

from recallwatch.analysis.overwriting import check_list_of_rows
from recallwatch.analysis.result import Result
from recallwatch.analysis.sample import Sample
from recallwatch.analysis.window import Window
from recallwatch.config import VERSION_SEGMENT
from recallwatch.report.frames import write_frame
from recallwatch.sources.tables import Wanted
from recallwatch.tallies.schema import POSITIVE


def export_missed(window: Window, alert: Result, path: Path) -> Result:
    """The positives that were not flagged in the alert's slice; with several classes, the rows not given their own.

    `predicted` is null where the model abstained.
    """
    check_list_of_rows(path, window)
    monitor = window.monitor
    segments = dict.fromkeys([*monitor.segments, *filter(None, [alert.segment])])
    carried = [*window.id_names(), monitor.predictions.time]
    batches = window.batches(
        list(segments), dict.fromkeys(carried, Wanted("predictions.id")), shadows=alert.segment == VERSION_SEGMENT
    )
    rows = pl.concat(_missed(batch, alert, carried) for batch in batches).sort("day", *carried)
    write_frame(rows, path)
    return Result(path=str(path), rows=len(rows))


def _missed(batch: Sample, alert: Result, carried: list[str]) -> pl.DataFrame:
    rows, classes = batch.rows, batch.classes
    keep = (rows.label >= 0) & (rows.label != rows.decision)
    if classes.multilabel:
        of_tags = (own for tag, own in batch.by_class() if alert["class"] in (None, tag))
        keep = np.any([(own.label == POSITIVE) & (own.decision != POSITIVE) for own in of_tags], axis=0)
    elif classes.binary or alert["class"] is not None:
        keep &= rows.label == (POSITIVE if classes.binary else classes.code(alert["class"]))
    if alert.segment is not None:
        slices = rows.segments[alert.segment]
        keep &= np.array([value == alert.segment_value for value in slices.values])[slices.codes]
    missed = batch.where(keep)
    rows = missed.rows
    scores = ["score"] if len(rows.scores) == 1 else [f"score_{name}" for name in classes.answerable]
    added = {
        "day": pl.Series(rows.day).cast(pl.Date),
        "actual": missed.named("label"),
        "predicted": missed.named("decision"),
        **{name: pl.Series(score).fill_nan(None) for name, score in zip(scores, rows.scores, strict=False)},
        **missed.slices(),
    }
    own = {name: missed.source(name) for name in carried}
    return pl.DataFrame(own | {name: column for name, column in added.items() if name not in own})
