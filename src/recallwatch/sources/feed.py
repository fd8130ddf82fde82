"""What a run needs from a monitor's sources, and a classifier's way of providing it."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Protocol

import duckdb
import polars as pl

from recallwatch.config import VERSION_SEGMENT, Monitor
from recallwatch.quality.user_suite import UserSuite, load_suite
from recallwatch.sources.batches import Batch
from recallwatch.sources.clock import Horizon
from recallwatch.sources.ids import refuse_recurring_ids
from recallwatch.sources.model import Sources, joining_everything, reading
from recallwatch.sources.pull import Pull, find_slices
from recallwatch.sources.reader import Reader
from recallwatch.sources.survey import Survey, prediction_days_labelled_on, survey
from recallwatch.sources.tables import Table
from recallwatch.sources.values import class_values, code_sql, find_classes
from recallwatch.tallies.batch import FoldBatch, Layout, resolve
from recallwatch.tallies.classes import decision_codes
from recallwatch.tallies.ranks import Detail
from recallwatch.tallies.schema import NEGATIVE, Tallies

# What changes tallies. Where the rows are kept does not: the fingerprints see whether they are the same.
_TALLIED_SETTINGS: dict[str, bool | set[str]] = {
    "task": True,
    "timezone": True,
    "live_version": True,
    "predictions": {"id", "score_type", "confidence", "positive", "weight"},
    "labels": {"id", "missing", "match"},
}


@dataclass(frozen=True)
class Folded:
    tallies: Tallies
    suite_problems: Mapping[date, list[str]]


class Job(Protocol):
    """A batch that any process can fold."""

    @property
    def batch(self) -> Batch: ...

    def fold(self, connection: duckdb.DuckDBPyConnection) -> Folded: ...


class Feed(Protocol):
    monitor: Monitor
    horizon: Horizon
    connection: duckdb.DuckDBPyConnection
    survey: Survey
    timed: bool  # whether labels carry their own time
    settings: str  # differs whenever the same rows would give other tallies, the threshold aside
    learned: Mapping[str, str]  # handed back to the next run

    def days_labelled_on(self, label_days: Collection[date]) -> set[date]: ...

    def jobs(
        self, days: Collection[date], memory: int, fold: FoldBatch, detail: Detail = Detail.USUAL
    ) -> Sequence[Job]: ...

    def example_ids(self) -> tuple[str, str] | None:
        """A prediction's id and a label's, if there are any labels."""


@dataclass(frozen=True)
class ClassifierJob:
    batch: Batch
    reader: Reader
    fold_batch: FoldBatch
    detail: Detail
    suite_columns: Mapping[str, str]  # by the name that the suite uses

    def fold(self, connection: duckdb.DuckDBPyConnection) -> Folded:
        joined = self.reader.read(connection, self.batch)
        return Folded(self.fold_batch(joined, self.reader.layout, self.detail), self._suite_problems(joined))

    def _suite_problems(self, joined: pl.DataFrame) -> dict[date, list[str]]:
        layout = self.reader.layout
        if not layout.monitor.suite or joined.is_empty():
            return {}
        suite, batch = _suite_of(layout.monitor), resolve(joined, layout)
        frame = batch.frame if batch.live is None else batch.frame.filter(batch.live)
        named = {name: pl.col(column) for name, column in self.suite_columns.items()}
        days = frame.with_columns(pl.col("day").cast(pl.Date)).partition_by("day")
        given = [rows.select(**named) if named else rows.select("at") for rows in days]
        problems = suite.problems_of_each(given) if self.batch.parts == 1 else map(suite.problems_of_part, given)
        return {rows["day"][0]: found for rows, found in zip(days, problems, strict=True)}


class ClassifierFeed:
    def __init__(self, sources: Sources, learned: Mapping[str, str] | None = None) -> None:
        self.sources, self.connection = sources, sources.connection
        monitor = sources.monitor
        self.monitor, self.horizon = monitor, sources.horizon
        self.timed = sources.label_clock is not None
        sources.allow_scans()
        cure = "labels.label to the column that holds the true class"
        self.label_values = class_values(sources, sources.labels, "label", sources.label_name, cure)
        self.classes = find_classes(sources, self.label_values, learned)
        self.learned = learned or {}
        if self.classes.binary and self.classes.negative_is_known and not monitor.labels.negative:
            self.learned = {monitor.labels.positive: self.classes.names[NEGATIVE]} if monitor.labels.positive else {}
        # Ids that recur must be refused before any join, which they would multiply.
        self.survey = survey(sources, self._refuse_recurring_ids)
        self.settings = json.dumps(
            [
                monitor.model_dump(include=_TALLIED_SETTINGS),
                self.classes.names,
                list(sources.segments),
                [monitor.labels.wait_days, monitor.labels.negative] if monitor.labels.missing == "negative" else None,
                monitor.suite and monitor.suite.read_bytes().hex(),
            ]
        )

    def _refuse_recurring_ids(self, days: pl.DataFrame) -> None:
        sources, monitor = self.sources, self.monitor
        ranges = days.filter(pl.col("day") <= self.horizon.through)
        if not sources.ids or ranges.is_empty():
            return
        version = sources.segments.get(VERSION_SEGMENT)
        may_recur, may_share = monitor.labels.match == "preceding", not version or bool(monitor.live_version)
        # Ids that rise from day to day and have room for every row, as a counter's do, need no second look.
        rising = (pl.col("lowest_id") > pl.col("highest_id").shift()).fill_null(True) & (
            pl.col("highest_id").cast(pl.Float64) - pl.col("lowest_id") + 1 >= pl.col("n") / 2
        )
        if may_share and (may_recur or ranges.select(rising.fill_null(False).all()).item()):
            return
        rows = (
            f"SELECT {sources.key} AS key, {sources.clock.local}::DATE AS day, "
            f"{version or 'NULL'}::VARCHAR AS version "
            f"FROM ({sources.predictions}) WHERE {sources.key} IS NOT NULL "
            f"AND {sources.clock.within_span(ranges['day'][0], ranges['day'][-1])}"
        )
        n_rows = int(ranges["n"].sum())
        with joining_everything(sources):
            names = monitor.predictions.id
            refuse_recurring_ids(self.connection, rows, n_rows, names, may_recur=may_recur, may_share=may_share)

    def days_labelled_on(self, label_days: Collection[date]) -> set[date]:
        return prediction_days_labelled_on(self.sources, label_days)

    def pull(self, days: Collection[date]) -> Pull | None:
        """None if no prediction falls on these days."""
        chosen = self.survey.predictions.days.filter(pl.col("day").is_in(list(days)))
        if chosen.is_empty():
            return None
        sources, monitor, classes = self.sources, self.monitor, self.classes
        slices = find_slices(sources, sources.predictions, chosen)
        carried = [*sources.prediction_columns, *sources.label_columns]
        columns = {name: name for name in carried if name not in sources.ids}
        columns["label"] = code_sql("label", {value: classes.code(value) for value in self.label_values})
        if name := sources.decision_name:
            cure = 'predictions.decision to the column of decisions, or to "" if there is none'
            decisions = class_values(sources, sources.predictions, "decision", name, cure)
            codes = decision_codes(classes, decisions, name, monitor.predictions.positive)
            columns["decision"] = code_sql("decision", codes)
        has_ids, n_scores = bool(sources.ids), len(sources.scores)
        layout = Layout(monitor, classes, slices, n_scores, sources.single_precision, has_ids, self.horizon.as_of)
        return Pull(sources, chosen, layout, columns, by_side=has_ids and monitor.labels.match == "id")

    def jobs(
        self, days: Collection[date], memory: int, fold: FoldBatch, detail: Detail = Detail.USUAL
    ) -> Sequence[Job]:
        if not (pull := self.pull(days)):
            return []
        return [ClassifierJob(batch, pull.reader, fold, detail, self.sources.extra) for batch in pull.batches(memory)]

    def example_ids(self) -> tuple[str, str] | None:
        if not self.sources.ids:
            return None
        shown = f"coalesce(nullif(concat_ws(', ', {', '.join(self.sources.ids)}), ''), 'NULL')"
        prediction, label = (
            self.connection.sql(f"SELECT min({shown}) FROM ({query}) ").fetchall()[0][0]
            for query in (self.sources.predictions, f"{self.sources.labels} AND label IS NOT NULL")
        )
        return None if label is None else (prediction, label)


def _suite_of(monitor: Monitor) -> UserSuite:
    assert monitor.suite
    return load_suite(monitor.suite, monitor.predictions, monitor.timezone)


@contextmanager
def open_classifier(
    monitor: Monitor,
    horizon: Horizon,
    scratch: Path,
    memory: int,
    learned: Mapping[str, str] | None = None,
    extra: Sequence[str] = (),
) -> Iterator[ClassifierFeed]:
    """Open and check a classifier's sources. `extra` names more columns to carry along with each prediction."""
    with reading(monitor, scratch, memory) as connection:
        if monitor.suite:
            suite, table = _suite_of(monitor), Table(connection, monitor, "predictions", monitor.predictions, scratch)
            labels = Table(connection, monitor, "labels", monitor.labels, scratch)
            # A column that is missing is for the suite to report.
            named = [name for name in suite.columns if table.find(name) or labels.find(name)]
            extra = [*extra, *(table.columns if suite.needs_every_column else named)]
        yield ClassifierFeed(Sources(connection, monitor, horizon, scratch, memory, extra), learned)
