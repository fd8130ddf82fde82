"""A target's metric over the windows that each as-of day could see, with the room that noise leaves it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers
from recallwatch.config import Monitor
from recallwatch.config.alerting import Target
from recallwatch.metrics.formulas import decision_metrics
from recallwatch.signals import bounds
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import Unit, ratio

CELLS = ["tn", "fp", "fn", "tp"]  # in the order of 2 * actual + flagged
_COUNTS = ("n", "n_labeled", *CELLS)
_OF_POSITIVES = ("average_precision", "map", "map_50", "recall_lower", "recall_upper")
_OF_FLAGGED = ("precision_lower", "precision_upper")
_OF_EACH_CLASS = (
    *("precision", "recall", "f1", "f_beta", "balanced_accuracy"),
    *("roc_auc", "average_precision", "map", "map_50"),
)


class Outcomes(Protocol):
    """Frames in which `unit` is a position among the units asked for, and days count from the monitor's first."""

    def outcomes(self, units: list[Unit], first: int, last: int) -> pl.DataFrame:
        """`unit`, `day`, `age`, `flagged`, `actual`, `n`, `weight`, `weight_sq`: the labels as they came, and with an
        `actual` of -1 all predictions."""

    def stored(self, units: list[Unit], metric: str, window: int, first: int, last: int) -> pl.DataFrame:
        """`unit`, `day` and `value`, from the `metrics` table."""


@dataclass(frozen=True)
class Windows:
    """Arrays are [as-of day, unit]; `value` is NaN where there is nothing to judge."""

    length: int
    last: Integers  # [as-of day]: the window's last day
    is_young: bool
    value: Floats
    labels: Floats
    best: Floats  # the most favourable plausible value
    cautious: Floats  # a standard error the other way


