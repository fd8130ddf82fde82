"""How many positives a day missed, beside how many the reference would have."""

from collections.abc import Collection
from datetime import date

import polars as pl

from recallwatch.config.sources import MAX_LABEL_AGE
from recallwatch.metrics.formulas import ratio
from recallwatch.tallies.schema import POSITIVE, SLICE, UNIT

MISSES = ["positives", "missed", "expected_missed", "n_missed"]  # the last counts rows, and the others weigh them


def daily_misses(bins: pl.DataFrame, reference: pl.DataFrame, young: Collection[date], as_of: date) -> pl.DataFrame:
    """MISSES for each day and slice, summed over classes. `reference` holds the reference's `arrivals`.

    Labels that come first differ from those that come last, so a young day is compared with the reference as it looked
    when it was as young. A slice that the reference lacks is compared with overall.
    """
    is_binary = bins["class"].null_count() == len(bins)
    counted = [pl.col("actual") == POSITIVE, pl.col("class").is_not_null() | is_binary]
    is_miss = pl.col("flagged") != POSITIVE
    sums = {"positives": pl.col("weight").sum(), "missed": (pl.col("weight") * is_miss).sum()}
    age = pl.when(pl.col("day").is_in(list(young))).then((as_of - pl.col("day")).dt.total_days())
    daily = bins.filter(counted).group_by("day", *UNIT).agg(**sums, n_missed=(pl.col("n") * is_miss).sum())
    daily = daily.with_columns(age=age.otherwise(MAX_LABEL_AGE)).sort("age")

    missed, positives = (pl.col(name).cum_sum().over(UNIT) for name in ("missed", "positives"))
    by_age = reference.filter(counted).group_by(*UNIT, "age").agg(**sums).sort("age")
    # An as-of join never matches nulls, so units are joined as text.
    own = pl.struct(UNIT).struct.json_encode()
    overall = pl.struct(*(pl.lit(None, pl.String).alias(name) for name in SLICE), "class").struct.json_encode()
    for name, unit in (("own_rate", own), ("overall_rate", overall)):
        rates = by_age.select(pl.col("age").cast(pl.Int64), ratio(missed, positives).alias(name), unit=own)
        daily = daily.with_columns(unit=unit).join_asof(rates, on="age", by="unit", check_sortedness=False)
    expected = pl.col("positives") * pl.coalesce("own_rate", "overall_rate")
    return summed(daily.with_columns(expected_missed=expected), "day", *SLICE)


def summed(misses: pl.DataFrame, *by: str) -> pl.DataFrame:
    """An expectation stays null where there is none to add."""
    return misses.group_by(by).agg(pl.when(pl.col(name).count() > 0).then(pl.col(name).sum()) for name in MISSES)
