"""What any threshold would have flagged, exactly."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.config.decisions import DecisionSettings
from recallwatch.metrics.formulas import class_metrics, decision_metrics
from recallwatch.metrics.ranking import area_terms
from recallwatch.tallies.rows import Rows
from recallwatch.tallies.schema import NEGATIVE, POSITIVE

BOUNDS = ["recall_lower", "recall_upper", "precision_lower", "precision_upper"]


_BLOCK_SCORES = 1 << 16


class _Side:
    """The positives, the negatives or the unlabelled rows, in ascending order of score."""

    def __init__(self, rows: Rows, keep: Mask) -> None:
        index = np.flatnonzero(keep)
        self.scores, self._weight = rows.scores[0].take(index), None
        if rows.weight is None:
            self.scores.sort()
        else:
            order = np.argsort(self.scores)
            self.scores, self._weight = self.scores[order], rows.weight[index[order]]

    def weight_from(self, place: Integers) -> Floats:
        return (len(self.scores) - place).astype(np.float64) if self._weight is None else self._from_each[place]

    @cached_property
    def _from_each(self) -> Floats:
        assert self._weight is not None
        return _from_the_top(self._weight)

    def split(self, thresholds: Floats, power: int = 1) -> tuple[Floats, Floats]:
        """The weight, to a power, at or above each threshold and below it. Both are sums, so that none is exactly 0."""
        place = self.scores.searchsorted(thresholds)
        if self._weight is None or power == 0:
            return (len(self.scores) - place).astype(np.float64), place.astype(np.float64)
        weight = self._weight**power
        return _from_the_top(weight)[place], np.append(0, np.cumsum(weight))[place]

    def through(self, scores: Floats) -> tuple[Floats, Floats]:
        """The weight at each of these ascending scores, and the weight at or above it."""
        first, last = self.scores.searchsorted(scores[0]), self.scores.searchsorted(scores[-1], "right")
        near = self.scores[first:last]  # searching only here keeps the search in the processor's cache
        start = near.searchsorted(scores)
        end = start.copy()
        if len(near):
            tied = np.flatnonzero(near.take(start, mode="clip") == scores)
            end[tied] = near.searchsorted(scores[tied], "right")
        at_or_above = self.weight_from(first + start)
        return at_or_above - self.weight_from(first + end), at_or_above


def _from_the_top(weight: Floats) -> Floats:
    return np.append(np.cumsum(weight[::-1])[::-1], 0)


class Curve:
    """The scored rows of a binary model, or of one class against the rest. A row is flagged at score >= threshold."""

    def __init__(self, rows: Rows) -> None:
        scored = ~np.isnan(rows.scores[0])
        self._positives, self._negatives, self._unlabeled = (
            _Side(rows, scored & side) for side in (rows.label == POSITIVE, rows.label == NEGATIVE, rows.label < 0)
        )
        self.n_positive = len(self._positives.scores)
        self.n_labeled = self.n_positive + len(self._negatives.scores)
        self.n = self.n_labeled + len(self._unlabeled.scores)

    def positive_scores(self) -> Floats:
        """Descending. Lowering a threshold between two of these only adds false positives."""
        return self._positives.scores[self._positive_starts()[-2::-1]]

    def _positive_starts(self) -> Integers:
        """Where each distinct score begins among the positives, and where they end."""
        scores = self._positives.scores
        return np.flatnonzero(np.concatenate([[True], scores[1:] != scores[:-1], np.ones(min(len(scores), 1), bool)]))

    def areas(self) -> tuple[float | None, float | None]:
        """ROC AUC and average precision."""
        positives, starts = self._positives, self._positive_starts()
        n_positive, n_negative = (float(side.weight_from(starts[:1])[0]) for side in (positives, self._negatives))
        if not n_positive:
            return None, None
        sums = np.zeros(2)
        for first in range(0, len(starts) - 1, _BLOCK_SCORES):
            block = starts[first : first + _BLOCK_SCORES + 1]
            found, (tied, passed) = positives.weight_from(block), self._negatives.through(positives.scores[block[:-1]])
            sums += [term.sum() for term in area_terms([-np.diff(found), tied], [found[:-1], passed], True)]
        outranked, precise = sums.tolist()
        roc_auc = max(1 - outranked / (n_positive * n_negative), 0.0) if n_negative else None
        return roc_auc, min(precise / n_positive, 1.0)

    def kth_highest(self, k: int, *, labeled: bool) -> float:
        sides = [self._positives, self._negatives, *[self._unlabeled] * (not labeled)]
        tops = np.concatenate([side.scores[-k:] for side in sides])
        return float(np.partition(tops, -k)[-k])

    def next_above(self, threshold: float) -> float:
        sides = (self._positives.scores, self._negatives.scores, self._unlabeled.scores)
        higher = (side[side.searchsorted(threshold, "right") :] for side in sides)
        return min((float(side[0]) for side in higher if len(side)), default=np.inf)

    def next_below(self, threshold: float) -> float:
        sides = (self._positives.scores, self._negatives.scores, self._unlabeled.scores)
        return max((float(s[place - 1]) for s in sides if (place := s.searchsorted(threshold))), default=-np.inf)

    def at(self, thresholds: ArrayLike, settings: DecisionSettings, only: Sequence[str] = ()) -> pl.DataFrame:
        """The counts and metrics at each threshold. `n_flagged` counts rows, unlabelled ones too."""
        cuts = np.asarray(thresholds, np.float64)
        (tp, fn), (fp, tn) = self._positives.split(cuts), self._negatives.split(cuts)
        (tp_sq, fn_sq), (fp_sq, _) = self._positives.split(cuts, 2), self._negatives.split(cuts, 2)
        n_labeled = self._positives.split(cuts, 0)[0] + self._negatives.split(cuts, 0)[0]
        counts = {
            "threshold": cuts,
            "n_flagged": (n_labeled + self._unlabeled.split(cuts, 0)[0]).astype(np.int64),
            "n_flagged_labeled": n_labeled.astype(np.int64),
            **{"tp": tp, "fp": fp, "fn": fn, "tn": tn},
            **{"positive_weight_sq": tp_sq + fn_sq, "flagged_weight_sq": tp_sq + fp_sq},
        }
        formulas = class_metrics(settings.beta, settings.costs)
        wanted = {name: formulas[name] for name in only or (*decision_metrics(settings.beta, settings.costs), *BOUNDS)}
        return pl.DataFrame(counts).with_columns(**wanted).drop("positive_weight_sq", "flagged_weight_sq")
