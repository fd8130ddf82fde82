"""Surveying a detector's sources, and the jobs that fold them."""

import json
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import duckdb
import numpy as np
import polars as pl

from recallwatch.config import Monitor
from recallwatch.detection import ambiguity
from recallwatch.detection.box_binding import BoxBinding, bind_boxes
from recallwatch.detection.box_classes import BACKGROUND, BoxClasses, find_box_classes
from recallwatch.detection.box_columns import IS_BOX
from recallwatch.detection.boxes import BOX
from recallwatch.detection.fold import fold_boxes
from recallwatch.errors import listing
from recallwatch.quality.user_suite import WARNING
from recallwatch.sources.batches import Batch
from recallwatch.sources.clock import Horizon
from recallwatch.sources.feed import Feed, Folded, Job
from recallwatch.sources.pull import Pull
from recallwatch.sources.reader import Reader, select
from recallwatch.sources.survey import Side, survey
from recallwatch.sources.values import find_slices, position_sql
from recallwatch.sources.workspace import Workspace
from recallwatch.sql import statement
from recallwatch.tallies.batch import Layout
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.label_weights import NO_WEIGHTS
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

    def fold(self, connection: duckdb.DuckDBPyConnection) -> Folded:
        joined = self.reader.read(connection, self.batch)
        values = ["", *self.classes.codes]
        codes = np.array([BAD, *self.classes.codes.values()], np.int16)[joined["class"].fill_null(0).to_numpy()]
        strays = joined.filter(pl.Series(codes < 0), pl.col("class").is_not_null())
        notes = {
            day: [f"{WARNING}Boxes of unknown classes are left out: {listing(sorted(values[i] for i in found))}"]
            for day, found in strays.group_by(pl.col("day").cast(pl.Date)).agg(pl.col("class").unique()).iter_rows()
        }
        return Folded(fold_boxes(joined.with_columns(pl.Series("class", codes)), self.reader.layout), notes)


@dataclass(frozen=True)
class DetectorFeed(Feed):
    binding: BoxBinding
    classes: BoxClasses

    def stage(
        self, days: Collection[date], detail: Detail = Detail.USUAL, label_weights: pl.DataFrame = NO_WEIGHTS
    ) -> Sequence[Job]:
        """`detail` makes no difference, since a detector's ranks only draw curves. Nor has it label weights."""
        binding, chosen = self.binding, self.surveyed(days)
        if chosen.is_empty():
            return []
        columns = {  # detection.scenes says what they hold
            "box_at": "coalesce(box_at, 0)" if "box_at" in binding.prediction_columns else "0::TINYINT",
            "box_position": "coalesce(box_position, 0)",
            "is_true": "label IS NOT NULL",
            "is_box": f"{IS_BOX} OR isfinite(score) IS TRUE",
            "class": position_sql("class", list(self.classes.codes)),
            **{name: name for name in [*BOX, "score", "crowd"]},
        }
        layout = Layout(
            self.monitor,
            Classes((*self.classes.names, BACKGROUND), binary=False),
            find_slices(binding, binding.images, binding.clock.within(chosen["day"])),
            n_scores=1,
            single_precision=binding.single_precision,
            has_ids=True,
            as_of=self.horizon.as_of,
        )
        selection = select(binding, layout, columns)
        batches = Pull(binding, chosen, selection, _SCORES_IN_A_BOX, by_side=False).batches()
        return [DetectorJob(batch, selection.reader, self.classes) for batch in batches]


def survey_detector(
    workspace: Workspace, monitor: Monitor, horizon: Horizon, learned: Mapping[str, str]
) -> DetectorFeed:
    binding = bind_boxes(workspace, monitor, horizon)
    classes = find_box_classes(binding)
    ambiguity.refuse_mixed_units(binding)
    (first,) = workspace.row(f"SELECT min({binding.clock.micros}) FROM ({binding.predictions}) WHERE score IS NOT NULL")
    earliest = int(learned[_FIRST_DETECTION]) if _FIRST_DETECTION in learned else first
    old_ones_removed = earliest is not None and (first is None or first > earliest)
    if first is not None and not old_ones_removed:
        learned = {_FIRST_DETECTION: str(first)}
    n_unknown = ambiguity.count_unknown_images(binding, old_ones_removed=old_ones_removed)
    if n_unknown:
        where = "images" if monitor.images else "predictions"
        log.warning("%s: left out the boxes of images with no row in %s (%s)", monitor.name, where, f"{n_unknown:,}")
    if old_ones_removed and monitor.images:  # an image whose detections went to retention must not turn into misses
        binding = binding.without_images_before(first)
    found = survey(binding, before_joining=partial(ambiguity.refuse_unclear_images, binding))
    ambiguity.refuse_unclear_annotations(binding, int(found.labels.days["n"].sum()))
    found = replace(found, predictions=_with_order(binding, found.predictions), n_unknown_images=n_unknown)
    wait = monitor.labels.wait_days if monitor.labels.missing == "negative" else None
    settings = [monitor.model_dump(include=_TALLIED_SETTINGS), classes.chosen, list(binding.segments), wait]
    return DetectorFeed(binding, found, json.dumps(settings), learned, classes)


def _with_order(binding: BoxBinding, side: Side) -> Side:
    """Fingerprints that also change with the order of a day's rows, though not when all of them move."""
    if not binding.has_order:
        return side
    query = statement("box_order", predictions=binding.predictions, period=binding.clock.quarter_hour)
    periods = binding.workspace.frame(query)
    orders = periods.group_by(binding.clock.dates(periods["at"])).agg(order=pl.col("digest").sum())
    days = side.days.join(orders, on="day", how="left", maintain_order="left")
    return replace(side, days=days.with_columns(pl.col("digest") + pl.col("order").fill_null(0)).drop("order"))
