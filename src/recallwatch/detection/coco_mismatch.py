"""Refusing detections that do not speak of the ground truth's images, categories or coordinates.

They would score near zero, as if the model were at fault. A poor model is never refused: it takes another reading of
the same detections under which they fit far better.
"""

import numpy as np
import polars as pl

from recallwatch.detection.boxes import BOX, xywh
from recallwatch.detection.coco_files import Truth
from recallwatch.detection.matching import find_candidates
from recallwatch.errors import InputError, listing

_SAMPLED_IMAGES, _DETECTIONS_AN_IMAGE = 200, 50
_SAME_OBJECT_IOU, _CLOSE_FIT_IOU = 0.5, 0.7  # a box in another format often reaches the first by chance
# Another reading must fit this many true boxes, and this share of them, and so many times more than the plain one.
_LEAST_FITS, _LEAST_SHARE_FITTED, _TIMES_BETTER = 3, 0.2, 4
# Most boxes that one id is given must be of a single category, and that must hold for this many boxes in all.
_LEAST_PURITY, _LEAST_BOXES_RENUMBERED = 0.6, 20
_LARGEST_FRACTION = 1.5  # a box in fractions of its image may stick out of it
_LEAST_PIXELS = 15  # true boxes that reach further are no such fractions

_X, _Y, _WIDTH, _HEIGHT = map(pl.col, BOX)
_OTHER_FORMATS = {
    "two corners, [x1, y1, x2, y2]": [_WIDTH - _X, _HEIGHT - _Y],
    "a centre and a size": [_X - _WIDTH / 2, _Y - _HEIGHT / 2],
}
_BBOX_CURE = "Write each bbox as the ground truth does: [left, top, width, height] in pixels."


def refuse_mismatch(known: Truth, detections: pl.DataFrame) -> None:
    if known.annotations.is_empty() or detections.is_empty():
        return
    _refuse_unknown(detections["image_id"], known.images, "images")
    _refuse_unknown(detections["category_id"], known.categories["id"], "categories")
    images = detections["image_id"].unique(maintain_order=True)
    images = images.filter(images.is_in(known.images.implode())).head(_SAMPLED_IMAGES)
    found = detections.filter(pl.col("image_id").is_in(images.implode())).sort("score", descending=True)
    found = found.group_by("image_id", maintain_order=True).head(_DETECTIONS_AN_IMAGE)
    true = known.annotations.filter(~pl.col("iscrowd"))
    _refuse_other_coordinates(true, found)
    _refuse_other_categories(_overlaps(true, found, _SAME_OBJECT_IOU), known.categories)


def _refuse_unknown(given: pl.Series, ids: pl.Series, name: str) -> None:
    if not given.is_in(ids.implode()).any():
        raise InputError(
            f"No detection has the {given.name} of one of the ground truth's {name}. Detections have "
            f"{listing(given.unique(maintain_order=True), 3)}, and {name} have {listing(ids, 3)}. "
            f"Give each detection the 'id' of its entry in {name!r}."
        )


def _refuse_other_coordinates(true: pl.DataFrame, found: pl.DataFrame) -> None:
    largest, largest_true = (np.nanmax(xywh(rows), initial=0) for rows in (found, true))
    if 0 < largest <= _LARGEST_FRACTION and largest_true > _LEAST_PIXELS:
        raise InputError(f"The detections' boxes are fractions of their images. {_BBOX_CURE}")
    n_true = len(true.join(found, on="image_id", how="semi"))
    needed = max(_LEAST_FITS, _LEAST_SHARE_FITTED * n_true, _TIMES_BETTER * _n_fitted(true, found))
    if needed > n_true:
        return
    for described, converted in _OTHER_FORMATS.items():
        if _n_fitted(true, found.with_columns(converted)) >= needed:
            raise InputError(f"The detections' boxes fit the true ones only if read as {described}. {_BBOX_CURE}")
    for step, direction in ((1, "lower"), (-1, "higher")):
        moved = (pl.col("image_id").cast(pl.Int64, strict=False) + step).cast(pl.String)
        if _n_fitted(true, found.with_columns(moved)) >= needed:
            raise InputError(
                f"Each detection's image_id is one {direction} than that of the image which it fits. "
                "Give each detection the 'id' of its entry in 'images'."
            )


def _refuse_other_categories(overlaps: pl.DataFrame, categories: pl.DataFrame) -> None:
    # Each true box is taken for its own category if any detection on it says so, and otherwise for the top one's.
    agrees = pl.col("given") == pl.col("actual")
    votes = overlaps.drop_nulls().sort(agrees, "score", descending=True).unique("true_row", keep="first")
    counts = votes.group_by("given", "actual").len("n").sort("n", "given", "actual", descending=[True, False, False])
    usual = counts.group_by("given", maintain_order=True).agg(pl.col("actual", "n").first(), total=pl.col("n").sum())
    # A model that confuses classes gives several ids to one category. Another numbering gives it one.
    renumbered = usual.filter(
        ~agrees, pl.col("n") >= _LEAST_PURITY * pl.col("total"), pl.col("actual").is_first_distinct()
    )
    if 2 * len(renumbered) <= len(usual):
        return
    steps = renumbered["actual"].cast(pl.Int64, strict=False) - renumbered["given"].cast(pl.Int64, strict=False)
    is_one_shift = len(steps) > 1 and steps.n_unique() == 1 and not steps.has_nulls()
    has_unknown_id = not renumbered["given"].is_in(categories["id"].implode()).all()
    if is_one_shift or has_unknown_id or renumbered["n"].sum() >= _LEAST_BOXES_RENUMBERED:
        names = dict(categories.iter_rows())
        examples = ", and ".join(
            f"those with {given} lie on boxes of {actual} ({names.get(actual) or 'no name'})"
            for given, actual in renumbered.select("given", "actual").head(2).iter_rows()
        )
        raise InputError(
            f"The detections' category_id is numbered differently from the ground truth's: {examples}. "
            "Give each detection the 'id' of its entry in 'categories', and not its position among the model's classes."
        )


def _n_fitted(true: pl.DataFrame, found: pl.DataFrame) -> int:
    return _overlaps(true, found, _CLOSE_FIT_IOU)["true_row"].n_unique()


def _overlaps(true: pl.DataFrame, found: pl.DataFrame, least_iou: float) -> pl.DataFrame:
    """Each pair of a true box and a detection that overlap, whatever their categories."""
    images = pl.Enum(found["image_id"].drop_nulls().unique())
    image = pl.col("image_id").cast(images, strict=False).to_physical().cast(pl.Int64).alias("image")
    true, found = (rows.with_columns(image).drop_nulls("image").sort("image") for rows in (true, found))
    no_crowd = np.zeros(len(true), bool)
    sides = found["image"].to_numpy(), xywh(found), true["image"].to_numpy(), xywh(true)
    pairs = find_candidates(*sides, no_crowd, np.array([least_iou]))
    detected = found.select("score", given="category_id").gather(pairs.detection)
    return detected.with_columns(actual=true["category_id"].gather(pairs.truth), true_row=pairs.truth)
