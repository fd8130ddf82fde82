"""Where a history begins. A few rows dated long before the rest, such as at a time of zero, are no part of it."""

from collections.abc import Mapping
from datetime import date
from itertools import accumulate, pairwise
from statistics import mean

# Rows are strays if a gap of over a month follows them, they fall on at most three days, and together they are at most
# a tenth of a usual day. The first batches of a monthly or quarterly model are more than that.
GAP_DAYS, MOST_DAYS, SHARE_OF_A_DAY = 31, 3, 0.1
USUAL_OF_DAYS = 7
# Before a gap of a year, so few rows are strays on however many days they fall.
LONG_GAP_DAYS = 365
# No model rests for five years. Before such a gap, rows are strays unless they are a history of their own: over three
# days of them, and over a tenth as many as those after it.
IMPLAUSIBLE_GAP_DAYS, SHARE_OF_THE_REST = 5 * 365, 0.1


def first_real_day(rows: Mapping[date, int]) -> date | None:
    """`rows` counts the predictions of each day that has any."""
    days = sorted(rows)
    counts = [rows[day] for day in days]
    rows_before = [0, *accumulate(counts)]
    first = 0
    for position, (previous, day) in enumerate(pairwise(days), 1):
        if (gap := (day - previous).days) <= GAP_DAYS:
            continue
        n_early, are_few_days = rows_before[position] - rows_before[first], position - first <= MOST_DAYS
        are_few = n_early <= SHARE_OF_A_DAY * mean(counts[position : position + USUAL_OF_DAYS])
        are_outweighed = n_early <= SHARE_OF_THE_REST * (rows_before[-1] - rows_before[position])
        if (are_few and (are_few_days or gap >= LONG_GAP_DAYS)) or (
            gap >= IMPLAUSIBLE_GAP_DAYS and (are_few_days or are_outweighed)
        ):
            first = position
    return days[first] if days else None
