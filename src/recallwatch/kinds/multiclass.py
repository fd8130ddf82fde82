"""A model that chooses one of several classes. Each class is measured against the rest, and the headline over them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from recallwatch.catalog import Across, metric_names
from recallwatch.config import Monitor
from recallwatch.config.decisions import DecisionSettings
from recallwatch.kinds.kind import OF_A_CLASS, Classifier
from recallwatch.metrics.formulas import class_averages, class_metrics, multiclass_metrics
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.fold import Folding, Parts, confusion_counts, count_outcomes, fold_against_rest, fold_class
from recallwatch.tallies.rows import Rows
from recallwatch.tallies.schema import Tallies

_OF_TOP_CLASS = metric_names(lambda metric: metric.across is Across.TOP_CLASS)


class Multiclass(Classifier):
    name = "multiclass"
    has_matrix = True

    def fold_parts(self, rows: Rows, classes: Classes, folding: Folding) -> Parts:
        of_top = fold_class(rows.top_class(), replace(folding, ranks=None))
        of_each = fold_against_rest(rows, classes.names, folding)
        parts = {tally: [*of_top.get(tally, []), *frames] for tally, frames in of_each.items()}
        return parts | {"confusion": [confusion_counts(count_outcomes(rows, folding), classes.names, folding)]}

    def by_class(self, rows: Rows, classes: Classes) -> Iterator[tuple[str | None, Rows]]:
        return ((name, rows.against_rest(code)) for code, name in enumerate(classes.names))

    def has_class_scores(self, rows: Rows) -> bool:
        return len(rows.scores) > 1  # one alone is the decision's confidence

    def formulas_applied(self, sums: pl.DataFrame, settings: DecisionSettings, keys: Sequence[str]) -> pl.DataFrame:
        rows = sums.with_columns(**class_metrics(settings.beta, settings.costs))
        of_classes, of_top = rows.filter(OF_A_CLASS), rows.filter(~OF_A_CLASS)
        averaged = of_classes.group_by(keys).agg(**class_averages(self.name, settings.beta), **multiclass_metrics())
        headline = averaged.join(of_top.select(*keys, *_OF_TOP_CLASS), on=keys, nulls_equal=True)
        # Days that are kept from when the monitor was binary have no classes, and stay as they were.
        binary = of_top.join(averaged, on=keys, nulls_equal=True, how="anti")
        return pl.concat([binary, headline, of_classes], how="diagonal")

    def stored_classes(self, monitor: Monitor, tallies: Tallies) -> Classes:
        return Classes(monitor.declared_classes, binary=False)
