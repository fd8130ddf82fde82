"""Summaries of how scores rank positives among negatives, at a size that does not grow with the rows.

Cells are cut at the ranks of each side, not on a grid of scores, so the error does not depend on how scores are
distributed. No cell holds more than a small share of either side, unless it is one tied score.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from recallwatch.tallies.rows import Floats, Integers, Mask, Rows
from recallwatch.tallies.schema import POSITIVE
from recallwatch.tallies.sums import pack, unpack

# For one slice on one day. A slice's share of the day's rows multiplies each by up to FINEST.
MOST_ROWS_KEPT = 4096
NEGATIVE_CUTS, POSITIVE_CUTS = 809, 500
FINEST = 4
MOST_SCORES_KEPT = 1024  # distinct ones, on each side
# Precision turns on single rows at the top of the ranking, so cells there grow by a tenth at a time.
_TOP_RANKS = np.unique((1.1 ** np.arange(250)).astype(np.int64))

Cells = tuple[Floats, Floats, Floats, Mask]  # scores, positives, negatives, tied


@dataclass(frozen=True)
class _Side:
    """The positives or the negatives of one slice on one day, in ascending order of score."""

    scores: Floats
    cumulative: Floats | None  # the weight before each position, and at the end the total

    @classmethod
    def sorted(cls, scores: Floats, weight: Floats | None) -> "_Side":
        if weight is None:
            scores.sort()
            return cls(scores, None)
        order = np.argsort(scores)
        return cls(scores[order], np.concatenate([[0], np.cumsum(weight[order])]))

    def weight_before(self, positions: Integers) -> Floats:
        return positions.astype(np.float64) if self.cumulative is None else self.cumulative[positions]

    def changes(self) -> Mask:
        return np.concatenate([np.ones(min(len(self.scores), 1), bool), self.scores[1:] != self.scores[:-1]])

    def cuts(self, count: int | None) -> Floats:
        """Scores at which cells start. With no count, each distinct score gets a cell to itself."""
        size = len(self.scores)
        if count is None or size <= count:
            chosen = alone = self.scores[self.changes()]
        else:
            total = size if self.cumulative is None else self.cumulative[-1]
            # Half a step in keeps a cut away from whole-number weights, where rounding would decide its row.
            steps = (np.arange(count) + 0.5**0.5) * (total / count)
            positions = steps.astype(np.int64) if self.cumulative is None else self.cumulative.searchsorted(steps) - 1
            top = _TOP_RANKS[: _TOP_RANKS.searchsorted(min(10 * size // count, size))]
            chosen = self.scores[np.concatenate([[0], positions, size - top])]
            ends = [self.weight_before(self.scores.searchsorted(chosen, side)) for side in ("left", "right")]
            alone = chosen[ends[1] - ends[0] >= total / count / 2]
            # Cutting always below a row would make it the lowest of its cell, which biases the cell's order.
            chosen[1::2] = np.nextafter(chosen[1::2], np.inf)
        return np.concatenate([chosen, alone, np.nextafter(alone, np.inf)])


def _summarise(negatives: _Side, positives: _Side, fineness: int, *, exact: bool) -> Cells:
    few = all(np.count_nonzero(side.changes()) <= MOST_SCORES_KEPT for side in (negatives, positives))
    cuts = [
        negatives.cuts(None if few else fineness * NEGATIVE_CUTS),
        positives.cuts(None if few or exact else fineness * POSITIVE_CUTS),
    ]
    edges = np.append(np.unique(np.concatenate(cuts)), np.inf)
    lowest, highest = np.full(len(edges) - 1, np.inf), np.full(len(edges) - 1, -np.inf)
    weights = []
    for side in (positives, negatives):
        positions = side.scores.searchsorted(edges)
        weights.append(np.diff(side.weight_before(positions)))
        held = np.flatnonzero(np.diff(positions))
        lowest[held] = np.minimum(lowest[held], side.scores[positions[held]])
        highest[held] = np.maximum(highest[held], side.scores[positions[held + 1] - 1])
    held = np.flatnonzero(lowest <= highest)
    lowest, highest = lowest[held], highest[held]
    tied = lowest == highest
    # A run stands at a round binary number inside it. Days then share most scores, which makes windows cheap.
    step = np.ldexp(0.5, np.frexp(highest - lowest)[1])
    inside = np.round((lowest / 2 + highest / 2) / step) * step
    return np.where(tied, lowest, np.clip(inside, lowest, highest)), weights[0][held], weights[1][held], tied


def fold_ranks(rows: Rows, slice_codes: Integers, *, exact: bool) -> pl.DataFrame:
    """The cells of each day and slice of a binary model's labelled, scored rows."""
    packed, lows, sizes = pack([rows.day, slice_codes])
    # Within a day and slice come negatives, then positives, then the rows that rank nothing.
    sides = np.where((rows.label < 0) | np.isnan(rows.scores[0]), np.int8(2), rows.label)
    key = packed.astype(np.min_scalar_type(3 * sizes[0] * sizes[1])) * 3 + sides.astype(np.uint8)
    order = np.argsort(key, kind="stable")
    counts = np.bincount(key, minlength=3 * sizes[0] * sizes[1]).reshape(-1, 3)
    starts = (np.cumsum(counts) - counts.ravel()).reshape(-1, 3)
    scores = rows.scores[0][order]
    weight = None if rows.weight is None else rows.weight[order]

    ranked = counts[:, 0] + counts[:, 1]
    of_day = ranked.reshape(sizes).sum(axis=1).repeat(sizes[1])
    fineness = np.maximum(FINEST * ranked // np.maximum(of_day, 1), 1)
    is_large = ranked > fineness * MOST_ROWS_KEPT
    large, small = np.flatnonzero(is_large), np.flatnonzero((ranked > 0) & ~is_large)
    lengths = ranked[small]
    kept = np.arange(lengths.sum()) + np.repeat(starts[small, 0] - (np.cumsum(lengths) - lengths), lengths)
    positive = rows.label[order[kept]] == POSITIVE
    own = np.ones(len(kept)) if weight is None else weight[kept]
    parts: list[Cells] = [(scores[kept], own * positive, own * ~positive, np.ones(len(kept), bool))]
    for (first, middle, last), how_fine in zip(starts[large], fineness[large], strict=True):
        spans = slice(first, middle), slice(middle, last)
        both = [_Side.sorted(scores[span], None if weight is None else weight[span]) for span in spans]
        parts.append(_summarise(both[0], both[1], how_fine, exact=exact))

    offsets = np.cumsum([0, *lengths, *(len(part[0]) for part in parts[1:])])
    day, code = unpack(np.concatenate([small, large]), lows, sizes)
    lists = {
        name: pl.Series(pa.LargeListArray.from_arrays(offsets, np.concatenate(arrays)))
        for name, arrays in zip(("scores", "positives", "negatives", "tied"), zip(*parts, strict=True), strict=True)
    }
    return pl.DataFrame({"day": day, "slice": code, **lists})
