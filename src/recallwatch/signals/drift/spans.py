"""The strength of the evidence that a span of days differs from the reference."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from recallwatch.arrays import Floats, Integers
from recallwatch.signals.drift.cells import TINY, ratio
from recallwatch.signals.drift.contrasts import TWO_SIDED


@dataclass(frozen=True)
class Spans:
    """Arrays are [span, unit, test]."""

    lengths: Integers
    shift: Floats  # the weighted mean contrast
    variance: Floats  # of that mean
    reference_variance: Floats  # of what it is compared with
    jump: Floats  # third cumulant over variance
    freedom: Floats
    information: Floats  # proportional to the labels that it rests on
    days: Floats  # that have evidence

    @property
    def dispersion(self) -> Floats:
        """All variance over that of sampling alone."""
        return self.error**2 * self.information

    @property
    def error(self) -> Floats:
        return np.sqrt(self.variance + self.reference_variance)

    @property
    def harm(self) -> Floats:
        """The shift, positive in any direction that may be for the worse."""
        return np.where(TWO_SIDED, np.abs(self.shift), self.shift)

    def strength(self, allowed: Floats | float = 0.0) -> Floats:
        """How far each harmful shift goes beyond what is `allowed`, which may be infinite, as a normal deviate.

        Counts of rare events are skewed, which a normal tail would understate many times over. So the span and the
        reference are treated as two Poisson counts with the same first three cumulants, and compared by deviance.
        """
        excess = np.maximum(self.harm - allowed, 0)
        jump = np.maximum(self.jump * np.sign(self.shift), 1e-3 * np.sqrt(self.variance))
        variance = self.variance + jump * np.minimum(allowed, np.abs(self.shift))
        expected = variance / jump**2
        reference = expected * variance / self.reference_variance
        count = expected + np.maximum(excess / jump - 1 / 3, 0)  # a third, for continuity
        pooled = np.log1p((count - expected) / (expected + reference))
        deviance = 2 * (count * (np.log(count / expected) - pooled) - reference * pooled)
        return as_normal(deviance, self.freedom)


def as_normal(squared: Any, freedom: Any) -> Floats:
    """The normal deviate with the tail of a Student's t, given squared (Wallace's approximation)."""
    deviate: Floats = np.sqrt((freedom - 0.5) * np.log1p(np.maximum(squared, TINY) / freedom))
    return deviate


def binomial_deviance(plain: float, steps: Floats, rows: Floats, rate: Floats) -> float:
    """The squared normal deviate of a sum of `steps` times binomial counts that is `plain` standard errors high.

    This is the saddlepoint tail of the whole distribution. Three cumulants are not enough where a few rows at extreme
    scores decide the sum: one surprise at each end would cancel the skew of the other.
    """
    steps = steps / np.sqrt(max((steps**2 * rows * rate * (1 - rate)).sum(), TINY))
    plain = min(plain, float(np.maximum(steps * (1 - rate), -steps * rate) @ rows))  # no sum is higher than this
    tilts = np.geomspace(0.02, 3, 60)[:, None] * min(plain, 8)
    logs = np.logaddexp(np.log1p(-rate), np.log(rate) + tilts * steps)
    gains = tilts[:, 0] * plain - (logs - tilts * steps * rate) @ rows
    best = int(gains.argmax())
    tilted = np.exp(np.log(rate) + tilts[best] * steps - logs[best])
    spread = steps**2 * rows * tilted * (1 - tilted)
    jump = ratio(spread @ np.abs(steps), spread.sum())
    return float(2 * (gains[best] - tilts[best, 0] * jump / 4))  # a quarter of a jump, for continuity


def deviate(tail: float) -> float:
    """The normal deviate that is exceeded with this probability."""
    return -NormalDist().inv_cdf(min(max(tail, 1e-300), 0.5))