@dataclass(frozen=True)
class TargetWindows:
    monitor: Monitor
    calendar: Calendar
    source: Outcomes
    target: Target
    sign: int  # 1 for a floor
    units: list[Unit]
    classes: list[str]  # those that a multiclass headline is made of

    def measure(self, days: Integers, length: int, z: Floats) -> list[Windows]:
        """The newest window whose days are all final and, where counts allow it, the newest of all."""
        calendar = self.calendar
        final = np.maximum.accumulate(calendar.final_on).searchsorted(days, "right") - 1
        parts = [unit._replace(class_=name) for unit in self.units for name in self.classes] or self.units
        changes = self.source.outcomes(parts, int(final[0]) - length + 1, int(days[-1]))
        sums = _window_sums(changes, days, final, length, len(parts))
        expression = decision_metrics(self.monitor.beta, self.monitor.costs).get(self.target.metric)
        if expression is None or self.classes:
            return [self._stored(sums.reshape(len(days), len(self.units), -1, 3, 6), final, length, z)]

        def formula(weights: Floats) -> Floats:
            cells = pl.DataFrame(weights.reshape(-1, 4), CELLS, orient="row")
            return cells.with_columns(value=expression)["value"].to_numpy().reshape(weights.shape[:-1])

        young = _window_sums(changes, days, days, length, len(parts))
        return [
            self._counted(formula, sums, final, length, z, False),
            self._counted(formula, young, days, length, z, True),
        ]

    def _counted(
        self, formula: bounds.Formula, sums: Floats, last: Integers, length: int, z: Floats, young: bool
    ) -> Windows:
        rows, weights, squares = sums[..., 0, :4], sums[..., 1, :4], sums[..., 2, :4]
        typical = ratio(sums[..., 2, 4:].sum(-1), sums[..., 1, 4:].sum(-1))[..., None]
        row = np.where(weights > 0, ratio(squares, weights), np.where(typical > 0, typical, 1))
        value, hoped = formula(weights), weights
        if young and not (self.monitor.labels.missing == "negative" and self.target.metric == "recall"):
            # The labels that come first are no fair sample, so each missing one is given the benefit of the doubt.
            waiting = np.maximum(sums[..., 1, 4:] - weights[..., :2] - weights[..., 2:], 0)
            slopes = self.sign * bounds.slopes_of(formula, weights, row) / row
            positive = slopes[..., 2:] > slopes[..., :2]
            hoped = weights + np.concatenate([waiting * ~positive, waiting * positive], axis=-1)
        z = _shared(z, value)
        best = bounds.favourable(formula, hoped, row, self.sign, z)
        cautious = bounds.favourable(formula, weights, row, -self.sign, np.ones_like(z))
        used = np.abs(bounds.slopes_of(formula, weights, row)) > 0
        return Windows(length, last, young, value, (rows * used).sum(-1), best, cautious)

    def _stored(self, sums: Floats, last: Integers, length: int, z: Floats) -> Windows:
        metric = self.target.metric
        found = self.source.stored(self.units, metric, length, int(last[0]), int(last[-1]))
        daily = np.full((last[-1] - last[0] + 1, len(self.units)), np.nan)
        daily[found["day"].to_numpy() - last[0], found["unit"].to_numpy()] = found["value"].to_numpy()
        value = daily[last - last[0]]
        if metric in _COUNTS and self.sign > 0:  # the first windows are not full yet
            value[last < length - 1] = np.nan

        def effective(*cells: int) -> Floats:
            rows: Floats = ratio(sums[..., 1, cells].sum(-1) ** 2, sums[..., 2, cells].sum(-1))
            return rows

        size = effective(4, 5) if metric in ("mean_score", "flag_rate") else effective(0, 1, 2, 3)
        if metric == "roc_auc":
            size = np.minimum(effective(0, 1), effective(2, 3))
        elif metric in _OF_FLAGGED or (self.classes and metric == "precision"):
            size = effective(1, 3)
        elif metric in _OF_POSITIVES or (self.classes and metric in _OF_EACH_CLASS):
            size = effective(2, 3)
        averaged = ratio((size > 0).sum(-1) ** 2, ratio(1, size).sum(-1))
        size = averaged if metric in _OF_EACH_CLASS else size.max(-1)
        z = _shared(z, value)
        best, cautious = (
            self._bound(np.nan_to_num(value), size, *side) for side in ((self.sign, z), (-self.sign, np.ones_like(z)))
        )
        return Windows(length, last, False, value, sums[..., 0, :4].sum(-1).max(-1), best, cautious)

    def _bound(self, value: Floats, size: Floats, sign: int, z: Floats) -> Floats:
        metric = self.target.metric
        if metric in _COUNTS:
            return bounds.favourable_count(value, sign, z)
        if metric == "log_loss":  # mostly made of a few confident mistakes, of about 3 each
            return ratio(3 * bounds.favourable_count(value * size / 3, sign, z), size)  # type: ignore[no-any-return]
        if metric == "ece":  # noise alone makes a gap in each of ten bins
            return value + sign * (z + 2.5 * (sign < 0)) / 2 / np.sqrt(np.maximum(size, 1))
        if metric == "mean_score" and not self.monitor.has_probabilities:
            return value  # nothing is known of such scores' spread
        low, high = {"mcc": (-1, 1), "brier": (0, 2 if self.classes else 1)}.get(metric, (0, 1))
        return low + (high - low) * bounds.favourable_share((value - low) / (high - low), size, sign, z)


def _shared(z: Floats, value: Floats) -> Floats:
    """`z` holds the limit for one slice, two, and so on: each day's is for the slices that it has."""
    return np.broadcast_to(z[np.maximum(np.isfinite(value).sum(1, keepdims=True), 1) - 1], value.shape)


def _window_sums(changes: pl.DataFrame, days: Integers, last: Integers, length: int, units: int) -> Floats:
    """[as-of day, unit, (rows, weight, squared weight), cell] of the windows that end on `last`, as each of `days`
    knew them. The cells are CELLS, then all unflagged and all flagged predictions."""
    unit, day, age, flagged, actual = (changes[name].to_numpy() for name in ("unit", "day", "age", "flagged", "actual"))
    enters = np.maximum(days.searchsorted(day + age), last.searchsorted(day))
    leaves = np.maximum(last.searchsorted(day + length), enters)
    steps = np.zeros((len(days) + 1, units, 6, 3))
    amounts, cell = changes.select("n", "weight", "weight_sq").to_numpy(), 2 * (actual % 3) + flagged
    np.add.at(steps, (enters, unit, cell), amounts)
    np.subtract.at(steps, (leaves, unit, cell), amounts)
    sums = steps.cumsum(0)[:-1]
    return np.maximum(sums * (sums[..., :1] > 0), 0).swapaxes(-1, -2)  # type: ignore[no-any-return]
