"""How often a model predicts: on most days, or in batches a week, a month or some other interval apart."""

from dataclasses import dataclass
from statistics import median_low

import numpy as np

from recallwatch.arrays import Integers
from recallwatch.config import Monitor
from recallwatch.config.base import LONGEST_WINDOW_DAYS

# A day with under this share of a large day's rows holds strays, such as test calls, and is no part of a batch.
STRAY_SHARE = 0.1
# A large day is the third largest of the last 200: one rerun cannot set it, and monthly batches can.
LARGE_DAY_RANK, LARGE_DAY_AMONG = 3, 200
# Rows up to this many days apart are one batch, which lets a batch run over a weekend.
BATCH_REACH_DAYS = 3
# The cadence is learned from the newest batches alone, so that it follows a change of schedule.
BATCHES_LEARNED_FROM = 7
LEAST_SHARE_IN_BATCHES = 0.95
LEAST_BATCH_ROWS = 5  # rarer predictions than that are a trickle, however evenly they happen to fall
# Intervals within this share of the usual one, or of a multiple where a batch was missed, are regular.
INTERVAL_TOLERANCE = 0.3
LEAST_REGULAR_SHARE = 2 / 3
# The longest default window holds four weekly batches. Slower models get one more window, which holds four of theirs.
BATCHES_IN_A_WINDOW = 4
LOOKBACK_DAYS = 800  # holds enough batches of a quarterly model


@dataclass(frozen=True)
class Cadence:
    days: int  # from one batch to the next

    @property
    def is_daily(self) -> bool:
        return self.days == 1

    @property
    def name(self) -> str:
        return next((name for name, cadence in NAMED.items() if cadence == self), f"every {self.days} days")

    def span(self, batches: int) -> int:
        """The calendar days that hold this many batches."""
        return batches * self.days


DAILY, WEEKLY, MONTHLY = Cadence(1), Cadence(7), Cadence(30)
NAMED = {"daily": DAILY, "weekly": WEEKLY, "monthly": MONTHLY}
# A weekly job may slip by a day, and the first Mondays of two months are 28 or 35 days apart.
_INTERVALS = {WEEKLY: range(6, 9), MONTHLY: range(27, 36)}


@dataclass(frozen=True)
class Batches:
    """The first and last day of each, oldest first."""

    first: Integers
    last: Integers

    def __len__(self) -> int:
        return len(self.first)


def cadence_of(monitor: Monitor, predictions: Integers) -> Cadence:
    """The cadence that is set, or else the one shown by `predictions`: the counts of consecutive days up to today."""
    return NAMED[monitor.cadence] if monitor.cadence else _learned(predictions)


def window_of_batches(monitor: Monitor, predictions: Integers) -> int:
    """The length of a window that holds enough batches to compare earlier ones with later ones."""
    return min(cadence_of(monitor, predictions).span(BATCHES_IN_A_WINDOW), LONGEST_WINDOW_DAYS)


def with_windows_for_cadence(monitor: Monitor, predictions: Integers) -> Monitor:
    """The monitor with a window that holds several of its batches, unless its windows were set."""
    length = window_of_batches(monitor, predictions)
    if "windows" in monitor.model_fields_set or length <= max(monitor.windows):
        return monitor
    return monitor.model_copy(update={"windows": (*monitor.windows, length)})


def find_batches(predictions: Integers) -> Batches:
    """The runs of days with predictions in the last two years or so. A daily model has a few long ones."""
    with_rows = np.flatnonzero(predictions)
    if not len(with_rows):
        return Batches(with_rows, with_rows)
    newest = with_rows[-1]
    recent = np.sort(predictions[max(newest + 1 - LARGE_DAY_AMONG, 0) : newest + 1])
    large_day = recent[-LARGE_DAY_RANK] if len(recent) >= LARGE_DAY_RANK else 0
    days = with_rows[with_rows.searchsorted(newest - LOOKBACK_DAYS) :]
    days = days[predictions[days] >= STRAY_SHARE * large_day]
    breaks = np.flatnonzero(days[1:] - days[:-1] > BATCH_REACH_DAYS)
    return Batches(np.append(days[0], days[breaks + 1]), np.append(days[breaks], days[-1]))


def _learned(predictions: Integers) -> Cadence:
    recent = predictions[-LOOKBACK_DAYS - 1 :]
    if len(recent) and recent.min() > STRAY_SHARE * recent.max():  # one unbroken run, as most models have
        return DAILY
    batches = find_batches(predictions)
    if len(batches) < 2:
        return DAILY
    first, last = batches.first[-BATCHES_LEARNED_FROM:], batches.last[-BATCHES_LEARNED_FROM:]
    intervals, lengths = np.diff(first), (last - first + 1).tolist()
    interval = median_low(intervals.tolist())
    longest_batch = max(interval // 4, 2)  # a business that works three days a week is daily, with days off
    if np.median(lengths) > longest_batch or lengths[-1] > interval:
        return DAILY
    sizes = [int(predictions[start : end + 1].sum()) for start, end in zip(first, last, strict=True)]
    if median_low(sizes) < LEAST_BATCH_ROWS or sum(sizes) < LEAST_SHARE_IN_BATCHES * predictions[first[0] :].sum():
        return DAILY
    in_intervals = intervals / interval
    is_regular = np.abs(in_intervals - np.maximum(in_intervals.round(), 1)) <= INTERVAL_TOLERANCE
    if is_regular.mean() < LEAST_REGULAR_SHARE:
        return DAILY
    return next((cadence for cadence, usual in _INTERVALS.items() if interval in usual), Cadence(interval))
