"""Tables whose rows another library fetches. The columns in use are copied to Parquet once, and read from there."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import duckdb
import pyarrow as pa

from recallwatch.config.files import FileFormat
from recallwatch.config.places import spelled
from recallwatch.connectors.databases import Database
from recallwatch.connectors.lakes import Lake
from recallwatch.connectors.postgres import DIGEST, PART, Parts, Postgres
from recallwatch.errors import InputError
from recallwatch.files.copies import digest
from recallwatch.files.parquet import read_parquet, write_parquet
from recallwatch.files.roles import Role
from recallwatch.sources.tables import Table
from recallwatch.sources.workspace import FIRST_ROWS, Workspace
from recallwatch.sql import identifier

log = logging.getLogger(__name__)

Explained = Callable[[], AbstractContextManager[None]]


def _write_stream(
    workspace: Workspace, rows: pa.RecordBatchReader, target: Path, explained: Explained, *, after: str = ""
) -> None:
    """`after` is a query whose rows come first."""
    failures: list[Exception] = []

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            with explained():
                yield from rows
        except Exception as error:  # DuckDB passes on only its text
            failures.append(error)
            raise

    workspace.connection.register("fetched", pa.RecordBatchReader.from_batches(rows.schema, batches()))
    try:
        write_parquet(workspace.connection, f"{after} UNION ALL FROM fetched" if after else "FROM fetched", target)
    except duckdb.Error as error:
        raise (failures[0] if failures else error) from None
    finally:
        workspace.connection.unregister("fetched")


class LakeTable(Table):
    def __init__(self, workspace: Workspace, format: FileFormat, lake: Lake) -> None:
        super().__init__(workspace, format)
        self._lake, self.columns = lake, lake.columns
        self.title = f"{lake.kind} table {spelled(lake.path)}"
        self.place = self.path = lake.path

    def _rows(self, roles: Mapping[str, Role | None]) -> str:
        columns = [name for name in self.columns if name in roles or not roles]
        if not (copy := self.workspace.scratch / f"{digest(self.place, columns)}.parquet").exists():
            with self._lake.explained():
                rows = self._lake.rows(columns)
            _write_stream(self.workspace, rows, copy, self._lake.explained)
        return read_parquet([copy], hive=False)

    def first_rows(self, column: str | None = None) -> str:
        name, batches, n_rows = f"first_{digest(self.place, column)}", [], 0
        with self._lake.explained():
            rows = self._lake.rows([column] if column else self.columns)
            for batch in rows:
                batches.append(batch.drop_null() if column and batch[0].null_count else batch)
                if (n_rows := n_rows + len(batches[-1])) >= FIRST_ROWS:
                    break
        self.workspace.connection.register(name, pa.Table.from_batches(batches, rows.schema))
        return name


class RemoteTable(Table):
    """A table, view or query of a database that is reached through ADBC."""

    def __init__(
        self, workspace: Workspace, format: FileFormat, title: str, source: str, *, has_pages: bool = False
    ) -> None:
        """`source` is SQL to put after FROM, in the database's own dialect."""
        super().__init__(workspace, format)
        self.title, self.place, self._source, self._has_pages = title, source, source, has_pages
        self._database = workspace.remote
        self._schema = self._fetch(f"SELECT * FROM {source} WHERE 1 = 0").schema
        self.columns = self._schema.names
        if repeated := [name for name in self.columns if self.columns.count(name) > 1]:
            raise InputError(f"{title} has two columns named {repeated[0]!r}. Rename one of them.")

    def _explained(self) -> AbstractContextManager[None]:
        return self._database.explained(f"{self.title} cannot be read")

    def _fetch(self, query: str) -> pa.Table:
        with self._explained(), self._database.reading():
            return self._database.table(query)

    def _query(self, fields: Sequence[pa.Field]) -> str:
        columns = zip(self._database.selected(fields), fields, strict=True)
        listed = ", ".join(f"{sql} AS {self._database.quoted(field.name)}" for sql, field in columns)
        return f"SELECT {listed} FROM {self._source}"

    def first_rows(self, column: str | None = None) -> str:
        query = self._query([field for field in self._schema if column in (None, field.name)])
        filled = f" WHERE {self._database.quoted(column)} IS NOT NULL" if column else ""
        name = f"first_{digest(self.place, column)}"
        self.workspace.connection.register(name, self._fetch(f"{query}{filled} LIMIT {FIRST_ROWS}"))
        return name

    def _may_nest(self, column: str) -> bool:
        type = self._schema.field(column).type
        return not (isinstance(self._database, Postgres) and pa.types.is_primitive(type))

    def _rows(self, roles: Mapping[str, Role | None]) -> str:
        database, wanted = self._database, [field for field in self._schema if field.name in roles or not roles]
        fields = self._fields_kept(wanted) or wanted
        if not (copy := self.workspace.copies.place(self._name_of_copy(fields))).exists():
            with self._explained(), database.reading():
                if isinstance(database, Postgres) and database.can_hash_rows:
                    self._bring_up_to_date(database, database.parts(self._source, fields, roles, self._has_pages), copy)
                else:
                    self._copy(self._query(fields), copy)
        columns = ", ".join(identifier(field.name) for field in wanted)
        return f"(SELECT {columns} FROM {read_parquet([copy], hive=False)})"

    @property
    def _key(self) -> str:
        return digest(self._database.address.variable, self._source)

    def _name_of_copy(self, fields: Sequence[pa.Field]) -> str:
        return f"{self._key}-{digest([(field.name, str(field.type)) for field in fields])}.parquet"

    def _fields_kept(self, wanted: Sequence[pa.Field]) -> list[pa.Field] | None:
        """Those of a copy that has all that is wanted. Bringing it up to date is less work than making a new one."""
        for copy in self.workspace.copies.beginning_with(self._key):
            with suppress(duckdb.Error):
                names = self.workspace.connection.sql(f"FROM {read_parquet([copy], hive=False)}").columns
                if {field.name for field in wanted} <= set(names):
                    return [field for field in self._schema if field.name in names]
        return None

    def _copy(self, query: str, target: Path, *, after: str = "") -> None:
        with self._database.stream(query) as rows:
            _write_stream(self.workspace, rows, target, self._explained, after=after)

    def _bring_up_to_date(self, database: Database, parts: Parts, copy: Path) -> None:
        """Each row of a copy carries the server's hash of it, so the copy itself says what it is a copy of."""
        earlier = self.workspace.scratch / f"earlier-{copy.name}"
        ours = _digests(self.workspace, earlier) if self.workspace.copies.take_kept(copy.name, earlier) else {}
        if not ours:
            self._copy(parts.rows, copy)
            return
        theirs = {
            part: (n, total) for part, n, total in zip(*database.table(parts.digests).to_pydict().values(), strict=True)
        }
        if changed := sorted(part for part in ours | theirs if ours.get(part) != theirs.get(part)):
            unchanged = f"FROM {read_parquet([earlier], hive=False)} WHERE {PART} NOT IN (SELECT unnest({changed}))"
            self._copy(parts.rows_in(changed), copy, after=unchanged)
        else:
            earlier.rename(copy)


def _digests(workspace: Workspace, copy: Path) -> dict[int, tuple[int, int]]:
    query = f"SELECT {PART}, count(*), sum({DIGEST}) FROM {read_parquet([copy], hive=False)} GROUP BY ALL"
    try:
        return {part: (n, total) for part, n, total in workspace.connection.sql(query).fetchall()}
    except duckdb.Error:
        log.warning("The copy that the last run kept is damaged, so every row is fetched again.")
        return {}
