"""Reading and replacing a monitor's tallies and the other tables that have a row for a day."""

from collections.abc import Collection
from datetime import date

import polars as pl

from recallwatch.sql import literal, statement
from recallwatch.store.connection import Store
from recallwatch.store.packing import pack, relation_of, unpack
from recallwatch.tallies.schema import SCHEMAS, Tallies


def on_days(days: Collection[date]) -> str:
    if not days:
        return "false"
    span = f"day BETWEEN '{min(days)}' AND '{max(days)}'"
    if len(days) > (max(days) - min(days)).days:
        return span
    return f"{span} AND day IN ({', '.join(map(literal, days))})"


def read(store: Store, table: str, monitor: str, where: str = "true") -> pl.DataFrame:
    return unpack(table, read_stored(store, table, monitor, where))


def read_stored(store: Store, table: str, monitor: str, where: str) -> pl.DataFrame:
    return store.frame(
        f"SELECT * EXCLUDE (monitor) FROM {relation_of(table)} WHERE monitor = {literal(monitor)} AND {where}"
    )


def delete(store: Store, table: str, monitor: str, where: str = "true") -> None:
    store.execute(f"DELETE FROM internal.{table} WHERE monitor = {literal(monitor)} AND {where}")


def replace(store: Store, table: str, monitor: str, rows: pl.DataFrame, where: str = "true") -> None:
    delete(store, table, monitor, where)
    store.insert(table, rows, monitor=monitor)


def read_tallies(store: Store, monitor: str, days: Collection[date], names: Collection[str] = SCHEMAS) -> Tallies:
    """The tallies called `names` for these days. The others are left empty."""
    return Tallies.of(**{name: [read(store, name, monitor, on_days(days))] for name in names})


def count_slices_and_classes(store: Store, monitor: str, first: date, last: date) -> tuple[int, int, date]:
    """The pairs of slice and class, and the classes, that have rows on these days, and the last day with any."""
    [(n_pairs, n_classes, last_with_rows)] = store.rows(statement("measured_slices"), monitor, first, last)
    return n_pairs, n_classes, last_with_rows


def count_cells_and_bins(store: Store, monitor: str, first: date, last: date) -> tuple[int, int]:
    [(n_cells, n_bins)] = store.rows(statement("measured_cells"), monitor, first, last)
    return n_cells, n_bins


def read_label_weights(store: Store, monitor: str, days: Collection[date]) -> pl.DataFrame:
    return read(store, "label_weights", monitor, on_days(days))


def replace_tallies(store: Store, monitor: str, stored_days: Collection[date], tallies: Tallies) -> None:
    if stored_days:
        delete(store, "traffic", monitor, on_days(stored_days))
    for name, rows in tallies.frames().items():
        if stored_days:
            delete(store, name, monitor, on_days(stored_days))
        store.insert(name, pack(name, rows), monitor=monitor)


def stored_names(store: Store, monitor: str, replaced: Collection[date]) -> dict[str | None, dict[str, bool]]:
    """Each segment's slices, and under None the classes, with whether any day that is not `replaced` has them."""
    names: dict[str | None, dict[str, bool]] = {}
    for segment, name, stays in store.rows(statement("stored_names", replaced=on_days(replaced)), monitor):
        names.setdefault(segment, {})[name] = stays
    return names
