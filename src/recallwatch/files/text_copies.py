"""Text files, read once into Parquet copies in which every column is tidy text."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import duckdb

from recallwatch.config.files import FileFormat
from recallwatch.errors import InputError
from recallwatch.files import delimited, json_lines
from recallwatch.files.bundles import Bundles
from recallwatch.files.copies import Copies
from recallwatch.files.decoding import open_text, wrong_encoding
from recallwatch.files.folders import Listing
from recallwatch.files.layout import SAMPLE_ROWS, Layout, find_layout
from recallwatch.files.names import ColumnNames, column_key
from recallwatch.files.parquet import read_parquet, write_parquet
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

    def names(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Its header, and the columns that its path adds."""
        return tuple(self.layout.header if self.layout else ()), tuple(key for key, _ in self.partitions)

    def kind(self) -> object:
        """Files of one kind can be read as one."""
        header = (self.layout.delimiter, tuple(self.layout.header)) if self.layout else None
        alone = self.path if self.shape == "array" else None  # two JSON arrays in a row are no array
        return header, self.shape, alone, self.partitions


class TextFiles:
    """CSV, TSV and JSON Lines files that make one table. Columns are matched across files by name."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, listing: Listing, format: FileFormat, copies: Copies
    ) -> None:
        self._connection, self._format = connection, format
        self.settings = format.encoding, format.delimiter, format.sheet
        self._bundles = Bundles(connection, listing, copies, self.settings)
        self._files: dict[Path, _File] = {}
        for path in listing.files:
            if found := self._bundles.about(path, self._inspect):
                layout = Layout(**found["layout"]) if "layout" in found else None
                self._files[path] = _File(path, layout, found.get("shape"), tuple(listing.partitions(path).items()))
        if not self._files:
            raise InputError(f"{listing.files[0]} is empty. Check the export that wrote it.")
        self.names = ColumnNames()
        for header, keys in dict.fromkeys(file.names() for file in self._files.values()):
            self.names.add_header(header)
            for key in keys:
                self.names.add(key)

    def _inspect(self, path: Path) -> dict[str, Any] | None:
        """What the first lines say about a file, or None if it has none."""
        with open_text(path, self._format) as text:
            head = "".join(islice(_until(iter(lambda: text.readline(_HEAD_LINE), "")), SAMPLE_ROWS))
        if not head.strip():
            return None
        if head[:40].count("\0") > 10:  # UTF-16 with no byte-order mark is valid UTF-8, in which half is NUL
            raise wrong_encoding(path, self._format)
        if not is_workbook(path) and json_lines.is_json(path, head):
            return {"shape": json_lines.shape_of(head)}
        return {"layout": asdict(find_layout(head, path, "," if is_workbook(path) else self._format.delimiter))}

    @property
    def has_semicolons(self) -> bool:
        return any(file.layout and file.layout.delimiter == ";" for file in self._files.values())

    @property
    def columns(self) -> list[str]:
        if all(file.layout for file in self._files.values()):
            return self.names.all()
        return self._connection.sql(self.together(self.copies)).columns

    @cached_property
    def copies(self) -> list[Path]:
        """One may lack the columns that its files lack."""
        return self._bundles.copies_of(dict.fromkeys(self._files), self)

    def read(self, files: Sequence[Path], start: Path) -> list[Path]:
        pieces = list[Path]()
        for _, group in groupby((self._files[path] for path in files), _File.kind):
            pieces.append(start.with_suffix(f".{len(pieces)}.parquet"))
            self._stage(list(group), pieces[-1])
        return pieces

    def together(self, pieces: Sequence[Path]) -> str:
        return f"FROM {read_parquet(pieces, hive=False)}"

    def can_use(self, columns: Sequence[str]) -> bool:
        """Unless another file has come first since, and spells one of them otherwise."""
        return list(map(self.names.add, columns)) == list(columns)

    def _stage(self, files: list[_File], target: Path) -> None:
        """Files of one kind go into one UTF-8 file, which DuckDB then parses."""
        joined = target.with_suffix(".txt")
        try:
            if files[0].layout:
                self._stage_delimited(files, files[0].layout, joined, target)
            else:
                assert files[0].shape
                self._stage_json(files, files[0].shape, joined, target)
        finally:
            joined.unlink(missing_ok=True)

    def _stage_json(self, files: list[_File], shape: json_lines.Shape, joined: Path, target: Path) -> None:
        paths = [file.path for file in files]
        json_lines.copy_records(paths, self._format, shape, joined)
        try:
            self._write(json_lines.records_query(self._connection, joined, shape, self.names), files[0], target)
        except (duckdb.InvalidInputException, InputError) as error:
            raise json_lines.explain(error, paths, self._format, shape) from None

    def _stage_delimited(self, files: list[_File], layout: Layout, joined: Path, target: Path) -> None:
        first, tables = files[0], [delimited.DelimitedFile(file.path, file.layout) for file in files if file.layout]
        if layout.header_line > 1 and first is next(iter(self._files.values())):
            logger.info("%s: the header is on line %d.", first.path.name, layout.header_line)
        delimited.copy_rows(tables, self._format, joined)
        names, errors = self.names.add_header(layout.header), []
        for quoting in delimited.quotings(layout):
            try:
                self._write(delimited.rows_query(joined, layout, names, quoting), first, target)
                return
            except duckdb.InvalidInputException as error:
                errors.append(error)
        raise delimited.explain(errors[0], tables, self._format)

    def _write(self, query: str, file: _File, target: Path) -> None:
        names = self._connection.sql(query).columns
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
        write_parquet(self._connection, f"SELECT *{partitions} FROM ({tidied}) WHERE {filled}", target)


def tidy(column: str) -> str:
    """Without padding, with accents composed, and NULL if empty. The first test spares most values the patterns."""
    unquoted = f"""regexp_replace({column}, '^  +"(.*)" *$', '\\1')"""
    trimmed = f"regexp_replace({unquoted}, '^{_PADDING}+|{_PADDING}+$', '', 'g')"
    return f"""CASE WHEN strlen({column}) = length({column}) AND {column} >= '!' AND {column}[-1] >= '!' THEN {column}
                    ELSE nullif(nfc_normalize({trimmed}), '') END"""


def _until(lines: Iterator[str]) -> Iterator[str]:
    """Lines up to the first that was cut short, which keeps a file of one huge line out of memory."""
    for line in lines:
        yield line
        if not line.endswith("\n"):
            return
