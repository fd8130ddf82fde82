"""What the labels that exist already count for, beside a new sample.

A label of unknown origin counts for itself alone, and the sample stands for the unlabelled rows. That is unbiased
however the labels were chosen. Labels with known weights give a second unbiased estimate, which is averaged in.
"""

from dataclasses import dataclass

import numpy as np

from recallwatch.analysis.sample import Sample
from recallwatch.arrays import Floats, Mask
from recallwatch.tallies.schema import LabelBasis, as_date

_CLEAR_DEVIATE = 4.0


@dataclass(frozen=True)
class Earlier:
    is_labelled: Mask
    weight: Floats  # the rows that each label stands for, and zero where there is no label
    covers: Mask  # the rows that a weighted sample stands for
    notes: tuple[str, ...] = ()

    @property
    def needs_new_weights(self) -> bool:
        return bool((self.weight[self.is_labelled] != 1).any())


def after_earlier_samples(sample: Sample) -> Sample:
    """The days since the last weighted label, if there are any. Adding to those changes no earlier weight."""
    days, is_weighted = sample.rows.day, _known_weights(sample) > 1
    if not is_weighted.any() or (last := days[is_weighted].max()) == days.max():
        return sample
    return sample.where(days > last).noting(
        f"An earlier sample stands for the days up to {as_date(last)}, so this one is of the later days. "
        "To add to the earlier one, choose only its days."
    )


def earlier_labels(sample: Sample) -> Earlier:
    days, weight, is_labelled = sample.rows.day, _known_weights(sample), sample.rows.label >= 0
    if not (weight > 1).any():
        return Earlier(is_labelled, weight, np.zeros(len(days), bool))
    covers = days >= days[weight > 1].min()
    n_covered, n_stood_for = np.count_nonzero(covers), weight[covers].sum()
    if abs(n_stood_for - n_covered) <= _CLEAR_DEVIATE * np.sqrt(np.maximum(weight * (weight - 1), 0).sum()):
        return Earlier(is_labelled, weight, covers)
    note = (
        f"The earlier labels' weights add up to {n_stood_for:,.0f} for {n_covered:,} rows, as if part of that sample "
        "was never labelled. So each of them now counts for itself alone."
    )
    return Earlier(is_labelled, weight, np.zeros(len(days), bool), (note,))


def n_standing_for_others(sample: Sample, earlier: Earlier) -> int:
    """The labels of unknown origin among rows of a decision that are mostly unlabelled. A sample sets those aside."""
    _, decision = np.unique(sample.rows.decision, return_inverse=True)
    n_labelled, n_rows = np.bincount(decision, earlier.is_labelled & ~earlier.covers), np.bincount(decision)
    return int(n_labelled[2 * n_labelled < n_rows].sum())


def _known_weights(sample: Sample) -> Floats:
    rows = sample.rows
    is_known = (rows.sampling.basis == LabelBasis.WEIGHTED) & (rows.own_weight > 0) if rows.sampling else False
    return np.where(is_known, rows.label_weight, 1) * (rows.label >= 0)
