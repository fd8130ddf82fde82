"""Whether two shares differ."""

import numpy as np
from numpy.typing import ArrayLike

from recallwatch.arrays import Floats, quotient

# A deviance of five standard deviations. Hundreds of ways to divide the rows are tried on each day, and at this bar
# chance alone still passes for a difference less than once in a century.
CLEAR = 25.0


def deviance(hits: ArrayLike, size: ArrayLike, other_hits: ArrayLike, other_size: ArrayLike) -> Floats:
    """The likelihood-ratio (G) statistic for two binomial shares being one. It is about a squared normal deviate."""
    together = _log_likelihood(np.add(hits, other_hits), np.add(size, other_size))
    return 2 * (_log_likelihood(hits, size) + _log_likelihood(other_hits, other_size) - together)


def _log_likelihood(hits: ArrayLike, size: ArrayLike) -> Floats:
    from scipy.special import xlogy  # a tenth of the time of `evaluate`, which needs it only if labels are missing

    share = quotient(np.asarray(hits, float), np.asarray(size, float))
    found: Floats = xlogy(hits, share) + xlogy(np.subtract(size, hits), 1 - share)
    return found
