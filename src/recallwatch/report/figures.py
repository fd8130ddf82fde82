"""The part of a section that a monitor and an evaluation share: figures, tables and diagnostics, by period."""

from dataclasses import dataclass

import polars as pl

from recallwatch.catalog import EVERY_METRIC, Shown, metric_names
from recallwatch.report import diagnostics
from recallwatch.report.diagnostics import PERIOD_UNIT
from recallwatch.report.page import Section
from recallwatch.tallies.schema import SLICE, UNIT

_IN_TABLES = [
    *("place", "out_of", "paging", "weakest_class", "mistaken_for", "positives", "label_basis"),
    *metric_names(lambda metric: Shown.TABLES in metric.shown),
]


@dataclass(frozen=True)
class Drawn:
    """Each frame has a `period` column."""

    metrics: pl.DataFrame  # rows of `selection.listed`, and the reference's for the same slices and classes
    bins: pl.DataFrame  # of charted slices and classes; empty unless scores are probabilities
    confusion: pl.DataFrame  # of charted slices; empty for a binary model, whose matrix is in its metrics
    curves: pl.DataFrame


def figures(charted: pl.DataFrame, drawn: Drawn) -> Section:
    metrics = drawn.metrics.join(
        diagnostics.mistaken_for(drawn.confusion), on=PERIOD_UNIT, how="left", nulls_equal=True, maintain_order="left"
    ).with_columns(positives=pl.col("tp") + pl.col("fn"))
    of_charted = metrics.join(charted, on=UNIT, how="semi", nulls_equal=True)
    # A curve or a matrix of only the rows that labels stand for would show the figure that the metrics withhold.
    incomplete = metrics.filter(pl.col("label_basis") == "incomplete")
    shown = [name for name in (*EVERY_METRIC, "label_basis") if name in metrics.columns]
    return {
        "units": charted,
        "rows": metrics.select(*PERIOD_UNIT, *(name for name in _IN_TABLES if name in metrics.columns)),
        "figures": of_charted.select(*PERIOD_UNIT, *shown),
        "curves": drawn.curves.join(incomplete, on=PERIOD_UNIT, how="anti", nulls_equal=True, maintain_order="left"),
        "reliability": diagnostics.reliability(drawn.bins),
        "matrices": diagnostics.matrices(
            drawn.confusion.join(incomplete, on=["period", *SLICE], how="anti", nulls_equal=True)
        ),
    }


def slices_of(units: pl.DataFrame) -> pl.DataFrame:
    return units.select(SLICE).unique()
