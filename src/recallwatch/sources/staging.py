"""Dealing rows into a file per batch in one pass, for when each batch's own query would scan everything."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from recallwatch.arrays import Integers, stable_order
from recallwatch.errors import SourcesChanged
from recallwatch.sources.batches import Batch
from recallwatch.sources.binding import Binding
from recallwatch.sources.index import Index
from recallwatch.sources.matching import with_integer_key
from recallwatch.tallies.schema import as_number
from recallwatch.threads import in_threads

_MOST_CHUNK_ROWS = 1 << 20

Dealt = tuple[pl.DataFrame, Integers]  # rows in order of batch, and how many each batch gets


def stage_joined(binding: Binding, query: str, batches: list[Batch]) -> list[Batch]:
    """`query` selects the joined rows and their `share`, by which a day is split into parts."""
    dealer = _Dealer(binding, batches)

    def deal(chunk: pl.DataFrame) -> Dealt:
        rows = with_integer_key(chunk)
        return _in_batch_order(rows.drop("share"), dealer.batch_numbers(rows))

    files = _write(binding, in_threads(deal, _chunks(binding, query, batches)), len(batches))
    return [replace(batch, rows=file) for batch, file in zip(batches, files, strict=True)]


def stage_sides(binding: Binding, predictions: str, labels: str, batches: list[Batch]) -> list[Batch]:
    """Sends each label to the rows that hold its id, by an index of all ids, so that no whole join is needed."""
    dealer, sizes = _Dealer(binding, batches), np.array([batch.n_rows for batch in batches])
    # Parts that are split by id vary in size, so rows are numbered with room for the whole of a day.
    row_bits = max((batch.n_rows + 1) * batch.parts for batch in batches).bit_length()
    index = Index(int(sizes.sum()), row_bits + len(batches).bit_length())

    def deal_predictions(chunk: pl.DataFrame) -> Dealt:
        rows = with_integer_key(chunk, checked=True)
        return _in_batch_order(rows.drop("share"), dealer.batch_numbers(rows))

    def indexed() -> Iterator[Dealt]:
        written = np.zeros_like(sizes)
        for rows, counts in in_threads(deal_predictions, _chunks(binding, predictions, batches)):
            numbers = np.arange(len(counts))
            first = (numbers << row_bits) + written[numbers] - (np.cumsum(counts) - counts)
            written[numbers] += counts
            if written.sum() > sizes.sum():
                break
            places = pl.DataFrame([rows["key"], pl.Series(np.repeat(first, counts) + np.arange(len(rows)))])
            index.add(*(column.to_numpy() for column in places.drop_nulls()))
            yield rows, counts
        if written.sum() != sizes.sum():
            raise SourcesChanged(binding.prediction_table.title)
        index.finish()

    def deal_labels(chunk: pl.DataFrame) -> Dealt:
        rows = with_integer_key(chunk.drop_nulls("key"), checked=True)
        positions, places = index.find(rows["key"].to_numpy())
        order, counts = _batch_order(places >> row_bits)
        row = (places.take(order) & (1 << row_bits) - 1).astype(np.uint32)
        rows = rows.drop("key") if "check" in rows else rows  # the index has compared enough of it
        return rows.gather(positions.take(order)).with_columns(row=row), counts

    files = _write(binding, indexed(), len(batches))
    label_files = _write(binding, in_threads(deal_labels, _chunks(binding, labels, batches)), len(batches))
    paths = zip(batches, files, label_files, strict=True)
    return [replace(batch, rows=file, labels=label_file) for batch, file, label_file in paths]


def _chunks(binding: Binding, query: str, batches: list[Batch]) -> Iterator[pl.DataFrame]:
    """Starts with an empty one, so that every file has the columns."""
    size = min(max(batch.n_rows for batch in batches) // 3 + 1, _MOST_CHUNK_ROWS)
    with binding.workspace.connection.sql(query).to_arrow_reader(size) as chunks:
        yield pl.DataFrame(chunks.schema.empty_table())
        yield from map(pl.DataFrame, chunks)


def _in_batch_order(rows: pl.DataFrame, numbers: Integers) -> Dealt:
    order, counts = _batch_order(numbers)
    return rows.gather(order), counts


def _batch_order(numbers: Integers) -> tuple[Integers, Integers]:
    """The rows' positions in order of their batch's number, and how many each batch gets."""
    return stable_order(numbers), np.bincount(numbers)


def _write(binding: Binding, chunks: Iterator[Dealt], count: int) -> list[Path]:
    folder = Path(mkdtemp(dir=binding.workspace.scratch))
    paths, writers = [folder / f"{number}.arrows" for number in range(count)], list[Any]()
    with ExitStack() as stack:
        for chunk, counts in chunks:
            rows = chunk.to_arrow()
            writers = writers or [stack.enter_context(pa.ipc.new_stream(str(path), rows.schema)) for path in paths]
            for writer, size, end in zip(writers, counts, np.cumsum(counts), strict=False):
                if size:
                    writer.write_table(rows.slice(end - size, size))
    return paths


class _Dealer:
    """Puts each prediction in the batch whose own query would have selected it."""

    def __init__(self, binding: Binding, batches: list[Batch]) -> None:
        self.clock, self.first = binding.clock, as_number(batches[0].days[0])
        n_days = (batches[-1].days[-1] - batches[0].days[0]).days + 1
        self.number = np.zeros(n_days, np.int32)
        self.parts, self.lowest, self.width = np.ones(n_days, np.int64), *np.zeros((2, n_days), np.int64)
        for number, batch in enumerate(batches):
            if batch.part == 0:
                days = [as_number(day) - self.first for day in batch.days]
                self.number[days], self.parts[days] = number, batch.parts
                if batch.split_by_range and batch.ids:
                    self.lowest[days], self.width[days] = batch.ids[0], batch.ids[1] - batch.ids[0] + 1

    def batch_numbers(self, rows: pl.DataFrame) -> Integers:
        day = self.clock.days(rows["at"].to_numpy()) - self.first
        number: Integers = self.number.take(day)
        if self.parts.max() == 1:
            return number
        part, width = rows["share"].to_numpy() % self.parts[day], self.width[day]
        offset = (rows["key"] - pl.Series(self.lowest[day])).fill_null(0).to_numpy()
        number += np.where(width > 0, offset // np.maximum(width, 1), part).astype(number.dtype)
        return number
