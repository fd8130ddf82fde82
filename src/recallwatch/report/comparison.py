"""A monitor's tallies pooled over each current period and over the reference."""

from dataclasses import dataclass

import polars as pl

from recallwatch.config import Monitor
from recallwatch.metrics.windows import pooled_metrics
from recallwatch.report import diagnostics
from recallwatch.report.figures import Drawn, slices_of
from recallwatch.report.periods import Period
from recallwatch.report.reading import rows_of
from recallwatch.store.connection import Store
from recallwatch.store.tallies import on_days
from recallwatch.tallies.schema import SCHEMAS, SLICE, UNIT

_CELLS_AT_ONCE = 3_000_000
_RANKING = ["roc_auc", "average_precision"]
_BIN_SUMS = [
    *(*UNIT, "bin", "flagged", "actual", "sum(n)::BIGINT AS n"),
    *(f"sum({name}) AS {name}" for name in ("weight", "weight_sq", "score_sum", "log_loss_sum", "brier_sum")),
]


@dataclass(frozen=True)
class Comparison:
    store: Store
    monitor: Monitor
    charted: pl.DataFrame

    def draw(self, periods: list[Period], current: pl.DataFrame, *, has_classes: bool) -> Drawn:
        """`current` has the listed rows of every period but the reference."""
        # Until a day is final, missing = "negative" has given it positives alone, which would draw a perfect model.
        waits = self.monitor.labels.missing == "negative"
        days = _days_of([period for period in periods if not (waits and period.kind == "provisional")])
        reference = days.filter(period="reference")
        slices = slices_of(pl.concat([current.select(UNIT), self.charted]))
        reference_bins = self._read("bins", _BIN_SUMS, slices, reference)
        curves, metrics = [], [current]
        for part in self._parts(slices, days):
            units = self.charted.join(part, on=SLICE, how="semi", nulls_equal=True)
            ranks = self._by_period("ranks", list(SCHEMAS["ranks"]), units, days)
            curves.append(diagnostics.curves(ranks))
            bins = reference_bins.join(part, on=SLICE, how="semi", nulls_equal=True)
            if not bins.is_empty():
                metrics.append(self._reference(bins, ranks.filter(period="reference"), current))
        no_days = days.clear()
        return Drawn(
            pl.concat(metrics, how="diagonal_relaxed"),
            self._by_period("bins", ["day", *_BIN_SUMS], self.charted, days if self._probabilities else no_days),
            self._by_period(
                "confusion", list(SCHEMAS["confusion"]), slices_of(self.charted), days if has_classes else no_days
            ),
            pl.concat(curves),
        )

    @property
    def _probabilities(self) -> bool:
        return self.monitor.predictions.score_type != "rank"

    def _read(self, tally: str, columns: list[str], keys: pl.DataFrame, days: pl.DataFrame) -> pl.DataFrame:
        return rows_of(self.store, f"internal.{tally}", self.monitor.name, keys, on_days(set(days["day"])), columns)

    def _by_period(self, tally: str, columns: list[str], keys: pl.DataFrame, days: pl.DataFrame) -> pl.DataFrame:
        return self._read(tally, columns, keys, days).join(days, on="day")

    def _parts(self, slices: pl.DataFrame, days: pl.DataFrame) -> list[pl.DataFrame]:
        """Groups of slices whose ranks fit in memory together."""
        sizes = self._read("ranks", [*SLICE, "sum(len(tied))::BIGINT AS cells"], self.charted, days)
        return (
            slices.join(sizes, on=SLICE, how="left", nulls_equal=True)
            .with_columns(part=pl.col("cells").fill_null(0).cum_sum() // _CELLS_AT_ONCE)
            .partition_by("part")
        )

    def _reference(self, bins: pl.DataFrame, ranks: pl.DataFrame, current: pl.DataFrame) -> pl.DataFrame:
        """Ranks are read only for what is charted, and an average over some of the classes is no macro average."""
        ranked = pl.col("charted").is_not_null()
        whole = pl.when(pl.col("class").is_null()).then(ranked.all().over(SLICE)).otherwise(ranked)
        return (
            pooled_metrics(bins, ranks, self.monitor, probabilities=self._probabilities)
            .join(self.charted.with_columns(charted=True), on=UNIT, how="left", nulls_equal=True)
            .with_columns(pl.when(whole).then(pl.col(_RANKING)), period=pl.lit("reference"))
            .join(pl.concat([current.select(UNIT), self.charted]), on=UNIT, how="semi", nulls_equal=True)
        )


def _days_of(periods: list[Period]) -> pl.DataFrame:
    pairs = [(period.key, day) for period in periods for day in period.days]
    return pl.DataFrame(pairs, {"period": pl.String, "day": pl.Date}, orient="row")
