"""Each day's fault counts beside the limits that they are held to."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

from recallwatch.config import Monitor
from recallwatch.quality.user_suite import WARNING

FAULTS = {
    "n_bad_scores": "bad scores",
    "n_bad_decisions": "unreadable decisions",
    "n_bad_weights": "bad weights",
    "n_missing_ids": "missing ids",
    "n_bad_labels": "bad labels",
    "n_bad_boxes": "bad boxes",
    "n_unknown_classes": "unknown classes",
}
MOST_UNUSABLE_SHARE = 0.5
_BASELINE_DAYS, _LEAST_BASELINE_DAYS = 56, 7
_TIMED_LABELS_DUE_DAYS = 2


@dataclass(frozen=True)
class Unmatched:
    """An id from each side, when there are labels and none matches any prediction."""

    prediction_id: str
    label_id: str


def profile_rows(
    days: pl.DataFrame,
    label_days: pl.DataFrame,
    monitor: Monitor,
    reference: tuple[date, date] | None,
    *,
    unmatched_by: date | None,
    timed: bool,
) -> pl.DataFrame:
    """One row per day with predictions and as-of day `known_on` on which its faults changed."""
    days = days.filter(pl.col("n_predictions") > 0).drop("n_bad_labels")
    wait = monitor.labels.wait_days
    due = pl.col("day") + timedelta(_TIMED_LABELS_DUE_DAYS * timed if wait is None else wait)
    changes = [
        days.select("day", known_on="day", n_bad_labels=pl.lit(0, pl.Int64)),
        label_days.filter(pl.col("n_bad_labels") != 0).select(
            "day", pl.max_horizontal("day", "label_day").alias("known_on"), "n_bad_labels"
        ),
    ]
    if unmatched_by:
        changes.append(changes[0].with_columns(known_on=due).filter(pl.col("known_on") <= unmatched_by))
    otherwise_usable = pl.col("n_bad_labels") - pl.col("n_unusable_bad_labels")
    rows = (
        pl.concat(changes)
        .group_by("day", "known_on")
        .agg(pl.col("n_bad_labels").sum())
        .join(days, on="day")
        .sort("day", "known_on")
        .with_columns(pl.col("n_bad_labels").cum_sum().over("day"))
        .with_columns(
            unusable_share=(pl.col("n_unusable") + otherwise_usable.clip(0)) / pl.col("n_predictions"),
            labels_match=~(pl.lit(unmatched_by is not None) & (pl.col("known_on") >= due)),
            n_suite_problems=pl.col("suite_problems").list.eval(~pl.element().str.starts_with(WARNING)).list.sum(),
        )
    )
    for first, last in [(date.min, date.max), *([reference] if reference else [])]:
        baseline = days["day"].filter(days["day"].is_between(first, last)).head(_BASELINE_DAYS)
        for fault in FAULTS:
            limit = _limit(rows, baseline, fault)
            earlier = pl.col(limit.name) if limit.name in rows.columns else None
            rows = rows.with_columns(pl.when(pl.col("day") >= first).then(limit).otherwise(earlier))
    return rows


def _limit(rows: pl.DataFrame, baseline: pl.Series, fault: str) -> pl.Series:
    """The count above which a fault's rate is clearly above the baseline's, using only what was known by then."""
    n, limit = rows["n_predictions"].to_numpy(), np.full(len(rows), np.inf)
    faulty = np.flatnonzero(rows[fault].to_numpy())
    if len(faulty) and len(baseline) >= _LEAST_BASELINE_DAYS:
        day, known_on = (rows[name].to_physical().to_numpy() for name in ("day", "known_on"))
        rate = rows[fault].to_numpy() / n
        # A baseline day counts at its worst so far, since placeholders such as "pending" are replaced in time.
        rates = np.full((len(faulty), len(baseline)), np.nan)
        for column, earlier in enumerate(baseline.to_physical()):
            own = slice(*day.searchsorted([earlier, earlier + 1]))
            worst = np.maximum.accumulate(rate[own])[known_on[own].searchsorted(known_on[faulty], "right") - 1]
            rates[:, column] = np.where(earlier < day[faulty], worst, np.nan)
        n_days = np.count_nonzero(~np.isnan(rates), axis=1)
        # A high quantile covers a weekly pattern, and ignores the few baseline days that failed themselves.
        usual = np.sort(rates, axis=1)[np.arange(len(faulty)), (0.8 * n_days).astype(int).clip(max=len(baseline) - 1)]
        allowed = (np.sqrt(n[faulty] * (1.5 * usual + 0.005)) + 2.5) ** 2  # five deviations of a Poisson count
        limit[faulty] = np.where(n_days >= _LEAST_BASELINE_DAYS, allowed, np.inf)
    return pl.Series(f"{fault}_limit", np.minimum(limit, n))
