"""Data files as DuckDB relations: Parquet as it is, and text files through a typed Parquet copy."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

import duckdb

from recallwatch.config.files import FileFormat
from recallwatch.errors import InputError, suggestion
from recallwatch.files import words
from recallwatch.files.names import column_key
from recallwatch.files.numbers import number_expressions
from recallwatch.files.text_copies import TextFiles, digest, read_parquet, write_parquet
from recallwatch.files.times import TimeColumn
from recallwatch.sql import identifier

__all__ = [
    "Role",
    "column_key",
    "file_columns",
    "file_relation",
    "is_matched",
    "is_text",
    "matching_files",
    "time_expression",
]

# "label" is for labels, decisions and outcomes, where NA means none. In "text", a segment, it may be North America.
Role = Literal["id", "time", "number", "label", "text"]

_PATTERN = re.compile(r"[*?[]")
_OTHER_FORMATS = re.compile(r"\.(xls[xmb]?|ods|numbers|zip|bz2|xz|zst|7z|tar|tgz|feather|arrow|orc|avro|pkl|pickle)$")


def file_columns(connection: duckdb.DuckDBPyConnection, path: Path, format: FileFormat, scratch: Path) -> list[str]:
    files = matching_files(path)
    if _are_parquet(files):
        return connection.sql(f"FROM {_parquet_relation(connection, path, files)}").columns
    return TextFiles(files, format, scratch).columns(connection)


def file_relation(
    connection: duckdb.DuckDBPyConnection,
    path: Path,
    format: FileFormat,
    roles: Mapping[str, Role],
    scratch: Path,
    timezone: str = "UTC",
) -> str:
    """SQL to put after FROM for a file or glob, with rows in file order. It is good for as long as `scratch` is.

    Parquet keeps its own types. In a text file a "number" is DOUBLE; a "time" is DATE, TIMESTAMP or TIMESTAMPTZ; and
    every other column is VARCHAR, trimmed, and NULL where empty.
    """
    files = matching_files(path)
    if _are_parquet(files):
        return _parquet_relation(connection, path, files)
    text = TextFiles(files, format, scratch)
    staged = text.staged(connection)
    if not roles:
        return staged
    typed = text.folder / f"typed-{digest(sorted(roles.items()), format.decimal, format.date_format, timezone)}.parquet"
    if not typed.exists():
        _refuse_repeats(connection, staged, text, roles, path)
        numbers = [column for column, role in roles.items() if role == "number"]
        typing = number_expressions(connection, staged, numbers, format.decimal, text.has_semicolons, path.name)
        for column, role in roles.items():
            if role == "time":
                times = TimeColumn(
                    connection, staged, identifier(column), f"Column {column!r} of {path.name}", timezone
                )
                typing[column] = times.expression(format.date_format)
            elif role == "id":
                typing[column] = words.id_expression(connection, staged, column, path.name)
            elif role == "label":
                typing[column] = words.label_expression(connection, staged, column)
            elif role == "text":
                typing[column] = words.text_expression(column)
        replaced = ", ".join(f"{expression} AS {identifier(column)}" for column, expression in typing.items())
        write_parquet(connection, f"SELECT * REPLACE ({replaced}) FROM {staged}", typed)
    return read_parquet([typed], hive=False)


def time_expression(
    connection: duckdb.DuckDBPyConnection, relation: str, column: str, format: FileFormat, timezone: str
) -> str:
    """SQL giving a DATE, TIMESTAMP or TIMESTAMPTZ for a column of text or numbers. It reads the column to decide."""
    times = TimeColumn(connection, relation, f"{identifier(column)}::VARCHAR", f"Column {column!r}", timezone)
    return times.expression(format.date_format)


def matching_files(path: Path) -> list[Path]:
    """The file at `path`, or those its pattern matches, by name, without hidden files or the like of _SUCCESS."""
    if path.is_dir():
        kind = next((file.suffix for file in path.rglob("*.*") if _is_data(file)), ".parquet")
        raise InputError(f"{path} is a folder. Name the files in it with a pattern such as '{path}/**/*{kind}'.")
    if path.is_file():
        return [path]
    if path.exists():
        raise InputError(f"{path} is a pipe or device, and files are read more than once. Save it to a file first.")
    folder = _last_folder(path)
    pattern = str(path.relative_to(folder))
    if not _PATTERN.search(pattern):
        hint = suggestion(pattern, (entry.name for entry in folder.iterdir()))
        raise InputError(f"There is no file at {path}.{hint or ' Check the path.'}")
    try:
        found = [file for file in folder.glob(pattern + "/*" * pattern.endswith("**")) if _is_data(file)]
    except ValueError:
        raise InputError(f"{path} is not a valid pattern. Write ** as a whole folder: logs/**/*.csv.") from None
    found = [file for file in found if not any(part[0] in "._" for part in file.relative_to(folder).parts[:-1])]
    if not found:
        raise InputError(f"No file matches {path}. Check the pattern; ** matches folders at any depth.")
    return sorted(found)


def is_matched(file: Path, path: Path) -> bool:
    """Whether a file, which need not exist yet, is the one at `path` or fits its pattern."""
    file, path = file.resolve(), path.resolve()
    if file == path:
        return True
    folder = _last_folder(path)
    return file.is_relative_to(folder) and _fits(file.relative_to(folder).parts, path.relative_to(folder).parts)


def _last_folder(path: Path) -> Path:
    """Only what follows the last folder that exists is a pattern: "exports [old]" may be a real name."""
    return next((parent for parent in path.parents if parent.is_dir()), path)


def _fits(names: Sequence[str], patterns: Sequence[str]) -> bool:
    """`Path.match` takes ** for a single folder."""
    if not patterns:
        return not names
    if patterns[0] == "**":
        return any(_fits(names[start:], patterns[1:]) for start in range(len(names) + 1))
    return bool(names) and fnmatchcase(names[0], patterns[0]) and _fits(names[1:], patterns[1:])


def _is_data(file: Path) -> bool:
    return file.is_file() and not file.name.startswith((".", "_", "~$"))


def is_text(path: Path) -> bool:
    return not _are_parquet(matching_files(path))


def _are_parquet(files: list[Path]) -> bool:
    kinds = {_is_parquet(file): file for file in files}
    if len(kinds) > 1:
        raise InputError(f"{kinds[True]} is Parquet but {kinds[False]} is not. Narrow the pattern to one kind of file.")
    return True in kinds


def _is_parquet(file: Path) -> bool:
    if other := _OTHER_FORMATS.search(file.name.lower()):
        raise InputError(
            f"{file}: .{other[1]} files are not read. Save it as CSV, JSON Lines (gzip is fine) or Parquet."
        )
    try:
        with file.open("rb") as stream:
            start = stream.read(12)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check its permissions.") from None
    if start[8:] == b"DUCK":
        raise InputError(f"{file} is a DuckDB database. Give it as a monitor's `database`, with a `table` or `query`.")
    if start[:2] == b"\x1f\x8b" and file.suffix.lower() != ".gz":
        raise InputError(f"{file} is compressed with gzip. Add .gz to its name.")
    return start[:4] == b"PAR1" or file.suffix.lower() == ".parquet"


def _parquet_relation(connection: duckdb.DuckDBPyConnection, path: Path, files: list[Path]) -> str:
    relation = read_parquet(files, hive=True)
    try:
        connection.sql(f"FROM {relation}")
    except duckdb.Error as error:
        reason = str(error).splitlines()[0].split(": ", 1)[-1]
        raise InputError(
            f"{path} cannot be read as Parquet: {reason}. If a file is damaged or half written, replace or remove it."
        ) from None
    return relation


def _refuse_repeats(
    connection: duckdb.DuckDBPyConnection, staged: str, text: TextFiles, roles: Mapping[str, Role], path: Path
) -> None:
    """The export of a join has its key twice, which is harmless. Two different columns of one name are not."""
    for column in roles:
        for repeat in text.names.repeats.get(column, ()):
            differs = f"FROM {staged} WHERE {identifier(column)} <> {identifier(repeat)} LIMIT 1"
            if connection.sql(differs).fetchall():
                raise InputError(f"{path} has two different columns named {column!r}. Rename one of them.")
