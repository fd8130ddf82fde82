"""A polars, pandas or Arrow frame, or a dict of columns, as Arrow columns that DuckDB can read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from recallwatch.errors import InputError


@dataclass(frozen=True)
class Frame:
    """Only the columns that are asked for are converted, so the others may hold anything."""

    columns: list[str]
    of_numbers: set[str]  # known by their type, with no look at the rows
    select: Callable[[Sequence[int]], pl.DataFrame]  # by position


def as_frame(data: Any) -> Frame:
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        names = [str(column) for column in data.columns]
        return Frame(
            names,
            {name for name, dtype in zip(names, data.dtypes, strict=True) if dtype.kind in "fiu"},
            lambda positions: pl.DataFrame({names[i]: _from_pandas(data.iloc[:, i]) for i in positions}),
        )
    if not isinstance(data, pl.DataFrame | pl.LazyFrame):
        if not isinstance(data, Mapping) and not hasattr(data, "__arrow_c_stream__"):
            raise InputError(
                f"A {type(data).__name__} cannot be read. Pass a polars, pandas or Arrow frame, a dict of columns, "
                "a file's path or a recallwatch.window()."
            )
        try:
            data = pl.DataFrame(data, strict=False)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"The columns do not make a frame: {error}. Give each one name and one length.") from None
    lazy = data.lazy()
    schema = lazy.collect_schema()
    return Frame(
        schema.names(),
        {name for name, dtype in schema.items() if dtype.is_numeric()},
        lambda positions: lazy.select(pl.nth(list(positions))).collect(),
    )


def arrow_columns(frame: Frame, names: Sequence[str]) -> Any:
    rows = frame.select([frame.columns.index(name) for name in names])
    for name, kind in rows.schema.items():
        if kind == pl.Object:
            raise InputError(f"Column {name!r} holds Python objects, not single values. Convert it, or name another.")
    # DuckDB has no Arrow type for these two.
    rows = rows.with_columns(pl.col(pl.Float16).cast(pl.Float32), pl.col(pl.Int128).cast(pl.Decimal(38, 0)))
    return rows.to_arrow(compat_level=pl.CompatLevel.newest())  # which copies no text


def _from_pandas(column: Any) -> pl.Series:
    try:
        return pl.Series(pl.from_pandas(column))
    except (TypeError, ValueError):  # objects of several types, such as 1, 0 and "pending"
        return pl.Series(pl.from_pandas(column.astype("string")))
