"""The tallies that alerting reads, in the shapes that it wants."""

from collections.abc import Sequence
from copy import copy
from datetime import date, timedelta
from threading import Lock
from typing import Any

import numpy as np
import polars as pl

from recallwatch.arrays import Integers
from recallwatch.config import Monitor
from recallwatch.signals.drift.cells import DayCells, RankedScores, Unit, Units, cells_by_day
from recallwatch.sql import statement
from recallwatch.store.connection import Store
from recallwatch.store.packed_arrivals import arrival_runs
from recallwatch.store.tallies import on_days, read, read_stored
from recallwatch.tallies.schema import NEGATIVE, NO_SCORE, UNIT, UNKNOWN

# Past this many pairs of slice and class, a slice's classes are judged together. Each pair costs about 200 kB.
MOST_UNITS = 3000
ROWS_A_BLOCK = 400_000
UNIT_DAYS_A_BLOCK = 50_000
# Where labels come late, a day is read at several ages: for its own verdict, and later as part of the reference.
DAYS_KEPT_WITH_LATE_LABELS = 200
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

    is_by_amount = False

    def __init__(self, store: Store, monitor: Monitor, first: date, size: int) -> None:
        self.store, self.name, self.first, self.size = store, monitor.name, first, size
        self.every_unit = list(Units(Unit(*unit) for unit in store.rows(statement("alerting_units"), self.name, first)))
        # A true class that the model cannot answer has no recall to lose.
        answerable = {None, *monitor.declared_classes}
        if monitor.kind == "multiclass":
            answered = store.rows("SELECT DISTINCT predicted FROM internal.confusion WHERE monitor = ?", self.name)
            answerable.update(name for (name,) in answered)
        self._judged = [unit for unit in self.every_unit if monitor.kind != "multiclass" or unit.class_ in answerable]
        self.units = Units(self._judged)
        if len(self.units) > MOST_UNITS:
            self.units = Units(unit for unit in self.units if unit.segment is None or unit.class_ is None)
        [(rows, days)] = store.rows(statement("alerting_size"), self.name)
        self._block_days = max(min(ROWS_A_BLOCK * days // max(rows, 1), UNIT_DAYS_A_BLOCK // len(self.units), 366), 1)
        self._blocks: dict[int, list[DayCells]] = {}  # by their first day, the least recently used first
        self._blocks_kept = 2
        self._reading = Lock()  # a fit's threads may ask for ranks while its next days are read
        self._days_with_rows: dict[str | None, dict[str | None, Integers]] = {}

    def by_amount(self) -> "StoredTallies":
        weighed = copy(self)
        weighed.is_by_amount, weighed._blocks = True, {}
        return weighed

    def _between(self, first: int, last: int) -> str:
        return f"day BETWEEN '{self._date(first)}' AND '{self._date(last)}'"

    def _date(self, day: int) -> date:
        return self.first + timedelta(int(day))

    def day_cells(self, day: int) -> DayCells:
        first = day - day % self._block_days
        days = range(first, min(first + self._block_days, self.size))
        with self._reading:
            block = self._blocks.pop(first, None) or self._read_block(days)
        self._blocks[first] = block
        if len(self._blocks) > self._blocks_kept:
            del self._blocks[next(iter(self._blocks))]
        return block[day - first]

    def _read_block(self, days: range) -> list[DayCells]:
        position = self.units.position
        units = numbered(
            self._judged, [position.get(unit, position[unit._replace(class_=None)]) for unit in self._judged]
        )
        # A multiclass headline takes its calibration from the top class and its recall from the classes.
        is_headline = pl.col("class").is_null() & self.units.multiclass
        is_pooled = pl.col("class").is_not_null() & pl.col("segment").is_not_null() & (len(units) > len(self.units))
        marked = units.with_columns(is_headline=is_headline, is_pooled=is_pooled)
        arrivals = self._arrivals(marked, self._between(days[0], days[-1]))
        arrivals["bin"][arrivals["is_pooled"]] = NO_SCORE
        # An abstention flags nothing.
        arrivals["flagged"] = np.where(arrivals["is_headline"], UNKNOWN, np.maximum(arrivals["flagged"], NEGATIVE))
        if arrivals["age"].any():
            self._blocks_kept = DAYS_KEPT_WITH_LATE_LABELS // self._block_days + 2
        register_units(self.store, units.filter(~is_pooled))
        query = statement("alerting_scores", same_unit=SAME_UNIT)
        scores = self.store.frame(query, self.name, self.first, self._date(days[0]), self._date(days[-1]))
        return cells_by_day(days, len(self.units), arrivals, {column.name: column.to_numpy() for column in scores})

    def ranked_scores(self, days: Integers) -> RankedScores:
        with self._reading:
            ranks = read(self.store, "ranks", self.name, on_days([self._date(day) for day in days]))
        ranks = ranks.join(numbered(self.units), on=UNIT, nulls_equal=True)
        lists = ["scores", "negatives", "positives"]
        return RankedScores(*(column.to_numpy() for column in ranks.select("unit", *lists).explode(lists)))

    def _arrivals(self, units: pl.DataFrame, where: str) -> dict[str, Any]:
        """The cells of these units as arrays, with the units' other columns in place of their names."""
        tally = "amounts" if self.is_by_amount else "arrivals"
        runs, run, cells = arrival_runs(read_stored(self.store, tally, self.name, where))
        runs = runs.join(units, on=UNIT, how="left", nulls_equal=True, maintain_order="left").drop(UNIT)
        runs = runs.with_columns((pl.col("day") - self.first).dt.total_days().cast(pl.Int32))
        if runs["unit"].has_nulls():
            wanted = np.flatnonzero(runs["unit"].is_not_null().to_numpy().take(run))
            run, cells = run.take(wanted), {name: values.take(wanted) for name, values in cells.items()}
        return cells | {column.name: column.fill_null(strategy="zero").to_numpy().take(run) for column in runs}

    def days_with_rows(self, unit: Unit) -> Integers:
        if unit.segment not in self._days_with_rows:
            found = self.store.frame(statement("alerting_slice_days"), self.name, self.first, unit.segment)
            groups = found.sort("day").partition_by("segment_value", as_dict=True)
            self._days_with_rows[unit.segment] = {value: rows["day"].to_numpy() for (value,), rows in groups.items()}
        return self._days_with_rows[unit.segment].get(unit.value, np.zeros(0, int))
