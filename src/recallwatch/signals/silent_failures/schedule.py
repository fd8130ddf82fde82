"""When a model's predictions are due."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from itertools import pairwise

import numpy as np

from recallwatch.arrays import Mask
from recallwatch.config import Monitor
from recallwatch.history.cadence import (
    BATCH_REACH_DAYS,
    MONTHLY,
    WEEKLY,
    Batches,
    Cadence,
    cadence_of,
    find_batches,
)
from recallwatch.signals.calendar import Calendar

# A batch may come this much later than any of the last twelve did. Monthly jobs slip over a long weekend.
WEEKLY_GRACE_DAYS, GRACE_DAYS = 1, 3
BATCHES_REMEMBERED = 12
# Until six batches show how punctual they are, a monthly one gets a week: first Mondays are up to 35 days apart.
SETTLED_BATCHES, UNSETTLED_GRACE = 6, 0.25
# A batch this share of an interval from its day is early or late. One further off is extra, or follows a missed one.
MOST_SLIP = 1 / 3
MONTH_END_DAYS = 3  # a batch in a month's last days is timed from the month's end


@dataclass(frozen=True)
class Due:
    """The next batch."""

    day: int
    last_day: int  # on which it would still be no more than late
    rows: float


class Schedule:
    def __init__(self, monitor: Monitor, calendar: Calendar) -> None:
        self.monitor, self.calendar = monitor, calendar
        self.is_holiday: Mask = np.zeros(calendar.size, bool)
        holidays = monitor.holidays_between(calendar.first, calendar.date(calendar.size - 1))
        self.is_holiday[[calendar.index(day) for day in holidays]] = True
        # Nothing is learned on a day with no predictions, so answers are kept by the newest day that has some.
        self._newest = np.maximum.accumulate(np.where(calendar.predictions > 0, np.arange(calendar.size), 0))
        self._batches = cache(lambda day: find_batches(calendar.predictions[: day + 1]))
        self._cadence = cache(lambda day: cadence_of(monitor, calendar.predictions[: day + 1]))

    def batches(self, today: int) -> Batches:
        return self._batches(self._newest[today])

    def cadence(self, today: int) -> Cadence:
        """A first batch with nothing after it could be of any cadence, so it is given the longest that is common."""
        if not self.monitor.cadence and self._newest[today] < BATCH_REACH_DAYS <= today:
            return MONTHLY
        return self._cadence(self._newest[today])

    def next_batch(self, today: int) -> Due:
        """For a model that is not daily."""
        cadence, batches = self.cadence(today), self.batches(today)
        firsts, lasts = (days[-BATCHES_REMEMBERED - 1 :].tolist() for days in (batches.first, batches.last))
        slips = [came - self._one_interval_after(before, cadence) for before, came in pairwise(firsts)]
        most_slip = MOST_SLIP * cadence.days
        # A batch that has not ended within its interval is no guide to when the next begins.
        day = self._one_interval_after(max(firsts[-1], lasts[-1] - int(most_slip)), cadence)
        if slips and -most_slip <= slips[-1] < 0:  # an early batch does not bring the next one forward
            day -= slips[-1]
        if cadence == WEEKLY and not self._makes_up_for_holidays(firsts, slips):
            while day < self.calendar.size and self.is_holiday[day]:
                day += cadence.days
        grace = WEEKLY_GRACE_DAYS if cadence.days <= WEEKLY.days else GRACE_DAYS
        allowed = grace + max([0, *(slip for slip in slips if slip <= most_slip)])
        if len(slips) < SETTLED_BATCHES:
            allowed = max(allowed, int(UNSETTLED_GRACE * cadence.days))
        allowed += int(self.is_holiday[day : day + allowed + 1].sum())
        sizes = [self.calendar.predictions[first : last + 1].sum() for first, last in zip(firsts, lasts, strict=True)]
        return Due(day, day + allowed, float(np.median(sizes)))

    def _makes_up_for_holidays(self, firsts: list[int], slips: list[int]) -> bool:
        """Whether a weekly batch that was due on a holiday has come in that week all the same."""
        return any(
            abs(slip) <= MOST_SLIP * WEEKLY.days and self.is_holiday[min(came - slip, self.calendar.size - 1)]
            for came, slip in zip(firsts[1:], slips, strict=True)
        )

    def _one_interval_after(self, day: int, cadence: Cadence) -> int:
        if cadence != MONTHLY:
            return day + cadence.days
        return self.calendar.index(_a_month_after(self.calendar.date(day)))


def _a_month_after(day: date) -> date:
    days_left = monthrange(day.year, day.month)[1] - day.day
    next_first = day + timedelta(days_left + 1)
    next_length = monthrange(next_first.year, next_first.month)[1]
    return next_first.replace(day=next_length - days_left if days_left < MONTH_END_DAYS else min(day.day, next_length))
