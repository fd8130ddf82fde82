"""Working on a Dask cluster. Workers read shared files and hand back what they make: only the caller writes the store.

With a monitor for each worker thread, whole monitors go to the workers. With fewer, batches of their days do.
"""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from contextvars import Context, copy_context
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from recallwatch.config import Config, Monitor
from recallwatch.errors import InputError, RecallwatchError
from recallwatch.flows.fleet import Assignment, UpdateMonitor
from recallwatch.flows.monitoring import update_monitor
from recallwatch.flows.progress import Steps
from recallwatch.quality.library import loading_in_background
from recallwatch.sources.feed import Feed, Folded, Job
from recallwatch.sources.workspace import open_workspace
from recallwatch.store.connection import Store
from recallwatch.store.monitors import Changes, changes_since, copy_monitor, take_monitors
from recallwatch.tasks.request import MonitorRun
from recallwatch.threads import ahead

_CONNECT_SECONDS = 10
_WORKER_WAIT_SECONDS = 120


@task(cache_policy=NO_CACHE, persist_result=False)
def on_worker(work: Callable[[], Any]) -> Any:
    """The work comes as a call because Prefect and Dask both take apart and rebuild any data that they are given."""
    return work()


@contextmanager
def on_dask(address: str, config: Config) -> Iterator[UpdateMonitor]:
    try:
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise InputError("--dask needs the `dask` extra. In a checkout: pip install '.[dask]'") from None
    with ExitStack() as stack:
        try:
            runner = stack.enter_context(DaskTaskRunner(address=address, client_kwargs={"timeout": _CONNECT_SECONDS}))
            runner.client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
        except (OSError, ValueError) as error:
            raise RecallwatchError(
                f"No Dask scheduler with a worker answers at {address}. Start one, or leave out --dask. {error}"
            ) from None
        cluster = _Cluster(runner, copy_context())
        if len(config.monitors) >= max(cluster.n_threads, 2):
            yield cluster.update_monitor
        else:
            yield partial(update_monitor, fold_jobs=cluster.fold_jobs)


@dataclass(frozen=True)
class _Cluster:
    runner: Any
    flow_run: Context  # from within a task, Prefect would send that task's arguments along, the store included

    @property
    def n_threads(self) -> int:
        return sum(self.runner.client.nthreads().values())

    def fold_jobs(self, feed: Feed, jobs: Sequence[Job]) -> Iterator[Folded]:
        memory = feed.binding.workspace.memory
        started = (self._start("sum", partial(_open_and_fold, job, feed.monitor, memory)) for job in jobs)
        for future in ahead(started, 2 * self.n_threads):
            yield future.result()

    def update_monitor(self, store: Store, assignment: Assignment, steps: Steps) -> None:
        """The worker is given the monitor's rows as a store of their own, and the days that it changes are taken in."""
        run = assignment.run
        with TemporaryDirectory(dir=assignment.scratch, ignore_cleanup_errors=True) as folder:
            given = Path(folder, "given.duckdb")
            copy_monitor(store, run.monitor, given)
            sent = replace(assignment, config=assignment.config.without_outlets(), scratch=Path(folder))
            with steps.elsewhere():
                done: _Done = self._start("monitor on Dask", partial(_update_copy, given, sent)).result()
            take_monitors(store, [run.monitor], done.store, done.changes)
        vars(run).update(vars(done.run))
        if done.error:
            raise done.error

    def _start(self, name: str, work: Callable[[], Any]) -> Any:
        return self.flow_run.copy().run(self.runner.submit, on_worker.with_options(name=name), {"work": work})


@dataclass(frozen=True)
class _Done:
    store: Path
    changes: Changes | None  # None for all of it
    run: MonitorRun
    error: Exception | None


def _update_copy(given: Path, assignment: Assignment) -> _Done:
    """Each try has a copy of its own, since Dask starts again when it loses a worker."""
    _refuse_unless_seen(given)
    copy, error = Path(shutil.copy(given, mkdtemp(dir=assignment.scratch))), None
    with closing(Store(copy, read_only=False)) as store, loading_in_background(is_needed=True):
        store.limit_memory(assignment.config.store_memory)
        try:
            update_monitor(store, assignment, Steps(assignment.run.monitor))
        except Exception as raised:  # what it has done so far counts, as it does in the caller's own process
            error = raised
        changes = changes_since(store, given) if assignment.request.command == "run" else None
    return _Done(copy, changes, assignment.run, error)


def _open_and_fold(job: Job, monitor: Monitor, memory: int) -> Folded:
    if isinstance(job.batch.rows, Path):
        _refuse_unless_seen(job.batch.rows)
    with open_workspace(monitor.database, memory, monitor.timezone) as workspace:
        return job.fold(workspace.connection)


def _refuse_unless_seen(file: Path) -> None:
    if not file.exists():
        raise RecallwatchError(f"A Dask worker cannot see {file}. Put the store on a disk that they share.")
