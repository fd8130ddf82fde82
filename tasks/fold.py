"""Pulling batches of days and folding them into tallies."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import duckdb

from recallwatch.sources.feed import Feed, Folded, Job
from recallwatch.sources.workspace import cursor_of
from recallwatch.tasks.step import step
from recallwatch.threads import THREADS, in_threads


@step(retries=2, name="sum")
def fold(job: Job, connection: duckdb.DuckDBPyConnection, catalog: str) -> Folded:
    with closing(cursor_of(connection, catalog)) as cursor:
        return job.fold(cursor)


def fold_here(feed: Feed, jobs: Sequence[Job]) -> Iterator[Folded]:
    catalog, cores = feed.connection.sql("SELECT current_database(), current_setting('threads')").fetchall()[0]
    if len(jobs) >= THREADS:  # the threads that ask take part in their queries, so DuckDB needs fewer of its own
        feed.connection.execute(f"SET GLOBAL external_threads = {min(THREADS, cores)}")
    return in_threads(lambda job: fold(job, feed.connection, catalog), jobs)
