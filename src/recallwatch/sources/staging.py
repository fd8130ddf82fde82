"""Dealing rows into a file per batch in one pass, for when each batch's own query would scan everything."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from recallwatch.sources.batches import Batch
from recallwatch.sources.matching import candidates, entries, with_integer_key
from recallwatch.sources.model import Sources
from recallwatch.tallies.rows import Integers
from recallwatch.tallies.schema import EPOCH

INDEX_BYTES_PER_ROW = 8
_ROW_BITS = 20  # a chunk of rows, and the number of a batch, both fit in this many


def stage_joined(sources: Sources, query: str, batches: list[Batch]) -> list[Batch]:
    """`query` selects the joined rows and their `share`, by which a day is split into parts."""
    dealer = _Dealer(sources, batches)
    with _files(sources, len(batches)) as files:
        for rows in _chunks(sources, query, batches, checked=False):
            files.write(rows.drop("share"), dealer.batch_numbers(rows))
    return [replace(batch, file=file) for batch, file in zip(batches, files.paths, strict=True)]


def stage_sides(sources: Sources, predictions: str, labels: str, batches: list[Batch]) -> list[Batch]:
    """Sends each label to the batches that hold its id, by an index of all ids, so that no whole join is needed."""
    dealer, size = _Dealer(sources, batches), 0
    index = np.empty(sum(batch.n_rows for batch in batches), np.uint64)
    with _files(sources, len(batches)) as files:
        for rows in _chunks(sources, predictions, batches, checked=True):
            numbers = dealer.batch_numbers(rows)
            files.write(rows.drop("share"), numbers)
            if size + len(rows) > len(index):  # a file grew since it was surveyed
                index = np.resize(index, size + len(rows))
            index[size : size + len(rows)] = entries(rows["key"].fill_null(0).to_numpy(), numbers, _ROW_BITS)
            size += len(rows)
    index = index[:size]
    index.sort()
    with _files(sources, len(batches)) as label_files:
        for rows in _chunks(sources, labels, batches, checked=True):
            rows = rows.drop_nulls("key")
            positions, numbers = candidates(index, rows["key"].to_numpy(), _ROW_BITS)
            label_files.write(rows, numbers, positions)
    paths = zip(batches, files.paths, label_files.paths, strict=True)
    return [replace(batch, file=file, label_file=label_file) for batch, file, label_file in paths]


def _chunks(sources: Sources, query: str, batches: list[Batch], *, checked: bool) -> Iterator[pl.DataFrame]:
    """Starts with an empty one, so that every file has the columns."""
    size = min(max(batch.n_rows for batch in batches) // 2 + 1, 1 << _ROW_BITS)
    with sources.connection.sql(query).to_arrow_reader(size) as chunks:
        yield with_integer_key(pl.DataFrame(chunks.schema.empty_table()), checked=checked)
        for chunk in chunks:
            yield with_integer_key(pl.DataFrame(chunk), checked=checked)


class _Files:
    def __init__(self, paths: list[Path], stack: ExitStack) -> None:
        self.paths, self._stack = paths, stack
        self._writers: list[Any] = []

    def write(self, rows: pl.DataFrame, numbers: Integers, positions: Integers | None = None) -> None:
        """Appends each row, or the row at each of `positions`, to the file of its number."""
        order = np.argsort(numbers.astype(np.min_scalar_type(len(self.paths))), kind="stable")
        dealt = rows.gather(order if positions is None else positions.take(order)).to_arrow()
        if not self._writers:
            self._writers = [self._stack.enter_context(pa.ipc.new_stream(str(p), dealt.schema)) for p in self.paths]
        counts = np.bincount(numbers)
        for writer, count, end in zip(self._writers, counts, np.cumsum(counts), strict=False):
            if count:
                writer.write_table(dealt.slice(end - count, count))


@contextmanager
def _files(sources: Sources, count: int) -> Iterator[_Files]:
    folder = Path(mkdtemp(dir=sources.scratch))
    with ExitStack() as stack:
        yield _Files([folder / f"{number}.arrows" for number in range(count)], stack)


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
        return number + np.where(width > 0, offset // np.maximum(width, 1), part).astype(number.dtype)
