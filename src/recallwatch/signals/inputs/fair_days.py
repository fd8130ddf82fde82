"""Each day's fair sample as arrays, decoded once however many windows it is part of."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.causes.columns import Column, Condition, Operator, all_hold
from recallwatch.causes.drawing import COLUMN

_OUTPUTS = ["score", "flagged", "predicted"]
_DAYS_READ_AT_ONCE, _DAYS_KEPT = 64, 80


class DrawnRows(Protocol):
    @property
    def days(self) -> Sequence[date]:
        """Those that have rows with every input, ascending."""

    def fair(self, days: Sequence[date]) -> pl.DataFrame: ...

    def positives(self, days: Sequence[date], columns: Sequence[str] | None = None) -> pl.DataFrame: ...

    def outcomes(self, days: Sequence[date]) -> pl.DataFrame:
        """The positives with no searchable column, summed as cells of the tallies are."""


@dataclass(frozen=True)
class Days:
    """The rows of some days, in order."""

    days: Sequence[date]
    sizes: Integers
    columns: dict[str, Column]  # those that can be searched
    outputs: dict[str, Column]

    @cached_property
    def starts(self) -> Integers:
        return np.append(0, self.sizes.cumsum())

    def part(self, first: int, end: int) -> Self:
        """By the days' positions."""
        rows = slice(int(self.starts[first]), int(self.starts[end]))
        columns, outputs = ({name: c.take(rows) for name, c in of.items()} for of in (self.columns, self.outputs))
        return type(self)(self.days[first:end], self.sizes[first:end], columns, outputs)

    def holds(self, conditions: Sequence[Condition]) -> Mask:
        return all_hold(conditions, [self.columns[each.column] for each in conditions], int(self.starts[-1]))

    def daily(self, marked: Mask) -> Integers:
        return np.diff(np.flatnonzero(marked).searchsorted(self.starts))


class FairDays:
    def __init__(self, drawn: DrawnRows) -> None:
        self._drawn = drawn
        self._arrays: dict[date, Floats] = {}  # [column, row]
        self._names: list[str] = []
        self._texts: dict[str, list[str]] = {}
        self._with_nan: set[str] = set()

    def of(self, days: Sequence[date]) -> Days:
        """Windows move forward, so the following days are read too, and earlier ones are forgotten."""
        if missing := [day for day in days if day not in self._arrays]:
            kept = {*days, *sorted(self._arrays)[-_DAYS_KEPT:]}
            self._arrays = {day: rows for day, rows in self._arrays.items() if day in kept}
            following = [day for day in self._drawn.days if day > days[-1] and day not in self._arrays]
            self._read([*missing, *following[:_DAYS_READ_AT_ONCE]])
        parts = [self._arrays[day] for day in days]
        columns = {
            name: Column(name.removeprefix(COLUMN), values, self._texts.get(name), self._missing(name))
            for name, values in zip(self._names, np.concatenate(parts, axis=1), strict=True)
        }
        outputs = {name: columns.pop(name) for name in _OUTPUTS}
        sizes = np.array([part.shape[1] for part in parts])
        return Days(days, sizes, {column.name: column for column in columns.values()}, outputs)

    def _missing(self, name: str) -> Operator:
        return "is nan" if name in self._with_nan else "is null"

    def _read(self, days: Sequence[date]) -> None:
        rows = self._drawn.fair(days)
        self._names = [*_OUTPUTS, *(name for name in rows.columns if name.startswith(COLUMN))]
        arrays = np.stack([self._numbers(rows[name]) for name in self._names])
        sizes = dict(rows["day"].value_counts().iter_rows())
        ends = np.cumsum([sizes.get(day, 0) for day in sorted(days)])
        self._arrays |= dict(zip(sorted(days), np.split(arrays, ends[:-1], axis=1), strict=True))

    def _numbers(self, series: pl.Series) -> Floats:
        """A text keeps its code, since new ones are only added at the end."""
        column = Column.of(series.name, series)
        if column.texts is None:
            self._with_nan |= {series.name} if column.missing == "is nan" else set()
            return column.values
        codes = {text: code for code, text in enumerate(self._texts.get(series.name, ()))}
        recoded = np.array([*(codes.setdefault(text, len(codes)) for text in column.texts), np.nan])
        self._texts[series.name] = list(codes)
        values: Floats = recoded[np.fmax(column.values, -1).astype(np.intp)]
        return values
