"""Recomputing the windows that hold a changed day."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import groupby
from math import ceil
from typing import NamedTuple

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
from recallwatch.threads import THREADS, in_threads

# Working memory for each window that is computed, each cell of ranks and each bin, with room for the rest.
_BYTES_PER_WINDOW, _BYTES_PER_CELL, _BYTES_PER_BIN = 4000, 250, 1500
_BYTES_PER_DAY = 5 * 10**6  # for the ranks of one slice, which cannot be split into parts
_WINDOWS_AT_ONCE = 50_000  # whose formulas are applied together. Those take several times the room of the sums
_LEAST_DAYS_AT_ONCE = 7  # each piece reads the days before it again, as far back as the longest window


class _Part(NamedTuple):
    """Some slices and classes' windows that end from `first` to `last`."""

    first: date
    last: date
    where: str  # SQL that is true of their tallies
    days_at_once: int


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
    """The sums of the windows that end from `first` to `last`, and their crowded days, a few days at a time."""
    kind = kind_of(monitor)

    def of_part(part: _Part) -> tuple[_Part, pl.DataFrame, set[date]]:
        release_if_near(config.memory)
        with store.for_another_thread() as own:
            bins, ranks = (tallies.read(own, table, monitor.name, part.where) for table in ("bins", kind.ranked_by))
        sums = kind.window_sums(bins, ranks, part.first, part.last, windows) if len(bins) else pl.DataFrame()
        return part, sums, kind.crowded_days(ranks, windows[-1])

    parts = list(_parts(store, monitor.name, first, last, windows, config.work_memory))
    for _, of_the_same_days in groupby(in_threads(of_part, parts), lambda found: found[0].first):
        (part, *_), frames, crowded = zip(*of_the_same_days, strict=True)
        if len(sums := pl.concat(frames, how="diagonal")):
            for day in pl.date_range(part.first, part.last, f"{part.days_at_once}d", eager=True):
                is_due = pl.col("day").is_between(day, day + timedelta(part.days_at_once), "left")
                yield sums.filter(is_due), set().union(*crowded)


def _parts(store: Store, name: str, first: date, last: date, windows: Sequence[int], memory: int) -> Iterator[_Part]:
    """Each fits in a thread's share of memory."""
    reach = timedelta(windows[-1] - 1)
    n_units, n_classes, last_with_rows = tallies.count_slices_and_classes(store, name, first - reach, last)
    if not n_units:
        return
    last, n_daily_windows = min(last, last_with_rows + reach), n_units * len(windows)
    n_days = max(memory // max(_BYTES_PER_WINDOW * n_daily_windows, _BYTES_PER_DAY), _LEAST_DAYS_AT_ONCE)
    for offset in range(0, (last - first).days + 1, n_days):
        start = first + timedelta(offset)
        end = min(start + timedelta(n_days - 1), last)
        n_cells, n_bins = tallies.count_cells_and_bins(store, name, start - reach, end)
        n_parts = ceil(THREADS * (_BYTES_PER_CELL * n_cells + _BYTES_PER_BIN * n_bins) / memory)
        # A class's overall ranks are mostly those of its slices, so they are best read together.
        unit = "class" if n_classes >= 2 * n_parts else "segment, segment_value, class"
        for part in range(n_parts):
            where = f"day BETWEEN '{start - reach}' AND '{end}' AND hash({unit}) % {n_parts} = {part}"
            yield _Part(start, end, where, max(_WINDOWS_AT_ONCE // n_daily_windows, 1))
