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
        start, end = calendar.days_under(alert)
        if start != first:  # an accepted period that starts with the gap makes it normal
            normal[start:end] = False
    return normal
