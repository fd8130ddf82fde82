"""Many small Parquet files, read through a few copies. Opening thousands for each query costs more than their rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb

from recallwatch.files.bundles import Bundles
from recallwatch.files.copies import Copies
from recallwatch.files.folders import Listing, listing_of
from recallwatch.files.parquet import ParquetFiles, write_parquet
from recallwatch.sql import identifier
from recallwatch.zones import eras

_SMALL_BYTES = 8 * 10**6  # larger files are as quick to read where they are


def are_small(listing: Listing) -> bool:
    sizes = [stamp.size for stamp in listing.stamps.values()]
    return len(sizes) > 1 and sum(sizes) < _SMALL_BYTES * len(sizes)


class ParquetCopies:
    """Only files of the same types share a copy, so the copies combine just as the files would."""

    converts_times = False  # in the last relation, for every row that is read

    def __init__(self, connection: duckdb.DuckDBPyConnection, listing: Listing, copies: Copies) -> None:
        self._connection, self._listing = connection, listing
        self._bundles = Bundles(connection, listing, copies)
        self._kinds = {file: tuple(self._bundles.about(file, self._types_in).items()) for file in listing.files}
        spellings, self.types = dict[str, str](), dict[str, str]()
        for kind in dict.fromkeys(self._kinds.values()):
            for name, sql_type in kind:
                column = spellings.setdefault(name.lower(), name)
                self.types[column] = sql_type if self.types.get(column, sql_type) == sql_type else "MIXED"
        self.columns = list(self.types)

    def _types_in(self, file: Path) -> dict[str, str]:
        alone = ParquetFiles(self._connection, self._listing.only([file]))
        return {name: alone.types.get(name, "") for name in alone.columns}

    def relation(self, roles: Mapping[str, str | None], timezone: str) -> str:
        """SQL to put after FROM, with the columns of `roles`. Only those are copied."""
        if not any(roles.values()) and len(roles) in (0, len(self.columns)):  # a look at the first rows
            return ParquetFiles(self._connection, self._listing).relation(roles, timezone)
        copier = _Columns(self._connection, self._listing, sorted(roles), timezone)
        files = ParquetFiles(self._connection, listing_of(self._bundles.copies_of(self._kinds, copier)))
        relation = files.relation(copier.among(files, roles), timezone)
        self.converts_times = files.converts_times
        return relation


@dataclass(frozen=True)
class _Columns:
    connection: duckdb.DuckDBPyConnection
    listing: Listing
    names: list[str]
    timezone: str

    @property
    def settings(self) -> object:
        return self.names, eras(self.timezone)

    @staticmethod
    def among(files: ParquetFiles, roles: Mapping[str, str | None]) -> dict[str, str | None]:
        """As these files spell them."""
        by_lower = {name.lower(): role for name, role in roles.items()}
        return {name: by_lower[name.lower()] for name in files.columns if name.lower() in by_lower}

    def read(self, files: Sequence[Path], start: Path) -> list[Path]:
        write_parquet(self.connection, self._query(self.listing.only(files)), start)
        return [start]

    def together(self, pieces: Sequence[Path]) -> str:
        return self._query(listing_of(pieces))

    def can_use(self, columns: Sequence[str]) -> bool:
        return True

    def _query(self, listing: Listing) -> str:
        files = ParquetFiles(self.connection, listing)
        columns = self.among(files, dict.fromkeys(self.names))
        listed = ", ".join(map(identifier, columns)) or "true AS has_none_of_the_columns"  # its rows still count
        return f"SELECT {listed} FROM {files.relation(columns, self.timezone)}"
