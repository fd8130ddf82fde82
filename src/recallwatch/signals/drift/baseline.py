"""The reference as it is fitted: what to expect of a day at each stage of its labels' arrival."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

import numpy as np

from recallwatch.arrays import Floats, Integers, Mask, quotient
from recallwatch.config import Monitor
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import (
    ACTUAL_AXIS,
    DECISIONS,
    FLAGGED,
    SCORES,
    Counts,
    Units,
    logit,
    sigmoid,
)
from recallwatch.signals.drift.contrasts import CALIBRATION, Contrasts, Drift, Expected, contrasts
from recallwatch.signals.drift.curves import Curves, fit_curves
from recallwatch.signals.drift.days_at_ages import DayAtAge, DaysAtAges, in_parts, stacked
from recallwatch.signals.drift.label_ages import LabelAges, label_ages
from recallwatch.signals.drift.noise import Noise, fit_noise, usual_contrast, weighted_mean, winsorised
from recallwatch.signals.drift.threshold_moves import Rule, ThresholdMoves
from recallwatch.signals.drift.wander import memory_of
from recallwatch.signals.reference import Durations
from recallwatch.tallies.schema import BIN_MIDDLES, NEGATIVE, POSITIVE
from recallwatch.threads import in_threads

# A slice that the reference saw on fewer days, or on under a third of a short one, is compared with overall instead.
LEAST_SLICE_DAYS = 5
# A young stage is fitted on the newest days alone, since the pace of labels changes and each stage costs a pass.
YOUNG_STAGE_DAYS = 56
# Labels never arrive at quite the reference's pace. So the allowance for those to come may be off by this share.
PACE_ERROR = 0.15
BLIND_SPOT_PER_LEVEL = 0.1  # about how far a shift of one in the level moves the blind spot
_OF_DECISIONS = np.array([Drift.RECALL, Drift.PRECISION])
Arrays = TypeVar("Arrays")


@dataclass(frozen=True)
class Normal:
    """What is normal for each unit at one stage. The unit is each array's first axis, or its last but one in Noise."""

    counts: Floats  # [unit, actual, column], pooled over the days
    curves: Curves
    testable: Mask  # [unit, test]
    mean: Floats  # [unit, test]: the contrast of a healthy day
    mean_variance: Floats  # [unit, test]
    is_own: Mask  # [unit]; if not, all of this is overall's


@dataclass(frozen=True)
class Stage:
    age: int  # at which it begins
    is_mature: bool
    days: Integers
    labelled_share: float  # of their predictions
    thresholds: dict[Rule, float]  # the share of their predictions that each decided
    normal: Normal
    noise: Noise


@dataclass(frozen=True)
class Baseline:
    aged_days: DaysAtAges
    calendar: Calendar
    moves: ThresholdMoves
    known_on: int
    stages: list[Stage]  # the youngest first

    @property
    def units(self) -> Units:
        return self.aged_days.units

    @property
    def oldest(self) -> Stage:
        return self.stages[-1]

    def expected(self, stage: Stage, days: Integers) -> Expected:
        return self.moves.expected(days, stage.normal.curves, stage.normal.counts, stage.thresholds)

    def contrasts(self, stage: Stage, days: Integers, seen: list[DayAtAge]) -> Contrasts:
        """Of these days as they are `seen`, less what is usual for a healthy day of their weekday."""
        normal = stage.normal
        found = _contrasts(seen, normal.curves, self.expected(stage, days), self.units, normal.testable)
        usual = normal.mean + stage.noise.weekday_effect[self.calendar.weekday[days]]
        unforeseen = np.ix_(self.moves.unforeseen(days, stage.thresholds), np.arange(len(self.units)), _OF_DECISIONS)
        found.information[unforeseen] = found.size[unforeseen] = 0
        return found._replace(estimate=found.estimate - usual)


class _Sample(NamedTuple):
    """The days that a stage is fitted on, as they are `seen` at their `ages`."""

    age: int
    is_mature: bool
    days: Integers
    ages: Integers
    seen: list[DayAtAge]


