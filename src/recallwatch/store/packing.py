"""The two largest tallies as they are stored, which no view reads: many cells to a compressed value.

As rows or lists they take over twice the room, and several times as long to write. A stored row has `n_cells` and
`packed`, which is every cell's first byte, then every cell's second and so on, in LZ4.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from recallwatch.tallies.ranks import LISTS, as_lists
from recallwatch.tallies.schema import UNIT

_CODEC = "lz4_raw"  # zstd saves a fifth of the room, and takes five times as long over a thin slice
_BY_AGE = ("arrivals", "amounts")
_RANK = np.dtype(list(zip(LISTS, ["<f8", "<f8", "<f8", "?"], strict=True)))
_COUNTED = {"bin": "i1", "flagged": "i1", "actual": "i1", "age": "<i2", "n": "<i8", "weight": "<f8", "weight_sq": "<f8"}
_ARRIVAL = np.dtype(list(_COUNTED.items()))


def pack(tally: str, rows: pl.DataFrame) -> pl.DataFrame:
    if tally == "ranks":
        cells = _records(_RANK, [rows[name].explode() for name in LISTS])
        return _with_packed(rows.drop(LISTS).with_columns(n_cells=rows["tied"].list.len()), cells)
    if tally in _BY_AGE:
        return _pack_arrivals(rows.sort("day", maintain_order=True))
    return rows


def unpack(tally: str, stored: pl.DataFrame) -> pl.DataFrame:
    if tally == "ranks":
        cells, offsets = _cells(_RANK, stored), np.array(_offsets(stored))
        return stored.drop("n_cells", "packed").with_columns(**as_lists(offsets, [cells[name] for name in LISTS]))
    if tally in _BY_AGE:
        runs, run, columns = arrival_runs(stored)
        return runs.gather(run).hstack(pl.DataFrame(columns))
    return stored


def _pack_arrivals(rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each day. `runs` says how many consecutive cells belong to which slice and class."""
    opens = pl.any_horizontal(pl.col("day", *UNIT).ne_missing(pl.col("day", *UNIT).shift()))
    runs = rows.select("day", *UNIT).with_row_index("start").filter(opens)
    runs = runs.with_columns(size=np.diff(runs["start"].to_numpy(), append=len(rows)))
    days = runs.group_by("day", maintain_order=True).agg(runs=pl.struct(*UNIT, "size"), n_cells=pl.col("size").sum())
    return _with_packed(days, _records(_ARRIVAL, [rows[name] for name in _COUNTED]))


def arrival_runs(stored: pl.DataFrame) -> tuple[pl.DataFrame, NDArray[np.intp], dict[str, NDArray[Any]]]:
    """Stored arrivals as the day and UNIT of each run of cells, each cell's run, and the cells' other columns."""
    runs, cells = stored.select("day", "runs").explode("runs").unnest("runs"), _cells(_ARRIVAL, stored)
    run = np.repeat(np.arange(len(runs)), runs["size"].to_numpy())
    return runs.drop("size"), run, {name: np.ascontiguousarray(cells[name]) for name in _COUNTED}


def _records(kind: np.dtype[np.void], columns: list[pl.Series]) -> NDArray[np.void]:
    return np.rec.fromarrays([column.to_numpy() for column in columns], kind)


def _with_packed(rows: pl.DataFrame, cells: NDArray[np.void]) -> pl.DataFrame:
    codec, raw = pa.Codec(_CODEC), np.frombuffer(cells, np.uint8).reshape(-1, cells.itemsize)
    packed = [codec.compress(raw[start:end].T.tobytes(), asbytes=True) for start, end in pairwise(_offsets(rows))]
    return rows.with_columns(packed=pl.Series(packed, dtype=pl.Binary))


def _cells(kind: np.dtype[np.void], stored: pl.DataFrame) -> NDArray[np.void]:
    codec, offsets, width = pa.Codec(_CODEC), _offsets(stored), kind.itemsize
    raw = np.empty((offsets[-1], width), np.uint8)
    for (start, end), packed in zip(pairwise(offsets), stored["packed"].to_list(), strict=True):
        planes = codec.decompress(packed, (end - start) * width, asbytes=True)
        raw[start:end] = np.ndarray((end - start, width), np.uint8, planes, order="F")
    return raw.reshape(-1).view(kind)


def _offsets(rows: pl.DataFrame) -> list[int]:
    return [0, *rows["n_cells"].cum_sum().to_list()]
