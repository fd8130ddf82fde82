"""Reading the rows of a few slices from a store that may hold thousands."""

import polars as pl

from recallwatch.sql import identifier
from recallwatch.store.connection import Store


def rows_of(store: Store, table: str, monitor: str, keys: pl.DataFrame, where: str, columns: list[str]) -> pl.DataFrame:
    """The rows that agree with one of `keys`. Sums among `columns` are taken over the other columns."""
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
