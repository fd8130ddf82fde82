"""Data files as DuckDB relations."""

import glob
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import duckdb

from recallwatch.config.files import FileFormat
from recallwatch.errors import InputError

Role = Literal["id", "time", "number", "text"]


def column_key(name: str) -> str:
    """What two spellings of one column name share."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def file_columns(connection: duckdb.DuckDBPyConnection, path: Path, format: FileFormat, scratch: Path) -> list[str]:
    return connection.sql(f"FROM {file_relation(connection, path, format, {}, scratch)}").columns


def file_relation(
    connection: duckdb.DuckDBPyConnection,
    path: Path,
    format: FileFormat,
    roles: Mapping[str, Role],
    scratch: Path,
    timezone: str = "UTC",
) -> str:
    """SQL to put after FROM for a file or glob."""
    files = [str(path)] if path.is_file() else sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
    if not files:
        raise InputError(f"There is no file at {path}. Check the path.")
    names = ", ".join("'" + name.replace("'", "''") + "'" for name in files)
    if all(name.endswith(".parquet") for name in files):
        return f"read_parquet([{names}], union_by_name = true)"
    return f"read_csv([{names}])"


def time_expression(
    connection: duckdb.DuckDBPyConnection, relation: str, column: str, format: FileFormat, timezone: str
) -> str:
    """SQL giving a DATE, TIMESTAMP or TIMESTAMPTZ for a column of text or numbers."""
    return 'TRY_CAST("' + column.replace('"', '""') + '" AS TIMESTAMP)'
