"""What a run gets from a monitor's sources, whatever its kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Protocol

import duckdb
import polars as pl

from recallwatch.config import Monitor
from recallwatch.sources.batches import Batch
from recallwatch.sources.binding import Binding
from recallwatch.sources.clock import Horizon
from recallwatch.sources.reader import Reader
from recallwatch.sources.survey import Survey, find_rows, prediction_days_labelled_on
from recallwatch.tallies.label_weights import NO_WEIGHTS
from recallwatch.tallies.ranks import Detail
from recallwatch.tallies.schema import Tallies


@dataclass(frozen=True)
class Folded:
    tallies: Tallies
    suite_problems: Mapping[date, list[str]]
    drawn: pl.DataFrame | None = None  # the rows to keep for a monitor with `inputs`, still without those


class Job(Protocol):
    """A batch that any process can fold."""

    @property
    def batch(self) -> Batch: ...

    @property
    def reader(self) -> Reader: ...

    def fold(self, connection: duckdb.DuckDBPyConnection) -> Folded: ...


@dataclass(frozen=True)
class Feed(ABC):
    """Sources that have been bound and surveyed. It is good for as long as their workspace is open."""

    binding: Binding
    survey: Survey
    settings: str  # differs whenever the same rows would give other tallies, the threshold aside
    learned: Mapping[str, str]  # handed back to the next run

    @property
    def monitor(self) -> Monitor:
        return self.binding.monitor

    @property
    def horizon(self) -> Horizon:
        return self.binding.horizon

    @property
    def connection(self) -> duckdb.DuckDBPyConnection:
        return self.binding.workspace.connection

    @property
    def timed(self) -> bool:
        """Whether labels carry their own time."""
        return self.binding.label_clock is not None

    @property
    def positive_class(self) -> str | None:
        """Of a binary model."""
        return None

    @property
    def negative_class(self) -> str | None:
        """A binary model's other class, or the one of several that no label stands for."""
        return None

    @property
    def implied_class(self) -> str | None:
        """What a prediction with no label becomes once the wait is over, if anything."""
        return self.negative_class if self.monitor.labels.missing == "negative" else None

    @abstractmethod
    def stage(
        self, days: Collection[date], detail: Detail = Detail.USUAL, label_weights: pl.DataFrame = NO_WEIGHTS
    ) -> Sequence[Job]:
        """Jobs that together fold these days. Where batches cannot be read apart, this deals the rows into files."""

    def with_inputs(self, drawn: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Drawn rows with what may be kept of their inputs, some whole days at a time."""
        yield drawn

    def confirm_unchanged(self) -> None:
        """To be called before anything that was read is stored. Raises SourcesChanged."""
        self.binding.workspace.confirm_unchanged()

    def surveyed(self, days: Collection[date]) -> pl.DataFrame:
        """The survey's rows for those of these days that have predictions."""
        return self.survey.predictions.days.filter(pl.col("day").is_in(list(days)))

    def days_labelled_on(self, label_days: Collection[date]) -> set[date]:
        return prediction_days_labelled_on(self.binding, label_days)

    def find_rows(self, rows: Collection[int], days: Collection[date]) -> dict[int, date]:
        return find_rows(self.binding, rows, days)

    def example_ids(self) -> tuple[str, str] | None:
        """A prediction's id and a label's, if there are any labels."""
        binding = self.binding
        if binding.paired_by_row:
            return None
        shown = f"coalesce(nullif(concat_ws(', ', {binding.ids.listed}), ''), 'NULL')"
        prediction, label = (
            binding.workspace.row(f"SELECT min({shown}) FROM ({query})")[0]
            for query in (binding.predictions, f"FROM ({binding.labels}) WHERE label IS NOT NULL")
        )
        return None if label is None else (prediction, label)
