"""A file or a polars, pandas or Arrow frame, as a polars frame of just the columns that are asked for."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import polars as pl

from recallwatch.config.files import FileFormat
from recallwatch.errors import InputError, listing, suggestion
from recallwatch.files.relations import Role, column_key, file_columns, file_relation
from recallwatch.sources.tables import first_line, open_database
from recallwatch.sql import identifier

_MEMORY = 10**9


class Input:
    """Find columns by name, then `read` those that were found."""

    def __init__(self, title: str, columns: list[str], reader: Callable[[Mapping[str, Role | None]], pl.DataFrame]):
        self.title, self.columns, self._reader = title, columns, reader
        self._roles: dict[str, Role | None] = {}

    def has(self, name: str) -> bool:
        return bool(self._matches(name))

    def find(self, name: str, setting: str, role: Role | None) -> str:
        matches = self._matches(name)
        if len(matches) > 1:
            raise InputError(f"{self.title} has {listing(matches)}, and {name!r} could be either. Rename one of them.")
        if not matches:
            raise InputError(
                f"{self.title} has no column {name!r}.{suggestion(name, self.columns)} "
                f"It has {listing(self.columns, 40)}. Set {setting} to one of these."
            )
        # A column read as numbers can still be read as classes, but not the other way round.
        if role == "number" or self._roles.get(matches[0]) is None:
            self._roles[matches[0]] = role
        return matches[0]

    def read(self) -> pl.DataFrame:
        frame = self._reader(self._roles)
        if frame.is_empty():
            raise InputError(f"{self.title} has no rows. Give one that has some.")
        return frame

    def _matches(self, name: str) -> list[str]:
        exact = [column for column in self.columns if column == name]
        return exact or [column for column in self.columns if column_key(column) == column_key(name)]


@contextmanager
def open_input(data: Any, format: FileFormat, timezone: str = "UTC") -> Iterator[Input]:
    if not isinstance(data, str | PathLike):
        yield _frame_input(data)
        return
    path = Path(data).expanduser().absolute()
    with _scratch_database() as (connection, scratch):

        def read(roles: Mapping[str, Role | None]) -> pl.DataFrame:
            typed = {column: role for column, role in roles.items() if role}
            relation = file_relation(connection, path, format, typed, scratch, timezone)
            return pl.DataFrame(connection.sql(f"SELECT {', '.join(map(identifier, roles))} FROM {relation}").pl())

        yield Input(f"File {data}", file_columns(connection, path, format, scratch), read)


def _frame_input(data: Any) -> Input:
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        names = [str(column) for column in data.columns]
        return Input(
            "The frame",
            names,
            lambda roles: pl.DataFrame({name: _from_pandas(data.iloc[:, names.index(name)]) for name in roles}),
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
    columns = lazy.collect_schema().names()
    return Input("The frame", columns, lambda roles: lazy.select(pl.nth([columns.index(c) for c in roles])).collect())


def _from_pandas(column: Any) -> pl.Series:
    try:
        return pl.Series(pl.from_pandas(column))
    except (TypeError, ValueError):  # objects of several types, such as 1, 0 and "pending"
        return pl.Series(pl.from_pandas(column.astype("string")))


def computed(frame: pl.DataFrame, expression: Callable[[duckdb.DuckDBPyConnection, str], str]) -> pl.Series:
    """A column made by the SQL that monitors use for the same job. `expression` gets the frame's name in SQL."""
    with _scratch_database() as (connection, _):
        connection.register("given", frame.to_arrow())
        return pl.DataFrame(connection.sql(f"SELECT {expression(connection, 'given')} FROM given").pl()).to_series()


@contextmanager
def _scratch_database() -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    with (
        TemporaryDirectory(prefix="recallwatch-") as scratch,
        closing(open_database(None, Path(scratch), _MEMORY)) as connection,
    ):
        try:
            yield connection, Path(scratch)
        except (duckdb.ConversionException, duckdb.InvalidInputException, duckdb.IOException) as error:
            raise InputError(f"Some rows cannot be read. Correct them. {first_line(error)}") from None
