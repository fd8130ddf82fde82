"""The `arrivals` and `amounts` tallies as they are stored: a row for each day, with its cells in byte planes.

`runs` says how many consecutive cells belong to which slice and class. Unless `is_weighted`, both sums of weights
equal `n` and are left out.
"""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from recallwatch.store.byte_planes import records_of, with_packed
from recallwatch.tallies.schema import UNIT

_COUNTED = {"bin": "i1", "flagged": "i1", "actual": "i1", "age": "<i2", "n": "<i8"}
_WEIGHTS = {"weight": "<f8", "weight_sq": "<f8"}


def _fields(is_weighted: bool) -> dict[str, str]:
    return _COUNTED | _WEIGHTS if is_weighted else _COUNTED


def pack_arrivals(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.sort("day", maintain_order=True)
    opens = pl.any_horizontal(pl.col("day", *UNIT).ne_missing(pl.col("day", *UNIT).shift()))
    runs = rows.select("day", *UNIT).with_row_index("start").filter(opens)
    runs = runs.with_columns(size=np.diff(runs["start"].to_numpy(), append=len(rows)))
    days = runs.group_by("day", maintain_order=True).agg(runs=pl.struct(*UNIT, "size"), n_cells=pl.col("size").sum())
    is_weighted = any((rows[name] != rows["n"]).any() for name in _WEIGHTS)
    fields = _fields(is_weighted)
    days = days.with_columns(is_weighted=is_weighted)
    return with_packed(days, np.dtype(list(fields.items())), [rows[name].to_numpy() for name in fields])


def arrival_runs(stored: pl.DataFrame) -> tuple[pl.DataFrame, NDArray[np.intp], dict[str, NDArray[Any]]]:
    """Stored arrivals as the day and UNIT of each run of cells, each cell's run, and the cells' other columns."""
    counted, weighted = (stored.filter(is_weighted=is_weighted) for is_weighted in (False, True))
    runs = pl.concat([counted, weighted]).select("day", "runs").explode("runs").unnest("runs")
    run = np.repeat(np.arange(len(runs)), runs["size"].to_numpy())
    first, second = (
        records_of(rows, np.dtype(list(_fields(is_weighted).items())))
        for rows, is_weighted in ((counted, False), (weighted, True))
    )
    cells = {name: np.concatenate([first[name], second[name]]) for name in _COUNTED}
    cells |= {name: np.concatenate([first["n"], second[name]], dtype=np.float64) for name in _WEIGHTS}
    return runs.drop("size"), run, cells


def unpack_arrivals(stored: pl.DataFrame) -> pl.DataFrame:
    runs, run, columns = arrival_runs(stored)
    return runs.gather(run).hstack(pl.DataFrame(columns))
