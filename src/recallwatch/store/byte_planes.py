"""Many records in one compressed value: every record's first byte, then every record's second and so on, in LZ4.

A stored row has `n_cells` records in `packed`.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from recallwatch.arrays import Integers

_CODEC = "lz4_raw"  # zstd saves a fifth of the room, and takes five times as long over a thin slice


def offsets_of(rows: pl.DataFrame) -> Integers:
    """Where each row's cells begin among those of all rows, and where the last one's end."""
    return np.concatenate([[0], rows["n_cells"].to_numpy().cumsum(dtype=np.int64)])


def with_packed(rows: pl.DataFrame, kind: np.dtype[np.void], columns: list[NDArray[Any]]) -> pl.DataFrame:
    records = np.rec.fromarrays(columns, kind)
    codec, raw = pa.Codec(_CODEC), np.frombuffer(records, np.uint8).reshape(-1, kind.itemsize)
    spans = pairwise(offsets_of(rows).tolist())
    packed = [codec.compress(raw[start:end].T.tobytes(), asbytes=True) for start, end in spans]
    return rows.with_columns(packed=pl.Series(packed, dtype=pl.Binary))


def records_of(stored: pl.DataFrame, kind: np.dtype[np.void]) -> NDArray[np.void]:
    codec, offsets, width = pa.Codec(_CODEC), offsets_of(stored).tolist(), kind.itemsize
    raw = np.empty((offsets[-1], width), np.uint8)
    for (start, end), packed in zip(pairwise(offsets), stored["packed"].to_list(), strict=True):
        planes = codec.decompress(packed, (end - start) * width, asbytes=True)
        raw[start:end] = np.ndarray((end - start, width), np.uint8, planes, order="F")
    return raw.reshape(-1).view(kind)
