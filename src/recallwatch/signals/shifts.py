"""Shifts in what can be seen without labels, against a baseline that follows the traffic.

A *step* is a day, or one of a weekly or monthly model's batches. Three comparisons are made at each step:

- the day with the same weekday of the four weeks before it, or the batch with the four before it;
- the last week with the four weeks before it;
- the last four weeks with the range of such spans in the first year, which finds a slow change.

The standard error of the first two is measured on the same comparison over the past year. So it includes whatever
the traffic does by itself: bursts, wander and seasons. It is never less than sampling alone would give.

Those comparisons begin in the third week, so for a while there are few of them. In the first eight weeks a day is
instead compared with all the days before it, whatever their weekday, wherever that makes the sharper test.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtrit

from recallwatch.arrays import Floats, Integers, Mask, quotient
from recallwatch.history.cadence import STRAY_SHARE, Cadence
from recallwatch.metrics.windows import delayed, trailing_array_sums
from recallwatch.signals.calendar import WEEK, YEAR, Calendar
from recallwatch.signals.traffic import LEAST_SLICE_ROWS, LEAST_SLICE_SHARE, Measure, Sums, Traffic

BASELINE_CYCLES, LEAST_BASELINE_CYCLES = 4, 2  # a cycle is a week of days, or one batch
LEAST_COMPARISONS = 4  # from which a standard error is measured
# The mean absolute deviation is inflated less than the variance by a past fault. This makes it a normal's deviation.
MEAN_DEVIATION_TO_SD = np.sqrt(np.pi / 2)
# A week's standard error is at least what its days' imply. Until it has been measured over twelve weeks, that allows
# for one day's level carrying over to the next at a correlation of 0.4, which doubles the variance.
WEEK_INFLATION, SETTLED_COMPARISONS = 2.0, 12 * WEEK
COMPARISONS_PER_FREEDOM = 2  # neighbouring comparisons share their baseline, so they are not independent
# A young monitor's baseline and noise leave out the latest steps, which a shift that has lasted is already in.
# Its comparisons share little, but a mean deviation tells less than a variance.
YOUNG_STEPS, YOUNG_GAP, YOUNG_COMPARISONS_PER_FREEDOM = 56, 3, 1.2
SLOW_GAP = 0.25  # of a year: a slow change is measured against spans at least this much earlier
# A shift has lasted when half of it shows on the newest day and on others: for a day's shift on two of the last four,
# which reaches over a weekend, and for a week's on three of the seven, and for a slow one on ten of the 28.
LASTING_SHARE, LASTING_DAYS = 0.5, {1: (2, 4), WEEK: (3, WEEK), BASELINE_CYCLES * WEEK: (10, BASELINE_CYCLES * WEEK)}
CELLS_AT_ONCE = 200_000  # steps times units

LeastShift = Callable[[Floats], Floats]  # from the usual value to the least shift that matters


@dataclass(frozen=True)
class Shift:
    measure: Measure
    column: int  # of the traffic's units
    since: int  # the first day that `now` describes
    onset: int  # the first step of late that shows it
    is_slow: bool
    before: float
    now: float
    level: float  # the usual value over all weekdays
    tail: float  # the one-sided probability of so large a shift
    standard_errors: float
    rows: float  # in the recent span
    has_lasted: bool  # it is more than one odd day
    recent: Integers  # the steps compared
    baseline: Integers


class Span(NamedTuple):
    """Sums over some steps."""

    sums: Sums
    days: Floats  # that count, to broadcast against the sums

    def value(self, measure: Measure) -> Floats:
        return measure.value(self.sums, self.days)


class Steps:
    """The traffic as a sequence of steps. Holidays and days that failed quality or have no rows count for nothing."""

    def __init__(self, calendar: Calendar, traffic: Traffic, cadence: Cadence, is_holiday: Mask) -> None:
        self.traffic = traffic
        counts = (calendar.predictions > 0) & calendar.passed_on_the_day()
        if cadence.is_daily:
            self.cycle, self.day, counts = WEEK, np.arange(calendar.size), counts & ~is_holiday
        else:
            large = pl.Series(calendar.predictions).rolling_max(cadence.span(2), min_samples=1).to_numpy()
            self.cycle, self.day = 1, np.flatnonzero(counts & (calendar.predictions >= STRAY_SHARE * large))
        self.counts: Floats = counts[self.day].astype(float)
        self.year = max(YEAR // cadence.days, 3 * BASELINE_CYCLES)

    def on(self, day: int) -> int | None:
        """The step that a day is, if it counts."""
        step = self.until(day)
        return step if step >= 0 and self.day[step] == day and self.counts[step] else None

    def until(self, day: int) -> int:
        return int(self.day.searchsorted(day, "right")) - 1

    def last(self, n_steps: int, step: int) -> Integers:
        return np.arange(max(step - n_steps + 1, 0), step + 1)

    def each(self, steps: Integers, columns: Integers) -> Span:
        """[step, column]"""
        counts = self.counts[steps, None]
        return Span(self.traffic.sums.at(*np.ix_(self.day[steps], columns)).apply(lambda sums: sums * counts), counts)

    def total(self, steps: Integers, column: int) -> Span:
        each = self.each(steps, np.array([column]))
        return Span(each.sums.apply(np.sum), each.days.sum())


def find_shifts(
    steps: Steps,
    columns: Integers,
    least: Mapping[Measure, LeastShift],
    tail: float,
    first_step: int,
    early: range,
) -> dict[int, list[Shift]]:
    """By step, from `first_step` on: the shifts of at least their measure's `least` size and at most this `tail`.

    Slow changes are measured against the `early` steps.
    """
    found = defaultdict(list)
    lead_in = steps.year + 2 * (BASELINE_CYCLES + 1) * steps.cycle
    needed = np.arange(max(first_step - lead_in, 0), len(steps.day))
    width = max(CELLS_AT_ONCE // max(len(needed), 1), 1)
    for start in range(0, len(columns) if len(needed) else 0, width):
        comparisons = _Comparisons(steps, needed, columns[start : start + width], early)
        for measure, least_shift in least.items():
            for step, shift in comparisons.shifts(measure, least_shift, tail):
                if step >= first_step:
                    found[step].append(shift)
    return found


@dataclass(frozen=True)
class _Comparison:
    """Of one length of span. Arrays are [step, column]."""

    length: int
    before: Floats
    now: Floats
    rows: Floats
    error: Floats  # the standard error of their difference
    typical_error: Floats  # as measured over the past year, for a span with the usual rows
    freedom: Floats  # of Student's t
    valid: Mask


class _Comparisons:
    """Arrays are [step, column], for consecutive steps."""

    def __init__(self, steps: Steps, numbers: Integers, columns: Integers, early: range) -> None:
        self.steps, self.numbers, self.columns = steps, numbers, columns
        cycle, each = steps.cycle, steps.each(numbers, columns)
        self.each, self.week = each, _trailing(each, cycle)
        self.month = _trailing(each, BASELINE_CYCLES * cycle)
        self.earlier_month = _earlier(self.month, [cycle])
        self.same_weekday = _earlier(each, [cycle * back for back in range(1, BASELINE_CYCLES + 1)])
        self.early = np.arange(early.start, min(early.stop, len(steps.day)))
        self.early_months = _trailing(steps.each(self.early, columns), BASELINE_CYCLES * cycle)
        overall = _earlier(_trailing(steps.each(numbers, np.array([0])), BASELINE_CYCLES * cycle), [cycle]).sums.rows
        rows = np.maximum(self.earlier_month.sums.rows, self.week.sums.rows)
        is_slice = np.array([steps.traffic.units[column].segment is not None for column in columns])
        is_large = ~is_slice | (rows >= np.maximum(LEAST_SLICE_SHARE * overall, LEAST_SLICE_ROWS))
        # A slice that is new has no baseline, and the comparisons from before it say nothing of its noise.
        has_baseline = (self.same_weekday.days >= LEAST_BASELINE_CYCLES) & (self.earlier_month.sums.rows > 0)
        self.counts = is_large & (each.days > 0)
        self.is_judged = self.counts & has_baseline

    def shifts(self, measure: Measure, least: LeastShift, most_tail: float) -> Iterator[tuple[int, Shift]]:
        """With the step of each."""
        cycle, level = self.steps.cycle, self.earlier_month.value(measure)
        comparisons = self._compare(measure, most_tail)
        single = comparisons[0]
        for found in comparisons:
            size, is_slow = np.abs(found.now - found.before), found.length > cycle
            rows, columns = np.nonzero(found.valid & (size > 0) & (size >= least(found.before)))
            with np.errstate(divide="ignore"):  # where nothing has ever varied, any shift is certain
                standard_errors = size[rows, columns] / found.error[rows, columns]
            tails = stdtr(found.freedom[rows, columns], -standard_errors)
            for at in np.flatnonzero(tails <= most_tail):
                cell, step = (rows[at], columns[at]), int(self.numbers[rows[at]])
                recent = self.steps.last(found.length, step)
                baseline = self.steps.last(BASELINE_CYCLES * cycle, step - cycle)
                days = slice(max(rows[at] + 1 - BASELINE_CYCLES * cycle, 0), rows[at] + 1), columns[at]
                moves = single.now[days] - (found.before[cell] if is_slow else single.before[days])
                shares = single.valid[days] * moves / (found.now[cell] - found.before[cell])
                needed, among = LASTING_DAYS[found.length] if cycle > 1 else (1, found.length)
                showing = self.steps.last(among, step)[shares[-among:] >= LASTING_SHARE]
                onset = int(min(showing, default=step))
                shift = Shift(
                    measure=measure,
                    column=int(self.columns[columns[at]]),
                    since=int(self.steps.day[onset if found.length == 1 else recent[0]]),
                    onset=onset,
                    is_slow=is_slow,
                    before=float(found.before[cell]),
                    now=float(found.now[cell]),
                    level=float((found.before if is_slow else level)[cell]),
                    tail=float(tails[at]),
                    standard_errors=float(standard_errors[at]),
                    has_lasted=step in showing and len(showing) >= needed,
                    rows=float(found.rows[cell]),
                    recent=recent,
                    baseline=baseline[::-cycle] if found.length == 1 else baseline,
                )
                yield step, shift

    def _compare(self, measure: Measure, tail: float) -> list[_Comparison]:
        cycle = self.steps.cycle
        last = self._against(measure, self.each, self.same_weekday, 1)
        found = [self._sharper_while_young(measure, last, tail)]
        if cycle > 1:
            week = self._against(measure, self.week, self.earlier_month, cycle)
            inflation = np.where(week.freedom < SETTLED_COMPARISONS / COMPARISONS_PER_FREEDOM, WEEK_INFLATION, 1)
            implied = last.typical_error * np.sqrt(inflation / np.maximum(self.week.days, 1))
            valid = week.valid | (last.valid & (measure.size(self.week.sums) > 0))
            found.append(
                last := replace(week, error=np.maximum(week.error, implied), freedom=last.freedom, valid=valid)
            )
        now = self.month.value(measure)
        nearest, has_range = self._nearest_early_value(measure, now)
        # Four weeks are no noisier than one, however much of that noise is shared among them.
        slow = replace(
            last,
            length=BASELINE_CYCLES * cycle,
            before=nearest,
            now=now,
            rows=self.month.sums.rows,
            valid=last.valid & has_range,
        )
        return [*found, slow]

    def _sharper_while_young(self, measure: Measure, usual: _Comparison, tail: float) -> _Comparison:
        """The choice is by the least shift that each could find, so it does not depend on the day that is judged."""
        if self.numbers[0] >= YOUNG_STEPS:
            return usual
        every_day = _earlier(self.month, [YOUNG_GAP])
        young = self._against(measure, self.each, every_day, YOUNG_GAP, self.counts, YOUNG_COMPARISONS_PER_FREEDOM)
        is_taken = young.valid & self.is_judged & (self.numbers < YOUNG_STEPS)[:, None]
        both = is_taken & usual.valid
        own, other = (each.error[both] * -stdtrit(each.freedom[both], tail) for each in (young, usual))
        is_taken[both] = own < other
        names = [field.name for field in fields(usual) if field.name != "length"]
        chosen = {name: np.where(is_taken, getattr(young, name), getattr(usual, name)) for name in names}
        return _Comparison(length=usual.length, **chosen)

    def _against(
        self,
        measure: Measure,
        recent: Span,
        baseline: Span,
        length: int,
        among: Mask | None = None,
        per_freedom: float = COMPARISONS_PER_FREEDOM,
    ) -> _Comparison:
        size, usual_size = (measure.size(span.sums) for span in (recent, baseline))
        valid = (self.is_judged if among is None else among) & (size > 0) & (usual_size > 0)
        before, now = baseline.value(measure), recent.value(measure)
        # A span with fewer rows than usual is noisier, as the root of their ratio.
        widening = np.sqrt(np.maximum(quotient(usual_size * quotient(recent.days, baseline.days), size), 1))
        sums = trailing_array_sums([valid * np.abs(now - before) / widening, valid.astype(float)], self.steps.year)
        # The comparisons that overlap this one are left out, since a shift that has just begun is in them too.
        deviations, compared = (delayed(values, length) for values in sums)
        typical = MEAN_DEVIATION_TO_SD * quotient(deviations, compared)
        error = np.maximum(typical * widening, np.sqrt(measure.sampling_variance(recent.sums, baseline.sums)))
        valid &= compared >= LEAST_COMPARISONS
        return _Comparison(length, before, now, recent.sums.rows, error, typical, compared / per_freedom, valid)

    def _nearest_early_value(self, measure: Measure, now: Floats) -> tuple[Floats, Mask]:
        """The value in the range of the early four-week spans that is nearest to `now`, and where there is a range."""
        months, length = self.early_months, BASELINE_CYCLES * self.steps.cycle
        is_full = (np.arange(len(self.early)) >= length - 1)[:, None] & (months.sums.rows >= LEAST_SLICE_ROWS)
        values = np.where(is_full & (measure.size(months.sums) > 0), months.value(measure), np.nan)
        values = np.concatenate([np.full((1, len(self.columns)), np.nan), values])
        known = self.early.searchsorted(self.numbers - max(int(SLOW_GAP * self.steps.year), length), "right")
        lowest, highest = (extreme.accumulate(values)[known] for extreme in (np.fmin, np.fmax))
        has_range = ~np.isnan(lowest)
        return np.where(has_range, now.clip(lowest, highest), now), has_range


def _trailing(span: Span, length: int) -> Span:
    *sums, days = trailing_array_sums([*span.sums, np.broadcast_to(span.days, span.sums.rows.shape)], length)
    return Span(Sums(*sums), days)


def _earlier(span: Span, delays: list[int]) -> Span:
    """The sum of the spans that many steps earlier."""

    def summed(values: Floats) -> Floats:
        total: Floats = np.sum([delayed(values, delay) for delay in delays], axis=0)
        return total

    return Span(span.sums.apply(summed), summed(span.days))
