"""What the report and the exports read from behind the public views, and which those are."""

from datetime import date
from typing import Any

import polars as pl

from recallwatch.errors import InputError, listing, suggestion
from recallwatch.sql import identifier, statement
from recallwatch.store.connection import Store
from recallwatch.store.packing import relation_of, unpack


def rows_of(store: Store, table: str, monitor: str, keys: pl.DataFrame, where: str, columns: list[str]) -> pl.DataFrame:
    """The rows of a few slices, those that agree with `keys`. Sums among `columns` are taken over the others."""
    agree = " AND ".join(f"t.{name} IS NOT DISTINCT FROM wanted.{name}" for name in map(identifier, keys.columns))
    selected = ", ".join(columns)
    grouping = "GROUP BY ALL" if "sum(" in selected else ""
    store.connection.register("wanted", keys.to_arrow())
    try:
        return store.frame(
            f"SELECT {selected} FROM {table} AS t SEMI JOIN wanted ON {agree} WHERE monitor = ? AND {where} {grouping}",
            monitor,
        )
    finally:
        store.connection.unregister("wanted")


def tally_rows(
    store: Store, tally: str, monitor: str, keys: pl.DataFrame, where: str, columns: list[str]
) -> pl.DataFrame:
    rows = rows_of(store, relation_of(tally), monitor, keys, where, columns)
    return unpack(tally, rows) if "packed" in rows.columns else rows


def labels_by_age(store: Store, monitor: str, first: date, last: date) -> pl.DataFrame:
    return store.frame(statement("labels_by_age"), monitor, first, last)


def slice_days(store: Store, monitor: str, segment: str) -> pl.DataFrame:
    """Each `day` and `segment_value` that has predictions."""
    return store.frame(statement("slice_days"), monitor, segment)


def labels_since_onset(store: Store, alert: dict[str, Any]) -> int:
    """Of the slice and class of a row of `alerts`."""
    where = (alert[key] for key in ("monitor", "started_on", "segment", "segment_value", "class"))
    return int(store.rows(statement("labels_since"), *where)[0][0])


def last_day_with_predictions(store: Store, monitor: str, through: date = date.max) -> date | None:
    found: date | None = store.rows(statement("last_day_with_predictions"), monitor, through)[0][0]
    return found


def public_views(store: Store) -> dict[str, dict[str, str]]:
    """By name, the type of each of their columns."""
    views: dict[str, dict[str, str]] = {}
    for view, column, sql_type in store.rows(statement("public_columns")):
        views.setdefault(view, {})[column] = sql_type
    return views


def require_view(store: Store, name: str) -> None:
    if name not in (views := public_views(store)):
        raise InputError(f"There is no table {name!r}.{suggestion(name, views)} Tables: {listing(views, 30)}.")
