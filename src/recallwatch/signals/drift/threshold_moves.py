"""What the reference's scores give at another threshold, so that a declared move is no drift."""

from functools import cached_property

import numpy as np

from recallwatch.arrays import Floats, Integers, quotient
from recallwatch.config import Monitor
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import ACTUAL_AXIS, BINS, DECISIONS, SCORES, Cells, RankedScores, logit, sigmoid
from recallwatch.signals.drift.contrasts import Expected
from recallwatch.signals.drift.curves import Curves
from recallwatch.tallies.schema import BIN_EDGES, NEGATIVE, POSITIVE

# The reference's bins say how many rows lie in each. This many of its newest days say where in its bin they lie.
RANKED_DAYS = 56


class ThresholdMoves:
    def __init__(self, monitor: Monitor, calendar: Calendar, cells: Cells, reference_days: Integers) -> None:
        self.monitor, self.calendar, self.cells = monitor, calendar, cells
        self._ranked_days = reference_days[-RANKED_DAYS:]
        self._has_moves = bool(monitor.threshold) and monitor.kind != "multiclass"
        self._shares_above: dict[float, Floats] = {}

    def on(self, days: Integers) -> list[float]:
        if not self._has_moves:
            return [0.0] * len(days)
        return [self.monitor.threshold_on(self.calendar.date(day)) for day in days]

    def mix_of(self, days: Integers) -> dict[float, float]:
        """The share of these days' predictions that each threshold decided."""
        thresholds, which = np.unique(self.on(days), return_inverse=True)
        rows = np.bincount(which, self.calendar.predictions[days])
        return dict(zip(thresholds.tolist(), (rows / rows.sum()).tolist(), strict=True))

    def expected(self, days: Integers, curves: Curves, counts: Floats, mix: dict[float, float]) -> Expected:
        """For a reference with these pooled counts [unit, actual, column], decided by this mix of thresholds.

        Its own recall and precision move by as many log odds as its scores imply. That also holds where decisions
        are logged, and where flagged rows get their labels sooner.
        """
        thresholds = self.on(days)
        usual = np.array([curves.recall, curves.precision])
        found = dict.fromkeys(thresholds, usual)
        if len({*found, *mix}) > 1:
            before = sum(share * self.flagged_at(threshold, counts) for threshold, share in mix.items())
            log_odds = logit(usual) - _implied_log_odds(np.asarray(before), counts, curves)
            for threshold in found:
                found[threshold] = sigmoid(
                    log_odds + _implied_log_odds(self.flagged_at(threshold, counts), counts, curves)
                )
        return Expected(*np.array([found[threshold] for threshold in thresholds]).swapaxes(0, 1))

    def flagged_at(self, threshold: float, counts: Floats) -> Floats:
        """[unit, actual]: the weight whose scores reach the threshold."""
        if threshold not in self._shares_above:
            self._shares_above[threshold] = self._share_of_each_bin(threshold)
        flagged: Floats = np.vecdot(counts[..., SCORES], self._shares_above[threshold])
        return flagged

    @cached_property
    def _ranked(self) -> RankedScores:
        return self.cells.ranked_scores(self._ranked_days)

    def _share_of_each_bin(self, threshold: float) -> Floats:
        """[unit, actual, bin]. A unit with no ranked score in a bin takes overall's share, or else an even spread."""
        ranked, score_type, units = self._ranked, self.monitor.predictions.score_type, self.cells.units
        if score_type == "rank":  # such scores are all in the first bin
            bins, even = np.zeros(len(ranked.score), int), np.zeros(BINS)
        else:
            as_probability = sigmoid if score_type == "logit" else np.asarray
            bins = BIN_EDGES[1:-1].searchsorted(as_probability(ranked.score), "right")
            even = np.clip((BIN_EDGES[1:] - as_probability(threshold)) / np.diff(BIN_EDGES), 0, 1)
        # A float32 score of 0.7 reaches a threshold of 0.7.
        reaches = (ranked.score >= threshold) | (ranked.score == float(np.float32(threshold)))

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
