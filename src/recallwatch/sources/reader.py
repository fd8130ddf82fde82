"""What is selected of each row, and reading one batch of that as a frame of joined rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa

from recallwatch.sources.batches import Batch
from recallwatch.sources.binding import Binding
from recallwatch.sources.clock import Clock
from recallwatch.sources.limits import refuse_long_names
from recallwatch.sources.matching import NO_DAY, join_by_id, join_by_row, with_integer_key
from recallwatch.sources.values import position_sql
from recallwatch.tallies.batch import Layout

_ROWS_A_CHUNK = 1 << 16


@dataclass(frozen=True)
class Reader:
    """What it takes to read a batch, in any process. `tallies.repeats` describes the frame that it gives."""

    layout: Layout
    clock: Clock
    label_clock: Clock | None

    def read(self, connection: duckdb.DuckDBPyConnection, batch: Batch) -> pl.DataFrame:
        frame = with_integer_key(pl.DataFrame(_table(connection, batch.rows).combine_chunks()))
        if batch.labels:
            labels = self._dated(cast("pl.DataFrame", pl.from_arrow(_table(connection, batch.labels), rechunk=False)))
            frame = join_by_row(frame, labels) if "row" in labels else join_by_id(frame, labels, *batch.ids or ())
        elif self.label_clock:
            frame = self._dated(frame).rechunk()
        day = self.clock.days(frame["at"].to_numpy()) if "at" in frame else np.zeros(len(frame), np.int32)
        age = np.zeros(len(frame), np.int32)
        if "label_day" in frame:
            label_day = frame.drop_in_place("label_day").to_numpy()
            np.subtract(label_day, day, out=age)
            age *= label_day > NO_DAY
        no_times = {name: pl.lit(None, pl.Int64) for name in ("at", "label_at") if name not in frame}
        # Filling nulls is slow in SQL.
        slices = pl.col(self.layout.segment_columns.values()).fill_null(0)
        return frame.with_columns(slices, day=day, age=age, **no_times)

    def _dated(self, labels: pl.DataFrame) -> pl.DataFrame:
        days = np.full(len(labels), NO_DAY, np.int32)
        if self.label_clock and len(labels):
            times = labels["label_at"]
            chunks = times.fill_null(0).get_chunks()
            np.concatenate([self.label_clock.days(chunk.to_numpy()) for chunk in chunks], out=days)
            if times.has_nulls():
                days[times.is_null().to_numpy()] = NO_DAY
        return labels.with_columns(label_day=days)


@dataclass(frozen=True)
class Selection:
    """SQL for each column that is read. The labels' columns are those whose names begin with "label"."""

    reader: Reader
    columns: Mapping[str, str]

    @property
    def of_joined(self) -> str:
        return self._listed(self.columns)

    @property
    def of_predictions(self) -> str:
        return self._listed(name for name in self.columns if not name.startswith("label"))

    @property
    def of_labels(self) -> str:
        return self._listed(name for name in self.columns if name == "key" or name.startswith("label"))

    def _listed(self, names: Iterable[str]) -> str:
        return ", ".join(f"{self.columns[name]} AS {name}" for name in names)


def select(binding: Binding, layout: Layout, columns: Mapping[str, str]) -> Selection:
    """A kind of model's own `columns`, with the id, the times in microseconds and each slice as a code."""
    refuse_long_names(layout.classes.names, "A class", "Shorten it in the data, or name the column that holds classes")
    shared = {name: position_sql(name, layout.slices[segment]) for segment, name in binding.segments.items()}
    if binding.ids.names:
        shared["key"] = binding.ids.key
    if binding.time_name:
        shared[binding.clock.column] = binding.clock.micros
    if binding.label_clock:
        shared["label_at"] = binding.label_clock.micros
    return Selection(Reader(layout, binding.clock, binding.label_clock), {**columns, **shared})


def _table(connection: duckdb.DuckDBPyConnection, rows: Path | str) -> pa.Table:
    if isinstance(rows, str):
        return connection.sql(rows).to_arrow_table(_ROWS_A_CHUNK)
    return pa.ipc.open_stream(pa.memory_map(str(rows))).read_all()
