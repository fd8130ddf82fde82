"""An open store: frames in and out, and the format check."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import polars as pl

from recallwatch.engine import connect
from recallwatch.errors import InputError
from recallwatch.sql import identifier, literal, migrations
from recallwatch.store.state import StoredState

State = TypeVar("State", bound=StoredState)

# A checkpoint rewrites a table's last row group, and a row of `ranks` or `arrivals` takes kilobytes.
_WRITABLE = "STORAGE_VERSION 'v1.0.0', ROW_GROUP_SIZE 8192"
_CHECKPOINT_BYTES = 128 * 10**6
_SMALL_STORE_BYTES, _MOST_WASTED_SHARE = 32 * 10**6, 0.35


class Store:
    """Public views are in the main schema, and the tables behind them in `internal`."""

    def __init__(self, path: Path, *, read_only: bool) -> None:
        self.path = path
        self.connection = connect()
        options = "READ_ONLY" if read_only else _WRITABLE
        try:
            self.connection.execute(f"ATTACH {literal(path)} AS store (TYPE duckdb, {options}); USE store")
            # Spills go beside the draft and not into the working directory.
            self.connection.execute(f"SET temp_directory = {literal('' if read_only else f'{path}.tmp')}")
            self.connection.execute(f"SET checkpoint_threshold = '{_CHECKPOINT_BYTES}B'")
            # Trying these on every column takes a sixth of the writing, and tallies gain nothing by them.
            self.connection.execute("SET disabled_compression_methods = 'alprd,fsst'")
        except duckdb.Error:
            self.connection.close()
            raise

    def limit_memory(self, size: float) -> None:
        self.connection.execute(f"SET memory_limit = '{size:.0f}B'")

    def close(self) -> None:
        self.connection.close()

    def frame(self, sql: str, *parameters: object) -> pl.DataFrame:
        found: pl.DataFrame = self.connection.sql(sql, params=list(parameters)).pl()
        return found

    def rows(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql, list(parameters)).fetchall()

    def execute(self, sql: str, *parameters: object) -> None:
        self.rows(sql, *parameters)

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
        self.connection.begin()
        try:
            yield
        except BaseException:
            self.connection.rollback()
            raise
        self.connection.commit()

    def state(self, monitor: str, kind: type[State]) -> State | None:
        found = self.rows("SELECT value FROM internal.facts WHERE monitor = ? AND name = ?", monitor, kind.stored_as)
        return kind.model_validate_json(found[0][0]) if found else None

    def set_state(self, monitor: str, state: StoredState) -> None:
        self.forget_state(monitor, type(state))
        self.execute("INSERT INTO internal.facts VALUES (?, ?, ?)", monitor, state.stored_as, state.model_dump_json())

    def forget_state(self, monitor: str, kind: type[StoredState]) -> None:
        self.execute("DELETE FROM internal.facts WHERE monitor = ? AND name = ?", monitor, kind.stored_as)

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

    def copy_to(self, path: Path) -> None:
        self.connection.execute(f"ATTACH {literal(path)} AS target (TYPE duckdb, {_WRITABLE})")
        self.connection.execute("COPY FROM DATABASE store TO target; CHECKPOINT target; DETACH target")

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
