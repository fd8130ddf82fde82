"""The page for a slice of the inputs whose recall has collapsed, while the whole has moved too little to show it."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import date, timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from recallwatch.arrays import Integers, Mask, quotient
from recallwatch.causes.attribution import Attribution, attribute, has_promise
from recallwatch.causes.columns import conditions_from, words_of
from recallwatch.causes.comparison import Comparison
from recallwatch.causes.contrast import NOW
from recallwatch.causes.drawing import COLUMN
from recallwatch.causes.question import Question, as_known, as_young, columns_of, comparison, measures
from recallwatch.config import Monitor
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.drift.limits import daily_chance
from recallwatch.signals.inputs.fair_days import DrawnRows
from recallwatch.signals.records import DRIFT, INPUT, INPUT_SLICE, Alert, Finding, Verdict
from recallwatch.signals.reference import Period, Reference, labelled_days
from recallwatch.signals.wording import rounded
from recallwatch.tallies.schema import EPOCH, POSITIVE

LOOKS_EVERY = 2  # days
RECENT_DAYS, RECOVERY_DAYS, LEAST_REFERENCE_DAYS, MOST_REFERENCE_DAYS = 14, 7, 14, 56  # with labels
# No search is made unless all misses have risen by this many standard errors, which spares a healthy model most.
# With few positives less will do: the whole then shows less of a slice's fall, and a search costs little.
HINT_Z, HINT_Z_OF_FEW, FEW_POSITIVES = 2, 0, 6000
BUDGET_SHARE = 0.25  # of the chance of a false page
LEAST_FALL = 0.1
LEAST_RECOVERY_ROWS = 20


class _Cells(NamedTuple):
    """The positives of every day from the `first`, summed by what a hint needs."""

    first: date
    rows: Comparison
    age: Integers


def _number(day: date) -> int:
    return (day - EPOCH).days


class SliceWatch:
    def __init__(self, monitor: Monitor, calendar: Calendar, drawn: DrawnRows) -> None:
        self.monitor, self.calendar, self._drawn = monitor, calendar, drawn
        # Looks at nearly the same days count as one. So do many slices, which Bonferroni's bound counts apart.
        self._chance = BUDGET_SHARE * RECENT_DAYS * daily_chance(monitor.false_pages_per_year)
        self._cells: _Cells | None = None

    @cached_property
    def _has_rows(self) -> Mask:
        return np.isin(np.arange(self.calendar.size), [self.calendar.index(day) for day in self._drawn.days])

    def judge(self, today: int, reference: Reference, alerts: Sequence[Alert], verdict: Verdict) -> None:
        """After the other signals, since their pages have their causes found anyway."""
        own = [alert for alert in alerts if alert.subject == INPUT_SLICE and alert.is_open]
        if not self.monitor.inputs:
            verdict.closed |= {alert.alert_id: "retired" for alert in own}
        if not self.monitor.inputs or not reference.fitted_on or today % LOOKS_EVERY:
            return
        usable = labelled_days(Period(), self.calendar, today)
        usable = usable[self._has_rows[usable]]
        for alert in own:
            self._judge_recovery(alert, usable, reference, today, verdict)
        related = [a for a in alerts if a.subject in (DRIFT, INPUT_SLICE) or a.signal == INPUT]
        if any(alert.is_open for alert in related) or any(finding.pages for finding in verdict.found):
            return
        ended = max((self.calendar.index(alert.resolved_on or date.min) for alert in related), default=-1)
        # The recent days may reach into a young reference, but must leave enough of it to be compared with.
        ended = max(ended, *map(self.calendar.index, reference.days[:LEAST_REFERENCE_DAYS]), -1)
        recent = usable[usable > ended][-RECENT_DAYS:]
        question = self._question(recent, usable, reference, today, before=recent[0] if len(recent) else 0)
        if question and self._has_hint(question) and (finding := self._search(question)):
            verdict.found.append(finding)

    def _question(
        self, days: Integers, usable: Integers, reference: Reference, today: int, before: int
    ) -> Question | None:
        calendar = self.calendar
        earlier = np.intersect1d(usable[usable < before], [calendar.index(day) for day in reference.days]).astype(int)
        if len(earlier) < LEAST_REFERENCE_DAYS or not len(days):
            return None
        sizes = (calendar.sizes_of(each) for each in (earlier[-MOST_REFERENCE_DAYS:], days))
        return Question(self.monitor, ["recall"], None, next(sizes), next(sizes), (), calendar.date(today))

    def _has_hint(self, question: Question) -> bool:
        """Most days end here, so the sums are read once, and only weighed anew."""
        first = question.days[0]
        if self._cells is None or first < self._cells.first:
            days = [day for day in self._drawn.days if day >= first]
            every_day = replace(question, incident=dict.fromkeys(days, 1), reference={}, as_of=date.max)
            counted = as_known(self._drawn.outcomes(days), "recall", every_day).filter(positive=POSITIVE)
            self._cells = _Cells(first, self._compared(counted, every_day, is_known=True), counted["age"].to_numpy())
        _, cells, age = self._cells
        is_now, is_before = (
            np.isin(cells.day, [_number(day) for day in days]) for days in (question.incident, question.reference)
        )
        factor = (is_now + is_before * as_young(age, question)) * (cells.day + age <= _number(question.as_of))
        rows = replace(cells, is_now=is_now).reweighted(factor)
        least = HINT_Z_OF_FEW if cells.count[is_now].sum() < FEW_POSITIVES else HINT_Z
        return bool(rows.whole.weight.all() and rows.whole.z >= least)

    def _compared(self, rows: pl.DataFrame, question: Question, *, is_known: bool = False) -> Comparison:
        known = rows if is_known else as_known(rows, "recall", question)
        [measure] = measures("recall", known, question)
        counted = known.filter(measure.among)
        return comparison(counted, measure, question, columns_of(counted))

    def _search(self, question: Question) -> Finding | None:
        rows = self._compared(self._drawn.positives(question.days), question)
        # Neither half of a pair may show anything alone, so few rows are searched for every pair on a clear hint.
        in_any_pair = bool(rows.count[rows.is_now].sum() < FEW_POSITIVES and rows.whole.z >= HINT_Z)
        # A slice of the segments alone has alerts of its own.
        slices = [
            found
            for found in (attribute(rows) if has_promise(rows, in_any_pair=in_any_pair) else ())
            if found.kind == "slice" and found.chance <= self._chance and found.contrast.inside.rise >= LEAST_FALL
            if any(condition.column in self.monitor.inputs for condition in found.conditions)
        ]
        return self._finding(rows, slices[0]) if slices else None

    def _finding(self, rows: Comparison, found: Attribution) -> Finding:
        inside, usual = rows.holds(found.conditions), float(found.contrast.inside.before)
        age, weight = rows.day.max() - rows.day, rows.weight * (inside & rows.is_now)
        excess, size = (np.bincount(age, term).cumsum() for term in (weight * (rows.event - usual), weight))
        span = int(quotient(excess, np.sqrt(size)).argmax())
        since = EPOCH + timedelta(int(rows.day.max()) - span)
        before, now = 1 - usual, 1 - usual - float(excess[span] / size[span])
        message = (
            f"Recall where {words_of(found.conditions)} fell from {before:.3f} to {now:.3f} since {since}. "
            "Overall recall has moved too little to show this."
        )
        details = {"conditions": list(map(asdict, found.conditions))}
        return Finding("recall", INPUT_SLICE, Unit(), since, rounded(before), rounded(now), message, details)

    def _judge_recovery(
        self, alert: Alert, usable: Integers, reference: Reference, today: int, verdict: Verdict
    ) -> None:
        """By the last week, or as many more days as the slice needs to have enough positives."""
        conditions, onset = conditions_from(alert.details["conditions"]), self.calendar.index(alert.started_on)
        since = usable[usable > self.calendar.index(alert.opened_on)]
        for days in (since[-n:] for n in (RECOVERY_DAYS, 4 * RECOVERY_DAYS) if len(since) >= n):
            if not (question := self._question(days, usable, reference, today, before=onset)):
                return
            rows = self._drawn.positives(question.days, [condition.column for condition in conditions])
            if not {COLUMN + condition.column for condition in conditions} <= set(rows.columns):
                break
            compared = self._compared(rows, question)
            rates = compared.rates(compared.sums(compared.holds(conditions)))
            if rates.size[NOW] >= LEAST_RECOVERY_ROWS:
                fall = (alert.reference_value or 0) - (alert.observed_value or 0)
                if (alert.reference_value or 0) - (1 - rates.now) < fall / 3:
                    verdict.closed[alert.alert_id] = "recovered"
                return
        else:
            if len(since) < 4 * RECOVERY_DAYS:
                return
        verdict.closed[alert.alert_id] = "retired"
