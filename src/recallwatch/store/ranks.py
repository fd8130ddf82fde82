"""The `ranks` tally as it is stored: each row's cells in one compressed value.

As lists, the cells take three times the room and ten times as long to write.
"""

import numpy as np
import polars as pl
import pyarrow as pa

from recallwatch.tallies.ranks import as_lists

_CELL = np.dtype([("scores", "<f8"), ("positives", "<f8"), ("negatives", "<f8"), ("tied", "?")])
_LISTS = list(_CELL.names or ())


def pack(ranks: pl.DataFrame) -> pl.DataFrame:
    """The lists become `n_cells` and `packed`: every cell's first byte, then every second and so on, in zstd."""
    sizes = ranks["tied"].list.len().to_numpy()
    cells = np.empty(sizes.sum(), _CELL)
    for name in _LISTS:
        cells[name] = ranks[name].explode().to_numpy()
    codec, raw = pa.Codec("zstd", 1), cells.view(np.uint8).reshape(-1, _CELL.itemsize)
    spans = zip(np.cumsum(sizes).tolist(), sizes.tolist(), strict=True)
    packed = [codec.compress(raw[end - size : end].T.tobytes(), asbytes=True) for end, size in spans]
    return ranks.drop(_LISTS).with_columns(n_cells=sizes, packed=pl.Series(packed, dtype=pl.Binary))


def unpack(stored: pl.DataFrame) -> pl.DataFrame:
    sizes = stored["n_cells"].to_list()
    offsets = np.cumsum([0, *sizes])
    codec, raw = pa.Codec("zstd"), np.empty((offsets[-1], _CELL.itemsize), np.uint8)
    for start, size, packed in zip(offsets.tolist(), sizes, stored["packed"].to_list(), strict=False):
        planes = np.frombuffer(codec.decompress(packed, size * _CELL.itemsize, asbytes=True), np.uint8)
        raw[start : start + size] = planes.reshape(_CELL.itemsize, size).T
    cells = raw.reshape(-1).view(_CELL)
    return stored.drop("n_cells", "packed").with_columns(**as_lists(offsets, [cells[name] for name in _LISTS]))
