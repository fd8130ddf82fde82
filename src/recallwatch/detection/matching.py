"""COCO's greedy matching of detections to true boxes, for every image, class and IoU threshold at once.

A group is one class on one image. Boxes are arrays of four rows: x, y, width and height.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from recallwatch.arrays import Floats, Integers, Mask

COCO_IOUS = np.linspace(0.5, 0.95, 10)
AT_50, AT_75 = 0, 5  # positions among those
_PAIRS_AT_ONCE = 100_000
_NEARLY_ONE = 1 - 1e-10  # rounding can leave the IoU of equal boxes under 1

Bits = NDArray[np.uint16]  # bit i is set where something holds at threshold i


@dataclass(frozen=True)
class Candidates:
    """The pairs of a detection and a true box of one group that overlap enough at some threshold."""

    n_detections: int
    group: Integers
    detection: Integers
    truth: Integers
    iou: Floats
    reached: Bits
    crowd: Mask  # by true box


def run_starts(group: Integers) -> Integers:
    """Where each run of equal values begins. None may be negative."""
    return np.flatnonzero(np.diff(group, prepend=-1))


def places(group: Integers) -> Integers:
    """Each element's position in its run of equal values."""
    index = np.arange(len(group))
    return index - np.maximum.accumulate(np.where(np.diff(group, prepend=group[:1]) != 0, index, 0))


def find_candidates(
    group: Integers, boxes: Floats, true_group: Integers, true_boxes: Floats, crowd: Mask, thresholds: Floats
) -> Candidates:
    """Detections come in order of group, and within one from the top score down. True boxes come in any order."""
    thresholds = np.minimum(thresholds, _NEARLY_ONE)
    parts = []
    for detection, truth in _pairs(group, true_group):
        iou = _iou(boxes.take(detection, axis=1), true_boxes.take(truth, axis=1), crowd[truth])
        close = iou >= thresholds.min()
        parts.append((detection[close], truth[close], iou[close]))
    detection, truth, iou = map(np.concatenate, zip(*parts, strict=True))
    reached = np.zeros(len(iou), np.uint16)
    for bit, threshold in enumerate(thresholds):
        reached[iou >= threshold] |= 1 << bit
    return Candidates(len(group), group[detection], detection, truth, iou, reached, crowd)


def _pairs(group: Integers, true_group: Integers) -> Iterator[tuple[Integers, Integers]]:
    """Every detection with every true box of its group, in pieces, since crowded images multiply."""
    order = np.argsort(true_group, kind="stable")
    first, last = (true_group[order].searchsorted(group, side) for side in ("left", "right"))
    counts = last - first
    cuts = np.cumsum(counts).searchsorted(np.arange(_PAIRS_AT_ONCE, counts.sum(), _PAIRS_AT_ONCE))
    for start, end in pairwise([0, *cuts, len(group)]):
        detection = np.repeat(np.arange(start, end), counts[start:end])
        yield detection, order[first[detection] + places(detection)]


def _iou(boxes: Floats, true_boxes: Floats, crowd: Mask) -> Floats:
    """In pycocotools' order of operations, so that an overlap exactly at a threshold falls on the same side."""
    with np.errstate(all="ignore"):  # boxes with no area give NaN, which reaches no threshold
        ends = np.minimum(boxes[:2] + boxes[2:], true_boxes[:2] + true_boxes[2:])
        width, height = np.maximum(ends - np.maximum(boxes[:2], true_boxes[:2]), 0)
        shared, area = width * height, boxes[2] * boxes[3]
        iou: Floats = shared / np.where(crowd, area, area + true_boxes[2] * true_boxes[3] - shared)
    return iou


def match(pairs: Candidates, left_out: Mask) -> tuple[Bits, Bits]:
    """For each detection, where it is a hit, and where it is ignored because its true box is `left_out`.

    Each detection in turn takes the free box that it overlaps most, the later one in a tie, and one that is left out
    only if there is no other. A crowd is always free.
    """
    by_preference = np.lexsort((-pairs.truth, -pairs.iou, left_out[pairs.truth], pairs.detection))
    # Groups share no box, so step n can try the nth pair of every group.
    step = places(pairs.group[by_preference])
    order = by_preference[np.argsort(step, kind="stable")]
    detection, truth, won = pairs.detection[order], pairs.truth[order], pairs.reached[order]
    matched, taken = np.zeros(pairs.n_detections, np.uint16), np.zeros(len(left_out), np.uint16)
    single = ~pairs.crowd[truth]
    for start, end in pairwise([0, *np.cumsum(np.bincount(step))]):
        now = slice(start, end)
        won[now] &= ~(matched[detection[now]] | taken[truth[now]])
        matched[detection[now]] |= won[now]
        taken[truth[now]] |= won[now] * single[now]
    ignored = np.zeros_like(matched)
    np.bitwise_or.at(ignored, detection, won * left_out[truth])
    return matched & ~ignored, ignored


def by_threshold(bits: Bits, n_thresholds: int) -> Integers:
    """Zeros and ones, with a row for each threshold."""
    return ((bits >> np.arange(n_thresholds, dtype=np.uint16)[:, None]) & 1).astype(np.int8)
