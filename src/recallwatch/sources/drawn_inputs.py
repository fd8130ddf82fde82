"""Fetching the inputs of the rows that a fold has drawn. No other row's ever leave the source."""

from collections.abc import Iterator
from datetime import date

import polars as pl
import pyarrow as pa

from recallwatch.arrays import Integers
from recallwatch.causes.coarsening import POOL_ROWS, coarsened
from recallwatch.causes.drawing import COLUMN, DRAW
from recallwatch.errors import SourcesChanged
from recallwatch.sources.classifier_binding import ClassifierBinding
from recallwatch.threads import in_threads

_SHARE_OF_MEMORY, _BYTES_PER_VALUE = 0.1, 40
_LEAST_CONTEXT_ROWS = 2 * POOL_ROWS  # in which to see which values many rows share


def with_inputs(binding: ClassifierBinding, surveyed: pl.DataFrame, drawn: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """The drawn rows with their coarsened inputs, some whole days at a time. `surveyed` has every day's `n`."""
    if not binding.inputs or drawn.is_empty():
        yield drawn
        return
    most_rows = binding.workspace.memory * _SHARE_OF_MEMORY / (_BYTES_PER_VALUE * len(binding.inputs))
    drawn = drawn.sort("day", DRAW)
    group = (pl.int_range(pl.len()).min().over("day") // max(int(most_rows), _LEAST_CONTEXT_ROWS)).alias("group")
    for rows in drawn.with_columns(group).partition_by("group", include_key=False):
        yield rows.drop(DRAW).with_columns(_inputs_of(binding, surveyed, rows))


def _inputs_of(binding: ClassifierBinding, surveyed: pl.DataFrame, rows: pl.DataFrame) -> list[pl.Series]:
    found, places = _fetched(binding, rows)
    context = _context(binding, surveyed, set(rows["day"]), _LEAST_CONTEXT_ROWS - len(rows))

    def of_input(name: str) -> pl.Series:
        values = pl.Series(found[binding.inputs[name]]).gather(places)
        pooled = values if context is None else pl.concat([context[binding.inputs[name]], values])
        return coarsened(pooled).tail(len(rows)).alias(COLUMN + name)

    return list(in_threads(of_input, binding.inputs))


def _fetched(binding: ClassifierBinding, rows: pl.DataFrame) -> tuple[pa.Table, Integers]:
    """Their inputs in the source's order, and each row's place among those."""
    connection, days = binding.workspace.connection, binding.clock.within(rows["day"].unique())
    connection.register("drawn", rows.select(DRAW).to_arrow())
    selected = f"SELECT {binding.draw} AS {DRAW}, {', '.join(binding.inputs.values())} FROM ({binding.predictions})"
    with binding.workspace.on_every_core():
        found = connection.sql(f"FROM ({selected} WHERE {days}) SEMI JOIN drawn USING ({DRAW})").to_arrow_table()
    connection.unregister("drawn")
    if not len(found):
        raise SourcesChanged(binding.prediction_table.title)
    keys: Integers = found[DRAW].to_numpy()
    order = keys.argsort()
    return found, order[keys[order].searchsorted(rows[DRAW].to_numpy()).clip(max=len(keys) - 1)]


def _context(binding: ClassifierBinding, surveyed: pl.DataFrame, days: set[date], n_rows: int) -> pl.DataFrame | None:
    """Rows of the latest other days. One small day alone could not show that many rows share a value."""
    others = surveyed.filter(pl.col("day") < max(days), ~pl.col("day").is_in(list(days))).sort("day", descending=True)
    others = others.filter(pl.col("n").cum_sum() - pl.col("n") < n_rows)
    if others.is_empty():
        return None
    columns, wanted = ", ".join(binding.inputs.values()), binding.clock.within(others["day"])
    return binding.workspace.frame(f"SELECT {columns} FROM ({binding.predictions}) WHERE {wanted} LIMIT {n_rows}")
