"""Copying the public views to a database that dashboards can reach, all in one transaction."""

from contextlib import closing, suppress
from datetime import UTC, datetime

import pyarrow as pa

from recallwatch.connectors.databases import Database
from recallwatch.connectors.drivers import open_database
from recallwatch.connectors.postgres import Postgres
from recallwatch.errors import InputError
from recallwatch.sql import identifier
from recallwatch.store.connection import Store
from recallwatch.store.report_reads import public_views

# It lists the tables that are ours to replace, and when that was last done.
LEDGER = "recallwatch_published"

_KEPT_TYPES = {"BOOLEAN", "DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE"}
_LIST_OF_TEXT = "TEXT[]"
_ROWS_A_BATCH = 1 << 16
_LOCK_WAIT = "60s"  # for a dashboard's query to end, when a table has to gain a column


def publish(store: Store, variable: str) -> None:
    """Rows are replaced, and tables stay: so do their grants, and the views and indexes that people have added."""
    views = public_views(store)
    database = open_database(variable, "publish_env", read_only=False)
    with closing(database), database.explained(f"The views cannot be copied to the database in {variable}"):
        if isinstance(database, Postgres):
            database.execute(f"SET LOCAL lock_timeout = '{_LOCK_WAIT}'")
        present = _tables_to_replace(database, list(views))
        for view, columns in views.items():
            _replace(database, store, view, identifier(view), columns, exists=view in present)
        names = sorted(present - {LEDGER} | set(views))
        store.connection.register("ledger", pa.table({"name": names, "published_at": [datetime.now(UTC)] * len(names)}))
        columns = {"name": "VARCHAR", "published_at": "TIMESTAMP WITH TIME ZONE"}
        _replace(database, store, LEDGER, "ledger", columns, exists=LEDGER in present)
        database.connection.commit()


def check_destination(variable: str) -> str:
    with closing(open_database(variable, "publish_env", read_only=False)) as database:
        return f"{database.title} answers, and gets the views after each run."


def _tables_to_replace(database: Database, views: list[str]) -> set[str]:
    """Those that an earlier run made. A table of someone else's is never touched."""
    schema = None
    with suppress(Exception):  # not every database has schemas
        schema = database.connection.adbc_current_db_schema
    present = {entry.table for entry in database.entries() if not schema or entry.schema == schema}
    ours = {LEDGER}
    if LEDGER in present:
        ours |= set(database.table(f"SELECT * FROM {database.quoted(LEDGER)}")["name"].to_pylist())
    for name in sorted(present & set(views) - ours):
        raise InputError(
            f"{database.title} has a table {name!r} that recallwatch did not make, so nothing was copied. Give it a "
            "schema of its own: in PostgreSQL, end the address with ?options=-csearch_path%3DSCHEMA"
        )
    return present & ours


def _replace(database: Database, store: Store, table: str, rows: str, columns: dict[str, str], *, exists: bool) -> None:
    name, has_lists = database.quoted(table), isinstance(database, Postgres)
    plain = {column: _plain(identifier(column), sql_type, has_lists) for column, sql_type in columns.items()}
    declared = {column: f"{database.quoted(column)} {sql_type}" for column, (_, sql_type) in plain.items()}
    if exists:
        known = database.table(f"SELECT * FROM {name} WHERE 1 = 0").schema.names
        for column in (column for column in columns if column not in known):  # after an upgrade
            database.execute(f"ALTER TABLE {name} ADD COLUMN {declared[column]}")
        database.execute(f"DELETE FROM {name} WHERE 1 = 1")  # unlike TRUNCATE, this keeps no reader waiting
    else:
        database.execute(f"CREATE TABLE {name} ({', '.join(declared.values())})")
    selected = ", ".join(f"{sql} AS {identifier(column)}" for column, (sql, _) in plain.items())
    with (
        store.connection.sql(f"SELECT {selected} FROM {rows}").to_arrow_reader(_ROWS_A_BATCH) as batches,
        database.connection.cursor() as cursor,
    ):
        cursor.adbc_ingest(table, batches, mode="append")


def _plain(column: str, sql_type: str, has_lists: bool) -> tuple[str, str]:
    """DuckDB's SQL for a column in a type that any database has, and that type's standard name."""
    if sql_type in _KEPT_TYPES:
        return column, sql_type
    if sql_type.endswith(("INT", "INTEGER")):
        return f"{column}::BIGINT", "BIGINT"
    if sql_type in ("FLOAT", "DOUBLE") or (sql_type.startswith("DECIMAL") and not sql_type.endswith("]")):
        return f"{column}::DOUBLE", "DOUBLE PRECISION"
    if sql_type == "VARCHAR[]" and has_lists:
        return f"list_transform({column}, lambda text: {_storable('text')})", _LIST_OF_TEXT
    is_nested = sql_type.endswith("]") or sql_type.startswith(("STRUCT", "MAP"))
    return _storable(f"to_json({column})::VARCHAR" if is_nested else f"{column}::VARCHAR"), "TEXT"


def _storable(text: str) -> str:
    """PostgreSQL's text cannot hold a zero byte, and a segment's value can."""
    return f"replace({text}, chr(0), chr(65533))"
