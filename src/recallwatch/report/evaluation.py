"""The page for one evaluation, from tallies in memory."""

from pathlib import Path

import polars as pl

from recallwatch.config.decisions import DecisionSettings
from recallwatch.metrics.windows import pooled_metrics
from recallwatch.report import diagnostics
from recallwatch.report.figures import Drawn, figures, slices_of
from recallwatch.report.page import write_page
from recallwatch.report.selection import MOST_LISTED, Wishes, chart_order, listed, worst_first
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.schema import POSITIVE, UNIT, Tallies

_PERIOD = "all"


def write_evaluation(
    out: Path, title: str, tallies: Tallies, classes: Classes, settings: DecisionSettings, *, probabilities: bool = True
) -> None:
    """Pools all the days of `tallies`. Without `probabilities` there is no reliability diagram."""
    metrics = pooled_metrics(tallies.bins, tallies.ranks, settings, probabilities=probabilities)
    nothing = metrics.select(UNIT).clear()
    ranked = worst_first(metrics.with_columns(period=pl.lit(_PERIOD)), nothing)
    charted = chart_order(ranked, nothing, nothing.with_columns(resolved_on=None), Wishes()).select(UNIT)

    def of(keys: pl.DataFrame, tally: pl.DataFrame) -> pl.DataFrame:
        return tally.join(keys, on=keys.columns, how="semi", nulls_equal=True).with_columns(period=pl.lit(_PERIOD))

    drawn = Drawn(
        listed(ranked, charted, MOST_LISTED),
        of(charted, tallies.bins if probabilities else tallies.bins.clear()),
        of(slices_of(charted), tallies.confusion.clear() if classes.binary else tallies.confusion),
        diagnostics.curves(of(charted, tallies.ranks)),
    )
    section = figures(charted, drawn) | {
        "name": title,
        "kind": "binary" if classes.binary else "multiclass",
        "positive": classes.names[POSITIVE] if classes.binary else None,
        "probabilities": probabilities,
        "periods": [{"key": _PERIOD, "kind": "final"}],
    }
    write_page(out, "evaluation.html", [section], title=title)
