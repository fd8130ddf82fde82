"""Summaries of how scores rank positives among negatives, at a size that does not grow with the rows.

Cells are cut at the ranks of each side, not on a grid of scores, so the error does not depend on how scores are
distributed. No cell holds more than a small share of either side, unless it is one tied score. Each cut, and the score
at which a cell stands, is the roundest binary number in reach. Days then share most of them, which makes windows cheap.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache, reduce
from math import prod

import numpy as np
import polars as pl
import pyarrow as pa

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.tallies.rows import Rows
from recallwatch.tallies.schema import NEGATIVE, POSITIVE
from recallwatch.tallies.sums import pack

# For one slice on one day. Every row is kept while the slice, or else the whole day, has no more than these.
MOST_ROWS_KEPT, MOST_ROWS_KEPT_OVERALL = 4096, 16_384
NEGATIVE_CUTS, POSITIVE_CUTS = 809, 500
FINER = 6  # times as many cuts, where metrics.crowding asks for them
MOST_SCORES_KEPT = 1024  # distinct ones, on each side
# Precision turns on single rows at the top of the ranking, so cells there grow by a tenth at a time.
_TOP_RANKS = np.unique((1.1 ** np.arange(250)).astype(np.int64))

MOST_CELLS_A_ROW = 4096  # DuckDB reads 2,048 rows at a time, whatever their size
_ROWS_SORTED_IN_A_SEARCH = 4  # in the time that one takes
_UNRANKED = 2  # the side of rows with no label or no score

LISTS = ("scores", "positives", "negatives", "tied")
Cells = tuple[Floats, Floats, Floats, Mask]  # in that order


class Detail(Enum):
    """How many cuts the negatives and the positives get. With None, each distinct score gets a cell."""

    USUAL = NEGATIVE_CUTS, POSITIVE_CUTS
    FINE = FINER * NEGATIVE_CUTS, FINER * POSITIVE_CUTS
    EVERY_POSITIVE = FINER * NEGATIVE_CUTS, None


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

    def n_distinct(self) -> int:
        return min(len(self.scores), 1) + int(np.count_nonzero(self.scores[1:] != self.scores[:-1]))

    def steps(self, count: int | None) -> tuple[Floats, Floats]:
        """Scores with a cut to be made between each two, and scores that get a cell to themselves.

        With no count, each distinct score does.
        """
        scores, size = self.scores, len(self.scores)
        if count is None or size <= count:
            return scores[:0], np.concatenate([scores[:1], scores[1:][scores[1:] != scores[:-1]]])
        if self.cumulative is None:
            probes = scores.take((_half_steps(count) * size).astype(np.intp))
        else:
            probes = scores.take(self.cumulative.searchsorted(_half_steps(count) * self.cumulative[-1]) - 1)
        top = scores.take(size - _TOP_RANKS[: _TOP_RANKS.searchsorted(min(10 * size // count, size))])
        # A tie that two probes find is as large as a cell.
        return np.concatenate([scores[:1], probes[1::2], top]), probes[1:][probes[1:] == probes[:-1]]


_Pair = tuple[_Side, _Side]  # negatives and positives


@cache
def _half_steps(count: int) -> Floats:
    """Shares of a side's weight. The odd offset keeps them off whole-number weights, where rounding would decide."""
    return np.linspace(0.5**0.5, 2 * count - 1 + 0.5**0.5, 2 * count, dtype=np.float64) / (2 * count)


def _roundest(ones: Floats, others: Floats) -> Floats:
    """The number between each pair that has the fewest binary digits."""
    first, second = ones.view(np.uint64), others.view(np.uint64)
    differing = first ^ second
    differing &= ~(differing >> 1)  # or a run of ones could round up as a float
    below = ((differing | 1).astype(np.float64).view(np.uint64) >> 52) - 1023  # the highest bit, from its exponent
    roundest: Floats = (np.maximum(first, second) >> below << below).view(np.float64)
    return roundest


def _edges(negatives: _Side, positives: _Side, detail: Detail) -> Floats:
    """The scores at which cells start, in order and perhaps repeated, between both infinities."""
    few = all(side.n_distinct() <= MOST_SCORES_KEPT for side in (positives, negatives))
    counts = (None, None) if few else detail.value
    steps, alone = map(np.concatenate, zip(negatives.steps(counts[0]), positives.steps(counts[1]), strict=True))
    cuts = _roundest(steps[:-1], steps[1:]), alone, np.nextafter(alone, np.inf)
    return np.sort(np.concatenate([[-np.inf, np.inf], *cuts]))


def _summarise(pairs: Sequence[_Pair], edges: Floats) -> Cells:
    """The cells between `edges` of all these rows together."""
    lowest, highest, weights = [], [], np.zeros((2, len(edges) - 1))
    for pair in pairs:
        for side, weight in zip(pair, weights, strict=True):
            if len(side.scores):
                positions = side.scores.searchsorted(edges)
                weight += np.diff(side.weight_before(positions))
                is_held = positions[1:] > positions[:-1]
                lowest.append(np.where(is_held, side.scores.take(positions[:-1], mode="clip"), np.inf))
                highest.append(np.where(is_held, side.scores.take(positions[1:] - 1), -np.inf))
    low, high = reduce(np.minimum, lowest), reduce(np.maximum, highest)
    held = np.flatnonzero(low <= high)
    low, high = low.take(held), high.take(held)
    return _roundest(low, high), weights[POSITIVE].take(held), weights[NEGATIVE].take(held), low == high


