"""Which days are the reference: the last year or so of healthy days, or a period that was chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from math import ceil

import numpy as np

from recallwatch.arrays import Integers, Mask
from recallwatch.config import Monitor
from recallwatch.config.alerting import LEAST_BATCHES, LEAST_REFERENCE_DAYS
from recallwatch.history.cadence import BATCH_REACH_DAYS, Cadence, cadence_of, find_batches
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.records import DRIFT, Alert

ENOUGH_LABELS = 300  # of the rarer class, for the early days to be complete
# A reference is fitted again when it is older by this share, and at least every so many days.
REFIT_SHARE, LONGEST_REFIT_WAIT = 1 / 3, 56
# Accepted days that another page covers too are used only if fewer than this many are free of it.
LEAST_CLEAN_DAYS = 3


@dataclass(frozen=True)
class Durations:
    """Each is so many days for a daily model, and at least so many batches for a weekly or a monthly one."""

    cadence: Cadence

    @classmethod
    def on(cls, today: int, monitor: Monitor, calendar: Calendar) -> "Durations":
        return cls(cadence_of(monitor, calendar.predictions[: today + 1]))

    def _batches(self, days: int, at_least: int) -> int:
        return max(ceil(days / self.cadence.days), at_least)

    # These count days with predictions.
    @property
    def least_days(self) -> int:
        return self._batches(LEAST_REFERENCE_DAYS, LEAST_BATCHES)

    @property
    def early_days(self) -> int:
        """Eight of each weekday."""
        return self._batches(56, 8)

    @property
    def most_early_days(self) -> int:
        """After half a year a model is no longer new, however few its labels."""
        return self._batches(182, 12)

    @property
    def most_days(self) -> int:
        """Every season once."""
        return self._batches(365, 24)

    # These count days of the calendar.
    @property
    def longest_span(self) -> int:
        return self.cadence.span(self.early_days)

    @property
    def held_back(self) -> int:
        """A fault may take this long to page, and must not be learned meanwhile."""
        return self.cadence.span(self._batches(28, 2))

    @property
    def recovery_span(self) -> int:
        """Every weekday once."""
        return self.cadence.span(self._batches(7, 2))


@dataclass(frozen=True)
class Period:
    """Where a reference is taken from. With no `last`, it keeps learning from the healthy days since `first`."""

    source: str = "learned"  # or "configured", or "accepted"
    first: date = date.min
    last: date | None = None
    accepted_on: date = date.min
    incident_id: str | None = None  # the one that was accepted, if one was named
    only_closes: bool = False  # the drift had passed, so the last accept closed it and took none of its days


@dataclass(frozen=True)
class Reference:
    period: Period
    days: tuple[date, ...] = ()  # in use, or gathered so far while they are too few
    complete: bool = False  # the early days are all there or, for a fixed period, all its days are final
    fitted_on: date | None = None  # the days count with the labels that they had then. None while they are too few
    early: tuple[date, ...] = ()  # its first days, which the slow check is against
    # The reference before an accept. It lends its noise while the new days are few, and is still the reference of
    # the `kept` units, whose own drift was not accepted.
    former: tuple[date, ...] = ()
    kept: tuple[Unit, ...] = ()
    expected_on: date | None = None  # the day from which drift should be able to page, while it cannot


def configured_period(monitor: Monitor) -> Period:
    return Period("configured", *monitor.reference) if monitor.reference else Period()


def learn(reference: Reference, monitor: Monitor, calendar: Calendar, alerts: Sequence[Alert], today: int) -> Reference:
    """The reference at the end of today."""
    period = reference.period
    is_due = _is_refit_due(reference, calendar, alerts, today)
    if reference.complete and (period.last or not is_due):
        return reference
    durations = Durations.on(today, monitor, calendar)
    candidates, kept = labelled_days(period, calendar, today), tuple[Unit, ...]()
    if period.last:
        days, early, complete = candidates, candidates[:0], _is_over(period, calendar, today)
    else:
        candidates, kept = _healthy_days(candidates, period, calendar, alerts)
        early, complete = early_days(candidates, monitor, calendar, today, durations)
        days = _settled(candidates, early, period, calendar, today, durations)
    if not is_due and complete == reference.complete:
        return reference

    dates = _dates(calendar, days)
    former = reference.former if kept or len(days) < durations.early_days / 2 else ()
    if not former and (len(days) < durations.least_days or (period.last or date.min) > calendar.date(today)):
        if reference.fitted_on:  # a page's onset has cut it short, and a page needs a reference in order to end
            return reference
        return Reference(period, dates, expected_on=_expected_on(period, days, monitor, calendar, today, durations))
    learned = Reference(period, dates, complete, reference.fitted_on, _dates(calendar, early), former, kept)
    if learned == reference and reference.fitted_on:
        were_final = calendar.final_on[days] <= calendar.index(reference.fitted_on)
        if were_final.all():
            return reference
    return replace(learned, fitted_on=calendar.date(today))


def _is_refit_due(reference: Reference, calendar: Calendar, alerts: Sequence[Alert], today: int) -> bool:
    if not reference.fitted_on or not reference.days:
        return True
    if _labelling_has_changed(reference, calendar, today):
        return True
    day = calendar.date(today)
    if alerts and alerts[-1].opened_on == day:
        return any(
            alert.opened_on == day and alert.pages and alert.started_on <= reference.days[-1] for alert in alerts
        )
    age = (reference.fitted_on - (reference.early or reference.days)[0]).days + 1
    wait = min(max(int(REFIT_SHARE * age), 1), LONGEST_REFIT_WAIT)
    return (day - reference.fitted_on).days >= wait and bool(calendar.eventful[today])


def _labelling_has_changed(reference: Reference, calendar: Calendar, today: int) -> bool:
    if not calendar.gap.any():
        return False
    now, then = labelled_days(reference.period, calendar, today), comparable_days(reference.days, calendar, today)
    return calendar.usual_gap(now) != calendar.usual_gap(then)


def labelled_days(period: Period, calendar: Calendar, today: int) -> Integers:
    """The period's days that pass quality and can be compared. Where labels have times, they need not be final."""
    first = max(calendar.index(period.first), 0)
    last = today if period.last is None else min(calendar.index(period.last), today)
    return _usable(np.arange(first, last + 1), calendar, today)


