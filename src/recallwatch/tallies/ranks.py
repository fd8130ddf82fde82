"""Summaries of how scores rank positives among negatives, at a size that does not grow with the rows.

Cells are cut at the ranks of each side, not on a grid of scores, so the error does not depend on how scores are
distributed. No cell holds more than a small share of either side, unless it is one tied score.
"""

from dataclasses import dataclass
from math import prod

import numpy as np
import polars as pl
import pyarrow as pa

from recallwatch.tallies.rows import Floats, Integers, Mask, Rows
from recallwatch.tallies.schema import POSITIVE
from recallwatch.tallies.sums import pack

# For one slice on one day. A slice's share of the day's rows multiplies each by up to FINEST.
MOST_ROWS_KEPT = 4096
NEGATIVE_CUTS, POSITIVE_CUTS = 809, 500
FINEST = 4
MOST_SCORES_KEPT = 1024  # distinct ones, on each side
# Precision turns on single rows at the top of the ranking, so cells there grow by a tenth at a time.
_TOP_RANKS = np.unique((1.1 ** np.arange(250)).astype(np.int64))

MOST_CELLS_A_ROW = 512  # DuckDB reads 2,048 rows at a time, whatever their size
_UNRANKED = 2  # the side of rows with no label or no score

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


class SortedByDay:
    """A binary model's labelled, scored rows, in order of day, then side, then slice.

    That order keeps together each side of a slice and each side of a whole day, so one pass serves both.
    """

    def __init__(self, rows: Rows, slice_codes: Integers, *, exact: bool) -> None:
        side = np.where((rows.label < 0) | np.isnan(rows.scores[0]), np.int8(_UNRANKED), rows.label)
        packed, lows, sizes = pack([rows.day, side, slice_codes], {1: (0, _UNRANKED)})
        order = np.argsort(packed, kind="stable")
        self.exact, self.first_day, self.first_code = exact, lows[0], lows[2]
        self.scores = rows.scores[0].take(order)
        self.weight = None if rows.weight is None else rows.weight.take(order)
        counts = np.bincount(packed, minlength=prod(sizes))
        # Both over (day, slice, side), for negatives and positives only.
        self.starts, self.counts = (
            np.moveaxis(values.reshape(sizes)[:, :_UNRANKED], 1, 2) for values in (np.cumsum(counts) - counts, counts)
        )

    def slices(self) -> pl.DataFrame:
        return self._cells(self.starts, self.counts, self.first_code)

    def whole_days(self) -> pl.DataFrame:
        """Call this last: it sorts across slices."""
        return self._cells(self.starts[:, :1], self.counts.sum(axis=1, keepdims=True), 0)

    def _cells(self, starts: Integers, counts: Integers, first_code: int) -> pl.DataFrame:
        sizes = counts.sum(axis=2)
        fineness = np.maximum(FINEST * sizes // np.maximum(sizes.sum(axis=1, keepdims=True), 1), 1)
        is_large = sizes > fineness * MOST_ROWS_KEPT
        large, small = np.nonzero(is_large), np.nonzero((sizes > 0) & ~is_large)
        parts = [self._every_row(starts[small].ravel(), counts[small].ravel())]
        for first, count, how_fine in zip(starts[large], counts[large], fineness[large], strict=True):
            negatives, positives = (
                _Side.sorted(self.scores[span], None if self.weight is None else self.weight[span])
                for span in map(slice, first, first + count)
            )
            parts.append(_summarise(negatives, positives, how_fine, exact=self.exact))
        bounds = np.cumsum([0, *sizes[small], *(len(part[0]) for part in parts[1:])])
        offsets = np.union1d(bounds, np.arange(0, bounds[-1], MOST_CELLS_A_ROW))
        lists = {
            name: pl.Series(pa.LargeListArray.from_arrays(offsets, np.concatenate(arrays)))
            for name, arrays in zip(("scores", "positives", "negatives", "tied"), zip(*parts, strict=True), strict=True)
        }
        day, code = np.concatenate([small, large], axis=1)[:, bounds.searchsorted(offsets[:-1], "right") - 1]
        return pl.DataFrame({"day": day + self.first_day, "slice": code + first_code, **lists})

    def _every_row(self, starts: Integers, counts: Integers) -> Cells:
        """A cell for each row of these spans, which alternate between negatives and positives."""
        kept = np.arange(counts.sum()) + np.repeat(starts - (np.cumsum(counts) - counts), counts)
        positive = np.repeat(np.arange(len(counts)) % 2 == POSITIVE, counts)
        weight = np.ones(len(kept)) if self.weight is None else self.weight[kept]
        return self.scores[kept], weight * positive, weight * ~positive, np.ones(len(kept), bool)
