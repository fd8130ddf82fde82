"""A digest of a frame that can be stored. polars' own hashes may change with each of its versions."""

from hashlib import blake2b

import polars as pl


def digest_of(frame: pl.DataFrame) -> str:
    """The same for the same rows, in any order of rows and columns."""
    digest = blake2b(digest_size=16)
    for column in frame.select(sorted(frame.columns)).sort(pl.all()):
        if column.dtype.is_integer() or column.dtype.is_temporal():  # many rows, so not by way of Python's objects
            digest.update(column.is_null().to_numpy().tobytes())
            digest.update(column.to_physical().cast(pl.Int64).fill_null(0).to_numpy().tobytes())
        else:
            digest.update(repr(column.to_list()).encode())
    return digest.hexdigest()
