"""A monitor's tallies pooled over each current period and over the reference."""

from dataclasses import dataclass

import polars as pl

from recallwatch.catalog import Basis, metric_names
from recallwatch.config import Monitor
from recallwatch.kinds import kind_of
from recallwatch.report import diagnostics
from recallwatch.report.figures import Drawn, slices_of
from recallwatch.report.periods import Period
from recallwatch.report.selection import is_headline
from recallwatch.store.connection import Store
from recallwatch.store.report_reads import tally_rows
from recallwatch.store.tallies import on_days
from recallwatch.tallies.schema import IS_OVERALL, SCHEMAS, SLICE, UNIT

_CELLS_AT_ONCE, _MOST_OVERALL_CELLS = 3_000_000, 6_000_000
_RANKING = pl.selectors.by_name(metric_names(lambda metric: metric.basis is Basis.RANKS), require_all=False)
_EVERY_COLUMN = ["t.* EXCLUDE (monitor)"]
_BIN_SUMS = [
    *(*UNIT, "bin", "flagged", "actual", "sum(n)::BIGINT AS n", "max(basis) AS basis"),
    *(f"sum({name}) AS {name}" for name, kind in SCHEMAS["bins"].items() if kind.is_float()),
]


@dataclass(frozen=True)
class Pooling:
    store: Store
    monitor: Monitor
    charted: pl.DataFrame

    def draw(self, periods: list[Period], current: pl.DataFrame, *, has_matrix: bool) -> Drawn:
        """`current` has the listed rows of every period but the reference."""
        # Until a day is final, missing = "negative" has given it positives alone, which would draw a perfect model.
        waits = self.monitor.labels.missing == "negative"
        days = _days_of([period for period in periods if not (waits and period.kind == "provisional")])
        reference = days.filter(period="reference")
        shown = pl.concat([current.select(UNIT), self.charted])
        slices = slices_of(shown)
        reference_bins = self._read("bins", _BIN_SUMS, slices, reference)
        measured = self._measured(reference_bins, reference)
        curves, metrics = [], [current]
        for part in self._parts(slices, measured, days):
            ranks = self._by_period("ranks", _EVERY_COLUMN, _within(self.charted, part), days)
            curves.append(diagnostics.curves(ranks))
            if not (bins := _within(reference_bins, part)).is_empty():
                found = self._reference(bins, _within(measured, part), reference)
                metrics.append(_within(found, shown, UNIT))
        bin_days = days if self.monitor.has_probabilities else days.clear()
        matrix_days = days if has_matrix else days.clear()
        return Drawn(
            pl.concat(metrics, how="diagonal_relaxed"),
            self._by_period("bins", ["day", *_BIN_SUMS], self.charted, bin_days),
            self._by_period("confusion", _EVERY_COLUMN, slices_of(self.charted), matrix_days),
            pl.concat(curves),
        )

    def _read(self, tally: str, columns: list[str], keys: pl.DataFrame, days: pl.DataFrame) -> pl.DataFrame:
        return tally_rows(self.store, tally, self.monitor.name, keys, on_days(set(days["day"])), columns)

    def _by_period(self, tally: str, columns: list[str], keys: pl.DataFrame, days: pl.DataFrame) -> pl.DataFrame:
        return self._read(tally, columns, keys, days).join(days, on="day")

    def _cells(self, keys: pl.DataFrame, days: pl.DataFrame) -> pl.DataFrame:
        return self._read("ranks", [*SLICE, "sum(n_cells)::BIGINT AS cells"], keys, days)

    def _measured(self, bins: pl.DataFrame, days: pl.DataFrame) -> pl.DataFrame:
        """What gets ranking metrics for the reference: the charted, and if affordable every overall class."""
        overall = bins.filter(IS_OVERALL).select(UNIT).unique()
        affordable = self._cells(overall, days)["cells"].sum() <= _MOST_OVERALL_CELLS
        return pl.concat([self.charted, overall]).unique() if affordable else self.charted

    def _parts(self, slices: pl.DataFrame, units: pl.DataFrame, days: pl.DataFrame) -> list[pl.DataFrame]:
        """Groups of slices whose ranks fit in memory together."""
        return (
            slices.join(self._cells(units, days), on=SLICE, how="left", nulls_equal=True)
            .with_columns(part=pl.col("cells").fill_null(0).cum_sum() // _CELLS_AT_ONCE)
            .partition_by("part")
        )

    def _reference(self, bins: pl.DataFrame, measured: pl.DataFrame, days: pl.DataFrame) -> pl.DataFrame:
        kind = kind_of(self.monitor)
        ranks = self._read(kind.ranked_by, _EVERY_COLUMN, measured, days)
        # An average over some of the classes is no macro average.
        has_ranks = pl.col("measured").is_not_null()
        whole = pl.when(is_headline).then(has_ranks.all().over(SLICE)).otherwise(has_ranks)
        return (
            kind.pooled_metrics(bins, ranks, self.monitor, probabilities=self.monitor.has_probabilities)
            .join(measured.with_columns(measured=True), on=UNIT, how="left", nulls_equal=True)
            .with_columns(pl.when(whole).then(_RANKING), period=pl.lit("reference"))
        )


def _within(rows: pl.DataFrame, keys: pl.DataFrame, on: list[str] = SLICE) -> pl.DataFrame:
    return rows.join(keys, on=on, how="semi", nulls_equal=True)


def _days_of(periods: list[Period]) -> pl.DataFrame:
    pairs = [(period.key, day) for period in periods for day in period.days]
    return pl.DataFrame(pairs, {"period": pl.String, "day": pl.Date}, orient="row")
