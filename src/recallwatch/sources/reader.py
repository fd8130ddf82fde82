"""Reading one batch as a frame of joined rows."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa

from recallwatch.sources.batches import Batch
from recallwatch.sources.clock import Clock
from recallwatch.sources.matching import NO_DAY, join_by_id, join_by_row, with_integer_key
from recallwatch.tallies.batch import Layout

_ROWS_A_CHUNK = 1 << 16


@dataclass(frozen=True)
class Reader:
    """What it takes to read a batch, in any process."""

    layout: Layout
    clock: Clock
    label_clock: Clock | None

    def read(self, connection: duckdb.DuckDBPyConnection, batch: Batch) -> pl.DataFrame:
        frame = with_integer_key(pl.DataFrame(_table(connection, batch.rows).combine_chunks()))
        if batch.labels:
            labels = self._dated(cast("pl.DataFrame", pl.from_arrow(_table(connection, batch.labels), rechunk=False)))
            frame = join_by_row(frame, labels) if "row" in labels else join_by_id(frame, labels, *batch.ids or ())
        else:
            frame = self._dated(frame).rechunk()
        day, label_day = self.clock.days(frame["at"].to_numpy()), frame.drop_in_place("label_day").to_numpy()
        age = label_day - day
        age *= label_day > NO_DAY
        return frame.with_columns(pl.col(self.layout.segment_columns.values()).fill_null(0), day=day, age=age)

    def _dated(self, labels: pl.DataFrame) -> pl.DataFrame:
        days = np.full(len(labels), NO_DAY, np.int32)
        if self.label_clock and len(labels):
            times = labels["label_at"]
            chunks = times.fill_null(0).get_chunks()
            np.concatenate([self.label_clock.days(chunk.to_numpy()) for chunk in chunks], out=days)
            if times.has_nulls():
                days[times.is_null().to_numpy()] = NO_DAY
        return labels.with_columns(label_day=days)


def _table(connection: duckdb.DuckDBPyConnection, rows: Path | str) -> pa.Table:
    if isinstance(rows, str):
        return connection.sql(rows).to_arrow_table(_ROWS_A_CHUNK)
    return pa.ipc.open_stream(pa.memory_map(str(rows))).read_all()