def comparable_days(dates: Sequence[date], calendar: Calendar, today: int) -> Integers:
    """Those that still pass quality and have labels: a day may have been restated since it was chosen."""
    days = np.unique(np.array([calendar.index(day) for day in dates], int))
    return _usable(days[(days >= 0) & (days <= today)], calendar, today)


def _usable(days: Integers, calendar: Calendar, today: int) -> Integers:
    """Days on which only flagged rows have labels show no misses, so they never mix with days that do. The latest
    days say which sort is kept."""
    days = days[calendar.passed(today)[days] & (_comparable_on(calendar)[days] <= today)]
    is_alike: Mask = calendar.gap[days] == calendar.usual_gap(days)
    return days[is_alike]


def _comparable_on(calendar: Calendar) -> Integers:
    return calendar.first_labelled_on if calendar.timed else np.maximum(calendar.first_labelled_on, calendar.final_on)


def first_day_after_accept(period: Period, calendar: Calendar) -> int:
    """Days that had no evidence yet were not there to be accepted, so they are judged as any other."""
    return int(np.flatnonzero(_comparable_on(calendar) <= calendar.index(period.accepted_on)).max(initial=-1)) + 1


def _is_over(period: Period, calendar: Calendar, today: int) -> bool:
    first, last = max(calendar.index(period.first), 0), calendar.index(period.last or date.max)
    return last <= min(today, calendar.taken - 1) and bool((calendar.final_on[first : last + 1] <= today).all())


