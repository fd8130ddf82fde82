"""A table, view, query, file or frame as one relation with known columns. Every input is read through here."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import duckdb
import polars as pl

from recallwatch.config.files import FileFormat
from recallwatch.config.sources import Source
from recallwatch.errors import InputError, listing, suggestion
from recallwatch.files.numbers import is_in_percent, number_expressions
from recallwatch.files.parquet import POSITION_COLUMNS, micros_sql
from recallwatch.files.relations import NUMBER_ROLES, Role, are_parquet, column_key, open_files, time_expression
from recallwatch.files.wall_clock import ZONED
from recallwatch.sources.frames import arrow_columns, as_frame
from recallwatch.sources.views import CatalogEntry, catalog, trace
from recallwatch.sources.workspace import Workspace, first_line
from recallwatch.sql import identifier

INTEGER_TYPES = {sign + size for sign in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")}
FITS_BIGINT = INTEGER_TYPES - {"HUGEINT", "UHUGEINT", "UBIGINT"}


class Wanted(NamedTuple):
    """What to read a column as, and the setting or option that named it."""

    setting: str
    role: Role | None = None


def is_number(sql_type: str) -> bool:
    return sql_type in INTEGER_TYPES | {"FLOAT", "DOUBLE"} or (sql_type.startswith("DECIMAL") and sql_type[-1] == ")")


def is_time(sql_type: str) -> bool:
    return sql_type == "DATE" or (sql_type.startswith("TIMESTAMP") and sql_type[-1] != "]")


def select_sql(columns: Mapping[str, str], relation: str) -> str:
    return f"SELECT {', '.join(f'{sql} AS {name}' for name, sql in columns.items())} FROM {relation}"


class Table(ABC):
    """First `find` or `require` each column, then `load`, and then ask for each column's SQL.

    That order lets a text file, which has no types, get them from the role that each column is found for.
    """

    title: str  # begins a sentence about it
    place: object  # equal for two tables of the same rows
    columns: list[str]
    relation: str  # SQL to put after FROM, once loaded
    is_stored = True  # so a filter can skip rows, which a view or query may prevent
    has_plain_times = True  # false if they have to be converted, which prevents that too
    _can_change = False  # between two queries
    _is_watched = True  # so such a change would be noticed

    def __init__(self, workspace: Workspace, format: FileFormat) -> None:
        self.workspace, self.format = workspace, format
        self.roles: dict[str, Role | None] = {}  # of the columns that were found
        self.types: dict[str, str] = {}

    @abstractmethod
    def relation_for(self, roles: Mapping[str, Role | None]) -> str:
        """SQL to put after FROM, which has at least these columns."""

    @property
    def row_number(self) -> str | None:
        """SQL for a number that rises with a row's position, if the rows have an order."""
        return None

    @property
    def _position_columns(self) -> Sequence[str]:
        """What `row_number` needs beside the table's own columns."""
        return ()

    def load(self) -> None:
        self.relation = self.relation_for(self.roles)
        if self.roles and self._can_change and (self.workspace.copying or not self._is_watched):
            columns = ", ".join(map(identifier, [*self.roles, *self._position_columns]))
            self.relation = self.workspace.copy_of(f"SELECT {columns} FROM {self.relation}")
        self.types = self._describe()

    def _describe(self) -> dict[str, str]:
        try:
            described = self.workspace.connection.sql(f"DESCRIBE FROM {self.relation}").fetchall()
        except duckdb.Error as error:
            raise InputError(f"{self.title} cannot be read. Correct it. {first_line(error)}") from None
        return {name: sql_type for name, sql_type, *_ in described}

    def has(self, name: str) -> bool:
        return bool(self._matches(name))

    def find(self, name: str, role: Role | None = None) -> str | None:
        """The table's own spelling of a name."""
        matches = self._matches(name)
        if len(matches) > 1:
            raise InputError(
                f"{self.title} has {listing(matches)}, and {name!r} could be either. Spell it exactly, or rename one."
            )
        # A column read as numbers can still be read as classes, but not the other way round.
        if matches:
            earlier = self.roles.get(matches[0])
            if earlier is None or (role in NUMBER_ROLES and earlier != "probability"):
                self.roles[matches[0]] = role
        return matches[0] if matches else None

    def require(self, name: str, setting: str, role: Role | None = None) -> str:
        if found := self.find(name, role):
            return found
        raise InputError(
            f"{self.title} has no column {name!r}.{suggestion(name, self.columns)} "
            f"It has {listing(self.columns, 40)}. Set {self.workspace.setting(setting)} to one of these."
        )

    def _matches(self, name: str) -> list[str]:
        exact = [column for column in self.columns if column == name]
        return exact or [column for column in self.columns if column_key(column) == column_key(name)]

    def number(self, column: str, setting: str) -> str:
        """SQL for a column as DOUBLE, or as FLOAT if that is what it holds. Text is read as in a CSV file."""
        sql_type, connection = self.types[column], self.workspace.connection
        is_probability = self.roles.get(column) == "probability"
        if sql_type == "VARCHAR":
            columns = {column: is_probability}
            return number_expressions(connection, self.relation, columns, self.format.decimal, False, "the data")[
                column
            ]
        if not is_number(sql_type) and sql_type not in ("BOOLEAN", '"NULL"'):
            self._refuse(column, setting, "numbers")
        sql = identifier(column) if sql_type == "FLOAT" else f"{identifier(column)}::DOUBLE"
        if is_probability and is_in_percent(connection, self.relation, column, sql):
            return f"round({sql}::DOUBLE / 100, 15)::{'FLOAT' if sql_type == 'FLOAT' else 'DOUBLE'}"  # as 0.293 is read
        return sql

    def value(self, column: str, setting: str) -> str:
        """SQL for a column of single values, in its own type."""
        sql_type = self.types[column]
        if sql_type.endswith("]") or sql_type.startswith(("STRUCT", "MAP", "UNION")):
            self._refuse(column, setting, "single values")
        if sql_type.startswith("ENUM"):  # whose fingerprint would be that of its codes, whatever they stand for
            return f"{identifier(column)}::VARCHAR"
        return identifier(column)

    def flag(self, column: str, setting: str) -> str:
        """SQL that is true or false as the column says yes or no, false for no value, and null for any other."""
        value = self.value(column, setting)
        is_blank = (
            f"{value} IS NULL OR isnan({value})" if self.types[column] in ("FLOAT", "DOUBLE") else f"{value} IS NULL"
        )
        return f"if({is_blank}, false, coalesce(try_cast({value} AS BOOLEAN), try_cast({value} AS DOUBLE) <> 0))"

    def segment(self, column: str) -> str:
        """SQL for a column whose values are equal just when their text is."""
        spelled = {"BOOLEAN": "::VARCHAR", "FLOAT": " + 0::FLOAT", "DOUBLE": " + 0::DOUBLE"}  # -0.0 + 0 is 0.0
        return self.value(column, "segments") + spelled.get(self.types[column], "")

    def time(self, column: str, setting: str) -> tuple[str, str]:
        """SQL for a column as a date or timestamp, and which type that is."""
        sql_type = self.types[column]
        if is_time(sql_type) and sql_type != "TIMESTAMPTZ_NS":
            return identifier(column), sql_type
        self.has_plain_times = False
        if sql_type == "TIMESTAMPTZ_NS":
            return f"make_timestamptz({micros_sql(identifier(column), sql_type)})", ZONED
        if sql_type != "VARCHAR" and not is_number(sql_type):
            self._refuse(column, setting, "dates or timestamps")
        workspace = self.workspace
        sql = time_expression(workspace.connection, self.relation, column, self.format, workspace.timezone)
        return sql, workspace.row(f"DESCRIBE SELECT {sql} FROM {self.relation}")[1]

    def as_wanted(self, column: str, wanted: Wanted) -> str:
        """SQL for a column as its role needs it. One with no role may hold anything, in a type that polars has."""
        if wanted.role in NUMBER_ROLES:
            return self.number(column, wanted.setting)
        if wanted.role == "time":
            return self.time(column, wanted.setting)[0]
        sql = self.value(column, wanted.setting) if wanted.role else identifier(column)
        return f"{sql}::VARCHAR" if "INTERVAL" in self.types[column] else sql

    def read(self, wanted: Mapping[str, Wanted]) -> pl.DataFrame:
        """These columns of every row, under the names that they were asked for by."""
        found = {name: self.require(name, *how) for name, how in wanted.items()}
        self.load()
        columns = {identifier(name): self.as_wanted(column, wanted[name]) for name, column in found.items()}
        return self.workspace.frame(select_sql(columns, self.relation))

    def _refuse(self, column: str, setting: str, wanted: str) -> NoReturn:
        raise InputError(
            f"{self.title} has {self.types[column]} in column {column!r}, but {self.workspace.setting(setting)} must "
            f"hold {wanted}. Name another column, or convert this one."
        )

    def _hides_no_column(self, *names: str) -> bool:
        return not any(map(self.has, names))


