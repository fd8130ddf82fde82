"""Each cell's chance of being picked.

Recall is a ratio of weighted counts. To first order, a positive picked with chance `c` adds `(1 - recall)² / c` to its
variance if it was caught and `recall² / c` if it was missed, over the square of all positives. The fewest labels for a
given variance come of chances in proportion to the root of what a row is expected to add (Neyman's allocation). With
several recalls, each has a multiplier that grows until it is met (Chromy's method).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recallwatch.analysis.picking.cells import Cells, Squares
from recallwatch.arrays import Floats, quotient
from recallwatch.metrics.formulas import Z_95

# No row's chance is under this share of its slice's average, so that positives are found where no guess expects them.
_LEAST_RELATIVE_CHANCE = 0.35
_ALLOCATED_RECALL = (0.1, 0.9)  # beyond these, one side would get too few labels to show that the guess was wrong
_SAFETY = 0.85  # of the variance allowed, since a sample's own interval is wider than planned half of the time
_FEW_POSITIVES = 30  # a recall of fewer is vague however many are labelled, and gets less of a budget
_ROUNDS = 16
_HALVINGS, _ROUGH_HALVINGS = 44, 14  # of the range below: to a fraction of one label, and to half a percent
_WIDEST_SCALE = 40.0  # natural logarithms either way; enough for any weights and number of rows


@dataclass(frozen=True)
class Allocation:
    """Arrays are [cell] for chances, and [slice, class] for recalls."""

    cells: Cells
    # The part of each estimate that rests on an earlier sample's weights. The new labels bear the rest.
    earlier_share: float
    is_even: bool = False  # whether every row gets the same chance

    def for_budget(self, budget: int) -> Floats:
        """The chances that make the sum of the recalls' variances least."""
        need = self._need(np.minimum(self.positives / _FEW_POSITIVES, 1) ** 2)
        return self._scaled(need, lambda chance: self.n_labels(chance) >= budget, _HALVINGS)

    def for_margin(self, margin: float) -> Floats:
        """The chances with the fewest labels that leave no recall in `excess`."""
        multipliers = 1 / self._allowed(margin)

        def fewest(halvings: int) -> Floats:
            need = self._need(multipliers)
            return self._scaled(need, lambda chance: self.excess(chance, margin).max() <= 1, halvings)

        for _ in range(_ROUNDS if multipliers.size > 1 else 0):
            multipliers *= np.maximum(self.excess(fewest(_ROUGH_HALVINGS), margin), 0.1)
            multipliers /= multipliers.max()
        return fewest(_HALVINGS)

    def excess(self, chance: Floats, margin: float) -> Floats:
        """The variance that sampling adds, as a multiple of what the margin allows."""
        return np.maximum(self.variance(chance) - self.least_variance, 0) / self._allowed(margin)

    def _allowed(self, margin: float) -> Floats:
        """A recall that even every label would leave vaguer is brought within the margin of what they would show."""
        least, wanted = self.least_variance, (margin / Z_95) ** 2
        return _SAFETY * np.where(least < wanted, wanted - least, wanted)

    def n_labels(self, chance: Floats) -> float:
        return float(self.cells.n_open @ chance)

    def weights(self, chance: Floats) -> Floats:
        return self._new_share / chance

    def variance(self, chance: Floats) -> Floats:
        """As metrics/sampled.py will find it from the labels."""
        positives_sq, rows_sq = (self._squares(sums, chance) for sums in (self.cells.positives_sq, self.cells.rows_sq))
        (caught, missed), (flagged_sq, unflagged_sq) = self._by_side(positives_sq), self._by_side(rows_sq)
        share = self._known_precision
        caught = caught * (1 - 2 * share) + (flagged_sq + self._own_flagged_sq) * share**2
        # Intervals allow for one more label of a side's usual weight, in case the sample held too few by chance.
        usual = [quotient(*sums) for sums in zip((flagged_sq, unflagged_sq), self._sides, strict=True)]
        return self._of_recall(*(found + weight**2 for found, weight in zip((caught, missed), usual, strict=True)))

    @cached_property
    def least_variance(self) -> Floats:
        """With every row labelled."""
        squares = self.cells.positives_sq
        return self._of_recall(*self._by_side(squares.unlabelled + squares.labelled))

    @cached_property
    def positives(self) -> Floats:
        total: Floats = self.cells.members @ self.cells.positives
        return total

    @cached_property
    def _recall(self) -> Floats:
        caught, _ = self._by_side(self.cells.positives)
        return quotient(caught, self.positives)

    @cached_property
    def _new_share(self) -> Floats:
        return 1 - self.earlier_share * self.cells.is_covered

    @cached_property
    def _sides(self) -> tuple[Floats, Floats]:
        return self._by_side(self.cells.rows)

    @cached_property
    def _own_flagged_sq(self) -> Floats:
        return self._by_side(self.cells.rows_sq.unlabelled + self.cells.rows_sq.labelled)[0]

    @cached_property
    def _known_precision(self) -> Floats:
        """The draw takes a fixed number of flagged rows, so only their departure from their precision is noise.

        It is zero for a slice, whose number is left to chance.
        """
        (caught, _), (flagged, _) = self._by_side(self.cells.positives), self._sides
        is_overall = np.arange(len(caught))[:, None] == 0
        return np.where(is_overall, quotient(caught, flagged), 0)

    def _squares(self, sums: Squares, chance: Floats) -> Floats:
        """The labels' squared weights. An earlier one's becomes `earlier_share * weight + 1 - earlier_share`."""
        new = self._new_share[:, None]
        earlier = new**2 * sums.labelled + 2 * new * (1 - new) * sums.by_earlier + (1 - new) ** 2 * sums.by_earlier_sq
        return earlier + sums.unlabelled * new**2 / chance[:, None]

    def _by_side(self, values: Floats) -> tuple[Floats, Floats]:
        members, is_caught = self.cells.members, self.cells.is_caught
        return members @ (values * is_caught), members @ (values * ~is_caught)

    def _of_recall(self, caught_sq: Floats, missed_sq: Floats) -> Floats:
        return quotient((1 - self._recall) ** 2 * caught_sq + self._recall**2 * missed_sq, self.positives**2)

    def _need(self, multipliers: Floats) -> Floats:
        """What the chances are in proportion to."""
        if self.is_even:
            return np.ones(len(self.cells.n_open))
        cells, recall = self.cells, self._recall.clip(*_ALLOCATED_RECALL)
        scale = quotient(multipliers, self.positives**2)
        share, of_caught, to_cells = self._known_precision, scale * (1 - recall) ** 2, cells.members.T
        positives, rows = cells.positives_sq.unlabelled, cells.rows_sq.unlabelled
        caught = positives * (to_cells @ (of_caught * (1 - 2 * share))) + rows * (to_cells @ (of_caught * share**2))
        added = np.where(cells.is_caught, caught, positives * (to_cells @ (scale * recall**2))).sum(1)
        need = np.sqrt(
            quotient(added / max(added.max(), np.finfo(float).tiny), cells.n_open) + np.finfo(float).eps ** 2
        )
        usual = quotient(cells.members @ (need * cells.n_open), cells.members @ cells.n_open)
        floor = _LEAST_RELATIVE_CHANCE * cells.members.multiply(usual[:, None]).max(0).toarray()
        floored: Floats = np.maximum(need, floor)
        return floored * self._new_share

    def _scaled(self, need: Floats, is_enough: Callable[[Floats], object], halvings: int) -> Floats:
        """The least chances in proportion to the need that are enough, or the greatest. No weight falls under 1."""
        low, high = -_WIDEST_SCALE, _WIDEST_SCALE
        for _ in range(halvings):
            middle = (low + high) / 2
            low, high = (
                (low, middle) if is_enough(np.minimum(need * np.exp(middle), self._new_share)) else (middle, high)
            )
        chance: Floats = np.minimum(need * np.exp(high), self._new_share)
        return chance
