"""Failures that leave no wrong metric behind, because something has stopped."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from recallwatch.arrays import Floats, Mask
from recallwatch.config import Monitor
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import Unit, ratio
from recallwatch.signals.drift.limits import daily_chance
from recallwatch.signals.records import Alert, Finding, Verdict
from recallwatch.signals.streams import Gap, Stream
from recallwatch.signals.traffic import Traffic
from recallwatch.signals.wording import counted, percent, rounded

PREDICTIONS, LABELS, FLAGS = "predictions", "labels", "flags"
# Stragglers keep coming for a while after labels stop, so under this share of those due counts as none.
TRICKLE = 0.1
# One day is not enough, since labels are often loaded the day after they are dated.
LEAST_DAYS_WITHOUT_LABELS = 2
UNKNOWN_WAIT_DAYS = 90


@dataclass(frozen=True)
class LabelLag:
    """How far labels with no time trail their predictions. The tables cannot say, so each run takes a look."""

    newest: date | None = None  # labelled day
    days: int = 0
    usual: int | None = None  # the longest seen to end

    @property
    def wait(self) -> int:
        return UNKNOWN_WAIT_DAYS if self.newest is None else self.days + 7 if self.usual is None else self.usual


class SilentFailures:
    def __init__(self, monitor: Monitor, calendar: Calendar, traffic: Traffic) -> None:
        self.monitor, self.calendar = monitor, calendar
        self.chance = daily_chance(monitor.false_pages_per_year)
        weekday = calendar.weekday
        self.predictions = Stream(calendar.predictions, (np.arange(calendar.size) < calendar.taken) * 1, weekday)
        # Where no label means a negative, only the positives really arrive.
        arrived = np.abs(calendar.positives if monitor.labels.missing == "negative" else calendar.labels)
        known = calendar.label_on < calendar.size
        counts = np.bincount(calendar.label_on[known], arrived[known], calendar.size)
        self._first_label = int(np.append(counts, 1).nonzero()[0][0])
        if calendar.timed:
            self.labels = Stream(counts, _labels_due(calendar, arrived, known), weekday, TRICKLE)
        else:
            self.labels = Stream(counts, calendar.predictions, weekday)
        self.flags = {
            Unit(class_=name): Stream(traffic.flagged[:, column], traffic.decided[:, column], weekday)
            for column, name in enumerate(traffic.classes)
            if name is not None or len(traffic.classes) == 1
        }
        # No gap is less likely than Poisson counts would make it.
        self._flags_suspect = np.array([s.missing > -np.log(self.chance) / 2 for s in self.flags.values()]).T

    def judge(self, today: int, alerts: list[Alert], first: int, lag: LabelLag, verdict: Verdict) -> None:
        """`alerts` has the resolved ones too, and what is normal is learned from day `first` on."""
        standing = {(a.subject, a.unit): a for a in alerts if a.is_open and a.subject in (PREDICTIONS, LABELS, FLAGS)}

        def gap(stream: Stream, subject: str, unit: Unit, day: int, chance: float, least_days: int = 1) -> Gap | None:
            if (subject, unit) in standing or day < 0 or not stream.empty[day]:
                return None
            return stream.gap(day, self._normal(alerts, subject, unit, first), chance, least_days)

        def close(subject: str, unit: Unit, has_recovered: bool | np.bool_) -> None:
            if has_recovered and (alert := standing.get((subject, unit))):
                verdict.closed[alert.alert_id] = "recovered"

        overall = Unit()
        if found := gap(self.predictions, PREDICTIONS, overall, today, self.chance):
            verdict.found.append(self._no_predictions(found))
        # Only today's rows will do: a warehouse that always loads after the run would otherwise page every other day.
        close(PREDICTIONS, overall, self.predictions.flowing[today])

        wait = self.monitor.labels.wait_days
        due = today - (lag.wait if wait is None else wait)
        day = today if self.calendar.timed else due
        if self._first_label > today:
            if (LABELS, overall) not in standing and due > 0 and self.monitor.labels.missing == "unknown":
                verdict.found += self._no_labels_ever(due)
        elif found := gap(self.labels, LABELS, overall, day, self.chance / 3, LEAST_DAYS_WITHOUT_LABELS):
            verdict.found.append(self._no_labels(found))
        elif alert := standing.get((LABELS, overall)):
            # Labels that were only late fill the gap itself.
            close(LABELS, overall, self.labels.flowing[max(self.calendar.index(alert.started_on), 0) : today + 1].any())

        if self._flags_suspect[today].any() and today not in self.calendar.failures(today):
            for (unit, stream), suspect in zip(self.flags.items(), self._flags_suspect[today], strict=True):
                # A count of labels that is this far out is rarer in the model than in life, hence the margin.
                if suspect and (found := gap(stream, FLAGS, unit, today, self.chance / 10 / len(self.flags))):
                    verdict.found.append(self._nothing_flagged(found, unit, today))
        for (subject, unit), alert in standing.items():
            if subject == FLAGS and unit in self.flags:
                stream = self.flags[unit]
                least = TRICKLE * (alert.reference_value or 0) * stream.exposure[today]
                close(FLAGS, unit, stream.counts[today] > least)

    def look_at_lag(self, lag: LabelLag, today: int, labels_have_stopped: bool) -> LabelLag:
        labelled = np.flatnonzero(self.labels.counts[: today + 1])
        if self.calendar.timed or not len(labelled):
            return lag
        newest, days = self.calendar.date(labelled[-1]), today - int(labelled[-1])
        if lag.newest is None:
            return LabelLag(newest, days)
        if newest <= lag.newest:
            return lag if lag.usual is None else replace(lag, days=days)
        return LabelLag(newest, days, lag.usual if labels_have_stopped else max(lag.usual or 0, lag.days, days))

    def _normal(self, alerts: list[Alert], subject: str, unit: Unit, first: int) -> Mask:
        normal = np.arange(self.calendar.size) >= first
        for alert in alerts:
            if (alert.subject, alert.unit) == (subject, unit) and alert.resolved_on:
                start, end = (max(self.calendar.index(day), 0) for day in (alert.started_on, alert.resolved_on))
                normal[start:end] &= start == first  # an accepted period that starts with the gap makes it normal
        return normal

    def _no_predictions(self, gap: Gap) -> Finding:
        since = self.calendar.date(gap.first)
        message = (
            f"No predictions since {since}, where about {gap.expected:,.0f} were expected. Check the model and the "
            "job that logs it. If rows only reach the warehouse after this run, raise lag_days."
        )
        return Finding("no_data", PREDICTIONS, Unit(), since, rounded(gap.expected), 0.0, message)

    def _no_labels(self, gap: Gap) -> Finding:
        since = self.calendar.date(gap.first)
        what = "Labels stopped arriving on" if self.calendar.timed else "No labels for the predictions since"
        message = (
            f"{what} {since}, and about {gap.expected:,.0f} are overdue. Recall and calibration cannot be judged "
            "until they return. Check the job that loads them."
        )
        if not self.calendar.timed and self.monitor.labels.wait_days is None:
            message += " If they usually take this long, set labels.wait_days."
        return Finding("no_data", LABELS, Unit(), since, rounded(gap.expected), 0.0, message)

    def _no_labels_ever(self, due: int) -> list[Finding]:
        overdue = int(self.calendar.predictions[:due].sum())
        message = (
            f"No labels have arrived for any of the {counted(overdue, 'prediction')} since {self.calendar.first}. "
            "Check the job that loads them. If they take longer than this, set labels.wait_days."
        )
        if self.calendar.failures(due):  # ids that do not match are a failure of quality, with a better message
            return []
        return [Finding("no_data", LABELS, Unit(), self.calendar.first, float(overdue), 0.0, message)]

    def _nothing_flagged(self, gap: Gap, unit: Unit, today: int) -> Finding:
        since, rows = self.calendar.date(gap.first), self.flags[unit].exposure[gap.first : today + 1].sum()
        what = "flagged nothing" if unit.class_ is None else f"not predicted class {unit.class_}"
        message = (
            f"The model has {what} since {since}, in {counted(rows, 'prediction')}. It usually does for "
            f"{percent(gap.expected / rows)} of them, so recall will be 0. Check its threshold and its inputs."
        )
        return Finding("recall", FLAGS, unit, since, rounded(gap.expected / rows), 0.0, message)


def _labels_due(calendar: Calendar, arrived: Floats, known: Mask) -> Floats:
    """The labels that each day should bring, from the predictions before it and how earlier ones got theirs."""
    ages = (calendar.label_on - calendar.label_of)[known]
    due = np.zeros(calendar.size)
    order = np.argsort(ages, kind="stable")
    distinct, starts = np.unique(ages[order], return_index=True)
    for age, rows in zip(distinct, np.split(order, starts[1:]), strict=False):
        came = np.bincount(calendar.label_on[known][rows], arrived[known][rows], calendar.size)[age:]
        exposed = calendar.predictions[: calendar.size - age]
        due[age:] += exposed * ratio(came.cumsum() - came, exposed.cumsum() - exposed)
    return due
