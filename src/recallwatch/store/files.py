"""Opening the store so that readers and the one writer never block each other.

The file at the store's path is never changed in place. The writer works on a draft beside it and publishes that by
atomic replace. A draft left by a crash is picked up by the next writer, so committed work is not repeated.
"""

import fcntl
import logging
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb

from recallwatch.errors import InputError, RecallwatchError
from recallwatch.store.connection import Store

log = logging.getLogger(__name__)

LOCK_WAIT_SECONDS = 600.0


class StoreBusy(RecallwatchError):
    """Another process is the writer."""


@contextmanager
def read_store(path: Path) -> Iterator[Store]:
    """The store as last published. Works during a run."""
    if not path.exists():
        raise InputError(f"There is no store at {path} yet. Run `recallwatch backfill` or `recallwatch run` first.")
    with closing(_open_published(path)) as store:
        if store.missing_migrations():
            raise InputError(f"{path} has an older store format. Run `recallwatch run` once to upgrade it.")
        yield store


def _open_published(path: Path) -> Store:
    try:
        return Store(path, read_only=True)
    except duckdb.Error as error:
        if "Conflicting lock" in str(error):
            raise RecallwatchError(
                f"Another program has the store open for writing. Have it open the store read-only. {error}"
            ) from None
        raise InputError(f"Cannot open {path} as a store. Choose another file, or restore this one. {error}") from None


class Writer:
    """The right to change the store, held by one process at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.folder = path.with_name(path.name + ".work")

    @contextmanager
    def draft(self) -> Iterator[Store]:
        """A private copy to change, published if the block ends without an error."""
        draft = self._draft_path()
        with closing(self._open_draft(draft)) as store:
            store.migrate()
            yield store
            store.execute("CHECKPOINT store")
            finished = self._compacted(store) if store.is_bloated() else draft
        _replace_durably(finished, self.path)
        draft.unlink(missing_ok=True)

    def _compacted(self, store: Store) -> Path:
        """A copy without the replaced rows, or the draft itself if the disk has no room for one."""
        if shutil.disk_usage(self.folder).free < 2 * store.path.stat().st_size:
            return store.path
        copy = self.folder / "draft-compacted"
        for leftover in self.folder.glob(f"{copy.name}*"):
            leftover.unlink()
        store.copy_to(copy)
        shutil.copymode(store.path, copy)
        return copy

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder for spilled rows, emptied before and after use so that a crash leaks nothing for long."""
        folder = self.folder / "scratch"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _draft_path(self) -> Path:
        """Named after the published file that it continues, so that replacing or deleting the store disowns it."""
        base = "new"
        if self.path.exists():
            published = self.path.stat()
            base = f"{published.st_size}-{published.st_mtime_ns}"
        return self.folder / f"draft-{base}.duckdb"

    def _open_draft(self, draft: Path) -> Store:
        if draft.exists():
            try:
                return Store(draft, read_only=False)
            except duckdb.Error:
                log.warning("The unfinished work of an earlier run is unreadable; starting from the published store")
        for leftover in self.folder.glob("draft-*"):
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
        if self.path.exists():
            with closing(_open_published(self.path)) as published:
                published.missing_migrations()
            copy = self.folder / "draft-copying"
            shutil.copyfile(self.path, copy)
            shutil.copymode(self.path, copy)
            _replace_durably(copy, draft)
        return Store(draft, read_only=False)


@contextmanager
def write_store(path: Path, wait_seconds: float = LOCK_WAIT_SECONDS) -> Iterator[Writer]:
    """Become the store's one writer. The operating system releases the lock if the process dies."""
    writer = Writer(path.resolve())
    try:
        writer.folder.mkdir(parents=True, exist_ok=True)
        lock = (writer.folder / "lock").open("a+")
    except OSError as error:
        raise InputError(f"Cannot write beside {path}: {error.strerror}. Put the store in a writable folder.") from None
    with lock:
        deadline, announced = time.monotonic() + wait_seconds, False
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                lock.seek(0)
                holder = f"Another recallwatch (PID {lock.read() or 'unknown'}) is writing {path}"
                if time.monotonic() >= deadline:
                    raise StoreBusy(f"{holder}. Try again when it has finished.") from None
                if not announced:
                    log.warning("%s; waiting for it", holder)
                announced = True
                time.sleep(0.1)
        lock.truncate(0)
        lock.write(str(os.getpid()))
        lock.flush()
        yield writer


def _replace_durably(source: Path, target: Path) -> None:
    _sync(source)
    source.replace(target)
    _sync(target.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
