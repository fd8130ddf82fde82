"""Any database with an ADBC driver."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple
from urllib.parse import quote

import pyarrow as pa

from recallwatch.connectors.addresses import Address
from recallwatch.errors import InputError, RecallwatchError
from recallwatch.sql import identifier

_QUOTED_WITH_BACKTICKS = ("bigquery", "databricks", "mysql")
_OWN_SCHEMAS = ("information_schema", "pg_catalog", "sys", "performance_schema")
_REFUSED_LOGIN = re.compile(r"authentication failed|no password supplied|does not exist")
_FAULTY_SQL = ("0A", "22", "25", "42")  # classes of SQLSTATE: unsupported, bad data, a write, bad SQL or no right


class Entry(NamedTuple):
    """A table or view."""

    name: str  # as a user would give it
    schema: str
    table: str
    has_pages: bool = False  # in PostgreSQL, whose rows then have a `ctid`

    def is_called(self, name: str) -> bool:
        return name.casefold() in (self.name.casefold(), f"{self.schema}.{self.table}".casefold())


class Database:
    """What every driver can do. Nothing that it runs is committed, unless the caller does so."""

    def __init__(self, address: Address, *, read_only: bool) -> None:
        self.address, self.title = address, f"The database in {address.variable}"
        name = address.driver
        missing = InputError(
            f"{self.title} needs the ADBC driver for {name}, which is not installed. "
            f"If it has a Python package, add that: pip install adbc-driver-{name}"
        )
        has_package = find_spec(f"adbc_driver_{name}")
        if not (has_package or find_spec("adbc_driver_manager")):
            raise missing
        try:
            if has_package:
                self.connection = import_module(f"adbc_driver_{name}.dbapi").connect(self._url(read_only=read_only))
            else:  # the manager finds drivers that are installed on the system
                manager = import_module("adbc_driver_manager.dbapi")
                self.connection = manager.connect(driver=name, db_kwargs={"uri": self._url(read_only=read_only)})
        except Exception as error:  # which may quote the address, whatever its type
            if not has_package and "[Driver Manager]" in str(error):
                raise missing from None
            kind = InputError if _REFUSED_LOGIN.search(str(error)) else RecallwatchError
            raise kind(
                f"Cannot connect to the database in {address.variable}: {self._reason(error)}. "
                "Check that the server is up, and the address and password in that variable."
            ) from None
        if read_only:
            with suppress(Exception):  # not every driver has the option
                self.connection.adbc_connection.set_options(**{"adbc.connection.readonly": "true"})

    def _url(self, *, read_only: bool) -> str:
        return self.address.url

    def close(self) -> None:
        with suppress(Exception):  # a connection that was lost has already been reported
            self.connection.close()

    def _reason(self, error: Exception) -> str:
        text = self.address.without_secrets(str(error))
        text = re.sub(
            r"^[A-Z_]+: |Execution error \[\w+\]: |\[\w+\] (Failed to \w+( query)?: )?|\n(LINE \d|Query was).*",
            "",
            text,
            flags=re.DOTALL,
        )
        return " ".join(text.split())[:400].rstrip(".")

    @contextmanager
    def explained(self, doing: str) -> Iterator[None]:
        """`doing` begins the message, as in "Table 'labels' cannot be read"."""
        try:
            yield
        except RecallwatchError:
            raise
        except Exception as error:
            message = f"{doing}: {self._reason(error)}."
            if _is_fault_in_sql(error):
                raise InputError(f"{message} Correct the SQL, or the user's rights.") from None
            raise RecallwatchError(
                f"{message} If the connection to the database in {self.address.variable} was lost, run again once "
                "the server is up."
            ) from None

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        finally:
            with suppress(Exception):
                self.connection.rollback()

    def quoted(self, *names: str) -> str:
        if self.address.driver in _QUOTED_WITH_BACKTICKS:
            return ".".join("`" + name.replace("`", "``") + "`" for name in names if name)
        return ".".join(identifier(name) for name in names if name)

    def execute(self, sql: str) -> None:
        with self.connection.cursor() as cursor:
            cursor.execute(sql)

    @contextmanager
    def stream(self, query: str) -> Iterator[pa.RecordBatchReader]:
        with self.connection.cursor() as cursor:
            self._prepare(cursor)
            cursor.execute(query)
            yield cursor.fetch_record_batch()

    def _prepare(self, cursor: Any) -> None:
        """Sets the driver's options for a query."""

    def table(self, query: str) -> pa.Table:
        with self.stream(query) as rows:
            return rows.read_all()

    def entries(self) -> list[Entry]:
        """A table goes by its own name, unless several schemas have one of that name."""
        found = [
            (schema["db_schema_name"] or "", table["table_name"])
            for catalog in self.connection.adbc_get_objects(depth="tables").read_all().to_pylist()
            for schema in catalog["catalog_db_schemas"] or ()
            for table in schema["db_schema_tables"] or ()
            if (schema["db_schema_name"] or "").lower() not in _OWN_SCHEMAS
            and "index" not in table["table_type"].lower()
        ]
        names = [table for _, table in found]
        return [
            Entry(table if names.count(table) == 1 else f"{schema}.{table}", schema, table) for schema, table in found
        ]

    def selected(self, fields: Sequence[pa.Field]) -> list[str]:
        """SQL for each column, in a type that the driver hands over as it is meant."""
        return [self.quoted(field.name) for field in fields]


class Sqlite(Database):
    def _url(self, *, read_only: bool) -> str:
        """From SQLAlchemy's form: sqlite:///relative.db and sqlite:////absolute.db."""
        path = self.address.url.partition("://")[2].removeprefix("/")
        return f"file:{quote(path)}?mode={'ro' if read_only else 'rwc'}"

    def _prepare(self, cursor: Any) -> None:
        # The driver takes each column's type from its first batch, in which a column may be all null.
        cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": str(2**30)})


def _is_fault_in_sql(error: Exception) -> bool:
    """An error that comes among the rows has lost its code, and only its text says that the server is still there."""
    if state := getattr(error, "sqlstate", None):
        return str(state).startswith(_FAULTY_SQL)
    return bool(re.search(r"\bERROR: +(?!canceling)|^INVALID_ARGUMENT: \[SQLite", str(error)))