def as_lists(offsets: Integers, cells: Sequence[Floats | Mask]) -> dict[str, pl.Series]:
    """The tally's list columns, with a row between each two offsets."""
    columns = zip(LISTS, cells, strict=True)
    return {name: pl.Series(pa.LargeListArray.from_arrays(offsets, values)) for name, values in columns}


def _joined(values: Floats, spans: list[slice]) -> Floats:
    return values[spans[0]] if len(spans) == 1 else np.concatenate([values[span] for span in spans])


class SortedByDay:
    """A binary model's labelled, scored rows, in order of day, then side, then slice.

    That order keeps together each side of a slice, and each side of a whole day.
    """

    def __init__(self, rows: Rows, slice_codes: Integers, detail: Detail) -> None:
        side = np.minimum(rows.label.astype(np.uint8), _UNRANKED)  # codes below zero wrap around
        side[np.isnan(rows.scores[0])] = _UNRANKED
        packed, lows, sizes = pack([rows.day, side, slice_codes], {1: (0, _UNRANKED)})
        order = np.argsort(packed, kind="stable")
        self.detail, self.first_day, self.first_code = detail, lows[0], lows[2]
        self._cut: dict[int, dict[int, tuple[_Pair, Floats]]] = defaultdict(dict)  # by day and large slice: its edges
        self.scores = rows.scores[0].take(order)
        self.weight = None if rows.weight is None else rows.weight.take(order)
        bounds = packed.searchsorted(np.arange(prod(sizes), dtype=packed.dtype), sorter=order)
        # Both over (day, slice, side), for negatives and positives only.
        self.starts, self.counts = (
            np.moveaxis(values.reshape(sizes)[:, :_UNRANKED], 1, 2)
            for values in (bounds, np.diff(bounds, append=len(order)))
        )

    def slices(self) -> pl.DataFrame:
        return self._cells(self.starts, self.counts, self.first_code, self._large_slice)

    def whole_days(self) -> pl.DataFrame:
        """Quicker after `slices`."""
        return self._cells(self.starts[:, :1], self.counts.sum(axis=1, keepdims=True), 0, self._large_day)

    def _cells(self, starts: Integers, counts: Integers, first_code: int, cut: Callable[..., Cells]) -> pl.DataFrame:
        sizes = counts.sum(axis=2)
        is_large = (sizes > MOST_ROWS_KEPT) & (sizes.sum(axis=1, keepdims=True) > MOST_ROWS_KEPT_OVERALL)
        large, small = np.nonzero(is_large), np.nonzero((sizes > 0) & ~is_large)
        parts = [self._every_row(starts[small].ravel(), counts[small].ravel()), *map(cut, *large)]
        bounds = np.cumsum([0, *sizes[small], *(len(part[0]) for part in parts[1:])])
        offsets = np.union1d(bounds, np.arange(0, bounds[-1], MOST_CELLS_A_ROW))
        lists = as_lists(offsets, [np.concatenate(arrays) for arrays in zip(*parts, strict=True)])
        day, code = np.concatenate([small, large], axis=1)[:, bounds.searchsorted(offsets[:-1], "right") - 1]
        return pl.DataFrame({"day": day + self.first_day, "slice": code + first_code, **lists})

    def _large_slice(self, day: int, code: int) -> Cells:
        pair = self._sorted(day, [code])
        edges = _edges(*pair, self.detail)
        self._cut[day][code] = pair, edges
        return _summarise([pair], edges)

    def _large_day(self, day: int, _code: int) -> Cells:
        """The edges of its parts together suit the whole, so slices that are sorted already need only be searched."""
        cut = self._cut[day]
        n_searches = len(cut) * sum(len(edges) for _, edges in cut.values())
        if n_searches * _ROWS_SORTED_IN_A_SEARCH > self.counts[day].sum():
            cut = {}
        pairs, edges = [pair for pair, _ in cut.values()], [edges for _, edges in cut.values()]
        if rest := [code for code in np.flatnonzero(self.counts[day].any(axis=1)).tolist() if code not in cut]:
            pairs.append(self._sorted(day, rest))
            edges.append(_edges(*pairs[-1], self.detail))
        return _summarise(pairs, np.unique(np.concatenate(edges)))

    def _sorted(self, day: int, codes: Sequence[int]) -> _Pair:
        def side(which: int) -> _Side:
            starts, counts = self.starts[day, codes, which], self.counts[day, codes, which]
            spans = list(map(slice, starts, starts + counts))
            weight = None if self.weight is None else _joined(self.weight, spans)
            return _Side.sorted(_joined(self.scores, spans), weight)

        return side(NEGATIVE), side(POSITIVE)

    def _every_row(self, starts: Integers, counts: Integers) -> Cells:
        """A cell for each row of these spans, which alternate between negatives and positives."""
        kept = np.arange(counts.sum()) + np.repeat(starts - (np.cumsum(counts) - counts), counts)
        positive = np.repeat(np.arange(len(counts)) % 2 == POSITIVE, counts)
        weight = np.ones(len(kept)) if self.weight is None else self.weight[kept]
        return self.scores[kept], weight * positive, weight * ~positive, np.ones(len(kept), bool)
