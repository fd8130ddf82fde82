"""The page for labels that have stopped, or have never come."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
from scipy.special import pdtr

from recallwatch.arrays import Floats, Integers, Mask, quotient
from recallwatch.signals.calendar import WEEK, Calendar
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.records import NO_DATA, Alert, Finding, Verdict
from recallwatch.signals.silent_failures.normal_days import normal_days
from recallwatch.signals.silent_failures.schedule import BATCHES_REMEMBERED, GRACE_DAYS, UNSETTLED_GRACE, Schedule
from recallwatch.signals.silent_failures.streams import Gap, Stream
from recallwatch.signals.wording import counted, rounded

LABELS = "labels"
# Stragglers keep coming for a while after labels stop, so under this share of those due counts as none.
TRICKLE = 0.1
# One day is not enough, since labels are often loaded the day after they are dated.
LEAST_DAYS_WITHOUT_LABELS = 2
UNKNOWN_WAIT_DAYS = 90
# Until this many batches have had labels, the next one's may be a whole interval later than theirs.
SETTLED_LABELLED_BATCHES = 3


@dataclass(frozen=True)
class LabelLag:
    """How far labels with no time trail their predictions. The tables cannot say, so each run takes a look."""

    newest: date | None = None  # labelled day
    days: int = 0
    usual: int | None = None  # the longest seen to end

    @property
    def wait(self) -> int:
        if self.newest is None:
            return UNKNOWN_WAIT_DAYS
        return self.days + WEEK if self.usual is None else self.usual


class NoLabels:
    def __init__(self, schedule: Schedule, chance: float) -> None:
        self.schedule, self.monitor, self.chance = schedule, schedule.monitor, chance
        self.calendar = calendar = schedule.calendar
        # Where no label means a negative, only the positives really arrive.
        self._only_positives = self.monitor.labels.missing == "negative"
        arrived = np.abs(calendar.positives if self._only_positives else calendar.labels)
        known = calendar.label_on < calendar.size
        counts = np.bincount(calendar.label_on[known], arrived[known], calendar.size)
        self._first_label = int(min(np.flatnonzero(counts), default=calendar.size))
        if calendar.timed:
            due = np.where(schedule.is_holiday, 0.0, _labels_due(calendar, arrived, known))
            self.stream = Stream(counts, due, calendar.weekday, TRICKLE)
        else:
            self.stream = Stream(counts, calendar.predictions, calendar.weekday)

    def judge(self, today: int, earlier: Sequence[Alert], first: int, lag: LabelLag, verdict: Verdict) -> None:
        """`earlier` are this signal's alerts, open or not. Habits are learned from day `first` on."""
        if alert := next((alert for alert in earlier if alert.is_open), None):
            if self._have_resumed(today, alert):
                verdict.closed[alert.alert_id] = "recovered"
            return
        wait = self.monitor.labels.wait_days
        waited_for = today - (lag.wait if wait is None else wait)  # the newest day whose wait for labels is over
        day = today if self.calendar.timed else waited_for
        if self._first_label > today:
            verdict.found += self._none_ever(today, waited_for)
        elif not self.schedule.cadence(today).is_daily:
            verdict.found += self._unlabelled_batch(today, waited_for, normal_days(self.calendar, earlier, first))
        elif day >= 0 and self.stream.empty[day]:
            normal = normal_days(self.calendar, earlier, first)
            if gap := self.stream.gap(day, normal, self.chance, LEAST_DAYS_WITHOUT_LABELS):
                what = "Labels stopped arriving on" if self.calendar.timed else "No labels for the predictions since"
                verdict.found.append(self._finding(what, gap))

    def look_at_lag(self, lag: LabelLag, today: int, labels_have_stopped: bool) -> LabelLag:
        labelled = np.flatnonzero(self.stream.counts[: today + 1])
        if self.calendar.timed or not len(labelled):
            return lag
        newest, days = self.calendar.date(labelled[-1]), today - int(labelled[-1])
        if lag.newest is None:
            return LabelLag(newest, days)
        if newest <= lag.newest:
            return lag if lag.usual is None else replace(lag, days=days)
        return LabelLag(newest, days, lag.usual if labels_have_stopped else max(lag.usual or 0, lag.days, days))

    def _have_resumed(self, today: int, alert: Alert) -> bool:
        """Labels that were only late fill the gap itself."""
        if self._first_label > today:
            return False
        since = max(self.calendar.index(alert.started_on), 0)
        if alert.details.get("of_batch"):
            return self._arrived(np.arange(since, today + 1), today) >= TRICKLE * (alert.reference_value or 1)
        return bool(self.stream.flowing[since : today + 1].any())

    def _arrived(self, days: Integers, by: int) -> int:
        return int(self.calendar.labelled(days, by, positive=self._only_positives).sum())

    def _unlabelled_batch(self, today: int, waited_for: int, normal: Mask) -> list[Finding]:
        """The oldest batch that has next to no labels, at an age when each of those before it had its own."""
        found, interval = self.schedule.batches(today), self.schedule.cadence(today).days
        spans = list(zip(found.first, found.last, strict=True))[-2 * BATCHES_REMEMBERED :]
        batches = [np.arange(first, last + 1) for first, last in spans if normal[first]]
        rows = np.array([self.calendar.predictions[days].sum() for days in batches])
        arrived = np.array([self._arrived(days, today) for days in batches])
        shares = arrived / rows
        labelled = np.flatnonzero(shares > TRICKLE * shares.max(initial=0))
        if not len(labelled) or (waiting := labelled[-1] + 1) == len(batches):
            return []
        if not self.calendar.timed:
            age = waited_for + 1 - LEAST_DAYS_WITHOUT_LABELS - batches[waiting][-1]
        elif len(labelled) < SETTLED_LABELLED_BATCHES:
            age = today - batches[waiting][-1] - interval
        else:
            age = today - batches[waiting][-1] - max(int(UNSETTLED_GRACE * interval), GRACE_DAYS)
        if age < 0:
            return []
        usual = min(self._arrived(batches[at], batches[at][-1] + age) / rows[at] for at in labelled)
        expected = usual * rows[waiting]
        if arrived[waiting] >= TRICKLE * expected or pdtr(arrived[waiting], expected) >= self.chance:
            return []
        finding = self._finding("No labels for the predictions since", Gap(int(batches[waiting][0]), expected))
        return [replace(finding, details={"of_batch": True})]

    def _finding(self, what: str, gap: Gap) -> Finding:
        since = self.calendar.date(gap.first)
        message = (
            f"{what} {since}, and about {gap.expected:,.0f} are overdue. Recall and calibration cannot be judged "
            "until they return. Check the job that loads them."
        )
        if not self.calendar.timed and self.monitor.labels.wait_days is None:
            message += " If they usually take this long, set labels.wait_days."
        return Finding(NO_DATA, LABELS, Unit(), since, rounded(gap.expected), 0.0, message)

    def _none_ever(self, today: int, waited_for: int) -> list[Finding]:
        grace = int(UNSETTLED_GRACE * self.schedule.cadence(today).days)
        # Ids that do not match are a failure of quality, which has a better message.
        if waited_for <= grace or self._only_positives or self.calendar.failures(waited_for):
            return []
        overdue = int(self.calendar.predictions[:waited_for].sum())
        message = (
            f"No labels have arrived for any of the {counted(overdue, 'prediction')} since {self.calendar.first}. "
            "Check the job that loads them. If they take longer than this, set labels.wait_days."
        )
        return [Finding(NO_DATA, LABELS, Unit(), self.calendar.first, float(overdue), 0.0, message)]


def _labels_due(calendar: Calendar, arrived: Floats, known: Mask) -> Floats:
    """The labels that each day should bring, from the predictions before it and how earlier ones got theirs."""
    ages = (calendar.label_on - calendar.label_of)[known]
    days, counts = calendar.label_on[known], arrived[known]
    due = np.zeros(calendar.size)
    order = np.argsort(ages, kind="stable")
    distinct, starts = np.unique(ages[order], return_index=True)
    for age, rows in zip(distinct, np.split(order, starts[1:]), strict=False):
        came = np.bincount(days[rows], counts[rows], calendar.size)[age:]
        exposed = calendar.predictions[: calendar.size - age]
        due[age:] += exposed * quotient(came.cumsum() - came, exposed.cumsum() - exposed)
    return due
