"""What a threshold is chosen for, and the search for the best one."""

from typing import Annotated, Literal

import numpy as np
import polars as pl
from pydantic import Field

from recallwatch.analysis.curve import Curve
from recallwatch.config import Monitor
from recallwatch.config.base import Section
from recallwatch.config.decisions import DecisionSettings

Objective = Literal["precision", "recall", "f_beta", "cost"]
Floor = Annotated[float, Field(gt=0, le=1)]

ROUNDING = 1e-12  # of weighted sums, which must not fail a floor that they meet exactly


class Goal(Section):
    """The best `best` among the thresholds that meet every floor and flag no more than `capacity` rows a day."""

    best: Objective = "f_beta"
    min_recall: Floor | None = None
    min_precision: Floor | None = None
    capacity: int | None = None
    confident: bool = False  # floors apply to the lower end of the 95% interval

    @property
    def floors(self) -> dict[str, float]:
        given = {"recall": self.min_recall, "precision": self.min_precision}
        return {metric: floor for metric, floor in given.items() if floor is not None}

    def judged(self, metric: str) -> str:
        return f"{metric}_lower" if self.confident else metric

    def describe(self, beta: float) -> str:
        aim = {"cost": "least cost", "f_beta": f"best F{beta:g}"}.get(self.best, f"best {self.best}")
        sure = " with 95% confidence" * self.confident
        limits = [f"{metric} of at least {floor:g}{sure}" for metric, floor in self.floors.items()]
        limits += [f"at most {self.capacity:,} rows flagged a day"] if self.capacity else []
        return f"{aim} {'at' if self.floors else 'with'} {' and '.join(limits)}" if limits else aim


def candidates(curve: Curve, goal: Goal, settings: DecisionSettings) -> pl.DataFrame:
    """Every threshold that can be the best: each positive's score, and infinity, which flags nothing."""
    wanted = {"precision", "recall", goal.best, *map(goal.judged, goal.floors)}
    scores = curve.positive_scores()
    return curve.at(np.append(np.inf, scores[np.isfinite(scores)]), settings, sorted(wanted))


def best_threshold(curve: Curve, goal: Goal, settings: DecisionSettings, n_days: int = 1) -> float | None:
    """None if no threshold meets the goal's limits. Of equals, the one with more recall, then more precision."""
    most = (goal.capacity or curve.n) * n_days
    if goal.best == "recall" and goal.capacity and not goal.floors:
        # All of the capacity is used, since later days have positives where these days happen to have none.
        lowest = curve.next_above(curve.kth_highest(most + 1, labeled=False) if most < curve.n else -np.inf)
        return lowest if np.isfinite(lowest) else None
    allowed = candidates(curve, goal, settings).filter(
        pl.col("n_flagged") <= most,
        pl.col("threshold").is_finite() | (goal.best == "cost"),
        *(pl.col(goal.judged(metric)) >= floor - ROUNDING for metric, floor in goal.floors.items()),
    )
    for merit in (-pl.col("cost") if goal.best == "cost" else pl.col(goal.best), pl.col("recall"), pl.col("precision")):
        merit = merit.fill_null(0)
        allowed = allowed.filter(merit >= merit.max() - ROUNDING * merit.max().abs())
    return None if allowed.is_empty() else float(allowed["threshold"][0])


def why_unmet(curve: Curve, goal: Goal, monitor: Monitor, n_days: int) -> str:
    """The first limit that cannot be met beside those before it, and how near any threshold comes."""
    points, beside = candidates(curve, goal, monitor).filter(pl.col("threshold").is_finite()), []
    if points.is_empty():
        return "No positive has a score."
    if goal.capacity:
        points = points.filter(pl.col("n_flagged") <= goal.capacity * n_days)
        beside.append(f"{goal.capacity:,} flagged rows a day")
        if points.is_empty():
            return f"No threshold finds a positive within {beside[0]}. Rows with equal scores are flagged together."
    for metric, floor in goal.floors.items():
        judged = pl.col(goal.judged(metric))
        nearest = points.sort(judged, "recall", nulls_last=False).row(-1, named=True)
        points = points.filter(judged >= floor - ROUNDING)
        if points.is_empty():
            threshold = monitor.predictions.turned(nearest["threshold"])
            return (
                f"No threshold reaches {metric} {floor:g}{' with 95% confidence' * goal.confident}"
                f"{' at ' * bool(beside)}{' and '.join(beside)}. The nearest is "
                f"{nearest[goal.judged(metric)] or 0:.3f}, at threshold {threshold:.4g} "
                f"(precision {nearest['precision'] or 0:.3f}, recall {nearest['recall'] or 0:.3f})."
            )
        beside.append(f"{metric} {floor:g}")
    return "No threshold meets the goal."
