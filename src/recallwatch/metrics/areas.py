"""ROC AUC and average precision: the one definition, and its exact value for scores in memory.

Both are sums over the levels of a ranking, from the top score down. A level has a weight of `positives` and of
`negatives`; `tp` and `fp` are those weights down to and including it.

    ROC AUC           = 1 - sum(positives * (fp - negatives / 2)) / (all positives * all negatives)
    average precision = sum(positives * tp / (tp + fp)) / all positives

The first sum is the Mann-Whitney count of discordant pairs, in which a tie counts half. Both are as in scikit-learn.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from recallwatch.arrays import Floats, Mask
from recallwatch.tallies.sorted_scores import SortedScores

AREAS = ("roc_auc", "average_precision")  # the last axis of an array of areas

_LEVELS_AT_ONCE = 1 << 16  # which stay in the processor's cache
_TINY = np.finfo(float).tiny


class Areas(NamedTuple):
    roc_auc: float | None
    average_precision: float | None


def level_terms(
    positives: Floats, negatives: Floats | float, tp: Floats, fp: Floats, tied: Mask | None = None
) -> tuple[Floats, Floats]:
    """What each level adds to the two sums: its discordant pairs, and the precision at each of its positives.

    A level is one tied score, which is flagged all at once. Where `tied` is false it is a run of distinct scores
    instead, whose average positive is reached halfway through.
    """
    discordant = fp - negatives / 2
    discordant *= positives
    if tied is not None:
        unreached = np.where(tied, 0, 0.5)
        tp, fp = tp - unreached * positives, fp - unreached * negatives
    flagged = tp + fp
    precisions = np.divide(tp, np.maximum(flagged, _TINY, out=flagged), out=flagged)
    precisions *= positives
    return discordant, precisions


def areas_from(discordant: ArrayLike, precisions: ArrayLike, n_positive: ArrayLike, n_negative: ArrayLike) -> Floats:
    """[..., area] from the sums of `level_terms` and the weight of each side. NaN where undefined."""
    n_pairs = np.multiply(n_positive, n_negative)
    with np.errstate(divide="ignore", invalid="ignore"):
        roc = np.where(n_pairs > 0, 1 - np.divide(discordant, n_pairs), np.nan)
        areas: Floats = np.stack([roc, np.divide(precisions, n_positive)], axis=-1).clip(0, 1)
    return areas


def exact_areas(positives: SortedScores, negatives: SortedScores) -> Areas:
    """Only the positives' distinct scores need be levels, since the others add nothing to either sum."""
    bounds = np.append(positives.distinct_starts(), len(positives))
    discordant = precisions = 0.0
    for first in range(0, len(bounds) - 1, _LEVELS_AT_ONCE):
        block = bounds[first : first + _LEVELS_AT_ONCE + 1]
        from_each = positives.weight_from(block)
        tp, tp_above = from_each[:-1], from_each[1:]
        fp, fp_above = map(negatives.weight_from, negatives.spans_of(positives.scores[block[:-1]]))
        terms = level_terms(tp - tp_above, fp - fp_above, tp, fp)
        discordant, precisions = discordant + terms[0].sum(), precisions + terms[1].sum()
    areas = areas_from(discordant, precisions, positives.total_weight(), negatives.total_weight())
    return Areas(*(None if np.isnan(area) else area for area in areas.tolist()))


def roc_auc(scores: Floats, is_positive: Mask) -> float | None:
    """Of rows in any order. None unless there are both positives and negatives."""
    return exact_areas(SortedScores(scores[is_positive]), SortedScores(scores[~is_positive])).roc_auc


def binned_roc_auc(positives: Floats, negatives: Floats) -> float | None:
    """From each side's weight in bins of ascending score. The rows of a bin count as tied."""
    bins = np.arange(len(positives), dtype=np.float64)
    return exact_areas(SortedScores(bins, positives), SortedScores(bins, negatives)).roc_auc
