"""How often a bad event happens inside a slice and outside it, in the reference and now, and what that shows.

Sums are arrays [..., period, event, term], so that one formula serves every candidate slice at once.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from recallwatch.arrays import Floats, quotient

BEFORE, NOW = 0, 1
WEIGHT, SQUARED_WEIGHT, EXPECTED = range(3)  # the last sums the weights times the chance that the reference gives
SHAPE = (2, 2, 3)
N_CELLS = 4  # of a period and an event

_LEAST_GAP_Z = 2
_LEAST_SIZE = 1e-9  # gives a side with no rows a huge variance, and no division by zero


@dataclass(frozen=True)
class Rates:
    """Of one side of a slice."""

    weight: Floats  # [..., period]
    size: Floats  # [..., period]: the number of unweighted rows that would measure the rate as finely
    residual: Floats  # [..., period]: the rate less the expected one
    now: Floats

    @classmethod
    def of(cls, sums: Floats, whole: Floats) -> Self:
        """`whole` are the sums of all rows, which stand in where this side has no row with an event, or without."""
        by_event = np.maximum(sums[..., WEIGHT], 0)
        weight = by_event.sum(-1)
        rate = quotient(by_event[..., 1], weight)
        pooled = whole.sum(0)
        typical = quotient(pooled[:, SQUARED_WEIGHT], pooled[:, WEIGHT])
        typical = np.where(typical > 0, typical, typical.max())
        # Rows are drawn by their outcome, so weights differ with the event, and Kish's formula is applied to each.
        mean_weight = quotient(np.maximum(sums[..., SQUARED_WEIGHT], 0) + typical**2, by_event + typical)
        size = quotient(weight, (1 - rate) * mean_weight[..., 1] + rate * mean_weight[..., 0])
        return cls(weight, size, rate - quotient(sums[..., EXPECTED].sum(-1), weight), rate[..., NOW])

    @cached_property
    def before(self) -> Floats:
        """What the reference gives for rows like those there are now."""
        return np.clip(self.now - self.residual[..., NOW] + self.residual[..., BEFORE], 0, 1)

    @cached_property
    def rise(self) -> Floats:
        return self.now - self.before

    @property
    def excess(self) -> Floats:
        return self.rise * self.weight[..., NOW]

    @cached_property
    def per_row(self) -> Floats:
        """What a row's variance is multiplied by to give that of `rise`."""
        per_row: Floats = (1 / np.maximum(self.size, _LEAST_SIZE)).sum(-1)
        return per_row

    @cached_property
    def row_variance(self) -> Floats:
        """At the rate halfway, which allows for the skew of rare events much as the arcsine transform does."""
        return _variance((self.before + self.now) / 2, self.size[..., NOW])

    @property
    def z(self) -> Floats:
        return self.rise / np.sqrt(self.row_variance * self.per_row)


@dataclass(frozen=True)
class Contrast:
    inside: Rates
    outside: Rates

    def separation(self, whole: Rates) -> Floats:
        """The difference in differences in standard errors, by which candidates are ranked.

        No row counts for more than an average one, or the easiest part of a broken slice would beat the whole of it.
        """
        sides = self.inside, self.outside
        variance = sum(np.maximum(side.row_variance, whole.row_variance) * side.per_row for side in sides)
        separation: Floats = (self.inside.rise - self.outside.rise) / np.sqrt(variance)
        return separation * (self.inside.rise > 0)

    def z_of_rise(self, times: float, *, on_any_scale: bool) -> Floats:
        """The test that the slice got worse, by more than `times` what a change everywhere would have made it.

        Such a change may multiply the rate of errors, or that of right answers, or shift their odds. `on_any_scale`
        allows for whichever would hit this slice hardest. Otherwise it would add the same to every rate.
        """
        inside, outside, leverage = self.inside, self.outside, np.ones(())
        if on_any_scale:
            own, other = (_smoothed(side.before, side.size[..., BEFORE]) for side in (inside, outside))
            leverage = np.maximum(own / other, (1 - own) / (1 - other))
        beyond = inside.rise - times * leverage * np.maximum(outside.rise, 0)
        variance = inside.row_variance * inside.per_row + leverage**2 * outside.row_variance * outside.per_row
        z: Floats = beyond / np.sqrt(variance)
        return z

    @cached_property
    def shares(self) -> Floats:
        """[..., period]: the part of all weight that is inside."""
        return quotient(self.inside.weight, self.inside.weight + self.outside.weight)

    @property
    def gap_before(self) -> Floats:
        """How much higher the rate always was inside."""
        return self.inside.residual[..., BEFORE] - self.outside.residual[..., BEFORE]

    def rise_by_mix(self) -> Floats:
        """The rise in the whole's rate that the slice's growth alone explains: Kitagawa's composition effect."""
        growth = self.shares[..., NOW] - self.shares[..., BEFORE]
        # A gap that the reference cannot tell from chance explains nothing.
        return np.maximum(growth, 0) * self.gap_before * (self.z_of_gap() > _LEAST_GAP_Z)

    def z_of_growth(self) -> Floats:
        size = np.maximum(self.inside.size + self.outside.size, _LEAST_SIZE)
        variance = _variance(self.shares.mean(-1), size[..., NOW]) * (1 / size).sum(-1)
        z: Floats = (self.shares[..., NOW] - self.shares[..., BEFORE]) / np.sqrt(variance)
        return z

    def z_of_gap(self) -> Floats:
        sizes = [np.maximum(side.size[..., BEFORE], _LEAST_SIZE) for side in (self.inside, self.outside)]
        variance = _variance((self.inside.before + self.outside.before) / 2, np.minimum(*sizes))
        z: Floats = self.gap_before / np.sqrt(variance * (1 / sizes[0] + 1 / sizes[1]))
        return z


def _smoothed(rate: Floats, size: Floats) -> Floats:
    """With half a row of each kind added, as Jeffreys' prior does, so that it is never 0 or 1."""
    return (rate * size + 0.5) / (size + 1)


def _variance(rate: Floats, size: Floats) -> Floats:
    smoothed = _smoothed(rate, size)
    return smoothed * (1 - smoothed)
