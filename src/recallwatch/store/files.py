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
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from recallwatch.errors import InputError, RecallwatchError
from recallwatch.store.connection import Store
from recallwatch.store.monitors import delete_monitors, take_monitors, underway
from recallwatch.store.spare import copy_over_spare, keep_as_spare

log = logging.getLogger(__name__)

LOCK_WAIT_SECONDS = 600.0


class StoreBusy(RecallwatchError):
    """Another process is the writer."""


@contextmanager
def read_store(path: Path) -> Iterator[Store]:
    """The store as last published, in the current format. Works during a run, and changes nothing."""
    if not path.exists():
        raise InputError(f"There is no store at {path} yet. Run `recallwatch backfill` or `recallwatch run` first.")
    if not _log_of(path).exists():
        with closing(_open_published(path)) as store:
            if not store.missing_migrations():
                yield store
                return
    with _private_copy(path) as store:
        yield store


@contextmanager
def _private_copy(path: Path) -> Iterator[Store]:
    """For a store that the next run has yet to bring up to date, or that has another program's log beside it."""
    _refuse_if_open_for_writing(path)
    with TemporaryDirectory(prefix="recallwatch-") as folder:
        copy = Path(folder) / path.name
        try:
            shutil.copyfile(path, copy)
            with closing(Store(copy, read_only=False)) as store:
                store.migrate()
        except (OSError, duckdb.Error) as error:
            raise RecallwatchError(
                f"Cannot prepare a copy of {path} to read: {error}. Run `recallwatch run` once, which makes the copy "
                "needless, or set TMPDIR to a folder with room for it."
            ) from None
        with closing(Store(copy, read_only=True)) as store:
            yield store


def _open_published(path: Path) -> Store:
    try:
        return Store(path, read_only=True)
    except duckdb.ResourceInUseException:
        raise RecallwatchError(f"This program has {path} open for writing. Open it read-only, or close it.") from None
    except duckdb.Error as error:
        _refuse_if_open_for_writing(path)
        raise InputError(f"Cannot open {path} as a store. Choose another file, or restore this one. {error}") from None


def _refuse_if_open_for_writing(path: Path) -> None:
    """A DuckDB that may write holds a POSIX lock on the file."""
    with suppress(PermissionError, IsADirectoryError), path.open("rb") as file:  # opening it as a store names those
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RecallwatchError(
                f"Another program has the store {path} open for writing. Have it open the store read-only."
            ) from None


def _log_of(path: Path) -> Path:
    """DuckDB's write-ahead log, which it replays onto whatever file has that name. A published store has none."""
    resolved = path.resolve()
    return resolved.with_name(f"{resolved.name}.wal")


def work_folder(store: Path) -> Path:
    resolved = store.resolve()
    return resolved.with_name(f"{resolved.name}.work")


class Writer:
    """The right to change the store, held by one process at a time."""

    def __init__(self, path: Path) -> None:
        self.path, self.folder = path, work_folder(path)
        self._spare = self.folder / "spare"
        self._draft: Store | None = None

    @contextmanager
    def draft(self) -> Iterator[Store]:
        """A private copy to change, published if the block ends without an error. An inner block joins the outer."""
        if self._draft:
            yield self._draft
            return
        self._set_log_aside()
        draft = self._draft_path(self.path).resolve()
        with closing(self._open_draft(draft)) as store:
            store.migrate()
            self._draft = store
            try:
                yield store
            finally:
                self._draft = None
            if underway(store):  # a killed run left them half done, and this writer was about other things
                with self.early_edition(store):
                    return
            store.execute("CHECKPOINT store")
            finished = self._compacted(store) if store.is_bloated() else draft
        self._publish(finished)
        draft.unlink(missing_ok=True)

    @contextmanager
    def early_edition(self, draft: Store) -> Iterator[Store]:
        """A copy of the open draft, published after the block. Monitors that are underway are as last published."""
        copy = self.folder / "draft-early"
        _log_of(copy).unlink(missing_ok=True)
        with draft.committing:
            copy_over_spare(draft.path, self._spare, copy)
            with suppress(FileNotFoundError):
                shutil.copyfile(_log_of(draft.path), _log_of(copy))
        with closing(Store(copy, read_only=False)) as store:
            store.limit_memory(draft.memory)
            if (half_done := underway(store)) and self.path.exists():
                with read_store(self.path) as published:
                    take_monitors(store, half_done, published.path)
            elif half_done:
                delete_monitors(store, half_done)
            yield store
            store.execute("CHECKPOINT store")
        with suppress(OSError):  # with no link, a kill from here on only makes the next run repeat some work
            self._draft_path(copy).symlink_to(draft.path.name)
        self._publish(copy)

    def _publish(self, finished: Path) -> None:
        self._set_log_aside()
        keep_as_spare(self.path, self._spare)
        replace_durably(finished, self.path)

    def _set_log_aside(self) -> None:
        """Another program that wrote to the store may have left a log, which would corrupt the next file."""
        if self.path.exists():
            _refuse_if_open_for_writing(self.path)
        if (stale := _log_of(self.path)).exists():
            moved = stale.replace(self.folder / "set-aside.wal")
            log.warning("Another program left unfinished changes in %s. They were moved to %s, unused.", stale, moved)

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

    def _draft_path(self, published: Path) -> Path:
        """Named after the published file that it continues, so that replacing or deleting the store disowns it."""
        base = "new"
        if published.exists():
            found = published.stat()
            base = f"{found.st_size}-{found.st_mtime_ns}"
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
            copy_over_spare(self.path, self._spare, copy)
            replace_durably(copy, draft)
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


def replace_durably(source: Path, target: Path) -> None:
    _sync(source)
    source.replace(target)
    _sync(target.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
