"""Folding batches on a Dask cluster. Workers read shared files and return tallies; only the caller writes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from prefect import task
from prefect.cache_policies import NO_CACHE

from recallwatch.config import Monitor
from recallwatch.errors import InputError, RecallwatchError
from recallwatch.flows.reading import FoldJobs
from recallwatch.sources.feed import Feed, Folded, Job
from recallwatch.sources.workspace import open_workspace
from recallwatch.threads import ahead

_CONNECT_SECONDS = 10
_WORKER_WAIT_SECONDS = 120


@task(name="sum", cache_policy=NO_CACHE, persist_result=False)
def fold_on_worker(work: Callable[[], Folded]) -> Folded:
    """The work comes as a call because Prefect and Dask both take apart and rebuild any data that they are given."""
    return work()


def _open_and_fold(job: Job, monitor: Monitor, memory: int) -> Folded:
    if isinstance(job.batch.rows, Path) and not job.batch.rows.exists():
        raise RecallwatchError(f"A Dask worker cannot see {job.batch.rows}. Put the store on a disk that they share.")
    with open_workspace(monitor.database, memory, monitor.timezone) as workspace:
        return job.fold(workspace.connection)


@contextmanager
def folding_on_dask(address: str, memory: int) -> Iterator[FoldJobs]:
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

        def fold_on_cluster(feed: Feed, jobs: Sequence[Job]) -> Iterator[Folded]:
            calls = (partial(_open_and_fold, job, feed.monitor, memory) for job in jobs)
            started = (runner.submit(fold_on_worker, {"work": call}) for call in calls)
            for future in ahead(started, 2 * sum(runner.client.nthreads().values())):
                yield future.result()

        yield fold_on_cluster
