"""One goal's threshold for a class and each of its slices, and how it does on the days that it is judged on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_FLOOR, Context

import numpy as np
import polars as pl

from recallwatch.analysis.curve import BOUNDS, Curve
from recallwatch.analysis.goals import ROUNDING, Goal, best_threshold, candidates, why_unmet
from recallwatch.analysis.measuring import measure
from recallwatch.analysis.result import Result, records
from recallwatch.analysis.sample import Sample, by_slice
from recallwatch.analysis.thresholding.recalibration import recalibration
from recallwatch.analysis.wording import with_interval
from recallwatch.tallies.rows import Rows
from recallwatch.tallies.schema import UNIT

_POINT = ["tp", "fp", "fn", "tn", "precision", "recall", "f1", "f_beta", "cost", *BOUNDS]
_Unit = tuple[str | None, ...]  # segment, value and class
_RECALL_STEPS = (0.1, 0.25, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def as_decided(sample: Sample) -> dict[_Unit, Result]:
    """What the decisions that were made gave, by slice and class."""
    metrics = measure(replace(sample, rows=replace(sample.rows, scores=[])))[0]
    keys = metrics.select(UNIT).rows()
    return dict(zip(keys, records(metrics.select(_POINT)), strict=True))


def _curve_of_every_row(rows: Rows) -> Curve:
    """A row with no score lies below every threshold, so that it stays in the denominators as the abstention it is."""
    return Curve(replace(rows, scores=[np.where(np.isnan(rows.scores[0]), -np.inf, rows.scores[0])]))


@dataclass(frozen=True)
class ThresholdSearch:
    sample: Sample
    n_days: tuple[int, int]  # that hold rows, earlier and later
    decided: dict[_Unit, Result]
    held_out: bool
    recalibrate: bool

    def of_class(self, name: str | None, goal: Goal, earlier: Rows, later: Rows) -> Result:
        own = replace(self.sample, monitor=self.sample.monitor.for_class(name))
        return replace(self, sample=own)._of_class(name, goal, earlier, later)

    def _of_class(self, name: str | None, goal: Goal, earlier: Rows, later: Rows) -> Result:
        curves = self._curves(earlier, later)
        choice = self._choice(goal, curves, (earlier, later), (None, None, name))
        pairs = zip(by_slice(earlier), by_slice(later), strict=True)
        return Result(
            choice,
            goal=Result(goal.model_dump(), text=goal.describe(self.sample.monitor.beta)),
            trade_off=self._trade_off(*curves),
            slices=[
                self._choice(goal, self._curves(before, after), (before, after), (segment, value, name))
                for (segment, value, before), (_, _, after) in pairs
                if len(before) or len(after)
            ],
        )

    def _curves(self, earlier: Rows, later: Rows) -> tuple[Curve, Curve]:
        first = _curve_of_every_row(earlier)
        return first, _curve_of_every_row(later) if self.held_out else first

    def _choice(self, goal: Goal, curves: tuple[Curve, Curve], rows: tuple[Rows, Rows], unit: _Unit) -> Result:
        (earlier, later), monitor, n_days = curves, self.sample.monitor, self.n_days[0]
        value = best_threshold(earlier, goal, monitor, n_days) if earlier.n_positive else None
        point = Result(dict.fromkeys(["threshold", "n_flagged", "flagged_per_day", *_POINT]))
        chosen = None
        if value is None:
            verdict = why_unmet(earlier, goal, monitor, n_days) if earlier.n_positive else "No positive to choose by."
        else:
            point, chosen = self._points(later, [value])[0], self._points(earlier, [value], n_days)[0]
            verdict = self._verdict(goal, point, rows[1])
        today, is_turned = self._today(unit[-1]), monitor.predictions.low_is_positive
        return Result(
            dict(zip(UNIT, unit, strict=True)) | point,
            rounded_threshold=self._rounded(point.threshold, earlier, later),
            feasible=value is not None,
            verdict=verdict,
            when_chosen=chosen if self.held_out else None,
            today=None if today is None else Result(self._points(later, [self._held(today)])[0], threshold=today),
            as_decided=self.decided.get(unit),
            recalibration=recalibration(*rows, is_turned=is_turned) if self.recalibrate else None,
        )

    def _points(self, curve: Curve, thresholds: list[float], n_days: int | None = None) -> list[Result]:
        return records(
            curve.at(thresholds, self.sample.monitor).select(
                pl.when(pl.col("threshold").is_finite()).then("threshold"),
                "n_flagged",
                (pl.col("n_flagged") / (n_days or self.n_days[1])).alias("flagged_per_day"),
                *_POINT,
            )
        )

    def _trade_off(self, earlier: Curve, later: Curve) -> list[Result]:
        points = candidates(earlier, Goal(), self.sample.monitor)
        reached = (points.filter(pl.col("recall") >= step - ROUNDING)["threshold"] for step in _RECALL_STEPS)
        found = self._points(later, sorted({at[0] for at in reached if len(at)}, reverse=True))
        return [Result(point, rounded_threshold=self._rounded(point.threshold, earlier, later)) for point in found]

    def _verdict(self, goal: Goal, point: Result, rows: Rows) -> str:
        if point.threshold is None:
            return "Flagging nothing costs least."
        said = [floor_verdict(point, metric, floor, metric) for metric, floor in goal.floors.items() if self.held_out]
        if goal.capacity and self.n_days[1] > 1:
            daily = np.unique(rows.day[rows.scores[0] >= point.threshold], return_counts=True)[1]
            n_over, most = np.count_nonzero(daily > goal.capacity), daily.max(initial=0)
            said.append(
                f"It flags {point.flagged_per_day:,.1f} rows a day, and more than {goal.capacity:,} on "
                f"{n_over} of {self.n_days[1]} days (at most {most:,})."
            )
        return " ".join(said)

    def _today(self, name: str | None) -> float | None:
        value = self.sample.monitor.threshold_on(self.sample.monitor.today(), name)
        return None if np.isnan(value) else value

    def _held(self, value: float) -> float:
        return _as_held(value, single_precision=self.sample.single_precision)

    def _rounded(self, value: float | None, *curves: Curve) -> float | None:
        is_single = self.sample.single_precision
        return None if value is None else shortest_threshold(value, curves, single_precision=is_single)


def floor_verdict(point: Result, metric: str, floor: float, name: str) -> str:
    """Whether a floor that was met on the earlier days holds on the later ones."""
    if point[metric] is None:
        return f"The later days cannot test the {name} floor."
    lower, upper = point[f"{metric}_lower"], point[f"{metric}_upper"]
    finding = "is met, though within chance" if point[metric] >= floor - ROUNDING else "is missed, within chance"
    finding = "is met" if lower >= floor else "is missed" if upper < floor else finding
    return f"On the later days {name} is {with_interval(point, metric)}: the floor of {floor:g} {finding}."


def shortest_threshold(value: float, curves: Sequence[Curve], *, single_precision: bool) -> float:
    """The shortest number that flags the same rows."""
    below = max(curve.next_below(value) for curve in curves)
    for digits in range(3, 17):
        context = Context(digits, ROUND_FLOOR)
        for short in (float(f"{value:.{digits}g}"), float(context.create_decimal(value))):
            if below < _as_held(short, single_precision=single_precision) <= value:
                return short
    return value


def _as_held(value: float, *, single_precision: bool) -> float:
    """A threshold as the score column would hold it."""
    return float(np.float32(value)) if single_precision else value
