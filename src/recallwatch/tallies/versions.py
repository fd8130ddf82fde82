"""Which of the versions that scored an id is the live one."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from recallwatch.arrays import Integers, Mask
from recallwatch.tallies.rows import Slices


def is_live(rows: pl.DataFrame, versions: Slices, listed: Sequence[str]) -> Mask:
    """Of the listed versions that scored a `key` on a `day`, the first is the live one. The others are shadows."""
    unlisted = len(listed)
    preference = np.array([listed.index(name) if name in listed else unlisted for name in versions.values])
    ranked = rows.select("key", "day", preference=pl.Series(preference[versions.codes]))
    live = pl.col("preference") < unlisted
    if np.count_nonzero(preference < unlisted) > 1:
        live &= pl.col("key").is_null() | (pl.col("preference") == pl.col("preference").min().over("key", "day"))
    return ranked.select(live).to_series().to_numpy()


def live_twins(rows: pl.DataFrame, live: Mask) -> Integers:
    """For each row, the position of the live version's row of its `key` and `day`, or its own if there is none."""
    numbered = rows.select("key", "day").with_row_index()
    twins = numbered.filter(live).drop_nulls("key").unique(["key", "day"])
    found = numbered.join(twins, on=["key", "day"], how="left", maintain_order="left")
    return found["index_right"].fill_null(found["index"]).to_numpy()
