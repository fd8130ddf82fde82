"""The page for one evaluation, from tallies in memory."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from recallwatch.config.decisions import DecisionSettings
from recallwatch.kinds import kind_of
from recallwatch.report import diagnostics
from recallwatch.report.figures import Drawn, figures, slices_of
from recallwatch.report.page import write_page
from recallwatch.report.selection import MOST_LISTED, Wishes, chart_order, listed, worst_first
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.schema import UNIT, Tallies

_PERIOD = "all"


def write_evaluation(
    out: Path,
    title: str,
    tallies: Tallies,
    classes: Classes,
    settings: DecisionSettings,
    *,
    probabilities: bool = True,
    reviewers: Mapping[str, object] | None = None,
) -> None:
    """Pools all the days of `tallies`. Without `probabilities` there is no reliability diagram."""
    kind = kind_of(classes)
    metrics = kind.pooled_metrics(tallies.bins, tallies.ranks, settings, probabilities=probabilities)
    nothing = metrics.select(UNIT).clear()
    ranked = worst_first(metrics.with_columns(period=pl.lit(_PERIOD)), nothing)
    charted = chart_order(ranked, nothing, nothing.with_columns(resolved_on=None), Wishes()).select(UNIT)

    def of(keys: pl.DataFrame, tally: pl.DataFrame) -> pl.DataFrame:
        return tally.join(keys, on=keys.columns, how="semi", nulls_equal=True).with_columns(period=pl.lit(_PERIOD))

    drawn = Drawn(
        listed(ranked, charted, MOST_LISTED),
        of(charted, tallies.bins if probabilities else tallies.bins.clear()),
        of(slices_of(charted), tallies.confusion if kind.has_matrix else tallies.confusion.clear()),
        diagnostics.curves(of(charted, tallies.ranks)),
    )
    section = figures(charted, drawn) | {
        "name": title,
        "kind": kind.name,
        "positive": kind.positive_class(classes),
        "probabilities": probabilities,
        "reviewers": reviewers,
        "periods": [{"key": _PERIOD, "kind": "final"}],
    }
    write_page(out, "evaluation.html", [section], title=title)
