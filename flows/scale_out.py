"""Working on a Dask cluster. Workers read shared files and hand back what they make: only the caller writes the store.

With a monitor for each worker thread, whole monitors go to the workers. With fewer, batches of their days do.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import Context, copy_context
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from recallwatch.config import Config, Monitor
from recallwatch.errors import InputError, RecallwatchError
from recallwatch.flows.elsewhere import Done, Work, refuse_unless_seen, update_elsewhere
from recallwatch.flows.fleet import Assignment, UpdateMonitor
from recallwatch.flows.monitoring import update_monitor
from recallwatch.flows.progress import Steps
from recallwatch.sources.feed import Feed, Folded, Job
from recallwatch.sources.workspace import open_workspace
from recallwatch.store.connection import Store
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
        def carry_out(work: Work) -> Done:
            with steps.elsewhere():
                done: Done = self._start("monitor on Dask", work).result()
                return done

        update_elsewhere(store, assignment, carry_out)

    def _start(self, name: str, work: Callable[[], Any]) -> Any:
        return self.flow_run.copy().run(self.runner.submit, on_worker.with_options(name=name), {"work": work})


def _open_and_fold(job: Job, monitor: Monitor, memory: int) -> Folded:
    if isinstance(job.batch.rows, Path):
        refuse_unless_seen(job.batch.rows)
    with open_workspace(monitor.database, memory, monitor.timezone) as workspace:
        return job.fold(workspace.connection)
