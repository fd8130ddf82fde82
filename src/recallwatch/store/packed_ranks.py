"""The `ranks` tally as it is stored. Nothing is rounded.

A row is *plain* if each of its cells is one prediction of weight 1, as on most small days. `packed` then holds the bare
scores, `score_bytes` wide, with the `n_negatives` first. Any other row holds its cells in byte planes.

Plain slices together are the day's overall ranks, which are then not stored again. One segment's rows are marked
`is_also_overall`, and `sql/every_rank.sql` gives them under both names.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from recallwatch.arrays import Floats, Integers
from recallwatch.config import VERSION_SEGMENT
from recallwatch.store.byte_planes import offsets_of, records_of, with_packed
from recallwatch.tallies.cuts import Cells
from recallwatch.tallies.ranks import LISTS, as_lists

_CELL = np.dtype(list(zip(LISTS, ["<f8", "<f8", "<f8", "?"], strict=True)))
_IN_PLANES, _SINGLE, _DOUBLE = 0, 4, 8  # values of `score_bytes`. Most models give scores in single precision
_OF_A_WHOLE = ["day", "class"]  # what a segment's slices have in common
_OF_STORAGE = ["n_cells", "packed", "score_bytes", "n_negatives", "is_also_overall"]


def pack_ranks(ranks: pl.DataFrame) -> pl.DataFrame:
    segment = pl.col("segment")
    slices = _packed(ranks.filter(segment.is_not_null()))
    overall = ranks.select(*_OF_A_WHOLE, "segment", n_cells=pl.col("tied").list.len())
    repeating = _segments_that_repeat(slices, overall.filter(segment.is_null()))

    def repeated_by(rows: pl.DataFrame) -> pl.Series:
        return rows.join(repeating, on=_OF_A_WHOLE, how="left", nulls_equal=True, maintain_order="left")["repeats"]

    slices = slices.with_columns(is_also_overall=segment.eq_missing(repeated_by(slices)))
    rest = _packed(ranks.filter(segment.is_null() & repeated_by(overall).is_null()))
    return pl.concat([slices, rest.with_columns(is_also_overall=False)])


def _segments_that_repeat(slices: pl.DataFrame, overall: pl.DataFrame) -> pl.DataFrame:
    """For each day and class, a segment whose plain slices hold the same cells as overall, if one `repeats` them.

    Each prediction is in one slice of a segment, so it is enough to count. Only versions' slices hold more: shadows.
    """
    n_cells = pl.col("n_cells").sum()
    return (
        slices.filter(pl.col("segment") != VERSION_SEGMENT)
        .group_by(*_OF_A_WHOLE, "segment")
        .agg(n_cells, is_plain=(pl.col("score_bytes") != _IN_PLANES).all())
        .filter("is_plain")
        .join(overall.group_by(_OF_A_WHOLE).agg(n_cells), on=[*_OF_A_WHOLE, "n_cells"], how="semi", nulls_equal=True)
        .group_by(_OF_A_WHOLE)
        .agg(repeats=pl.col("segment").min())
    )


def _packed(ranks: pl.DataFrame) -> pl.DataFrame:
    cells = Cells._make(_flat(ranks[name]) for name in LISTS)
    rows = _with_forms(ranks.with_columns(n_cells=pl.col("tied").list.len()), cells)
    packed = []
    for score_bytes, part in _by_form(rows):
        if score_bytes == _IN_PLANES:
            packed.append(with_packed(part.drop(LISTS), _CELL, [_flat(part[name]) for name in LISTS]))
        else:
            scores = _flat(part["scores"]).astype(f"<f{score_bytes}", copy=False)
            packed.append(part.drop(LISTS).with_columns(packed=_as_blobs(scores, offsets_of(part))))
    return pl.concat(packed)


def _flat(lists: pl.Series) -> NDArray[Any]:
    return lists.explode().to_numpy()


def _by_form(rows: pl.DataFrame) -> Iterator[tuple[int, pl.DataFrame]]:
    """Each value of `score_bytes` with its rows. There is at least one."""
    for score_bytes in rows["score_bytes"].unique().sort().to_list() or [_IN_PLANES]:
        yield score_bytes, rows.filter(score_bytes=score_bytes)


def unpack_ranks(stored: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(
        part.drop(_OF_STORAGE).with_columns(**as_lists(offsets_of(part), _cells_of(part, score_bytes)))
        for score_bytes, part in _by_form(stored)
    )


def _cells_of(stored: pl.DataFrame, score_bytes: int) -> Cells:
    if score_bytes == _IN_PLANES:
        records = records_of(stored, _CELL)
        return Cells._make(records[name] for name in LISTS)
    scores = np.frombuffer(b"".join(stored["packed"].to_list()), f"<f{score_bytes}").astype(np.float64, copy=False)
    positives = _plain_positives(stored["n_cells"].to_numpy(), stored["n_negatives"].to_numpy())
    return Cells(scores, positives, 1 - positives, np.ones(len(scores), bool))


def _plain_positives(n_cells: Integers, n_negatives: Integers) -> Floats:
    """Each cell's weight of positives, in plain rows of these sizes."""
    return np.tile([0.0, 1.0], len(n_cells)).repeat(np.column_stack([n_negatives, n_cells - n_negatives]).ravel())


def _with_forms(rows: pl.DataFrame, cells: Cells) -> pl.DataFrame:
    """With the `score_bytes` and `n_negatives` that each row is stored with."""
    starts = offsets_of(rows)[:-1]
    n_negatives = np.add.reduceat(cells.negatives > 0, starts, dtype=np.int64)
    as_if_plain = _plain_positives(rows["n_cells"].to_numpy(), n_negatives)
    is_plain = cells.tied & (cells.positives == as_if_plain) & (cells.negatives == 1 - as_if_plain)
    with np.errstate(over="ignore"):
        is_single = cells.scores.astype(np.float32) == cells.scores
    width = np.where(np.logical_and.reduceat(is_single, starts), _SINGLE, _DOUBLE)
    score_bytes = np.where(np.logical_and.reduceat(is_plain, starts), width, _IN_PLANES)
    return rows.with_columns(score_bytes=score_bytes, n_negatives=n_negatives)


def _as_blobs(values: Floats, offsets: Integers) -> pl.Series:
    buffers = [None, pa.py_buffer(offsets * values.itemsize), pa.py_buffer(values)]
    return pl.Series(pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers))
