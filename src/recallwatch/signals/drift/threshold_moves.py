"""What the reference's scores give at another threshold, so that a declared move is no drift."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from recallwatch.arrays import Floats, Integers, quotient
from recallwatch.config import Monitor
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import (
    ACTUAL_AXIS,
    BINS,
    DECISIONS,
    SCORES,
    CellReader,
    RankedScores,
    logit,
    sigmoid,
)
from recallwatch.signals.drift.contrasts import Expected
from recallwatch.signals.drift.curves import Curves
from recallwatch.tallies.schema import BIN_EDGES, NEGATIVE, POSITIVE

# The reference's bins say how many rows lie in each. This many of its newest days say where in its bin they lie.
RANKED_DAYS = 56
_SETTLED_SHARE = 0.9  # of the reference's predictions. Once a rule has decided this many, it is the reference's own

Rule = tuple[float, ...]  # the threshold of each of the monitor's classes, or its only one


class ThresholdMoves:
    def __init__(self, monitor: Monitor, calendar: Calendar, cells: CellReader, reference_days: Integers) -> None:
        self.monitor, self.calendar, self.cells = monitor, calendar, cells
        self._ranked_days = reference_days[-RANKED_DAYS:]
        self._classes = monitor.declared_classes if monitor.has_class_thresholds else (None,)
        self._is_multiclass = monitor.kind == "multiclass"
        self._shares_above: dict[Rule, Floats] = {}

    def on(self, days: Integers) -> list[Rule]:
        if not self.monitor.threshold:
            return [()] * len(days)
        rules = [[self.monitor.threshold_on(self.calendar.date(day), name) for name in self._classes] for day in days]
        return list(map(tuple, np.nan_to_num(rules, nan=np.inf).tolist()))

    def mix_of(self, days: Integers) -> dict[Rule, float]:
        """The share of these days' predictions that each threshold decided."""
        rows, mix = self.calendar.predictions[days], defaultdict[Rule, float](float)
        for rule, share in zip(self.on(days), (rows / rows.sum()).tolist(), strict=True):
            mix[rule] += share
        return dict(mix)

    def unforeseen(self, days: Integers, mix: dict[Rule, float]) -> Integers:
        """The positions of the days whose decisions the reference cannot foretell, and whose scores are judged alone.

        One class's threshold gives rows to the other classes or takes them away, and no tally says to or from which.
        """
        if not (self._is_multiclass and self.monitor.has_class_thresholds and self.monitor.has_probabilities):
            return np.zeros(0, int)
        return np.flatnonzero([mix.get(rule, 0) < _SETTLED_SHARE for rule in self.on(days)])

    def expected(self, days: Integers, curves: Curves, counts: Floats, mix: dict[Rule, float]) -> Expected:
        """For a reference with these pooled counts [unit, actual, column], decided by this mix of thresholds.

        Its own recall and precision move by as many log odds as its scores imply. That also holds where decisions
        are logged, and where flagged rows get their labels sooner.
        """
        thresholds = self.on(days)
        usual = np.array([curves.recall, curves.precision])
        found = dict.fromkeys(thresholds, usual)
        if len({*found, *mix}) > 1 and not self._is_multiclass:
            before = sum(share * self.flagged_at(threshold, counts) for threshold, share in mix.items())
            log_odds = logit(usual) - _implied_log_odds(np.asarray(before), counts, curves)
            for threshold in found:
                found[threshold] = sigmoid(
                    log_odds + _implied_log_odds(self.flagged_at(threshold, counts), counts, curves)
                )
        return Expected(*np.array([found[threshold] for threshold in thresholds]).swapaxes(0, 1))

    def flagged_at(self, threshold: Rule, counts: Floats) -> Floats:
        """[unit, actual]: the weight whose scores reach the threshold."""
        if threshold not in self._shares_above:
            self._shares_above[threshold] = self._share_of_each_bin(threshold)
        flagged: Floats = np.vecdot(counts[..., SCORES], self._shares_above[threshold])
        return flagged

    @cached_property
    def _ranked(self) -> RankedScores:
        return self.cells.ranked_scores(self._ranked_days)

    def _share_of_each_bin(self, rule: Rule) -> Floats:
        """[unit, actual, bin]. A unit with no ranked score in a bin takes overall's share, or else an even spread."""
        ranked, score_type, units = self._ranked, self.monitor.predictions.score_type, self.cells.units
        by_class = dict(zip(self._classes, rule, strict=True))
        of_unit = np.array([by_class.get(unit.class_, rule[0]) for unit in units])
        if score_type == "rank":  # such scores are all in the first bin
            bins, even = np.zeros(len(ranked.score), int), np.zeros(BINS)
        else:
            as_probability = sigmoid if score_type == "logit" else np.asarray
            bins = BIN_EDGES[1:-1].searchsorted(as_probability(ranked.score), "right")
            even = np.clip((BIN_EDGES[1:] - as_probability(of_unit)[:, None, None]) / np.diff(BIN_EDGES), 0, 1)
        # A float32 score of 0.7 reaches a threshold of 0.7.
        threshold = of_unit[ranked.unit]
        reaches = (ranked.score >= threshold) | (ranked.score == threshold.astype(np.float32))

        def by_cell(chosen: Floats | float) -> Floats:
            place, size = ranked.unit * BINS + bins, len(units) * BINS
            sides = [np.bincount(place, side * chosen, size) for side in (ranked.negatives, ranked.positives)]
            return np.stack([side.reshape(-1, BINS) for side in sides], axis=ACTUAL_AXIS)

        total = by_cell(1.0)
        own = quotient(by_cell(reaches.astype(float)), total)
        return np.where(total > 0, own, np.where(total > 0, own, even)[units.overall])


def _implied_log_odds(flagged: Floats, counts: Floats, curves: Curves) -> Floats:
    """[(recall, precision), unit], with half a row added to each cell as in the reference's own."""
    half_a_row = curves.row_weight[..., DECISIONS].min(-1) / 2
    misses = np.maximum(counts[:, POSITIVE, DECISIONS].sum(-1) - flagged[:, POSITIVE], 0) + half_a_row[:, POSITIVE]
    smoothed = flagged + half_a_row
    found: Floats = np.log(smoothed[:, POSITIVE] / np.array([misses, smoothed[:, NEGATIVE]]))
    return found
