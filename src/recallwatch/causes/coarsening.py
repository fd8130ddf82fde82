"""Leaving in a column only values that many rows share, so that no one person's value is kept or shown."""

import numpy as np
import polars as pl

from recallwatch.arrays import Floats
from recallwatch.causes.columns import RARE, repeated, roundest

LEAST_SHARED_ROWS = 20
LONGEST_TEXT = 200  # a longer one is a document, however often it occurs
POOL_ROWS = 10_000  # numbers are rounded among this many neighbouring rows, so to about 500 levels
_OUTLIERS = 5  # at each end shape no level, or its size would give one away
_FLOAT32_DIGITS = 7


def coarsened(column: pl.Series) -> pl.Series:
    """Rare text becomes RARE. A rare number becomes the nearest round one that stands for many rows."""
    if column.dtype == pl.String:
        counts = column.alias("value").value_counts(name="n").drop_nulls()
        is_shared = (pl.col("n") >= LEAST_SHARED_ROWS) & (pl.col("value").str.len_chars() <= LONGEST_TEXT)
        shared = counts.filter(is_shared)["value"]
        if len(shared) == len(counts):
            return column
        return column.set(~column.is_in(shared.implode()).fill_null(True), RARE)
    pools = np.array_split(column.cast(pl.Float64).to_numpy(), max(len(column) // POOL_ROWS, 1))
    rounded = np.concatenate([_rounded(pool, single_precision=column.dtype == pl.Float32) for pool in pools])
    return pl.Series(column.name, rounded).scatter(column.is_null().arg_true(), None)


def _rounded(values: Floats, *, single_precision: bool) -> Floats:
    """What is not finite becomes NaN."""
    found, known = np.full(len(values), np.nan), np.flatnonzero(np.isfinite(values))
    known = known[values[known].argsort()]
    ordered, n_rows = values[known], LEAST_SHARED_ROWS
    if len(ordered) < n_rows:
        found[known] = 0  # too few to show anything of, but they are not NULL
        return found
    firsts, lasts = ordered[: len(ordered) - n_rows + 1], ordered[n_rows - 1 :]
    outliers = min(_OUTLIERS, (len(firsts) - 1) // 2)
    starts = np.append(np.arange(outliers, len(firsts) - outliers, n_rows), len(firsts) - 1 - outliers)
    shared = repeated(ordered, n_rows)
    levels = np.union1d(shared, roundest(firsts[starts], lasts[starts]))
    ends = ordered.searchsorted(levels[:-1] / 2 + levels[1:] / 2, "right")
    if single_precision:
        is_shared = np.isin(levels, shared)
        levels[is_shared] = [_as_written(level) for level in levels[is_shared]]
    found[known] = levels.repeat(np.diff(ends, prepend=0, append=len(ordered)))
    return found


def _as_written(single: float) -> float:
    """0.7, and not 0.699999988. One that so few digits would turn into another keeps them all."""
    short = float(f"{single:.{_FLOAT32_DIGITS}g}")
    return short if np.float32(short) == single else single
