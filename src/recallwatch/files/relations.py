"""Data files as DuckDB relations: Parquet as it is, and text files through a typed Parquet copy."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import duckdb

from recallwatch.config.files import FileFormat
from recallwatch.config.places import is_on_s3
from recallwatch.errors import InputError
from recallwatch.files import words
from recallwatch.files.folders import Listing, is_matched, matching_files
from recallwatch.files.names import column_key
from recallwatch.files.numbers import let, number_expressions
from recallwatch.files.parquet import ParquetFiles, read_parquet, write_parquet
from recallwatch.files.text_copies import TextFiles, digest, tidy
from recallwatch.files.times import TimeColumn
from recallwatch.sql import identifier

__all__ = ["Role", "column_key", "is_matched", "is_text", "matching_files", "open_files", "time_expression"]

# "label" is for labels, decisions and outcomes, where NA means none. In "text", a segment, it may be North America.
# A "probability" is a number that may be written in percent.
Role = Literal["id", "time", "number", "probability", "label", "text"]
NUMBER_ROLES = ("number", "probability")

_OTHER_FORMATS = re.compile(r"\.(numbers|zip|bz2|xz|zst|7z|tar|tgz|feather|arrow|orc|avro|pkl|pickle)$")


class TypedText:
    """Text files, with each column typed by its role."""

    converts_times = False  # that was done in the copy

    def __init__(self, connection: duckdb.DuckDBPyConnection, listing: Listing, format: FileFormat, scratch: Path):
        self._connection, self._path, self._format = connection, listing.path, format
        self._text = TextFiles(listing, format, scratch)
        self.columns = self._text.columns(connection)

    def relation(self, roles: Mapping[str, Role | None], timezone: str, added: Mapping[str, str] | None = None) -> str:
        """SQL to put after FROM, with rows in file order. It is good for as long as `scratch` is.

        `added` has SQL for columns that are made from the others, and may take their place.

        A number is DOUBLE, and a time is DATE, TIMESTAMP or TIMESTAMPTZ. Every other column is VARCHAR, trimmed, and
        NULL where empty.
        """
        staged, format = self._text.staged(self._connection), self._format
        if added:
            name = digest(sorted(added.items()), sorted(roles))
            if not (widened := self._text.folder / f"widened-{name}.parquet").exists():
                tidied = {column: let("_value", f"{sql}::VARCHAR", tidy("_value")) for column, sql in added.items()}
                repeats = [repeat for column in roles for repeat in self._text.names.repeats.get(column, ())]
                columns = (
                    f"{tidied.get(column, identifier(column))} AS {identifier(column)}" for column in [*roles, *repeats]
                )
                write_parquet(self._connection, f"SELECT {', '.join(columns)} FROM {staged}", widened)
            staged = read_parquet([widened], hive=False)
        if not (given := {column: role for column, role in roles.items() if role}):
            return staged
        name = digest(staged, sorted(given.items()), format.decimal, format.date_format, timezone)
        if not (typed := self._text.folder / f"typed-{name}.parquet").exists():
            self._refuse_repeats(staged, given)
            typing = self._expressions(staged, given, timezone)
            replaced = ", ".join(f"{expression} AS {identifier(column)}" for column, expression in typing.items())
            write_parquet(self._connection, f"SELECT * REPLACE ({replaced}) FROM {staged}", typed)
        return read_parquet([typed], hive=False)

    def _expressions(self, staged: str, roles: Mapping[str, Role], timezone: str) -> dict[str, str]:
        connection, format, name = self._connection, self._format, self._path.name
        numbers = {column: role == "probability" for column, role in roles.items() if role in NUMBER_ROLES}
        typing = number_expressions(connection, staged, numbers, format.decimal, self._text.has_semicolons, name)
        for column, role in roles.items():
            if role == "time":
                times = TimeColumn(connection, staged, identifier(column), f"Column {column!r} of {name}", timezone)
                typing[column] = times.expression(format.date_format)
            elif role == "id":
                typing[column] = words.id_expression(connection, staged, column, name)
            elif role == "label":
                typing[column] = words.label_expression(connection, staged, column)
            elif role == "text":
                typing[column] = words.text_expression(column)
        return typing

    def _refuse_repeats(self, staged: str, roles: Mapping[str, Role]) -> None:
        """The export of a join has its key twice, which is harmless. Two different columns of one name are not."""
        for column in roles:
            for repeat in self._text.names.repeats.get(column, ()):
                differs = f"FROM {staged} WHERE {identifier(column)} <> {identifier(repeat)} LIMIT 1"
                if self._connection.sql(differs).fetchall():
                    raise InputError(f"{self._path} has two different columns named {column!r}. Rename one of them.")


def open_files(
    connection: duckdb.DuckDBPyConnection, listing: Listing, format: FileFormat, scratch: Path
) -> ParquetFiles | TypedText:
    if are_parquet(listing.files):
        return ParquetFiles(connection, listing)
    return TypedText(connection, listing, format, scratch)


def time_expression(
    connection: duckdb.DuckDBPyConnection, relation: str, column: str, format: FileFormat, timezone: str
) -> str:
    """SQL giving a DATE, TIMESTAMP or TIMESTAMPTZ for a column of text or numbers. It reads the column to decide."""
    times = TimeColumn(connection, relation, f"{identifier(column)}::VARCHAR", f"Column {column!r}", timezone)
    return times.expression(format.date_format)


def is_text(path: Path) -> bool:
    """Whether a path stands for files whose values have no types. What is fetched from elsewhere has them."""
    if is_on_s3(path):
        return bool(re.search(r"\.(csv|tsv|jsonl?|ndjson|xlsx)", path.name, re.IGNORECASE))
    return not (path / "metadata").is_dir() and not are_parquet(matching_files(path))


def are_parquet(files: Sequence[Path]) -> bool:
    kinds = {_is_parquet(file): file for file in files}
    if len(kinds) > 1:
        raise InputError(f"{kinds[True]} is Parquet but {kinds[False]} is not. Narrow the pattern to one kind of file.")
    return True in kinds


def _is_parquet(file: Path) -> bool:
    if other := _OTHER_FORMATS.search(file.name.lower()):
        raise InputError(
            f"{file}: .{other[1]} files are not read. Save it as CSV, JSON Lines (gzip is fine), Parquet or .xlsx."
        )
    try:
        with file.open("rb") as stream:
            start = stream.read(12)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check its permissions.") from None
    if start[8:] == b"DUCK":
        raise InputError(f"{file} is a DuckDB database. Give it as a monitor's `database`, with a `table` or `query`.")
    return start[:4] == b"PAR1" or file.suffix.lower() == ".parquet"
