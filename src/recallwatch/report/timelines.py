"""Each metric of a slice and class over the days shown, as compact text."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from recallwatch.catalog import Shown, metric_names
from recallwatch.config import Monitor
from recallwatch.sql import identifier
from recallwatch.store.connection import Store
from recallwatch.store.report_reads import rows_of
from recallwatch.tallies.schema import UNIT

_COUNTS = ["n", "n_labeled"]  # the same for every class of a slice
_ALWAYS = [*metric_names(lambda metric: Shown.TIMELINE in metric.shown), "estimated_recall", "weighted_recall"]
_HEADLINE_OF_CLASSES = ["accuracy", "majority_accuracy"]


def series_names(store: Store, monitor: Monitor, *, has_classes: bool) -> list[str]:
    wanted = [*_ALWAYS, *(_HEADLINE_OF_CLASSES if has_classes else []), *(target.metric for target in monitor.targets)]
    stored = store.connection.sql("FROM metrics").columns
    return [name for name in dict.fromkeys(wanted) if name in stored]


def timelines(
    store: Store, monitor: Monitor, units: pl.DataFrame, names: Sequence[str], first: date, until: date, last: date
) -> pl.DataFrame:
    """One row for each slice, class and window. A metric's column has its value on each day, between commas.

    After `until`, the last day with predictions, windows only drain, so only their counts go on.
    """
    key = [*UNIT, "window_days"]
    columns = [identifier(name) for name in ["day", *key, *names]]
    rows = rows_of(store, "metrics", monitor.name, units, f"day BETWEEN '{first}' AND '{last}'", columns)
    targeted = {target.metric for target in monitor.targets}
    headline_only = [
        name for name in (*_COUNTS, "coverage", *_HEADLINE_OF_CLASSES) if name in names and name not in targeted
    ]
    days = pl.date_range(first, last, eager=True).alias("day").to_frame()
    measured = pl.col(name for name in names if name not in _COUNTS)
    return (
        rows.select(key)
        .unique()
        .join(days, how="cross")
        .join(rows, on=[*key, "day"], how="left", nulls_equal=True)
        .sort("day")
        .with_columns(pl.when(pl.col("day") <= until).then(measured), pl.col(_COUNTS).fill_null(0))
        .with_columns(
            measured.round(12).round_sig_figs(3).cast(pl.String).str.strip_suffix(".0").str.replace(r"^0\.", ".")
        )
        .with_columns(pl.when(pl.col("class").is_null()).then(pl.col(headline_only)))
        .group_by(key)
        .agg(pl.col(names).cast(pl.String).fill_null("").str.join(","))
        .with_columns(pl.col(names).str.strip_chars_end(",").replace("", None))
    )
