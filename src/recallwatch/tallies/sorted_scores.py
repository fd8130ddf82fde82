"""Weighted scores in order, from which every count at a threshold is read."""

from functools import cached_property

import numpy as np

from recallwatch.arrays import Floats, Integers


class SortedScores:
    """The scores of one side, such as the positives, in ascending order. A position is an index into them.

    The weights below and from a position are both sums, not differences, so that no weight is exactly 0.
    """

    def __init__(self, scores: Floats, weights: Floats | None = None) -> None:
        """Without weights, `scores` is sorted in place."""
        if weights is None:
            scores.sort()
        else:
            order = np.argsort(scores)
            scores, weights = scores[order], weights[order]
        self.scores, self.weights = scores, weights

    def __len__(self) -> int:
        return len(self.scores)

    def weight_below(self, positions: Integers) -> Floats:
        return positions.astype(np.float64) if self.weights is None else self._below[positions]

    def weight_from(self, positions: Integers) -> Floats:
        return (len(self) - positions).astype(np.float64) if self.weights is None else self._from[positions]

    def squared_weight_from(self, positions: Integers) -> Floats:
        if self.weights is None:
            return self.weight_from(positions)
        return _sums_from_each(self.weights**2)[positions]

    def total_weight(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    def quantiles(self, shares: Floats) -> Floats:
        """The scores at these shares of the weight, each of which is above 0 and below 1."""
        if self.weights is None:
            return self.scores.take((shares * len(self)).astype(np.intp))
        positions: Integers = self._below.searchsorted(shares * self._below[-1]) - 1
        return self.scores.take(positions)

    def n_distinct(self) -> int:
        return min(len(self), 1) + int(np.count_nonzero(self.scores[1:] != self.scores[:-1]))

    def distinct_starts(self) -> Integers:
        """The position at which each distinct score begins."""
        is_new = np.ones(len(self), bool)
        is_new[1:] = self.scores[1:] != self.scores[:-1]
        return np.flatnonzero(is_new)

    def distinct(self) -> Floats:
        return self.scores.take(self.distinct_starts())

    def spans_of(self, wanted: Floats) -> tuple[Integers, Integers]:
        """For each of some ascending scores, the positions at which the scores equal to it start and end."""
        first, last = self.scores.searchsorted(wanted[0]), self.scores.searchsorted(wanted[-1], "right")
        near = self.scores[first:last]  # searching only here keeps the search in the processor's cache
        starts = near.searchsorted(wanted)
        ends = starts.copy()
        if len(near):
            present = np.flatnonzero(near.take(starts, mode="clip") == wanted)
            ends[present] = near.searchsorted(wanted[present], "right")
        return first + starts, first + ends

    @cached_property
    def _below(self) -> Floats:
        assert self.weights is not None
        return np.concatenate([[0], np.cumsum(self.weights)])

    @cached_property
    def _from(self) -> Floats:
        assert self.weights is not None
        return _sums_from_each(self.weights)


def _sums_from_each(weights: Floats) -> Floats:
    return np.append(np.cumsum(weights[::-1])[::-1], 0)
