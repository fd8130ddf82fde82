"""Keeping the `estimated_` columns of `metrics` up to date."""

from datetime import date, timedelta

import polars as pl

from recallwatch.config import Monitor
from recallwatch.history.reasons import Reason
from recallwatch.kinds import kind_of
from recallwatch.metrics.label_free import estimated_metrics
from recallwatch.metrics.windows import first_day
from recallwatch.signals.drift.cells import Unit, Units
from recallwatch.signals.drift.estimates import reference_curves
from recallwatch.signals.records import derived_id
from recallwatch.sql import statement
from recallwatch.store import tallies
from recallwatch.store.alerts_tallies import SAME_UNIT, numbered, register_units
from recallwatch.store.connection import Store
from recallwatch.store.state import Estimated

UNIT_DAYS_AT_ONCE = 100_000


def update_estimates(
    store: Store, monitor: Monitor, found: list[Unit], reference: list[date], everything: bool
) -> None:
    """Recomputes the windows from the first day whose predictions have changed, or all if the curves have."""
    name, units = monitor.name, Units(found)
    register_units(store, numbered(units))
    on_days = tallies.on_days(reference if monitor.has_probabilities else ())
    pooled = store.frame(statement("estimates_reference", same_unit=SAME_UNIT, on_days=on_days), name)
    windows = monitor.measured_windows
    before = store.state(name, Estimated) or Estimated(curves="", restated_at=None)
    [(first, last, settings, restated_at, changed)] = store.rows(
        statement("estimates_changes"), name, before.restated_at or 0, str(Reason.LABELS)
    )
    sums = pooled.select("bin", "actual", "weight", "score_sum").to_numpy().round(6).tobytes()
    curves = derived_id(sums, windows, settings)
    if everything or curves != before.curves:
        tallies.delete(store, "estimates", name)
        changed = first
    if changed and not pooled.is_empty():
        tallies.delete(store, "estimates", name, f"day >= '{changed}'")
        store.connection.register("curves", reference_curves(pooled, units).to_arrow())
        last_window, step = last + timedelta(max(windows) - 1), max(UNIT_DAYS_AT_ONCE // len(units), *windows)
        for offset in range(0, (last_window - changed).days + 1, step):
            start = changed + timedelta(offset)
            _insert(store, monitor, numbered(units), start, min(start + timedelta(step - 1), last_window))
    store.set_state(name, Estimated(curves=curves, restated_at=restated_at))


def _insert(store: Store, monitor: Monitor, units: pl.DataFrame, first: date, last: date) -> None:
    """The windows that end from `first` to `last`."""
    windows, with_recall = monitor.measured_windows, kind_of(monitor).scores_every_positive
    daily = store.frame(statement("estimates", same_unit=SAME_UNIT), monitor.name, first_day(first, max(windows)), last)
    estimates = estimated_metrics(daily, units, first, last, windows, with_recall=with_recall)
    store.insert("estimates", estimates, monitor=monitor.name)
