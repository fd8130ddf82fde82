"""What a model put out for each row: its scores, and the decision that counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.config import Monitor
from recallwatch.tallies.answers import answers, needs_no_score
from recallwatch.tallies.rows import SUM_TOLERANCE, ScoreType, clean_scores, implied_decisions
from recallwatch.tallies.schema import UNKNOWN, as_date

_NEVER = -1e30  # the logit or rank of a class that cannot be chosen


@dataclass(frozen=True)
class Outputs:
    scores: list[Floats]
    score_type: ScoreType
    decision: Integers
    faults: dict[str, Mask]  # by their names in DAY_COUNTS


@dataclass(frozen=True)
class Decider:
    """Decides some rows by the thresholds of their days."""

    monitor: Monitor
    day: Integers
    single_precision: bool

    def outputs(self, columns: Sequence[NDArray[Any]], logged: Integers | None, tag: str | None = None) -> Outputs:
        """From the columns of scores and the logged decisions, of the whole model or of one `tag`."""
        given, faults = self.monitor.predictions, {}
        scores: list[Floats] = []
        score_type = given.score_type
        decision: Integers = np.full(len(self.day), UNKNOWN, np.int8)
        if len(columns) > 1:
            columns = _with_absent_classes(columns, score_type, self.day)
        if columns:
            scores, score_type, bad = clean_scores(columns, score_type)
            if logged is not None:
                bad &= ~needs_no_score(logged, is_confidence=bool(given.confidence))
                if given.confidence:  # of an answer that was not given, so nothing can bear it out
                    scores = [np.where(logged < 0, np.nan, scores[0])]
            if bad.any():
                faults = {"n_bad_scores": bad, "n_out_of_range": bad & ~np.isnan(sum(columns))}
            if not given.confidence:
                decision = self.implied(scores, tag)
        if logged is not None:
            answered = answers(logged, decision, faults.get("n_bad_scores", np.False_))
            decision, faults = answered.decision, faults | answered.faults
        return Outputs(scores, score_type, decision, faults)

    def implied(self, scores: Sequence[Floats], tag: str | None = None) -> Integers:
        """What the scores alone decide."""
        if len(scores) == 1 or not self.monitor.has_class_thresholds:
            return implied_decisions(scores, self._thresholds(tag), single_precision=self.single_precision)
        return self._by_class_thresholds(scores)

    def _by_class_thresholds(self, scores: Sequence[Floats]) -> Integers:
        """The top class among those that reach their threshold, or else among those that have none.

        So a class with the only threshold is decided just when its score reaches it, as `threshold --class` assumes.
        """
        decision = np.full(len(self.day), UNKNOWN, np.int16)
        best, best_has_reached = np.full(len(decision), -np.inf), np.zeros(len(decision), bool)
        for code, (name, score) in enumerate(zip(self.monitor.declared_classes, scores, strict=True)):
            threshold = self._thresholds(name)
            reaches = implied_decisions([score], threshold, single_precision=self.single_precision) > 0
            is_higher = score > best
            wins = np.where(best_has_reached, reaches & is_higher, reaches | (np.isnan(threshold) & is_higher))
            decision[wins], best[wins] = code, score[wins]
            best_has_reached |= reaches
        return decision

    def _thresholds(self, name: str | None) -> float | Floats:
        first = int(self.day.min())
        days = map(as_date, range(first, self.day.max() + 1))
        daily = np.array([self.monitor.threshold_on(day, name) for day in days])
        return float(daily[0]) if len(np.unique(daily)) == 1 else daily[self.day - first]


def _with_absent_classes(
    columns: Sequence[NDArray[Any]], score_type: ScoreType, day: Integers
) -> Sequence[NDArray[Any]]:
    """A class has no score before the model learns it, or once it is retired. That is no fault, but a chance of 0.

    Probabilities show it by adding up to 1 without it. Other scores show it by lacking it for a whole day.
    """
    if not any(np.isnan(column.min()) for column in columns):
        return columns
    is_missing = [np.isnan(column) for column in columns]
    if score_type == "probability":
        adds_up = np.abs(sum(np.nan_to_num(column) for column in columns) - 1) <= SUM_TOLERANCE
        return [np.where(missing & adds_up, 0, column) for column, missing in zip(columns, is_missing, strict=True)]
    place, has_some = day - day.min(), ~np.all(is_missing, axis=0)
    is_absent = ((np.bincount(place, ~missing) == 0)[place] & has_some for missing in is_missing)
    return [np.where(absent, _NEVER, column) for column, absent in zip(columns, is_absent, strict=True)]
