"""Many files as a few Parquet copies, which later runs use for as long as the files stay the same.

A bundle is some neighbouring files. Its copy is named after their contents, so no copy can be taken for that of other
rows. Where a bundle ends turns only on each file's own name and size, so a new or changed file leaves the others alone.
"""

import hashlib
import os
import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import duckdb

from recallwatch.errors import SourcesChanged
from recallwatch.files.copies import Copies, digest
from recallwatch.files.folders import Listing, opened
from recallwatch.files.parquet import read_parquet, write_parquet
from recallwatch.files.stamps import first_changed, stamps_of

# On average. Each bundle slows every query a little, and a run writes anew each one that has changed.
BUNDLE_BYTES, BUNDLE_FILES = 32 * 10**6, 128


class Copier(Protocol):
    """How one format of file is copied."""

    @property
    def settings(self) -> object:
        """All that a copy's rows turn on, beside the files."""

    def read(self, files: Sequence[Path], start: Path) -> list[Path]:
        """Copies the files' rows, in order, to Parquet files whose paths begin with `start`."""

    def together(self, pieces: Sequence[Path]) -> str:
        """A query for all the rows of such files."""

    def can_use(self, columns: Sequence[str]) -> bool:
        """Of an earlier run's copy."""


class Bundles:
    def __init__(self, connection: duckdb.DuckDBPyConnection, listing: Listing, copies: Copies, format: object = None):
        """`format` has the settings of text files, which may grow while they are read."""
        self._connection, self._listing, self._copies = connection, listing, copies
        self._reading = digest(version("recallwatch"), duckdb.__version__, listing.context, format)
        self._may_grow = format is not None
        self._keys = {file: self._key_of(file) for file in listing.files}

    def _key_of(self, file: Path) -> str:
        """By content, so that a file which is touched, restored or downloaded again is still known."""
        stamp, name = self._listing.stamps[file], self._name_in_listing(file)
        if not self._copies.kept:  # nothing outlasts this reading
            return digest(file, stamp)
        key: str = self._copies.about_file(file, stamp, name, partial(self._hashed, file, name))
        return key

    def _name_in_listing(self, file: Path) -> str:
        return "/".join(self._listing.names_below_root(file))

    def _hashed(self, file: Path, name: str) -> str:
        with self._unchanged([file], name=None), opened(file) as stream:
            return digest(name, hashlib.file_digest(stream, "sha256").digest())

    def about(self, file: Path, find: Callable[[Path], Any]) -> Any:
        """What `find` says about a file, as JSON would give it back. It is asked once for the same content."""
        key = self._keys[file]

        def found() -> Any:
            with self._unchanged([file], key):
                return find(file)

        return self._copies.remembered(key, self._reading, found)

    def copies_of(self, kinds: Mapping[Path, Hashable], copier: Copier) -> list[Path]:
        """A copy of each bundle of these files. Only files of one kind share a bundle."""
        return [self._copy_of(files, copier) for files in self._bundled(kinds)]

    def _bundled(self, kinds: Mapping[Path, Hashable]) -> Iterator[list[Path]]:
        """The last file stays alone, since it is often today's, and still growing."""
        *earlier, last = kinds
        by_kind = defaultdict[Hashable, list[Path]](list)
        for file in earlier:
            by_kind[kinds[file]].append(file)
            chance = self._listing.stamps[file].size / BUNDLE_BYTES + 1 / BUNDLE_FILES
            if zlib.crc32(os.fsencode(self._name_in_listing(file))) < chance * 2**32:
                yield from by_kind.values()
                by_kind.clear()
        yield from by_kind.values()
        yield [last]

    def _name_of(self, files: Sequence[Path], copier: Copier) -> str:
        keys = [self._keys[file] for file in files]
        return f"{keys[0]}-{len(keys)}-{digest(keys, self._reading, copier.settings)}"

    def _copy_of(self, files: Sequence[Path], copier: Copier) -> Path:
        copy = self._copies.place(f"{self._name_of(files, copier)}.parquet")
        if copy.exists() or self._take_kept(files, copier, copy):
            return copy
        with TemporaryDirectory(dir=copy.parent) as folder, self._unchanged(files, copy.stem):
            pieces = list(self._pieces(files, copier, Path(folder)))
            if len(pieces) == 1:
                pieces[0].rename(copy)
            else:
                write_parquet(self._connection, copier.together(pieces), copy)
        return copy

    def _pieces(self, files: Sequence[Path], copier: Copier, folder: Path) -> Iterator[Path]:
        """Kept copies wherever they have some of the files' rows, and fresh ones between those."""
        position = first_unread = 0
        while position < len(files):
            kept = folder / f"kept-{position}.parquet"
            if n_kept := self._take_longest(files[position:], copier, kept):
                if first_unread < position:
                    yield from copier.read(files[first_unread:position], folder / f"read-{position}")
                yield kept
                first_unread = position + n_kept
            position += n_kept or 1
        if first_unread < position:
            yield from copier.read(files[first_unread:], folder / "read-last")

    def _take_longest(self, files: Sequence[Path], copier: Copier, target: Path) -> int:
        """Takes a kept copy of the first few files, and says of how many."""
        lengths = {int(name.split("-")[1]) for name in self._copies.kept_names(self._keys[files[0]])}
        fitting = sorted((n for n in lengths if n <= len(files)), reverse=True)
        return next((n for n in fitting if self._take_kept(files[:n], copier, target)), 0)

    def _take_kept(self, files: Sequence[Path], copier: Copier, target: Path) -> bool:
        name = f"{self._name_of(files, copier)}.parquet"
        return take_parquet(self._connection, self._copies, name, target, copier.can_use)

    @contextmanager
    def _unchanged(self, files: Sequence[Path], name: str | None) -> Iterator[None]:
        """A log may grow while it is read, unless that leaves a line half written. Nothing else may change.

        What was made of a grown one is not what its `name` says, so later runs do not get it.
        """
        before, has_failed = {file: self._listing.stamps[file] for file in files}, True
        try:
            yield
            has_failed = False
        finally:
            now = stamps_of(files)
            if file := first_changed(before, now, may_grow=self._may_grow and not has_failed):
                raise SourcesChanged(file) from None
            if name and now != before:
                self._copies.withhold(name)


def take_parquet(
    connection: duckdb.DuckDBPyConnection,
    copies: Copies,
    name: str,
    target: Path,
    can_use: Callable[[Sequence[str]], bool] = bool,
) -> bool:
    """Puts the last run's copy at `target`, unless it is of no use, or a crash has left it unfinished."""
    if not copies.take_kept(name, target):
        return False
    with suppress(duckdb.Error):
        if can_use(connection.sql(f"FROM {read_parquet([target], hive=False)}").columns):
            return True
    target.unlink()
    return False
