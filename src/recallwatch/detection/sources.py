"""A detector's predicted and true boxes as two queries with fixed column names."""

from pathlib import Path

import duckdb

from recallwatch.config import VERSION_SEGMENT, Monitor
from recallwatch.detection.columns import IS_BOX, BoxTable, crowd_sql, position_sql
from recallwatch.errors import InputError, listing
from recallwatch.sources.clock import Clock, Horizon
from recallwatch.sources.ids import joinable
from recallwatch.sources.model import Sources, select_sql
from recallwatch.sources.tables import FITS_BIGINT, Table
from recallwatch.sql import identifier

_DEFAULT_ID = ("image_id",)


class BoxSources(Sources):
    """Stands in for a classifier's sources, so that boxes are surveyed and pulled by the same code.

    `predictions` has a row for each detection and for each image with none: `id_<i>`, `at`, `segment_<i>`, `class`,
    `score`, the box and `box_position`, which orders equal scores as COCO does. If an images table gives the time, a
    detection's own is `box_at`. `labels` has a row for each true box and for each image annotated as empty: `id_<i>`,
    `class`, the box, `crowd`, `label_at`, and `label`, which is true. `images` and `detections` are the two sides of
    `predictions`; without an images table they are the same.
    """

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, monitor: Monitor, horizon: Horizon, scratch: Path, memory: int
    ) -> None:
        self.connection, self.monitor, self.horizon, self.scratch = connection, monitor, horizon, scratch
        self.memory, self.paired_by_row, self.extra = memory, False, {}
        given = monitor.predictions
        self.prediction_table = predicted = Table(connection, monitor, "predictions", given, scratch)
        self.label_table = true = Table(connection, monitor, "labels", monitor.labels, scratch)
        images = Table(connection, monitor, "images", monitor.images, scratch) if monitor.images else predicted
        self.image_table = images
        tables = list(dict.fromkeys([images, predicted, true]))

        self.id_names = {table.side: self._id_names(table) for table in tables}
        time = (monitor.images and monitor.images.time) or given.time
        self.time_name = images.require(time, f"{images.side}.time", "time")
        box_time = predicted.find(given.time, "time") if monitor.images else None
        self.version_name = predicted.optional("version", "text")
        self.segment_columns = self._find_segments()
        score = predicted.require(given.score, "predictions.score", "number")
        self.predicted_boxes, self.true_boxes = BoxTable(predicted, given), BoxTable(true, monitor.labels)
        label_time, crowd = true.optional("time", "time"), true.optional("crowd", "label")
        for table in tables:
            table.load(table.roles)

        image_ids, true_ids = self._ids_with(true)
        self.ids = list(image_ids)
        self.segments = {name: f"segment_{i}" for i, name in enumerate(self.segment_columns)}
        self.single_precision = predicted.types[score] == "FLOAT"
        at, time_type = images.time(self.time_name, f"{images.side}.time")
        self.clock = Clock('"at"', time_type, monitor.timezone)
        of_image = image_ids | {'"at"': at}
        of_image |= {self.segments[name]: images.segment(column) for name, column in self.segment_columns.items()}
        of_box = self.predicted_boxes.sql() | {"score": predicted.number(score, "predictions.score")}
        if box_time:
            of_box["box_at"] = f"epoch_us({predicted.time(box_time, 'predictions.time')[0]})"
        self.prediction_columns = [*of_image, *of_box]
        position = position_sql(predicted)
        self.has_order, of_box["box_position"] = bool(position), position or "0::TINYINT"
        self.version = self.segments.get(VERSION_SEGMENT)
        if monitor.images:
            self._join_to_images(of_image, of_box)
        else:
            self.images = self.detections = self.predictions = select_sql(of_image | of_box, predicted.relation)

        of_truth = true_ids | self.true_boxes.sql() | {"crowd": crowd_sql(true, crowd)}
        self.label_clock = None
        if label_time:
            of_truth["label_at"], time_type = true.time(label_time, "labels.time")
            self.label_clock = Clock("label_at", time_type, monitor.timezone)
        # A row with neither a box nor a time only holds a place, as an outer join leaves one.
        label = f"CASE WHEN label_at IS NOT NULL OR {IS_BOX} THEN true END" if label_time else "true"
        self.label_columns = [*of_truth, "label"]
        truths = select_sql(of_truth, true.relation)
        self.labels = f"FROM (SELECT *, {label} AS label FROM ({truths})) WHERE {self.label_exists}"

    def joined(self, predictions: str = "true", labels: str = "true") -> str:
        """The prediction rows, and under them the label rows of their images, each with its image's `at`."""
        left, ids = f"(FROM ({self.predictions}) WHERE {predictions})", ", ".join(self.ids)
        times = f'SELECT {ids}, min("at") AS "at" FROM ({self.images}) WHERE {predictions} GROUP BY {ids}, '
        right = f"FROM ({times}{self.clock.quarter_hour}) JOIN (FROM ({self.labels}) WHERE {labels}) USING ({ids})"
        return f"(FROM {left} UNION ALL BY NAME {right})"

    def leave_out_images_before(self, micros: int | None) -> None:
        """With None, every image is left out."""
        kept = "false" if micros is None else f"coalesce({self.clock.micros} >= {micros}, true)"
        self.predictions, self.images = (f"FROM ({query}) WHERE {kept}" for query in (self.predictions, self.images))

    def _join_to_images(self, of_image: dict[str, str], of_box: dict[str, str]) -> None:
        image_ids, box_ids = self._ids_with(self.prediction_table)
        if any(of_image[name] != sql for name, sql in image_ids.items()):
            raise InputError("The ids of images, predictions and labels have different types. Give all the same.")
        if self.version_name:
            # Without a version for each image there are no slices, but shadow versions must still be noticed.
            self.version = self.version or "box_version"
            box_ids[self.version] = identifier(self.version_name)
        self.images = select_sql(of_image, self.image_table.relation)
        self.detections = select_sql(box_ids | of_box, self.prediction_table.relation)
        shared = ", ".join(f"images.{name}" for name in of_image)
        own = ", ".join(f"boxes.{name}" for name in box_ids | of_box if name not in of_image)
        on = [f"images.{name} = boxes.{name}" for name in self.ids]
        if self.version_name and self.version in of_image:
            on.append(f"images.{self.version}::VARCHAR IS NOT DISTINCT FROM boxes.{self.version}::VARCHAR")
        self.predictions = (
            f"SELECT {shared}, {own} FROM ({self.images}) AS images "
            f"LEFT JOIN ({self.detections}) AS boxes ON {' AND '.join(on)}"
        )

    def _id_names(self, table: Table) -> list[str]:
        """A table that names no id follows the predictions, if it has those columns."""
        given = self.monitor.predictions
        names = given.id if given.is_set("id") else _DEFAULT_ID
        if table.source.is_set("id"):
            names = table.source.id
        elif not all(map(table.find, names)):
            names = names if table is self.prediction_table or names[1:] else _DEFAULT_ID
        return [table.require(name, f"{table.side}.id", "id") for name in names]

    def _ids_with(self, other: Table) -> tuple[dict[str, str], dict[str, str]]:
        """SQL for the id columns of the images and of another table, such that they compare as meant."""
        images = self.image_table
        ours, theirs = self.id_names[images.side], self.id_names[other.side]
        if len(ours) != len(theirs):
            raise InputError(
                f"{images.side}.id names {listing(ours)} but {other.side}.id names {listing(theirs)}. "
                "List the same number of columns on both sides, in matching order."
            )
        left, right, types = zip(
            *(joinable(images, a, other, b) for a, b in zip(ours, theirs, strict=True)), strict=True
        )
        self.has_integer_id = types[0] in FITS_BIGINT
        return {f"id_{i}": sql for i, sql in enumerate(left)}, {f"id_{i}": sql for i, sql in enumerate(right)}

    def _find_segments(self) -> dict[str, str]:
        """Segments describe images, since a missed box has no detection to take its slice from."""
        monitor, images = self.monitor, self.image_table
        name = monitor.predictions.version
        version = name and images.find(name, "text")
        if monitor.live_version and not version:
            images.require(name, "predictions.version, which live_version needs for each image,")
        named = [name for name in monitor.segments if not (version and name == VERSION_SEGMENT)]
        segments = {name: images.require(name, "segments", "text") for name in named}
        return segments | ({VERSION_SEGMENT: version} if version else {})
