"""What the store has for a search to work on."""

from collections.abc import Iterator
from functools import cache, partial

import polars as pl

from recallwatch.causes.answer import Searched
from recallwatch.causes.cells import cell_rows, confusion_rows
from recallwatch.causes.drawing import COLUMN
from recallwatch.causes.question import Metric, Question
from recallwatch.sql import literal
from recallwatch.store import tallies
from recallwatch.store.connection import Store


def segments_on(store: Store, question: Question) -> list[str]:
    """Those that have more than one slice on the question's days."""
    query = (
        f"SELECT segment FROM internal.confusion WHERE monitor = ? AND {tallies.on_days(question.days)} "
        "AND segment IS NOT NULL GROUP BY segment HAVING count(DISTINCT [segment_value]) > 1 ORDER BY segment"
    )
    return [segment for (segment,) in store.rows(query, question.monitor.name)]


def sources(store: Store, question: Question, drawn: pl.DataFrame | None) -> Iterator[Searched]:
    """The drawn rows, if there are any with columns, and then the tallies of each segment."""
    if drawn is not None and any(name.startswith(COLUMN) for name in drawn.columns):
        yield Searched(lambda _: drawn, lambda: drawn)
    name, days = question.monitor.name, tallies.on_days(question.days)

    def read(tally: str, segment: str | None) -> pl.DataFrame:
        if tally == "arrivals":  # whose slices are not stored apart
            return arrivals()
        return tallies.read(
            store, tally, name, f"{days} AND segment {f'= {literal(segment)}' if segment else 'IS NULL'}"
        )

    @cache
    def arrivals() -> pl.DataFrame:
        return tallies.read(store, "arrivals", name, days)

    def rows(segment: str | None, metric: Metric) -> pl.DataFrame:
        return cell_rows(read("bins" if metric == "coverage" else "arrivals", segment), segment, metric, question)

    def confusions(segment: str | None) -> pl.DataFrame:
        return confusion_rows(read("confusion", segment), segment, question)

    for segment in list[str | None](segments_on(store, question)) or [None]:
        yield Searched(partial(rows, segment), partial(confusions, segment))
