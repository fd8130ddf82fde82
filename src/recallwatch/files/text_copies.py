"""Text files, read once into a Parquet file in which every column is tidy text."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby, islice
from pathlib import Path

import duckdb

from recallwatch.config.files import FileFormat
from recallwatch.errors import InputError, SourcesChanged
from recallwatch.files import delimited, json_lines
from recallwatch.files.decoding import open_text, wrong_encoding
from recallwatch.files.folders import Listing
from recallwatch.files.layout import SAMPLE_ROWS, Layout, find_layout
from recallwatch.files.names import ColumnNames, column_key
from recallwatch.files.parquet import read_parquet, write_parquet
from recallwatch.files.stamps import Stamp, first_changed, stamps_of
from recallwatch.files.workbooks import is_workbook
from recallwatch.sql import identifier, literal

logger = logging.getLogger(__name__)

_HEAD_LINE = 1 << 18
_PADDING = r"[\s\p{Z}\x00\x{200B}\x{FEFF}]"


@dataclass(frozen=True)
class _File:
    path: Path
    layout: Layout | None  # None for JSON
    shape: json_lines.Shape | None
    partitions: tuple[tuple[str, str | None], ...] = ()

    def kind(self) -> object:
        """Files of one kind can be read as one."""
        header = (self.layout.delimiter, self.layout.header) if self.layout else None
        return header, self.shape, self.shape == "array" and self.path, self.partitions


class TextFiles:
    """CSV, TSV and JSON Lines files that make one table. Columns are matched across files by name."""

    def __init__(self, listing: Listing, format: FileFormat, scratch: Path) -> None:
        self.format, self._stamps = format, listing.stamps
        with self._from_one_state():
            found = [
                _inspect(*each, format.encoding, format.delimiter, format.sheet) for each in listing.stamps.items()
            ]
            if not any(found):
                raise InputError(f"{listing.files[0]} is empty. Check the export that wrote it.")
        self.files = [replace(file, partitions=tuple(listing.partitions(file.path).items())) for file in found if file]
        self.names = ColumnNames()
        for file in self.files:
            self.names.add_header(file.layout.header if file.layout else ())
            for key, _ in file.partitions:
                self.names.add(key)
        saved = format.encoding, format.delimiter, format.sheet
        self.folder = scratch / f"text-{digest(listing.root, listing.stamps, listing.dates, *saved)}"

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
            with self._from_one_state():
                for number, (_, group) in enumerate(groupby(self.files, _File.kind)):
                    self._stage(connection, list(group), self.folder / f"text-{number:06}.parquet")
            done.touch()
        return read_parquet(sorted(self.folder.glob("text-*.parquet")), hive=False)

    @contextmanager
    def _from_one_state(self) -> Iterator[None]:
        """A log may grow while it is copied, unless that leaves a line half written. Nothing else may change."""
        has_failed = True
        try:
            yield
            has_failed = False
        finally:
            if file := first_changed(self._stamps, stamps_of(self._stamps), may_grow=not has_failed):
                raise SourcesChanged(file) from None

    def _stage(self, connection: duckdb.DuckDBPyConnection, files: list[_File], target: Path) -> None:
        first, copy = files[0], self.folder / "rows.txt"
        try:
            if first.layout is None:
                assert first.shape
                paths = [file.path for file in files]
                json_lines.copy_records(paths, self.format, first.shape, copy)
                try:
                    query = json_lines.records_query(connection, copy, first.shape, self.names)
                    self._write(connection, query, first, target)
                except (duckdb.InvalidInputException, InputError) as error:
                    raise json_lines.explain(error, paths, self.format, first.shape) from None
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
            f", {'NULL' if value is None else literal(value)}::VARCHAR AS {identifier(self.names.add(key))}"
            for key, value in file.partitions
            if column_key(key) not in present
        )
        tidied = f"SELECT {', '.join(f'{tidy(column)} AS {column}' for column in columns)} FROM ({query})"
        # Only spreadsheets leave empty rows. On JSON the filter would parse each record a second time.
        filled = f"coalesce({', '.join(columns)}) IS NOT NULL" if file.layout else "true"
        write_parquet(connection, f"SELECT *{partitions} FROM ({tidied}) WHERE {filled}", target)


def tidy(column: str) -> str:
    """Without padding, with accents composed, and NULL if empty. The first test spares most values the patterns."""
    unquoted = f"""regexp_replace({column}, '^  +"(.*)" *$', '\\1')"""
    trimmed = f"regexp_replace({unquoted}, '^{_PADDING}+|{_PADDING}+$', '', 'g')"
    return f"""CASE WHEN strlen({column}) = length({column}) AND {column} >= '!' AND {column}[-1] >= '!' THEN {column}
                    ELSE nullif(nfc_normalize({trimmed}), '') END"""


@lru_cache(maxsize=16384)
def _inspect(path: Path, stamp: Stamp, encoding: str, delimiter: str | None, sheet: str | None) -> _File | None:
    """What the first lines say about a file, or None if it has none. `stamp` keys the cache."""
    format = FileFormat(encoding=encoding, sheet=sheet)
    with open_text(path, format) as text:
        head = "".join(islice(_until(iter(lambda: text.readline(_HEAD_LINE), "")), SAMPLE_ROWS))
    if not head.strip():
        return None
    if head[:40].count("\0") > 10:
        raise wrong_encoding(path, format)
    if is_workbook(path):
        return _File(path, find_layout(head, path, ","), None)
    if json_lines.is_json(path, head):
        return _File(path, None, json_lines.shape_of(head))
    return _File(path, find_layout(head, path, delimiter), None)


def _until(lines: Iterator[str]) -> Iterator[str]:
    """Lines up to the first that was cut short, which keeps a file of one huge line out of memory."""
    for line in lines:
        yield line
        if not line.endswith("\n"):
            return


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
