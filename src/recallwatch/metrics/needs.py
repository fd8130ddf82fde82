"""Leaving a metric out of the rows that lack what it needs."""

from collections.abc import Collection
from datetime import date

import polars as pl

from recallwatch.catalog import Needs, metric_names
from recallwatch.metrics.windows import holds_none_of


def only_where(metrics: pl.DataFrame, need: Needs, is_met: pl.Expr | pl.Series | bool) -> pl.DataFrame:
    """Makes the metrics that have this need null in the other rows."""
    needy = pl.selectors.by_name(metric_names(lambda metric: need in metric.needs), require_all=False)
    return metrics.with_columns(pl.when(is_met).then(needy))


def only_counts_unless(metrics: pl.DataFrame, is_measurable: pl.Series) -> pl.DataFrame:
    """Makes every metric null in the other rows, but for how many predictions and labels they hold."""
    measured = metric_names(lambda metric: True)
    figures = pl.selectors.by_name(measured, require_all=False) - pl.selectors.by_name("n", "n_labeled")
    return metrics.with_columns(pl.when(is_measurable).then(figures))


def mark_final(metrics: pl.DataFrame, young_days: Collection[date], *, missing_is_negative: bool) -> pl.DataFrame:
    """Adds `is_final`: no day of the window still waits for labels."""
    metrics = metrics.with_columns(is_final=holds_none_of(metrics, young_days))
    return only_where(metrics, Needs.NEGATIVES, pl.col("is_final")) if missing_is_negative else metrics
