"""A target's metric over the windows that each as-of day could see, with the room that noise leaves it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers, Mask, quotient
from recallwatch.catalog import EVERY_METRIC, Across, Basis, Metric, Needs
from recallwatch.config import Monitor
from recallwatch.config.alerting import Target
from recallwatch.history.cadence import BATCH_REACH_DAYS, cadence_of
from recallwatch.metrics.formulas import AVERAGES, ECE_BINS, average, decision_metrics, headline_metrics
from recallwatch.metrics.windows import first_day
from recallwatch.signals import bounds
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.target_counts import CELLS, NEGATIVES, POSITIVES, Counts, Outcomes, WindowCounts

# Log loss is mostly made of a few confident mistakes, so its noise is that of their count. One at a score of 5% costs
# this much, and one at 0.1% is taken as the most that a late label can add.
USUAL_MISTAKE, WORST_MISTAKE = -np.log(0.05), -np.log(0.001)
MOST_DEVIATION = 0.5  # of a value between 0 and 1
# Noise alone leaves a gap in each of ECE's bins. This is their expected sum, in standard errors of one mean.
ECE_BIAS = np.sqrt(ECE_BINS * 2 / np.pi)


class Counted(NamedTuple):
    days: Integers  # as of which the windows are seen
    last: Integers  # [as-of day]: the window's last day
    length: int
    is_young: bool
    counts: Counts


@dataclass(frozen=True)
class Windows:
    """Arrays are [as-of day, unit]; `value` is NaN where there is nothing to judge."""

    length: int
    last: Integers  # [as-of day]: the window's last day
    is_young: bool
    value: Floats
    rows: Floats  # the labels that it rests on, or the predictions if it needs none
    best: Floats  # the most favourable plausible value
    cautious: Floats  # a standard error the other way


@dataclass(frozen=True)
class TargetWindows:
    monitor: Monitor
    calendar: Calendar
    source: Outcomes
    target: Target
    sign: int  # 1 for a floor, -1 for a ceiling
    units: list[Unit]
    classes: list[str]  # those that a multiclass headline is made of

    @cached_property
    def metric(self) -> Metric:
        return EVERY_METRIC[self._name].of(self.monitor.kind) if self._averages else EVERY_METRIC[self._name]

    @property
    def _averages(self) -> bool:
        """Whether the classes are counted apart. Amounts just add up."""
        return bool(self.classes) and not self._is_by_amount

    @cached_property
    def _name(self) -> str:
        """A metric by amount is judged as its twin, on counts in which each row weighs its amount."""
        twin = EVERY_METRIC[self.target.metric].by_amount_of
        return twin or self.target.metric

    @property
    def _is_by_amount(self) -> bool:
        return self._name != self.target.metric

    def count(self, days: Integers, lengths: list[int]) -> list[Counted]:
        """Of each length: the newest window that has all it needs and, where counts allow it, the newest of all."""
        all_final = np.maximum.accumulate(self.calendar.final_on).searchsorted(days, "right") - 1
        newest = self._with_predictions(days)
        ends = {False: self._with_predictions(all_final) if self.metric.needs_labels else newest}
        if self._is_rate_of_one_class:
            ends[True] = newest
        first = max(first_day(int(ends[False][0]), max(lengths)), 0)
        source = self.source.by_amount() if self._is_by_amount else self.source
        classes = [] if self.metric.across is Across.WHOLE_ROWS else self.classes
        counts = WindowCounts(source, self.units, classes, first, int(days[-1]), self.metric, pools=self._is_by_amount)
        return [
            Counted(days, last, length, is_young, counts.of(days, last, length))
            for length in lengths
            for is_young, last in ends.items()
        ]

    def measure(self, counted: Counted, z: Floats) -> Windows:
        """`z` is the number of standard errors to allow where one unit is judged, where two are, and so on."""
        windows = self._of_cells(counted, z) if self._is_rate_of_one_class else self._of_size(counted, z)
        if self.metric.needs_labels:
            windows.value[self._is_untold(counted.last, counted.length)] = np.nan
        return windows

    @property
    def _is_rate_of_one_class(self) -> bool:
        return self.metric.basis is Basis.COUNTS and not (self._averages or self.metric.is_count)

    def _with_predictions(self, days: Integers) -> Integers:
        """The last day with predictions up to each of these, or -1. A window ends there, so that it holds a batch."""
        held = np.append(-1, np.flatnonzero(self.calendar.predictions))
        return held[held.searchsorted(days, "right") - 1]

    def _formula(self, weights: Floats) -> Floats:
        """From [..., cell], for one class against the rest."""
        formula = decision_metrics(self.monitor.beta, self.monitor.for_class(self.target.class_).costs)[self._name]
        cells = pl.DataFrame(weights.reshape(-1, len(CELLS)), CELLS, orient="row")
        return cells.with_columns(value=formula)["value"].to_numpy(writable=True).reshape(weights.shape[:-1])

    def _of_cells(self, counted: Counted, z: Floats) -> Windows:
        """A formula of one class's counts is bounded through each count's own noise."""
        _, last, length, is_young, counts = counted
        rows, weights, row_weight, waiting = (
            values.squeeze(axis=2)
            for values in (counts.labelled.n, counts.labelled.weight, counts.row_weight(), counts.waiting())
        )
        value, hoped = self._formula(weights), weights
        gradient = bounds.gradient(self._formula, weights, row_weight)
        # Where no label means a negative, every young day waits for most of its labels, and few will be positive.
        if is_young and (self.metric.needs_negatives or self.monitor.labels.missing != "negative"):
            # The labels that come first are no fair sample, so each missing one is given the benefit of the doubt.
            gain = self.sign * gradient / row_weight
            as_positive = gain[..., POSITIVES] > gain[..., NEGATIVES]
            hoped = weights + np.concatenate([waiting * ~as_positive, waiting * as_positive], axis=-1)
        z = _for_units_judged(z, value)
        best = bounds.favourable(self._formula, hoped, row_weight, self.sign, z)
        cautious = bounds.favourable(self._formula, weights, row_weight, -self.sign, np.ones_like(z))
        return Windows(length, last, is_young, value, (rows * (gradient != 0)).sum(-1), best, cautious)

    def _of_size(self, counted: Counted, z: Floats) -> Windows:
        """Any other metric is bounded through its range and the effective size of its denominator."""
        days, last, length, _, counts = counted
        metric = self.metric
        doubt: Floats = np.zeros((len(days), len(self.units)))
        if self._of_counts is not None:
            value = self._from_counts(counts.labelled.weight, self._of_counts)
        else:
            value, doubt = self._from_store(last, length), self._doubt_of_later_labels(counts)
            doubt[days == self.calendar.size - 1] = 0  # the newest day knows every label
        if metric.is_count and self.sign > 0:
            value[~self._is_full(days, last, length)] = np.nan
        averaged = EVERY_METRIC[metric.average_of] if self.classes and metric.average_of else metric
        size = counts.effective_size(averaged.among if metric.across is Across.MACRO else metric.among)
        if metric.across is Across.MACRO:  # the variance of a mean of classes is the mean of theirs, over their number
            size = quotient((size > 0).sum(-1) ** 2, quotient(1, size).sum(-1))
        else:
            size = size.max(-1)
        row_weight = self._weight_of_a_count(counts)
        z, known = _for_units_judged(z, value), np.nan_to_num(value)
        best = self._bound(known, size, row_weight, self.sign, z) + self.sign * doubt
        cautious = self._bound(known, size, row_weight, -self.sign, np.ones_like(z))
        rows = (counts.labelled if metric.needs_labels else counts.predicted).n.sum(-1).max(-1)
        return Windows(length, last, False, value, rows, best, cautious)

    @cached_property
    def _of_counts(self) -> pl.Expr | None:
        """The metric as an aggregation over the classes' counts, or None if it needs more than those."""
        name, metric, beta = self._name, self.metric, self.monitor.beta
        if metric.basis is not Basis.COUNTS:
            return None
        if not self._averages:
            return pl.col(name).first()
        if metric.across in AVERAGES:
            return average(metric.across, metric.average_of or name, beta)
        formula = headline_metrics(self.monitor.kind, beta)[name]
        return formula if set(formula.meta.root_names()) <= set(CELLS) else None

    def _from_counts(self, weights: Floats, formula: pl.Expr) -> Floats:
        """From [as-of day, unit, class, cell]."""
        n_days, n_units, n_classes, _ = weights.shape
        value = (
            pl.DataFrame(weights.reshape(-1, len(CELLS)), CELLS, orient="row")
            .with_columns(**decision_metrics(self.monitor.beta, None), window=pl.int_range(pl.len()) // n_classes)
            .group_by("window", maintain_order=True)
            .agg(value=formula)["value"]
        )
        return np.where(weights.any(axis=(2, 3)), value.to_numpy().reshape(n_days, n_units), np.nan)

    def _from_store(self, last: Integers, length: int) -> Floats:
        found = self.source.stored(self.units, self.target.metric, length, int(last[0]), int(last[-1]))
        daily: Floats = np.full((last[-1] - last[0] + 1, len(self.units)), np.nan)
        daily[found["day"].to_numpy() - last[0], found["unit"].to_numpy()] = found["value"].to_numpy()
        value: Floats = daily[last - last[0]]
        return value

    def _is_untold(self, last: Integers, length: int) -> Mask:
        """Where rows that no label stands for leave the metric empty. The counts alone would give a biased value."""
        found = self.source.untold(self.units, self.target.metric, length, int(last[0]), int(last[-1]))
        daily: Mask = np.zeros((last[-1] - last[0] + 1, len(self.units)), bool)
        daily[found["day"].to_numpy() - last[0], found["unit"].to_numpy()] = True
        is_untold: Mask = daily[last - last[0]]
        return is_untold

    def _doubt_of_later_labels(self, counts: Counts) -> Floats:
        """How far the stored value may be from what the as-of day saw, since it has the labels that came after it."""
        if self.metric.is_count and self.metric.needs_labels:
            return counts.changed_later.sum(-1).max(-1)  # type: ignore[no-any-return]
        share = counts.share_changed_later(self.metric.among)
        low, high = self._range()
        width = high - low if np.isfinite(high) else self._mistake(WORST_MISTAKE)
        return width * (share.mean(-1) if self.metric.across is Across.MACRO else share.max(-1))  # type: ignore[no-any-return]

    def _is_full(self, days: Integers, last: Integers, length: int) -> Mask:
        """A count is short in the first windows, and while a batch may still be coming in."""
        is_full = last + first_day(0, length) >= 0
        for at in np.flatnonzero(is_full & (days - last < BATCH_REACH_DAYS)):
            is_full[at] = cadence_of(self.monitor, self.calendar.predictions[: days[at] + 1]).is_daily
        return is_full

    def _weight_of_a_count(self, counts: Counts) -> Floats:
        """`tp`, `fp`, `fn` and `tn` are sums of weights. The other counts are of rows."""
        row_weight = counts.row_weight().max(axis=2)
        name = self._name
        return row_weight[..., CELLS.index(name)] if name in CELLS else np.ones(row_weight.shape[:-1])

    def _mistake(self, in_log_loss: float) -> float:
        """What one mistake adds to a metric that has no upper end."""
        costs = self.monitor.costs
        return (costs.dearest or 1.0) if costs and Needs.COSTS in self.metric.needs else in_log_loss

    def _range(self) -> tuple[float, float]:
        return self.metric.range_for(
            one_class=not self._averages or self.metric.is_mean_of_classes, probabilities=self.monitor.has_probabilities
        )

    def _bound(self, value: Floats, size: Floats, row_weight: Floats, sign: int, z: Floats) -> Floats:
        low, high = self._range()
        if self.metric.is_count:
            return row_weight * bounds.favourable_count(value / row_weight, sign, z)
        if not np.isfinite(low):  # nothing is known of the spread of scores that are no probabilities
            return value
        if not np.isfinite(high):
            mistake = self._mistake(USUAL_MISTAKE)
            return quotient(mistake * bounds.favourable_count(value * size / mistake, sign, z), size)
        if self.target.metric == "ece":
            bias = ECE_BIAS if sign < 0 else 0
            return value + sign * (z + bias) * MOST_DEVIATION / np.sqrt(np.maximum(size, 1))  # type: ignore[no-any-return]
        return low + (high - low) * bounds.favourable_share((value - low) / (high - low), size, sign, z)


def _for_units_judged(z: Floats, value: Floats) -> Floats:
    """Each as-of day's limit is the one for the number of units that it has a value for."""
    return np.broadcast_to(z[np.maximum(np.isfinite(value).sum(1, keepdims=True), 1) - 1], value.shape)
