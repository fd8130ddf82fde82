"""A model that looks for one class. Its tallies and metrics have a null class, and are those of the positive one."""

from collections.abc import Iterator, Sequence

import polars as pl

from recallwatch.config import Monitor
from recallwatch.config.decisions import DecisionSettings
from recallwatch.kinds.kind import Classifier
from recallwatch.kinds.multiclass import Multiclass
from recallwatch.metrics.formulas import class_metrics, decision_metrics
from recallwatch.tallies.classes import Classes, binary_classes
from recallwatch.tallies.fold import Folding, Parts, confusion_counts, fold_class
from recallwatch.tallies.rows import Rows
from recallwatch.tallies.schema import POSITIVE, Tallies


class Binary(Classifier):
    name = "binary"
    has_matrix = False

    def fold_parts(self, rows: Rows, classes: Classes, folding: Folding) -> Parts:
        parts = fold_class(rows, folding)
        outcomes = pl.concat(parts["bins"]).rename({"flagged": "predicted"})
        return parts | {"confusion": [confusion_counts(outcomes, classes.names, folding)]}

    def by_class(self, rows: Rows, classes: Classes) -> Iterator[tuple[str | None, Rows]]:
        yield None, rows

    def has_class_scores(self, rows: Rows) -> bool:
        return bool(rows.scores)

    def formulas_applied(self, sums: pl.DataFrame, settings: DecisionSettings, keys: Sequence[str]) -> pl.DataFrame:
        if sums["class"].count():  # days that are kept from when the monitor had several classes
            return Multiclass().formulas_applied(sums, settings, keys)
        return sums.with_columns(**class_metrics(settings.beta, settings.costs))

    def stored_classes(self, monitor: Monitor, tallies: Tallies) -> Classes:
        seen = {name for side in ("actual", "predicted") for name in tallies.confusion[side].drop_nulls().unique()}
        labels = monitor.labels
        return binary_classes(dict.fromkeys(seen, 1), labels.label, labels.positive, labels.negative)

    def positive_class(self, classes: Classes) -> str | None:
        return classes.names[POSITIVE]

    def class_rows(self, overall: pl.DataFrame, classes: Classes, settings: DecisionSettings) -> pl.DataFrame:
        """The negative class has the counts of the positive one's mirror image."""
        mirrored = overall.select(tp="tn", fp="fn", fn="fp", tn="tp")
        negative = mirrored.with_columns(**decision_metrics(settings.beta, None))
        return pl.concat([negative, overall], how="diagonal").with_columns(pl.Series("class", classes.names))
