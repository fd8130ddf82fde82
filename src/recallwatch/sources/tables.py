"""Any input as one relation with known columns. `opening` finds the right kind of table for a source."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, NoReturn

import duckdb
import polars as pl

from recallwatch.config.files import FileFormat
from recallwatch.errors import InputError, listing, suggestion
from recallwatch.files.names import column_key
from recallwatch.files.numbers import is_in_percent, number_expressions
from recallwatch.files.parquet import micros_sql
from recallwatch.files.paths import readings
from recallwatch.files.roles import NUMBER_ROLES, Role
from recallwatch.files.stamps import Stamps
from recallwatch.files.text_rows import TextRows
from recallwatch.files.times import time_expression
from recallwatch.files.wall_clock import ZONED
from recallwatch.sources.nested import Nested, column_of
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


def _is_container(sql_type: str) -> bool:
    return sql_type.endswith("]") or sql_type.startswith(("STRUCT", "MAP", "UNION"))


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
    path: Path | None = None  # of its files, as a monitor's `file` would name them
    stamps: Stamps | None = None  # of the files that alone decide its rows, if they are known
    is_stored = True  # so a filter can skip rows, which a view or query may prevent
    has_types = True  # false for text files, whose columns get theirs from their roles
    has_plain_times = True  # false if they have to be converted, which prevents that too
    _can_change = False  # between two queries
    _is_watched = True  # so such a change would be noticed

    def __init__(self, workspace: Workspace, format: FileFormat) -> None:
        self.workspace, self.format = workspace, format
        self.roles: dict[str, Role | None] = {}  # of the columns that were found
        self.types: dict[str, str] = {}
        self._nested: dict[str, Nested | None] = {}

    @abstractmethod
    def _rows(self, roles: Mapping[str, Role | None]) -> str:
        """SQL to put after FROM, which has at least these of the table's own columns."""

    def relation_for(self, roles: Mapping[str, Role | None]) -> str:
        """SQL to put after FROM, which has a column for each of these names, be it a column's or a path into one."""
        inside = {name: value for name, role in roles.items() if (value := self._inside(name, role))}
        if not inside:
            return self._rows(roles)
        own = {name: role for name, role in roles.items() if name not in inside}
        holders = dict.fromkeys(value.column for value in inside.values())
        return self._rows_with(holders | own, {name: value.sql for name, value in inside.items()}, roles)

    def _rows_with(
        self, own: Mapping[str, Role | None], added: Mapping[str, str], roles: Mapping[str, Role | None]
    ) -> str:
        return self._selected(self._rows(own), own, added)

    def first_rows(self, column: str | None = None) -> str:
        """SQL to put after FROM, for rows to take a sample from: with this column, or with all."""
        return self._rows({column: None} if column else dict.fromkeys(self.columns))

    def _may_nest(self, column: str) -> bool:
        """False where it is known without a look at the rows that a column holds single values."""
        return True

    def nested(self, name: str, rows: str | None = None) -> Nested | None:
        """What a column holds, or a path into one, if any row has it. Its shape is taken from `rows`, if given."""
        if name in self._nested:
            return self._nested[name]
        if own := self._own(name):
            every_row = partial(self._rows, {own[0]: None})
            found: Nested | None = column_of(self.workspace, own[0], rows or self.first_rows(own[0]), every_row)
        else:
            starts = ((self.nested(column), steps) for column, steps in readings(name) if self._own(column))
            found = next(filter(None, (start and start.at(steps) for start, steps in starts)), None)
        self._nested[name] = found
        return found

    def _inside(self, name: str, role: Role | None) -> Nested | None:
        """The value that a name stands for, unless that is a whole column. A number may be a list's one element."""
        is_own = name in self.columns
        if is_own and not (role in NUMBER_ROLES and self._may_nest(name)):
            return None
        value = self.nested(name)
        assert value  # it has been found
        number = value.unwrapped() if role in NUMBER_ROLES else value
        return None if is_own and number is value else number

    def own_sql(self, name: str) -> str:
        """SQL for a name as a user's query would need it. A detector's segment may be a column of another table."""
        value = None if name in self.columns else self.nested(name)
        return value.sql if value else identifier(name)

    def holds_several(self, name: str) -> bool:
        """Whether a name that has been found is of records or lists, other than lists of one."""
        value = None if name in self.columns and not self._may_nest(name) else self.nested(name)
        return bool(value and value.unwrapped().is_container)

    def single_values(self) -> list[str]:
        """A path for each single value that the first rows show inside a column, and the names of the other columns."""
        rows, names = self.workspace.sample_of(self.first_rows()), list[str]()
        for column in self.columns:
            if (value := self.nested(column, rows)) and value.is_container:
                leaves = {leaf.path: leaf for leaf in value.leaves() if leaf.path not in self.columns}
                self._nested |= leaves
                names += leaves or [column]  # such as a list of tags
            else:
                names.append(column)
        return names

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
        if decoded := {name: self._decoded(name) for name in self.roles if self.types[name] == "BLOB"}:
            self.relation = self._selected(self.relation, self.roles, decoded)
            self.types = self._describe()

    def _selected(self, rows: str, kept: Iterable[str], added: Mapping[str, str]) -> str:
        columns = {name: identifier(name) for name in [*kept, *self._position_columns]} | dict(added)
        return f"({select_sql({identifier(name): sql for name, sql in columns.items()}, rows)})"

    def _decoded(self, column: str) -> str:
        """Bytes are text that its writer did not mark as such, or a UUID, or else are spelled in hexadecimal."""
        value = identifier(column)
        is_text = f"coalesce(NOT regexp_matches(try(decode({value})), '\\p{{Cc}}'), false)"
        all_text, all_uuids = self.workspace.row(
            f"SELECT bool_and({is_text}), bool_and(octet_length({value}) = 16) "
            f"FROM {self.relation} WHERE {value} IS NOT NULL"
        )
        return (
            f"decode({value})" if all_text is not False else f"{value}::UUID" if all_uuids else f"lower(hex({value}))"
        )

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
        known = self.single_values() if self.columns else []
        raise InputError(
            f"{self.title} has no column {name!r}.{suggestion(name, known)} "
            f"It has {listing(known, 40)}. Set {self.workspace.setting(setting)} to one of these."
        )

    def _matches(self, name: str) -> list[str]:
        return self._own(name) or ([name] if self.nested(name) else [])

    def _own(self, name: str) -> list[str]:
        exact = [column for column in self.columns if column == name]
        return exact or [column for column in self.columns if column_key(column) == column_key(name)]

    @property
    def _as_text(self) -> TextRows:
        return TextRows.of(self.workspace.connection, self.relation)

    def number(self, column: str, setting: str, role: Role | None = None) -> str:
        """SQL for a column as DOUBLE, or as FLOAT if that is what it holds. Text is read as in a CSV file."""
        sql_type = self.types[column]
        is_probability = (role or self.roles.get(column)) == "probability"
        if sql_type == "VARCHAR":
            read = number_expressions(self._as_text, {column: is_probability}, self.format.decimal, False, "the data")
            return read[column]
        if not is_number(sql_type) and sql_type not in ("BOOLEAN", '"NULL"'):
            self._refuse(column, setting, "numbers")
        sql = identifier(column) if sql_type == "FLOAT" else f"{identifier(column)}::DOUBLE"
        if is_probability and is_in_percent(self._as_text, column, sql):
            return f"round({sql}::DOUBLE / 100, 15)::{'FLOAT' if sql_type == 'FLOAT' else 'DOUBLE'}"  # as 0.293 is read
        return sql

    def value(self, column: str, setting: str) -> str:
        """SQL for a column of single values, in its own type."""
        sql_type = self.types[column]
        is_list = sql_type.endswith("]")
        if is_list and not _is_container(sql_type.rpartition("[")[0]):
            (longest,) = self.workspace.row(f"SELECT max(len({identifier(column)})) FROM {self.relation}")
            if (longest or 0) <= 1:
                return f"{identifier(column)}[1]{'::VARCHAR' * sql_type.startswith('ENUM')}"
        if _is_container(sql_type):
            self._refuse(column, setting, "single values")
        if sql_type in ("VARCHAR", "JSON") and self.roles.get(column) == "label":
            text = column_of(self.workspace, column, self.relation, lambda: self.relation)
            if text.is_list and text.lengths <= {0, 1}:  # ["spam"]. Any other value stays as it is
                return f"if(len({text.texts}) <= 1, {text.texts}[1], {text.sql})"
        if sql_type == "JSON":
            return f"({identifier(column)} ->> '$')"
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
        sql = time_expression(self._as_text, column, self.format.date_format, workspace.timezone)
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
        inside = [leaf.path for leaf in value.leaves()] if (value := self.nested(column)) and value.is_container else []
        cure = f"Name a value inside it: {listing(inside)}." if inside else "Name another column, or convert this one."
        raise InputError(
            f"{self.title} has {self.types[column]} in column {column!r}, but {self.workspace.setting(setting)} must "
            f"hold {wanted}. {cure}"
        )

    def _hides_no_column(self, *names: str) -> bool:
        return not any(map(self.has, names))
