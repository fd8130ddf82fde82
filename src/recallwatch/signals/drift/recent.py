"""The recent days as they look on an as-of day, and sums over their trailing spans."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from recallwatch.arrays import Floats, Integers, Mask, quotient
from recallwatch.signals.drift.baseline import Baseline, Stage
from recallwatch.signals.drift.contrasts import Drift, by_test
from recallwatch.signals.drift.days_at_ages import DayAtAge
from recallwatch.signals.drift.spans import Spans
from recallwatch.signals.drift.wander import wander_of_mean
from recallwatch.signals.reference import Durations

# Each test's error that no amount of data averages away. It makes shifts under about four times this size quiet.
TOLERANCE = by_test(recall=0.035, level=0.03, slope=0.02, blind_spot=0.004, precision=0.04)
# Wander is estimated from runs of days, so it has this share of the degrees of freedom that the day's variance has.
WANDER_FREEDOM = 0.25
# Every real model wanders over months, often by too little for a year of days to prove it. So at least this share of a
# day's variance is taken to be wander of the slowest kind. It hardly touches a span of a few days.
# Overall is spared it where its traffic has no hint of memory: such a model has no weather or seasons to wander with.
LEAST_SLOW_WANDER = by_test(recall=0.03, level=0.05, slope=0.03, blind_spot=0.03, precision=0.02)
# A day's shock has the tails of a Student's t with this many degrees of freedom. Each further day adds as many.
SHOCK_FREEDOM = 6
# A young day with under this share of the labels usual at its age, beyond chance, is not like the reference's.
LEAST_PROGRESS, PROGRESS_DEVIATIONS = 0.7, 3
# Labels may come sooner than the reference's did, so a day with this share of them is mature. A day of fewer rows
# can be whole by chance, and is then no fair sample of days.
WHOLE_SHARE, WHOLE_LEAST_ROWS = 0.99, 100
SPANS_PER_DOUBLING = 2
_NO_WEIGHT = 1e-9
_MOST_DAYS_PLANNED, _UNIT_DAYS_PLANNED = 32, 4000  # as-of days whose new evidence is worked out in one go
NOT_YET = -1  # the stage of a day that has no evidence


class Term(IntEnum):
    """What each day adds to a span."""

    WEIGHT = 0
    WEIGHTED_CONTRAST = 1
    WEIGHTED_REFERENCE_ERROR = 2
    THIRD_CUMULANT = 3  # of the weighted contrast
    INFORMATION = 4
    DAYS = 5


@dataclass(frozen=True)
class SeenDay:
    day: int
    stage: Stage
    aged: DayAtAge
    terms: Floats  # [term, unit, test]
    sampling_skew: Floats  # [unit, test]: what independent rows alone give its contrast


def see(baseline: Baseline, stage: Stage, days: Integers, aged_days: list[DayAtAge]) -> list[SeenDay]:
    """These days at their ages, against one stage of the reference."""
    estimate, information, step, size = baseline.contrasts(stage, days, aged_days)
    weights = stage.noise.weights(information, size)
    # Bursts are taken to have geometric sizes, which gives the sampling part the skew of a negative binomial.
    dispersion = np.maximum(stage.noise.dispersion, 1)
    cubed_sd = weights * np.sqrt(weights)
    of_rows = quotient(step, information) * cubed_sd**2
    # Shocks may be more skewed still. Where traffic persists they are capped instead, and the limits are raised.
    of_shocks = (1 - stage.noise.persistence) * stage.noise.skew * cubed_sd
    third_cumulant = np.maximum(of_rows * dispersion * (2 * dispersion - 1), of_shocks)
    error = np.sqrt(stage.normal.mean_variance)
    terms = np.stack([weights, weights * estimate, weights * error, third_cumulant, information, weights > 0], axis=1)
    each = zip(days.tolist(), aged_days, terms, quotient(of_rows, cubed_sd), strict=True)
    return [SeenDay(day, stage, aged, own, skew) for day, aged, own, skew in each]


class RecentDays:
    """A cache and nothing more: after `advance(today)` it holds the same whichever days it was shown before."""

    def __init__(self, baseline: Baseline, durations: Durations, extra_variance: Floats) -> None:
        """`extra_variance` [unit, test] is what the comparison with this baseline allows beyond the tolerance."""
        self.baseline, self.calendar, self.units, self.durations = (
            baseline,
            baseline.calendar,
            baseline.units,
            durations,
        )
        self._ages = np.array([stage.age for stage in baseline.stages])
        self.horizon = int(durations.longest_span + self._ages[-1] - self._ages[0])
        batches = -(-self.horizon // durations.cadence.days)
        steps = np.geomspace(1, batches, round(SPANS_PER_DOUBLING * np.log2(batches)) + 1)
        self.lengths = np.minimum(np.unique(steps.round().astype(int)) * durations.cadence.days, self.horizon)
        self._mature_on, self._newest = self._schedule()

        # While few days are final, a younger stage has more of them to learn the wander from.
        self.fullest_stage = max(reversed(baseline.stages), key=lambda stage: len(stage.days))
        # A day is compared with the reference only if the same kinds of row have labels.
        self._is_unlike = self.calendar.gap != self.calendar.usual_gap(self.fullest_stage.days)
        fullest = self.fullest_stage.noise
        self.wander = np.maximum(fullest.wander, baseline.oldest.noise.wander)
        self._steadiness = (self.units.is_overall * (1 - fullest.hint_of_memory))[:, None]
        least_wander = (1 - self._steadiness) * LEAST_SLOW_WANDER
        self.wander[-1] = np.maximum(self.wander[-1], quotient(least_wander, fullest.day_weight))
        in_batches = np.maximum(np.arange(self.horizon + 1) // durations.cadence.days, 1)
        self._wander_by_length = wander_of_mean(self.wander, in_batches)
        self._degrees_of_freedom = fullest.degrees_of_freedom
        self._fixed_variance = TOLERANCE**2 + extra_variance

        self.today = self.last = -1  # the as-of day, and the newest day with evidence
        self._seen: dict[int, SeenDay] = {}
        self._unusable: set[int] = set()
        self._planned: dict[int, list[SeenDay]] = {}  # by the as-of day from which they look so
        # The usable days' terms summed up to day d are in row d % (horizon + 1), so a span costs one subtraction.
        self._totals = np.zeros((self.horizon + 1, len(Term), len(self.units), len(Drift)))

    def _schedule(self) -> tuple[Integers, Integers]:
        """When each day reaches the last stage, and for each as-of day the newest day that has evidence."""
        calendar, days = self.calendar, np.arange(self.calendar.size)
        if not calendar.timed:
            mature_on = judged_on = calendar.final_on
        else:
            mature_on = days + self._ages[-1]
            if self.baseline.oldest.is_mature and self._ages[-1]:
                whole_on = calendar.first_reaching(WHOLE_SHARE * calendar.predictions)
                is_large = calendar.predictions >= WHOLE_LEAST_ROWS
                mature_on = np.minimum(mature_on, np.where(is_large, whole_on, np.maximum(whole_on, calendar.final_on)))
            judged_on = np.minimum(days + self._ages[0], mature_on)
        newest = np.full(calendar.size + 1, -1)
        np.maximum.at(newest, np.minimum(np.maximum(judged_on, calendar.first_labelled_on), calendar.size), days)
        return mature_on, np.maximum.accumulate(newest)

    def advance(self, today: int) -> None:
        if today == self.today:
            return
        if today not in self._planned:
            self._plan(today)
        changed = [seen for as_of in range(self.today + 1, today + 1) for seen in self._planned.pop(as_of, ())]
        stale = self.last + 1
        self.today, self.last = today, int(self._newest[today])
        first = self.last - self.horizon + 1
        self._seen = {day: seen for day, seen in self._seen.items() if day >= first}
        self._seen |= {seen.day: seen for seen in changed if seen.day >= first}
        unusable = {day for day in self.calendar.failures(today) if day >= first} | self._behind(today)
        unusable |= {day for day in self._seen if self._is_unlike[day]}
        stale = min([stale, *(seen.day for seen in changed), *(unusable ^ self._unusable)])
        self._unusable, rows = unusable, self.horizon + 1
        for day in range(max(stale, first, 0), self.last + 1):
            is_usable = day in self._seen and day not in unusable
            np.add(
                self._totals[(day - 1) % rows], self._seen[day].terms if is_usable else 0, out=self._totals[day % rows]
            )

    def _plan(self, today: int) -> None:
        """Works out every change that the next few as-of days bring to the days within the horizon."""
        calendar, stages, aged_days = self.calendar, self.baseline.stages, self.baseline.aged_days
        ahead = int(np.clip(_UNIT_DAYS_PLANNED // len(self.units), 1, _MOST_DAYS_PLANNED))
        as_of = np.arange(today, min(today + ahead, calendar.size))
        days = np.arange(max(self._newest[today] - self.horizon + 1, 0), self._newest[as_of[-1]] + 1)
        days = days[calendar.predictions[days] > 0]
        stage, age = self._looks(days, as_of[:, None])
        shown_before = self.today >= 0 and not self._planned
        before = self._looks(days, np.array([[self.today]])) if shown_before else np.full((2, 1, len(days)), NOT_YET)
        is_new = (np.diff(stage, axis=0, prepend=before[0]) != 0) | (np.diff(age, axis=0, prepend=before[1]) != 0)

        changes = {number: np.nonzero(is_new & (stage == number)) for number in np.unique(stage[is_new & (stage >= 0)])}
        looks = (
            (stages[number], days[columns], aged_days.of(days[columns], age[rows, columns]))
            for number, (rows, columns) in changes.items()
        )
        each = aged_days.side_by_side if len(changes) > 1 else map  # a lone stage shares its days among the threads
        by_stage = each(lambda look: see(self.baseline, *look), looks)
        self._planned = {day: [] for day in as_of.tolist()}
        for (rows, _), seen_days in zip(changes.values(), by_stage, strict=True):
            for row, seen in zip(rows.tolist(), seen_days, strict=True):
                self._planned[today + row].append(seen)

    def _looks(self, days: Integers, as_of: Integers) -> tuple[Integers, Integers]:
        """[as-of day, day]: each day's stage, and the age at which it is seen.

        A young day is seen as it was when its stage began, as the reference's days are. A mature one has
        all its labels.
        """
        last = len(self._ages) - 1
        stage = np.minimum(self._ages.searchsorted(as_of - days, "right") - 1, last - 1)
        stage = np.where(self._mature_on[days] <= as_of, last, stage)
        stage = np.where(days <= self._newest[as_of], stage, NOT_YET)
        is_mature = (stage == last) & self.baseline.oldest.is_mature
        return stage, np.where(is_mature, self.calendar.newest_label_age(days, as_of), self._ages[stage])

    def _behind(self, today: int) -> set[int]:
        """The young days that are far short of their labels."""
        if len(self._ages) == 1 and self.baseline.oldest.is_mature:
            return set()
        young = [seen for seen in self._seen.values() if not seen.stage.is_mature]
        days = np.array([seen.day for seen in young], int)
        usual = self.calendar.predictions[days] * [seen.stage.labelled_share for seen in young]
        least = LEAST_PROGRESS * usual - PROGRESS_DEVIATIONS * np.sqrt(usual)
        return set(days[self.calendar.labelled(days, today) < least].tolist())

    def since(self, first: int) -> list[SeenDay]:
        """The usable days from `first` on, in order."""
        return [self._seen[day] for day in sorted(self._seen) if day >= first and day not in self._unusable]

    def oldest_within(self, newest_first: list[SeenDay], lengths: Integers) -> Integers:
        """The position among these days of the oldest that each trailing span holds."""
        ages = self.last - np.array([seen.day for seen in newest_first])
        found: Integers = np.maximum(ages.searchsorted(lengths) - 1, 0)
        return found

    def span(self, first: int, units: Integers | slice = np.s_[:], last: Integers | None = None) -> Spans:
        """From `first` to the newest day, or to each of `last`."""
        return self.spans(np.array([self.horizon]), first, units, last)

    def spans(
        self, lengths: Integers, since: int, units: Integers | slice = np.s_[:], last: Integers | None = None
    ) -> Spans:
        """The spans that end on the newest day, or each on its `last`, cut short at `since` and at the horizon."""
        forgotten = max(self.last - self.horizon, -1)
        ends = np.array([self.last]) if last is None else np.maximum(last, forgotten)
        before = np.minimum(np.maximum(ends - lengths, max(since - 1, forgotten)), ends)
        totals, rows = self._totals[:, :, units], self.horizon + 1
        sums = (totals[ends % rows] - totals[before % rows]).swapaxes(0, 1)
        weight = np.maximum(sums[Term.WEIGHT], _NO_WEIGHT)
        wander = self._wander_by_length[:, units][ends - before]
        # Satterthwaite's approximation, for a variance that is the sum of two estimates.
        wander_share = wander * weight / (1 + wander * weight)
        uncertainty = (1 - wander_share) ** 2 + wander_share**2 / WANDER_FREEDOM
        shock_share = np.maximum(1 - quotient(weight, sums[Term.INFORMATION]), 0)
        heavy_tail = shock_share**2 / (SHOCK_FREEDOM * np.maximum(sums[Term.DAYS], 1)) * self.durations.cadence.is_daily
        reference_variance = (sums[Term.WEIGHTED_REFERENCE_ERROR] / weight) ** 2
        # With no wander to allow for, the tolerance need only be the least error, and not an addition to it.
        spared = (
            self._steadiness[units] * np.minimum(1 / weight + reference_variance, TOLERANCE**2) * (sums[Term.DAYS] > 0)
        )
        return Spans(
            shift=sums[Term.WEIGHTED_CONTRAST] / weight,
            weight=weight,
            wander=wander,
            reference_variance=reference_variance + self._fixed_variance[units] - spared,
            step=sums[Term.THIRD_CUMULANT] / weight**2 * (1 - wander_share),
            degrees_of_freedom=1 / (np.maximum(uncertainty, 1) / self._degrees_of_freedom[units] + heavy_tail),
            information=sums[Term.INFORMATION],
            days=sums[Term.DAYS],
        )

    def is_young(self, first: int) -> bool:
        """Whether labels are still due for any day from `first` on."""
        return any(not seen.stage.is_mature for seen in self.since(first))

    def testable(self) -> Mask:
        testable: Mask = np.any([stage.normal.testable for stage in self.baseline.stages], axis=0)
        return testable
