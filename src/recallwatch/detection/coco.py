"""COCO's twelve numbers for a file of detections."""

from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from pydantic import ValidationError

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.config.files import FileFormat
from recallwatch.detection.boxes import is_sound, xywh
from recallwatch.detection.coco_files import Truth, read_detections, read_truth
from recallwatch.detection.coco_mismatch import refuse_mismatch
from recallwatch.detection.matching import AT_50, AT_75, COCO_IOUS, by_threshold, find_candidates, match, places
from recallwatch.detection.precision import average_precisions, by_rank, running_totals
from recallwatch.errors import InputError

# In square pixels. A box on a boundary belongs to both sizes.
SIZES = {"all": (0, 1e5**2), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e5**2)}
CAPS = (1, 10, 100)


@dataclass(frozen=True)
class _Boxes:
    row: Integers  # in the file
    image: Integers
    category: Integers
    group: Integers
    xywh: Floats

    def take(self, index: Integers) -> Self:
        return type(self)(*(getattr(self, field.name).take(index, axis=-1) for field in fields(self)))


def evaluate_coco(
    truth: str | PathLike[str], detections: str | PathLike[str], *, encoding: str = "utf-8"
) -> dict[str, Any]:
    """What pycocotools reports for boxes, with None where it has -1.

    Beside the twelve numbers are `classes`, with the average precision of each, and under `left_out` the counts of
    true boxes and of detections that could not be used, by fault.
    """
    try:
        format = FileFormat(encoding=encoding)
    except ValidationError:
        raise InputError(f"Unknown encoding {encoding!r}. Use a name such as 'utf-8', 'utf-16' or 'cp1252'.") from None
    known = read_truth(Path(truth), format)
    results = read_detections(Path(detections), format)
    refuse_mismatch(known, results)
    true, true_faults = _usable(known.annotations, known)
    found, faults = _usable(results, known)
    precision, recall, n_true = _evaluate(known, true, found, results["score"].to_numpy())
    classes = zip(known.categories.iter_rows(), n_true.tolist(), precision["all"].T, strict=True)
    return {
        **_precisions(precision["all"]),
        **{f"map_{size}": _mean(precision[size]) for size in SIZES if size != "all"},
        **{f"mar_{name}": _mean(values) for name, values in recall.items()},
        "n_images": len(known.images),
        "n_true_boxes": len(true.row),
        "n_detections": len(found.row),
        "left_out": {"true_boxes": true_faults, "detections": faults},
        "classes": [
            {"class": name or id, "category_id": id, "n_true_boxes": n, **_precisions(values)}
            for (id, name), n, values in classes
        ],
    }


def _usable(records: pl.DataFrame, known: Truth) -> tuple[_Boxes, dict[str, int]]:
    """The boxes with no fault, and how many there are with each. A box counts under its first fault."""
    image, category = (
        records[column].cast(pl.Enum(ids), strict=False).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        for column, ids in (("image_id", known.images), ("category_id", known.categories["id"]))
    )
    numbers = xywh(records)
    checks = {"unknown_images": image >= 0, "unknown_classes": category >= 0, "bad_boxes": is_sound(numbers)}
    if "score" in records.columns:
        checks["bad_scores"] = np.isfinite(records["score"].to_numpy())
    usable, faults = np.ones(len(records), bool), {}
    for fault, passed in checks.items():
        faults[fault] = int(np.count_nonzero(usable & ~passed))
        usable &= passed
    boxes = _Boxes(np.arange(len(records)), image, category, category * len(known.images) + image, numbers)
    return boxes.take(np.flatnonzero(usable)), faults


def _evaluate(
    known: Truth, true: _Boxes, found: _Boxes, scores: Floats
) -> tuple[dict[str, Floats], dict[str, Floats], Integers]:
    """Precision by size and recall by cap or size, each over (IoU threshold, class); and each class's true boxes."""
    n_classes = len(known.categories)
    found, place, ranking = _capped(found, scores[found.row])
    crowd, stated = (known.annotations[name].to_numpy()[true.row] for name in ("iscrowd", "area"))
    true_area = np.where(_within(stated, SIZES["all"]), stated, true.xywh[2] * true.xywh[3])
    area = found.xywh[2] * found.xywh[3]
    pairs = find_candidates(found.group, found.xywh, true.group, true.xywh, crowd, COCO_IOUS)
    category = found.category[ranking]
    precision, recall, counts = {}, dict[str, Floats](), {}
    for size, bounds in SIZES.items():
        left_out = crowd | ~_within(true_area, bounds)
        counts[size] = n_true = np.bincount(true.category[~left_out], minlength=n_classes)
        hit, ignore = match(pairs, left_out)
        # A detection of another size is not wrong, only ignored, unless it is a hit.
        inside, marked = _within(area, bounds), (hit | ignore) > 0
        ignore = np.where(inside, ignore, ~hit)
        columns = np.flatnonzero(marked[ranking])
        rank, chosen = running_totals((inside | marked)[ranking], category)[columns], ranking[columns]
        hits, ignored = (by_threshold(bits[chosen], len(COCO_IOUS)) for bits in (hit, ignore))
        precision[size] = average_precisions(category[columns], rank, hits, ignored, n_true)
        for name, cap in ({str(cap): cap for cap in CAPS} if size == "all" else {size: CAPS[-1]}).items():
            n_found = [np.bincount(category[columns], row, n_classes) for row in hits * (place[chosen] < cap)]
            recall[name] = np.array(n_found) / np.where(n_true > 0, n_true, np.nan)
    return precision, recall, counts["all"]


def _capped(found: _Boxes, scores: Floats) -> tuple[_Boxes, Integers, Integers]:
    """The top detections of each group in matching order, their places there, and the order that ranks each class."""
    order = by_rank(found.group, scores)
    place = places(found.group[order])
    kept = order[place < CAPS[-1]]
    return found.take(kept), place[place < CAPS[-1]], by_rank(found.category[kept], scores[kept])


def _within(area: Floats, bounds: tuple[float, float]) -> Mask:
    return (area >= bounds[0]) & (area <= bounds[1])


def _precisions(values: Floats) -> dict[str, float | None]:
    return {"map": _mean(values), "map_50": _mean(values[AT_50]), "map_75": _mean(values[AT_75])}


def _mean(values: Floats) -> float | None:
    defined = np.extract(~np.isnan(values), values)
    return float(defined.mean()) if len(defined) else None