class BaselineFitter:
    """Fits days with the labels that they had by `known_on`."""

    def __init__(
        self, monitor: Monitor, aged_days: DaysAtAges, calendar: Calendar, durations: Durations, known_on: int
    ) -> None:
        self.monitor, self.aged_days, self.calendar = monitor, aged_days, calendar
        self.durations, self.known_on, self.units = durations, known_on, aged_days.units

    def fit(self, days: Integers, *, only_oldest: bool = False) -> Baseline:
        days = days[-(self.aged_days.days_kept // 2) :]  # cuts a year short only for a great many units
        return self._fit(days, days[:0], np.zeros(len(self.units), bool), only_oldest=only_oldest)

    def fit_after_accept(self, days: Integers, former: Integers, kept: Mask) -> Baseline:
        """A few accepted days can show the new level, but not the noise. That comes from the `former` reference, which
        the `kept` units go on using altogether."""
        former = former[-(self.aged_days.days_kept // 2) :]
        return self._fit(days, former, kept, only_oldest=False)

    def _moves(self, days: Integers) -> ThresholdMoves:
        final = days[self.calendar.final_on[days] <= self.known_on]
        return ThresholdMoves(self.monitor, self.calendar, self.aged_days.cells, final if len(final) else days)

    def _fit(self, days: Integers, former: Integers, kept: Mask, *, only_oldest: bool) -> Baseline:
        moves = self._moves(np.union1d(former, days))
        plan = label_ages(self.calendar, days, self.known_on, self.durations.least_days)
        *young_ages, last_age = plan.ages[-1:].tolist() if only_oldest else plan.ages.tolist()

        def fitted(samples: tuple[_Sample, _Sample]) -> Stage:
            own, lent = samples
            if not lent.seen:
                return self._stage(own, moves, None)
            before = self._stage(lent, moves, None)
            after = self._stage(own, moves, before.noise)
            return replace(after, normal=_choose(kept, before.normal, after.normal))

        def samples(age: int) -> tuple[_Sample, _Sample]:
            return self._sample(days, age, plan), self._sample(former, age, plan)

        # The oldest stage may have as many days as the others together, so it has the threads to itself.
        stages = [*self.aged_days.side_by_side(fitted, map(samples, young_ages)), fitted(samples(last_age))]
        baseline = Baseline(self.aged_days, self.calendar, moves, self.known_on, stages)
        young = [_with_pace_error(stage, baseline.oldest) for stage in self._aligned(baseline)]
        return replace(baseline, stages=[*young, baseline.oldest])

    def _sample(self, days: Integers, age: int, plan: LabelAges) -> _Sample:
        last_age = int(plan.ages[-1])
        is_mature = plan.reach_maturity and age == last_age
        days = self._days_of_stage(days, age, last_age, is_mature)
        ages = self.known_on - days if is_mature else np.full(len(days), age)
        return _Sample(age, is_mature, days, ages, self.aged_days.of(days, ages))

    def _days_of_stage(self, days: Integers, age: int, last_age: int, is_mature: bool) -> Integers:
        if is_mature:
            return days[(days + age <= self.known_on) | (self.calendar.final_on[days] <= self.known_on)]
        old_enough = days[days + last_age <= self.known_on]
        if len(old_enough) < YOUNG_STAGE_DAYS:
            old_enough = days[days + age <= self.known_on]
        return old_enough[-YOUNG_STAGE_DAYS:]

    def _stage(self, sample: _Sample, moves: ThresholdMoves, noise: Noise | None) -> Stage:
        calendar, units = self.calendar, self.units
        age, is_mature, days, ages, seen = sample
        counts, logits, days_seen = _pooled(seen, units)
        curves = fit_curves(counts, logits, units.overall)
        testable = self._testable(counts.weight)
        thresholds, weekdays = moves.mix_of(days), calendar.weekday[days]
        daily = _contrasts(seen, curves, moves.expected(days, curves, counts.weight, thresholds), units, testable)

        is_own = (days_seen >= min(LEAST_SLICE_DAYS, max(len(days) / 3, 1))) | units.is_overall
        like = None if is_own.all() else np.where(is_own, np.arange(len(units)), units.overall)
        estimate, memory = winsorised(daily), memory_of(_traffic(seen, units))
        noise = noise or _of_units(fit_noise(daily, estimate, weekdays, memory), like, axis=-2)
        mean, mean_variance = usual_contrast(daily, estimate, weekdays, noise)
        normal = Normal(counts.weight, curves, testable & (mean_variance > 0), mean, mean_variance, is_own)
        normal = replace(_of_units(normal, like, axis=0), is_own=is_own)
        labelled_share = calendar.labelled(days, days + ages).sum() / calendar.predictions[days].sum()
        return Stage(age, is_mature, days, labelled_share, thresholds, normal, noise)

    def _testable(self, counts: Floats) -> Mask:
        """With one class only, as while a missing label may yet turn out positive, only recall can be compared."""
        units, testable = self.units, np.zeros((len(counts), len(Drift)), bool)
        has_probabilities = self.monitor.has_probabilities and bool(counts[..., SCORES].any())
        testable[:, Drift.RECALL] = True
        if self.aged_days.cells.is_by_amount:
            return testable
        if has_probabilities:
            testable[:, CALIBRATION] = (counts[..., SCORES].sum(-1) > 0).all(-1)[:, None]
        else:  # with probabilities, a fall in precision shows in calibration
            negatives = np.bincount(units.headline, counts[:, NEGATIVE, DECISIONS].sum(-1), len(units))
            testable[:, Drift.PRECISION] = negatives[units.headline] > 0
        return testable

    def _aligned(self, baseline: Baseline) -> Iterator[Stage]:
        """The young stages. Their few days may be of another season than the whole reference: final labels tell."""
        *young, oldest = baseline.stages
        for _, of_the_same_days in groupby(young, lambda stage: stage.days.tolist()):
            stages = list(of_the_same_days)
            shift = self._shift_of(stages[0].days, baseline) if oldest.is_mature else 0.0
            yield from (
                replace(stage, normal=replace(stage.normal, mean=stage.normal.mean - shift)) for stage in stages
            )

    def _shift_of(self, days: Integers, baseline: Baseline) -> Floats | float:
        """[unit, test]: the mean contrast of some of the oldest stage's days."""
        oldest = baseline.oldest
        if len(days) >= len(oldest.days) or days[-1] > oldest.days[-1]:
            return 0.0
        daily = baseline.contrasts(oldest, days, self.aged_days.of(days, self.known_on - days))
        return weighted_mean(daily.estimate, oldest.noise.weights(daily.information, daily.size))


def _with_pace_error(stage: Stage, oldest: Stage) -> Stage:
    """Widens a young stage's error, the more so the further its labels are from the final ones."""

    def summary(normal: Normal) -> Floats:
        labels, curves = normal.counts[..., DECISIONS].sum(-1), normal.curves
        level = logit(quotient(labels[:, POSITIVE], labels.sum(-1)))
        found = np.zeros_like(normal.mean)
        found[:, Drift.RECALL], found[:, Drift.PRECISION] = logit(curves.recall), logit(curves.precision)
        found[:, Drift.LEVEL], found[:, Drift.BLIND_SPOT] = level, BLIND_SPOT_PER_LEVEL * level
        found[:, Drift.SLOPE] = curves.slope
        return found

    error = PACE_ERROR * (summary(stage.normal) - summary(oldest.normal))
    return replace(stage, normal=replace(stage.normal, mean_variance=stage.normal.mean_variance + error**2))


def _pooled(seen: list[DayAtAge], units: Units) -> tuple[Counts, Floats, Integers]:
    """The days' total counts, the logit of each bin's mean score, and on how many days each unit's slice had labels."""
    weight, squared = np.zeros((2, *seen[0].counts.weight.shape))
    scores, days_seen = np.zeros(seen[0].logits.shape), np.zeros(len(units.headlines), int)
    is_weighted = any(one.counts.is_weighted for one in seen)
    for part in in_parts(seen):
        counts, logits = stacked(seen[part])
        weight += counts.weight.sum(0)
        if is_weighted:
            squared += counts.squared.sum(0)
        size = np.einsum("duac->duc", counts.weight)
        scores += np.einsum("dub,dub->ub", size[..., SCORES], sigmoid(logits))
        days_seen += (np.add.reduceat(np.einsum("duc->du", size), units.headlines, axis=1) > 0).sum(0)
    size = weight[..., SCORES].sum(ACTUAL_AXIS)
    logits = logit(np.where(size > 0, quotient(scores, size), BIN_MIDDLES))
    counts = Counts(weight, squared if is_weighted else weight)
    return counts, logits, days_seen[units.headlines.searchsorted(units.headline)]


def _traffic(seen: list[DayAtAge], units: Units) -> Floats:
    """[day, (positive, flagged, score)]: means over the labelled rows, overall or of the first of many classes."""
    unit = 1 if units.multiclass else 0
    counts = np.array([one.counts.weight[unit] for one in seen])  # [day, actual, column]
    size = counts.sum(ACTUAL_AXIS)
    sums = counts[:, POSITIVE, DECISIONS].sum(-1), size[:, FLAGGED], size[:, SCORES] @ BIN_MIDDLES
    return quotient(np.stack(sums, -1), size[:, DECISIONS].sum(-1, keepdims=True))


def _contrasts(seen: list[DayAtAge], curves: Curves, expected: Expected, units: Units, testable: Mask) -> Contrasts:
    def of_part(days: slice) -> Contrasts:
        part = Expected(expected.recall[days], expected.precision[days])
        return contrasts(*stacked(seen[days]), curves, part, units, testable)

    return Contrasts(*map(np.concatenate, zip(*in_threads(of_part, in_parts(seen)), strict=True)))


def _of_units(arrays: Arrays, units: Integers | None, axis: int) -> Arrays:
    """A dataclass of arrays, with these units, if any, in place of its own."""
    if units is None:
        return arrays
    held: Any = arrays
    if not is_dataclass(held):
        return held.take(units, axis) if np.ndim(held) else held  # type: ignore[no-any-return]
    return type(arrays)(*(_of_units(getattr(held, field.name), units, axis) for field in fields(held)))


def _choose(where: Mask, chosen: Arrays, other: Arrays) -> Arrays:
    """Of two dataclasses of arrays [unit, ...], the first's values where the mask holds and the second's elsewhere."""
    held: Any = chosen
    if not is_dataclass(held):
        return np.where(where.reshape(-1, *[1] * (held.ndim - 1)), held, other)  # type: ignore[call-overload,no-any-return]
    return type(chosen)(*(_choose(where, getattr(held, f.name), getattr(other, f.name)) for f in fields(held)))
