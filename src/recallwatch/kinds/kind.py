"""What every kind of model provides, and what the classifiers share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import ClassVar

import polars as pl

from recallwatch.catalog import METRICS, KindName, Needs
from recallwatch.config import Monitor
from recallwatch.config.decisions import DecisionSettings
from recallwatch.metrics import totals
from recallwatch.metrics.crowding import days_to_cut_finely
from recallwatch.metrics.needs import only_where
from recallwatch.metrics.sampled import allow_for_sampling
from recallwatch.metrics.windows import WINDOW
from recallwatch.sources.classifier_feed import ClassifierFeed, survey_classifier
from recallwatch.sources.clock import Horizon
from recallwatch.sources.feed import Feed
from recallwatch.sources.tables import Wanted
from recallwatch.sources.workspace import Workspace
from recallwatch.tallies.batch import Layout, Resolved, fold_batch
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.fold import Folding, Parts
from recallwatch.tallies.ranks import Detail
from recallwatch.tallies.rows import Rows
from recallwatch.tallies.schema import SLICE, UNIT, Tallies

OF_A_CLASS = pl.col("class").is_not_null()


class Kind(ABC):
    name: ClassVar[KindName]
    columns: ClassVar[tuple[str, ...]]  # its metric columns, of which those that the catalog denies it are null
    ranked_by: ClassVar[str]  # the tally that the methods here take as `ranks`
    # Whether each positive is a scored prediction. If not, scores say nothing of recall, and no tool can take the rows.
    scores_every_positive: ClassVar[bool]
    has_matrix: ClassVar[bool]  # a confusion matrix that says more than the four counts of each class

    @abstractmethod
    def survey(self, workspace: Workspace, monitor: Monitor, horizon: Horizon, learned: Mapping[str, str]) -> Feed:
        """Binds the kind's columns, finds its classes and fingerprints each day. The feed's jobs fold as it does."""

    @abstractmethod
    def window_sums(
        self, bins: pl.DataFrame, ranks: pl.DataFrame, first: date, last: date, windows: Sequence[int]
    ) -> pl.DataFrame:
        """The sums and ranking metrics of each slice, class and window that ends from `first` to `last`."""

    @abstractmethod
    def pooled_sums(self, bins: pl.DataFrame, ranks: pl.DataFrame) -> pl.DataFrame:
        """The sums and ranking metrics of each slice and class, over all that is given."""

    @abstractmethod
    def formulas_applied(self, sums: pl.DataFrame, settings: DecisionSettings, keys: Sequence[str]) -> pl.DataFrame:
        """The metrics of each row of sums. Rows with equal `keys` share a headline, whose class is null."""

    @abstractmethod
    def stored_classes(self, monitor: Monitor, tallies: Tallies) -> Classes:
        """The classes of the `confusion` tally, where the sources are not at hand to tell."""

    def crowded_days(self, ranks: pl.DataFrame, longest_window: int) -> set[date]:
        """The days to fold again with finer ranks."""
        return set()

    def positive_class(self, classes: Classes) -> str | None:
        """The class that the headline is about, if it is about one."""
        return None

    def class_rows(self, overall: pl.DataFrame, classes: Classes, settings: DecisionSettings) -> pl.DataFrame:
        """The metrics of each class against the rest, in order, from those of one slice."""
        return pl.DataFrame({"class": classes.names}).join(overall, on="class", maintain_order="left")

    def apply_formulas(
        self, sums: pl.DataFrame, settings: DecisionSettings, by: Sequence[str] = WINDOW, *, probabilities: bool = True
    ) -> pl.DataFrame:
        """Rows of the `metrics` table, from sums for each combination of `by`."""
        metrics = self.formulas_applied(sums, settings, [*by, *SLICE])
        absent = (pl.lit(None, pl.Float64).alias(name) for name in self.columns if name not in metrics.columns)
        metrics = metrics.with_columns(absent).select(*by, *UNIT, *self.columns)
        metrics = allow_for_sampling(metrics, sums, [*by, *SLICE])
        return only_where(metrics, Needs.PROBABILITIES, probabilities).cast({"n": pl.Int64, "n_labeled": pl.Int64})

    def pooled_metrics(
        self, bins: pl.DataFrame, ranks: pl.DataFrame, settings: DecisionSettings, *, probabilities: bool = True
    ) -> pl.DataFrame:
        """The metric columns of each slice and class, over all that is given."""
        return self.apply_formulas(self.pooled_sums(bins, ranks), settings, (), probabilities=probabilities)


class Classifier(Kind):
    """A kind whose predictions are `Rows`, so that the decision tools can work on them."""

    columns = tuple(METRICS)
    ranked_by = "ranks"
    scores_every_positive = True

    @abstractmethod
    def fold_parts(self, rows: Rows, classes: Classes, folding: Folding) -> Parts:
        """The tallies of at least one row."""

    @abstractmethod
    def by_class(self, rows: Rows, classes: Classes) -> Iterator[tuple[str | None, Rows]]:
        """The rows as those of a binary model, once for each class that has metrics of its own."""

    @abstractmethod
    def has_class_scores(self, rows: Rows) -> bool:
        """Whether the rows of `by_class` have scores."""

    def fold(self, rows: Rows, classes: Classes, folding: Folding) -> Tallies:
        return Tallies.of(folding.by, **(self.fold_parts(rows, classes, folding) if len(rows) else {}))

    def survey(
        self,
        workspace: Workspace,
        monitor: Monitor,
        horizon: Horizon,
        learned: Mapping[str, str],
        extra: Mapping[str, Wanted] | None = None,
    ) -> ClassifierFeed:
        return survey_classifier(workspace, monitor, horizon, learned, self.fold_batch, extra)

    def fold_batch(self, batch: Resolved, layout: Layout, detail: Detail) -> Tallies:
        return fold_batch(batch, layout, detail, self.fold)

    def window_sums(
        self, bins: pl.DataFrame, ranks: pl.DataFrame, first: date, last: date, windows: Sequence[int]
    ) -> pl.DataFrame:
        return totals.window_sums(bins, ranks, first, last, windows)

    def pooled_sums(self, bins: pl.DataFrame, ranks: pl.DataFrame) -> pl.DataFrame:
        return totals.pooled_sums(bins, ranks)

    def crowded_days(self, ranks: pl.DataFrame, longest_window: int) -> set[date]:
        return days_to_cut_finely(ranks, longest_window)
