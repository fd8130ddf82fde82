"""The part of a healthy model's variation that lasts for days or weeks, and so does not average out of a span.

It is taken to be first-order autoregressive. Its size and correlation are weighed on a grid, by how the means of
neighbouring runs of days differ (their Haar wavelet variances). Neighbours differ little under a slow trend, so a
decay is not mistaken for wander.
"""

from typing import NamedTuple

import numpy as np

from recallwatch.arrays import Floats, Integers, quotient

DAYS_A_BLOCK = 28  # noise.py measures a day's variance within blocks of about this many days
RUN_LENGTHS = np.array([1, 2, 4, 8, 16, 32])
# Of one day's wander with the next's. They halve it in about 1, 2, 7 and 14 days.
CORRELATIONS = np.array([0.4, 0.7, 0.9, 0.95])
# Wander's share of all variance, and how likely each is before any day is seen. Most models have little, and every
# bit of wander that is wrongly assumed delays a page.
SHARES = np.array([0, 0.03, 0.08, 0.16, 0.3, 0.5, 0.7, 0.85, 0.95])
SHARE_PRIOR = np.array([0.7, 0.08, 0.06, 0.05, 0.04, 0.03, 0.02, 0.01, 0.01])
SCEPTICISM = 2
# The traffic's lag-one autocorrelation starts to count at the first of these standard errors, and fully at the second.
PERSISTENT_FROM, PERSISTENT_AT = 1.8, 2.8
# Far less is a hint of memory. So is the sum of the autocorrelations within a week, which shows faint, slow wander.
HINTED_FROM, HINTED_AT, LAGS = 0.9, 1.4, 6


class Memory(NamedTuple):
    """How far one day's traffic resembles the next's. Each is from 0 to 1."""

    shown: float
    hinted: float  # independent days mostly have 0


def memory_of(shares: Floats) -> Memory:
    """By shares [day, any] such as that flagged.

    A few weeks of labels can hardly show wander, but they do show whether the model lives in a world with weather.
    """
    order = shares.argsort(0, kind="stable")
    ranks = order.argsort(0) - (len(shares) - 1) / 2
    median = shares[order[len(shares) // 2], np.arange(shares.shape[1])]
    varies = (shares == median).sum(0) <= len(shares) / 2  # tied ranks would follow the order of the days
    products = np.array([np.vecdot(ranks[lag:].T, ranks[:-lag].T) for lag in range(1, LAGS + 1)])
    deviates = quotient(products, (ranks**2).sum(0)) * varies * np.sqrt(len(shares))
    next_day, within_a_week = deviates[0].max(), deviates.sum(0).max() / np.sqrt(LAGS)
    return Memory(
        shown=float(np.interp(next_day, [PERSISTENT_FROM, PERSISTENT_AT], [0, 1])),
        hinted=float(np.interp(max(next_day, within_a_week), [HINTED_FROM, HINTED_AT], [0, 1])),
    )


def mean_correlation(n_days: Integers | int) -> Floats:
    """[..., correlation]: the variance of the mean of consecutive days' wander, over that of one day's."""
    n, rho = np.asarray(n_days)[..., None], CORRELATIONS
    found: Floats = (1 + rho) / (1 - rho) / n - 2 * rho * (1 - rho**n) / (n * (1 - rho)) ** 2
    return found


def wander_of_mean(wander: Floats, n_days: Integers) -> Floats:
    """[len(n_days), unit, test]: what wander adds to the variance of a mean, beyond what the days' own have of it."""
    in_day_variance = (1 - mean_correlation(DAYS_A_BLOCK)) / n_days[:, None]
    added: Floats = np.einsum("nc,cut->nut", mean_correlation(n_days) - in_day_variance, wander)
    return added


def fit_wander(residual: Floats, weights: Floats, persistence: float) -> Floats:
    """[correlation, unit, test]: the posterior mean of the variance of wander with each correlation.

    The arguments are [day, unit, test].
    """
    n_days = len(residual)
    lengths = RUN_LENGTHS[n_days >= 2 * RUN_LENGTHS]
    if len(lengths) < 2:
        return np.zeros((len(CORRELATIONS), *residual.shape[1:]))
    root_weights = np.sqrt(weights)
    observed = _haar_variances(residual * root_weights, lengths)  # [length, unit, test]
    counts = n_days / (2 * lengths)  # of independent differences behind each

    # The Haar variances of each candidate, for a total variance of 1: [share, correlation, length].
    of_wander = 2 * lengths * (mean_correlation(lengths) - mean_correlation(2 * lengths)).T
    expected = (1 - SHARES)[:, None, None] + SHARES[:, None, None] * of_wander
    # Each is a scaled chi-square. The total variance is set to its best value for the candidate.
    total = np.einsum("scl,lut->scut", counts / expected / counts.sum(), observed)
    log_likelihood = -(counts.sum() * np.log(total + 1e-12) + (np.log(expected) @ counts)[..., None, None]) / 2
    posterior = SHARE_PRIOR[:, None, None, None] * np.exp(log_likelihood - log_likelihood.max((0, 1)))
    posterior /= posterior.sum((0, 1))
    standardised = np.einsum("s,scut,scut->cut", SHARES, posterior, total)
    # Where the traffic has no memory, wander must show itself: its estimate is discounted by the chance of none.
    standardised *= posterior[SHARES > 0].sum((0, 1)) ** (SCEPTICISM * (1 - persistence))
    return quotient(standardised, root_weights.mean(0) ** 2)


def _haar_variances(series: Floats, lengths: Integers) -> Floats:
    """The mean square difference between the sums of two neighbouring runs, scaled to be 1 for unit white noise."""
    sums = np.concatenate([np.zeros_like(series[:1]), series.cumsum(0)])
    found = []
    for length in lengths:
        runs = sums[length:] - sums[:-length]
        found.append(((runs[length:] - runs[:-length]) ** 2).mean(0) / (2 * length))
    return np.array(found)
