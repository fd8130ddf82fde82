"""Each day's sums that need no labels. A day's rows are deleted with its tallies, and added up again when next read."""

import numpy as np
import polars as pl

from recallwatch.config import Monitor
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.records import derived_id
from recallwatch.signals.traffic import LEAST_SLICE_ROWS, LEAST_SLICE_SHARE, MOST_CLASSES_BY_SLICE, Sums, Traffic
from recallwatch.sql import statement
from recallwatch.store import tallies
from recallwatch.store.alerts_tallies import numbered
from recallwatch.store.connection import Store
from recallwatch.store.state import TrafficSummed
from recallwatch.tallies.schema import UNIT


def read_traffic(store: Store, monitor: Monitor, calendar: Calendar) -> Traffic:
    found = _up_to_date(store, monitor, calendar)
    if monitor.task != "detection":  # a class that only the labels know is never predicted
        found = found.filter(pl.col("class").is_null() | pl.col("class").is_in(monitor.declared_classes))
    units = sorted({Unit(), *(Unit(*unit) for unit in found.select(UNIT).unique().rows())}, key=Unit.order)
    found = found.join(numbered(units), on=UNIT, nulls_equal=True)
    sums = np.zeros((len(Sums._fields), calendar.size, len(units)))
    sums[:, calendar.indices(found["day"]).to_numpy(), found["unit"].to_numpy()] = (
        found.select(Sums._fields).to_numpy().T
    )
    traffic = Traffic(units, Sums(*sums))
    traffic.sums.rows[:, units.index(Unit())] = calendar.predictions  # a detector's are those of all its classes
    return traffic


def _up_to_date(store: Store, monitor: Monitor, calendar: Calendar) -> pl.DataFrame:
    """The rows of the calendar's days. If other slices or classes are watched than before, all are summed anew."""
    name, first, last = monitor.name, calendar.first, calendar.date(calendar.size - 1)
    watched = store.frame(statement("traffic_slices"), name, first, last, LEAST_SLICE_SHARE, LEAST_SLICE_ROWS)
    is_detector = monitor.task == "detection"
    classes_by_slice = not is_detector and len(monitor.declared_classes) <= MOST_CLASSES_BY_SLICE
    summed = TrafficSummed(units=derived_id(watched.rows(), classes_by_slice, is_detector))
    if store.state(name, TrafficSummed) != summed:
        tallies.delete(store, "traffic", name)
        store.set_state(name, summed)
    stored = tallies.read(store, "traffic", name, f"day BETWEEN '{first}' AND '{last}'")
    missing = {calendar.date(day) for day in range(calendar.size)} - set(stored["day"].unique())
    store.connection.register("watched", watched.to_arrow())
    fresh = store.frame(statement("traffic", days=tallies.on_days(missing)), name, classes_by_slice, is_detector)
    store.insert("traffic", fresh, monitor=name)
    return pl.concat([stored, fresh])
