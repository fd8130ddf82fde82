"""Finding and checking the columns that `inputs` names."""

import re
from collections.abc import Sequence

from recallwatch.config import Monitor
from recallwatch.errors import InputError
from recallwatch.files.words import is_missing
from recallwatch.sources.tables import Table, is_number, is_time
from recallwatch.sql import identifier, statement

_VERSION = re.compile(r"version|release|(^|[\W_])ver($|[\W_])", re.IGNORECASE)  # 4.10 comes after 4.9, and is not 4.1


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


def input_sql(table: Table, column: str) -> str:
    """SQL for a loaded table's column as numbers or as text."""
    value, sql_type = table.value(column, "inputs"), table.types[column]
    if is_time(sql_type) or sql_type.startswith(("TIME", "INTERVAL", "BLOB")):
        raise InputError(
            f"{table.title} has {sql_type} in column {column!r}, but an input must hold numbers or categories. Remove "
            f"it from {table.workspace.setting('inputs')}, or derive a number from it, such as the hour, in a query."
        )
    if is_number(sql_type) or (not table.has_types and _holds_numbers(table, column)):
        return table.number(column, "inputs")
    return value if sql_type == "VARCHAR" else f"{value}::VARCHAR"


def _holds_numbers(table: Table, column: str) -> bool:
    if table.types[column] != "VARCHAR" or _VERSION.search(column):
        return False
    value = identifier(column)
    query = statement("input_spellings", column=value, relation=table.relation, is_missing=is_missing(value))
    return bool(table.workspace.row(query)[0])
