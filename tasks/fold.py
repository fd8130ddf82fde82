"""Pulling batches of days and folding them into tallies."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import duckdb

from recallwatch.sources.feed import Feed, Folded, Job
from recallwatch.sources.tables import cursor_of
from recallwatch.tasks.step import step
from recallwatch.threads import in_threads


@step(retries=2)
def fold(job: Job, connection: duckdb.DuckDBPyConnection, catalog: str) -> Folded:
    with closing(cursor_of(connection, catalog)) as cursor:
        return job.fold(cursor)


def fold_here(feed: Feed, jobs: Sequence[Job]) -> Iterator[Folded]:
    catalog = feed.connection.sql("SELECT current_database()").fetchall()[0][0]
    return in_threads(lambda job: fold(job, feed.connection, catalog), jobs)
