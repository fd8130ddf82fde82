"""The strength of the evidence that a span of days differs from the reference."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from recallwatch.drift.cells import TINY, Floats, Ints

# Real days have heavier tails than the normal: one day's shock is given about those of Student's t with this many
# degrees of freedom.
SHOCK_FREEDOM = 12.0


@dataclass(frozen=True)
class Spans:
    """Trailing spans that end on one day. Arrays are [span, unit, test]."""

    last: int
    lengths: Ints
    shift: Floats  # the weighted mean contrast
    variance: Floats  # of that mean
    reference_variance: Floats  # of what it is compared with
    jump: Floats  # third cumulant over variance
    freedom: Floats
    information: Floats  # proportional to the labels that it rests on
    dispersion: Floats  # all variance over that of sampling alone

    @property
    def error(self) -> Floats:
        return np.sqrt(self.variance + self.reference_variance)

    def strength(self, allowed: Floats | float = 0.0) -> Floats:
        """How far each shift goes beyond what is `allowed`, as a normal deviate with the shift's sign.

        Counts of rare events are skewed, which a normal tail would understate many times over. So the span and the
        reference are treated as two Poisson counts with the same first three cumulants, and compared by deviance.
        """
        sign = np.sign(self.shift)
        excess = np.maximum(np.abs(self.shift) - allowed, 0)
        jump = np.maximum(self.jump * sign, 1e-3 * np.sqrt(self.variance))
        variance = self.variance + jump * allowed
        expected = variance / jump**2
        reference = expected * variance / self.reference_variance
        count = expected + np.maximum(excess / jump - 1 / 3, 0)  # a third, for continuity
        pooled = np.log1p((count - expected) / (expected + reference))
        deviance = 2 * (count * (np.log(count / expected) - pooled) - reference * pooled)
        # Wallace's approximation turns Student's t into a normal deviate.
        strength: Floats = sign * np.sqrt((self.freedom - 0.5) * np.log1p(np.maximum(deviance, TINY) / self.freedom))
        return strength


def deviate(tail: float) -> float:
    """The normal deviate that is exceeded with this probability."""
    return -NormalDist().inv_cdf(min(max(tail, 1e-300), 0.5))
