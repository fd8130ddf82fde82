"""The tallies that alerting reads, in the shapes that it wants."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl

from recallwatch.arrays import Integers
from recallwatch.config import Monitor
from recallwatch.signals.drift.cells import Block, Unit, Units, make_block
from recallwatch.sql import literal
from recallwatch.store.connection import Store
from recallwatch.store.packing import arrival_runs
from recallwatch.store.tallies import read_stored
from recallwatch.tallies.schema import NO_SCORE, UNIT, UNKNOWN

# Past this many pairs of slice and class, a slice's classes are judged together. Each pair costs about 80 kB.
MOST_UNITS = 3000
ROWS_A_BLOCK = 400_000
UNIT_DAYS_A_BLOCK = 50_000
SAME_UNIT = " AND ".join(f"t.{column} IS NOT DISTINCT FROM u.{column}" for column in UNIT)


def numbered(units: Sequence[Unit], numbers: Sequence[int] | None = None) -> pl.DataFrame:
    """With the column `unit`, which by default is their position."""
    frame = pl.DataFrame(list(units), dict.fromkeys(UNIT, pl.String), orient="row")
    return frame.with_columns(unit=pl.Series(numbers or range(len(units)), dtype=pl.Int32))


def register_units(store: Store, units: pl.DataFrame) -> None:
    """As the table `units`, to be joined as `u` to a tally `t` on SAME_UNIT."""
    store.connection.register("units", units.to_arrow())


class StoredTallies:
    """Days are counted from `first`."""

    def __init__(self, store: Store, monitor: Monitor, first: date, size: int) -> None:
        self.store, self.name, self.first, self.size = store, monitor.name, first, size
        # A missed box is known only from its label.
        self._predicted = "bin >= 0" if monitor.task == "detection" else "true"
        self.layers = 2 if monitor.predictions.weight else 1
        self._monitor = f"monitor = {literal(monitor.name)}"
        self._day = f"(day - DATE '{first}')::INTEGER AS day"
        found = store.rows(f"SELECT DISTINCT {', '.join(UNIT)} FROM internal.bins WHERE {self._monitor}")
        self.units = Units(Unit(*unit) for unit in found)
        self.every_unit = list(self.units)
        if len(self.units) > MOST_UNITS:
            self.units = Units(unit for unit in self.units if unit.segment is None or unit.class_ is None)
        counts = "coalesce(sum(n_cells), 0), count(DISTINCT day)"
        rows, days = store.rows(f"SELECT {counts} FROM internal.arrivals WHERE {self._monitor}")[0]
        self._block_days = max(min(ROWS_A_BLOCK * days // max(rows, 1), UNIT_DAYS_A_BLOCK // len(self.units), 366), 1)
        self._blocks: dict[int, Block] = {}
        self._days_with_rows: dict[str | None, dict[str | None, Integers]] = {}

    def _between(self, first: int, last: int) -> str:
        return f"{self._monitor} AND day BETWEEN '{self.first + timedelta(first)}' AND '{self.first + timedelta(last)}'"

    def block(self, day: int) -> Block:
        first = int(day - day % self._block_days)
        if first not in self._blocks:
            self._blocks = dict(list(self._blocks.items())[-1:]) | {first: self._read_block(first)}
        return self._blocks[first]

    def _read_block(self, first: int) -> Block:
        days = min(self._block_days, self.size - first)
        where, position = self._between(first, first + days - 1), self.units.position
        places = [position.get(unit, position[unit._replace(class_=None)]) for unit in self.every_unit]
        units = numbered(self.every_unit, places)
        # A multiclass headline takes its calibration from the top class and its recall from the classes.
        is_headline = pl.col("class").is_null() & self.units.multiclass
        is_pooled = pl.col("class").is_not_null() & pl.col("segment").is_not_null() & (len(places) > len(self.units))
        arrivals = self._arrivals(units.with_columns(is_headline=is_headline, is_pooled=is_pooled), where)
        arrivals["bin"][arrivals["is_pooled"]] = NO_SCORE
        arrivals["flagged"][arrivals["is_headline"]] = UNKNOWN
        register_units(self.store, units.filter(~is_pooled))
        scores = self.store.frame(
            f"""SELECT {self._day}, unit, bin, sum(weight) AS weight, sum(score_sum) AS score_sum
                FROM internal.bins AS t JOIN units AS u ON {SAME_UNIT}
                WHERE {where} AND bin >= 0 AND weight > 0 GROUP BY ALL"""
        )
        columns = {column.name: column.to_numpy() for column in scores}
        return make_block(first, (days, len(self.units), self.layers), arrivals, columns)

    def _arrivals(self, units: pl.DataFrame, where: str) -> dict[str, Any]:
        """The cells of these units as arrays, with the units' other columns in place of their names."""
        runs, run, cells = arrival_runs(read_stored(self.store, "arrivals", self.name, where))
        runs = runs.join(units, on=UNIT, how="left", nulls_equal=True, maintain_order="left").drop(UNIT)
        runs = runs.with_columns((pl.col("day") - self.first).dt.total_days().cast(pl.Int32))
        if runs["unit"].has_nulls():
            wanted = np.flatnonzero(runs["unit"].is_not_null().to_numpy().take(run))
            run, cells = run.take(wanted), {name: values.take(wanted) for name, values in cells.items()}
        return cells | {column.name: column.fill_null(strategy="zero").to_numpy().take(run) for column in runs}

    def days_with_rows(self, unit: Unit) -> Integers:
        if unit.segment not in self._days_with_rows:
            found = self.store.frame(
                f"SELECT DISTINCT segment_value, {self._day} FROM internal.bins WHERE {self._monitor} AND segment = ?",
                unit.segment,
            )
            groups = found.sort("day").partition_by("segment_value", as_dict=True)
            self._days_with_rows[unit.segment] = {value: rows["day"].to_numpy() for (value,), rows in groups.items()}
        return self._days_with_rows[unit.segment].get(unit.value, np.zeros(0, int))
