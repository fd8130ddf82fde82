"""Which days are the reference, as it grows until it is complete."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from recallwatch.arrays import Integers, Mask
from recallwatch.config import Monitor
from recallwatch.config.alerting import LEAST_REFERENCE_DAYS
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.records import Alert

USUAL_DAYS, MOST_DAYS = 56, 182
ENOUGH_LABELS = 300  # of the rarer class
# A growing reference is fitted again on reaching each of these numbers of days. Only the last year of it is fitted.
CHECKPOINTS = (LEAST_REFERENCE_DAYS, 21, 28, 42, USUAL_DAYS, 84, 126, MOST_DAYS, 270, 366)


@dataclass(frozen=True)
class Period:
    """Where a reference is taken from. With no `last`, it is the first healthy days from `first` on."""

    source: str = "learned"
    first: date = date.min
    last: date | None = None
    accepted_on: date = date.min  # alerts raised by then are what was accepted, so their days count


@dataclass(frozen=True)
class Reference:
    period: Period
    days: tuple[date, ...] = ()
    complete: bool = False
    fitted: tuple[date, ...] = ()  # the days in use, with the labels that they had on `fitted_on`
    fitted_on: date = date.min


def configured_period(monitor: Monitor) -> Period:
    return Period("configured", *monitor.reference) if monitor.reference else Period()


def grow(reference: Reference, monitor: Monitor, calendar: Calendar, alerts: Sequence[Alert], today: int) -> Reference:
    """The reference at the end of today."""
    if reference.complete:
        return reference
    period = reference.period
    healthy = np.ones(calendar.size, bool)
    if period.last is None:
        # A missed target says nothing about change, and may never clear.
        for alert in alerts:
            if alert.pages and alert.signal != "target" and alert.opened_on > period.accepted_on:
                end = calendar.index(alert.resolved_on) if alert.resolved_on else calendar.size
                healthy[max(calendar.index(alert.started_on), 0) : max(end, 0)] = False
    days, complete = choose_days(period, monitor, calendar, today, healthy)
    if len(days) == len(reference.days) and not complete and not alerts:
        return reference
    dates = tuple(calendar.date(day) for day in days)
    used = len(days) if complete else max((size for size in CHECKPOINTS if size <= len(days)), default=0)
    fitted = dates[:used][-CHECKPOINTS[-1] :] if used >= LEAST_REFERENCE_DAYS else ()
    # A day that turns final out of turn waits for the next checkpoint.
    if fitted == reference.fitted or (
        len(fitted) == len(reference.fitted) and set(reference.fitted) <= set(dates) and not complete
    ):
        return replace(reference, days=dates, complete=complete)
    return Reference(period, dates, complete, fitted, calendar.date(today))


def choose_days(
    period: Period, monitor: Monitor, calendar: Calendar, today: int, healthy: Mask
) -> tuple[Integers, bool]:
    """The final days of a period that pass quality and have labels, and whether no more will join them."""
    first = max(calendar.index(period.first), 0)
    last = today if period.last is None else min(calendar.index(period.last), today)
    days = np.arange(first, last + 1)
    days = days[(calendar.predictions[days] > 0) & (healthy & calendar.passed(today))[days]]
    final = calendar.final_on[days] <= today
    labelled = calendar.labelled(days, today) > 0
    chosen = days[final & labelled]
    if period.last is not None:
        over = calendar.index(period.last) <= min(today, calendar.taken - 1)
        return chosen, bool(over and final.all() and len(chosen) >= LEAST_REFERENCE_DAYS)
    labels, positives = (calendar.labelled(chosen, today, positive=side).cumsum() for side in (False, True))
    if monitor.declared_classes or monitor.task == "detection":
        rarer = labels // max(len(monitor.declared_classes), 2)
    else:
        rarer = np.minimum(positives, labels - positives)
    size = min(max(int(rarer.searchsorted(ENOUGH_LABELS)) + 1, USUAL_DAYS), MOST_DAYS)
    return chosen[:size], len(chosen) >= size
