"""When a day's labels count as complete. Each day is decided from what was known by then, and stays decided."""

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers
from recallwatch.config.sources import MAX_LABEL_AGE, Labels

ARRIVED_SHARE = 0.99
_NEVER = 10**6
_PATIENCE_FOR_POSITIVES = 90  # days; until then, no positive yet may only mean that positives come last
_USUAL_OF_DAYS, _OVERTAKEN_BY_DAYS, _OVERTAKEN_AFTER_DAYS = 56, 7, 28


def final_on(days: pl.DataFrame, label_days: pl.DataFrame, labels: Labels, n_known: int, *, timed: bool) -> pl.Series:
    """The as-of day on which each of `days`, which are consecutive, became final; the first `n_known` are over."""
    index, n = np.arange(len(days)), days["n_predictions"].to_numpy()
    if labels.wait_days is not None:
        final: Integers = index + labels.wait_days
    elif timed:
        final = _by_arrival(n, label_days, days["day"][0], n_known)
    else:
        final = _by_labelled_share(n, days["n_labeled"].to_numpy())
    final = np.where(n > 0, final, index)
    dates = pl.Series(days["day"].to_physical()[0] + final).cast(pl.Date)
    return pl.select(final_on=pl.when(pl.Series(final < n_known)).then(dates)).to_series()


def _by_arrival(n: Integers, label_days: pl.DataFrame, first_day: object, n_known: int) -> Integers:
    events = (
        label_days.group_by(
            index=(pl.col("day") - pl.lit(first_day)).dt.total_days(),
            age=(pl.col("label_day") - pl.col("day")).dt.total_days().clip(0, MAX_LABEL_AGE),
        )
        .agg(pl.col("n_labeled", "n_positive").sum())
        .filter(pl.col("index") + pl.col("age") < n_known)
        .sort("index", "age")
        .with_columns(so_far=pl.col("n_labeled").cum_sum().over("index"))
    )
    index, age, labelled, positive, so_far = (column.to_numpy() for column in events)
    if not len(index):
        return np.full(len(n), _NEVER)
    known = np.arange(n_known)
    wait, wait_for_positives = (_learned_wait(n, index, age, np.abs(count), n_known) for count in (labelled, positive))
    expects_positives = (wait_for_positives >= 0) | (known >= _PATIENCE_FOR_POSITIVES)
    wait = np.where(wait < 0, _NEVER, np.maximum(wait, wait_for_positives))
    # The longest delay seen says little until the history is clearly longer than it.
    trusted = expects_positives & (known >= wait + np.maximum(3, wait // 2))
    final = np.searchsorted(np.maximum.accumulate(np.where(trusted, known - wait, -1)), np.arange(len(n)))

    # A day with every label in need not wait, unless labels are known to be corrected later.
    first_correction = (index + age)[(positive < 0) | (positive > np.maximum(labelled, 0))].min(initial=_NEVER)
    complete = (so_far == n[index]) & (index + age < first_correction)
    np.minimum.at(final, index[complete], (index + age)[complete])
    return final


def _learned_wait(n: Integers, index: Integers, age: Integers, count: Integers, n_known: int) -> Integers:
    """For each as-of day, the age by which nearly all of `count` arrives, or -1 if none has.

    Each age's rate is taken over the days that have reached it, so young days do not shorten the wait.
    """
    arrived: Floats = np.zeros((n_known, age.max() + 1))
    arrived[index + age, age] = count
    reached = np.arange(n_known)[:, None] - np.arange(arrived.shape[1])
    exposed = np.maximum(np.cumsum(n)[reached.clip(0, len(n) - 1)], 1)
    share = np.cumsum(np.cumsum(arrived, axis=0) / exposed, axis=1)
    return np.where(share[:, -1] > 0, np.argmax(share >= ARRIVED_SHARE * share[:, -1:], axis=1), -1)


def _by_labelled_share(n: Integers, n_labeled: Integers) -> Integers:
    final: Integers = np.full(len(n), _NEVER)
    index = np.flatnonzero(n_labeled)
    share = n_labeled[index] / n[index]
    usual = pl.Series(share).rolling_quantile(0.75, "higher", _USUAL_OF_DAYS, min_samples=1).to_numpy()
    reached = index[share >= 0.98 * usual - 3 * np.sqrt(usual * (1 - usual) / n[index])]
    # A day that stays short of labels while a week of later days fill up is not waiting any more.
    overtaking = np.searchsorted(reached, np.arange(len(n)), "right") + _OVERTAKEN_BY_DAYS - 1
    final[overtaking < len(reached)] = reached[overtaking[overtaking < len(reached)]]
    # A weekly or monthly model takes too long to fill as many days, so one that is four weeks later will do.
    much_later = np.searchsorted(reached, np.arange(len(n)) + _OVERTAKEN_AFTER_DAYS)
    np.minimum(final, np.append(reached, _NEVER)[much_later], out=final)
    final[reached] = reached
    return final
