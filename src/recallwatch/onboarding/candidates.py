"""The tables that `init` was pointed at, each with a sample of its rows."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import polars as pl

from recallwatch.config.places import is_on_s3
from recallwatch.errors import InputError
from recallwatch.files.folders import PATH_DATE
from recallwatch.files.names import column_key
from recallwatch.files.paths import readings
from recallwatch.files.wall_clock import wall_clock_sql
from recallwatch.files.workbooks import is_workbook
from recallwatch.onboarding.columns import Column
from recallwatch.onboarding.free_text import with_sentences_as_one
from recallwatch.onboarding.patterns import format_of
from recallwatch.sources.id_sample import IdSample, is_sampled, sample_ids
from recallwatch.sources.local import FrameTable
from recallwatch.sources.tables import Table
from recallwatch.sources.values import class_values
from recallwatch.sources.workspace import Workspace
from recallwatch.sql import identifier, literal

_MOST_SAMPLE_CELLS = 2_000_000
_MOST_SAMPLE_ROWS = 100_000
_READERS = {"parquet": "read_parquet({})"} | dict.fromkeys(["jsonl", "ndjson", "json", "log"], "read_json({})")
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
        return self.source.path

    @property
    def name_in_queries(self) -> str:
        """For a query in the configuration. That has no folder of its own, so it names a file in full."""
        is_plain = set(self.columns) <= set(self.source.columns) - {PATH_DATE}
        if not is_plain or (self.file and (is_on_s3(self.file) or self.file.is_dir() or is_workbook(self.file))):
            raise InputError(f"The labels need a query, which cannot read {self.name} as it is. Export it as Parquet.")
        if self.file is None:
            return ".".join(map(identifier, self.name.split(".", 1)))
        return _READERS.get(format_of(self.file).lower(), _TEXT_READER).format(literal(self.file))

    @cached_property
    def sample(self) -> pl.DataFrame:
        """Rows from all over the table, without the columns that no role could use (lists, blobs)."""
        rows = self.workspace.connection.sql(f"FROM {self.relation}")
        kept = [
            plain
            for name, type in zip(rows.columns, rows.types, strict=True)
            if name in (self.source.roles or rows.columns) and (plain := _plain(name, str(type)))
        ]
        if not kept:
            return pl.DataFrame()
        size = max(2000, min(_MOST_SAMPLE_ROWS, _MOST_SAMPLE_CELLS // len(kept)))
        # Counting a view's rows could take as long as the view does.
        percent = 100 * size / max(self.n_rows, 1) if self.source.is_stored else 100
        # Whole blocks of 2,048 rows are quicker to sample, and enough of them are as telling.
        method = "system" if percent < 2 and size > 40_000 else "bernoulli"
        how = f"USING SAMPLE {percent:.6f} PERCENT ({method}, 1)" if percent < 100 else f"LIMIT {size}"
        sampled = self.workspace.frame(f"SELECT {', '.join(kept)} FROM {self.relation} {how}")
        return sampled.with_columns(map(with_sentences_as_one, sampled))

    @cached_property
    def n_rows(self) -> int:
        return int(self.workspace.row(f"SELECT count(*) FROM {self.relation}")[0])

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {
            values.name: Column(values.name, values, self.source.types[values.name] == "UUID") for values in self.sample
        }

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
        known = self.columns[column].classes if column in self.columns else ()
        return class_values(
            self.workspace, f"FROM {self.relation}", identifier(column), column, "Name another one", known
        )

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


def candidate_of(name: str, source: Table, named: Collection[str] = ()) -> Candidate:
    """With a column for each value inside a nested one, and for any path among the names that options give."""
    if isinstance(source, FrameTable):  # which has only the columns that are asked for
        source.roles = dict.fromkeys(source.columns)
    source.load()
    values = source.single_values()
    paths = [path for path in named if next(readings(path), None) and path not in [*values, *source.columns]]
    values += [
        path for path in paths if source.has(path) and not source.holds_several(path) and not _is_among(path, values)
    ]
    ids_in_bytes = [
        column for column in values if source.types.get(column) == "BLOB" and Column(column, pl.Series()).says_id
    ]
    # Files say what their times mean only for the columns that are asked for.
    if source.path or ids_in_bytes or not set(values) <= set(source.types):
        _load(source, [value for value in values if source.types.get(value) != "BLOB" or value in ids_in_bytes])
    table = Candidate(name, source)
    if source.path and PATH_DATE not in source.types and not table.having(lambda column: column.is_time):
        with suppress(InputError):  # only some of the paths have a date
            if source.has(PATH_DATE):
                _load(source, [*table.columns, PATH_DATE])
                return Candidate(name, source)
    return table


def _load(source: Table, names: Sequence[str]) -> None:
    source.roles = dict.fromkeys(names)
    source.load()


def _is_among(name: str, names: Sequence[str]) -> bool:
    return column_key(name) in map(column_key, names)
