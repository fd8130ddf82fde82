"""Parquet files as one relation, with the columns that their folders add, and with times that mean the same in each."""

import base64
import glob
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from os.path import normpath
from pathlib import Path

import duckdb
import pyarrow as pa

from recallwatch.errors import InputError
from recallwatch.files.folders import PATH_DATE, Listing, folder_values
from recallwatch.files.names import column_key
from recallwatch.files.wall_clock import ZONED, instant_sql
from recallwatch.sql import identifier, literal, statement

# DuckDB offers these beside a Parquet file's own columns, unless the file has columns of the same names.
POSITION_COLUMNS = ("file_index", "file_row_number")
_ZONED_TYPES = (ZONED, "TIMESTAMPTZ_NS")
_TIMESTAMP_TYPES = (*_ZONED_TYPES, "TIMESTAMP", "TIMESTAMP_NS")


def read_parquet(files: Sequence[Path], *, hive: bool) -> str:
    return f"read_parquet({_listed(files)}, union_by_name = true{'' if hive else ', hive_partitioning = false'})"


def write_parquet(connection: duckdb.DuckDBPyConnection, query: str, target: Path) -> None:
    """In the query's order, whatever the connection's setting. The file appears only when whole."""
    options = "FORMAT parquet, COMPRESSION lz4_raw, PRESERVE_ORDER true, USE_TMP_FILE true, WRITE_BLOOM_FILTER false"
    connection.execute(f"COPY ({query}) TO {literal(target)} ({options})").fetchall()


def _listed(files: Sequence[Path]) -> str:
    # DuckDB takes each name as a pattern again.
    return "[" + ", ".join(literal(glob.escape(str(file))) for file in files) + "]"


def _by_file(values: Iterable[str | None]) -> str:
    listed = ", ".join("NULL" if value is None else literal(value) for value in values)
    return f"([{listed}]::VARCHAR[])[file_index::BIGINT + 1]"


