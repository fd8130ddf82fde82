"""The `metrics` table: tallies summed over trailing windows, and put through the formulas."""

from collections.abc import Collection, Sequence
from datetime import date, timedelta

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from recallwatch.catalog import EVERY_METRIC, METRICS
from recallwatch.config.decisions import DecisionSettings
from recallwatch.metrics.formulas import TERMS, across_classes, class_metrics
from recallwatch.metrics.ranking import ranking_metrics
from recallwatch.tallies.schema import SLICE, UNIT

WINDOW = ["day", "window_days", *SLICE]
_NEEDS_PROBABILITIES = ["log_loss", "brier", "ece"]
_FROM_TOP_CLASS = ["n", "n_labeled", "ece", "mean_score"]


def window_sums(
    bins: pl.DataFrame, ranks: pl.DataFrame, first: date, last: date, windows: Sequence[int]
) -> pl.DataFrame:
    """The sums and ranking metrics of each slice, class and window that ends from `first` to `last` and has rows."""
    skip = max(windows) - 1
    start = first - timedelta(skip)
    n_days = (last - start).days + 1
    units = bins.select(UNIT).unique().sort(UNIT).with_row_index("unit")

    def placed(tally: pl.LazyFrame) -> pl.DataFrame:
        return (
            tally.filter(pl.col("day").is_between(start, last))
            .join(units.lazy(), on=UNIT, nulls_equal=True)
            .with_columns(index=(pl.col("day") - start).dt.total_days())
            .collect()
        )

    daily = placed(bins.lazy().group_by("day", *UNIT).agg(**{name: term.sum() for name, term in TERMS.items()}))
    sums = np.zeros((n_days, len(units), len(TERMS)))
    sums[daily["index"].to_numpy(), daily["unit"].to_numpy()] = daily.select(*TERMS).to_numpy()
    areas = ranking_metrics(placed(ranks.lazy()), len(units), n_days, skip, windows)
    frames = []
    for length, area in zip(windows, areas, strict=True):
        trailing = sliding_window_view(sums[skip - length + 1 :], length, axis=0).sum(axis=-1)
        index, unit = np.nonzero(trailing[..., 0])
        values = np.concatenate([trailing[index, unit], area[index, unit]], axis=1)
        numbers = pl.DataFrame(values, [*TERMS, "roc_auc", "average_precision"], orient="row").fill_nan(None)
        day = pl.Series("day", np.datetime64(first) + index)
        frames.append(units[unit].drop("unit").hstack(numbers).with_columns(day, window_days=length))
    return pl.concat(frames)


def apply_formulas(sums: pl.DataFrame, settings: DecisionSettings, *, probabilities: bool = True) -> pl.DataFrame:
    """The metric columns for rows of `window_sums`. A window that has classes gets its headline from them."""
    rows = sums.with_columns(**class_metrics(settings.beta, settings.costs))
    classes, whole = rows.filter(pl.col("class").is_not_null()), rows.filter(pl.col("class").is_null())
    averaged = classes.group_by(WINDOW).agg(**across_classes())
    headline = averaged.join(whole.select(*WINDOW, *_FROM_TOP_CLASS), on=WINDOW, nulls_equal=True)
    binary = whole.join(averaged, on=WINDOW, nulls_equal=True, how="anti")
    metrics = pl.concat([binary, headline, classes], how="diagonal").select(*WINDOW, "class", *METRICS)
    return calibrated_where(probabilities, metrics).cast({"n": pl.Int64, "n_labeled": pl.Int64})


def mark_final(metrics: pl.DataFrame, young_days: Collection[date], *, missing_is_negative: bool) -> pl.DataFrame:
    """Add `is_final`: no day of the window still waits for labels."""
    metrics = metrics.with_columns(is_final=holds_none_of(metrics, young_days))
    if missing_is_negative:
        waiting = [name for name, metric in EVERY_METRIC.items() if metric.needs_negatives]
        metrics = metrics.with_columns(pl.when("is_final").then(pl.selectors.by_name(waiting, require_all=False)))
    return metrics


def calibrated_where(has_probabilities: pl.Series | bool, metrics: pl.DataFrame) -> pl.DataFrame:
    """Leaves what needs probabilities out of the other rows."""
    return metrics.with_columns(pl.when(has_probabilities).then(pl.col(_NEEDS_PROBABILITIES)))


def holds_none_of(metrics: pl.DataFrame, days: Collection[date]) -> pl.Series:
    """For each row, whether its window does."""
    ordered = np.array(sorted(days), "datetime64[D]")
    last, length = metrics["day"].to_numpy(), metrics["window_days"].to_numpy()
    return pl.Series(ordered.searchsorted(last, "right") == ordered.searchsorted(last - length, "right"))


def pooled_metrics(
    bins: pl.DataFrame, ranks: pl.DataFrame, settings: DecisionSettings, *, probabilities: bool = True
) -> pl.DataFrame:
    """The metric columns of each slice and class, over all the days given."""
    day = date(1970, 1, 1)
    sums = window_sums(bins.with_columns(day=day), ranks.with_columns(day=day), day, day, [1])
    return apply_formulas(sums, settings, probabilities=probabilities).drop("day", "window_days")
