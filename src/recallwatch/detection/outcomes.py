"""Matching each scene's boxes, which turns them into a binary model's rows.

A detection is a scored row, positive if it is a hit. A missed box is a positive with no score. A detection that is
neither right nor wrong, since it lies on a crowd, is over the cap or has no annotation yet, is unlabelled.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from recallwatch.arrays import Integers
from recallwatch.config import Monitor
from recallwatch.detection.boxes import xywh
from recallwatch.detection.matching import COCO_IOUS, Bits, find_candidates, match, places
from recallwatch.detection.scenes import Scenes
from recallwatch.tallies.rows import Revisions
from recallwatch.tallies.schema import POSITIVE, UNKNOWN

CONFIGURED = len(COCO_IOUS)  # the position of the monitor's own threshold, after COCO's
N_IOUS = CONFIGURED + 1


@dataclass(frozen=True)
class Outcomes:
    """One entry for each detection, in the order given, and after them one for each box that is or was missed."""

    image: Integers
    class_: Integers
    label: Integers
    age: Integers
    revisions: Revisions
    # The detections that the latest annotation judged, and how at each threshold.
    judged: Integers
    hit: Bits
    ignored: Bits


def find_outcomes(batch: Scenes, detections: pl.DataFrame, monitor: Monitor, n_classes: int) -> Outcomes:
    """`detections` are those of the batch that have no fault."""
    image, class_ = (detections[name].to_numpy().astype(np.int64) for name in ("image", "class"))
    of_scene, since = (batch.scenes[name].to_numpy().astype(np.int64) for name in ("image", "age"))
    is_latest, until = batch.scenes["until"].is_null().to_numpy(), batch.scenes["until"].fill_null(0).to_numpy()

    capped = np.flatnonzero(places(image * n_classes + class_) < monitor.max_detections)
    first, last = (image[capped].searchsorted(of_scene, side) for side in ("left", "right"))
    scene = np.repeat(np.arange(len(of_scene)), last - first)
    row = capped[first[scene] + places(scene)]
    group, crowd = scene * n_classes + class_[row], batch.truths["crowd"].to_numpy()
    true_group = batch.truths["scene"].to_numpy().astype(np.int64) * n_classes + batch.truths["class"].to_numpy()
    thresholds = np.append(COCO_IOUS, monitor.iou)
    pairs = find_candidates(
        group, xywh(detections).take(row, axis=1), true_group, xywh(batch.truths), crowd, thresholds
    )
    hit, ignored = match(pairs, crowd)
    label = np.where(ignored >> CONFIGURED, UNKNOWN, (hit >> CONFIGURED).astype(np.int8))

    groups, n_true = np.unique(true_group[~crowd], return_counts=True)
    n_found = np.bincount(groups.searchsorted(group[label == POSITIVE]), minlength=len(groups))
    missed_scene, missed_class = np.divmod(np.repeat(groups, n_true - n_found), n_classes)

    judged = is_latest[scene]
    n_rows = len(image) + len(missed_scene)
    all_rows = np.concatenate([row, np.arange(len(image), n_rows)])
    scene, label = np.append(scene, missed_scene), np.append(label, np.full(len(missed_scene), POSITIVE, np.int8))
    now = is_latest[scene]
    labels, ages = np.full(n_rows, UNKNOWN, np.int8), np.zeros(n_rows, np.int32)
    labels[all_rows[now]], ages[all_rows[now]] = label[now], since[scene[now]]
    revisions = Revisions(all_rows[~now], label[~now], since[scene[~now]], until[scene[~now]])
    return Outcomes(
        np.append(image, of_scene[missed_scene]),
        np.append(class_, missed_class),
        labels,
        ages,
        revisions,
        row[judged],
        hit[judged],
        ignored[judged],
    )
