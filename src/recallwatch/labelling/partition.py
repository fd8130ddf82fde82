"""Dividing decisions and scores into strata that are each labelled at one rate.

This is a classification tree for "has a label", as surveys grow one to find their weighting classes. It splits on
the score's step or on the decision.
"""

from dataclasses import dataclass

import numpy as np

from recallwatch.arrays import Floats, Integers, Mask, quotient
from recallwatch.labelling.shares import CLEAR, deviance
from recallwatch.tallies.schema import POSITIVE

# One part must be labelled this many times as often as the other. Less than that moves recall by under 0.025.
MATERIAL_RATIO = 1.1
# Once labels are known to be uneven, three standard deviations are enough: a needless split costs nothing, and a missed
# one leaves a bias.
_LIKELY = 9.0
# Labels count as complete if only a few rows lack one, even unevenly. Those are mostly rows that had no outcome, such
# as cancelled flights, for which other rows should not stand in. The last limit bounds the error if they did have one.
_NEARLY_ALL, _MOST_OF_A_STRATUM, _SLIGHT_CHANGE = 0.95, 0.5, 0.04


@dataclass(frozen=True)
class LabelCounts:
    """Arrays with an entry for each pair of a decision and a step, summed over some days."""

    decision: Integers
    step: Integers
    rows: Floats
    labels: Floats
    # The labels that it would have if each day's were spread evenly. Against this, a day that is short of labels and
    # happens to have high scores shows no dependence on the score.
    expected: Floats


def find_strata(counts: LabelCounts, *, binary: bool) -> Integers | None:
    """The number of each entry's stratum, or None if the labels are spread evenly."""
    everything = np.arange(len(counts.rows))
    first = _best_split(counts, everything, CLEAR)
    if first is None:
        return None
    if binary:  # flagged rows always stand apart, so that the labels of each side add up to exactly its rows
        first = counts.decision == POSITIVE
    stratum, n_strata, undivided = np.zeros(len(everything), np.intp), 0, [everything[first], everything[~first]]
    while undivided:
        part = undivided.pop()
        if (side := _best_split(counts, part, _LIKELY)) is None:
            stratum[part], n_strata = n_strata, n_strata + 1
        else:
            undivided += [part[side], part[~side]]
    return stratum


def is_nearly_complete(counts: LabelCounts, positives: Floats, stratum: Integers) -> bool:
    """For a binary model: whether nearly all rows have labels, and weights would hardly move recall or precision."""
    rows, labels = (np.bincount(stratum, values) for values in (counts.rows, counts.labels))
    if labels.sum() < _NEARLY_ALL * rows.sum() or (labels < _MOST_OF_A_STRATUM * rows).any():
        return False
    flagged = counts.decision == POSITIVE

    def recall_and_precision(weight: Floats) -> Floats:
        hits = (weight * positives)[flagged].sum()
        return quotient(np.full(2, hits), np.array([weight @ positives, (weight * counts.labels)[flagged].sum()]))

    change = recall_and_precision(quotient(rows, labels)[stratum]) - recall_and_precision(np.ones(len(stratum)))
    return bool(np.abs(change).max() < _SLIGHT_CHANGE)


def _best_split(counts: LabelCounts, part: Integers, bar: float) -> Mask | None:
    """One side of the clearest division of these entries whose deviance passes the bar, if any does."""
    if len(part) < 2:
        return None
    steps = counts.step[part].astype(np.intp)
    _, decisions = np.unique(counts.decision[part], return_inverse=True)
    rates = quotient(*(np.bincount(decisions, values[part]) for values in (counts.labels, counts.expected)))
    by_rate = np.argsort(np.argsort(rates, kind="stable"))[decisions]
    # Putting decisions in order of their rate makes a gap out of chance, by up to a degree of freedom for each.
    orders = [(steps - steps.min(), 0), (by_rate, max(len(rates) - 2, 0))]
    margin, side = max((_best_cut(counts, part, *order, bar) for order in orders), key=lambda cut: cut[0])
    return side if margin > 0 else None


def _best_cut(counts: LabelCounts, part: Integers, place: Integers, handicap: float, bar: float) -> tuple[float, Mask]:
    """By how much the best cut of an order passes the bar, and the entries below that cut."""
    below = [np.bincount(place, values[part]).cumsum() for values in (counts.rows, counts.labels, counts.expected)]
    (rows, labels, expected), (rows_above, labels_above, expected_above) = below, [sums[-1] - sums for sums in below]
    rate, rate_above = quotient(labels, expected), quotient(labels_above, expected_above)
    is_material = np.maximum(rate, rate_above) > MATERIAL_RATIO * np.minimum(rate, rate_above)
    # A stratum with no labels makes metrics null, so it must never come of chance.
    bars = np.where(np.minimum(labels, labels_above) > 0, bar, CLEAR) + handicap
    margins = np.where(is_material, deviance(labels, rows, labels_above, rows_above) - bars, -np.inf)
    best = int(margins.argmax())
    return float(margins[best]), place <= best
