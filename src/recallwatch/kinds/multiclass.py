"""A model that chooses one of several classes. Each class is measured against the rest, and the headline over them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from recallwatch.catalog import Across, metric_names
from recallwatch.config import Monitor
from recallwatch.config.decisions import DecisionSettings
from recallwatch.kinds.kind import OF_A_CLASS, Classifier
from recallwatch.metrics.formulas import COUNTS, class_metrics, headline_metrics, top_class_metrics
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.fold import (
    Folding,
    Parts,
    confusion_counts,
    count_outcomes,
    fold_against_rest,
    fold_class,
    fold_new_classes,
)
from recallwatch.tallies.rows import Rows
from recallwatch.tallies.schema import Tallies

_OF_TOP_CLASS = metric_names(lambda metric: metric.across is Across.TOP_CLASS)
_OF_EVERY_ROW = ("n", "n_labeled", "all_weight", "decided_weight")  # the sums that are the same for every class


class Multiclass(Classifier):
    name = "multiclass"
    has_matrix = True

    def fold_parts(self, rows: Rows, classes: Classes, folding: Folding) -> Parts:
        of_top = fold_class(rows.top_class(), replace(folding, ranks=None))
        of_each = fold_against_rest(rows, classes.answerable, folding)
        of_new = fold_new_classes(rows, classes, folding) if classes.n_new else {}
        parts = {tally: [*of_top.get(tally, []), *of_each[tally], *of_new.get(tally, [])] for tally in of_each}
        return parts | {"confusion": [confusion_counts(count_outcomes(rows, folding), classes.names, folding)]}

    def by_class(self, rows: Rows, classes: Classes) -> Iterator[tuple[str | None, Rows]]:
        return ((name, rows.against_rest(code)) for code, name in enumerate(classes.answerable))

    def has_class_scores(self, rows: Rows) -> bool:
        return len(rows.scores) > 1  # one alone is the decision's confidence

    def formulas_applied(self, sums: pl.DataFrame, settings: DecisionSettings, keys: Sequence[str]) -> pl.DataFrame:
        rows = _with_every_negative(sums, keys).with_columns(**class_metrics(settings.beta, settings.costs))
        of_classes, of_top = rows.filter(OF_A_CLASS), rows.filter(~OF_A_CLASS)
        averaged = of_classes.group_by(keys).agg(**headline_metrics(self.name, settings.beta))
        headline = averaged.join(
            of_top.with_columns(**top_class_metrics()).select(*keys, *_OF_TOP_CLASS), on=keys, nulls_equal=True
        )
        # Days that are kept from when the monitor was binary have no classes, and stay as they were.
        binary = of_top.join(averaged, on=keys, nulls_equal=True, how="anti")
        return pl.concat([binary, headline, of_classes], how="diagonal")

    def stored_classes(self, monitor: Monitor, tallies: Tallies) -> Classes:
        answered = set(tallies.confusion["predicted"].drop_nulls().unique()) - set(monitor.declared_classes)
        declared = Classes((*monitor.declared_classes, *sorted(answered)), binary=False)
        return declared.with_new(set(tallies.confusion["actual"].drop_nulls().unique()) - set(declared.names))


def _with_every_negative(sums: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """A new class is tallied with its true rows alone. Every other row of its slice is one that it did not flag."""

    def of_all_rows(term: pl.Expr) -> pl.Expr:
        return term.filter(~OF_A_CLASS).first().over(keys)

    # What is never flagged, and has neither a negative nor an unlabelled row.
    may_be_new = OF_A_CLASS & (pl.col("flagged_weight") + pl.col("tn") == 0) & (pl.col("n") == pl.col("n_labeled"))
    if not sums.select(may_be_new.any()).item():
        return sums
    completed = {name: of_all_rows(pl.col(name)) for name in _OF_EVERY_ROW}
    completed["tn"] = (of_all_rows(pl.sum_horizontal(COUNTS)) - pl.col("fn")).clip(0)
    completed["abstained_negatives"] = (
        of_all_rows(pl.col("abstained_positives") + pl.col("abstained_negatives")) - pl.col("abstained_positives")
    ).clip(0)
    lacks_rows = may_be_new & (pl.col("n") < completed["n"])
    return sums.with_columns(
        pl.when(lacks_rows).then(value).otherwise(name).alias(name) for name, value in completed.items()
    )
