"""Label weights for a multi-label model, whose tags may each be labelled on other rows."""

from collections.abc import Collection
from datetime import date

import polars as pl

from recallwatch.config import Monitor
from recallwatch.labelling.weights import learn_weights


def learn_every_weight(
    strata: pl.DataFrame, monitor: Monitor, final_days: Collection[date], *, binary: bool, since: date = date.min
) -> tuple[list[date], pl.DataFrame]:
    """As `learn_weights`, for the rows as a whole and, if any tag has strata of its own, for each tag.

    A tag has its own on the days when some labelled rows say nothing of it.
    """
    of_rows = strata.filter(pl.col("class").is_null())
    days, weights = learn_weights(of_rows, monitor, final_days, binary=binary, since=since)
    if len(of_rows) == len(strata):
        return days, weights
    every_day, found = set(days), [weights]
    for tag in monitor.declared_classes:
        own = strata.filter(pl.col("class") == tag)
        of_tag = pl.concat([own, of_rows.join(own, on="day", how="anti")])
        days, weights = learn_weights(of_tag, monitor, final_days, binary=binary, since=since)
        every_day.update(days)
        found.append(weights.with_columns(pl.lit(tag).alias("class")))
    return sorted(every_day), pl.concat(found)
