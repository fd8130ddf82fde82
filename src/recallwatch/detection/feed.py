"""What a run needs from a detector's sources."""

import json
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

from recallwatch.config import Monitor
from recallwatch.detection import ambiguity
from recallwatch.detection.classes import BACKGROUND, BoxClasses, find_box_classes
from recallwatch.detection.columns import BOX, IS_BOX
from recallwatch.detection.sources import BoxSources
from recallwatch.errors import listing
from recallwatch.quality.user_suite import WARNING
from recallwatch.sources.batches import Batch
from recallwatch.sources.clock import Horizon
from recallwatch.sources.feed import Folded, Job
from recallwatch.sources.model import reading
from recallwatch.sources.pull import Pull, find_slices
from recallwatch.sources.reader import Reader
from recallwatch.sources.survey import Side, prediction_days_labelled_on, survey
from recallwatch.sources.values import slice_sql
from recallwatch.tallies.batch import FoldBatch, Layout
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.ranks import Detail
from recallwatch.tallies.schema import BAD

log = logging.getLogger(__name__)

_TALLIED_SETTINGS: dict[str, bool | set[str]] = {
    **dict.fromkeys(["task", "timezone", "live_version", "iou", "max_detections"], True),
    "predictions": {"id", "score_type", "repeats"},
    "labels": {"id", "missing", "repeats"},
}
# Batches are sized by a row's scores. A detection, with its box, true boxes and outcomes, takes the room of this many.
_SCORES_IN_A_BOX = 10
_FIRST_DETECTION = "first detection"


@dataclass(frozen=True)
class DetectorJob:
    batch: Batch
    reader: Reader
    classes: BoxClasses
    fold_batch: FoldBatch
    detail: Detail

    def fold(self, connection: duckdb.DuckDBPyConnection) -> Folded:
        joined = self.reader.read(connection, self.batch)
        values = ["", *self.classes.codes]
        codes = np.array([BAD, *self.classes.codes.values()], np.int16)[joined["class"].fill_null(0).to_numpy()]
        strays = joined.filter(pl.Series(codes < 0), pl.col("class").is_not_null())
        notes = {
            day: [f"{WARNING}Boxes of unknown classes are left out: {listing(sorted(values[i] for i in found))}"]
            for day, found in strays.group_by(pl.col("day").cast(pl.Date)).agg(pl.col("class").unique()).iter_rows()
        }
        coded = joined.with_columns(pl.Series("class", codes))
        return Folded(self.fold_batch(coded, self.reader.layout, self.detail), notes)


class DetectorFeed:
    def __init__(self, sources: BoxSources, learned: Mapping[str, str] | None) -> None:
        self.sources, self.connection = sources, sources.connection
        monitor = sources.monitor
        self.monitor, self.horizon = monitor, sources.horizon
        self.timed = sources.label_clock is not None
        self.classes = find_box_classes(sources)
        ambiguity.refuse_mixed_units(sources)
        self.learned: Mapping[str, str] = learned or {}
        first = self._first_detection()
        earliest = int(self.learned[_FIRST_DETECTION]) if _FIRST_DETECTION in self.learned else first
        removed = earliest is not None and (first is None or first > earliest)
        if first is not None and not removed:
            self.learned = {_FIRST_DETECTION: str(first)}
        n_unknown = ambiguity.count_unknown_images(sources, old_ones_removed=removed)
        if removed and monitor.images:  # an image whose detections went to retention must not turn into misses
            sources.leave_out_images_before(first)
        found = survey(sources, lambda days: ambiguity.refuse_unclear_images(sources, days))
        ambiguity.refuse_unclear_annotations(sources, int(found.labels.days["n"].sum()))
        self.survey = replace(found, predictions=self._with_order(found.predictions), n_unknown_images=n_unknown)
        if n_unknown:
            where = sources.image_table.side
            log.warning(
                "%s: left out the boxes of images with no row in %s (%s)", monitor.name, where, f"{n_unknown:,}"
            )
        wait = monitor.labels.wait_days if monitor.labels.missing == "negative" else None
        self.settings = json.dumps(
            [monitor.model_dump(include=_TALLIED_SETTINGS), self.classes.chosen, list(sources.segments), wait]
        )

    def _first_detection(self) -> int | None:
        sources = self.sources
        query = f"SELECT min({sources.clock.micros}) FROM ({sources.predictions}) WHERE score IS NOT NULL"
        first: int | None = self.connection.sql(query).fetchall()[0][0]
        return first

    def _with_order(self, side: Side) -> Side:
        """Fingerprints that also change with the order of a day's rows, though not when all of them move."""
        sources = self.sources
        if not sources.has_order:
            return side
        periods = self.connection.sql(
            'SELECT epoch_us(min("at")) AS "at", ((sum(mark * box_position::HUGEINT) - min(box_position) * sum(mark)) '
            "% (1::BIGINT << 40))::BIGINT AS digest FROM (SELECT *, (hash(x, y) >> 48)::BIGINT AS mark "
            f"FROM ({sources.predictions}) WHERE score IS NOT NULL) GROUP BY {sources.clock.quarter_hour}"
        ).pl()
        orders = periods.group_by(sources.clock.dates(periods["at"])).agg(order=pl.col("digest").sum())
        days = side.days.join(orders, on="day", how="left", maintain_order="left")
        return replace(side, days=days.with_columns(pl.col("digest") + pl.col("order").fill_null(0)).drop("order"))

    def days_labelled_on(self, label_days: Collection[date]) -> set[date]:
        return prediction_days_labelled_on(self.sources, label_days)

    def jobs(
        self, days: Collection[date], memory: int, fold: FoldBatch, detail: Detail = Detail.USUAL
    ) -> Sequence[Job]:
        chosen = self.survey.predictions.days.filter(pl.col("day").is_in(list(days)))
        if chosen.is_empty():
            return []
        sources = self.sources
        columns = {  # detection.scenes says what they hold
            "box_at": "coalesce(box_at, 0)" if "box_at" in sources.prediction_columns else "0::TINYINT",
            "box_position": "coalesce(box_position, 0)",
            "is_true": "label IS NOT NULL",
            "is_box": f"{IS_BOX} OR isfinite(score) IS TRUE",
            "class": slice_sql("class", [None, *self.classes.codes]),
            **{name: name for name in [*BOX, "score", "crowd"]},
        }
        layout = Layout(
            self.monitor,
            Classes((*self.classes.names, BACKGROUND), binary=False),
            find_slices(sources, sources.images, chosen),
            n_scores=_SCORES_IN_A_BOX,
            single_precision=sources.single_precision,
            has_ids=True,
            as_of=self.horizon.as_of,
        )
        pull = Pull(sources, chosen, layout, columns, by_side=False)
        return [DetectorJob(batch, pull.reader, self.classes, fold, detail) for batch in pull.batches(memory)]

    def example_ids(self) -> tuple[str, str] | None:
        shown = f"concat_ws(', ', {', '.join(self.sources.ids)})"
        image, label = (
            self.connection.sql(f"SELECT min({shown}) FROM ({query}) WHERE id_0 IS NOT NULL").fetchall()[0][0]
            for query in (self.sources.images, self.sources.labels)
        )
        return None if label is None else (image, label)


@contextmanager
def open_detector(
    monitor: Monitor, horizon: Horizon, scratch: Path, memory: int, learned: Mapping[str, str] | None = None
) -> Iterator[DetectorFeed]:
    with reading(monitor, scratch, memory) as connection:
        yield DetectorFeed(BoxSources(connection, monitor, horizon, scratch, memory), learned)
