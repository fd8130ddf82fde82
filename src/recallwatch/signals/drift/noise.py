"""How much a healthy day varies, learned from the reference.

A day's contrast has its sampling variance times `clustering + shock * size`. Clustering is rows that come in bursts,
so its part shrinks with volume. The shock is whatever moves a whole day's log odds, so its part does not, and it may
carry over to the next day.
"""

from dataclasses import dataclass

import numpy as np

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.signals.drift.cells import ratio
from recallwatch.signals.drift.contrasts import LARGE_DAY_INFORMATION, Estimates

# A unit's variance is drawn to that of all units with the weight of this many days, unless it clearly differs.
POOLED_DAYS = 20
# Prior mean and standard deviation of the correlation between one day's shock and the next.
MEMORY_PRIOR = 0.2, 0.3
CLUSTERING_PRIOR_SD = 3.0
TAILS_RANGE = 1 / 40, 1 / 5
# One freak day in the reference counts as this many robust standard deviations, or it would blind the monitor.
OUTLIER = 6.0


@dataclass(frozen=True)
class Noise:
    """Arrays are [unit, test], after any axes of stage or day."""

    usual: Floats  # [unit, test, weekday]: the contrast of a healthy day
    clustering: Floats
    shock: Floats
    skew: Floats  # of the shock
    tails: Floats  # of the shock: one over the degrees of freedom of a Student's t with its kurtosis
    memory: Floats
    # Volumes that the reference never saw depend on a split between clustering and shock that it may not settle.
    size_range: Floats  # [unit, test, (low, high)]
    doubt: Floats  # [unit, test, (clustering, shock)]: standard errors
    weight: Floats  # of the whole reference
    error: Floats  # the standard error of its mean
    freedom: Floats  # degrees of freedom of the variance

    def weights(self, precision: Floats, size: Floats) -> Floats:
        """One over each day's variance."""
        low, high = self.size_range[..., 0], self.size_range[..., 1]
        dispersion = (
            self.clustering
            + self.shock * size
            + self.doubt[..., 0] * np.maximum(1 - size / low, 0)
            + self.doubt[..., 1] * np.maximum(size - high, 0)
        )
        weights: Floats = precision / np.maximum(dispersion, 1)
        return weights


def fit_noise(reference: Estimates, days: Integers, weekdays: Integers) -> Noise:
    drift, precision, jump, size = reference
    seen = precision > 0
    count = seen.sum(0)
    typical = ratio(size.sum(0), count)
    drift = _without_outliers(drift, precision)
    rough = ratio((precision * (drift - _mean(drift, precision)) ** 2).sum(0), count - 1)
    weights = precision / (1 + np.maximum(rough - 1, 0) * ratio(size, typical))
    usual, spent = _weekday_means(drift, weights, weekdays, typical >= LARGE_DAY_INFORMATION)
    residual = (drift - np.moveaxis(usual, -1, 0)[weekdays]) * seen
    # Corrected for the means fitted, and for their error on days to come.
    squares = residual**2 * precision * ratio(count + spent - 1, np.maximum(count - spent, 1))
    # A square says little about variance where it rests on a label or two.
    worth = seen * (count > 1) * 2 / (2 + jump**2 * precision)

    clustering, shock, doubt = _pooled_variance(squares, size, worth)
    days_worth = worth.sum(0)
    own = ratio((worth * squares / (clustering + shock * size)).sum(0), days_worth)
    borrowed = POOLED_DAYS * np.exp(-(np.log(np.maximum(own, 1e-3)) ** 2) * days_worth / 16)
    scale = (days_worth * own + borrowed) / (days_worth + borrowed)
    clustering, shock = scale * clustering, scale * shock
    weights = precision / np.maximum(clustering + shock * size, 1)

    standard = residual * np.sqrt(weights)
    shock_share = shock * size / np.maximum(clustering + shock * size, 1)
    memory = _memory(standard, shock_share, days)
    skew = ratio((standard**3 * shock_share**1.5).sum((0, 1)), (shock_share**3).sum((0, 1)) + 10)
    fourth = (standard**4 - 6 * standard**2 + 3) * shock_share**2
    tails = np.clip(fourth.sum((0, 1)) / ((shock_share**4).sum((0, 1)) + 10) / 6, *TAILS_RANGE)
    total = weights.sum(0)
    carried = (shock_share * weights).sum(0) * carry_over(memory, len(days))
    spread = np.sqrt(ratio(((size - typical) ** 2 * seen).sum(0), count))
    dispersion = np.maximum(clustering + shock * typical - 1, 0)
    return Noise(
        usual=usual + _mean(residual, weights)[..., None],
        clustering=clustering,
        shock=shock,
        skew=np.broadcast_to(skew, shock.shape),
        tails=np.broadcast_to(tails, shock.shape),
        memory=np.broadcast_to(memory, shock.shape),
        size_range=np.stack([np.maximum(typical - spread, typical / 4) + 1e-12, typical + spread], axis=-1),
        doubt=np.stack([np.minimum(2 * doubt[0], dispersion), doubt[1] * scale], axis=-1),
        weight=total,
        error=ratio(np.sqrt(total + carried), total),
        freedom=np.maximum(count - spent, 4) + borrowed * ((count > 0).sum(0) > 1),
    )


