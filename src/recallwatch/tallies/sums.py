"""Grouped sums over arrays."""

from collections.abc import Mapping
from math import prod

import numpy as np
import polars as pl

from recallwatch.tallies.rows import Floats, Integers


def pack(
    keys: list[Integers], ranges: Mapping[int, tuple[int, int]] | None = None
) -> tuple[Integers, list[int], list[int]]:
    """One integer per row that orders as its keys do, with each key's lowest value and its number of values.

    `ranges` fixes the lowest and highest value of keys, by position. Otherwise they are those that occur.
    """
    bounds = [(ranges or {}).get(position) or (int(key.min()), int(key.max())) for position, key in enumerate(keys)]
    lows, sizes = [low for low, _ in bounds], [high - low + 1 for low, high in bounds]
    # Unsigned sums wrap, so each key's lowest value can be taken off once, at the end.
    kind = np.min_scalar_type(prod(sizes))
    packed, offset = keys[0].astype(kind), lows[0]
    for key, low, size in zip(keys[1:], lows[1:], sizes[1:], strict=True):
        packed *= size
        np.add(packed, key, out=packed, dtype=kind, casting="unsafe")
        offset = offset * size + low
    packed -= offset % (1 << 8 * kind.itemsize)
    return packed, lows, sizes


def unpack(packed: Integers, lows: list[int], sizes: list[int]) -> list[Integers]:
    return [key + low for key, low in zip(np.unravel_index(packed.astype(np.intp), sizes), lows, strict=True)]


def sum_by(keys: Mapping[str, Integers], values: Mapping[str, Floats]) -> pl.DataFrame:
    """One row for each combination of keys that occurs, with its count `n` and the sum of each of `values`."""
    packed, lows, sizes = pack(list(keys.values()))
    if prod(sizes) <= 2 * len(packed) + 4096:  # an array with a place for every combination is then the fastest
        packed = packed.astype(np.intp)
        n = np.bincount(packed)
        found: Integers = np.flatnonzero(n)
        sums = pl.DataFrame({"n": n[found], **{name: np.bincount(packed, v)[found] for name, v in values.items()}})
    else:
        rows = pl.DataFrame({"packed": packed, **values})
        sums = rows.group_by("packed").agg(pl.len().cast(pl.Int64).alias("n"), pl.all().sum())
        found = sums.drop_in_place("packed").to_numpy()
    return sums.with_columns(pl.Series(name, key) for name, key in zip(keys, unpack(found, lows, sizes), strict=True))
