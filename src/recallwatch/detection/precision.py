"""COCO's average precision: the best precision at or beyond each of 101 levels of recall, averaged."""

import numpy as np

from recallwatch.tallies.rows import Floats, Integers

_RECALL_LEVELS = np.linspace(0, 1, 101)


def running_totals(values: Integers, group: Integers) -> Integers:
    """Cumulative sums along the last axis that start again with each group. Groups are in order."""
    totals = values.astype(np.int64)
    starts = np.flatnonzero(np.diff(group, prepend=-1))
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
    opens = np.diff(group, prepend=-1) != 0
    present, row = group[opens], np.cumsum(opens) - 1
    judged = rank - running_totals(ignored, group) if ignored.any() else np.broadcast_to(rank, hits.shape)
    for area, own, found, n in zip(areas, hits, running_totals(hits, group), judged, strict=True):
        held = np.flatnonzero(own != 0)
        tp = found[held]
        recall = tp / n_true[group[held]]
        # Some of COCO's levels lie a rounding error above their hundredth, which then does not reach them.
        level = (recall * 100 + 1e-9).astype(np.intp)
        level -= _RECALL_LEVELS[level] > recall
        best = np.zeros((len(present), len(_RECALL_LEVELS)))
        np.maximum.at(best.reshape(-1), row[held] * len(_RECALL_LEVELS) + level, tp / n[held])
        area[present] += np.maximum.accumulate(best[:, ::-1], axis=1).mean(axis=1)
    return areas
