"""The confidence below which to hand a row to a person, so that what the model does answer is accurate enough.

The rows are taken as those of a binary model that says whether each answer is right, and whose score is the
confidence. What it flags is answered, and its precision is the accuracy of those answers.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import expit, logit

from recallwatch.analysis.curve import Curve
from recallwatch.analysis.goals import ROUNDING, Floor
from recallwatch.analysis.result import Result, records
from recallwatch.analysis.sample import Sample, by_slice
from recallwatch.analysis.split import Split
from recallwatch.analysis.thresholding.choices import floor_verdict, shortest_threshold
from recallwatch.arrays import Floats
from recallwatch.config.base import Section
from recallwatch.errors import InputError
from recallwatch.tallies.rows import Rows
from recallwatch.tallies.schema import POSITIVE

_ACCURACY = {f"precision{end}": f"accuracy_answered{end}" for end in ("", "_lower", "_upper")}
_POINT = ["threshold", "rounded_threshold", "coverage", *_ACCURACY.values(), "n_handed_off", "handed_off_per_day"]
_COVERAGE_STEPS = np.array([0.25, 0.5, 0.7, 0.8, 0.9, 0.95, 1])
_EVEN_ODDS = 0.5
_EARLIER, _LATER = range(2)  # positions in pairs


class HandoffGoal(Section):
    """The most coverage at which accuracy on the answered rows meets the floor."""

    min_accuracy: Floor
    confident: bool = False  # the floor applies to the lower end of the 95% interval

    @property
    def floor_text(self) -> str:
        return f"{self.min_accuracy:g}{' with 95% confidence' if self.confident else ''}"


def choose_handoff(sample: Sample, split: Split, goal: HandoffGoal, *, held_out: bool) -> Result:
    earlier, later = _by_confidence(split.earlier), _by_confidence(split.later)
    n_days = len(split.earlier.days()), len(split.later.days())
    whole = _Search(sample, goal, earlier, later, n_days, held_out)
    slices = [
        Result(replace(whole, earlier=before, later=after).choice(), segment=segment, segment_value=value)
        for (segment, value, before), (_, _, after) in zip(by_slice(earlier), by_slice(later), strict=True)
        if len(before) or len(after)
    ]
    choice = whole.choice()
    return Result(
        choice,
        goal=Result(goal.model_dump(), text=f"most coverage at an accuracy of at least {goal.floor_text}"),
        hand_off_scores=_band(sample, choice.rounded_threshold),
        trade_off=whole.trade_off(),
        slices=slices,
    )


def _by_confidence(sample: Sample) -> Rows:
    """A row's confidence is the probability of its decision. A row that has no answer has none, and is handed off."""
    rows = sample.rows
    if not rows.scores or (sample.classes.binary and not sample.probabilities):
        raise InputError(
            "--min-accuracy needs the probability of each decision: a binary model's probability or logit, a score "
            "for each class, or the decision's confidence. Name one of these."
        )
    confidence = expit(rows.scores[0]) if rows.score_type == "logit" else rows.scores[0]
    if sample.classes.binary:
        confidence = np.where(rows.decision == POSITIVE, confidence, 1 - confidence)
    elif sample.has_class_scores:
        for code, score in enumerate(rows.scores):
            confidence = np.where(rows.decision == code, score, confidence)
    return replace(rows, scores=[np.where(rows.decision >= 0, confidence, np.nan)]).top_class()


def _band(sample: Sample, confidence: float | None) -> list[float] | None:
    """The scores of a binary model between which its confidence is too low, in the score column's own units."""
    if not sample.classes.binary or confidence is None or not _EVEN_ODDS < confidence < 1:
        return None
    band = np.array([1 - confidence, confidence])
    return [float(f"{end:.12g}") for end in (logit(band) if sample.rows.score_type == "logit" else band)]


@dataclass(frozen=True)
class _Search:
    sample: Sample
    goal: HandoffGoal
    earlier: Rows
    later: Rows
    n_days: tuple[int, int]  # that hold rows, earlier and later
    held_out: bool

    @cached_property
    def _curves(self) -> tuple[Curve, Curve]:
        first = Curve(self.earlier)
        return first, Curve(self.later) if self.held_out else first

    def choice(self) -> Result:
        candidates, floor = self._candidates(), self.goal.min_accuracy
        judged = pl.col("precision_lower" if self.goal.confident else "precision")
        allowed = candidates.filter(judged >= floor - ROUNDING)["threshold"]
        if allowed.is_empty():
            return Result(
                dict.fromkeys(_POINT), feasible=False, verdict=self._why_unmet(candidates, judged), when_chosen=None
            )
        lowest = allowed.head(1).to_numpy()
        [point], [chosen] = self._points(lowest, _LATER), self._points(lowest, _EARLIER)
        verdict = floor_verdict(point, "accuracy_answered", floor, "accuracy") if self.held_out else ""
        return Result(point, feasible=True, verdict=verdict, when_chosen=chosen if self.held_out else None)

    def trade_off(self) -> list[Result]:
        confidence = self.earlier.scores[0][~np.isnan(self.earlier.scores[0])]
        if not len(confidence):
            return []
        steps = np.unique(np.quantile(confidence, 1 - _COVERAGE_STEPS, method="lower"))
        return self._points(steps[::-1], _LATER)

    def _candidates(self) -> pl.DataFrame:
        """The accuracy from each labelled row's confidence up, ascending."""
        confidence = self.earlier.scores[0]
        cuts = np.unique(confidence[(self.earlier.label >= 0) & ~np.isnan(confidence)])
        return self._curves[_EARLIER].at(cuts, self.sample.monitor, list(_ACCURACY))

    def _why_unmet(self, candidates: pl.DataFrame, judged: pl.Expr) -> str:
        nearest = candidates.select("threshold", accuracy=judged).drop_nulls().top_k(1, by="accuracy")
        if nearest.is_empty():
            return "No labelled answer to choose by."
        threshold, accuracy = nearest.row(0)
        return (
            f"No confidence gives an accuracy of {self.goal.floor_text}. "
            f"The nearest is {accuracy:.3f}, from a confidence of {threshold:.4g}."
        )

    def _points(self, thresholds: Floats, period: int) -> list[Result]:
        sample, curves, rows = self.sample, self._curves, (self.earlier, self.later)[period]
        is_as_logged = not sample.classes.binary and sample.monitor.predictions.score_type != "logit"
        is_single = sample.single_precision and is_as_logged
        n_handed_off = len(rows) - pl.col("n_flagged")
        weight = rows.own_weight
        coverage = [weight[rows.scores[0] >= at].sum() / weight.sum() if weight.any() else None for at in thresholds]
        points = curves[period].at(thresholds, sample.monitor, list(_ACCURACY)).rename(_ACCURACY)
        points = points.with_columns(
            rounded_threshold=pl.Series(
                [shortest_threshold(at, curves, single_precision=is_single) for at in thresholds.tolist()]
            ),
            coverage=pl.Series(coverage, dtype=pl.Float64),
            n_handed_off=n_handed_off,
            handed_off_per_day=n_handed_off / self.n_days[period],
        )
        return records(points.select(_POINT))
