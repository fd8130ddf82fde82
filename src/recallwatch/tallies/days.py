"""The tallies of whole days: their faults, and when their labels came."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from recallwatch.arrays import Integers, Mask
from recallwatch.tallies.rows import Rows
from recallwatch.tallies.schema import BAD, DAY_COUNTS, POSITIVE, UNKNOWN
from recallwatch.tallies.sums import count_by


def fold_days(rows: Rows, faults: Mapping[str, Mask], *, binary: bool) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The `profile` and `label_days` tallies. `faults` are named as in DAY_COUNTS."""
    # Few combinations of faults occur, so counting each combination takes one pass for all of them.
    present = {name: mask.view(np.int8) for name, mask in faults.items() if mask.any()}
    counts = _counts(rows, present)
    n, label = pl.col("n"), pl.col("label")
    has = {name: pl.col(name) if name in present else pl.lit(0) for name in DAY_COUNTS}
    has["n_predictions"] = is_live = 1 - has["n_shadow"]
    profile = counts.group_by("day").agg(**{name: (n * has[name]).sum() for name in DAY_COUNTS})

    revised = {name: mask[rows.revisions.row] for name, mask in present.items()}
    changes = [counts, *(_counts(part, revised).with_columns(n * sign) for part, sign in rows.revised())]
    # A shadow's labels change no total, but their dates still say which days a change to the labels reaches.
    label_days = (
        pl.concat(changes)
        .filter((label != UNKNOWN) | (pl.col("age") != 0))
        .with_columns(n * is_live)
        .group_by("day", label_day=pl.col("day") + pl.col("age"))
        .agg(
            n_labeled=n.filter(label >= 0).sum(),
            n_positive=n.filter((label == POSITIVE) & binary).sum(),
            n_bad_labels=n.filter(label == BAD).sum(),
        )
    )
    return profile, label_days


def _counts(rows: Rows, faults: Mapping[str, Integers]) -> pl.DataFrame:
    return count_by({"day": rows.day, "age": rows.age, "label": rows.label, **faults})
