"""The sums that targets, notices and the pages for silent failures read."""

from datetime import date

import polars as pl

from recallwatch.config import Monitor
from recallwatch.history.reasons import Reason
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.shortfalls.supplies import Supplies
from recallwatch.signals.traffic import Traffic
from recallwatch.sql import identifier, statement
from recallwatch.store import tallies
from recallwatch.store.alerts_tallies import SAME_UNIT, numbered, register_units
from recallwatch.store.connection import Store
from recallwatch.store.drawn import StoredRows
from recallwatch.store.packed_arrivals import arrival_runs
from recallwatch.store.shortfall_sums import read_supplies
from recallwatch.store.traffic import read_traffic
from recallwatch.tallies.schema import UNIT

ARRIVALS_AT_ONCE = 400_000  # cells


class StoredSums:
    """Days are counted from the calendar's first."""

    def __init__(self, store: Store, monitor: Monitor, calendar: Calendar, tally: str = "arrivals") -> None:
        self.store, self.monitor, self.calendar, self._tally = store, monitor, calendar, tally

    def by_amount(self) -> "StoredSums":
        return StoredSums(self.store, self.monitor, self.calendar, "amounts")

    def drawn_rows(self) -> StoredRows:
        return StoredRows(self.store, self.monitor)

    def traffic(self) -> Traffic:
        return read_traffic(self.store, self.monitor, self.calendar)

    def supplies(self) -> Supplies:
        return read_supplies(self.store, self.monitor, self.calendar)

    def edits(self) -> pl.DataFrame:
        reasons = [Reason.PREDICTIONS.value, Reason.LABELS.value, Reason.REHASHED.value, Reason.WAIT.value]
        return self._query(statement("edits_of_this_run"), edits=reasons)

    def new_class_labels(self) -> pl.DataFrame:
        """The change `n` in the labels of each `class` that the model cannot answer, by `day` and `known_on`."""
        calendar, declared = self.calendar, list(self.monitor.declared_classes)
        if self.monitor.kind != "multiclass":
            return pl.DataFrame()
        span = {"first": calendar.first, "last": calendar.date(calendar.size - 1)}
        found = self._query(statement("new_class_days"), declared=declared, **span)
        if found.is_empty():
            return found
        names = found["class"].unique().sort()
        days = calendar.indices(found["day"])
        cells = self.arrivals([Unit(class_=name) for name in names], min(days), max(days))
        cells = cells.with_columns(names.gather(cells["unit"]), known_on=pl.col("day") + pl.col("age"))
        cells = cells.join(found.with_columns(day=days.cast(pl.Int32)), on=["day", "class"], how="semi")
        return cells.select("class", "day", "known_on", "n")

    def predictions(self, units: list[Unit], first: int, last: int) -> pl.DataFrame:
        register_units(self.store, numbered(units))
        query = statement("target_predictions", same_unit=SAME_UNIT)
        return self._query(query, by_amount=self._tally == "amounts", **self._days(first, last))

    def arrivals(self, units: list[Unit], first: int, last: int) -> pl.DataFrame:
        name, wanted = self.monitor.name, numbered(units)
        where = f"day BETWEEN '{self.calendar.date(first)}' AND '{self.calendar.date(last)}'"
        sizes = self.store.frame(f"SELECT day, n_cells FROM internal.{self._tally} WHERE monitor = ? AND {where}", name)
        sizes = sizes.group_by("day").sum().sort("day")
        parts = sizes.group_by(pl.col("n_cells").cum_sum() // ARRIVALS_AT_ONCE).agg("day")["day"].to_list()
        return pl.concat(self._arrivals_on(days, wanted) for days in parts or [[]])

    def _arrivals_on(self, days: list[date], wanted: pl.DataFrame) -> pl.DataFrame:
        runs, run, cells = arrival_runs(
            tallies.read_stored(self.store, self._tally, self.monitor.name, tallies.on_days(days))
        )
        runs = runs.join(wanted, on=UNIT, how="left", nulls_equal=True, maintain_order="left")
        places = runs.select("unit", day=self.calendar.indices(runs["day"]).cast(pl.Int32)).gather(run)
        return (
            places.hstack(pl.DataFrame(cells))
            .drop_nulls("unit")
            .with_columns(pl.col("flagged").clip(0))  # an abstention flags nothing
            .group_by("unit", "day", "age", "flagged", "actual")
            .agg(pl.col("n", "weight", "weight_sq").sum().cast(pl.Float64), changed=pl.col("weight").abs().sum())
        )

    def stored(self, units: list[Unit], metric: str, length: int, first: int, last: int) -> pl.DataFrame:
        register_units(self.store, numbered(units))
        query = statement("target_metric", metric=identifier(metric), same_unit=SAME_UNIT)
        return self._query(query, length=length, **self._days(first, last))

    def untold(self, units: list[Unit], metric: str, length: int, first: int, last: int) -> pl.DataFrame:
        register_units(self.store, numbered(units))
        query = statement("target_untold", metric=identifier(metric), same_unit=SAME_UNIT)
        return self._query(query, length=length, **self._days(first, last))

    def _days(self, first: int, last: int) -> dict[str, date]:
        return {"origin": self.calendar.first, "first": self.calendar.date(first), "last": self.calendar.date(last)}

    def _query(self, query: str, **parameters: object) -> pl.DataFrame:
        found: pl.DataFrame = self.store.connection.sql(query, params={"monitor": self.monitor.name, **parameters}).pl()
        return found
