"""Tables that DuckDB reads by itself: those of a database file, queries, data files and frames."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import duckdb

from recallwatch.config.files import FileFormat
from recallwatch.config.places import in_full, spelled
from recallwatch.connectors.lakes import local_names, refuse_files_of_a_lake
from recallwatch.errors import InputError, listing
from recallwatch.files.folders import PATH_DATE, folders_above
from recallwatch.files.parquet import POSITION_COLUMNS, ParquetFiles
from recallwatch.files.relations import open_files
from recallwatch.files.roles import Role
from recallwatch.files.stamps import stamps_of
from recallwatch.files.typed_text import TypedText
from recallwatch.sources.frames import arrow_columns, as_frame
from recallwatch.sources.tables import Table, is_number, is_time
from recallwatch.sources.views import CatalogEntry, trace
from recallwatch.sources.workspace import Workspace, first_line


def _holds_one_value(sql_type: str) -> bool:
    return is_number(sql_type) or is_time(sql_type)


def _refuse_parts_of_a_lake(written: Path, pattern: Path, files: Sequence[Path]) -> None:
    """One file that is named in full is taken to be meant."""
    if list(files) != [pattern]:
        refuse_files_of_a_lake(written, folders_above(files), local_names)


class SqlTable(Table):
    """Rows that SQL selects from the workspace's database, and from any files that its views name."""

    def _open(self, relation: str) -> None:
        self.place = self.relation = relation
        if not self.is_stored:
            traced = trace(self.workspace, relation)
            for pattern in traced.patterns:
                files = [file for file in self.workspace.watch.add_pattern(pattern) if file.suffix == ".parquet"]
                _refuse_parts_of_a_lake(Path(pattern), Path(pattern), files)
            self.relation, self._is_watched = traced.relation, traced.is_complete
        self._original, self._can_change = self.relation, not self.is_stored
        self._own_types = self._describe()
        self.columns = list(self._own_types)

    def _may_nest(self, column: str) -> bool:
        return not _holds_one_value(self._own_types[column])

    def _rows(self, roles: Mapping[str, Role | None]) -> str:
        return self._original


class DatabaseTable(SqlTable):
    """A table or view of the workspace's database."""

    def __init__(self, workspace: Workspace, format: FileFormat, entry: CatalogEntry) -> None:
        super().__init__(workspace, format)
        self.title, self.is_stored = f"Table {entry.name!r}", not entry.is_view
        if self.is_stored:
            self.stamps = stamps_of([Path(f"{workspace.database}{ending}") for ending in ("", ".wal")])
        self._open(entry.sql)

    @property
    def _position_columns(self) -> Sequence[str]:
        return ["rowid"] if self.is_stored and self._hides_no_column("rowid") else []

    @property
    def row_number(self) -> str | None:
        return "rowid" if self._position_columns else None


class QueryTable(SqlTable):
    is_stored = False

    def __init__(self, workspace: Workspace, format: FileFormat, query: str, side: str) -> None:
        super().__init__(workspace, format)
        self.title = f"The {side} query"
        try:
            kinds = [statement.type for statement in workspace.connection.extract_statements(query)]
        except duckdb.Error as error:
            raise InputError(f"{self.title} is not valid SQL. Correct {side}.query. {first_line(error)}") from None
        if kinds != [duckdb.StatementType.SELECT]:
            raise InputError(f"{self.title} is not a single SELECT. Sources are only read: rewrite {side}.query.")
        self._open(f"({query}\n)")  # the line break ends a comment


class FileTable(Table):
    """A data file, or those that a pattern matches."""

    def __init__(self, workspace: Workspace, format: FileFormat, path: Path, local: Path | None = None) -> None:
        """`local` is where the files have been copied to, if they are elsewhere."""
        super().__init__(workspace, format)
        self.title = f"File {spelled(path)}"
        self.path = in_full(path)
        self.place = self.path, format.sheet
        self._listing = files = workspace.watch.listing(local or self.path)
        self._files, self.stamps = open_files(workspace.connection, files, format, workspace.copies), files.stamps
        self.has_types = not isinstance(self._files, TypedText)
        if self.has_types:
            _refuse_parts_of_a_lake(path, files.path, files.files)
        if isinstance(self._files, ParquetFiles):  # the others are read only once in any case
            self._can_change = True
            workspace.watch.add_files(files.stamps)
        self.columns = self._files.columns

    def _rows(self, roles: Mapping[str, Role | None]) -> str:
        relation = self._files.relation(roles, self.workspace.timezone)
        self.has_plain_times &= not self._files.converts_times
        return relation

    def _rows_with(
        self, own: Mapping[str, Role | None], added: Mapping[str, str], roles: Mapping[str, Role | None]
    ) -> str:
        if isinstance(self._files, TypedText):  # so that each value is taken out and typed once
            return self._files.relation(roles, self.workspace.timezone, added)
        return super()._rows_with(own, added, roles)

    def _may_nest(self, column: str) -> bool:
        return isinstance(self._files, TypedText) or not _holds_one_value(self._files.types.get(column, ""))

    def _own(self, name: str) -> list[str]:
        """The date in the files' paths becomes a column only once it is asked for."""
        if not super()._own(name) and name == PATH_DATE and (dated := self._listing.with_dates()):
            self._files = open_files(self.workspace.connection, dated, self.format, self.workspace.copies)
            self.columns = self._files.columns
        return super()._own(name)

    @property
    def _position_columns(self) -> Sequence[str]:
        return POSITION_COLUMNS if self._hides_no_column(*POSITION_COLUMNS) else ()

    @property
    def row_number(self) -> str | None:
        if not self._position_columns:
            return None
        if isinstance(self._files, ParquetFiles):
            return "((file_index::BIGINT << 40) + file_row_number)"
        # Rows are counted through, so that the distance between two is the same however their files are bundled.
        sizes = dict(
            self.workspace.connection.sql(f"SELECT file_index, count(*) FROM {self.relation} GROUP BY 1").fetchall()
        )
        starts = [0, *accumulate(sizes.get(copy, 0) for copy in range(max(sizes, default=0)))]
        return f"(({starts}::BIGINT[])[file_index::BIGINT + 1] + file_row_number)"


class FrameTable(Table):
    """A frame in this process."""

    title = "The frame"

    def __init__(self, workspace: Workspace, format: FileFormat, data: Any) -> None:
        super().__init__(workspace, format)
        self.place = self._frame = as_frame(data)
        self.columns = self._frame.columns

    def _may_nest(self, column: str) -> bool:
        return column not in self._frame.of_numbers

    def _rows(self, roles: Mapping[str, Role | None]) -> str:
        folded = [column.lower() for column in roles]
        if alike := [column for column in roles if folded.count(column.lower()) > 1]:
            raise InputError(f"The columns {listing(alike)} differ only in letter case. Rename one of them.")
        name = f"frame_{id(self)}"
        self.workspace.connection.register(name, arrow_columns(self._frame, list(roles)))
        return name
