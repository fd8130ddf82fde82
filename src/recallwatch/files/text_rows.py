"""Rows of text, to be asked how their values are spelled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import duckdb

from recallwatch.files.copies import Copies, digest


@dataclass(frozen=True)
class TextRows:
    """Each part is asked alone, so that a copy's answers can be remembered for as long as it is kept."""

    connection: duckdb.DuckDBPyConnection
    parts: Mapping[str, str]  # SQL to put after FROM, by the name of the copy
    copies: Copies | None = None

    @classmethod
    def of(cls, connection: duckdb.DuckDBPyConnection, relation: str) -> "TextRows":
        return cls(connection, {"": relation})

    def ask(self, query: str) -> list[Sequence[Any]]:
        """The rows that a query of the table `part` gives for each part."""
        rows, question = list[Sequence[Any]](), digest(query)
        for name, relation in self.parts.items():
            answer = partial(self._answer, query, relation)
            rows += self.copies.remembered(name, question, answer) if self.copies else answer()
        return rows

    def totals(self, query: str, *combining: Callable[[list[Any]], Any]) -> list[Any]:
        """For a query that gives one row, with a function for each of its columns. It gets the values but NULL."""
        columns = zip(combining, zip(*self.ask(query), strict=True), strict=True)
        return [combine([value for value in values if value is not None]) for combine, values in columns]

    def _answer(self, query: str, relation: str) -> list[tuple[Any, ...]]:
        return self.connection.sql(f"WITH part AS NOT MATERIALIZED (FROM {relation}) FROM ({query}\n)").fetchall()


def example(values: list[str]) -> str | None:
    return min(values, default=None)