class SqlTable(Table):
    """Rows that SQL selects from the workspace's database, and from any files that its views name."""

    def _open(self, relation: str) -> None:
        self.place = self.relation = relation
        if not self.is_stored:
            traced = trace(self.workspace, relation)
            for pattern in traced.patterns:
                self.workspace.watch.add_pattern(pattern)
            self.relation, self._is_watched = traced.relation, traced.is_complete
        self._original, self._can_change = self.relation, not self.is_stored
        self.columns = list(self._describe())

    def relation_for(self, roles: Mapping[str, Role | None]) -> str:
        return self._original


class DatabaseTable(SqlTable):
    """A table or view of the workspace's database."""

    def __init__(self, workspace: Workspace, format: FileFormat, entry: CatalogEntry) -> None:
        super().__init__(workspace, format)
        self.title, self.is_stored = f"Table {entry.name!r}", not entry.is_view
        self._open(entry.sql)

    @property
    def row_number(self) -> str | None:
        return "rowid" if self.is_stored and self._hides_no_column("rowid") else None


class QueryTable(SqlTable):
    is_stored = False

    def __init__(self, workspace: Workspace, format: FileFormat, query: str, side: str) -> None:
        super().__init__(workspace, format)
        self.title, query = f"The {side} query", query.strip().rstrip("; \n\t")
        try:
            kinds = [statement.type for statement in workspace.connection.extract_statements(query)]
        except duckdb.Error as error:
            raise InputError(f"{self.title} is not valid SQL. Correct {side}.query. {first_line(error)}") from None
        if kinds != [duckdb.StatementType.SELECT]:
            raise InputError(f"{self.title} is not a single SELECT. Sources are only read: rewrite {side}.query.")
        self._open(f"({query}\n)")  # the line break ends a comment


