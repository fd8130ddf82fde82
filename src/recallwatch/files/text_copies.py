"""Text files, read once into a Parquet file in which every column is tidy text."""

import hashlib
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, islice
from pathlib import Path
from urllib.parse import unquote

import duckdb

from recallwatch.config.files import FileFormat
from recallwatch.errors import InputError
from recallwatch.files import delimited, json_lines
from recallwatch.files.decoding import open_text, wrong_encoding
from recallwatch.files.layout import SAMPLE_ROWS, Layout, find_layout
from recallwatch.files.names import ColumnNames, column_key
from recallwatch.sql import identifier, literal

logger = logging.getLogger(__name__)

_HEAD_LINE = 1 << 18
_PADDING = r"[\s\p{Z}\x00\x{200B}\x{FEFF}]"
_PARTITION = re.compile(r"(\w+)=(.*)")


@dataclass(frozen=True)
class _File:
    path: Path
    layout: Layout | None  # None for JSON
    is_array: bool
    partitions: tuple[tuple[str, str], ...]

    def kind(self) -> object:
        """Files of one kind can be read as one."""
        header = (self.layout.delimiter, self.layout.header) if self.layout else None
        return header, self.is_array and self.path, self.partitions


class TextFiles:
    """CSV, TSV and JSON Lines files that make one table. Columns are matched across files by name."""

    def __init__(self, paths: Sequence[Path], format: FileFormat, scratch: Path) -> None:
        self.format = format
        states = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
        self.files = [file for state in states if (file := _inspect(*state, format.encoding, format.delimiter))]
        if not self.files:
            raise InputError(f"{paths[0]} is empty. Check the export that wrote it.")
        self.names = ColumnNames()
        for file in self.files:
            self.names.add_header(file.layout.header if file.layout else ())
            for key, _ in file.partitions:
                self.names.add(key)
        self.folder = scratch / f"text-{digest(states, format.encoding, format.delimiter)}"

    @property
    def has_semicolons(self) -> bool:
        return any(file.layout and file.layout.delimiter == ";" for file in self.files)

    def columns(self, connection: duckdb.DuckDBPyConnection) -> list[str]:
        if all(file.layout for file in self.files):
            return self.names.all()
        return connection.sql(f"FROM {self.staged(connection)}").columns

    def staged(self, connection: duckdb.DuckDBPyConnection) -> str:
        """SQL to put after FROM. The files are read on the first call for a scratch folder."""
        done = self.folder / "done"
        if not done.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            for number, (_, group) in enumerate(groupby(self.files, _File.kind)):
                self._stage(connection, list(group), self.folder / f"text-{number:06}.parquet")
            done.touch()
        return read_parquet(sorted(self.folder.glob("text-*.parquet")), hive=False)

    def _stage(self, connection: duckdb.DuckDBPyConnection, files: list[_File], target: Path) -> None:
        first, copy = files[0], self.folder / "rows.txt"
        try:
            if first.layout is None:
                paths = [file.path for file in files]
                json_lines.copy_records(paths, self.format, first.is_array, copy)
                try:
                    query = json_lines.records_query(connection, copy, first.is_array, self.names)
                    self._write(connection, query, first, target)
                except (duckdb.InvalidInputException, InputError) as error:
                    raise json_lines.explain(error, paths, self.format, first.is_array) from None
                return
            tables = [delimited.DelimitedFile(file.path, file.layout) for file in files if file.layout]
            if first.layout.header_line > 1 and first is self.files[0]:
                logger.info("%s: the header is on line %d.", first.path.name, first.layout.header_line)
            delimited.copy_rows(tables, self.format, copy)
            names, errors = self.names.add_header(first.layout.header), []
            for quoting in delimited.quotings(first.layout):
                try:
                    self._write(connection, delimited.rows_query(copy, first.layout, names, quoting), first, target)
                    return
                except duckdb.InvalidInputException as error:
                    errors.append(error)
            raise delimited.explain(errors[0], tables, self.format)
        finally:
            copy.unlink(missing_ok=True)

    def _write(self, connection: duckdb.DuckDBPyConnection, query: str, file: _File, target: Path) -> None:
        names = connection.sql(query).columns
        present = set(map(column_key, names))
        columns = list(map(identifier, names))
        partitions = "".join(
            f", nullif({literal(value)}, '__HIVE_DEFAULT_PARTITION__') AS {identifier(self.names.add(key))}"
            for key, value in file.partitions
            if column_key(key) not in present
        )
        tidy = f"SELECT {', '.join(f'{_tidy(column)} AS {column}' for column in columns)} FROM ({query})"
        # Only spreadsheets leave empty rows. On JSON the filter would parse each record a second time.
        filled = f"coalesce({', '.join(columns)}) IS NOT NULL" if file.layout else "true"
        write_parquet(connection, f"SELECT *{partitions} FROM ({tidy}) WHERE {filled}", target)


def _tidy(column: str) -> str:
    """Without padding, with accents composed, and NULL if empty. The first test spares most values the patterns."""
    unquoted = f"""regexp_replace({column}, '^  +"(.*)" *$', '\\1')"""
    trimmed = f"regexp_replace({unquoted}, '^{_PADDING}+|{_PADDING}+$', '', 'g')"
    return f"""CASE WHEN strlen({column}) = length({column}) AND {column} >= '!' AND {column}[-1] >= '!' THEN {column}
                    ELSE nullif(nfc_normalize({trimmed}), '') END"""


@lru_cache(maxsize=16384)
def _inspect(path: Path, size: int, modified: int, encoding: str, delimiter: str | None) -> _File | None:
    """What the first lines say about a file, or None if it has none. `size` and `modified` key the cache."""
    format = FileFormat(encoding=encoding)
    with open_text(path, format) as text:
        head = "".join(islice(_until(iter(lambda: text.readline(_HEAD_LINE), "")), SAMPLE_ROWS))
    if not head.strip():
        return None
    if head[:40].count("\0") > 10:
        raise wrong_encoding(path, format)
    found = [_PARTITION.fullmatch(part) for part in path.parent.parts]
    partitions = tuple({match[1]: unquote(match[2]) for match in found if match}.items())
    if json_lines.is_json(path, head):
        return _File(path, None, json_lines.is_array(head), partitions)
    return _File(path, find_layout(head, path, delimiter), False, partitions)


def _until(lines: Iterator[str]) -> Iterator[str]:
    """Lines up to the first that was cut short, which keeps a file of one huge line out of memory."""
    for line in lines:
        yield line
        if not line.endswith("\n"):
            return


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def read_parquet(files: Sequence[Path], *, hive: bool) -> str:
    # DuckDB takes each name as a pattern again.
    names = ", ".join(literal(re.sub(r"[*?[]", r"[\g<0>]", str(file))) for file in files)
    return f"read_parquet([{names}], union_by_name = true{'' if hive else ', hive_partitioning = false'})"


def write_parquet(connection: duckdb.DuckDBPyConnection, query: str, target: Path) -> None:
    """In the query's order, whatever the connection's setting. The file appears only when whole."""
    options = "FORMAT parquet, COMPRESSION lz4_raw, PRESERVE_ORDER true, USE_TMP_FILE true, WRITE_BLOOM_FILTER false"
    connection.execute(f"COPY ({query}) TO {literal(target)} ({options})").fetchall()
