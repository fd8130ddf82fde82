"""What a column's name and a sample of its values say about it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from recallwatch.files.times import SERIAL_DAYS
from recallwatch.files.words import NO_VALUE
from recallwatch.tallies.classes import MAX_CLASSES, Classes, is_boolean, spelling
from recallwatch.tallies.schema import POSITIVE

_NUMBER = r"^[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?\s?%?$"
_DATE = r"(?i)^(\w{3,9},? )?(\d{1,4}[-/. 年]\w{1,9}[-/. 月] ?\d{1,4}|[a-z]{3,9}\.? +\d\d?\w*,? \d|\d{8}t\d)"
_EMPTY = ["", *NO_VALUE]
_TIME_WORDS = "at on ts time timestamp date day dt datetime epoch when ds ms"
_PACKED_DATES = (19e6, 21e6)  # such as 20260131
_EPOCH_TIMES = (6e8, 5e18)  # from seconds in 1989 to nanoseconds in 2128


def words(name: str) -> set[str]:
    """`scoredAt`, `scored_at` and `Scored At` are all {scored, at}."""
    return set(re.findall(r"[^\W\d_]+|\d+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).casefold()))


def says(name: str, vocabulary: str) -> bool:
    """Whether a name has one of the words, or its plural."""
    return any({word, f"{word}s"} & words(name) for word in vocabulary.split())


def says_yes(value: str) -> bool:
    """As 1, true and Y do."""
    return Classes(("0", "1"), binary=True).code(value) == POSITIVE


def as_classes(values: pl.Series) -> pl.Series:
    """Values as a monitor compares them with classes, and NULL where there is none."""
    text = values.cast(pl.String)
    spellings = {value: spelling(value) for value in text.drop_nulls().unique()}
    known = {value: word for value, word in spellings.items() if word not in _EMPTY}
    return text.replace_strict(known, default=None, return_dtype=pl.String)


def as_numbers(values: pl.Series) -> pl.Series:
    """Near enough to tell what a column is. A monitor's own reading is stricter."""
    if values.dtype != pl.String:
        return values.cast(pl.Float64).fill_nan(None)
    numbers = values.str.replace(",", ".").str.strip_chars("% \u00a0\n").cast(pl.Float64, strict=False)
    divisors = values.str.ends_with("%").replace_strict({True: 100, False: 1}, default=1)
    return (numbers / divisors).fill_nan(None)


@dataclass(frozen=True)
class Column:
    name: str
    sample: pl.Series
    is_uuid: bool = False  # by its type, and then equal to any spelling of it

    def says(self, vocabulary: str) -> bool:
        return says(self.name, vocabulary)

    @cached_property
    def filled(self) -> pl.Series:
        values = self.sample.drop_nulls()
        if values.dtype == pl.String:
            return values.filter(~values.str.to_lowercase().is_in(_EMPTY))
        return values.drop_nans() if values.dtype.is_float() else values

    @cached_property
    def n_distinct(self) -> int:
        return self.filled.n_unique()

    def _mostly(self, pattern: str) -> bool:
        return self.filled.dtype == pl.String and share(self.filled.head(5000).str.contains(pattern)) > 0.9

    @cached_property
    def numbers(self) -> pl.Series | None:
        return as_numbers(self.filled).drop_nulls() if self.filled.dtype.is_numeric() or self._mostly(_NUMBER) else None

    def within(self, low: float, high: float) -> bool:
        """Whether the values are numbers in a range, but for strays."""
        return self.numbers is not None and share(self.numbers.is_between(low, high)) > 0.94

    @cached_property
    def is_fractional(self) -> bool:
        return self.numbers is not None and share(self.numbers % 1 != 0) > 0.1

    @cached_property
    def is_time(self) -> bool:
        if isinstance(self.sample.dtype, pl.Date | pl.Datetime) or (self.numbers is None and self._mostly(_DATE)):
            return not self.says("version")
        counts_time = any(self.within(*span) for span in (_PACKED_DATES, _EPOCH_TIMES, SERIAL_DAYS))
        return counts_time and self.says(_TIME_WORDS)

    @cached_property
    def is_category(self) -> bool:
        few = 0 < self.n_distinct <= MAX_CLASSES and (self.n_distinct <= 10 or 2 * self.n_distinct <= len(self.filled))
        return few and not (self.is_time or self.is_fractional)

    @cached_property
    def classes(self) -> set[str]:
        return set(as_classes(self.filled.unique()).drop_nulls()) if self.is_category else set()

    @cached_property
    def is_flag(self) -> bool:
        return bool(self.classes) and all(map(is_boolean, self.classes))

    @cached_property
    def could_be_id(self) -> bool:
        if self.is_time or self.is_fractional or self.sample.dtype == pl.Boolean or not self.n_distinct:
            return False
        return self.says_id or (self.n_distinct > 0.5 * len(self.filled) and self.n_distinct > 3)

    @property
    def says_id(self) -> bool:
        return self.says("id uuid guid key ref reference no nr number pk") or self.name.lower().endswith("id")


def named_for(name: str, columns: Iterable[Column]) -> Column | None:
    """The one with the shortest name that has all the words of this one."""
    fitting = (column for column in columns if words(name) <= words(column.name))
    return min(fitting, key=lambda column: len(column.name), default=None)


def share(flags: pl.Series) -> float:
    return float(flags.sum()) / len(flags) if len(flags) else 0.0
