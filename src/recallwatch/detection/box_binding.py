"""A detector's predicted and true boxes as two queries with fixed column names."""

from dataclasses import dataclass, replace
from typing import Self

from recallwatch.config import VERSION_SEGMENT, Monitor
from recallwatch.detection.box_columns import IS_BOX, BoxTable
from recallwatch.errors import InputError
from recallwatch.sources.binding import (
    Binding,
    bind_clock,
    bind_segments,
    existing_labels,
    find_segments,
    optional_column,
    score_role,
)
from recallwatch.sources.clock import Horizon
from recallwatch.sources.ids import bind_ids, find_ids
from recallwatch.sources.opening import open_source
from recallwatch.sources.tables import select_sql
from recallwatch.sources.workspace import Workspace
from recallwatch.sql import identifier
from recallwatch.tallies.batch import segment_columns

_DEFAULT_ID = ("image_id",)


@dataclass(frozen=True, kw_only=True)
class BoxBinding(Binding):
    """`predictions` has a row for each detection and for each image with none, and `labels` for each true box and for
    each image annotated as empty.

    Both select `class` and the box. `predictions` also selects `score`, and `box_position`, which orders equal scores
    as COCO does. If an images table gives the time, a detection's own is `box_at`. `labels` also selects `crowd`, and
    its `label` is true.
    """

    # The two sides of `predictions`. Without an images table they are the same.
    images: str
    detections: str
    has_order: bool  # the detections' source has one, so `box_position` means something
    predicted_boxes: BoxTable
    true_boxes: BoxTable

    @property
    def can_skip_rows(self) -> bool:
        """A filter on the time of images cannot skip detections that are in another table."""
        return super().can_skip_rows and not self.monitor.images

    def joined(self, predictions: str = "true", labels: str = "true") -> str:
        """The prediction rows, and under them the label rows of their images, each with its image's `at`."""
        left, ids = f"(FROM ({self.predictions}) WHERE {predictions})", self.ids.listed
        times = f'SELECT {ids}, min("at") AS "at" FROM ({self.images}) WHERE {predictions} GROUP BY {ids}, '
        right = f"FROM ({times}{self.clock.quarter_hour}) JOIN (FROM ({self.labels}) WHERE {labels}) USING ({ids})"
        return f"(FROM {left} UNION ALL BY NAME {right})"

    def without_images_before(self, micros: int | None) -> Self:
        """With None, every image is left out."""
        kept = "false" if micros is None else f"coalesce({self.clock.micros} >= {micros}, true)"
        predictions, images = (f"FROM ({query}) WHERE {kept}" for query in (self.predictions, self.images))
        return replace(self, predictions=predictions, images=images)


def bind_boxes(workspace: Workspace, monitor: Monitor, horizon: Horizon) -> BoxBinding:
    given, labelled = monitor.predictions, monitor.labels
    predicted, true = open_source(workspace, given, "predictions"), open_source(workspace, labelled, "labels")
    side, source = ("images", monitor.images) if monitor.images else ("predictions", given)
    images = open_source(workspace, source, side) if monitor.images else predicted

    id_names = find_ids(images, source, side, given, _DEFAULT_ID)
    box_id_names = find_ids(predicted, given, "predictions", given, _DEFAULT_ID)
    true_id_names = find_ids(true, labelled, "labels", given, _DEFAULT_ID)
    time = images.require(source.time or given.time, f"{side}.time", "time")
    box_time = predicted.find(given.time, "time") if monitor.images else None
    box_version = optional_column(predicted, given, "predictions.version", "text")
    # Segments describe images, since a missed box has no detection to take its slice from.
    segments = find_segments(images, monitor, images.find(given.version, "text") if given.version else None)
    score = predicted.require(given.score, "predictions.score", score_role(given.score_type))
    predicted_boxes = BoxTable(predicted, "predictions", given, monitor.box_format)
    true_boxes = BoxTable(true, "labels", labelled, monitor.box_format)
    label_time = optional_column(true, labelled, "labels.time", "time")
    crowd = optional_column(true, labelled, "labels.crowd", "label")
    for table in dict.fromkeys([images, predicted, true]):
        table.load()

    # A day's fingerprint is of these columns in this order, so a new one goes last.
    ids, image_ids, true_ids = bind_ids(images, id_names, true, true_id_names, (side, "labels"))
    clock, at = bind_clock(images, time, f"{side}.time", '"at"')
    of_image = image_ids | at | bind_segments(images, segments)
    of_box = predicted_boxes.sql() | {"score": predicted.number(score, "predictions.score")}
    if box_time:
        of_box["box_at"] = f"epoch_us({predicted.time(box_time, 'predictions.time')[0]})"
    prediction_columns = [*of_image, *of_box]
    position = predicted.row_number
    of_box["box_position"] = position or "0::TINYINT"

    version = segment_columns(segments).get(VERSION_SEGMENT)
    image_rows = detections = predictions = select_sql(of_image | of_box, predicted.relation)
    if monitor.images:
        _, same_ids, box_ids = bind_ids(images, id_names, predicted, box_id_names, ("images", "predictions"))
        if same_ids != image_ids:
            raise InputError("The ids of images, predictions and labels have different types. Give all the same.")
        if box_version:
            # Without a version for each image there are no slices, but shadow versions must still be noticed.
            version = version or "box_version"
            box_ids[version] = identifier(box_version)
        image_rows, detections = select_sql(of_image, images.relation), select_sql(box_ids | of_box, predicted.relation)
        predictions = _images_with_boxes(image_rows, list(of_image), detections, list(box_ids | of_box), ids.columns)

    of_truth = true_ids | true_boxes.sql() | {"crowd": true.flag(crowd, "labels.crowd") if crowd else "false"}
    label_clock = None
    if label_time:
        label_clock, label_at = bind_clock(true, label_time, "labels.time", "label_at")
        of_truth |= label_at
    # A row with neither a box nor a time only holds a place, as an outer join leaves one.
    label = f"CASE WHEN label_at IS NOT NULL OR {IS_BOX} THEN true END" if label_time else "true"
    truths = f"SELECT *, {label} AS label FROM ({select_sql(of_truth, true.relation)})"

    return BoxBinding(
        workspace=workspace,
        monitor=monitor,
        horizon=horizon,
        prediction_table=predicted,
        label_table=true,
        predictions=predictions,
        labels=existing_labels(true, truths, label_clock, horizon),
        prediction_columns=prediction_columns,
        label_columns=[*of_truth, "label"],
        ids=ids,
        time_name=time,
        clock=clock,
        label_clock=label_clock,
        segment_names=segments,
        version=version,
        single_precision=predicted.types[score] == "FLOAT",
        images=image_rows,
        detections=detections,
        has_order=bool(position),
        predicted_boxes=predicted_boxes,
        true_boxes=true_boxes,
    )


def _images_with_boxes(images: str, of_image: list[str], boxes: str, of_box: list[str], ids: list[str]) -> str:
    """Joined by id, and by version where both sides have one."""
    selected = [f"images.{name}" for name in of_image] + [f"boxes.{name}" for name in of_box if name not in of_image]
    on = [
        f"images.{name} = boxes.{name}"
        if name in ids
        else f"images.{name}::VARCHAR IS NOT DISTINCT FROM boxes.{name}::VARCHAR"
        for name in of_box
        if name in of_image
    ]
    return f"SELECT {', '.join(selected)} FROM ({images}) AS images LEFT JOIN ({boxes}) AS boxes ON {' AND '.join(on)}"
