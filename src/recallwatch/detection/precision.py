"""COCO's average precision: the best precision at or beyond each of 101 levels of recall, averaged."""

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.detection.matching import run_starts

_RECALL_LEVELS = np.linspace(0, 1, 101)


def by_rank(group: Integers, scores: Floats) -> Integers:
    """The order by group and then from the top score down. Equal scores stay in the order given."""
    keys = pl.DataFrame({"group": group, "score": 0 - scores})
    return keys.select(pl.arg_sort_by("group", "score", maintain_order=True)).to_series().to_numpy().astype(np.intp)


def running_totals(values: Integers | Mask, group: Integers) -> Integers:
    """Cumulative sums along the last axis that start again with each group. Groups are in order."""
    totals = values.astype(np.int64)
    starts = run_starts(group)
    if len(starts) > 1:
        totals[..., starts[1:]] -= np.add.reduceat(totals, starts, axis=-1)[..., :-1]
    return np.cumsum(totals, axis=-1, out=totals)


def average_precisions(group: Integers, rank: Integers, hits: Integers, ignored: Integers, n_true: Integers) -> Floats:
    """An array over (IoU threshold, group), NaN for a group with no true boxes.

    Each column of `hits` and `ignored` counts one detection or a short run of them, in order of group and then from
    the top score down. `rank` counts the group's detections up to the end of that run, so a run in which all are
    wrong at every threshold needs no column.
    """
    areas = np.tile(np.where(n_true > 0, 0.0, np.nan), (len(hits), 1))
    if not len(group):
        return areas
    starts = run_starts(group)
    sizes, present = np.diff(starts, append=len(group)), group[starts]
    needed = _hits_needed(np.maximum(n_true[present], 1)[:, None])
    for area, own, skipped in zip(areas, hits, ignored, strict=True):
        found = np.cumsum(own, dtype=np.int64)
        before = found[starts] - own[starts]
        judged = np.maximum(rank - running_totals(skipped, group), 1) if skipped.any() else rank
        precision = (found - before.repeat(sizes)) / judged
        reached = needed <= (found[starts + sizes - 1] - before)[:, None]
        first_at = np.maximum(found.searchsorted((before[:, None] + needed)[reached]), starts.repeat(reached.sum(1)))
        best = np.zeros(needed.shape)
        best[reached] = np.maximum.reduceat(precision, first_at)
        area[present] += np.maximum.accumulate(best[:, ::-1], axis=1).mean(axis=1)
    return areas


def _hits_needed(n_true: Integers) -> Integers:
    """For each level. Some of COCO's lie a rounding error above their hundredth, which then does not reach them."""
    needed: Integers = -(-n_true * np.arange(len(_RECALL_LEVELS)) // 100)
    return needed + (needed / n_true < _RECALL_LEVELS)
