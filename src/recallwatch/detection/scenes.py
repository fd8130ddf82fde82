"""From a batch of source rows to each image's detections, and each annotation that the image has had.

A row has `key` (the image's id as 64 bits), `day`, `at`, `is_true`, `is_box`, `class` (a code, negative if unknown) and
the box. Predicted rows also have `score`, `box_at`, `box_position` and `segment_<i>`; true ones `crowd`, `label_at`
and `age`.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from recallwatch.arrays import Integers
from recallwatch.config import VERSION_SEGMENT
from recallwatch.detection.boxes import BOX, is_sound, xywh
from recallwatch.detection.matching import run_starts
from recallwatch.tallies.batch import Layout
from recallwatch.tallies.schema import as_number

_IMAGE = ["key", "day"]
_BEFORE_ALL = -(2**63)


@dataclass(frozen=True)
class Scenes:
    # One version's run on one image, in order of id: `key`, `day`, `segment_<i>`, and `n`, its rows.
    images: pl.DataFrame
    # In order of `image` (a position in `images`), then class, then from the top score down.
    detections: pl.DataFrame
    # A scene is an image with the annotation that it had from `age` until the age `until`, null for the latest:
    # `image`, `age`, `until`, `n_bad` (boxes left out), and `stated`, false where silence stands for an empty image.
    scenes: pl.DataFrame
    # The sound true boxes of each `scene`.
    truths: pl.DataFrame


def resolve_scenes(joined: pl.DataFrame, layout: Layout) -> Scenes:
    images, detections = _predicted(joined.filter(~pl.col("is_true")), layout)
    rows = joined.filter("is_true").select(
        *_IMAGE, "age", "is_box", "class", *BOX, "crowd", pl.col("label_at").fill_null(_BEFORE_ALL + 1)
    )
    states = rows.group_by(*_IMAGE, "age").agg(known_at=pl.col("label_at").max(), stated=True)
    labels = layout.monitor.labels
    if labels.missing == "negative":
        states = _with_silence(states, images, labels.wait_days or 0, as_number(layout.as_of))
    scenes = (
        images.select(_IMAGE)
        .with_row_index("image")
        .join(states, on=_IMAGE)
        .sort("image", "age")
        .with_columns(until=pl.when(pl.col("image") == pl.col("image").shift(-1)).then(pl.col("age").shift(-1)))
        .with_row_index("scene")
    )
    at, known_at = pl.col("label_at"), pl.col("known_at")
    truths = (
        scenes.select("scene", *_IMAGE, "known_at")
        .join(rows.filter("is_box"), on=_IMAGE)
        .filter(at == known_at if labels.repeats == "replace" else at <= known_at)
        .select("scene", "class", *BOX, "crowd")
        .unique()
        .sort(pl.all())  # rows have no order of their own, so content settles a tie between two overlaps
    )
    good = is_sound(xywh(truths)) & (truths["class"] >= 0).to_numpy() & truths["crowd"].is_not_null().to_numpy()
    n_bad = np.bincount(truths["scene"].to_numpy()[~good], minlength=len(scenes))
    return Scenes(images, detections, scenes.with_columns(n_bad=n_bad), truths.filter(good))


def _predicted(rows: pl.DataFrame, layout: Layout) -> tuple[pl.DataFrame, pl.DataFrame]:
    segments = layout.segment_columns
    identity = [*_IMAGE, *([segments[VERSION_SEGMENT]] if VERSION_SEGMENT in segments else [])]
    if rows["key"].has_nulls():  # with no id, a row is an image of its own
        rows = rows.with_columns(apart=pl.col("key").is_null().cum_sum() * pl.col("key").is_null())
        identity.append("apart")
    content = ["is_box", "class", "score", *BOX]
    order = [*identity, *content, "box_position"]
    rows = rows.select(*dict.fromkeys([*order, "at", "box_at", *segments.values()]))
    rows = rows.sort(order, descending=[name == "score" for name in order])
    rows = rows.with_columns(image=_changes(identity).cum_sum() - 1)
    if layout.monitor.predictions.repeats == "replace":
        for time in ("at", "box_at"):
            rows = rows.filter(rows[time].to_numpy() == _most(rows, time)[rows["image"].to_numpy()])
    images = rows.filter(_changes(["image"])).select(_IMAGE)
    images = images.with_columns(pl.Series(column, _most(rows, column)) for column in segments.values())
    detections = rows.filter(pl.col("is_box") & _changes(["image", *content]))
    ranking = ["image", "class", "score", "box_position"]
    detections = detections.select(*ranking, *BOX)
    if not detections.select(_changes(ranking[:-1]).all()).item():
        detections = detections.sort(ranking, descending=[name == "score" for name in ranking], maintain_order=True)
    n_detections = np.bincount(detections["image"].to_numpy(), minlength=len(images))
    return images.with_columns(n=np.maximum(n_detections, 1)), detections


def _changes(columns: list[str]) -> pl.Expr:
    """True for the first row, and for each that differs from the one before it."""
    differs = [pl.col(name).ne_missing(pl.col(name).shift()) for name in columns]
    return pl.any_horizontal(pl.int_range(pl.len()) == 0, *differs)


def _most(rows: pl.DataFrame, column: str) -> Integers:
    """Each image's highest value."""
    starts = run_starts(rows["image"].to_numpy().astype(np.int64))
    return np.maximum.reduceat(rows[column].to_numpy(), starts)


def _with_silence(states: pl.DataFrame, images: pl.DataFrame, wait: int, as_of: int) -> pl.DataFrame:
    """Once the wait is over, an image with no annotation is empty as of that age, until one says otherwise."""
    waited = images.filter(pl.col("day") <= as_of - wait).select(_IMAGE).unique()
    silent = waited.join(states.filter(pl.col("age") <= wait), on=_IMAGE, how="anti")
    return pl.concat([states, silent.with_columns(age=wait, known_at=_BEFORE_ALL, stated=False).cast(states.schema)])
