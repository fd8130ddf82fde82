"""The page for a configuration's monitors."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from recallwatch.config import Config
from recallwatch.errors import InputError, listing, suggestion
from recallwatch.report.files import refuse_inputs
from recallwatch.report.overview import overview
from recallwatch.report.page import write_page
from recallwatch.report.section import monitor_section
from recallwatch.report.selection import Wishes, slice_text
from recallwatch.store.connection import Store
from recallwatch.store.files import read_store
from recallwatch.store.health import Health, health

# Of drawn data. The second is what mail servers commonly accept, and is shared among the monitors.
MONITOR_BYTES, PAGE_BYTES = 2_700_000, 9_000_000
_SHARES_WHEN_PAGING = 10  # so that among many monitors, the slices that page still get charts


def write_monitoring_page(config: Config, out: Path, wishes: Wishes | None = None) -> None:
    refuse_inputs(out, config)
    wishes, now = wishes or Wishes(), datetime.now(UTC)
    with read_store(config.store) as store:
        _check_wishes(store, config, wishes)
        # A run writes the page before it sends its notifications, so one that has not been tried is no fault yet.
        failing = dict(
            store.rows("SELECT monitor, count(*) FROM deliveries WHERE status = 'pending' AND attempts > 0 GROUP BY 1")
        )
        monitors = [replace(found, undelivered=failing.get(found.monitor, 0)) for found in health(store, config, now)]
        monitors.sort(key=lambda found: (not found.is_paging, found.error is None, not found.open_pages))
        sections = [
            monitor_section(store, config.monitors[found.monitor], found, budget, wishes)
            for found, budget in zip(monitors, _budgets(monitors), strict=True)
        ]
        opening = overview(store, config, monitors, now)
    write_page(out, "monitoring.html", sections, monitors=monitors, overview=opening, now=now)


def _budgets(monitors: list[Health]) -> list[int]:
    shares = [_SHARES_WHEN_PAGING if found.open_pages else 1 for found in monitors]
    return [min(MONITOR_BYTES, PAGE_BYTES * share // sum(shares)) for share in shares]


def _check_wishes(store: Store, config: Config, wishes: Wishes) -> None:
    if not (wishes.slices or wishes.classes):
        return
    units = store.frame(
        "SELECT DISTINCT segment, segment_value, class FROM metrics WHERE list_contains(?, monitor)",
        list(config.monitors),
    )
    for noun, wished, column in (("slice", wishes.slices, slice_text), ("class", wishes.classes, pl.col("class"))):
        known = units.select(column).to_series().drop_nulls().unique().sort().to_list()
        for name in wished:
            if name not in known:
                hint = suggestion(name, known)
                raise InputError(f"There is no {noun} {name!r}.{hint} Choose from: {listing(known)}.")
