"""A monitor's days as arrays, and what was known about them on any as-of day."""

from datetime import date, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.history.days import DayHistory, Gap
from recallwatch.signals.records import Alert
from recallwatch.tallies.schema import as_number

NEVER = 10**7
WEEK = 7
YEAR = 52 * WEEK  # whole weeks, so that weekdays match

DaySizes = dict[date, int]
DAYS_THAT_SHOW_A_GAP = 7  # so that one odd day does not pass for a change in how rows are labelled


class Calendar:
    """Days are counted from the first with predictions. Arrays reach to `as_of`."""

    def __init__(self, history: DayHistory, as_of: date) -> None:
        days = history.days.filter(pl.col("day") <= as_of).sort("day")
        self.first: date = days["day"][0]
        self.timed = history.timed
        self.size = self.index(as_of) + 1
        self.taken = len(days)  # later days are too recent to have been read
        self.weekday = (np.arange(self.size) + self.first.weekday()) % WEEK
        self.rows = self._padded(days["n_rows"], 0)
        self.predictions = self._padded(days["n_predictions"], 0)
        self.disagreements = self._padded(days["n_disagreements"], 0)
        self.final_on = self._padded(self.indices(days["final_on"]), NEVER)
        self.gap = self._padded(pl.Series([history.gaps.get(day, Gap.NONE) for day in days["day"]]), Gap.NONE)
        self.lost = days.filter(pl.col("kept") == "loss")  # rows of `history.days`

        ever_failed = history.verdicts.filter(~pl.col("passed").all().over("day")).sort("known_on", "day")
        self._verdicts = [
            (self.index(known_on), self.index(day), None if passed else problems or "")
            for day, known_on, passed, problems in ever_failed.select("day", "known_on", "passed", "problems").rows()
        ]
        self._failed: dict[int, str] = {}
        self._applied = 0

        labels = history.label_days.filter(pl.col("day").is_between(self.first, as_of)).sort("day", "label_day")
        self.label_of = self.indices(labels["day"]).to_numpy()
        self.label_on = np.maximum(self.indices(labels["label_day"]).to_numpy(), self.label_of)
        self.labels = labels["n_labeled"].to_numpy()
        self.positives = labels["n_positive"].fill_null(0).to_numpy()
        self._label_keys = self.label_of * NEVER + self.label_on
        self._label_sums = {False: np.append(0, self.labels.cumsum()), True: np.append(0, self.positives.cumsum())}

    def _padded(self, values: pl.Series, filler: int) -> Integers:
        padded = np.full(self.size, filler)
        padded[: self.taken] = values.cast(pl.Int64).fill_null(filler).to_numpy()
        return padded

    def index(self, day: date) -> int:
        return (day - self.first).days

    def indices(self, days: pl.Series) -> pl.Series:
        return days.cast(pl.Int32).cast(pl.Int64) - as_number(self.first)

    def date(self, index: int | np.integer) -> date:
        return self.first + timedelta(int(index))

    def days_under(self, alert: Alert) -> tuple[int, int]:
        """The first day that an alert was about, and the day after its last."""
        end = self.index(alert.resolved_on) if alert.resolved_on else self.size
        return max(self.index(alert.started_on), 0), max(end, 0)

    def sizes_of(self, days: Integers) -> DaySizes:
        """The number of predictions on each of these days."""
        return {self.date(day): int(self.predictions[day]) for day in days.tolist()}

    def failures(self, today: int) -> dict[int, str]:
        """The problems of each day that fails quality, as known today."""
        if self._applied and self._verdicts[self._applied - 1][0] > today:
            self._failed, self._applied = {}, 0
        while self._applied < len(self._verdicts) and self._verdicts[self._applied][0] <= today:
            _, day, problems = self._verdicts[self._applied]
            if problems is None:
                self._failed.pop(day, None)
            else:
                self._failed[day] = problems
            self._applied += 1
        return self._failed

    def passed(self, today: int) -> Mask:
        passed = np.ones(self.size, bool)
        passed[list(self.failures(today))] = False
        return passed

    def passed_on_the_day(self) -> Mask:
        passed = np.ones(self.size, bool)
        passed[[day for on, day, problems in self._verdicts if on == day < self.size and problems is not None]] = False
        return passed

    def usual_gap(self, days: Integers) -> Gap:
        """The one that most of the latest of these days have."""
        return Gap(int(np.bincount(self.gap[days[-DAYS_THAT_SHOW_A_GAP:]], minlength=1).argmax()))

    def labelled(self, days: Integers, today: int | Integers, *, positive: bool = False) -> Integers:
        """How many labels, or positive ones, these days had by today."""
        sums = self._label_sums[positive]
        start, end = (self._label_keys.searchsorted(days * NEVER + on, "right") for on in (-1, today))
        return sums[end] - sums[start]  # type: ignore[no-any-return]

    def first_reaching(self, wanted: Floats) -> Integers:
        """The day on which each day first had the number of labels wanted of it."""
        reached = self.labelled(self.label_of, self.label_on) >= wanted[self.label_of]
        first = np.full(self.size, NEVER)
        np.minimum.at(first, self.label_of[reached], self.label_on[reached])
        return first

    @cached_property
    def first_labelled_on(self) -> Integers:
        return self.first_reaching(np.ones(self.size))

    def newest_label_age(self, days: Integers, today: Integers) -> Integers:
        """The age of the last label that each of these days had by today, or 0 with none."""
        newest = np.append(-1, self._label_keys)[self._label_keys.searchsorted(days * NEVER + today, "right")]
        found: Integers = np.maximum(newest - days * NEVER - days, 0)
        return found

    @cached_property
    def eventful(self) -> Mask:
        """The days on which anything new became known."""
        eventful: Mask = self.rows > 0
        for days in (self.label_on, self.final_on[eventful], np.array([on for on, *_ in self._verdicts], int)):
            eventful[days[days < self.size]] = True
        return eventful
