"""Finding and checking the columns that `inputs` names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from recallwatch.causes.coarsening import LEAST_SHARED_ROWS
from recallwatch.config import Monitor
from recallwatch.errors import InputError
from recallwatch.files.words import is_missing
from recallwatch.sources.tables import Table, is_number, is_time
from recallwatch.sql import identifier, statement

_VERSION = re.compile(r"version|release|(^|[\W_])ver($|[\W_])", re.IGNORECASE)  # 4.10 comes after 4.9, and is not 4.1
_FIRST_ROWS, _LEAST_VALUES, _NEARLY_ALL = 10_000, 500, 0.95  # for telling text that is each row's own


class Input(NamedTuple):
    sql: str  # over the loaded table, as numbers or as text
    own_sql: str  # over the source's own columns, for a cause's condition


def find_inputs(table: Table, monitor: Monitor, taken: dict[str, Sequence[str | None]]) -> dict[str, str]:
    """The table's own spelling of each. `taken` has the columns that are no inputs, by what they are."""
    found, setting = {}, table.workspace.setting("inputs")
    for name in monitor.inputs:
        found[name] = column = table.require(name, "inputs", "text")
        if role := next((role for role, columns in taken.items() if column in columns), None):
            raise InputError(f"Column {column!r} is {role}, and not an input of the model. Remove it from {setting}.")
        if list(found.values()).count(column) > 1:
            raise InputError(f"{setting} names column {column!r} twice. Remove one.")
    return found


def bind_input(table: Table, column: str) -> Input:
    value, own, sql_type = table.value(column, "inputs"), table.own_sql(column), table.types[column]
    setting = table.workspace.setting("inputs")
    if is_time(sql_type) or sql_type.startswith(("TIME", "INTERVAL", "BLOB")):
        raise InputError(
            f"{table.title} has {sql_type} in column {column!r}, but an input must hold numbers or categories. Remove "
            f"it from {setting}, or derive a number from it, such as the hour, in a query."
        )
    if is_number(sql_type):
        return Input(table.number(column, "inputs"), own)
    is_inside = column not in table.columns  # what comes out of JSON text is text too
    if (is_inside or not table.has_types) and _holds_numbers(table, column):
        return Input(table.number(column, "inputs"), f"try_cast({own} AS DOUBLE)" if is_inside else own)
    text = value if sql_type == "VARCHAR" else f"{value}::VARCHAR"
    first_rows = f"SELECT {text} AS value FROM {table.relation} LIMIT {_FIRST_ROWS}"
    n_values, n_distinct = table.workspace.row(f"SELECT count(value), count(DISTINCT value) FROM ({first_rows})")
    if n_values >= _LEAST_VALUES and n_distinct >= _NEARLY_ALL * n_values:
        raise InputError(
            f"Column {column!r} has {n_distinct:,} different texts in its first {n_values:,}, as ids and free text "
            f"do, but only a text that {LEAST_SHARED_ROWS} rows share can be searched. Remove it from {setting}, "
            "or make a number or a category of it in a query."
        )
    return Input(text, own)


def _holds_numbers(table: Table, column: str) -> bool:
    if table.types[column] != "VARCHAR" or _VERSION.search(column):
        return False
    value = identifier(column)
    query = statement("input_spellings", column=value, relation=table.relation, is_missing=is_missing(value))
    return bool(table.workspace.row(query)[0])
