"""The strength of the evidence that a span of days differs from the reference."""

from dataclasses import dataclass, fields

import numpy as np
from scipy.special import ndtri, stdtr

from recallwatch.arrays import Floats, Integers, quotient
from recallwatch.signals.drift.contrasts import TWO_SIDED

_LEAST_TAIL = 1e-300
_NO_SKEW = 1e-3  # a step of this many standard errors gives a normal tail, and keeps the counts below finite


@dataclass(frozen=True)
class Spans:
    """Arrays are [span, unit, test]."""

    shift: Floats  # the mean contrast, with days weighted by one over their variance
    weight: Floats  # the sum of those weights
    wander: Floats  # what slow wander adds to the variance of the shift
    reference_variance: Floats  # of the level that it is compared with
    step: Floats  # the third cumulant of the shift over its variance
    degrees_of_freedom: Floats
    information: Floats  # proportional to the labels that it rests on
    days: Floats  # that have evidence

    def of_units(self, units: Integers) -> "Spans":
        return Spans(*(getattr(self, field.name)[:, units] for field in fields(self)))

    @property
    def variance(self) -> Floats:
        return 1 / self.weight + self.wander

    @property
    def error(self) -> Floats:
        return np.sqrt(self.variance + self.reference_variance)

    @property
    def harm(self) -> Floats:
        """The shift, positive in any direction that may be for the worse."""
        return np.where(TWO_SIDED, np.abs(self.shift), self.shift)

    def strength(self, allowed: Floats | float = 0.0) -> Floats:
        """How far each harmful shift goes beyond what is `allowed`, which may be infinite, as a normal deviate.

        Counts of rare events are skewed, and a normal tail would understate their chance many times over. So the span
        and the reference are taken as two Poisson counts with the same variances and step, and compared by a
        likelihood-ratio test. Its root is read as a Student's t, since the variance is an estimate.
        """
        excess = np.maximum(self.harm - allowed, 0)
        step = np.maximum(self.step, _NO_SKEW * np.sqrt(self.variance))
        # A Poisson count's variance grows with its mean, so the shift that is allowed brings its own.
        variance = self.variance + step * np.minimum(allowed, np.abs(self.shift))
        expected = variance / step**2
        in_reference = expected * variance / self.reference_variance
        count = expected + np.maximum(excess / step - 1 / 3, 0)  # a third of a step, for continuity
        pooled = np.log1p((count - expected) / (expected + in_reference))
        deviance = 2 * (count * (np.log(count / expected) - pooled) - in_reference * pooled)
        return normal_deviate(stdtr(self.degrees_of_freedom, -np.sqrt(np.maximum(deviance, 0))))

    def share_of(self, part: int, whole: int) -> Floats:
        """[span, test]: the share of one unit's evidence that another has."""
        return quotient(self.information[:, part], self.information[:, whole])


def normal_deviate(tail: Floats) -> Floats:
    """The number of standard deviations that is exceeded with each probability."""
    deviate: Floats = -ndtri(np.clip(tail, _LEAST_TAIL, 0.5))
    return deviate
