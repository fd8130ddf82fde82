"""Recomputing the windows that hold a changed day."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from math import ceil
from types import ModuleType

import polars as pl

from recallwatch.config import Config, Monitor
from recallwatch.metrics import windows as classification
from recallwatch.metrics.windows import mark_final, without_calibration
from recallwatch.quality.history import DayHistory
from recallwatch.sources.clock import runs_of
from recallwatch.sql import literal
from recallwatch.store import pending, tallies
from recallwatch.store.connection import Store
from recallwatch.store.history import young_days
from recallwatch.tasks.step import step

# Working memory for each window that is computed and for each cell of ranks that is read, with room for the rest.
_BYTES_PER_WINDOW, _BYTES_PER_CELL = 10_000, 400
_BYTES_PER_DAY = 5 * 10**6  # for the ranks of one slice, which cannot be split into parts


@step()
def measure(store: Store, config: Config, monitor: Monitor, history: DayHistory) -> None:
    name = monitor.name
    windows = sorted({*monitor.windows, *(target.window_days for target in monitor.targets if target.window_days)})
    settings = [windows, monitor.beta, monitor.costs and monitor.costs.model_dump()]
    stale = pending.to_measure(store, name)
    if store.fact(name, "measured") != settings:
        stale |= set(history.days["day"])
    reach, last_day = timedelta(windows[-1] - 1), max(history.days["day"], default=date.min)
    young = young_days(history.days)
    # By day, since a kept day may have been folded under another score_type.
    ranked = set(tallies.read(store, "profile", name, "NOT probabilities")["day"]) if stale else set()
    for first, last in runs_of(stale, reach.days):
        tallies.delete(store, "metrics", name, f"day BETWEEN '{first}' AND '{last + reach}'")
        for sums in _sums(store, monitor, first, min(last + reach, last_day), windows, config.work_memory):
            metrics = _formulas(monitor).apply_formulas(sums, monitor, probabilities=True)
            metrics = without_calibration(metrics, ranked)
            metrics = mark_final(metrics, young, missing_is_negative=monitor.labels.missing == "negative")
            store.insert("metrics", metrics, monitor=name)
    with store.transaction():
        store.set_fact(name, "measured", settings)
        pending.mark_measured(store, name)


def _formulas(monitor: Monitor) -> ModuleType:
    if monitor.task == "detection":
        from recallwatch.detection import metrics

        return metrics
    return classification


def _sums(
    store: Store, monitor: Monitor, first: date, last: date, windows: Sequence[int], memory: int
) -> Iterator[pl.DataFrame]:
    """The sums of the windows that end from `first` to `last`, in pieces that fit in memory."""
    name, reach = monitor.name, timedelta(windows[-1] - 1)
    ranking_tally = "matches" if monitor.task == "detection" else "ranks"
    of_monitor = f"monitor = {literal(name)} AND day BETWEEN"
    n_units, n_classes, last_with_rows = store.rows(
        "SELECT count(*), count(DISTINCT class), max(last) "
        "FROM (SELECT segment, segment_value, class, max(day) AS last "
        f"FROM internal.bins WHERE {of_monitor} '{first - reach}' AND '{last}' GROUP BY ALL)"
    )[0]
    if not n_units:
        return
    last = min(last, last_with_rows + reach)
    n_days = max(memory // max(_BYTES_PER_WINDOW * n_units * len(windows), _BYTES_PER_DAY), 7)
    for offset in range(0, (last - first).days + 1, n_days):
        start = first + timedelta(offset)
        end = min(start + timedelta(n_days - 1), last)
        days = f"'{start - reach}' AND '{end}'"
        n_cells = store.rows(f"SELECT sum(n_cells) FROM internal.ranks WHERE {of_monitor} {days}")[0][0] or 1
        n_parts, parts = ceil(n_cells * _BYTES_PER_CELL / memory), []
        # A class's rows lie together, so a part made of whole classes skips the others' unread.
        unit = "class" if n_classes >= 2 * n_parts else "segment, segment_value, class"
        for part in range(n_parts):
            where = f"day BETWEEN {days} AND hash({unit}) % {n_parts} = {part}"
            bins, ranks = (tallies.read(store, table, name, where) for table in ("bins", ranking_tally))
            if not bins.is_empty():
                parts.append(_formulas(monitor).window_sums(bins, ranks, start, end, windows))
        if parts:
            yield pl.concat(parts)
