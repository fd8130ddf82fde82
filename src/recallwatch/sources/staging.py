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
from numpy.typing import NDArray

from recallwatch.errors import RecallwatchError
from recallwatch.sources.batches import Batch
from recallwatch.sources.matching import candidates, entries, with_integer_key
from recallwatch.sources.model import Sources
from recallwatch.tallies.rows import Integers
from recallwatch.tallies.schema import EPOCH
from recallwatch.threads import in_threads

INDEX_BYTES_PER_ROW = 8
_ROW_BITS = 20  # a chunk of rows, and the number of a batch, both fit in this many


Dealt = tuple[pa.Table, Integers]  # rows in order of batch, and how many each batch gets


def stage_joined(sources: Sources, query: str, batches: list[Batch]) -> list[Batch]:
    """`query` selects the joined rows and their `share`, by which a day is split into parts."""
    dealer = _Dealer(sources, batches)

    def deal(chunk: pl.DataFrame) -> Dealt:
        rows = with_integer_key(chunk)
        return _in_batch_order(rows.drop("share"), dealer.batch_numbers(rows))

    files = _write(sources, in_threads(deal, _chunks(sources, query, batches)), len(batches))
    return [replace(batch, file=file) for batch, file in zip(batches, files, strict=True)]


def stage_sides(sources: Sources, predictions: str, labels: str, batches: list[Batch]) -> list[Batch]:
    """Sends each label to the batches that hold its id, by an index of all ids, so that no whole join is needed."""
    dealer = _Dealer(sources, batches)
    index = np.empty(sum(batch.n_rows for batch in batches), np.uint64)

    def deal_predictions(chunk: pl.DataFrame) -> tuple[Dealt, NDArray[np.uint64]]:
        rows = with_integer_key(chunk, checked=True)
        numbers = dealer.batch_numbers(rows)
        found = entries(rows["key"].fill_null(0).to_numpy(), numbers, _ROW_BITS)
        return _in_batch_order(rows.drop("share"), numbers), found

    def indexed() -> Iterator[Dealt]:
        size = 0
        for dealt, found in in_threads(deal_predictions, _chunks(sources, predictions, batches)):
            if size + len(found) <= len(index):
                index[size : size + len(found)] = found
            size += len(found)
            yield dealt
        if size != len(index):
            raise RecallwatchError(
                "The predictions changed while they were being read. Run again once they are loaded."
            )
        index.sort()

    def deal_labels(chunk: pl.DataFrame) -> Dealt:
        rows = with_integer_key(chunk.drop_nulls("key"), checked=True)
        positions, numbers = candidates(index, rows["key"].to_numpy(), _ROW_BITS)
        return _in_batch_order(rows, numbers, positions)

    files = _write(sources, indexed(), len(batches))
    label_files = _write(sources, in_threads(deal_labels, _chunks(sources, labels, batches)), len(batches))
    paths = zip(batches, files, label_files, strict=True)
    return [replace(batch, file=file, label_file=label_file) for batch, file, label_file in paths]


def _chunks(sources: Sources, query: str, batches: list[Batch]) -> Iterator[pl.DataFrame]:
    """Starts with an empty one, so that every file has the columns."""
    size = min(max(batch.n_rows for batch in batches) // 3 + 1, 1 << _ROW_BITS)
    with sources.connection.sql(query).to_arrow_reader(size) as chunks:
        yield pl.DataFrame(chunks.schema.empty_table())
        yield from map(pl.DataFrame, chunks)


def _in_batch_order(rows: pl.DataFrame, numbers: Integers, positions: Integers | None = None) -> Dealt:
    """`numbers` gives the batch of each row, or of the row at each of `positions`."""
    order = np.argsort(numbers.astype(np.min_scalar_type(numbers.max(initial=0))), kind="stable")
    return rows.gather(order if positions is None else positions.take(order)).to_arrow(), np.bincount(numbers)


def _write(sources: Sources, chunks: Iterator[Dealt], count: int) -> list[Path]:
    folder = Path(mkdtemp(dir=sources.scratch))
    paths, writers = [folder / f"{number}.arrows" for number in range(count)], list[Any]()
    with ExitStack() as stack:
        for rows, counts in chunks:
            writers = writers or [stack.enter_context(pa.ipc.new_stream(str(path), rows.schema)) for path in paths]
            for writer, size, end in zip(writers, counts, np.cumsum(counts), strict=False):
                if size:
                    writer.write_table(rows.slice(end - size, size))
    return paths


class _Dealer:
    """Puts each prediction in the batch whose own query would have selected it."""

    def __init__(self, sources: Sources, batches: list[Batch]) -> None:
        self.clock, self.first = sources.clock, (batches[0].days[0] - EPOCH).days
        n_days = (batches[-1].days[-1] - batches[0].days[0]).days + 1
        self.number = np.zeros(n_days, np.int32)
        self.parts, self.lowest, self.width = np.ones(n_days, np.int64), *np.zeros((2, n_days), np.int64)
        for number, batch in enumerate(batches):
            if batch.part == 0:
                days = [(day - EPOCH).days - self.first for day in batch.days]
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
