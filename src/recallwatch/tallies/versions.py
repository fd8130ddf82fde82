"""Which of the versions that scored an id is the live one."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from recallwatch.arrays import Mask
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
