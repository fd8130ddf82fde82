"""The tables that `init` was pointed at, each with a sample of its rows."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os.path import abspath
from pathlib import Path

import duckdb
import polars as pl

from recallwatch.config.files import FileFormat
from recallwatch.errors import InputError
from recallwatch.files.relations import column_key, matching_files
from recallwatch.files.wall_clock import wall_clock_sql
from recallwatch.onboarding.columns import Column
from recallwatch.onboarding.patterns import pattern_for, series_key
from recallwatch.sources.id_sample import IdSample, is_sampled, sample_ids
from recallwatch.sources.local import DatabaseTable, FileTable
from recallwatch.sources.tables import Table
from recallwatch.sources.values import class_values
from recallwatch.sources.views import catalog
from recallwatch.sources.workspace import Workspace
from recallwatch.sql import identifier, literal

logger = logging.getLogger(__name__)

_MOST_SAMPLE_CELLS = 2_000_000
_MOST_SAMPLE_ROWS = 100_000
_DATA_FILE = re.compile(r"\.(parquet|(csv|tsv|jsonl|ndjson)(\.gz)?|duckdb|db|ddb)$", re.IGNORECASE)
_READERS = {".parquet": "read_parquet({})", ".jsonl": "read_json({})", ".ndjson": "read_json({})"}
_TEXT_READER = "read_csv({}, all_varchar = true)"  # so that an id such as 007 stays as it is
_KEPT_TYPES = re.compile(r"BOOLEAN|VARCHAR|FLOAT|DOUBLE|U?(TINY|SMALL|BIG)INT|U?INTEGER|DATE|TIMESTAMP.*")


@dataclass(frozen=True, eq=False)
class Candidate:
    """A table that may hold predictions or labels."""

    name: str
    source: Table
    _times: dict[str, str] = field(default_factory=dict)

    @property
    def workspace(self) -> Workspace:
        return self.source.workspace

    @property
    def relation(self) -> str:
        """A text file's columns are all text here, since no role is known yet."""
        return self.source.relation

    @property
    def file(self) -> Path | None:
        return self.source.path if isinstance(self.source, FileTable) else None

    @property
    def name_in_queries(self) -> str:
        """For a query in the configuration. That has no folder of its own, so it names a file in full."""
        if self.file is None:
            return ".".join(map(identifier, self.name.split(".", 1)))
        reader = next((_READERS[end] for end in map(str.lower, self.file.suffixes) if end in _READERS), _TEXT_READER)
        return reader.format(literal(self.file))

    @cached_property
    def sample(self) -> pl.DataFrame:
        """Rows from all over the table, without the columns that no role could use (lists, blobs)."""
        rows = self.workspace.connection.sql(f"FROM {self.relation}")
        kept = [
            plain for name, type in zip(rows.columns, rows.types, strict=True) if (plain := _plain(name, str(type)))
        ]
        if not kept:
            return pl.DataFrame()
        size = max(2000, min(_MOST_SAMPLE_ROWS, _MOST_SAMPLE_CELLS // len(kept)))
        # Counting a view's rows could take as long as the view does.
        percent = 100 * size / max(self.n_rows, 1) if self.source.is_stored else 100
        # Whole blocks of 2,048 rows are quicker to sample, and enough of them are as telling.
        method = "system" if percent < 2 and size > 40_000 else "bernoulli"
        how = f"USING SAMPLE {percent:.6f} PERCENT ({method}, 1)" if percent < 100 else f"LIMIT {size}"
        return self.workspace.frame(f"SELECT {', '.join(kept)} FROM {self.relation} {how}")

    @cached_property
    def n_rows(self) -> int:
        return int(self.workspace.row(f"SELECT count(*) FROM {self.relation}")[0])

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {values.name: Column(values.name, values) for values in self.sample}

    def having(self, test: Callable[[Column], object]) -> list[Column]:
        return [column for column in self.columns.values() if test(column)]

    def set_aside(self, columns: Sequence[Column]) -> None:
        """Keep columns whose role is known from being taken for another."""
        for column in columns:
            del self.columns[column.name]

    def some_ids(self, ids: Sequence[str]) -> str:
        """SQL that keeps all the rows of a sample of ids."""
        return is_sampled(_key(ids), self.n_rows)

    def sample_ids(self, ids: Sequence[str], time: str, version: str | None) -> IdSample:
        day, of_version = self.time(time), identifier(version) if version else None
        return sample_ids(
            self.workspace, self.relation, self.n_rows, key=_key(ids), day=day, version=of_version, may_recur=True
        )

    def class_values(self, column: str) -> dict[str, int]:
        return class_values(self.workspace, f"FROM {self.relation}", identifier(column), column, "Name another one")

    def time(self, column: str) -> str:
        """SQL giving a column as a date or time on the monitor's wall clock."""
        if column not in self._times:
            self._times[column] = wall_clock_sql(*self.source.time(column, "--time"), self.workspace.timezone)
        return f"({self._times[column]})"


def _key(ids: Sequence[str]) -> str:
    return f"row({', '.join(map(identifier, ids))})"


def _plain(name: str, type: str) -> str | None:
    column = identifier(name)
    if _KEPT_TYPES.fullmatch(type) and not type.endswith("]"):
        return column
    if re.fullmatch(r"DECIMAL\(\d+,[1-9]\d*\)", type):
        return f"{column}::DOUBLE AS {column}"
    return f"{column}::VARCHAR AS {column}" if re.fullmatch(r"UUID|U?HUGEINT|(ENUM|DECIMAL)\(.*\)", type) else None


def relative_to_cwd(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def find_paths(sources: Sequence[Path]) -> tuple[Path | None, list[Path]]:
    """The database among the sources, and the files or patterns. A folder stands for the data files in it."""
    paths = list(dict.fromkeys(path for source in sources for path in _contents(Path(abspath(source.expanduser())))))  # noqa: PTH100
    databases = [path for path in paths if _is_database(path)]
    if len(databases) > 1:
        raise InputError(f"{databases[0]} and {databases[1]} are both databases, and a monitor reads one. Name one.")
    return next(iter(databases), None), [path for path in paths if path not in databases]


def find_tables(workspace: Workspace, format: FileFormat, files: list[Path]) -> list[Candidate]:
    tables = _database_tables(workspace, format) + _file_tables(workspace, format, files)
    tables = [table for table in tables if _has_rows(table)]
    if not tables:
        raise InputError(
            f"{workspace.database or files[0]} holds no rows. Point init at logged predictions and their labels."
        )
    return tables


def _contents(source: Path) -> list[Path]:
    if not source.is_dir():
        matching_files(source)
        return [source]
    files = [file for file in matching_files(source / "**") if _DATA_FILE.search(file.name)]
    if not files:
        raise InputError(f"{source} holds no DuckDB, Parquet, CSV, TSV or JSON Lines file. Name the files themselves.")
    return files


def _is_database(path: Path) -> bool:
    try:
        with path.open("rb") as stream:
            start = stream.read(16)
    except OSError:  # a pattern, or a fault that the file reader will explain
        return False
    if start.startswith(b"SQLite format"):
        raise InputError(f"{path} is a SQLite database. Copy its tables to a DuckDB file, or export them as CSV.")
    return start[8:12] == b"DUCK"


def _database_tables(workspace: Workspace, format: FileFormat) -> list[Candidate]:
    found = []
    for entry in catalog(workspace):
        try:
            found.append(_loaded(entry.name, DatabaseTable(workspace, format, entry)))
        except InputError as error:  # one broken view must not hide the rest of a warehouse
            logger.warning("Left out %s. %s", entry.name, error)
    return found


def _loaded(name: str, source: Table) -> Candidate:
    source.load()
    return Candidate(name, source)


def _file_tables(workspace: Workspace, format: FileFormat, paths: list[Path]) -> list[Candidate]:
    """Files with the same columns make one table, as when the shell has expanded `logs/*.csv`."""
    series: dict[str, list[Path]] = {}
    for path in paths:
        series.setdefault(series_key(path), []).append(path)
    groups: dict[object, list[Path]] = {}
    for files in series.values():
        largest = max(files, key=lambda file: file.stat().st_size if file.exists() else 0)
        columns = frozenset(map(column_key, FileTable(workspace, format, largest).columns))
        groups.setdefault((columns, largest.suffix), []).extend(files)
    patterns = []
    for files in groups.values():
        pattern = pattern_for(files)
        others = set(paths) - set(files)
        if len(files) > 1 and (not all(map(Path.exists, files)) or others & set(matching_files(pattern))):
            raise InputError(
                f"{files[0]} and {files[1]} look like parts of one table, but {pattern} also matches other files. "
                "Give init one pattern for each table, in quotes."
            )
        patterns.append(pattern)
    names = [pattern.name for pattern in patterns]
    if len(set(names)) < len(names) or any("*" in str(pattern) for pattern in patterns):
        names = [str(relative_to_cwd(pattern)) for pattern in patterns]
    return [_loaded(name, FileTable(workspace, format, pattern)) for name, pattern in zip(names, patterns, strict=True)]


def _has_rows(table: Candidate) -> bool:
    try:
        return not table.sample.is_empty()
    except duckdb.Error as error:  # one broken view must not hide the rest of a warehouse
        logger.warning("Left out %s, which cannot be read: %s", table.name, str(error).splitlines()[0])
        return False
