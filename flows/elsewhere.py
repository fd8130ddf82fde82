"""Updating a monitor in another process, in a store with its rows alone. Only the caller writes the real store."""

import shutil
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from recallwatch.errors import RecallwatchError
from recallwatch.flows.fleet import Assignment
from recallwatch.flows.monitoring import update_monitor
from recallwatch.flows.progress import Steps
from recallwatch.quality.library import loading_in_background
from recallwatch.store.connection import Store
from recallwatch.store.monitors import Changes, changes_since, copy_monitor, take_monitors
from recallwatch.tasks.request import MonitorRun


@dataclass(frozen=True)
class Done:
    store: Path
    changes: Changes | None  # None for all of it
    run: MonitorRun
    error: Exception | None


Work = Callable[[], Done]


def update_elsewhere(store: Store, assignment: Assignment, carry_out: Callable[[Work], Done]) -> None:
    """`carry_out` has the other process do the work. The days that it changes are then taken in."""
    run = assignment.run
    with TemporaryDirectory(dir=assignment.scratch, ignore_cleanup_errors=True) as folder:
        given = Path(folder, "given.duckdb")
        copy_monitor(store, run.monitor, given)
        sent = replace(assignment, config=assignment.config.without_outlets(), scratch=Path(folder))
        done = carry_out(partial(_update_copy, given, sent))
        take_monitors(store, [run.monitor], done.store, done.changes)
    vars(run).update(vars(done.run))
    if done.error:
        raise done.error


def _update_copy(given: Path, assignment: Assignment) -> Done:
    """Each try has a copy of its own, since Dask starts again when it loses a worker."""
    refuse_unless_seen(given)
    copy, error = Path(shutil.copy(given, mkdtemp(dir=assignment.scratch))), None
    with closing(Store(copy, read_only=False)) as store, loading_in_background(is_needed=True):
        store.limit_memory(assignment.config.store_memory)
        try:
            update_monitor(store, assignment, Steps(assignment.run.monitor))
        except Exception as raised:  # what it has done so far counts, as it does in the caller's own process
            error = raised
        changes = changes_since(store, given) if assignment.request.command == "run" else None
    return Done(copy, changes, assignment.run, error)


def refuse_unless_seen(file: Path) -> None:
    if not file.exists():
        raise RecallwatchError(f"A Dask worker cannot see {file}. Put the store on a disk that they share.")
