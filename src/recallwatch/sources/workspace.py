"""Where sources are read: a DuckDB connection, a folder for what spills, and one budget of memory."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import duckdb
import polars as pl

from recallwatch.config import Config, Monitor
from recallwatch.connectors.databases import Database
from recallwatch.connectors.drivers import open_database
from recallwatch.connectors.lakes import Lake
from recallwatch.engine import connect
from recallwatch.errors import InputError, NeedsMoreMemory
from recallwatch.files.copies import Copies, kept_copies
from recallwatch.files.stamps import stamps_of
from recallwatch.sources.locks import attach_when_free
from recallwatch.sources.watch import Watch
from recallwatch.sql import identifier, literal

if TYPE_CHECKING:
    from recallwatch.sources.survey import Survey

# DuckDB's share of the memory. The rest is for the batches being folded, the store and the libraries themselves.
_SHARE_BESIDE_BATCHES = 0.2
_SHARE_WITH_NO_BATCHES = 0.55
_SCAN_BYTES, _SCAN_BYTES_PER_COLUMN_AND_THREAD = 64 * 10**6, 4 * 10**6
FIRST_ROWS = 1000  # from which the shape of nested values is taken
_RESERVED_CATALOGS = {"main", "memory", "system", "temp"}


@dataclass
class Workspace:
    connection: duckdb.DuckDBPyConnection
    database: Path | None
    scratch: Path
    memory: int
    timezone: str
    # For messages: the command-line option that stands for each setting, where there is no configuration file.
    options: Mapping[str, str] = field(default_factory=dict)
    # Whether every source that could change is read once, into a copy. That is slower, and needs no luck.
    copying: bool = False
    watch: Watch = field(default_factory=Watch)
    connection_env: str | None = None  # names the address of a database that takes the place of `database`
    folder: Path | None = None
    kept: Path | None = None  # the copies that the last run kept
    surveys: dict[str, "Survey"] = field(default_factory=dict)  # this run's of the monitor, by the state of its sources
    lakes: dict[Path, Lake] = field(default_factory=dict)  # so that both sides see the same version of one
    _remote: Database | None = None
    _n_samples: int = 0
    _copies: dict[str, str] = field(default_factory=dict)
    _usual_share: float = _SHARE_BESIDE_BATCHES

    def setting(self, key: str) -> str:
        """A setting such as `labels.label`, as the user would give it."""
        return self.options.get(key, key)

    def row(self, sql: str) -> tuple[Any, ...]:
        return self.connection.sql(sql).fetchall()[0]

    def frame(self, sql: str) -> pl.DataFrame:
        rows: pl.DataFrame = self.connection.sql(sql).pl()
        return rows

    @property
    def remote(self) -> Database:
        assert self.connection_env
        self._remote = self._remote or open_database(
            self.connection_env, self.setting("connection_env"), read_only=True
        )
        return self._remote

    @cached_property
    def copies(self) -> Copies:
        return Copies(self.scratch / "copies", self.kept)

    def close(self) -> None:
        if self._remote:
            self._remote.close()

    def sample_of(self, rows: str, column: str | None = None, filled: str = "true") -> str:
        """The name of a table with the first rows in which the SQL `filled` is not null, of one column or all."""
        self._n_samples += 1
        name, columns = f"memory.main.sample_{self._n_samples}", identifier(column) if column else "*"
        query = f"SELECT {columns} FROM {rows} WHERE {filled} IS NOT NULL LIMIT {FIRST_ROWS}"
        self.connection.execute(f"CREATE TABLE {name} AS {query}").fetchall()
        return name

    def confirm_unchanged(self) -> None:
        """Raises SourcesChanged unless all that has been read so far was of the same rows."""
        if not self.copying:
            self.watch.confirm_unchanged()

    def copy_of(self, query: str) -> str:
        """The name of a table that holds the query's rows, in order. What does not fit in memory goes to disk."""
        if query not in self._copies:
            name = f"memory.main.copy_{len(self._copies)}"
            self.connection.execute(f"CREATE TABLE {name} AS {query}").fetchall()
            self._copies[query] = name
        return self._copies[query]

    @property
    def is_private(self) -> bool:
        """Whether another process could not be trusted to find the same rows with the same SQL."""
        return self.copying or bool(self._copies)

    def leave_room_for_scans(self, n_columns: int) -> None:
        """DuckDB fills all that it is allowed with blocks that were read once, though scanning a table takes little."""
        (threads,) = self.row("SELECT current_setting('threads')")
        needed = _SCAN_BYTES + _SCAN_BYTES_PER_COLUMN_AND_THREAD * threads * n_columns
        self._usual_share = min(needed / self.memory, _SHARE_BESIDE_BATCHES)
        self._allow(self._usual_share)

    def leave_room_for_joins(self) -> None:
        """For batches that each need a join of their own."""
        self._allow(_SHARE_BESIDE_BATCHES)

    def leave_no_room_for_batches(self) -> None:
        """For work that folds none."""
        self._usual_share = _SHARE_WITH_NO_BATCHES
        self._allow(self._usual_share)

    @contextmanager
    def joining_everything(self) -> Iterator[None]:
        """Lends DuckDB the memory of the batches, while there are none."""
        self.connection.execute("SET GLOBAL preserve_insertion_order = false")
        self._allow(_SHARE_WITH_NO_BATCHES)
        yield
        self.connection.execute("SET GLOBAL preserve_insertion_order = true")
        self._allow(self._usual_share)

    @contextmanager
    def on_every_core(self) -> Iterator[None]:
        """For a query that runs alone, while DuckDB counts on the threads that fold batches to do its work."""
        (usual,) = self.row("SELECT current_setting('external_threads')")
        self.connection.execute("SET GLOBAL external_threads = 1")
        yield
        self.connection.execute(f"SET GLOBAL external_threads = {usual}")

    def _allow(self, share: float) -> None:
        self.connection.execute(f"SET GLOBAL memory_limit = '{share * self.memory:.0f}B'")


