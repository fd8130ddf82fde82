"""What the page says about a monitor's days: their quality, their labels' delays, and new model versions."""

from dataclasses import asdict
from datetime import date, timedelta
from typing import Any

import polars as pl

from recallwatch.config import VERSION_SEGMENT, Monitor
from recallwatch.metrics.agreement import agreement_of
from recallwatch.store import tallies
from recallwatch.store.connection import Store
from recallwatch.store.history import labels_are_timed
from recallwatch.store.report_reads import labels_by_age, slice_days

_FAULTS = {
    "n_duplicates": "Repeated ids, counted once",
    "n_bad_scores": "Bad scores",
    "n_bad_labels": "Bad labels",
    "n_relabeled": "Labels that differ, where the latest counts",
    "n_bad_decisions": "Bad decisions",
    "n_bad_weights": "Bad weights",
    "n_bad_boxes": "Bad boxes",
    "n_unknown_classes": "Boxes of unknown classes",
    "n_missing_ids": "Missing ids",
    "n_missing_amounts": "Missing amounts, which add nothing to the sums",
    "n_early_labels": "Labels dated before their prediction",
    "n_disagreements": "Decisions that disagree with the threshold",
}
_MOST_PROBLEMS, _MOST_VERSIONS = 60, 40
_ARRIVAL_DAYS = 90
_DAYS_AWAY = 3  # of those with predictions; a version that returns after so many is a change again


def quality(store: Store, monitor: str, first: date, last: date) -> dict[str, Any]:
    days = store.frame("FROM data_quality WHERE monitor = ? AND day BETWEEN ? AND ? ORDER BY day", monitor, first, last)
    state = (
        pl.when(~pl.col("passed"))
        .then(pl.lit("failed"))
        .when(pl.col("n_rows") == 0)
        .then(pl.lit("empty"))
        .when("is_final")
        .then(pl.lit("passed"))
        .otherwise(pl.lit("provisional"))
    )
    with_problems = days.filter(pl.col("problems").str.len_bytes() > 0)
    [(restated,)] = store.rows(
        "SELECT count(DISTINCT day) FROM restatements WHERE monitor = ? AND was_final AND day BETWEEN ? AND ?",
        *(monitor, first, last),
    )
    return {
        "days": days.select("day", "n_rows", state=state),
        "faults": [
            {"title": title, "rows": total, "days": (days[column] > 0).sum()}
            for column, title in _FAULTS.items()
            if (total := days[column].sum())
        ],
        "problems": with_problems.reverse().head(_MOST_PROBLEMS).select("day", "passed", "problems"),
        "n_problems": len(with_problems),
        "n_kept": days["kept"].count(),
        "n_other_configuration": days["other_configuration"].sum(),
        "n_restated": restated,
    }


def reviewers(store: Store, monitor: str, first: date, last: date) -> dict[str, Any] | None:
    days = f"day BETWEEN '{first}' AND '{last}'"
    agreement = agreement_of(tallies.read(store, "votes", monitor, days), tallies.read(store, "days", monitor, days))
    return asdict(agreement) if agreement else None


def label_arrival(store: Store, monitor: str, until: date) -> dict[str, Any] | None:
    """The share of labels, and of positives, that had come by each age, over the last final days that have labels."""
    if not labels_are_timed(store, monitor):
        return None
    [(last_final,)] = store.rows(
        "SELECT max(day) FROM data_quality WHERE monitor = ? AND is_final AND n_labeled > 0 AND day <= ?",
        monitor,
        until,
    )
    last = last_final or until
    labels = labels_by_age(store, monitor, last - timedelta(_ARRIVAL_DAYS - 1), last)
    if labels.is_empty():
        return None
    counts = pl.col("n_labeled", "n_positive")
    shares = (
        labels.group_by("age")
        .agg(counts.sum())
        .sort("age")
        .select("age", pl.when(counts.sum() > 0).then(counts.cum_sum() / counts.sum()))
        .rename({"n_labeled": "labels", "n_positive": "positives"})
    )
    return {
        "first": labels["day"].min(),
        "last": last,
        "is_final": last_final is not None,
        "n_labeled": labels["n_labeled"].sum(),
        "shares": shares,
    }


def version_changes(store: Store, monitor: Monitor, first: date, last: date) -> pl.DataFrame:
    """The `day` on which each `version` began, or came back."""
    present = slice_days(store, monitor.name, VERSION_SEGMENT).rename({"segment_value": "version"})
    place = pl.col("day").rank("dense").cast(pl.Int64)
    return (
        present.sort("day", "version")
        .with_columns(place=place)
        .with_columns(is_change=pl.col("place").diff().over("version").gt(_DAYS_AWAY).fill_null(pl.col("place") > 1))
        .filter("is_change", pl.col("day").is_between(first, last))
        .with_columns(shadow=pl.col("version").map_elements(monitor.is_shadow, pl.Boolean, skip_nulls=False))
        .tail(_MOST_VERSIONS)
        .drop("place", "is_change")
    )
