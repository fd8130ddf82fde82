"""Which columns identify a prediction, and making them comparable on both sides."""

from collections.abc import Sequence
from dataclasses import dataclass

from recallwatch.config.sources import Source
from recallwatch.errors import InputError, listing
from recallwatch.sources.clock import Clock
from recallwatch.sources.tables import FITS_BIGINT, INTEGER_TYPES, Table, is_number, is_time

_EXACT_BELOW = {"FLOAT": 2**24, "DOUBLE": 2**53}


@dataclass(frozen=True)
class Ids:
    names: tuple[str, ...]  # as the predictions spell them
    starts_with_integer: bool  # so ranges of its first part can be read apart

    @property
    def columns(self) -> list[str]:
        return [f"id_{position}" for position in range(len(self.names))]

    @property
    def listed(self) -> str:
        return ", ".join(self.columns)

    @property
    def key(self) -> str:
        """SQL for the whole id as one integer or text, on either side. It is null where a part of the id is."""
        if not self.names:
            return "NULL::BIGINT"
        if len(self.names) == 1:
            return "try_cast(id_0 AS BIGINT)" if self.starts_with_integer else "id_0::VARCHAR"
        return "(" + " || ".join(f"strlen({part}::VARCHAR) || ':' || {part}::VARCHAR" for part in self.columns) + ")"


NO_IDS = Ids((), starts_with_integer=False)


def find_ids(table: Table, source: Source, side: str, predictions: Source, default: tuple[str, ...]) -> list[str]:
    """A table that names no id follows the predictions, unless it lacks their one column and has the default."""
    names = predictions.id if predictions.is_set("id") else default
    if source.is_set("id"):
        names = source.id
    elif len(names) == 1 and not table.has(names[0]):
        names = default
    return [table.require(name, f"{side}.id", "id") for name in names]


def bind_ids(
    left: Table,
    ours: Sequence[str],
    right: Table,
    theirs: Sequence[str],
    sides: tuple[str, str] = ("predictions", "labels"),
) -> tuple[Ids, dict[str, str], dict[str, str]]:
    """The id, and SQL for its columns in each of two tables, such that they compare as meant."""
    if len(ours) != len(theirs):
        raise InputError(
            f"{sides[0]}.id names {listing(ours)} but {sides[1]}.id names {listing(theirs)}. "
            "List the same number of columns on both sides, in matching order."
        )
    pairs = (_joinable(left, one, right, other) for one, other in zip(ours, theirs, strict=True))
    left_sql, right_sql, types = zip(*pairs, strict=True)
    ids = Ids(tuple(ours), starts_with_integer=types[0] in FITS_BIGINT)
    return ids, dict(zip(ids.columns, left_sql, strict=True)), dict(zip(ids.columns, right_sql, strict=True))


def _joinable(predictions: Table, left: str, labels: Table, right: str) -> tuple[str, str, str]:
    """SQL for an id column on each side such that equal ids are spelled alike, and their type."""
    sides = [(predictions, left), (labels, right)]
    types = [table.types[column] for table, column in sides]
    sql = [table.value(column, "an id") for table, column in sides]
    textual = [kind == "VARCHAR" or kind.startswith("ENUM") for kind in types]
    if "TIMESTAMPTZ_NS" in types and all(map(is_time, types)):
        sql, types = map(list, zip(*(table.time(column, "an id") for table, column in sides), strict=True))
    if types[0] == types[1] or all(textual) or set(types) <= INTEGER_TYPES:
        return sql[0], sql[1], types[0]
    if all(map(is_time, types)):
        local = [
            Clock(column, kind, predictions.workspace.timezone).local for column, kind in zip(sql, types, strict=True)
        ]
        return f"{local[0]}::TIMESTAMP", f"{local[1]}::TIMESTAMP", "TIMESTAMP"
    conflict = f"Prediction id {left!r} is {types[0]} and label id {right!r} is {types[1]}"
    cure = "Give both the same type, in the source or in a query."
    if all(map(is_number, types)):
        for (table, _), column, kind in zip(sides, sql, types, strict=True):
            if kind in _EXACT_BELOW and (
                rounded := _example(table, column, f"isfinite({column}) AND abs({column}) >= {_EXACT_BELOW[kind]}")
            ):
                raise InputError(f"{conflict}, which is too coarse to tell ids such as {rounded} apart. {cure}")
        if whole := next((kind for kind in types if kind in INTEGER_TYPES), None):
            sql = [
                column if kind == whole else f"if({column} = trunc({column}), try_cast({column} AS {whole}), NULL)"
                for column, kind in zip(sql, types, strict=True)
            ]
            return sql[0], sql[1], whole
        scales = [int(kind[kind.index(",") + 1 : -1]) for kind in types if kind.startswith("DECIMAL")]
        common = f"DECIMAL(38,{max(scales)})" if len(scales) == len(types) else "DOUBLE"
        return f"{sql[0]}::{common}", f"{sql[1]}::{common}", common
    if not any(textual):
        raise InputError(f"{conflict}, so they cannot be matched. {cure}")
    side = textual.index(True)
    table, text, kind = sides[side][0], f"{sql[side]}::VARCHAR", types[1 - side]
    kind = "BIGINT" if kind in _EXACT_BELOW else kind
    sql[side] = f"try_cast({text} AS {kind})"
    respelled = kind in INTEGER_TYPES and _example(table, text, f"{sql[side]}::VARCHAR <> {text}")
    if respelled:
        raise InputError(f"{conflict}, and text such as {respelled} may or may not mean that number. {cure}")
    if not _example(table, text, f"{sql[side]} IS NOT NULL") and (
        other := _example(table, text, f"{text} IS NOT NULL")
    ):
        raise InputError(f"{conflict}, and none of the text, such as {other}, reads as {kind}. {cure}")
    if types[1 - side] in _EXACT_BELOW:
        sql[1 - side] = f"try_cast({sql[1 - side]} AS {kind})"
    return sql[0], sql[1], kind


def _example(table: Table, value: str, condition: str) -> str | None:
    found = table.workspace.connection.sql(f"SELECT {value} FROM {table.relation} WHERE {condition} LIMIT 1").fetchall()
    return repr(found[0][0]) if found else None