class ParquetFiles:
    """Parquet files that make one table. Columns are matched across files by name."""

    converts_times = False  # in the last relation, for every row that is read

    def __init__(self, connection: duckdb.DuckDBPyConnection, listing: Listing) -> None:
        self._connection, self._listing = connection, listing
        self._scan = read_parquet(listing.files, hive=True)
        self.types = self._describe()
        self._selected = {name: identifier(name) for name in self.types}  # SQL for each column
        if above := folder_values(listing.root.parts):
            self._ignore_folders_above(above)
        if listing.dates:
            self._selected[PATH_DATE] = _by_file(listing.dates[file] for file in listing.files) + "::DATE"

    @property
    def columns(self) -> list[str]:
        return list(self._selected)

    def relation(self, roles: Mapping[str, str | None], timezone: str) -> str:
        """SQL to put after FROM. The times in the columns of `roles` mean what they do in their own file."""
        types = self.types
        times = {
            name: sql_type
            for name, sql_type in types.items()
            if name in roles and (sql_type in _TIMESTAMP_TYPES or (sql_type, roles[name]) == ("VARCHAR", "time"))
        }
        aligned = self._aligned_times(times, timezone)
        selected, self.converts_times = self._selected | aligned, bool(aligned)
        if selected == {name: identifier(name) for name in types}:
            return self._scan
        if hiding := [name for name in types if name.lower() in POSITION_COLUMNS]:
            raise InputError(f"{self._listing.path} has a column {hiding[0]!r}, a name that DuckDB needs. Rename it.")
        columns = [f"{sql} AS {identifier(name)}" for name, sql in selected.items()]
        return f"(SELECT {', '.join([*columns, *POSITION_COLUMNS])} FROM {self._scan})"

    def _describe(self) -> dict[str, str]:
        try:
            rows = self._connection.sql(f"FROM {self._scan}")
        except duckdb.Error as error:
            reason = str(error).splitlines()[0].split(": ", 1)[-1]
            raise InputError(
                f"{self._listing.path} cannot be read as Parquet: {reason}. If a file is damaged or half written, "
                "replace or remove it."
            ) from None
        return dict(zip(rows.columns, map(str, rows.types), strict=True))

    def _ignore_folders_above(self, above: Collection[str]) -> None:
        """DuckDB takes a column from every `key=value` folder of a path, and lets it override the file's own."""
        listing, with_folders = self._listing, (self._scan, self.types)
        self._scan = read_parquet(listing.files, hive=False)
        self.types = self._describe()
        own, partitions = list(self.types), [listing.partitions(file) for file in listing.files]
        inside = {key for file in listing.files for key in folder_values(listing.names_below_root(file)[:-1])}
        taken = set(map(column_key, own))
        added = dict.fromkeys(key for found in partitions for key in found if column_key(key) not in taken)
        would_override = any(column_key(key) in taken.union(map(column_key, inside)) for key in above)
        if not would_override and added.keys() <= self._selected.keys():
            self._scan, self.types = with_folders  # under which DuckDB can skip whole folders
            self._selected = {name: identifier(name) for name in [*own, *added]}
            return
        self._selected = {name: identifier(name) for name in own}
        for key in added:
            self._selected[key] = _by_file(found.get(key) for found in partitions)

    def _aligned_times(self, types: dict[str, str], timezone: str) -> dict[str, str]:
        """SQL for those columns that hold instants in some files, and that DuckDB would not read as such.

        It gives a column one type for all files, and converts between instants and wall-clock times as if in UTC.
        """
        aligned = {}
        for name, has_instants in self._where_instants(list(types)).items():
            local = [str(index) for index, is_instant in has_instants.items() if not is_instant]
            if len(local) == len(has_instants) or (not local and types[name] in _ZONED_TYPES):
                continue
            if types[name] == "VARCHAR":  # some files hold text, and the others' times are spelled to go with it
                instants = ", ".join(str(index) for index, is_instant in has_instants.items() if is_instant)
                text = identifier(name)
                aligned[name] = f"if(file_index IN ({instants}) AND {text} NOT LIKE '%+00', {text} || '+00', {text})"
                continue
            micros = micros_sql(identifier(name), types[name])
            aligned[name] = f"make_timestamptz({micros})"
            if local:
                meant = instant_sql(f"make_timestamp({micros})", timezone)
                aligned[name] = f"CASE WHEN file_index IN ({', '.join(local)}) THEN {meant} ELSE {aligned[name]} END"
        return aligned

    def _where_instants(self, columns: list[str]) -> dict[str, dict[int, bool]]:
        """For each column, whether it holds instants in each file that has it, by the file's position."""
        if not columns:
            return {}
        files, spelled = self._listing.files, {name.lower(): name for name in columns}
        query = statement("files/parquet_times", files=_listed(files), columns=", ".join(map(literal, spelled)))
        positions = {normpath(file): index for index, file in enumerate(files)}
        found = defaultdict[str, dict[int, bool]](dict)
        rows = self._connection.sql(query).fetchall()
        arrow_schemas = self._arrow_schemas() if any(is_int96 for *_, is_int96 in rows) else {}
        for file, name, sql_type, is_int96 in rows:
            is_instant = _int96_is_instant(arrow_schemas.get(file), name) if is_int96 else sql_type in _ZONED_TYPES
            found[spelled[name.lower()]][positions[normpath(file)]] = is_instant
        return found

    def _arrow_schemas(self) -> dict[str, pa.Schema]:
        found = self._connection.sql(
            statement("files/parquet_arrow_schemas", files=_listed(self._listing.files))
        ).fetchall()
        return {file: pa.ipc.read_schema(pa.py_buffer(base64.b64decode(schema))) for file, schema in found}


def _int96_is_instant(arrow_schema: pa.Schema | None, column: str) -> bool:
    """Spark and Hive write INT96 in UTC. pandas and Arrow write either kind of time in it, and record which."""
    if arrow_schema is None or column not in arrow_schema.names:
        return True
    return getattr(arrow_schema.field(column).type, "tz", None) is not None


def micros_sql(time: str, sql_type: str) -> str:
    """DuckDB has few functions for pandas' zoned nanoseconds, and a cast may round them into the next day."""
    return f"epoch_us({time}::TIMESTAMP_NS)" if sql_type == "TIMESTAMPTZ_NS" else f"epoch_us({time})"
