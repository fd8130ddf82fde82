"""A table, view, query or file as a relation with known columns."""

from collections.abc import Mapping
from pathlib import Path

import duckdb

from recallwatch.config import Monitor
from recallwatch.config.sources import Source
from recallwatch.engine import connect
from recallwatch.errors import InputError, listing, suggestion
from recallwatch.files.relations import Role, column_key, file_columns, file_relation, time_expression
from recallwatch.sources.locks import attach_when_free
from recallwatch.sql import identifier, literal

INTEGER_TYPES = {sign + size for sign in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")}
FITS_BIGINT = INTEGER_TYPES - {"HUGEINT", "UHUGEINT", "UBIGINT"}
_RESERVED_CATALOGS = {"main", "memory", "system", "temp"}


def is_number(sql_type: str) -> bool:
    return sql_type in INTEGER_TYPES | {"FLOAT", "DOUBLE"} or (sql_type.startswith("DECIMAL") and sql_type[-1] == ")")


def is_time(sql_type: str) -> bool:
    return sql_type == "DATE" or (sql_type.startswith("TIMESTAMP") and sql_type[-1] != "]")


def first_line(error: duckdb.Error) -> str:
    return str(error).split("\n\n")[0].replace("\n", " ")


def open_database(path: Path | None, scratch: Path, memory: int) -> duckdb.DuckDBPyConnection:
    """A connection that sees the source database read-only, and spills into `scratch`."""
    connection = connect(memory)
    connection.execute(f"SET GLOBAL temp_directory = {literal(scratch / 'spill')}")
    connection.execute("SET GLOBAL parquet_metadata_cache = true")  # or each batch would read every file's footer
    if path is None:
        return connection
    if not path.is_file():
        raise InputError(f"There is no database at {path}. Correct `database`; it is relative to the configuration.")
    # Views and queries may name the database, and by default DuckDB names it after its file.
    alias = path.name.lstrip(".").split(".")[0]
    alias += "_db" * (alias.lower() in _RESERVED_CATALOGS)
    try:
        attach_when_free(connection, path, alias)
    except duckdb.Error as error:
        raise InputError(
            f"{path} cannot be opened as a DuckDB database. For a data file, use `file` instead. {first_line(error)}"
        ) from None
    connection.execute(f"USE {identifier(alias)}; SET GLOBAL file_search_path = {literal(path.parent)}")
    return connection


def cursor_of(connection: duckdb.DuckDBPyConnection, catalog: str) -> duckdb.DuckDBPyConnection:
    """A connection for another thread."""
    cursor = connection.cursor()
    cursor.execute(f"USE {identifier(catalog)}; SET enable_progress_bar = false")
    return cursor


class Table:
    """One side of a monitor. Find its columns by name, then `load` it to learn their types."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, monitor: Monitor, side: str, source: Source, scratch: Path
    ) -> None:
        self.connection, self.monitor, self.side, self.source, self.scratch = connection, monitor, side, source, scratch
        self.roles: dict[str, Role] = {}
        self.types: dict[str, str] = {}
        self.is_stored = source.query is None  # so that a filter can skip rows, which a query or view may prevent
        if source.file:
            self.title, self.relation = f"File {source.file}", ""
            self.columns = file_columns(connection, source.file, source, scratch)
        else:
            self.title = f"The {side} query" if source.query else f"Table {source.table or side!r}"
            self.relation = self._query(source.query) if source.query else self._table(source.table or side)
            self.columns = list(self._describe())

    def _query(self, text: str) -> str:
        text = text.strip().rstrip("; \n\t")
        try:
            kinds = [statement.type for statement in self.connection.extract_statements(text)]
        except duckdb.Error as error:
            raise InputError(f"{self.title} is not valid SQL. Correct {self.side}.query. {first_line(error)}") from None
        if kinds != [duckdb.StatementType.SELECT]:
            raise InputError(f"{self.title} is not a single SELECT. Sources are only read: rewrite {self.side}.query.")
        return f"({text}\n)"

    def _table(self, name: str) -> str:
        found = self.connection.sql(
            "SELECT table_catalog, table_schema, table_name, table_type FROM information_schema.tables "
            "WHERE table_catalog = current_database() ORDER BY table_schema <> 'main', table_name"
        ).fetchall()
        for *parts, kind in found:
            if name.casefold() in (".".join(parts[start:]).casefold() for start in range(3)):
                self.is_stored = kind == "BASE TABLE"
                return ".".join(map(identifier, parts))
        names = [table if schema == "main" else f"{schema}.{table}" for _, schema, table, _ in found]
        raise InputError(
            f"{self.monitor.database} has no table or view {name!r}.{suggestion(name, names)} "
            f"It has {listing(names, 30)}. Set {self.side}.table to one of these."
        )

    def _describe(self) -> dict[str, str]:
        try:
            return {row[0]: row[1] for row in self.connection.sql(f"DESCRIBE FROM {self.relation}").fetchall()}
        except duckdb.Error as error:
            raise InputError(f"{self.title} cannot be read. Correct it. {first_line(error)}") from None

    def find(self, name: str, role: Role | None = None) -> str | None:
        matches = [name] if name in self.columns else [c for c in self.columns if column_key(c) == column_key(name)]
        if len(matches) > 1:
            raise InputError(f"{self.title} has {listing(matches)}, and {name!r} could be either. Spell it exactly.")
        if matches and role:
            self.roles.setdefault(matches[0], role)
        return matches[0] if matches else None

    def require(self, name: str, setting: str, role: Role | None = None) -> str:
        if found := self.find(name, role):
            return found
        raise InputError(
            f"{self.title} has no column {name!r}.{suggestion(name, self.columns)} "
            f"It has {listing(self.columns, 40)}. Set {setting} to one of these."
        )

    def optional(self, key: str, role: Role) -> str | None:
        """A column that is used if it has its default name, required if it is set, and ignored if set to ""."""
        name = getattr(self.source, key)
        if not name:
            return None
        return self.require(name, f"{self.side}.{key}", role) if self.source.is_set(key) else self.find(name, role)

    def load(self, roles: Mapping[str, Role]) -> None:
        if self.source.file:
            file, zone = self.source.file, self.monitor.timezone
            self.relation = file_relation(self.connection, file, self.source, roles, self.scratch, zone)
        self.types = self._describe()

    def number(self, column: str, setting: str) -> str:
        """SQL for a column as DOUBLE, or as FLOAT if that is what it holds."""
        if not is_number(self.types[column]) and self.types[column] != "BOOLEAN":
            self._refuse(column, setting, "numbers")
        return identifier(column) + ("" if self.types[column] == "FLOAT" else "::DOUBLE")

    def value(self, column: str, setting: str) -> str:
        if self.types[column].endswith("]") or self.types[column].startswith(("STRUCT", "MAP", "UNION")):
            self._refuse(column, setting, "single values")
        # An ENUM's fingerprint would be that of its codes, whatever they stand for.
        return identifier(column) + "::VARCHAR" * self.types[column].startswith("ENUM")

    def carried(self, column: str) -> str:
        """SQL for any column, in a type that polars can hold."""
        return identifier(column) + "::VARCHAR" * ("INTERVAL" in self.types[column])

    def segment(self, column: str) -> str:
        """SQL for a column whose values are equal just when their text is."""
        spelled = {"BOOLEAN": "::VARCHAR", "FLOAT": " + 0::FLOAT", "DOUBLE": " + 0::DOUBLE"}  # -0.0 + 0 is 0.0
        return self.value(column, "a segment") + spelled.get(self.types[column], "")

    def time(self, column: str, setting: str) -> tuple[str, str]:
        """SQL for a column as a date or timestamp, and which type that is."""
        sql_type = self.types[column]
        if is_time(sql_type):
            return identifier(column), sql_type
        if sql_type != "VARCHAR" and not is_number(sql_type):
            self._refuse(column, setting, "dates or timestamps")
        sql = time_expression(self.connection, self.relation, column, self.source, self.monitor.timezone)
        return sql, self.connection.sql(f"DESCRIBE SELECT {sql} FROM {self.relation}").fetchall()[0][1]

    def _refuse(self, column: str, setting: str, wanted: str) -> None:
        raise InputError(
            f"{self.title} has {self.types[column]} in column {column!r}, but {setting} must hold {wanted}. "
            "Name another column, or cast this one in a view or query."
        )
