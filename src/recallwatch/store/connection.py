"""An open store: frames in and out, and the format check."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from copy import copy
from pathlib import Path
from threading import Lock
from typing import Any, Self, TypeVar
from uuid import uuid4

import duckdb
import polars as pl

from recallwatch.engine import SMALL_WORK_BYTES, connect
from recallwatch.errors import InputError
from recallwatch.sql import identifier, literal, migrations
from recallwatch.store.checkpoints import Checkpoints
from recallwatch.store.state import StoredState

State = TypeVar("State", bound=StoredState)

# A checkpoint rewrites a table's last row group, and a row of `ranks` or `arrivals` takes kilobytes.
_WRITABLE = "STORAGE_VERSION 'v1.0.0', ROW_GROUP_SIZE 8192"
# Changes stay in memory until a checkpoint. The rest is for the open transactions and queries.
_LOGGED_SHARE_OF_MEMORY = 0.3
_SMALL_STORE_BYTES, _MOST_WASTED_SHARE = 32 * 10**6, 0.35


class Store:
    """Public views are in the main schema, and the tables behind them in `internal`."""

    def __init__(self, path: Path, *, read_only: bool) -> None:
        self.path, self.connection = path, connect()
        self.committing = Lock()  # while someone holds it, the file and its log can be copied
        self._is_in_transaction = False
        # Each monitor's stored state, where nobody else can change it. A run asks for it some twenty times.
        self._facts: dict[str, dict[str, str]] | None = {} if read_only else None
        options = "READ_ONLY" if read_only else _WRITABLE
        try:
            self.connection.execute(f"ATTACH {literal(path)} AS store (TYPE duckdb, {options}); USE store")
            # Spills go beside the draft and not into the working directory.
            self.connection.execute(f"SET temp_directory = {literal('' if read_only else f'{path}.tmp')}")
            self.limit_memory(SMALL_WORK_BYTES)
            # Trying these on every column takes a sixth of the writing, and tallies gain nothing by them.
            self.connection.execute("SET disabled_compression_methods = 'alprd,fsst'")
        except duckdb.Error:
            self.connection.close()
            raise

    @contextmanager
    def for_another_thread(self) -> Iterator[Self]:
        """The same store. Nobody else may change the state of the monitors that it asks for meanwhile."""
        own = copy(self)
        own.connection, own._facts, own._is_in_transaction = self.connection.cursor(), {}, False
        with closing(own):
            own.connection.execute("USE store; SET enable_progress_bar = false")
            yield own

    def limit_memory(self, size: float) -> None:
        self.memory = int(size)
        logged = _LOGGED_SHARE_OF_MEMORY * size
        self.connection.execute(f"SET memory_limit = '{self.memory}B'; SET checkpoint_threshold = '{logged:.0f}B'")
        self._checkpoints = Checkpoints(Path(f"{self.path}.wal"), logged)

    def close(self) -> None:
        self.connection.close()

    def frame(self, sql: str, *parameters: object) -> pl.DataFrame:
        found: pl.DataFrame = self.connection.sql(sql, params=list(parameters)).pl()
        return found

    def rows(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql, list(parameters)).fetchall()

    def execute(self, sql: str, *parameters: object) -> None:
        if self._is_in_transaction:
            self.rows(sql, *parameters)
            return
        with self._checkpoints.writing(self._checkpoint), self.committing:
            self.rows(sql, *parameters)

    def _checkpoint(self) -> None:
        with self.committing:
            self.rows("CHECKPOINT store")

    def insert(self, table: str, frame: pl.DataFrame, **constants: object) -> None:
        """Append to `internal.<table>` by column name, with the same `constants` in every row."""
        if frame.is_empty():
            return
        added = "".join(f", ? AS {identifier(name)}" for name in constants)
        self.connection.register("incoming", frame.to_arrow())
        self.execute(f"INSERT INTO internal.{table} BY NAME SELECT *{added} FROM incoming", *constants.values())
        self.connection.unregister("incoming")

    def insert_row(self, table: str, row: Mapping[str, object]) -> None:
        names, places = ", ".join(map(identifier, row)), ", ".join("?" for _ in row)
        self.execute(f"INSERT INTO internal.{table} ({names}) VALUES ({places})", *row.values())

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._checkpoints.writing(self._checkpoint), self._transaction():
            yield

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self.connection.begin()
        self._is_in_transaction = True
        try:
            try:
                yield
            except BaseException:
                self.connection.rollback()
                raise
            with self.committing:
                self.connection.commit()
        except BaseException:
            if self._facts:
                self._facts.clear()
            raise
        finally:
            self._is_in_transaction = False

    def state(self, monitor: str, kind: type[State]) -> State | None:
        value = self._facts_of(monitor).get(kind.stored_as)
        return kind.model_validate_json(value) if value else None

    def set_state(self, monitor: str, state: StoredState) -> None:
        facts, name, value = self._facts_of(monitor), state.stored_as, state.model_dump_json()
        if name not in facts:
            self.execute("INSERT INTO internal.facts VALUES (?, ?, ?)", monitor, name, value)
        elif facts[name] != value:
            self.execute("UPDATE internal.facts SET value = ? WHERE monitor = ? AND name = ?", value, monitor, name)
        facts[name] = value

    def forget_state(self, monitor: str, kind: type[StoredState]) -> None:
        self.execute("DELETE FROM internal.facts WHERE monitor = ? AND name = ?", monitor, kind.stored_as)
        (self._facts or {}).get(monitor, {}).pop(kind.stored_as, None)

    def _facts_of(self, monitor: str) -> dict[str, str]:
        known = {} if self._facts is None else self._facts
        if monitor not in known:
            known[monitor] = dict(self.rows("SELECT name, value FROM internal.facts WHERE monitor = ?", monitor))
        return known[monitor]

    def is_bloated(self) -> bool:
        """Whether replaced rows, which DuckDB is slow to reclaim and never gives back, take much of the file."""
        if self.path.stat().st_size < _SMALL_STORE_BYTES:
            return False
        (live_share,) = self.rows(
            "SELECT used_blocks / total_blocks * (SELECT count(*) + 1 FROM internal.ranks) / (estimated_size + 1) "
            "FROM pragma_database_size(), duckdb_tables() AS tables "
            "WHERE total_blocks > 0 AND schema_name = 'internal' AND table_name = 'ranks'"
        )[0]
        return bool(live_share < 1 - _MOST_WASTED_SHARE)

    @contextmanager
    def attached(self, path: Path, *, read_only: bool) -> Iterator[str]:
        """Gives the name of another store beside this one. All threads see it, so each has a new name."""
        name = f"other_{uuid4().hex}"
        self.rows(f"ATTACH {literal(path)} AS {name} (TYPE duckdb, {'READ_ONLY' if read_only else _WRITABLE})")
        try:
            yield name
            if not read_only:
                self.rows(f"CHECKPOINT {name}")
        finally:
            self.rows(f"DETACH {name}")

    def copy_to(self, path: Path) -> None:
        with self.attached(path, read_only=False) as target:
            self.rows(f"COPY FROM DATABASE store TO {target}")

    def missing_migrations(self) -> dict[int, str]:
        """What this file lacks of the current format. Refuses a newer store, or a database that is no store."""
        tables = self.rows("SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = 'store'")
        if tables and ("internal", "migrations") not in tables:
            raise InputError(f"{self.path} is a DuckDB database, but not a recallwatch store. Choose another file.")
        known = migrations()
        reached = self.rows("SELECT max(number) FROM internal.migrations")[0][0] if tables else 0
        if reached > max(known):
            raise InputError(
                f"{self.path} has store format {reached}, which is newer than the format {max(known)} "
                "of this recallwatch. Upgrade recallwatch, or pass --store with another file."
            )
        return {number: sql for number, sql in known.items() if number > reached}

    def migrate(self) -> None:
        with self.transaction():
            for number, sql in self.missing_migrations().items():
                self.connection.execute(sql)
                self.execute("INSERT INTO internal.migrations VALUES (?, now())", number)
