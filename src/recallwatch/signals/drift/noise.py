"""How much a healthy day varies, learned from the reference.

A day's contrast has its sampling variance times `dispersion + day_variance * size`, as in a beta-binomial model.
Dispersion is rows that come in bursts, so its part shrinks with volume. The day variance is of whatever moves a whole
day's log odds, so its part does not.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtri

from recallwatch.arrays import Floats, Integers, quotient
from recallwatch.signals.calendar import WEEK
from recallwatch.signals.drift.contrasts import Contrasts
from recallwatch.signals.drift.wander import DAYS_A_BLOCK, Memory, fit_wander, wander_of_mean

DAY_AXIS = 0

# An odd day in the reference counts as at most this many robust standard deviations, or it would deafen the monitor.
MOST_DEVIATIONS = 5.0
_SD_PER_MAD = 1.4826
# A unit's variance is drawn to that of all units with the weight of this many days, unless it differs from theirs by
# more than so many standard errors.
POOLED_DAYS, DIFFERENT_AT = 20, 3.0
# The variance is never taken to be below that of sampling. Knowing so is worth about this many days.
PRIOR_DAYS = 5
DISPERSION_PRIOR_SD = 3.0
# Weekdays get their own means where an F test finds them at this level. Otherwise they stay in the variance.
WEEKDAY_P_VALUE = 0.01
# A day is near enough to normal for that test if one label moves it by less than this many standard deviations.
NEAR_NORMAL_STEP = 0.7
_SCORING_STEPS = 4


@dataclass(frozen=True)
class Noise:
    """Arrays are [unit, test], but for the last four."""

    dispersion: Floats
    day_variance: Floats
    # The usual range of a day's size. Only within it can the reference tell the two terms apart.
    least_size: Floats
    most_size: Floats
    degrees_of_freedom: Floats
    shock_share: Floats  # the share of an average day's variance that is not that of independent rows
    day_weight: Floats  # one over the variance of an average day
    skew: Floats  # of the days, in either direction, as far as it is beyond chance
    weekday_effect: Floats  # [weekday, unit, test]
    wander: Floats  # [correlation, unit, test]: see wander.py
    persistence: float  # of the traffic from day to day, from 0 to 1
    hint_of_memory: float  # the same, on far less evidence

    def weights(self, information: Floats, size: Floats) -> Floats:
        """One over each day's variance. An unusually small day is taken to suffer bursts alone, and an unusually
        large one day shocks alone: in each case the more cautious reading."""
        usual = size.clip(self.least_size, self.most_size)
        excess = self.dispersion - 1 + self.day_variance * usual
        excess *= np.maximum(quotient(size, usual), 1)
        weights: Floats = information / np.maximum(1 + excess, 1)
        return weights


def fit_noise(daily: Contrasts, estimate: Floats, weekdays: Integers, memory: Memory) -> Noise:
    """`estimate` is that of the days, `winsorised`."""
    information, size, seen = daily.information, daily.size, daily.information > 0
    n_days = seen.sum(DAY_AXIS)
    squared_skew = daily.step**2 * information

    # A first guess at the days' weights, from all their excess variance taken as day shocks.
    typical = quotient(size.sum(DAY_AXIS), n_days)
    inflation = quotient(
        (information * (estimate - weighted_mean(estimate, information)) ** 2).sum(DAY_AXIS), n_days - 1
    )
    weights = information / (1 + np.maximum(inflation - 1, 0) * quotient(size, typical))
    residual = (estimate - weighted_mean(estimate, weights)) * seen
    weekday_effect, weekday_means = _weekday_effects(residual, weights, weekdays, weighted_mean(squared_skew, weights))
    residual -= weekday_effect[weekdays] * seen

    # What lasts for weeks is wander, so the variance of a day is measured about the mean of its own few weeks.
    local, block_means = _about_block_means(residual, weights)
    left = np.maximum(n_days - block_means - weekday_means, 0)
    squares = local**2 * information * quotient(n_days + weekday_means, left)
    # A square says little about variance where it rests on a label or two: its own variance is 2 + skew squared.
    worth = seen * quotient(left, n_days) * 2 / (2 + squared_skew)
    dispersion, day_variance = _pooled_variance(squares, size, worth)

    days_worth = worth.sum(DAY_AXIS)
    own_scale = quotient((worth * squares / (dispersion + day_variance * size)).sum(DAY_AXIS), days_worth)
    differs = np.log(np.maximum(own_scale, 1e-3)) ** 2 * days_worth / 2 > DIFFERENT_AT**2
    borrowed = POOLED_DAYS * ~differs
    scale = (days_worth * own_scale + borrowed) / (days_worth + borrowed)
    dispersion, day_variance = scale * dispersion, scale * day_variance

    spread = np.sqrt(quotient(((size - typical) ** 2 * seen).sum(DAY_AXIS), n_days))
    weights = information / np.maximum(dispersion + day_variance * size, 1)
    has_others = (n_days > 0).sum(0) > 1
    return Noise(
        dispersion=dispersion,
        day_variance=day_variance,
        least_size=np.maximum(typical - spread, typical / 4),
        most_size=typical + spread,
        degrees_of_freedom=left + PRIOR_DAYS + borrowed * has_others,
        shock_share=1 - 1 / np.maximum(dispersion + day_variance * typical, 1),
        day_weight=weights.mean(DAY_AXIS),
        skew=_clear_skew(daily.estimate, weights),
        weekday_effect=weekday_effect,
        wander=fit_wander(residual, weights, memory.shown),
        persistence=memory.shown,
        hint_of_memory=memory.hinted,
    )


def usual_contrast(daily: Contrasts, estimate: Floats, weekdays: Integers, noise: Noise) -> tuple[Floats, Floats]:
    """The mean contrast of healthy days, as [unit, test], and its variance. That is 0 where no day has evidence."""
    weights = noise.weights(daily.information, daily.size)
    mean = weighted_mean(estimate - noise.weekday_effect[weekdays], weights)
    total = weights.sum(DAY_AXIS)
    [wander] = wander_of_mean(noise.wander, np.array([len(weekdays)]))
    return mean, quotient(1 + wander * total, total)


def weighted_mean(values: Floats, weights: Floats) -> Floats:
    return quotient(np.einsum("dut,dut->ut", values, weights), weights.sum(DAY_AXIS))


def _clear_skew(estimate: Floats, weights: Floats) -> Floats:
    """The size of the days' skew, less the standard error that it has for normal days. Wild days count in full."""
    n_days = np.maximum((weights > 0).sum(DAY_AXIS), 1)
    deviations = (estimate - weighted_mean(estimate, weights)) * np.sqrt(weights)
    squares = deviations * deviations
    skew = quotient((squares * deviations).sum(DAY_AXIS), squares.sum(DAY_AXIS) ** 1.5) * np.sqrt(n_days)
    clear: Floats = np.maximum(np.abs(skew) - np.sqrt(6 / n_days), 0)
    return clear


