"""The unasked search of the inputs, for a loss of recall that has moved the whole too little to page as drift."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from recallwatch.arrays import Integers, Mask, quotient
from recallwatch.causes.attribution import Attribution, Evidence, attribute, least_chance
from recallwatch.causes.columns import Condition, conditions_from, words_of
from recallwatch.causes.comparison import Comparison
from recallwatch.causes.contrast import NOW
from recallwatch.causes.drawing import COLUMN
from recallwatch.causes.question import Question, as_known, as_young, columns_of, comparison, measures
from recallwatch.config import VERSION_SEGMENT, Monitor
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.drift.limits import daily_chance
from recallwatch.signals.inputs.fair_days import DrawnRows
from recallwatch.signals.inputs.witnesses import Witnessed, small_fall
from recallwatch.signals.records import (
    DRIFT,
    FOUND_BY_INPUTS,
    INPUT,
    INPUT_SLICE,
    MIX,
    SMALL_FALL,
    Alert,
    Finding,
    Verdict,
)
from recallwatch.signals.reference import Period, Reference, labelled_days
from recallwatch.signals.wording import rounded
from recallwatch.tallies.schema import POSITIVE, as_date, as_number

LOOKS_EVERY = 2  # days
RECENT_DAYS, RECOVERY_DAYS, LEAST_REFERENCE_DAYS, MOST_REFERENCE_DAYS = 14, 7, 14, 56  # with labels
# No search is made unless all misses have risen by this many standard errors, which spares a healthy model most.
# With few positives less will do: the whole then shows less of a slice's fall, and a search costs little.
HINT_Z, HINT_Z_OF_FEW, FEW_POSITIVES = 2, 0, 6000
# Pairs are tried only if one condition alone has this separation. Chance gives the first about one time in ten, and
# half of a pair may have no more. Low scores show a fault twice as clearly, so more is asked of them.
PROMISING, PROMISING_OF_SCORES = 3.2, 4
BUDGET_SHARE = 0.25  # of the chance of a false page
LOW_SCORES_SHARE = 0.01  # of that again, for a slice of low scores. A real one is far clearer
# A fall with a witness is tested only once scores or traffic have suddenly moved, which is in few fortnights of a year.
# So each such test may have this many times the chance.
WITNESSED_LEEWAY = 2.5
LEAST_FALL, LEAST_WITNESSED_FALL = 0.1, 0.05  # in a slice's recall
LEFT_AT_RECOVERY = 1 / 3  # of a fall
LEAST_RECOVERY_ROWS = 20


class _Cells(NamedTuple):
    """The positives of every day from the `first`, summed by what a hint needs."""

    first: date
    rows: Comparison
    age: Integers


def _since(rows: Comparison, inside: Mask, usual: float) -> tuple[date, float]:
    """The day from which the slice's rise over its `usual` rate is clearest, and its rate since."""
    age, weight = rows.day.max() - rows.day, rows.weight * (inside & rows.is_now)
    excess, size = (np.bincount(age, term).cumsum() for term in (weight * (rows.event - usual), weight))
    span = int(quotient(excess, np.sqrt(size)).argmax())
    return as_date(rows.day.max() - span), usual + float(excess[span] / size[span])


def _stored(conditions: Sequence[Condition]) -> list[dict[str, object]]:
    return list(map(asdict, conditions))


def _slice_finding(rows: Comparison, found: Attribution) -> Finding:
    usual = float(found.contrast.inside.before)
    since, missed = _since(rows, rows.holds(found.conditions), usual)
    before, now = 1 - usual, 1 - missed
    message = (
        f"Recall where {words_of(found.conditions)} fell from {before:.3f} to {now:.3f} since {since}. "
        "It is clearer there than in overall recall."
    )
    details = {"conditions": _stored(found.conditions)}
    return Finding("recall", INPUT_SLICE, Unit(), since, rounded(before), rounded(now), message, details)


