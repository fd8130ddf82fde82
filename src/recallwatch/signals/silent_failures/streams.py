"""Whether a run of empty days is more than chance and habit would explain.

Each empty day gets the probability of being so empty under a negative binomial for its weekday, or the share of such
days in the past year if that is greater. A gap is reported when the product over its days is small enough.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from recallwatch.arrays import Floats, Integers, Mask, quotient
from recallwatch.signals.calendar import WEEK, YEAR

HISTORY_DAYS = YEAR
SETTLED_DAYS, SETTLED_BATCH_DAYS = 14, 3  # with fewer days behind it, a stream may yet turn out to be patchy
DAY_OFF_SHARE = 0.75  # a weekday that is empty this often is a day off, and says nothing
# Real counts have a longer low tail than the negative binomial's, so the measured overdispersion is tripled.
TAIL_MARGIN = 3
LEAST_OVERDISPERSION = 1e-3  # next to Poisson
UNSEEN_WEEKDAY_CHANCE = 0.5  # that a weekday which has not yet occurred is a day off
# The chance that an empty spell goes on starts from a prior, the root of the empty share, worth this many days.
PRIOR_SPELL_DAYS = 2
# However patchy a stream, as with labels that come monthly, this many times its longest spell plus a week is too long.
OVERDUE_SPELLS = 3


@dataclass(frozen=True)
class Gap:
    first: int
    expected: float  # over the whole gap


@dataclass(frozen=True)
class Habits:
    """What a stream did on its normal days. Arrays are [weekday]."""

    least_chance: float  # of an empty day, while there are too few days to rule one out
    days: Integers
    empty_days: Integers
    is_day_off: Mask
    rate: Floats  # count per unit of exposure
    overdispersion: float  # variance = mean + overdispersion * mean ** 2
    was_empty: Mask  # [working day], in date order

    @property
    def longest_spell(self) -> int:
        flowing = np.flatnonzero(np.concatenate([[True], ~self.was_empty, [True]]))
        return int(np.diff(flowing).max()) - 1

    def chances_of_empty(self, weekdays: Integers) -> Floats:
        """For each day of a run with these weekdays, how often such a day was empty, given the run so far."""
        empty, share = self.was_empty, float(self.was_empty.mean())
        by_weekday = np.where(self.days > 0, self.empty_days / (self.days + 1), UNSEEN_WEEKDAY_CHANCE)
        chances: Floats = np.maximum(by_weekday[weekdays], max(share, self.least_chance))
        if share:  # empty days come in spells, and the longer a spell has lasted the likelier it is to go on
            lasted = np.arange(len(weekdays) - 1)
            continued = (empty[1:] & empty[:-1]).sum() + PRIOR_SPELL_DAYS * np.sqrt(share) + lasted
            chances[1:] = np.maximum(chances[1:], continued / (empty.sum() + PRIOR_SPELL_DAYS + lasted))
        return chances


class Stream:
    """Daily counts of something that should keep coming, in proportion to an exposure.

    A day with no exposure is passed over. A day is empty at up to `trickle` times its exposure.
    """

    def __init__(
        self,
        counts: Floats | Integers,
        exposure: Floats | Integers,
        weekday: Integers,
        trickle: float = 0.0,
        settled_days: int = SETTLED_DAYS,
    ) -> None:
        self.counts: Floats = counts.astype(float)
        self.exposure: Floats = exposure.astype(float)
        self.weekday, self.trickle, self.settled_days = weekday, trickle, settled_days
        self.empty = (exposure > 0) & (counts <= trickle * exposure)
        self.flowing = (exposure > 0) & ~self.empty
        self._last_flowing = np.maximum.accumulate(np.where(self.flowing, np.arange(len(counts)), -1))

    def of_batches(self) -> "Stream":
        """The same counts for a weekly or monthly model. Its days are few, and their weekdays say nothing."""
        return Stream(self.counts, self.exposure, np.zeros_like(self.weekday), self.trickle, SETTLED_BATCH_DAYS)

    def shortfall(self) -> Floats:
        """[day]: the count that the gap ending there would have had, at the mean rate before it."""
        seen, exposed, before = self.counts.cumsum(), self.exposure.cumsum(), self._last_flowing
        missed = quotient(seen[before], exposed[before]) * (exposed - exposed[before])
        return np.where(self.empty & (before >= 0), missed, 0.0)

    def normal_days_before(self, day: int, normal: Mask) -> Integers:
        start = max(day - HISTORY_DAYS, 0)
        return start + np.flatnonzero(normal[start:day] & (self.exposure[start:day] > 0))

    def gap(
        self, today: int, normal: Mask, chance: float, least_days: int = 1, excused: Mask | None = None
    ) -> Gap | None:
        """The gap that ends today, if the `normal` days before it give it less than this chance."""
        first = self._last_flowing[today] + 1
        past = self.normal_days_before(first, normal)
        if not len(past):
            return None
        habits = self.habits(past)
        run = first + np.flatnonzero(self.empty[first : today + 1])
        run = run[~habits.is_day_off[self.weekday[run]]]
        if excused is not None:
            run = run[~excused[run]]
        if not len(run) or today - run[0] + 1 < least_days:
            return None
        expected = habits.rate[self.weekday[run]] * self.exposure[run]
        by_chance = negative_binomial_cdf(self.trickle * self.exposure[run], expected, habits.overdispersion)
        chances = np.maximum(by_chance, habits.chances_of_empty(self.weekday[run]))
        is_unlikely = len(run) > habits.longest_spell and chances.prod() < chance
        is_overdue = (
            len(past) >= 2 * SETTLED_DAYS
            and len(run) > OVERDUE_SPELLS * habits.longest_spell + WEEK
            and np.exp(-expected.sum()) < chance**2  # a Poisson count, with a wide margin
        )
        return Gap(int(run[0]), float(expected.sum())) if is_unlikely or is_overdue else None

    def habits(self, past: Integers) -> Habits:
        weekday, counts, exposure, empty = self.weekday[past], self.counts[past], self.exposure[past], self.empty[past]
        days, empty_days = np.bincount(weekday, minlength=WEEK), np.bincount(weekday[empty], minlength=WEEK)
        is_day_off = empty_days >= DAY_OFF_SHARE * days
        if len(past) < WEEK:  # too soon to say so of a weekday that has not occurred
            is_day_off &= days > 0
        if is_day_off[weekday].all():  # then the stream is sparse, and has no working week
            is_day_off[:] = False
        working = ~is_day_off[weekday]
        by_weekday = quotient(np.bincount(weekday, counts, WEEK), np.bincount(weekday, exposure, WEEK))
        rate = np.where(days > 0, by_weekday, counts[working].sum() / exposure[working].sum())
        n_rates = WEEK if self.weekday.any() else 1
        overdispersion = moment_overdispersion(counts[working], (rate[weekday] * exposure)[working], n_rates)
        least_chance = 1 / (len(past) + 1) if len(past) < self.settled_days else 0.0
        return Habits(least_chance, days, empty_days, is_day_off, rate, TAIL_MARGIN * overdispersion, empty[working])


def moment_overdispersion(counts: Floats, means: Floats, n_parameters: int) -> float:
    """The negative binomial's overdispersion by the method of moments, around means that were fitted to the counts."""
    squares = ((counts - means) ** 2).sum() * len(means) / max(len(means) - n_parameters, 1)
    return float(quotient(squares - means.sum(), (means**2).sum()))


def negative_binomial_cdf(most: Floats | float, mean: Floats | float, overdispersion: float) -> Floats:
    """The probability that a count with this mean is at most `most`."""
    size = 1 / max(overdispersion, LEAST_OVERDISPERSION)
    chance: Floats = betainc(size, np.floor(most) + 1, size / (size + mean))
    return chance