@contextmanager
def open_workspace(
    database: Path | None,
    memory: int,
    timezone: str = "UTC",
    *,
    scratch_in: Path | None = None,
    options: Mapping[str, str] | None = None,
    copying: bool = False,
    connection_env: str | None = None,
    folder: Path | None = None,
) -> Iterator[Workspace]:
    """Sees `database` read-only. Errors that the sources' rows cause inside the block become clear ones.

    A query's relative files are beside the database or, where there is none, in `folder`.
    """
    with (
        TemporaryDirectory(prefix="recallwatch-", dir=scratch_in) as scratch,
        closing(connect(int(memory * _SHARE_BESIDE_BATCHES))) as connection,
    ):
        connection.execute(f"SET GLOBAL temp_directory = {literal(Path(scratch, 'spill'))}")
        connection.execute("SET GLOBAL parquet_metadata_cache = true")  # or each batch would read every file's footer
        workspace = Workspace(connection, database, Path(scratch), memory, timezone, options or {}, copying)
        workspace.connection_env, workspace.folder = connection_env, database.absolute().parent if database else folder
        if database:
            _attach(connection, database)
            # Our lock keeps writers out, but another file can be moved into its place, which a Dask worker would open.
            workspace.watch.add_files(stamps_of([database]))
        try:
            with closing(workspace), _blaming_changes(workspace.watch):
                yield workspace
        except duckdb.OutOfMemoryException as error:
            raise NeedsMoreMemory(
                f"Reading the sources needs more memory or scratch space. Raise `memory`, or free some disk beside "
                f"the store. {first_line(error)}"
            ) from None
        except (duckdb.ConversionException, duckdb.InvalidInputException, duckdb.OutOfRangeException) as error:
            raise InputError(f"A source holds rows that cannot be read. Correct them. {first_line(error)}") from None


@contextmanager
def workspace_of(
    config: Config, monitor: Monitor, memory: int, *, scratch_in: Path | None = None, copying: bool = False
) -> Iterator[Workspace]:
    """For a monitor's sources. It starts from the copies that the last run kept."""
    with open_workspace(
        monitor.database,
        memory,
        monitor.timezone,
        scratch_in=scratch_in,
        copying=copying,
        connection_env=monitor.connection_env,
        folder=config.path and config.path.parent,
    ) as workspace:
        workspace.kept = kept_copies(config.store, monitor.name)
        yield workspace


@contextmanager
def _blaming_changes(watch: Watch) -> Iterator[None]:
    """A file that is half written, or rows that the survey did not see, can cause an error of any kind."""
    try:
        yield
    except Exception:
        watch.confirm_unchanged()
        raise


def _attach(connection: duckdb.DuckDBPyConnection, path: Path) -> None:
    if not path.is_file():
        raise InputError(f"There is no database at {path}. Correct `database`; it is relative to the configuration.")
    # Views and queries may name the database, and by default DuckDB names it after its file.
    alias = path.name.lstrip(".").split(".")[0]
    if alias.lower() in _RESERVED_CATALOGS:
        alias += "_db"
    try:
        attach_when_free(connection, path, alias)
    except duckdb.Error as error:
        raise InputError(
            f"{path} cannot be opened as a DuckDB database. For a data file, use `file` instead. {first_line(error)}"
        ) from None
    connection.execute(f"USE {identifier(alias)}; SET GLOBAL file_search_path = {literal(path.parent)}")


def cursor_of(connection: duckdb.DuckDBPyConnection, catalog: str) -> duckdb.DuckDBPyConnection:
    """A connection for another thread."""
    cursor = connection.cursor()
    cursor.execute(f"USE {identifier(catalog)}; SET enable_progress_bar = false")
    return cursor


def first_line(error: duckdb.Error) -> str:
    return str(error).split("\n\n")[0].replace("\n", " ")
