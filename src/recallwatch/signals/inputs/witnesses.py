"""A fall in recall that is too small to page by itself, but that has a witness.

A witness is a sudden rise in some share of the positives: of those that are scored low, or of those in a hard slice.
"""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from recallwatch.arrays import Mask, quotient
from recallwatch.causes.attribution import Evidence, change_of_mix
from recallwatch.causes.columns import Condition, words_of
from recallwatch.causes.comparison import Comparison

SUDDEN_Z = 5  # as for a broken input, since ordinary drift must not page
SUDDEN_MIX_Z = 8  # traffic is always moving somewhere, and the slice is the one of thousands that moved most
_PROMISING_MIX = 2  # half of the score that so sudden a change has
_QUIET_Z = 3  # of the witness outside a slice


@dataclass(frozen=True)
class Witnessed:
    misses: Comparison
    witness: Comparison  # the same rows, with the witness as their event
    mix: tuple[Condition, ...] = ()  # the hard slice, if it is the witness

    @classmethod
    def by_low_scores(cls, evidence: Evidence) -> Self | None:
        rows, adjustment = evidence.rows, evidence.adjustment
        return cls(adjustment.like_for_like(rows), adjustment.low_scores(rows)) if adjustment else None

    @classmethod
    def by_mix(cls, evidence: Evidence, mix: tuple[Condition, ...]) -> Self:
        return cls(evidence.rows, replace(evidence.rows, event=evidence.rows.holds(mix)), mix)

    def is_clear(self, chance: float) -> bool:
        """Misses must have risen by more than `chance` gives, since scores and traffic may also move harmlessly."""
        least_z = SUDDEN_MIX_Z if self.mix else SUDDEN_Z
        return _has_risen(self.misses, chance) and _z(self.witness, may_be_seasonal=True) >= least_z

    def is_clear_only_in(self, inside: Mask, chance: float) -> bool:
        """A retrained model scores rows anew all over, and some slice always loses a little by that."""
        within = replace(self, misses=self.misses.scaled(inside), witness=self.witness.scaled(inside))
        return within.is_clear(chance) and _z(self.witness.scaled(~inside), may_be_seasonal=False) < _QUIET_Z

    def words(self, before: float, now: float) -> str:
        """Of the witness's shares."""
        if self.mix:
            which = f"where {words_of(self.mix)}, which were always harder,"
        else:
            which = "that score far lower than the same inputs used to"
        return f"The share of positives {which} jumped from {before:.0%} to {now:.0%}."


def small_fall(evidence: Evidence, chance: float) -> Witnessed | None:
    """Of all rows. A change of mix comes first, since it also brings rows whose scores are less well predicted."""
    by_scores = Witnessed.by_low_scores(evidence)
    by_scores = by_scores if by_scores and by_scores.is_clear(chance) else None
    if (by_scores or _has_risen(evidence.rows, chance)) and (mix := change_of_mix(evidence, _PROMISING_MIX)):
        by_mix = Witnessed.by_mix(evidence, mix.conditions)
        return by_mix if by_mix.is_clear(chance) else None
    return by_scores


def _has_risen(rows: Comparison, chance: float) -> bool:
    return NormalDist().cdf(-_z(rows, may_be_seasonal=False)) <= chance


def _z(rows: Comparison, *, may_be_seasonal: bool) -> float:
    """The rise in standard errors. The worst day counts only as much as the next, and a few days count for nothing.

    If `may_be_seasonal`, whatever made the reference's days differ may last for weeks, and so never averages out.
    """
    if not rows.whole.weight.all() or not rows.has_many_days:
        return 0
    everywhere, residual = np.ones(len(rows.day), bool), rows.event - rows.expected
    n_days = len(np.unique(rows.day[rows.is_now])) if may_be_seasonal else 1
    dispersion = 1 + (rows.dispersion(everywhere, residual) - 1) * n_days
    rows, period = rows.with_worst_day_capped(everywhere), rows.is_now.astype(np.intp)
    # Strata take out some of the variance, so it is measured and not taken from the rate.
    squares = np.bincount(period, rows.squared_weight * (residual - rows.whole.residual[period]) ** 2, 2)
    variance = quotient(squares, rows.whole.weight**2).sum()
    return float(quotient(rows.whole.rise, np.sqrt(variance * dispersion)))
