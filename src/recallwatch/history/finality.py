"""When a day's labels count as complete. Each day is decided from what was known by then, and stays decided.

Arrays here count days from the first one. `n` is the predictions of each day, and an "as-of day" is one on which the
question is asked.
"""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.config import Monitor
from recallwatch.config.sources import MAX_LABEL_AGE

NEVER = 10**6

# Labels with a time: a day is final at the age by which this share of labels, and of positives, have come so far.
ARRIVED_SHARE = 0.99
# Until the history is this long, no positive yet may only mean that positives come last, as chargebacks do.
PATIENCE_FOR_POSITIVES_DAYS = 90
# A short history has seen only short delays. The learned wait is trusted once the history is half as long again.
HISTORY_MARGIN_SHARE, LEAST_HISTORY_MARGIN_DAYS = 0.5, 3
# Nor are delays seen that outlast the predictions in their source. Labels must have stopped coming before those leave.
RETENTION_MARGIN_SHARE, LEAST_RETENTION_MARGIN_DAYS = 0.1, 2

# Labels with no time: a day is final when its labelled share reaches the usual one. That is a high quantile of recent
# days, since the young ones among them are still filling up.
USUAL_QUANTILE, USUAL_OF_DAYS = 0.75, 56
# It may fall short of that by this share, and by this many standard deviations of a binomial share.
TOLERATED_SHORTFALL, TOLERATED_DEVIATIONS = 0.02, 3
# A day that stays short is not waiting any more once this many later days are full. A weekly or monthly model takes
# too long to fill as many, so one full day that is four weeks later will do.
OVERTAKEN_BY_DAYS, OVERTAKEN_AFTER_DAYS = 7, 28


@dataclass(frozen=True)
class ObservedWait:
    """How long days take to become final where labels have no time. The tables cannot say, so each run looks."""

    newest_final_day: date | None = None
    lag: int = 0  # that day's age
    usual: int | None = None  # the longest lag that has lately ended

    def seeing(self, days: pl.DataFrame, as_of: date) -> "ObservedWait":
        final = days.filter(pl.col("final_on").is_not_null(), pl.col("n_predictions") > 0)
        if (newest := max(final["day"], default=None)) is None:
            return self
        lag = (as_of - newest).days
        if self.usual is not None and self.newest_final_day and newest <= self.newest_final_day:
            return ObservedWait(newest, lag, self.usual)
        # A day less each time, so that one outage does not set the pace for good.
        return ObservedWait(newest, lag, max(lag, self.lag, (self.usual or 0) - 1))


class _Arrivals(NamedTuple):
    """The labels that each day got at each age, in that order. A correction counts as -1 and +1."""

    day: Integers
    age: Integers
    labels: Integers
    positives: Integers
    labels_so_far: Integers

    @property
    def known_on(self) -> Integers:
        return self.day + self.age


def final_on(days: pl.DataFrame, label_days: pl.DataFrame, monitor: Monitor, n_known: int, *, timed: bool) -> pl.Series:
    """The as-of day on which each of `days`, which are consecutive, became final. The first `n_known` are over."""
    index, n = np.arange(len(days)), days["n_predictions"].to_numpy()
    if monitor.labels.wait_days is not None:
        final: Integers = index + monitor.labels.wait_days
    elif timed:
        # Where every row belongs to some class, no class is the positive one, so there is none to wait for.
        patience = PATIENCE_FOR_POSITIVES_DAYS if monitor.kind in ("binary", "detection") else 0
        final = _by_arrival(n, _arrivals(label_days, days, n_known), _oldest_age_seen(days, n_known), patience)
    else:
        final = _by_labelled_share(n, days["n_labeled"].to_numpy())
    final = np.where(n > 0, final, index)
    dates = pl.Series(days["day"].to_physical()[0] + final).cast(pl.Date)
    return pl.select(final_on=pl.when(pl.Series(final < n_known)).then(dates)).to_series()


def _arrivals(label_days: pl.DataFrame, days: pl.DataFrame, n_known: int) -> _Arrivals:
    events = (
        label_days.group_by(
            index=(pl.col("day") - pl.lit(days["day"][0])).dt.total_days(),
            age=(pl.col("label_day") - pl.col("day")).dt.total_days().clip(0, MAX_LABEL_AGE),
        )
        .agg(pl.col("n_labeled", "n_positive").sum())
        .filter(pl.col("index") + pl.col("age") < n_known)
        .sort("index", "age")
        .with_columns(so_far=pl.col("n_labeled").cum_sum().over("index"))
    )
    return _Arrivals(*(column.to_numpy() for column in events))