def _healthy_days(
    days: Integers, period: Period, calendar: Calendar, alerts: Sequence[Alert]
) -> tuple[Integers, tuple[Unit, ...]]:
    """Those under no page, but for one that was accepted; and the units that must not learn from them."""
    # A missed target says nothing about change, and may never clear.
    pages = [alert for alert in alerts if alert.pages and alert.signal != "target" and alert.resolution != "accepted"]
    clean = days[~_under(pages, calendar)[days]]
    if period.source != "accepted" or len(clean) >= LEAST_CLEAN_DAYS:
        return clean, ()
    # One incident was accepted while another was open on the same days. Its slices go on with the former reference.
    after = first_day_after_accept(period, calendar)
    shared = days[(days < after) & ~_under([alert for alert in pages if not alert.is_open], calendar)[days]]
    drifts = [alert for alert in pages if alert.is_open and alert.subject == DRIFT]
    in_slices = {alert.incident_id for alert in drifts if alert.unit.segment is not None}
    kept = [alert.unit for alert in drifts if alert.unit.segment is not None or alert.incident_id not in in_slices]
    return np.union1d(shared, clean), tuple(dict.fromkeys(kept))


def _under(pages: Sequence[Alert], calendar: Calendar) -> Mask:
    covered = np.zeros(calendar.size, bool)
    for alert in pages:
        start, end = calendar.days_under(alert)
        covered[start:end] = True
    return covered


def early_days(
    days: Integers, monitor: Monitor, calendar: Calendar, today: int, durations: Durations
) -> tuple[Integers, bool]:
    """The first final days among these, as many as give enough labels, and whether they are all there."""
    final = days[calendar.final_on[days] <= today][: durations.most_early_days]
    labels, positives = (calendar.labelled(final, today, positive=side).cumsum() for side in (False, True))
    if monitor.kind == "binary":
        rarer = np.minimum(positives, labels - positives)
    else:
        rarer = labels // max(len(monitor.declared_classes), 2)
    size = min(max(int(rarer.searchsorted(ENOUGH_LABELS)) + 1, durations.early_days), durations.most_early_days)
    return final[:size], len(final) >= size


def _settled(
    days: Integers, early: Integers, period: Period, calendar: Calendar, today: int, durations: Durations
) -> Integers:
    """Those that are old enough to learn from. A new reference cannot wait as long, or it would have nothing."""
    if not len(days):
        return days
    after = first_day_after_accept(period, calendar) if period.source == "accepted" else 0
    held_back = min(durations.held_back, (today - max(int(days[0]), after)) // 2)
    is_settled = (days <= today - held_back) | (days < after) | np.isin(days, early[: durations.early_days])
    is_settled[: 1 if after else durations.least_days] = True
    return days[is_settled][-durations.most_days :]


def _expected_on(
    period: Period, days: Integers, monitor: Monitor, calendar: Calendar, today: int, durations: Durations
) -> date | None:
    """If predictions and labels keep coming as they have. None if that cannot be told, or will never be."""
    missing, wait = max(durations.least_days - len(days), 0), monitor.labels.wait_days
    if period.last and missing and _is_over(period, calendar, today):
        return None
    cadence = durations.cadence
    if len(days):
        batches = find_batches(calendar.predictions[: today + 1])
        if not monitor.cadence and len(batches) == 1 and today - batches.last[0] > BATCH_REACH_DAYS:
            return None  # one batch does not show when the next will come
        pace = max((days[-1] - days[0]) / max(len(days) - 1, 1), 1) if cadence.is_daily else cadence.days
        # An overdue batch may come tomorrow.
        next_on = max(int(_comparable_on(calendar)[days[-1]]) + ceil(pace), today + 1)
        first_judged_on = next_on + ceil(missing * pace)
    elif wait is not None:
        first_judged_on = max(calendar.index(period.first), 0, today - wait + 1) + wait + cadence.span(missing)
    else:
        return None
    return calendar.date(max(first_judged_on, calendar.index(period.last or date.min) + 1))


def days_to_estimate_from(period: Period, monitor: Monitor, calendar: Calendar) -> list[date]:
    """The early days whatever was alerted: alerts depend on when runs were made, and `metrics` must not."""
    today = calendar.size - 1
    days, durations = labelled_days(period, calendar, today), Durations.on(today, monitor, calendar)
    days = (
        days[calendar.final_on[days] <= today]
        if period.last
        else early_days(days, monitor, calendar, today, durations)[0]
    )
    return list(_dates(calendar, days)) if len(days) >= durations.least_days else []


def _dates(calendar: Calendar, days: Integers) -> tuple[date, ...]:
    return tuple(calendar.date(day) for day in days.tolist())
