"""What several commands share: options, and an exit status."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any

import typer

DEFAULT_CONFIG = Path("recallwatch.toml")
PROBLEM_FOUND = 3  # the exit status of `status --check`, `audit` and `compare --fail-if-worse`


def _parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a day. Write it as YYYY-MM-DD.") from None


def day_option(name: str, help: str) -> Any:
    return typer.Option(name, parser=_parse_day, metavar="DAY", help=help)


ConfigPath = Annotated[Path, typer.Option("--config", metavar="PATH", help="The configuration file.")]
StorePath = Annotated[Path | None, typer.Option("--store", metavar="PATH", help="Use this store instead.")]
MonitorNames = Annotated[
    list[str] | None, typer.Option("--monitor", metavar="NAME", help="Only this monitor. Repeatable.")
]
Notify = Annotated[bool, typer.Option("--notify", help="Send pages even though --store names another store.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
