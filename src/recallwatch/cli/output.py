"""Results go to stdout as tables or JSON; everything else goes to stderr."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_PIPED_WIDTH = 120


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
        return f"{value:%Y-%m-%d %H:%M %Z}".strip()
    return _CONTROL_CHARACTERS.sub("\ufffd", str(value))


def print_table(title: str | None, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    rows = list(rows)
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
    if title:
        print_text(title, "bold")
    console().print(table)
    print()