def winsorised(daily: Contrasts) -> Floats:
    estimate, information, step, _ = daily
    seen = information > 0
    middle = seen.sum(DAY_AXIS, keepdims=True) // 2

    def median(values: Floats) -> Floats:
        ordered = np.sort(np.where(seen, values, np.inf), axis=DAY_AXIS)
        return np.where(seen.any(DAY_AXIS), np.take_along_axis(ordered, middle, DAY_AXIS), 0)

    centre = median(estimate)
    spread = np.maximum(_SD_PER_MAD * median(np.abs(estimate - centre) * np.sqrt(information)), 1)
    # On a day with few labels a large contrast is only a label or two, so the reach grows by as many steps.
    reach = MOST_DEVIATIONS * (quotient(spread, np.sqrt(information)) + step)
    return np.clip(estimate, centre - reach, centre + reach)


def _about_block_means(residual: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The residuals about the means of blocks of days, and how many such means each unit and test has."""
    n_blocks = max(round(len(residual) / DAYS_A_BLOCK), 1)
    local, means = [], np.zeros(residual.shape[1:])
    for part, part_weights in zip(np.array_split(residual, n_blocks), np.array_split(weights, n_blocks), strict=True):
        local.append(part - weighted_mean(part, part_weights))
        means += part_weights.any(DAY_AXIS)
    return np.concatenate(local), means


def _weekday_effects(
    residual: Floats, weights: Floats, weekdays: Integers, squared_skew: Floats
) -> tuple[Floats, Floats]:
    """[weekday, unit, test], shrunk to zero (James and Stein), and the degrees of freedom that they take."""
    weighted = weights * residual
    totals = np.array([weights[weekdays == weekday].sum(DAY_AXIS) for weekday in range(WEEK)])
    effects = quotient(np.array([weighted[weekdays == weekday].sum(DAY_AXIS) for weekday in range(WEEK)]), totals)
    df_between = (totals > 0).sum(0) - 1
    df_within = (weights > 0).sum(DAY_AXIS) - df_between - 1
    between = (totals * effects**2).sum(0)
    within = (weighted * residual).sum(DAY_AXIS) - between
    f_ratio = quotient(quotient(between, df_between), quotient(np.maximum(within, 1e-6), df_within))
    is_clear = (squared_skew < NEAR_NORMAL_STEP**2) & (df_within >= WEEK) & (f_ratio > 1)
    is_clear[is_clear] = f_ratio[is_clear] > fdtri(df_between[is_clear], df_within[is_clear], 1 - WEEKDAY_P_VALUE)
    kept = is_clear * (1 - 1 / np.maximum(f_ratio, 1))
    return kept * effects, kept * df_between


def _pooled_variance(squares: Floats, size: Floats, worth: Floats) -> tuple[Floats, Floats]:
    """Each test's dispersion and day variance over all units.

    This is a gamma regression of `squares - 1` on `size`, by Fisher scoring, with neither coefficient negative.
    """
    # [test, day and unit], since numpy is slow along a short last axis.
    squares, size, worth = (values.reshape(-1, values.shape[-1]).T.copy() for values in (squares, size, worth))
    excess = squares - 1
    dispersion = np.ones(len(squares))
    day_variance = np.maximum(quotient(np.vecdot(worth, excess), np.vecdot(worth, size)), 0)
    for _ in range(_SCORING_STEPS):
        w = worth / (2 * (dispersion[:, None] + day_variance[:, None] * size) ** 2)
        wx = w * size
        sum_w, sum_x = w.sum(-1) + 1 / DISPERSION_PRIOR_SD**2, wx.sum(-1)
        sum_xx, sum_y, sum_xy = np.vecdot(wx, size), np.vecdot(w, excess), np.vecdot(wx, excess)
        intercept = (sum_y - quotient(sum_x * sum_xy, sum_xx)) / (sum_w - quotient(sum_x**2, sum_xx))
        intercept = np.clip(intercept, 0, np.maximum(sum_y / sum_w, 0))
        dispersion, day_variance = 1 + intercept, np.maximum(quotient(sum_xy - intercept * sum_x, sum_xx), 0)
    return dispersion, day_variance
