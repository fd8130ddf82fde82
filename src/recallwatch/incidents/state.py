"""What one day's judging hands to the next."""

from dataclasses import dataclass, field
from datetime import date

from recallwatch.signals.records import Alert
from recallwatch.signals.reference import Reference
from recallwatch.signals.silent_failures import LabelLag


@dataclass(frozen=True)
class State:
    reference: Reference
    as_of: date | None = None
    alerts: list[Alert] = field(default_factory=list)
    recovered_on: date = date.min  # drift is looked for from this day on
    failed_days: frozenset[date] = frozenset()
    label_lag: LabelLag = field(default_factory=LabelLag)