def _small_fall_finding(fall: Witnessed) -> Finding:
    witness, misses = fall.witness, fall.misses
    usual = float(witness.whole.before)
    since, share = _since(witness, witness.is_now, usual)
    rates = misses.rates(misses.sums(~misses.is_now | (misses.day >= as_number(since))))
    before, now = 1 - float(rates.before), 1 - float(rates.now)
    message = f"Recall fell from {before:.3f} to {now:.3f} since {since}. {fall.words(usual, share)}"
    details = {"conditions": _stored(fall.mix), "rise": share - usual}
    return Finding("recall", SMALL_FALL, Unit(), since, rounded(before), rounded(now), message, details)


class SliceWatch:
    def __init__(self, monitor: Monitor, calendar: Calendar, drawn: DrawnRows) -> None:
        self.monitor, self.calendar, self._drawn = monitor, calendar, drawn
        # Looks at nearly the same days count as one. So do many slices, which Bonferroni's bound counts apart.
        self._chance = BUDGET_SHARE * RECENT_DAYS * daily_chance(monitor.false_pages_per_year)
        self._witnessed_chance = WITNESSED_LEEWAY * self._chance
        self._cells: _Cells | None = None

    @cached_property
    def _has_rows(self) -> Mask:
        return np.isin(np.arange(self.calendar.size), [self.calendar.index(day) for day in self._drawn.days])

    def judge(self, today: int, reference: Reference, alerts: Sequence[Alert], verdict: Verdict) -> None:
        """After the other signals, since their pages have their causes found anyway."""
        own = [alert for alert in alerts if alert.subject in FOUND_BY_INPUTS and alert.is_open]
        if not self.monitor.inputs:
            verdict.closed |= {alert.alert_id: "retired" for alert in own}
        if not self.monitor.inputs or not reference.fitted_on or today % LOOKS_EVERY:
            return
        usable = labelled_days(Period(), self.calendar, today)
        usable = usable[self._has_rows[usable]]
        for alert in own:
            self._judge_recovery(alert, usable, reference, today, verdict)
        related = [a for a in alerts if a.subject in (DRIFT, *FOUND_BY_INPUTS) or a.signal == INPUT]
        if any(alert.is_open for alert in related) or any(finding.pages for finding in verdict.found):
            return
        ended = max((self.calendar.index(alert.resolved_on or date.min) for alert in related), default=-1)
        # The recent days may reach into a young reference, but must leave enough of it to be compared with.
        ended = max(ended, *map(self.calendar.index, reference.days[:LEAST_REFERENCE_DAYS]), -1)
        recent = usable[usable > ended][-RECENT_DAYS:]
        question = self._question(recent, usable, reference, today, before=recent[0] if len(recent) else 0)
        if not question or not self._has_hint(question):
            return
        is_mix_noticed = any(each.subject == MIX for each in (*verdict.found, *(a for a in alerts if a.is_open)))
        if finding := self._search(question, is_mix_noticed=is_mix_noticed):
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
            np.isin(cells.day, [as_number(day) for day in days]) for days in (question.incident, question.reference)
        )
        factor = (is_now + is_before * as_young(age, question)) * (cells.day + age <= as_number(question.as_of))
        rows = replace(cells, is_now=is_now).reweighted(factor)
        least = HINT_Z_OF_FEW if cells.count[is_now].sum() < FEW_POSITIVES else HINT_Z
        return bool(rows.whole.weight.all() and rows.whole.z >= least)

    def _compared(self, rows: pl.DataFrame, question: Question, *, is_known: bool = False) -> Comparison:
        known = rows if is_known else as_known(rows, "recall", question)
        [measure] = measures("recall", known, question)
        counted = known.filter(measure.among)
        return comparison(counted, measure, question, columns_of(counted))

    def _search(self, question: Question, *, is_mix_noticed: bool) -> Finding | None:
        evidence = Evidence(self._compared(self._drawn.positives(question.days), question))
        if not evidence.is_searchable:
            return None
        return self._slice(evidence) or (None if is_mix_noticed else self._small_fall(evidence))

    def _slice(self, evidence: Evidence) -> Finding | None:
        rows, scores = evidence.rows, Witnessed.by_low_scores(evidence)
        # Neither half of a pair may show anything alone, so few rows are searched for every pair on a clear hint.
        in_any_pair = bool(rows.count[rows.is_now].sum() < FEW_POSITIVES and rows.whole.z >= HINT_Z)
        by_misses = least_chance(evidence, rows, 0 if in_any_pair else PROMISING) < 1
        if scores and least_chance(evidence, scores.witness, PROMISING_OF_SCORES) > LOW_SCORES_SHARE * self._chance:
            scores = None

        def pages(found: Attribution) -> bool:
            fall = found.contrast.inside.rise
            if by_misses and found.chance <= self._chance and fall >= LEAST_FALL:
                return True
            if not scores or fall < LEAST_WITNESSED_FALL:
                return False
            return scores.is_clear_only_in(rows.holds(found.conditions), self._witnessed_chance)

        # A slice of the segments alone has alerts of its own.
        slices = [
            found
            for found in (attribute(evidence) if by_misses or scores else ())
            if found.kind == "slice" and any(condition.column in self.monitor.inputs for condition in found.conditions)
            if pages(found)
        ]
        return _slice_finding(rows, slices[0]) if slices else None

    def _small_fall(self, evidence: Evidence) -> Finding | None:
        fall = small_fall(evidence, self._witnessed_chance)
        # Traffic that moves between declared slices raises a notice instead.
        declared = {self.monitor.column_of(name) for name in (*self.monitor.segments, VERSION_SEGMENT)}
        return _small_fall_finding(fall) if fall and not any(each.column in declared for each in fall.mix) else None

    def _has_lost_its_witness(self, alert: Alert, question: Question) -> bool:
        rows, mix = self._drawn.positives(question.days), conditions_from(alert.details["conditions"])
        if not {COLUMN + condition.column for condition in mix} <= set(rows.columns):
            return False
        evidence = Evidence(self._compared(rows, question))
        if not evidence.is_searchable:
            return False
        fall = Witnessed.by_mix(evidence, mix) if mix else Witnessed.by_low_scores(evidence)
        return bool(fall and fall.witness.whole.rise < LEFT_AT_RECOVERY * alert.details["rise"])

    def _judge_recovery(
        self, alert: Alert, usable: Integers, reference: Reference, today: int, verdict: Verdict
    ) -> None:
        """By the last week, or as many more days as the slice needs to have enough positives.

        A week's recall says little of a small fall, so its witness speaks for that week.
        """
        conditions = conditions_from(alert.details["conditions"]) if alert.subject == INPUT_SLICE else ()
        onset = self.calendar.index(alert.started_on)
        since = usable[usable > self.calendar.index(alert.opened_on)]
        for days in (since[-n:] for n in (RECOVERY_DAYS, 4 * RECOVERY_DAYS) if len(since) >= n):
            if not (question := self._question(days, usable, reference, today, before=onset)):
                return
            if alert.subject == SMALL_FALL and len(days) == RECOVERY_DAYS:
                if not self._has_lost_its_witness(alert, question):
                    continue
                verdict.closed[alert.alert_id] = "recovered"
                return
            rows = self._drawn.positives(question.days, [condition.column for condition in conditions])
            if not {COLUMN + condition.column for condition in conditions} <= set(rows.columns):
                break
            compared = self._compared(rows, question)
            rates = compared.rates(compared.sums(compared.holds(conditions)))
            if rates.size[NOW] >= LEAST_RECOVERY_ROWS:
                fall = (alert.reference_value or 0) - (alert.observed_value or 0)
                if (alert.reference_value or 0) - (1 - rates.now) < LEFT_AT_RECOVERY * fall:
                    verdict.closed[alert.alert_id] = "recovered"
                return
        else:
            if len(since) < 4 * RECOVERY_DAYS:
                return
        verdict.closed[alert.alert_id] = "retired"
