"""Recomputing the windows that hold a changed day."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from math import ceil

import polars as pl

from recallwatch.catalog import Needs
from recallwatch.config import Config, Monitor
from recallwatch.history.days import DayHistory, young_days
from recallwatch.history.reasons import Reason
from recallwatch.kinds import kind_of
from recallwatch.memory import release_if_near
from recallwatch.metrics.formulas import COUNTS, FORMULAS_EDITION
from recallwatch.metrics.needs import mark_final, only_counts_unless, only_where
from recallwatch.metrics.windows import holds_none_of
from recallwatch.sources.clock import runs_of
from recallwatch.store import pending, profiles, tallies
from recallwatch.store.connection import Store
from recallwatch.store.history import days_of_another_outcome
from recallwatch.store.state import Measured
from recallwatch.tallies.ranks import MOST_ROWS_KEPT_OVERALL
from recallwatch.tasks.step import step

# Working memory for each window that is computed, each cell of ranks and each bin, with room for the rest.
_BYTES_PER_WINDOW, _BYTES_PER_CELL, _BYTES_PER_BIN = 4000, 250, 1500
_BYTES_PER_DAY = 5 * 10**6  # for the ranks of one slice, which cannot be split into parts
_WINDOWS_AT_ONCE = 50_000  # whose formulas are applied together. Those take several times the room of the sums
_LEAST_DAYS_AT_ONCE = 7  # each piece reads the days before it again, as far back as the longest window


@step()
def measure(store: Store, config: Config, monitor: Monitor, history: DayHistory) -> bool:
    """Returns whether it found days that must be folded again, with finer ranks."""
    name = monitor.name
    windows = monitor.measured_windows
    costs = monitor.costs.model_dump() if monitor.costs else None
    settings = Measured(windows=windows, beta=monitor.beta, costs=costs, formulas=FORMULAS_EDITION)
    stale = pending.to_measure(store, name)
    if store.state(name, Measured) != settings:
        stale |= set(history.days["day"])
    # Days kept from when the model predicted something else keep their windows, and share none with later days.
    foreign = days_of_another_outcome(store, name) if stale else set()
    stale -= foreign
    reach, last_day = timedelta(windows[-1] - 1), max(history.days["day"], default=date.min)
    young = young_days(history.days)
    # By day, since a kept day may have been folded under another score_type.
    without_probabilities = profiles.days_without_probabilities(store, name) if stale else set()
    crowded: set[date] = set()
    for first, last in runs_of(stale, reach.days):
        tallies.delete(store, "metrics", name, f"day BETWEEN '{first}' AND '{last + reach}'")
        for sums, days in _sums(store, config, monitor, first, min(last + reach, last_day), windows):
            crowded |= days
            metrics = kind_of(monitor).apply_formulas(sums, monitor)
            metrics = only_where(metrics, Needs.PROBABILITIES, holds_none_of(metrics, without_probabilities))
            metrics = only_counts_unless(metrics, holds_none_of(metrics, foreign))
            metrics = mark_final(metrics, young, missing_is_negative=monitor.labels.missing == "negative")
            # Equal counts give equal ratios, which the store keeps once if they are neighbours. Thin slices have many.
            store.insert("metrics", metrics.sort("window_days", *COUNTS), monitor=name)
    recut = crowded and crowded & profiles.days_cut_coarsely(store, name, MOST_ROWS_KEPT_OVERALL)
    with store.transaction():
        pending.add(store, name, {Reason.CROWDED: recut})
        store.set_state(name, settings)
        pending.mark_measured(store, name)
    return bool(recut)


def _sums(
    store: Store, config: Config, monitor: Monitor, first: date, last: date, windows: Sequence[int]
) -> Iterator[tuple[pl.DataFrame, set[date]]]:
    """The sums of the windows that end from `first` to `last`, and their crowded days, in pieces that fit memory."""
    name, reach, memory = monitor.name, timedelta(windows[-1] - 1), config.work_memory
    kind = kind_of(monitor)
    n_units, n_classes, last_with_rows = tallies.count_slices_and_classes(store, name, first - reach, last)
    if not n_units:
        return
    last = min(last, last_with_rows + reach)
    n_days = max(memory // max(_BYTES_PER_WINDOW * n_units * len(windows), _BYTES_PER_DAY), _LEAST_DAYS_AT_ONCE)
    for offset in range(0, (last - first).days + 1, n_days):
        start = first + timedelta(offset)
        end = min(start + timedelta(n_days - 1), last)
        days = f"'{start - reach}' AND '{end}'"
        n_cells, n_bins = tallies.count_cells_and_bins(store, name, start - reach, end)
        size = _BYTES_PER_CELL * n_cells + _BYTES_PER_BIN * n_bins
        n_parts, parts, crowded = ceil(size / memory), [], set[date]()
        # A class's overall ranks are mostly those of its slices, so they are best read together.
        unit = "class" if n_classes >= 2 * n_parts else "segment, segment_value, class"
        for part in range(n_parts):
            release_if_near(config.memory)
            where = f"day BETWEEN {days} AND hash({unit}) % {n_parts} = {part}"
            bins, ranks = (tallies.read(store, table, name, where) for table in ("bins", kind.ranked_by))
            if not bins.is_empty():
                parts.append(kind.window_sums(bins, ranks, start, end, windows))
            crowded |= kind.crowded_days(ranks, windows[-1])
            del bins, ranks  # or they would stay while the next are read
        if parts:
            sums = pl.concat(parts, how="diagonal")
            days_at_once = max(_WINDOWS_AT_ONCE // (n_units * len(windows)), 1)
            for day in pl.date_range(start, end, f"{days_at_once}d", eager=True):
                yield sums.filter(pl.col("day").is_between(day, day + timedelta(days_at_once), "left")), crowded
