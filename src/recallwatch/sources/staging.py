"""Joining once and dealing the rows into a file per batch, for when a batch's own join would scan everything."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pyarrow as pa

from recallwatch.sources.batches import Batch
from recallwatch.sources.model import Sources
from recallwatch.tallies.rows import Integers
from recallwatch.tallies.schema import EPOCH

_ROWS_AT_ONCE = 2**18


def stage(sources: Sources, query: str, batches: list[Batch]) -> list[Batch]:
    """`query` selects `share`, by which a day's rows are split into parts, and then every batch's columns."""
    folder = Path(mkdtemp(dir=sources.scratch))
    staged = [replace(batch, file=folder / f"{number}.arrows") for number, batch in enumerate(batches)]
    dealer = _Dealer(sources, batches)
    rows_at_once = min(max(batch.n_rows for batch in batches), _ROWS_AT_ONCE)
    with sources.connection.sql(query).to_arrow_reader(rows_at_once) as chunks, ExitStack() as files:
        writers = [files.enter_context(pa.ipc.new_stream(str(b.file), chunks.schema.remove(0))) for b in staged]
        for chunk in chunks:
            numbers = dealer.batch_numbers(chunk)
            dealt = chunk.remove_column(0).take(np.argsort(numbers, kind="stable"))
            counts = np.bincount(numbers)
            for number, end in enumerate(np.cumsum(counts)):
                if counts[number]:
                    writers[number].write_batch(dealt.slice(end - counts[number], counts[number]))
    return staged


class _Dealer:
    """Puts each row in the batch whose own query would have selected it."""

    def __init__(self, sources: Sources, batches: list[Batch]) -> None:
        self.clock, self.first = sources.clock, (batches[0].days[0] - EPOCH).days
        n_days = (batches[-1].days[-1] - batches[0].days[0]).days + 1
        self.number = np.zeros(n_days, np.min_scalar_type(len(batches)))
        self.parts, self.lowest, self.width = np.ones(n_days, np.int64), *np.zeros((2, n_days), np.int64)
        for number, batch in enumerate(batches):
            if batch.part == 0:
                days = [(day - EPOCH).days - self.first for day in batch.days]
                self.number[days], self.parts[days] = number, batch.parts
                if batch.split_by_range and batch.ids:
                    self.lowest[days], self.width[days] = batch.ids[0], batch.ids[1] - batch.ids[0] + 1

    def batch_numbers(self, chunk: pa.RecordBatch) -> Integers:
        day = self.clock.days(chunk["at"].to_numpy()) - self.first
        number: Integers = self.number.take(day)
        if self.parts.max() == 1:
            return number
        part, width = chunk["share"].to_numpy() % self.parts[day], self.width[day]
        offset = np.where(chunk["key"].is_valid(), chunk["key"].fill_null(0).to_numpy() - self.lowest[day], 0)
        return number + np.where(width > 0, offset // np.maximum(width, 1), part).astype(number.dtype)
