"""A model that gives each row any number of tags. Each tag is a binary model, and the headline is over them."""

from collections.abc import Iterator, Sequence

import polars as pl

from recallwatch.catalog import EVERY_METRIC, Across
from recallwatch.config import Monitor
from recallwatch.config.decisions import DecisionSettings
from recallwatch.kinds.kind import OF_A_CLASS, Classifier
from recallwatch.metrics.formulas import class_metrics, exact_match_metrics, headline_metrics
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.fold import Folding, Parts, confusion_counts, count_outcomes, fold_against_rest, fold_class
from recallwatch.tallies.rows import Rows
from recallwatch.tallies.schema import Tallies
from recallwatch.tallies.tags import ANY_TAG

_OF_WHOLE_ROWS = [name for name, metric in EVERY_METRIC.items() if metric.of("multilabel").across is Across.WHOLE_ROWS]


class Multilabel(Classifier):
    name = "multilabel"
    has_matrix = False

    def fold_parts(self, rows: Rows, classes: Classes, folding: Folding) -> Parts:
        of_rows, of_each = fold_class(rows.exact_match(), folding), fold_against_rest(rows, classes.names, folding)
        parts = {tally: [*of_rows.get(tally, []), *frames] for tally, frames in of_each.items()}
        return parts | {"confusion": [confusion_counts(count_outcomes(rows.any_tag(), folding), ANY_TAG, folding)]}

    def by_class(self, rows: Rows, classes: Classes) -> Iterator[tuple[str | None, Rows]]:
        return ((name, rows.against_rest(code)) for code, name in enumerate(classes.names))

    def has_class_scores(self, rows: Rows) -> bool:
        return bool(rows.scores)

    def formulas_applied(self, sums: pl.DataFrame, settings: DecisionSettings, keys: Sequence[str]) -> pl.DataFrame:
        rows = sums.with_columns(**class_metrics(settings.beta, settings.costs))
        of_tags, of_rows = rows.filter(OF_A_CLASS), rows.filter(~OF_A_CLASS)
        averaged = of_tags.group_by(keys).agg(**headline_metrics(self.name, settings.beta))
        of_rows = of_rows.with_columns(**exact_match_metrics()).select(*keys, *_OF_WHOLE_ROWS)
        return pl.concat([of_rows.join(averaged, on=keys, how="left", nulls_equal=True), of_tags], how="diagonal")

    def stored_classes(self, monitor: Monitor, tallies: Tallies) -> Classes:
        return Classes(monitor.declared_classes, binary=False, multilabel=True)
