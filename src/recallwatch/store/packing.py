"""The largest tallies are stored with many cells to a value, and no public view reads them.

As rows or lists they take over twice the room, and several times as long to write.
"""

import polars as pl

from recallwatch.sql import statement
from recallwatch.store.packed_arrivals import pack_arrivals, unpack_arrivals
from recallwatch.store.packed_ranks import pack_ranks, unpack_ranks

_PACK = {"ranks": pack_ranks, "arrivals": pack_arrivals, "amounts": pack_arrivals}
_UNPACK = {"ranks": unpack_ranks, "arrivals": unpack_arrivals, "amounts": unpack_arrivals}


def pack(table: str, rows: pl.DataFrame) -> pl.DataFrame:
    return _PACK[table](rows) if table in _PACK and len(rows) else rows


def unpack(table: str, stored: pl.DataFrame) -> pl.DataFrame:
    return _UNPACK[table](stored) if table in _UNPACK else stored


def relation_of(table: str) -> str:
    """What to select a table's rows from."""
    return f"({statement('every_rank')})" if table == "ranks" else f"internal.{table}"
