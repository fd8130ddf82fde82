"""The counts in which shortfalls are looked for."""

import numpy as np
import polars as pl

from recallwatch.arrays import Floats
from recallwatch.config import VERSION_SEGMENT, Monitor
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.shortfalls.supplies import BUSY, LARGE, SegmentCounts, Supplies
from recallwatch.sql import statement
from recallwatch.store import tallies
from recallwatch.store.connection import Store
from recallwatch.store.state import LabelSupply, Progress


def read_supplies(store: Store, monitor: Monitor, calendar: Calendar) -> Supplies:
    progress, labels = store.state(monitor.name, Progress), store.state(monitor.name, LabelSupply) or LabelSupply()
    dated = None
    if progress and progress.by_label_day:
        span = f"side = 'labels' AND day BETWEEN '{calendar.first}' AND '{calendar.date(calendar.size - 1)}'"
        dated = _by_day(tallies.read(store, "fingerprints", monitor.name, span), "n", calendar)
    return Supplies(_segments(store, monitor, calendar, labels), dated, labels.n_unmatched, labels.wait.usual)


def _segments(store: Store, monitor: Monitor, calendar: Calendar, labels: LabelSupply) -> list[SegmentCounts]:
    names = [name for name in monitor.segments if name != VERSION_SEGMENT]  # versions are meant to be replaced
    if not names:
        return []
    parameters = {
        "monitor": monitor.name,
        "segments": names,
        "first": calendar.first,
        "last": calendar.date(calendar.size - 1),
        "implied_class": labels.implied_class,
        "large_share": LARGE.share,
        "large_rows": LARGE.daily_rows,
        "busy_share": BUSY.share,
        "busy_rows": BUSY.daily_rows,
    }
    found = store.connection.sql(statement("slice_supplies"), params=parameters).pl()
    return [_segment(name, found.filter(segment=name), calendar) for name in names]


def _segment(name: str, found: pl.DataFrame, calendar: Calendar) -> SegmentCounts:
    whole, slices = found.filter(pl.col("segment_value").is_null()), found.drop_nulls("segment_value")
    values = slices["segment_value"].unique().sort().to_list()
    places = calendar.indices(slices["day"]).to_numpy(), slices["segment_value"].rank("dense").to_numpy() - 1
    rows, labels = np.zeros((2, calendar.size, len(values)))
    rows[places], labels[places] = slices["n"].to_numpy(), slices["labels"].to_numpy()
    totals = (_by_day(whole, column, calendar) for column in ("n", "labels", "n_with_a_value"))
    return SegmentCounts(name, values, rows, labels, *totals)


def _by_day(rows: pl.DataFrame, column: str, calendar: Calendar) -> Floats:
    counts = np.zeros(calendar.size)
    counts[calendar.indices(rows["day"]).to_numpy()] = rows[column].to_numpy()
    return counts
