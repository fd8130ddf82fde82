"""The `ranks` tally: a quantile sketch of each side's scores, whose size does not grow with the rows.

A small group keeps every row. A large one is cut into cells of neighbouring scores, as `tallies.cuts` describes.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from math import prod

import numpy as np
import polars as pl
import pyarrow as pa

from recallwatch.arrays import Floats, Integers, Mask, stable_order
from recallwatch.tallies.cuts import Cells, Detail, Sides, cell_edges, cells_between
from recallwatch.tallies.rows import Rows
from recallwatch.tallies.schema import NEGATIVE, POSITIVE
from recallwatch.tallies.sorted_scores import SortedScores
from recallwatch.tallies.sums import Keys, pack

__all__ = ["LISTS", "MOST_ROWS_KEPT", "MOST_ROWS_KEPT_OVERALL", "Detail", "SortedByGroup", "as_lists"]

# For one slice of one group, such as a day. Every row is kept while the slice, or else the whole group, has no more.
MOST_ROWS_KEPT, MOST_ROWS_KEPT_OVERALL = 4096, 16_384
MOST_CELLS_A_ROW = 4096  # DuckDB reads 2,048 rows at a time, whatever their size
LISTS = Cells._fields

_ROWS_SORTED_IN_A_SEARCH = 4  # in the time that one takes
_UNRANKED = 2  # the third side, after NEGATIVE and POSITIVE: rows with no label or no score
_N_SIDES = 3
_SLICE_AXIS, _SIDE_AXIS = 1, 2  # of arrays over [group, slice, side]


def as_lists(offsets: Integers, cells: Sequence[Floats | Mask]) -> dict[str, pl.Series]:
    """The tally's list columns, with a row between each two offsets."""
    bounds, *columns = (pl.Series(array).to_arrow() for array in (offsets, *cells))  # pa.array would import pandas
    lists = (pl.Series(pa.LargeListArray.from_arrays(bounds, values)) for values in columns)
    return dict(zip(LISTS, lists, strict=True))


