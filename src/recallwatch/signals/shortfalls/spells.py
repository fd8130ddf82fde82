"""Spells in which a steady supply runs far below its usual rate: the one test behind every shortfall."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recallwatch.arrays import Floats, Integers, quotient
from recallwatch.metrics.windows import trailing_array_sums

# The usual rate is that of the four weeks before a spell, once there are two. Days here are those with any exposure.
BASELINE_DAYS, LEAST_BASELINE_DAYS = 28, 14
# A supply whose last week was under half its usual rate was fading, as a season or an old release does.
LAST_WEEK_DAYS, FADING_SHARE = 7, 0.5
# Real counts bunch too much for a Poisson test. A spell has to be this many times as long as any earlier one, and to
# miss so many that chance is out of the question.
TIMES_THE_LONGEST, LEAST_MISSING = 2, 30
# A spell that paged is a fault and no habit, unless it lasted this long. Then it was a season, and may come again.
SEASON_DAYS = 28
# By this length a spell is the new normal, from which a further fall can be told.
LONGEST_SPELL_DAYS = 90


class Limits(NamedTuple):
    low: float  # a day is low at up to this share of the usual rate
    recovered: float  # and an alert closes above this share
    least_days: int


@dataclass(frozen=True)
class Supply:
    """Counts that should keep pace with an exposure, on the days that have any."""

    days: Integers
    counts: Floats
    exposure: Floats
    known_on: Integers  # the day on which each can be judged, ascending

    @classmethod
    def of(cls, counts: Floats, exposure: Floats, due_on: Integers) -> "Supply":
        """From arrays over every calendar day. A day that is never due is passed over."""
        days = np.flatnonzero((exposure > 0) & (due_on < len(due_on)))
        return cls(days, counts[days], exposure[days], np.maximum.accumulate(due_on[days]))

    def recent_rate(self, today: int, n_days: int) -> float | None:
        end = int(self.known_on.searchsorted(today, "right"))
        recent = slice(max(end - n_days, 0), end)
        return float(self.counts[recent].sum() / self.exposure[recent].sum()) if end else None


@dataclass(frozen=True)
class Spell:
    """One that is too long to be chance or habit. It is described as it stood on `raised_on`."""

    baseline_days: Integers
    days: Integers
    usual_rate: float
    rate: float
    missing: float
    raised_on: int
    ended_on: int | None


def find_spells(supply: Supply, limits: Limits) -> Iterator[Spell]:
    """Each is found from what was known by its `raised_on`, so a replay finds what daily runs did."""
    counts, exposure = supply.counts, supply.exposure
    daily = quotient(counts, exposure)
    if not len(daily) or daily.min() > limits.low * daily.max():  # no day is low, even against the best
        return
    usual, last_week = (_trailing_rate(supply, n_days) for n_days in (BASELINE_DAYS, LAST_WEEK_DAYS))
    longest, end = 0, 0
    for start in np.flatnonzero((counts <= limits.low * usual * exposure) & (usual > 0)).tolist():
        if start < end:
            continue
        ahead = slice(start, start + LONGEST_SPELL_DAYS)
        expected = usual[start] * exposure[ahead]
        length = int(np.append(counts[ahead] <= limits.low * expected, False).argmin())
        end = start + length
        missing = np.cumsum(expected - counts[ahead])[:length]
        needed = max(limits.least_days, TIMES_THE_LONGEST * longest + 1, int(missing.searchsorted(LEAST_MISSING)) + 1)
        was_steady = start >= LEAST_BASELINE_DAYS and last_week[start] >= FADING_SHARE * usual[start]
        is_alarming = was_steady and length >= needed
        if is_alarming:
            seen = slice(start, start + needed)
            yield Spell(
                baseline_days=supply.days[max(start - BASELINE_DAYS, 0) : start],
                days=supply.days[seen],
                usual_rate=float(usual[start]),
                rate=float(counts[seen].sum() / exposure[seen].sum()),
                missing=float(missing[needed - 1]),
                raised_on=int(supply.known_on[seen][-1]),
                ended_on=int(supply.known_on[end]) if end < len(counts) else None,
            )
        if not is_alarming or length >= SEASON_DAYS:
            longest = max(longest, length)


def _trailing_rate(supply: Supply, n_days: int) -> Floats:
    """For each day, the pooled rate of up to so many days before it. Zero for the first."""
    counts, exposure = trailing_array_sums([supply.counts[:, None], supply.exposure[:, None]], n_days)
    return np.append(0, quotient(counts, exposure)[:-1, 0])
