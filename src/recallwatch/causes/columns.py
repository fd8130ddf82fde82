"""A column that can be searched, and a condition on one: as a mask, as SQL and in words."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.sql import identifier, literal

RARE = "\0"  # stands for every text that too few rows share for it to be kept
_MOST_VALUES_IN_WORDS = 4
_NAME_OR_TEXT = re.compile(r"""("[^"]*")+|('[^']*')+""")

Operator = Literal["is null", "is nan", "is not null", "in", "not in", "is distinct from", "<", ">="]
_MET_BY_NAN_IN_SQL = ("is not null", "not in", "<", ">=")  # or by an infinity. DuckDB ranks NaN above every number
_VERBS = {
    "in": "=",
    "not in": "is not",
    "is distinct from": "is not",
    "is null": "is NULL",
    "is nan": "is NULL or NaN",
    "is not null": "is not NULL",
}


@dataclass(frozen=True)
class Column:
    """NaN is NULL. In a column of text, each value is a position in `texts`."""

    name: str  # as the predictions spell it
    values: Floats
    texts: Sequence[str] | None = None
    missing: Operator = "is null"  # or "is nan", where the source has NaN or infinity too

    @classmethod
    def of(cls, name: str, series: pl.Series) -> Self:
        if series.dtype != pl.String:
            numbers = series.cast(pl.Float64)
            return cls(name, numbers.to_numpy(), missing="is nan" if numbers.is_nan().any() else "is null")
        texts = series.unique().drop_nulls().sort()
        return cls(name, series.cast(pl.Enum(texts)).to_physical().cast(pl.Float64).to_numpy(), texts.to_list())

    def take(self, index: Integers | Mask | slice) -> Self:
        return replace(self, values=self.values[index])

    def has_texts(self) -> Mask:
        """For each of `texts`, whether any row has it."""
        found = np.zeros(len(self.texts or ()) + 1, bool)
        found[np.fmax(self.values, -1).astype(np.intp)] = True  # NaN marks the spare entry
        return found[:-1]

    def value_of(self, code: float) -> str | float:
        return float(code) if self.texts is None else self.texts[int(code)]

    def condition(self, operator: Operator, *values: str | float) -> "Condition":
        return Condition(self.name, operator, values, self.missing == "is nan" and operator in _MET_BY_NAN_IN_SQL)


@dataclass(frozen=True)
class Condition:
    column: str
    operator: Operator
    values: tuple[str | float, ...] = ()
    only_finite: bool = field(default=False, compare=False)  # its SQL must keep out the source's NaN and infinities

    def holds(self, column: Column) -> Mask:
        values, operator = column.values, self.operator
        if operator in ("is null", "is nan", "is not null"):
            return ~np.isnan(values) if operator == "is not null" else np.isnan(values)
        if column.texts is None:
            wanted = [value for value in self.values if not isinstance(value, str)]
        else:
            listed = set(self.values)
            wanted = [code for code, text in enumerate(column.texts) if text in listed]
        if operator in ("<", ">="):
            bound = wanted[0] if wanted else np.nan
            return values < bound if operator == "<" else values >= bound
        if column.texts is None or len(wanted) < 2:
            is_listed = np.isin(values, wanted)
        else:  # a table to look codes up in is several times as fast. NaN looks up its last entry
            is_listed = np.isin(np.arange(len(column.texts) + 1), wanted)[np.fmax(values, -1).astype(np.intp)]
        if operator == "not in":
            return ~is_listed & ~np.isnan(values)
        return is_listed if operator == "in" else ~is_listed

    @property
    def sql(self) -> str:
        if self.operator == "is nan":
            return f"isfinite({identifier(self.column)}) IS NOT TRUE"
        values = ", ".join(literal(value) if isinstance(value, str) else _number_sql(value) for value in self.values)
        if self.operator == "in" and len(self.values) == 1:
            return f"{identifier(self.column)} = {values}"
        listed = f"({values})" if self.operator in ("in", "not in") else values
        compared = f"{identifier(self.column)} {self.operator.upper()} {listed}".rstrip()
        return f"{compared} AND isfinite({identifier(self.column)})" if self.only_finite else compared

    @property
    def words(self) -> str:
        shown = [value_text(value) for value in self.values[:_MOST_VALUES_IN_WORDS]]
        if more := len(self.values) - len(shown):
            shown.append(f"{more:,} more")
        return f"{self.column} {_VERBS.get(self.operator, self.operator)} {' or '.join(shown)}".rstrip()


def conditions_from(stored: Sequence[Mapping[str, Any]]) -> tuple[Condition, ...]:
    """From their fields, as JSON has kept them."""
    return tuple(Condition(**{**each, "values": tuple(each["values"])}) for each in stored)


def all_hold(conditions: Sequence[Condition], columns: Sequence[Column], n_rows: int) -> Mask:
    by_name, inside = {column.name: column for column in columns}, np.ones(n_rows, bool)
    for condition in conditions:
        inside &= condition.holds(by_name[condition.column])
    return inside


def sql_of(conditions: Sequence[Condition]) -> str:
    return " AND ".join(condition.sql for condition in conditions)


def respelled(sql: str, spellings: Mapping[str, str]) -> str:
    """What `sql_of` gave, with other SQL in place of some columns' names."""
    quoted = {identifier(name): spelling for name, spelling in spellings.items()}
    return _NAME_OR_TEXT.sub(lambda found: quoted.get(found[0], found[0]), sql)


def words_of(conditions: Sequence[Condition]) -> str:
    return " and ".join(condition.words for condition in conditions)


def value_text(value: str | float) -> str:
    return (value or "''") if isinstance(value, str) else _number_text(value)


def _number_text(number: float) -> str:
    return f"{number + 0.0:.0f}" if number == round(number) and abs(number) < 1e18 else f"{number:.15g}"


def _number_sql(number: float) -> str:
    """A mean that fills in for missing values needs all 17 digits. With an exponent, DuckDB reads them as a DOUBLE."""
    text = _number_text(number)
    return text if float(text) == number else f"{number:.16e}"


def repeated(ordered: Floats, times: int) -> Floats:
    """The distinct numbers that occur at least so many times in a sorted array."""
    lasts = ordered[times - 1 :]
    found = lasts[ordered[: len(lasts)] == lasts]
    return np.concatenate([found[:1], found[1:][found[1:] > found[:-1]]])


def roundest(lowest: Floats, highest: Floats) -> Floats:
    """For each range, ends included, the number in it with the fewest digits."""
    found = lowest.astype(np.float64)
    is_wide = highest > lowest
    lowest, highest = lowest[is_wide], highest[is_wide]
    digits = np.clip(-np.floor(np.log10(highest - lowest)), -300, 300)
    chosen = lowest
    for places in (digits, digits - 1):  # the first always has such a number, and the second may
        # Dividing by a whole power of ten gives the very number that its digits spell. Multiplying by 0.1 does not.
        up, down = 10 ** np.maximum(places, 0), 10 ** np.maximum(-places, 0)
        candidate = np.ceil(lowest * up / down) * down / up
        chosen = np.where((candidate >= lowest) & (candidate <= highest), candidate, chosen)
    found[is_wide] = chosen
    return found + 0.0