class SortedByGroup:
    """A binary model's labelled, scored rows, in order of group, then side, then slice.

    That order keeps together each side of a slice, and each side of a whole group. A group is a combination of `keys`.
    """

    def __init__(self, rows: Rows, keys: Keys, slice_codes: Integers, detail: Detail) -> None:
        side = np.minimum(rows.label.astype(np.uint8), _UNRANKED)  # codes below zero wrap around
        side[np.isnan(rows.scores[0])] = _UNRANKED
        packed, lows, sizes = pack([*keys.values(), side, slice_codes], {len(keys): (0, _UNRANKED)})
        *lowest_keys, _, self._lowest_slice = lows
        *self._key_sizes, _, n_slices = sizes
        self._lowest_keys, self._detail = dict(zip(keys, lowest_keys, strict=True)), detail
        order = stable_order(packed)
        self._scores = rows.scores[0].take(order)
        self._weights = None if rows.weight is None else rows.weight.take(order)
        starts = packed.searchsorted(np.arange(prod(sizes), dtype=packed.dtype), sorter=order)
        # Both are [group, slice, side], for negatives and positives only.
        self._starts, self._counts = (
            values.reshape(-1, _N_SIDES, n_slices).swapaxes(_SLICE_AXIS, _SIDE_AXIS)[..., :_UNRANKED]
            for values in (starts, np.diff(starts, append=len(order)))
        )
        self._cut: dict[int, dict[int, tuple[Sides, Floats]]] = defaultdict(dict)  # by group and slice: sides and edges

    def slices(self) -> pl.DataFrame:
        """The tally of each group and slice, with the slice's code as `slice`."""
        return self._tally(self._starts, self._counts, self._lowest_slice, self._cut_slice)

    def whole_groups(self) -> pl.DataFrame:
        """The tally of each group, as slice 0. It is quicker after `slices`."""
        return self._tally(self._starts[:, :1], self._counts.sum(_SLICE_AXIS, keepdims=True), 0, self._cut_group)

    def _tally(self, starts: Integers, counts: Integers, lowest_slice: int, cut: Callable[..., Cells]) -> pl.DataFrame:
        n_rows = counts.sum(_SIDE_AXIS)
        is_large = (n_rows > MOST_ROWS_KEPT) & (n_rows.sum(_SLICE_AXIS, keepdims=True) > MOST_ROWS_KEPT_OVERALL)
        large, small = np.nonzero(is_large), np.nonzero((n_rows > 0) & ~is_large)
        of_small, of_large = self._every_row(starts[small].ravel(), counts[small].ravel()), list(map(cut, *large))
        # The cells of all slices lie end to end, the small first. A long run of them takes several rows of the tally.
        bounds = np.cumsum([0, *n_rows[small], *(len(cells.scores) for cells in of_large)])
        offsets = np.union1d(bounds, np.arange(0, bounds[-1], MOST_CELLS_A_ROW))
        lists = as_lists(offsets, [np.concatenate(arrays) for arrays in zip(of_small, *of_large, strict=True)])
        owner = bounds.searchsorted(offsets[:-1], "right") - 1
        group, slice_ = np.concatenate([small, large], axis=1)[:, owner]
        return pl.DataFrame({**self._keys_of(group), "slice": slice_ + lowest_slice, **lists})

    def _keys_of(self, group: Integers) -> Keys:
        places = np.unravel_index(group, self._key_sizes) if self._key_sizes else ()
        return {name: place + lowest for (name, lowest), place in zip(self._lowest_keys.items(), places, strict=True)}

    def _cut_slice(self, group: int, slice_: int) -> Cells:
        sides = self._sorted(group, [slice_])
        edges = cell_edges(sides, self._detail)
        self._cut[group][slice_] = sides, edges
        return cells_between(edges, [sides])

    def _cut_group(self, group: int, _slice: int) -> Cells:
        """The edges of its slices together suit the whole, so slices that are sorted already need only be searched."""
        cut = self._cut[group]
        n_searches = len(cut) * sum(len(edges) for _, edges in cut.values())
        if n_searches * _ROWS_SORTED_IN_A_SEARCH > self._counts[group].sum():
            cut = {}
        parts, edges = [sides for sides, _ in cut.values()], [edges for _, edges in cut.values()]
        with_rows = np.flatnonzero(self._counts[group].any(axis=-1)).tolist()
        if rest := [slice_ for slice_ in with_rows if slice_ not in cut]:
            parts.append(self._sorted(group, rest))
            edges.append(cell_edges(parts[-1], self._detail))
        return cells_between(np.unique(np.concatenate(edges)), parts)

    def _sorted(self, group: int, slices: Sequence[int]) -> Sides:
        def side(which: int) -> SortedScores:
            starts, counts = self._starts[group, slices, which], self._counts[group, slices, which]
            spans = _adjoined(starts, starts + counts)
            weights = None if self._weights is None else _joined(self._weights, spans)
            return SortedScores(_joined(self._scores, spans), weights)

        return Sides(side(NEGATIVE), side(POSITIVE))

    def _every_row(self, starts: Integers, counts: Integers) -> Cells:
        """A cell for each row of these spans, which alternate between negatives and positives."""
        kept = np.arange(counts.sum()) + np.repeat(starts - (np.cumsum(counts) - counts), counts)
        positive = np.repeat(np.arange(len(counts)) % 2 == POSITIVE, counts)
        weight = np.ones(len(kept)) if self._weights is None else self._weights[kept]
        return Cells(self._scores[kept], weight * positive, weight * ~positive, np.ones(len(kept), bool))


def _adjoined(starts: Integers, ends: Integers) -> list[slice]:
    """These spans, with each run of neighbours as one."""
    is_apart = starts[1:] != ends[:-1]
    return list(map(slice, [starts[0], *starts[1:][is_apart]], [*ends[:-1][is_apart], ends[-1]]))


def _joined(values: Floats, spans: list[slice]) -> Floats:
    return values[spans[0]] if len(spans) == 1 else np.concatenate([values[span] for span in spans])
