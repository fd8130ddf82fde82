"""The ages at which a young day is compared with the reference, so that it always meets its like."""

from dataclasses import dataclass

import numpy as np

from recallwatch.arrays import Integers, quotient
from recallwatch.signals.calendar import Calendar

# A stage begins at the age by which the reference had each of these shares of its positives.
STAGE_SHARES = np.array([0.04, 0.12, 0.25, 0.4, 0.55, 0.7, 0.85, 0.95])
MATURE_SHARE = 0.995  # of its positives, and of all its labels: the last stage


@dataclass(frozen=True)
class LabelAges:
    ages: Integers  # at which each stage begins
    # If not, too few days are final to know when labels end. An older day is then seen as it was at the last age.
    reach_maturity: bool


def label_ages(calendar: Calendar, days: Integers, known_on: int, least_days: int) -> LabelAges:
    """From the labels that `days` had by `known_on`, going no further than an age that `least_days` have reached."""
    least_days = min(least_days, len(days))
    final = days[calendar.final_on[days] <= known_on]
    reach_maturity = len(final) >= least_days
    if not calendar.timed:
        return LabelAges(np.array([0]), reach_maturity=True)
    days = final if reach_maturity else days
    oldest = known_on - days[least_days - 1]
    age = calendar.label_on - calendar.label_of
    known = np.isin(calendar.label_of, days) & (calendar.label_on <= known_on) & (age <= oldest)
    # Each age's arrivals are set against the predictions that have reached it.
    exposed = np.append(0, calendar.predictions[days].cumsum())[
        days.searchsorted(known_on - np.arange(oldest + 1), "right")
    ]

    def ages_at(changes: Integers, shares: list[float]) -> Integers:
        # Corrections that cancel out still change how a day looks, so they count as arrivals.
        arrived = quotient(np.bincount(age[known], np.abs(changes[known]), oldest + 1), exposed).cumsum()
        found: Integers = np.searchsorted(arrived, np.array(shares) * arrived[-1])
        return found

    leading = calendar.positives if calendar.positives[known].any() else calendar.labels
    ages = [ages_at(leading, [*STAGE_SHARES, MATURE_SHARE]), ages_at(calendar.labels, [MATURE_SHARE])]
    last = max(found[-1] for found in ages)
    return LabelAges(np.unique(np.append(ages[0][:-1], last)), reach_maturity)
