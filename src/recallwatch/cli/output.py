"""Results go to stdout as tables or JSON; everything else goes to stderr."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import date, datetime
from io import StringIO
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from recallwatch.zones import moment_text

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_PIPED_WIDTH = 120


class PrintedTable(NamedTuple):
    title: str | None
    headers: Sequence[str]
    rows: list[Sequence[object]]


Printed = str | PrintedTable
_RECORD: ContextVar[list[Printed] | None] = ContextVar("printed", default=None)


@contextmanager
def recording() -> Iterator[list[Printed]]:
    """Gathers the text and the tables that would have been printed."""
    printed: list[Printed] = []
    token = _RECORD.set(printed)
    try:
        yield printed
    finally:
        _RECORD.reset(token)


def as_text(printed: Iterable[Printed]) -> str:
    """What was recorded, as it would have gone into a pipe."""
    text = StringIO()
    plain = Console(file=text, width=_PIPED_WIDTH, color_system=None, force_jupyter=False)
    for part in printed:
        if isinstance(part, PrintedTable):
            plain.print(*[Text(cell(part.title))] * bool(part.title), _rich_table(part), Text())
        else:
            plain.print(Text(part), soft_wrap=True)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines()).strip("\n")


def console(*, stderr: bool = False) -> Console:
    """Markup is off because values from users' data are printed."""
    terminal = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not terminal.is_terminal:
        terminal.width = max(terminal.width, _PIPED_WIDTH)
    return terminal


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False, default=_as_json))


def _as_json(value: object) -> str:
    return value.isoformat() if isinstance(value, date) else str(value)


def print_text(text: str, style: str = "", *, stderr: bool = False) -> None:
    if (printed := _RECORD.get()) is not None:
        printed.append(cell(text))
        return
    console(stderr=stderr).print(Text(cell(text), style=style), soft_wrap=True)


def cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, datetime):
        return moment_text(value)
    return _CONTROL_CHARACTERS.sub("\ufffd", str(value))


def print_table(title: str | None, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = PrintedTable(title, headers, list(rows))
    if (printed := _RECORD.get()) is not None:
        printed.append(table)
        return
    if title:
        print_text(title, "bold")
    console().print(_rich_table(table))
    print()


def _rich_table(printed: PrintedTable) -> Table:
    _, headers, rows = printed
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, header in enumerate(headers):
        values = [row[index] for row in rows]
        numeric = any(isinstance(value, int | float) for value in values)
        dated = any(isinstance(value, date) for value in values)
        table.add_column(
            Text(cell(header)), justify="right" if numeric else "left", no_wrap=numeric or dated, overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(cell(value)) for value in row))
    return table
