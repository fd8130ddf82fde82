"""Metrics and slices as they are named in sentences and tables."""

from collections.abc import Mapping
from typing import Any

from recallwatch.catalog import EVERY_METRIC
from recallwatch.config.sources import Predictions
from recallwatch.signals import wording
from recallwatch.signals.drift.cells import Unit


def metric_title(metric: str, beta: float) -> str:
    return f"F{beta:g}" if metric == "f_beta" else EVERY_METRIC[metric].title


def metric_name(metric: str, beta: float) -> str:
    """The title as it stands inside a sentence."""
    title = metric_title(metric, beta)
    return title.lower() if title[1:].islower() and metric != "brier" else title


def slice_name(row: Mapping[str, Any]) -> str:
    return "overall" if row["segment"] is None else wording.slice_name(Unit(row["segment"], row["segment_value"]))


def flag_rule(score: str, threshold: float, predictions: Predictions) -> str:
    """For a threshold in the column's own units."""
    return f"{score} {'<=' if predictions.low_is_positive else '>='} {threshold:g}"


def with_interval(row: Mapping[str, Any], metric: str) -> str:
    lower, upper = row.get(f"{metric}_lower"), row.get(f"{metric}_upper")
    return f"{row[metric]:.3f}" + ("" if lower is None else f" (95% interval {lower:.3f} to {upper:.3f})")


def difference_text(row: Mapping[str, Any]) -> str:
    """Of one metric between two sides."""
    interval = "" if row["lower"] is None else f" (95% interval {row['lower']:+z.3f} to {row['upper']:+z.3f})"
    return f"a difference of {row['difference']:+z.3f}{interval}"
