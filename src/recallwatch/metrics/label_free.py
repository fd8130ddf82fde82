"""Recall and precision without labels, from the positives that each day's scores are expected to hold."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from recallwatch.metrics.formulas import ratio
from recallwatch.metrics.windows import WINDOW, trailing_sums
from recallwatch.tallies.schema import SLICE, UNIT


def estimated_metrics(
    expected: pl.DataFrame, units: pl.DataFrame, first: date, last: date, windows: Sequence[int], *, with_recall: bool
) -> pl.DataFrame:
    """The `estimates` of each slice, class and window that ends from `first` to `last`.

    `expected` has, for each day and `unit`, the `flagged` weight and the expected `positives` and `hits`. A unit is
    the position of its slice and class in `units`.
    """
    hits, estimates = pl.col("hits"), pl.col("estimated_recall", "estimated_precision")
    found = (
        trailing_sums(expected, ["unit"], first, last, windows)
        .join(expected.select("day", "unit", is_own_day=True), on=["day", "unit"], how="left", maintain_order="left")
        .select(
            *WINDOW,
            "unit",
            pl.col("is_own_day").fill_null(False),
            estimated_recall=pl.when(with_recall).then(ratio(hits, pl.col("positives"))),
            estimated_precision=ratio(hits, pl.col("flagged")),
        )
    )
    found = found.drop("unit").hstack(units.select(UNIT)[found["unit"]])
    if not units["class"].count():
        return found
    is_class, same_slice = pl.col("class").is_not_null(), [*WINDOW, *SLICE]
    is_headline_of_classes = ~is_class & is_class.any().over(same_slice)
    macro_average = pl.when(is_class).then(estimates).mean().over(same_slice)
    return found.with_columns(pl.when(is_headline_of_classes).then(macro_average).otherwise(estimates))
