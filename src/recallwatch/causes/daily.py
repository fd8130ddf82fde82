"""A rate on each day, inside a slice and in the rest, for a cause's chart."""

import polars as pl

from recallwatch.causes.cause import Point

_LEAST_OF_A_DAY = 0.2  # of the usual weight. The newest days' few labels would draw a cliff


def daily_shares(day: pl.Series, inside: pl.Series, event: pl.Series, weight: pl.Series) -> list[Point]:
    rows = pl.DataFrame({"day": day, "inside": inside, "event": event, "weight": weight.cast(pl.Float64)})

    def share(side: pl.Expr) -> pl.Expr:
        total = pl.col("weight").filter(side).sum()
        return pl.when(total > 0).then((pl.col("weight").filter(side & pl.col("event")).sum() / total).clip(0, 1))

    is_known = pl.sum("weight").over("day") >= _LEAST_OF_A_DAY * pl.sum("weight").over("day").median()
    days = (
        rows.filter(is_known)
        .group_by("day")
        .agg(inside=share(pl.col("inside")).round(4), rest=share(~pl.col("inside")).round(4))
    )
    return [Point(day=day, inside=inside, rest=rest) for day, inside, rest in days.sort("day").iter_rows()]
