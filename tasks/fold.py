"""Pulling batches of days and folding them into tallies."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from typing import TypeVar

import duckdb

from recallwatch.sources.feed import Feed, Folded, Job
from recallwatch.sources.tables import cursor_of
from recallwatch.tasks.step import step

Started = TypeVar("Started")

# While one batch is in numpy, which uses one core, the other's join has the rest. Each batch in flight takes memory.
BATCHES_IN_FLIGHT = 2


@step(retries=2)
def fold(job: Job, connection: duckdb.DuckDBPyConnection, catalog: str) -> Folded:
    with closing(cursor_of(connection, catalog)) as cursor:
        return job.fold(cursor)


def fold_here(feed: Feed, jobs: Sequence[Job]) -> Iterator[Folded]:
    catalog = feed.connection.sql("SELECT current_database()").fetchall()[0][0]
    with ThreadPoolExecutor(BATCHES_IN_FLIGHT) as threads:
        started = (threads.submit(copy_context().run, fold, job, feed.connection, catalog) for job in jobs)
        yield from (future.result() for future in ahead(started, BATCHES_IN_FLIGHT))


def ahead(started: Iterable[Started], count: int) -> Iterator[Started]:
    """Yields in order, having started no more than `count` others, so that results cannot pile up."""
    waiting: deque[Started] = deque()
    for future in started:
        waiting.append(future)
        if len(waiting) > count:
            yield waiting.popleft()
    yield from waiting
