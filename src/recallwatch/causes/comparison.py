"""Rows of a reference and of the days since, each with or without a bad event: what a search works on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from recallwatch.arrays import Floats, Integers, Mask, quotient
from recallwatch.causes.columns import Column, Condition, all_hold
from recallwatch.causes.contrast import BEFORE, N_CELLS, NOW, SHAPE, WEIGHT, Contrast, Rates

# A slice is new if the reference has fewer rows of it than this, and its share has since grown this many times over.
_LEAST_OWN_ROWS, _NEW_GROWTH = 20, 10
_LEAST_DAYS_TO_SPLIT = 6  # with fewer days' worth of labels, halves are drawn by row
_LEAST_DAYS_FOR_DISPERSION = 5
_SHRINKAGE = 2


@dataclass(frozen=True)
class Comparison:
    """A row may stand for `count` alike ones, as a cell of the tallies does. Its weights are then their sums."""

    columns: Sequence[Column]
    day: Integers
    is_now: Mask
    event: Mask
    stratum: Integers  # rows are compared with the reference's of the same stratum
    count: Integers
    weight: Floats
    squared_weight: Floats
    score: Floats | None = None  # where the event is a miss, and a higher score would have made it a hit

    @classmethod
    def unweighted(cls, columns: Sequence[Column], day: Integers, is_now: Mask, event: Mask) -> Self:
        ones = np.ones(len(day))
        return cls(columns, day, is_now, event, np.zeros(len(day), int), np.ones(len(day), int), ones, ones)

    @cached_property
    def expected(self) -> Floats:
        """Each row's chance of the event, by the reference. A stratum that it lacks gets the chance of all rows."""
        weight = self.weight * ~self.is_now
        overall = quotient(weight @ self.event, weight.sum())
        weights, events = (np.bincount(self.stratum, term) for term in (weight, weight * self.event))
        expected: Floats = np.where(weights > 0, quotient(events, weights), overall)[self.stratum]
        return expected

    @cached_property
    def cell(self) -> Integers:
        """Each row's place among the first two axes of SHAPE."""
        return (2 * self.is_now + self.event).astype(np.int32)

    @cached_property
    def terms(self) -> list[Floats]:
        return [self.weight, self.squared_weight, self.weight * self.expected]

    def sums(self, chosen: Mask) -> Floats:
        by_term = [np.bincount(self.cell, term * chosen, N_CELLS) for term in self.terms]
        return np.stack(by_term, -1, dtype=float).reshape(SHAPE)

    @cached_property
    def total(self) -> Floats:
        return self.sums(np.ones(len(self.day), bool))

    @cached_property
    def whole(self) -> Rates:
        return self.rates(self.total)

    def rates(self, sums: Floats) -> Rates:
        return Rates.of(sums, self.total)

    def is_new(self, inside: Floats) -> Mask:
        """Of the sums inside slices: whether the reference lacks them, as it does a new version."""
        share = quotient(inside[..., WEIGHT].sum(-1), self.total[..., WEIGHT].sum(-1))
        is_thin: Mask = share[..., BEFORE] * self.whole.size[BEFORE] < _LEAST_OWN_ROWS
        return is_thin & (share[..., NOW] > _NEW_GROWTH * share[..., BEFORE])

    def holds(self, conditions: Sequence[Condition]) -> Mask:
        return all_hold(conditions, self.columns, len(self.day))

    def contrast(self, inside: Mask, outside: Mask) -> Contrast:
        return Contrast(self.rates(self.sums(inside)), self.rates(self.sums(outside)))

    def scaled(self, share: Floats | Mask) -> Self:
        """With this share of each row."""
        return replace(self, weight=self.weight * share, squared_weight=self.squared_weight * share)

    def reweighted(self, factor: Floats) -> Self:
        return replace(self, weight=self.weight * factor, squared_weight=self.squared_weight * factor**2)

    def stratified(self, inside: Mask) -> Self:
        return replace(self, stratum=2 * self.stratum + inside)

    def standardised(self, inside: Mask) -> Self:
        """With the reference weighted so that these rows have the share in it that they have now."""
        before, now = self.contrast(inside, ~inside).shares
        factor = np.where(self.is_now, 1, np.where(inside, quotient(now, before), quotient(1 - now, 1 - before)))
        return self.reweighted(factor)

    @property
    def has_many_days(self) -> bool:
        daily = np.bincount(self.day - self.day.min(), self.weight * self.is_now)
        return bool(quotient(daily.sum() ** 2, daily @ daily) >= _LEAST_DAYS_TO_SPLIT)

    def on_odd_days(self) -> Mask:
        """The rows of every other day that has any."""
        is_odd: Mask = np.unique(self.day, return_inverse=True)[1] % 2 == 1
        return is_odd

    def with_worst_day_capped(self, inside: Mask) -> Self:
        """With only so much of the slice's worst day that it has the extra events of the next worst."""
        usual = self.rates(self.sums(inside)).residual[BEFORE]
        day = self.day - self.day.min()
        excess = np.bincount(day, self.weight * (inside & self.is_now) * (self.event - self.expected - usual))
        next_worst, worst = np.sort(excess)[-2:].clip(0)
        return self.scaled(np.where(day == excess.argmax(), quotient(next_worst, worst), 1))

    def halves(self) -> tuple[Self, Self]:
        """Every other day where there are enough, since one day's rows resemble each other. Otherwise at random."""
        if self.has_many_days:
            share = self.on_odd_days().astype(float)
        else:
            count = np.abs(self.count)  # a correction to the tallies is negative
            share = quotient(np.random.default_rng(list(b"halves")).binomial(count, 0.5), count)
        return self.scaled(share), self.scaled(1 - share)

    def dispersion(self, inside: Mask, values: Floats) -> float:
        """How many times more than chance the gap in `values` between the sides varied over the reference's days."""
        influence, is_before = np.zeros(len(self.day)), ~self.is_now
        for side, sign in ((inside & is_before, 1), (~inside & is_before, -1)):
            weight = self.weight * side
            influence += sign * side * quotient(values - quotient(weight @ values, weight.sum()), weight.sum())
        by_day = np.bincount(self.day - self.day.min(), self.weight * influence)
        n_days, by_chance = np.count_nonzero(by_day), self.squared_weight @ influence**2
        if n_days < _LEAST_DAYS_FOR_DISPERSION or by_chance <= 0:
            return 1.0
        # The excess is shrunk by its own sampling variance (James and Stein), or chance would often widen errors.
        excess = max(float(by_day @ by_day / by_chance) - 1, 0)
        return 1 + max(excess - float(quotient(_SHRINKAGE * 2 / n_days, excess)), 0)
