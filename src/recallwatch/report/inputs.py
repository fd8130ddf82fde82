"""How a monitor's inputs have moved lately."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import date

from recallwatch.causes.shifts import input_shifts
from recallwatch.config import Monitor
from recallwatch.store.connection import Store
from recallwatch.store.drawn import StoredRows

_LATEST_DAYS, _REFERENCE_DAYS = 7, 28  # with predictions


def moved_inputs(store: Store, monitor: Monitor, reference: Sequence[date], last: date) -> dict[str, object] | None:
    """The latest days against the last of the reference's or, while it has none, against the first days."""
    stored = StoredRows(store, monitor)
    days = [day for day in stored.days if day <= last]
    earlier, latest = days[:-_LATEST_DAYS], days[-_LATEST_DAYS:]
    before = sorted(set(earlier) & set(reference))[-_REFERENCE_DAYS:] or earlier[:_REFERENCE_DAYS]
    if not before:
        return None
    shifts = input_shifts(stored.read([*before, *latest]), monitor.inputs, before, latest)
    return {"days": [latest[0], latest[-1]], "reference": [before[0], before[-1]], "shifts": list(map(asdict, shifts))}
