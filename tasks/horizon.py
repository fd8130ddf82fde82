"""How far a run reads: up to the day that it was asked for, and never less far than the store has come."""

from dataclasses import replace
from datetime import date

from recallwatch.config import Monitor
from recallwatch.errors import DayRefused, RecallwatchError
from recallwatch.sources.clock import Horizon
from recallwatch.store.connection import Store
from recallwatch.store.profiles import first_stored_day
from recallwatch.store.state import Progress
from recallwatch.tasks.request import Request


def horizon_of(store: Store, monitor: Monitor, request: Request) -> Horizon:
    reached, taken = _progress_to_keep(store, monitor)
    horizon = Horizon.at(monitor.timezone, monitor.lag_days, request.as_of, reached)
    if horizon.through > horizon.today:
        raise DayRefused(f"--as-of {request.as_of} is in the future: today is {horizon.today} in {monitor.timezone}.")
    if request.as_of and reached and request.as_of < reached:
        raise DayRefused(
            f"--as-of {request.as_of} is before {reached}, which the store has reached for {monitor.name!r}. "
            "To replay an earlier day, pass --store with another file."
        )
    return replace(horizon, through=max(min(horizon.through, request.last or date.max), taken or date.min))


def _progress_to_keep(store: Store, monitor: Monitor) -> tuple[date | None, date | None]:
    """The day that the store has reached, and the last that it took. A day that has not come was a wrong clock's."""
    progress, today = store.state(monitor.name, Progress), Horizon.at(monitor.timezone, monitor.lag_days).today
    if not progress:
        return None, None
    if progress.reached <= today:
        return progress.reached, progress.through
    if (first := first_stored_day(store, monitor.name)) and first > today:
        raise RecallwatchError(
            f"This machine's clock says {today}, which is before the first day of {monitor.name!r}, {first}. "
            "Correct the clock. Nothing was changed."
        )
    return None, None
