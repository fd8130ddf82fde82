"""A frame's columns as the codes, numbers and times that the fold reads."""

from collections import Counter
from collections.abc import Mapping
from functools import reduce
from operator import add

import polars as pl

from recallwatch.analysis.frames import computed
from recallwatch.analysis.options import Options
from recallwatch.config.files import FileFormat
from recallwatch.errors import InputError, listing
from recallwatch.files.numbers import number_expressions
from recallwatch.files.relations import time_expression
from recallwatch.sources.values import MAX_SLICES
from recallwatch.tallies.classes import (
    MAX_CLASSES,
    Classes,
    binary_classes,
    decision_codes,
    declared_classes,
    is_boolean,
    spelling,
)
from recallwatch.tallies.schema import UNKNOWN

_FIRST_LOOK_ROWS = 100_000
_FEW_VALUES = 4  # up to here, comparing each row with each value is faster than hashing it
_NO_CLASSES = Classes((), binary=False)


class Values:
    """A column with few distinct values, and how often each occurs, as text."""

    def __init__(self, column: pl.Series, cure: str, most: int = 2 * MAX_CLASSES) -> None:
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            raise InputError(f"Column {column.name!r} holds {column.dtype}, not single values. {cure}.")
        self.name, self._column = column.name, column.alias("value")
        # A look at the first rows refuses a column of ids at once, and usually finds every value of a binary one.
        self._values = self._column.head(_FIRST_LOOK_ROWS).drop_nulls().unique()
        n_masks = len(self._values) if len(self._values) <= _FEW_VALUES else 0
        self._masks = [self._column == self._values[i : i + 1] for i in range(n_masks)]
        counts = [int(mask.sum()) for mask in self._masks]
        if sum(counts) < column.count() and len(self._values) <= most:
            found = self._column.value_counts().drop_nulls()
            self._values, self._masks, counts = found["value"], [], found["count"].to_list()
        if len(self._values) > most:
            raise InputError(f"Column {column.name!r} holds over {most:,} different values. {cure}.")
        self._texts = self._values.cast(pl.String).replace("-0.0", "0.0").to_list()
        self.counts = dict(zip(self._texts, counts, strict=True))

    def coded(self, codes: Mapping[str, int]) -> pl.Series:
        """Each row's code. Null stays null."""
        kind = pl.Int8 if max(codes.values(), default=0) < 127 else pl.Int16
        if not self.counts:
            return pl.repeat(None, len(self._column), dtype=kind, eager=True)
        wanted = [codes[text] for text in self._texts]
        if self._masks:
            return reduce(add, (mask.cast(kind) * code for mask, code in zip(self._masks, wanted, strict=True)))
        return self._column.replace_strict(self._values, wanted, return_dtype=kind)


def class_values(column: pl.Series, setting: str) -> Values:
    return Values(column, f"The limit is {MAX_CLASSES:,} classes: set {setting} to a column of classes")


def slices(column: pl.Series) -> tuple[list[str | None], pl.Series]:
    """A segment's values, with None last, and each row's position among them."""
    column = column.fill_nan(None) if column.dtype.is_float() else column
    values = Values(column, "Group its values, or slice by another column", MAX_SLICES)
    names = sorted(values.counts)
    return [*names, None], values.coded({name: code for code, name in enumerate(names)}).fill_null(len(names))


def numbers(column: pl.Series, setting: str, format: FileFormat) -> pl.Series:
    """As Float64, or as Float32 if that is what it holds. Text is read as it is in a CSV file."""
    if column.dtype in (pl.Float32, pl.Float64):
        return column
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64)
    if column.dtype != pl.String:
        raise InputError(
            f"Column {column.name!r} holds {column.dtype}, but {setting} must hold numbers. "
            "Name another column, or convert this one."
        )
    name = column.name
    return computed(
        column.str.strip_chars().replace("", None).to_frame(),
        lambda database, table: number_expressions(database, table, [name], format.decimal, False, "the data")[name],
    ).alias(name)


def times(column: pl.Series, options: Options) -> pl.Series:
    """As dates, or as times on the wall clock of the options' zone."""
    if column.dtype.is_nested() or column.dtype in (pl.Boolean, pl.Time, pl.Duration):
        raise InputError(f"Column {column.name!r} holds {column.dtype}, not dates or times. Name another column.")
    if column.dtype not in (pl.Date, pl.Datetime):
        name = column.name
        column = computed(
            column.to_frame(), lambda database, table: time_expression(database, table, name, options, options.timezone)
        )
    return wall_clock(column, options.timezone)


def wall_clock(column: pl.Series, zone: str) -> pl.Series:
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return column.dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return column


def find_classes(options: Options, labels: Values, decisions: Values | None, *, has_score: bool) -> Classes:
    if options.declared_classes:
        return declared_classes(options.declared_classes, labels.counts, labels.name)
    if decisions and (options.confidence or not (has_score or _says_binary(options, labels, decisions))):
        names = _every_value(labels, decisions)
        if len(names) == 1:
            return Classes(tuple(names), binary=False)
        return declared_classes(names, labels.counts, labels.name)
    named = options.positive is not None or options.negative is not None
    stated = stated_values(labels)
    if not named and 2 * sum(n for value, n in stated.items() if not is_boolean(value)) > stated.total():
        raise InputError(
            f"Column {labels.name!r} holds {listing(sorted(stated))}, not 0/1, true/false or yes/no. Set --positive "
            "to the class that the model looks for. For several classes, use --scores CLASS=COLUMN, or --decision "
            "with --confidence."
        )
    return binary_classes(labels.counts, labels.name, options.positive, options.negative)


def code_decisions(decisions: Values, classes: Classes, flag: str | None, setting: str = "--flag") -> pl.Series:
    try:
        return decisions.coded(decision_codes(classes, decisions.counts, decisions.name, flag))
    except InputError as error:
        raise InputError(str(error).replace("predictions.positive", setting)) from None


def stated_values(values: Values) -> Counter[str]:
    """The values that say something, with 2.0 as 2: one missing value turns whole numbers into floats."""
    stated: Counter[str] = Counter()
    for value, n in values.counts.items():
        if _NO_CLASSES.code(value) != UNKNOWN:
            word = spelling(value)
            stated[word if word.lstrip("-").isdigit() else value.strip()] += n
    return stated


def _says_binary(options: Options, labels: Values, decisions: Values) -> bool:
    """Other values beside 0 and 1 are strays, unless both columns use one or the classes count on to 2."""
    if options.model_fields_set & {"positive", "negative", "flag"}:
        return True
    columns = [stated_values(labels), stated_values(decisions)]
    others = [{value for value in column if not is_boolean(value)} for column in columns]
    if others[0] & others[1] or "2" in others[0] | others[1]:
        return False
    return any(
        2 * sum(column[value] for value in other) <= column.total()
        for column, other in zip(columns, others, strict=True)
        if column
    )


def _every_value(labels: Values, decisions: Values) -> list[str]:
    """Letter case tells classes apart, except where it is only the two columns that differ in it."""
    true, decided = set(stated_values(labels)), set(stated_values(decisions))
    respelled = {spelling(value) for value in true - decided}
    names = true | {value for value in decided if spelling(value) not in respelled}
    return sorted(names, key=lambda name: (not name.isdecimal(), len(name) * name.isdecimal(), name))
