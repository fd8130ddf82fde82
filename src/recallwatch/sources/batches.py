"""Dividing days into batches that fit in memory."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from math import ceil
from pathlib import Path

import numpy as np
import polars as pl

from recallwatch.sources.binding import Binding
from recallwatch.sources.matching import MOST_IDS_PER_ROW
from recallwatch.tallies.ranks import MOST_ROWS_KEPT, MOST_ROWS_KEPT_OVERALL

# A batch takes about this much memory per row while it is folded, and this much more for each score or segment.
_BYTES_PER_ROW, _BYTES_PER_COLUMN = 100, 16
_BATCH_SHARE_OF_MEMORY = 0.13
_BYTES_PER_RANK, _BYTES_PER_CELL, _CELLS = 25, 150, 300  # cells of `arrivals` that a slice usually fills in a day
_TALLY_SHARE_OF_MEMORY = 0.06
MOST_RESCANS = 2  # whole scans of the sources that are still cheaper than a copy of the join on disk
_HEAD_ROWS = 100_000


@dataclass(frozen=True)
class Batch:
    """Some days' joined rows: all of them, or one of the `parts` into which a very large day is split by id."""

    days: tuple[date, ...]
    n_rows: int
    ids: tuple[int, int] | None  # the lowest and the highest, if they are integers
    part: int = 0
    parts: int = 1
    split_by_range: bool = False  # the parts are ranges of ids, not shares of their hashes
    # A file or a query. The rows are joined, unless the labels have one of their own.
    rows: Path | str = ""
    labels: Path | str = ""

    @property
    def id_range(self) -> str:
        """SQL that is true for every id of the batch."""
        return f"id_0 BETWEEN {self.ids[0]} AND {self.ids[1]}" if self.ids else "true"

    @property
    def has_counter_ids(self) -> bool:
        dense = self.ids is not None and self.ids[1] - self.ids[0] < MOST_IDS_PER_ROW * self.n_rows
        return dense and (self.parts == 1 or self.split_by_range)


def rows_per_batch(memory: int, n_columns: int) -> int:
    return int(memory * _BATCH_SHARE_OF_MEMORY / (_BYTES_PER_ROW + _BYTES_PER_COLUMN * n_columns))


def tally_share(memory: int, n_classes: int, n_slices: Iterable[int]) -> pl.Expr:
    """How much of a batch's room a day's tallies take. Where slices are thin, they outweigh the rows."""
    n = pl.col("n")
    each = [
        _BYTES_PER_RANK * n.clip(0, slices * MOST_ROWS_KEPT + MOST_ROWS_KEPT_OVERALL)
        + _BYTES_PER_CELL * n.clip(0, slices * _CELLS)
        for slices in (1, *n_slices)
    ]
    return (n_classes * pl.sum_horizontal(each) / (memory * _TALLY_SHARE_OF_MEMORY)).alias("share")


def split(days: pl.DataFrame, most_rows: int, *, whole_ids: bool) -> list[Batch]:
    """`days` are rows of the survey with their `tally_share`.

    `whole_ids` says that its ranges are of the whole id, not of its first part.
    """
    batches: list[Batch] = []
    filled = 0.0
    for day, n, lowest, highest, share in days.select("day", "n", "lowest_id", "highest_id", "share").iter_rows():
        filled += share
        whole = Batch((day,), n, None if lowest is None else (lowest, highest))
        last = batches[-1] if batches else None
        if last and last.parts == 1 and last.n_rows + n <= most_rows and filled <= 1:
            ends = [*(last.ids or ()), *(whole.ids or ())]
            batches[-1] = Batch((*last.days, day), last.n_rows + n, (min(ends), max(ends)) if ends else None)
        else:
            batches += _parts_of(whole, ceil(n / most_rows), whole_ids)
            filled = share
    return batches


def _parts_of(whole: Batch, parts: int, whole_ids: bool) -> list[Batch]:
    n = whole.n_rows
    batches = [replace(whole, n_rows=n // parts + (part < n % parts), part=part, parts=parts) for part in range(parts)]
    if parts == 1 or not (whole_ids and whole.ids and whole.has_counter_ids):
        return batches
    lowest, highest = whole.ids
    width = ceil((highest - lowest + 1) / parts)
    return [
        replace(batch, ids=(lowest + batch.part * width, lowest + (batch.part + 1) * width - 1), split_by_range=True)
        for batch in batches
    ]


def scan_only_their_rows(binding: Binding, batches: list[Batch]) -> bool:
    """Whether filters on time and id let each batch skip the others' rows: ids and rows are in time order."""
    if not binding.can_skip_rows:
        return False
    spans = np.array([batch.ids for batch in batches if batch.ids], float)
    if not len(spans) or np.ptp(spans, axis=1).sum() > MOST_RESCANS * np.ptp(spans):
        return False
    for query in (binding.predictions, binding.labels):
        head = f"SELECT quantile_disc(id_0, [0.1, 0.9]) FROM (SELECT id_0 FROM ({query}) LIMIT {_HEAD_ROWS})"
        low, high = binding.workspace.connection.sql(head).fetchall()[0][0] or (0, 0)
        if np.count_nonzero((spans[:, 0] <= high) & (spans[:, 1] >= low)) > max(MOST_RESCANS, len(spans) / 4):
            return False
    return True