def _oldest_age_seen(days: pl.DataFrame, n_known: int) -> Integers:
    """For each as-of day, the greatest age at which any day has been read. A kept day is read no more."""
    as_of = np.arange(n_known)
    last_age = (days["kept_on"] - days["day"]).dt.total_days().fill_null(NEVER).to_numpy()
    with_rows = np.flatnonzero(days["n_predictions"].to_numpy())
    oldest = np.zeros(n_known, int)
    # Only a day that was read for longer than every earlier one can set a record.
    for day in with_rows[np.diff(np.maximum.accumulate(last_age[with_rows]), prepend=-1) > 0]:
        oldest = np.maximum(oldest, np.minimum(as_of - day, last_age[day]))
    return oldest


def _by_arrival(n: Integers, arrivals: _Arrivals, oldest_age_seen: Integers, patience: int) -> Integers:
    if not len(arrivals.day):
        return np.full(len(n), NEVER)
    as_of = np.arange(len(oldest_age_seen))
    wait, wait_for_positives = (
        _learned_wait(n, arrivals, np.abs(count), len(as_of)) for count in (arrivals.labels, arrivals.positives)
    )
    expects_no_more_positives = (wait_for_positives >= 0) | (as_of >= patience)
    wait = np.where(wait < 0, NEVER, np.maximum(wait, wait_for_positives))
    is_trusted = (
        expects_no_more_positives
        & _outlasts(as_of, wait, HISTORY_MARGIN_SHARE, LEAST_HISTORY_MARGIN_DAYS)
        & _outlasts(oldest_age_seen, wait, RETENTION_MARGIN_SHARE, LEAST_RETENTION_MARGIN_DAYS)
    )
    newest_final_day = np.maximum.accumulate(np.where(is_trusted, as_of - wait, -1))
    final = np.searchsorted(newest_final_day, np.arange(len(n)))

    # A day with every label in need not wait, unless labels are known to be corrected later.
    is_correction = (arrivals.positives < 0) | (arrivals.positives > np.maximum(arrivals.labels, 0))
    first_correction_on = arrivals.known_on[is_correction].min(initial=NEVER)
    is_complete = (arrivals.labels_so_far == n[arrivals.day]) & (arrivals.known_on < first_correction_on)
    np.minimum.at(final, arrivals.day[is_complete], arrivals.known_on[is_complete])
    return final


def _outlasts(span: Integers, wait: Integers, margin_share: float, least_margin: int) -> Mask:
    outlasts: Mask = span >= wait + np.maximum(least_margin, np.floor(margin_share * wait))
    return outlasts


def _learned_wait(n: Integers, arrivals: _Arrivals, count: Integers, n_known: int) -> Integers:
    """For each as-of day, the age by which nearly all of `count` arrives, or -1 if none has.

    Each age's rate is taken over the days that have reached it, so young days do not shorten the wait. The arrays
    have a row for each as-of day and a column for each age.
    """
    arrived: Floats = np.zeros((n_known, arrivals.age.max() + 1))
    arrived[arrivals.known_on, arrivals.age] = count
    newest_day_of_age = np.arange(n_known)[:, None] - np.arange(arrived.shape[1])
    at_risk = np.maximum(np.cumsum(n)[newest_day_of_age.clip(0, len(n) - 1)], 1)
    rate_at_age = np.cumsum(arrived, axis=0) / at_risk
    rate_by_age = np.cumsum(rate_at_age, axis=1)
    whole_rate = rate_by_age[:, -1]
    return np.where(whole_rate > 0, np.argmax(rate_by_age >= ARRIVED_SHARE * whole_rate[:, None], axis=1), -1)


def _by_labelled_share(n: Integers, n_labeled: Integers) -> Integers:
    days, labelled = np.arange(len(n)), np.flatnonzero(n_labeled)
    share = n_labeled[labelled] / n[labelled]
    usual = pl.Series(share).rolling_quantile(USUAL_QUANTILE, "higher", USUAL_OF_DAYS, min_samples=1).to_numpy()
    deviation = np.sqrt(usual * (1 - usual) / n[labelled])
    full = labelled[share >= (1 - TOLERATED_SHORTFALL) * usual - TOLERATED_DEVIATIONS * deviation]
    overtaking = np.minimum(
        full.searchsorted(days, "right") + OVERTAKEN_BY_DAYS - 1, full.searchsorted(days + OVERTAKEN_AFTER_DAYS)
    )
    final: Integers = np.append(full, NEVER)[overtaking.clip(max=len(full))]
    final[full] = full
    return final
