"""Each day's fault counts beside the limits that they are held to."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers
from recallwatch.config import Monitor
from recallwatch.quality.user_suite import WARNING

FAULTS = {
    "n_bad_scores": "bad scores",
    "n_bad_decisions": "unreadable decisions",
    "n_bad_weights": "bad weights",
    "n_missing_ids": "missing ids",
    "n_missing_amounts": "missing amounts",
    "n_bad_labels": "bad labels",
    "n_bad_boxes": "bad boxes",
    "n_unknown_classes": "unknown classes",
}
MOST_UNUSABLE_SHARE = 0.5
# A fault's usual rate is learned from the first eight weeks, or the chosen reference, once one week of it is there.
BASELINE_DAYS, LEAST_BASELINE_DAYS = 56, 7
# A high quantile of those days covers a weekly pattern, and ignores the few that failed themselves.
USUAL_QUANTILE = 0.8
# A rate may wander to half as much again as the usual one, plus half a percent, so a clean feed may have a trickle.
TOLERATED_FACTOR, TOLERATED_RATE = 1.5, 0.005
# On top of that comes chance: a Poisson count is this many deviations too high on under one day in a million.
POISSON_DEVIATIONS = 5
_DEVIATION_OF_A_POISSON_ROOT = 0.5  # whatever its mean
_TIMED_LABELS_DUE_DAYS = 2  # labels are often loaded the day after they are dated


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
    # An abstention fails no day, since that would hide the misses that it causes. A fall in coverage pages instead.
    days = days.with_columns(pl.col("n_bad_decisions") - pl.col("n_bad_abstentions"))
    wait = monitor.labels.wait_days
    if wait is None:
        wait = _TIMED_LABELS_DUE_DAYS if timed else 0
    due = pl.col("day") + timedelta(wait)
    on_the_day = days.select("day", known_on="day", n_bad_labels=pl.lit(0, pl.Int64))
    changes = [
        on_the_day,
        label_days.filter(pl.col("n_bad_labels") != 0).select(
            "day", pl.max_horizontal("day", "label_day").alias("known_on"), "n_bad_labels"
        ),
    ]
    if unmatched_by:
        changes.append(on_the_day.with_columns(known_on=due).filter(pl.col("known_on") <= unmatched_by))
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
        baseline = days["day"].filter(days["day"].is_between(first, last)).head(BASELINE_DAYS)
        for fault in FAULTS:
            limit = _limit(rows, baseline, fault)
            earlier = pl.col(limit.name) if limit.name in rows.columns else None
            rows = rows.with_columns(pl.when(pl.col("day") >= first).then(limit).otherwise(earlier))
    return rows


def _limit(rows: pl.DataFrame, baseline: pl.Series, fault: str) -> pl.Series:
    """The count above which a fault's rate is clearly above the baseline's, using only what was known by then."""
    n, counts = rows["n_predictions"].to_numpy(), rows[fault].to_numpy()
    limit, faulty = np.full(len(rows), np.inf), np.flatnonzero(counts)
    if len(faulty) and len(baseline) >= LEAST_BASELINE_DAYS:
        rates = np.sort(_baseline_rates(rows, counts / n, faulty, baseline), axis=1)  # NaN goes last
        n_days = np.count_nonzero(~np.isnan(rates), axis=1)
        usual = rates[np.arange(len(faulty)), (USUAL_QUANTILE * n_days).astype(int)]
        tolerated = n[faulty] * (TOLERATED_FACTOR * usual + TOLERATED_RATE)
        allowed = (np.sqrt(tolerated) + POISSON_DEVIATIONS * _DEVIATION_OF_A_POISSON_ROOT) ** 2
        limit[faulty] = np.where(n_days >= LEAST_BASELINE_DAYS, allowed, np.inf)
    return pl.Series(f"{fault}_limit", np.minimum(limit, n))


def _baseline_rates(rows: pl.DataFrame, rate: Floats, judged: Integers, baseline: pl.Series) -> Floats:
    """For each judged row and each baseline day, that day's rate as known to the row. NaN unless the day is earlier.

    A baseline day counts at its worst so far, since placeholders such as "pending" are replaced in time.
    """
    day, known_on = (rows[name].to_physical().to_numpy() for name in ("day", "known_on"))
    rates = np.full((len(judged), len(baseline)), np.nan)
    for column, baseline_day in enumerate(baseline.to_physical()):
        its_rows = slice(*day.searchsorted([baseline_day, baseline_day + 1]))
        latest_known = known_on[its_rows].searchsorted(known_on[judged], "right") - 1
        worst = np.maximum.accumulate(rate[its_rows])[latest_known]
        rates[:, column] = np.where(baseline_day < day[judged], worst, np.nan)
    return rates
