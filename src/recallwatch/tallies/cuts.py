"""Cutting many scores into a few cells, which keep ROC AUC and average precision nearly exact.

Cuts are made at quantiles of the positives and of the negatives, not on a grid of scores, so the error does not depend
on how scores are distributed. A cell hides only the order of its own rows. With m quantiles of the negatives, it holds
at most 2/m of them. So ROC AUC is off by at most 1/m, and by far less unless the sides are apart inside every cell.
A score that many rows share gets a cell to itself, and is exact.

Each cut, and the score at which a cell stands, is the roundest binary number in reach. Days then share most of them,
which makes windows cheap.
"""

from collections.abc import Sequence
from enum import Enum
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from recallwatch.arrays import Floats, Mask
from recallwatch.tallies.schema import NEGATIVE, POSITIVE
from recallwatch.tallies.sorted_scores import SortedScores

# Enough for the tolerances in docs/tables.md, which tests/core/test_ranking.py holds them to.
NEGATIVE_QUANTILES, POSITIVE_QUANTILES = 809, 500
FINER = 6  # times as many, where metrics.crowding asks for them
MOST_SCORES_KEPT = 1024  # while neither side has more distinct scores, each gets a cell

# Precision turns on single rows at the top of the ranking. So cells there start at one row and grow by a tenth of their
# rank at a time, until they are as large as the others, which is after this many of those.
_TOP_CELLS = 10
_TOP_RANKS = np.unique(((1 + 1 / _TOP_CELLS) ** np.arange(250)).astype(np.int64))  # 250 steps pass 10**10 rows
_IRRATIONAL_OFFSET = 0.5**0.5  # keeps quantiles off whole-number weights, where rounding would decide
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023  # of a float64


class Detail(Enum):
    """How many quantiles of the negatives and of the positives are cut at. With None, each distinct score is."""

    USUAL = NEGATIVE_QUANTILES, POSITIVE_QUANTILES
    FINE = FINER * NEGATIVE_QUANTILES, FINER * POSITIVE_QUANTILES
    EVERY_POSITIVE = FINER * NEGATIVE_QUANTILES, None


class Sides(NamedTuple):
    """In the order of the codes NEGATIVE and POSITIVE."""

    negatives: SortedScores
    positives: SortedScores


class Cells(NamedTuple):
    scores: Floats
    positives: Floats  # their weight
    negatives: Floats
    tied: Mask  # all of the cell's rows have the same score


def cell_edges(sides: Sides, detail: Detail) -> Floats:
    """The scores at which cells start, in order and perhaps repeated, between both infinities."""
    few = all(side.n_distinct() <= MOST_SCORES_KEPT for side in sides)
    counts = (None, None) if few else detail.value
    marks, alone = map(np.concatenate, zip(*map(_marks, sides, counts), strict=True))
    cuts = _roundest(marks[:-1], marks[1:]), alone, np.nextafter(alone, np.inf)
    return np.sort(np.concatenate([[-np.inf, np.inf], *cuts]))


def cells_between(edges: Floats, parts: Sequence[Sides]) -> Cells:
    """The cells of all these rows together. Empty ones are left out."""
    lowest, highest, weights = [], [], np.zeros((len(Sides._fields), len(edges) - 1))  # weights are [side, cell]
    for sides in parts:
        for side, weight in zip(sides, weights, strict=True):
            if len(side):
                positions = side.scores.searchsorted(edges)
                starts, ends = positions[:-1], positions[1:]
                weight += np.diff(side.weight_below(positions))
                lowest.append(np.where(ends > starts, side.scores.take(starts, mode="clip"), np.inf))
                highest.append(np.where(ends > starts, side.scores.take(ends - 1), -np.inf))
    low, high = reduce(np.minimum, lowest), reduce(np.maximum, highest)
    held = np.flatnonzero(low <= high)
    low, high = low.take(held), high.take(held)
    return Cells(_roundest(low, high), weights[POSITIVE].take(held), weights[NEGATIVE].take(held), low == high)


def _marks(side: SortedScores, n_quantiles: int | None) -> tuple[Floats, Floats]:
    """Scores with a cut to be made between each two, and scores that get a cell to themselves."""
    scores, n_rows = side.scores, len(side)
    if n_quantiles is None or n_rows <= n_quantiles:
        return scores[:0], side.distinct()
    # At twice as many quantiles as are cut at. A tie that two neighbours both fall in is as large as a cell can be.
    probes = side.quantiles(_evenly_spaced(2 * n_quantiles))
    large_ties = probes[1:][probes[1:] == probes[:-1]]
    n_top = min(_TOP_CELLS * n_rows // n_quantiles, n_rows)
    top = scores.take(n_rows - _TOP_RANKS[: _TOP_RANKS.searchsorted(n_top)])
    return np.concatenate([scores[:1], probes[1::2], top]), large_ties


@cache
def _evenly_spaced(count: int) -> Floats:
    """One share in each of `count` equal parts of the way from 0 to 1."""
    return np.linspace(_IRRATIONAL_OFFSET, count - 1 + _IRRATIONAL_OFFSET, count, dtype=np.float64) / count


def _roundest(ones: Floats, others: Floats) -> Floats:
    """The number between each pair that has the fewest binary digits.

    That is the one further from zero, with every bit cleared below the highest in which the two differ.
    """
    first, second = ones.view(np.uint64), others.view(np.uint64)
    differing = first ^ second
    differing &= ~(differing >> 1)  # or a run of ones could round up as a float
    highest_bit = ((differing | 1).astype(np.float64).view(np.uint64) >> _MANTISSA_BITS) - _EXPONENT_BIAS
    roundest: Floats = (np.maximum(first, second) >> highest_bit << highest_bit).view(np.float64)
    return roundest
