"""The days from which a stream's habits are learned."""

from collections.abc import Sequence

import numpy as np

from recallwatch.arrays import Mask
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.records import Alert


def normal_days(calendar: Calendar, earlier: Sequence[Alert], first: int) -> Mask:
    """Those from `first` on, but for the gaps that `earlier` alerts were about: an outage is no habit."""
    normal = np.arange(calendar.size) >= first
    for alert in earlier:
        start, end = days_under(calendar, alert)
        if start != first:  # an accepted period that starts with the gap makes it normal
            normal[start:end] = False
    return normal


def days_under(calendar: Calendar, alert: Alert) -> tuple[int, int]:
    """The first day that an alert was about, and the day after its last."""
    end = calendar.index(alert.resolved_on) if alert.resolved_on else calendar.size
    return max(calendar.index(alert.started_on), 0), max(end, 0)
