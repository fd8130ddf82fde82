"""The innermost sum over rows: grouped sums over arrays.

The keys are small whole numbers, so a row's group is a position in an array and needs no hashing, and its terms are
added a block at a time while they are still in the processor's cache. That is several times as fast as polars'
`group_by`, which the tests hold it equal to.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import prod

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers

Keys = Mapping[str, Integers]
Terms = Callable[[slice], Mapping[str, Floats]]  # what each of a block of rows adds to each sum

_BLOCK_ROWS = 1 << 16  # whose terms stay in the processor's cache until they are summed
# An array with a place for every combination of keys is used while it is no larger than this, a row and in all.
_PLACES_A_ROW, _FEW_PLACES = 2, 4096


def pack(
    keys: Sequence[Integers], ranges: Mapping[int, tuple[int, int]] | None = None
) -> tuple[Integers, list[int], list[int]]:
    """One integer per row that orders as its keys do, with each key's lowest value and its number of values.

    `ranges` fixes the lowest and highest value of keys, by position. Otherwise they are those that occur.
    """
    bounds = [(ranges or {}).get(position) or (int(key.min()), int(key.max())) for position, key in enumerate(keys)]
    lows, sizes = [low for low, _ in bounds], [high - low + 1 for low, high in bounds]
    # Unsigned sums wrap, so each key's lowest value can be taken off once, at the end.
    kind = np.min_scalar_type(prod(sizes))
    varying = [(key, low, size) for key, low, size in zip(keys, lows, sizes, strict=True) if size > 1]
    if not varying:
        return np.zeros(len(keys[0]), kind), lows, sizes
    (first, offset, _), *others = varying
    packed = first.astype(kind)
    for key, low, size in others:
        packed *= size
        np.add(packed, key, out=packed, dtype=kind, casting="unsafe")
        offset = offset * size + low
    packed -= offset % (1 << 8 * kind.itemsize)
    return packed, lows, sizes


def _unpack(packed: Integers, lows: Sequence[int], sizes: Sequence[int]) -> list[Integers]:
    """The keys that `pack` was given. `np.unravel_index` takes ten times as long."""
    keys: list[Integers] = []
    for low, size in zip(reversed(lows), reversed(sizes), strict=True):
        earlier = packed // size
        keys.insert(0, (packed - earlier * size).astype(np.int32) + low)
        packed = earlier
    return keys


def blocks(n_rows: int) -> Iterator[slice]:
    return (slice(start, start + _BLOCK_ROWS) for start in range(0, n_rows, _BLOCK_ROWS))


def no_terms(_block: slice) -> dict[str, Floats]:
    return {}


def count_by(keys: Keys) -> pl.DataFrame:
    """One row for each combination of keys that occurs, in order, with its count `n`."""
    return sum_by([keys], no_terms)[0]


def sum_by(groupings: Sequence[Keys], terms: Terms) -> list[pl.DataFrame]:
    """`count_by` for each grouping of the same rows, with the sum of each of the `terms`."""
    groups = [_Groups(keys) for keys in groupings]
    for block in blocks(len(groups[0].place)):
        values = terms(block)
        for group in groups:
            group.add(block, values)
    return [group.frame() for group in groups]


def regrouped(sums: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Sums by fewer of their keys, in order. All columns but `by` are added up."""
    groups = _Groups({name: sums[name].to_numpy() for name in by})
    groups.add(slice(None), {column.name: column.to_numpy() for column in sums.drop(by)})
    return groups.frame()


class _Groups:
    """Sums in arrays with a place for every combination of keys, or if those are many, for each that occurs."""

    def __init__(self, keys: Keys) -> None:
        self.names = list(keys)
        self.place, self.lows, self.sizes = pack(list(keys.values()))
        self.packed: Integers
        if prod(self.sizes) <= _PLACES_A_ROW * len(self.place) + _FEW_PLACES:
            self.packed = np.arange(prod(self.sizes), dtype=self.place.dtype)
        else:
            self.packed, self.place = np.unique(self.place, return_inverse=True)
        self.counts = np.zeros(len(self.packed), np.int64)
        self.sums: dict[str, Floats] = {}

    def add(self, block: slice, values: Mapping[str, Floats]) -> None:
        place = self.place[block].astype(np.intp, copy=False)
        np.add.at(self.counts, place, 1)
        for name, value in values.items():
            if name not in self.sums:
                self.sums[name] = np.zeros(len(self.packed), np.result_type(value, np.int64))
            np.add.at(self.sums[name], place, value)

    def frame(self) -> pl.DataFrame:
        columns, packed = {"n": self.counts, **self.sums}, self.packed
        if not self.counts.all():
            found = np.flatnonzero(self.counts)
            columns, packed = {name: sums.take(found) for name, sums in columns.items()}, packed.take(found)
        return pl.DataFrame(columns | dict(zip(self.names, _unpack(packed, self.lows, self.sizes), strict=True)))