def carry_over(memory: Floats, days: Floats | Integers | int) -> Floats:
    """What first-order autocorrelation adds to the variance of a sum over days, as a share of it."""
    added: Floats = 2 * memory / (1 - memory) * (1 - (1 - memory**days) / (days * (1 - memory)))
    return added


def _mean(values: Floats, weights: Floats) -> Floats:
    mean: Floats = ratio((values * weights).sum(0), weights.sum(0))
    return mean


def _without_outliers(drift: Floats, precision: Floats) -> Floats:
    seen = precision > 0

    def median(values: Floats) -> Floats:
        ordered = np.sort(np.where(seen, values, np.inf), axis=0)
        middle: Floats = np.where(seen.any(0), np.take_along_axis(ordered, seen.sum(0)[None] // 2, 0)[0], 0)
        return middle

    centre = median(drift)
    spread = np.maximum(1.4826 * median(np.abs(drift - centre) * np.sqrt(precision)), 2)
    # A day with few labels is left alone: for it a large contrast is one label.
    reach = OUTLIER * spread / np.sqrt(np.maximum(precision, 1e-12))
    return np.where(precision > 4, np.clip(drift, centre - reach, centre + reach), drift)


def _weekday_means(drift: Floats, weights: Floats, weekdays: Integers, large: Mask) -> tuple[Floats, Floats]:
    """[unit, test, weekday], shrunk to the common mean (James and Stein), and the degrees of freedom spent."""
    member = (weekdays[:, None] == np.arange(7)).astype(float)
    mean = _mean(drift, weights)
    totals = np.tensordot(weights, member, (0, 0))
    effects = ratio(np.tensordot(weights * (drift - mean), member, (0, 0)), totals)
    groups = (totals > 0).sum(-1)
    between = (totals * effects**2).sum(-1)
    within = (weights * (drift - mean) ** 2).sum(0) - between
    left = (weights > 0).sum(0) - groups
    statistic = ratio(ratio(between, groups - 1), ratio(np.maximum(within, 1e-6), left))
    # About the 1% point of F, which holds only for days large enough to be near normal. A weekday effect that is
    # not this clear is left in the variance.
    clear = large & (left >= 7) & (statistic > 2.8 + 28 / np.maximum(left, 1))
    kept = clear * (1 - 1 / np.maximum(statistic, 1))
    return mean[..., None] + kept[..., None] * effects, 1 + kept * (groups - 1)


def _pooled_variance(squares: Floats, size: Floats, worth: Floats) -> tuple[Floats, Floats, tuple[Floats, Floats]]:
    """Each test's clustering and shock over all units, by Fisher scoring, and their standard errors."""
    clustering = np.ones(squares.shape[-1])
    shock = np.maximum(ratio((worth * (squares - 1)).sum((0, 1)), (worth * size).sum((0, 1))), 0)
    prior = 1 / CLUSTERING_PRIOR_SD**2
    for _ in range(5):
        weights = worth / (2 * (clustering + shock * size) ** 2)
        plain, once, twice, excess, excess_once = (
            (weights * values).sum((0, 1)) for values in (1, size, size**2, squares - 1, (squares - 1) * size)
        )
        plain = plain + prior
        settled = plain - ratio(once**2, twice)
        extra = np.clip((excess - ratio(once * excess_once, twice)) / settled, 0, np.maximum(excess / plain, 0))
        clustering, shock = 1 + extra, np.maximum(ratio(excess_once - extra * once, twice), 0)
    return clustering, shock, (1 / np.sqrt(settled), np.sqrt(ratio(plain / settled, twice)))


def _memory(standard: Floats, shock_share: Floats, days: Integers) -> Floats:
    """Each test's autocorrelation of shocks. Units share their days, so together they count as the best one."""
    follows = np.flatnonzero(np.diff(days) == 1)
    shared = np.sqrt(shock_share[follows] * shock_share[follows + 1])
    products = standard[follows] * standard[follows + 1] + 1 / len(days)  # fitting the mean biases them down
    seen = ratio((shared * products).sum((0, 1)), (shared**2).sum((0, 1)))
    evidence = (shared**2).sum(0).max(0)
    mean, sd = MEMORY_PRIOR
    memory: Floats = np.clip((evidence * seen + mean / sd**2) / (evidence + 1 / sd**2), 0, 0.9)
    return memory