class FileTable(Table):
    """A data file, or those that a pattern matches."""

    def __init__(self, workspace: Workspace, format: FileFormat, path: Path) -> None:
        super().__init__(workspace, format)
        self.title = f"File {path}"
        self.place = self.path = path.expanduser().absolute()
        files = workspace.watch.listing(self.path)
        if are_parquet(files.files):  # text files are read only once in any case
            self._can_change = True
            workspace.watch.add_files(files.stamps)
        self._files = open_files(workspace.connection, files, format, workspace.scratch)
        self.columns = self._files.columns

    def relation_for(self, roles: Mapping[str, Role | None]) -> str:
        relation = self._files.relation(roles, self.workspace.timezone)
        self.has_plain_times &= not self._files.converts_times
        return relation

    @property
    def _position_columns(self) -> Sequence[str]:
        return POSITION_COLUMNS if self._hides_no_column(*POSITION_COLUMNS) else ()

    @property
    def row_number(self) -> str | None:
        return "((file_index::BIGINT << 40) + file_row_number)" if self._position_columns else None


class FrameTable(Table):
    """A frame in this process."""

    title = "The frame"

    def __init__(self, workspace: Workspace, format: FileFormat, data: Any) -> None:
        super().__init__(workspace, format)
        self.place = self._frame = as_frame(data)
        self.columns = self._frame.columns

    def relation_for(self, roles: Mapping[str, Role | None]) -> str:
        folded = [column.lower() for column in roles]
        if alike := [column for column in roles if folded.count(column.lower()) > 1]:
            raise InputError(f"The columns {listing(alike)} differ only in letter case. Rename one of them.")
        name = f"frame_{id(self)}"
        self.workspace.connection.register(name, arrow_columns(self._frame, list(roles)))
        return name


def open_source(workspace: Workspace, source: Source, side: str) -> Table:
    """The table that a monitor's `predictions`, `labels` or `images` section names."""
    if source.file:
        return FileTable(workspace, source, source.file)
    if source.query:
        return QueryTable(workspace, source, source.query, side)
    name, entries = source.table or side, catalog(workspace)
    for entry in entries:
        if entry.is_called(name):
            return DatabaseTable(workspace, source, entry)
    names = [entry.name for entry in entries]
    raise InputError(
        f"{workspace.database} has no table or view {name!r}.{suggestion(name, names)} "
        f"It has {listing(names, 30)}. Set {side}.table to one of these."
    )


def open_data(workspace: Workspace, data: Any, format: FileFormat) -> Table:
    """The file or frame that a decision tool is given."""
    if isinstance(data, str | PathLike):
        return FileTable(workspace, format, Path(data))
    return FrameTable(workspace, format, data)
