"""Which class is now taken for which."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from recallwatch.causes.columns import Condition, all_hold
from recallwatch.causes.question import Question, columns_of
from recallwatch.tallies.schema import UNKNOWN

NO_PAIR = "No pair of classes stands out."
_LEAST_SHARE = 0.25  # of the extra mistakes
_LEAST_Z = 4  # allows for the thousands of pairs that a model may have


def confused_pair(rows: pl.DataFrame, conditions: Sequence[Condition], question: Question) -> str:
    """A sentence about the pair that has the most mistakes beyond the reference's, if it stands out."""
    inside = all_hold(conditions, columns_of(rows), len(rows))
    is_now, is_before = (pl.col("day").is_in(list(days)) for days in (question.incident, question.reference))
    has_come = (pl.col("positive") != UNKNOWN) & question.label_has_come
    weight = pl.col("weight").cast(pl.Float64)
    squared = pl.col("squared_weight") if "squared_weight" in rows else weight**2
    # A slice that the reference lacks is compared with all of it.
    is_new = not (inside & rows.select(is_before).to_series().to_numpy()).any()
    pairs = (
        rows.filter(has_come, pl.Series(inside) | (is_before & is_new))
        .group_by("actual", "predicted")
        .agg(now=(weight * is_now).sum(), before=(weight * is_before).sum(), squared=(squared * is_now).sum())
        .with_columns(
            rate=(pl.col("now") / pl.sum("now").over("actual")).fill_nan(0),
            usual=(pl.col("before") / pl.sum("before").over("actual")).fill_nan(0),
        )
        .with_columns(excess=(pl.col("rate") - pl.col("usual")) * pl.sum("now").over("actual"))
        .filter(pl.col("actual").ne_missing(pl.col("predicted")))
    )
    if (name := question.class_) is not None:
        pairs = pairs.filter((pl.col("actual") == name) | (pl.col("predicted") == name))
    if pairs.is_empty():
        return ""
    top = pairs.sort("excess", "actual", "predicted").row(-1, named=True)
    if top["excess"] <= max(_LEAST_SHARE * float(pairs["excess"].sum()), _LEAST_Z * np.sqrt(top["squared"])):
        return NO_PAIR
    mistake = "now gets no answer" if top["predicted"] is None else f"is now taken for {top['predicted']}"
    return f"Class {top['actual']} {mistake} in {top['rate']:.0%} of its rows, up from {top['usual']:.0%}."
