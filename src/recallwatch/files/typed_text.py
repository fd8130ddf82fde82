"""Text files, through Parquet copies in which each column has the type of its role."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import duckdb

from recallwatch.config.files import FileFormat
from recallwatch.errors import InputError
from recallwatch.files import words
from recallwatch.files.bundles import take_parquet
from recallwatch.files.copies import Copies, digest
from recallwatch.files.folders import Listing
from recallwatch.files.numbers import number_expressions
from recallwatch.files.parquet import read_parquet, write_parquet
from recallwatch.files.roles import NUMBER_ROLES, Role
from recallwatch.files.text_copies import TextFiles, tidy
from recallwatch.files.text_rows import TextRows
from recallwatch.files.times import TimeColumn
from recallwatch.sql import identifier, let


class TypedText:
    """How a column is read is decided from all of its values. If a new file changes that, every copy is typed again."""

    converts_times = False  # that was done in the copies

    def __init__(self, connection: duckdb.DuckDBPyConnection, listing: Listing, format: FileFormat, copies: Copies):
        self._connection, self._path, self._format, self._copies = connection, listing.path, format, copies
        self._text = TextFiles(connection, listing, format, copies)
        self.columns = self._text.columns

    def relation(self, roles: Mapping[str, Role | None], timezone: str, added: Mapping[str, str] | None = None) -> str:
        """SQL to put after FROM, with the columns of `roles` and the rows in file order.

        `added` has SQL for columns that are made from the others, and may take their place.

        A number is DOUBLE, and a time is DATE, TIMESTAMP or TIMESTAMPTZ. Every other column is VARCHAR, trimmed, and
        NULL where empty.
        """
        copies, columns = self._text.copies, self.columns
        if added:
            tidied = {column: let("_value", f"{sql}::VARCHAR", tidy("_value")) for column, sql in added.items()}
            wanted = [*roles, *(repeat for column in roles for repeat in self._repeats_of(column))]
            copies, columns = self._derived(self._rows(copies, columns), wanted, tidied), wanted
        if given := {column: role for column, role in roles.items() if role}:
            rows, wanted = self._rows(copies, columns), [column for column in columns if column in roles]
            copies = self._derived(rows, wanted, self._expressions(rows, given, timezone))
        return read_parquet(copies, hive=False)

    def _rows(self, copies: Sequence[Path], columns: Sequence[str]) -> TextRows:
        """Each copy with all of these columns, though its own files may lack some."""
        none = f"SELECT {', '.join(f'NULL::VARCHAR AS {identifier(column)}' for column in columns)} WHERE false"
        parts = {copy.stem: f"(FROM {read_parquet([copy], hive=False)} UNION ALL BY NAME {none})" for copy in copies}
        return TextRows(self._connection, parts, self._copies)

    def _derived(self, rows: TextRows, columns: Sequence[str], expressions: Mapping[str, str]) -> list[Path]:
        """A copy of these columns for each part, with some of them replaced."""
        named = {column: identifier(column) for column in columns}
        listed = ", ".join(f"{expressions.get(column, name)} AS {name}" for column, name in named.items())
        copies = {self._copies.place(f"{name}.{digest(listed)}.parquet"): part for name, part in rows.parts.items()}
        for copy, part in copies.items():
            if not (copy.exists() or take_parquet(self._connection, self._copies, copy.name, copy)):
                write_parquet(self._connection, f"SELECT {listed} FROM {part}", copy)
        return list(copies)

    def _expressions(self, rows: TextRows, roles: Mapping[str, Role], timezone: str) -> dict[str, str]:
        self._refuse_repeats(rows, roles)
        format, name = self._format, self._path.name
        numbers = {column: role == "probability" for column, role in roles.items() if role in NUMBER_ROLES}
        typing = number_expressions(rows, numbers, format.decimal, self._text.has_semicolons, name)
        for column, role in roles.items():
            if role == "time":
                times = TimeColumn(rows, identifier(column), f"Column {column!r} of {name}", timezone)
                typing[column] = times.expression(format.date_format)
            elif role == "id":
                typing[column] = words.id_expression(rows, column, name)
            elif role == "label":
                typing[column] = words.label_expression(rows, column)
            elif role == "text":
                typing[column] = words.text_expression(column)
        return typing

    def _repeats_of(self, column: str) -> list[str]:
        return sorted(self._text.names.repeats.get(column, ()))

    def _refuse_repeats(self, rows: TextRows, roles: Mapping[str, Role]) -> None:
        """The export of a join has its key twice, which is harmless. Two different columns of one name are not."""
        for column in roles:
            for repeat in self._repeats_of(column):
                if rows.ask(f"SELECT true FROM part WHERE {identifier(column)} <> {identifier(repeat)} LIMIT 1"):
                    raise InputError(f"{self._path} has two different columns named {column!r}. Rename one of them.")
