"""Pages for a part of the sources that has stopped while the rest goes on: a slice, its labels, or their join."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from recallwatch.arrays import Floats, Integers, quotient
from recallwatch.config import Monitor
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.records import DATA_QUALITY, NO_DATA, Alert, Finding, Resolution, Verdict
from recallwatch.signals.shortfalls.spells import LAST_WEEK_DAYS, LONGEST_SPELL_DAYS, Limits, Spell, Supply, find_spells
from recallwatch.signals.shortfalls.supplies import BUSY, LARGE, SegmentCounts, Supplies
from recallwatch.signals.silent_failures import LABELS
from recallwatch.signals.wording import counted, percent, rounded, slice_name

SLICE_PREDICTIONS, SLICE_LABELS, UNMATCHED = SUBJECTS = ("slice predictions", "slice labels", "unmatched labels")

# A slice has stopped at a tenth of its usual rate. Three days are more than a weekend.
STOPPED = Limits(low=0.1, recovered=0.25, least_days=3)
# A slice that has rows on fewer days than a working week, such as a league's fixtures, keeps a calendar of its own.
LEAST_SHARE_OF_DAYS = 0.65
# The share of labels that match is steady, so a fall by a quarter tells. One day may be a late load of predictions.
JOINING = Limits(low=0.75, recovered=0.9, least_days=2)
# Where only the labelled share of the predictions is known, which is less steady, it has to halve.
LABELLED = Limits(low=0.5, recovered=0.75, least_days=3)
# Labels that belong to another model, or repeat earlier ones, lower the share that match and not their number.
FEWER_MATCHES_SHARE = 0.85
# Rows went elsewhere if this share of them turns up there. A day's total is too noisy to show it for a small slice.
TURNED_UP_SHARE, LEAST_SHARE_SEEN_IN_A_TOTAL = 0.5, 0.2
NEWCOMER_SHARE = 0.25  # a slice is new if it had at most this share of what it has now
# A day that is short of labels with no time may never become final. It is due at twice the usual wait, plus a week.
TIMES_THE_USUAL_WAIT, GRACE_DAYS = 2, 7


class _Describe(Protocol):
    def __call__(self, spell: Spell) -> str | None:
        """The message, or None if the spell has an innocent explanation."""


@dataclass(frozen=True)
class _Watch:
    signal: str
    subject: str
    unit: Unit
    supply: Supply
    limits: Limits
    describe: _Describe


class Shortfalls:
    def __init__(self, monitor: Monitor, calendar: Calendar, supplies: Supplies) -> None:
        self.monitor, self.calendar, self.supplies = monitor, calendar, supplies
        watches = [self._join_watch(), *(w for segment in supplies.segments for w in self._slice_watches(segment))]
        self._watches = {(watch.subject, watch.unit): watch for watch in watches}
        self._found = [
            (spell, self._finding(watch, spell, message))
            for watch in watches
            for spell in find_spells(watch.supply, watch.limits)
            if (message := watch.describe(spell))
        ]

    def judge(self, today: int, alerts: Sequence[Alert], verdict: Verdict) -> None:
        """`alerts` has the resolved ones too, since a spell that was accepted is not raised again."""
        ours = [alert for alert in alerts if alert.subject in SUBJECTS]
        for alert in ours:
            if alert.is_open and (resolution := self._resolution(alert, today)):
                verdict.closed[alert.alert_id] = resolution
        for spell, finding in self._found:
            is_under_way = spell.raised_on <= today and (spell.ended_on is None or today < spell.ended_on)
            ends = (alert.resolved_on for alert in ours if alert.key == finding.key)
            if is_under_way and all(end and end < finding.started_on for end in ends):
                verdict.found.append(finding)
        standing = [*verdict.found, *(alert for alert in ours if alert.is_open)]
        dated = self.supplies.labels_dated
        if any(found.subject == UNMATCHED for found in standing) and (dated is None or dated[today]):
            # Labels that arrive and do not match have not stopped, though they look so from the predictions' side.
            verdict.found[:] = [found for found in verdict.found if found.subject != LABELS]

    def _resolution(self, alert: Alert, today: int) -> Resolution | None:
        if not (watch := self._watches.get((alert.subject, alert.unit))):
            return "retired"
        rate = watch.supply.recent_rate(today, watch.limits.least_days)
        if rate is not None and rate > watch.limits.recovered * (alert.reference_value or 0):
            return "recovered"
        is_gone = (
            alert.subject == SLICE_PREDICTIONS and today - self.calendar.index(alert.started_on) >= LONGEST_SPELL_DAYS
        )
        return "retired" if is_gone else None

    def _finding(self, watch: _Watch, spell: Spell, message: str) -> Finding:
        values = rounded(spell.usual_rate), rounded(spell.rate)
        return Finding(watch.signal, watch.subject, watch.unit, self.calendar.date(spell.days[0]), *values, message)

    @property
    def _on_the_day(self) -> Integers:
        return np.arange(self.calendar.size)

    @property
    def _labels_due_on(self) -> Integers:
        if self.supplies.usual_wait is None:
            return self.calendar.final_on
        overdue = self._on_the_day + TIMES_THE_USUAL_WAIT * self.supplies.usual_wait + GRACE_DAYS
        return np.minimum(self.calendar.final_on, overdue)

    def _slice_watches(self, segment: SegmentCounts) -> Iterator[_Watch]:
        for column, value in enumerate(segment.values):
            unit, rows, labels = (
                Unit(segment.name, value),
                segment.slice_rows[:, column],
                segment.slice_labels[:, column],
            )
            predictions = Supply.of(rows, segment.rows, self._on_the_day)
            stopped = partial(self._slice_stopped, segment, column)
            yield _Watch(NO_DATA, SLICE_PREDICTIONS, unit, predictions, STOPPED, stopped)
            # Against the other slices, so that a change in how much is labelled overall counts for nothing.
            as_the_others = rows * quotient(segment.labels - labels, segment.rows - rows)
            supply = Supply.of(labels, as_the_others, self._labels_due_on)
            yield _Watch(DATA_QUALITY, SLICE_LABELS, unit, supply, STOPPED, partial(self._slice_unlabelled, unit))

    def _slice_stopped(self, segment: SegmentCounts, column: int, spell: Spell) -> str | None:
        last_week = spell.baseline_days[-LAST_WEEK_DAYS:]
        own, all_rows = segment.slice_rows[last_week, column].mean(), segment.rows[last_week].mean()
        if own < min(LARGE.share * all_rows, max(BUSY.share * all_rows, BUSY.daily_rows)):
            return None
        days_present = np.count_nonzero(segment.slice_rows[spell.baseline_days, column])
        if days_present < LEAST_SHARE_OF_DAYS * len(spell.baseline_days) or _went_to_other_slices(segment, spell):
            return None
        name, since = slice_name(Unit(segment.name, segment.values[column])), self.calendar.date(spell.days[0])
        without_value = (segment.rows - segment.rows_with_a_value)[spell.days].sum()
        cause = f"Check the job that logs them, and whether {segment.name} is still filled in."
        if without_value < TURNED_UP_SHARE * spell.missing:
            cause = "Check the job that logs them."
        return (
            f"Predictions with {name} have stopped since {since}, while the others go on. They were "
            f"{percent(spell.usual_rate)} of all. {cause} If they are gone for good, `recallwatch accept` closes this."
        )

    def _slice_unlabelled(self, unit: Unit, spell: Spell) -> str:
        since = self.calendar.date(spell.days[0])
        return (
            f"Predictions with {slice_name(unit)} have had next to no labels since {since}, while others get theirs. "
            f"About {spell.missing:,.0f} are missing, so the figures say little of that slice. Check the job that "
            "loads them, and that their ids still match. If they only take longer, set labels.wait_days."
        )

    def _join_watch(self) -> _Watch:
        calendar, dated = self.calendar, self.supplies.labels_dated
        # Where no label means a negative, only the positives are rows of the source.
        labels = calendar.positives if self.monitor.labels.missing == "negative" else calendar.labels
        known = calendar.label_on < calendar.size
        by_day = calendar.label_of if dated is None else calendar.label_on
        matched = np.bincount(by_day[known], labels[known], calendar.size).astype(float).clip(0)
        if dated is None:
            supply = Supply.of(matched, calendar.predictions.astype(float), self._labels_due_on)
            return _Watch(DATA_QUALITY, UNMATCHED, Unit(), supply, LABELLED, self._fewer_labelled)
        supply = Supply.of(matched, dated, self._on_the_day)
        return _Watch(DATA_QUALITY, UNMATCHED, Unit(), supply, JOINING, partial(self._fewer_matching, matched))

    def _fewer_matching(self, matched: Floats, spell: Spell) -> str | None:
        if matched[spell.days].mean() > FEWER_MATCHES_SHARE * matched[spell.baseline_days].mean():
            return None
        return (
            f"Labels still arrive, but since {self.calendar.date(spell.days[0])} only {percent(spell.rate)} of them "
            f"match a prediction, where {percent(spell.usual_rate)} did. {_CURE_FOR_IDS}"
        )

    def _fewer_labelled(self, spell: Spell) -> str | None:
        if self.supplies.n_unmatched < TURNED_UP_SHARE * spell.missing:  # labelling fewer rows is no fault
            return None
        return (
            f"The source has {counted(self.supplies.n_unmatched, 'label')} that match no prediction, and since "
            f"{self.calendar.date(spell.days[0])} only {percent(spell.rate)} of predictions get one, where "
            f"{percent(spell.usual_rate)} did. {_CURE_FOR_IDS}"
        )


_CURE_FOR_IDS = (
    "The figures rest on those alone. Check whether the ids on either side have changed their format, and that "
    "predictions are loaded in full and kept until their labels come."
)


def _went_to_other_slices(segment: SegmentCounts, spell: Spell) -> bool:
    """A slice that was renamed, replaced or merged into another has lost no rows."""
    before, during = (
        segment.slice_rows[days].sum(axis=0) / segment.rows[days].sum() for days in (spell.baseline_days, spell.days)
    )
    is_newcomer = before <= NEWCOMER_SHARE * during
    if during[is_newcomer].sum() >= TURNED_UP_SHARE * spell.usual_rate:
        return True
    usual_rows, rows = (segment.rows_with_a_value[days].mean() for days in (spell.baseline_days, spell.days))
    total_held = rows >= usual_rows * (1 - TURNED_UP_SHARE * spell.usual_rate)
    return bool(spell.usual_rate >= LEAST_SHARE_SEEN_IN_A_TOTAL and total_held)
