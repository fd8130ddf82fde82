"""`report` and `export`."""

import sys
from dataclasses import asdict
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recallwatch.cli.options import (
    DEFAULT_CONFIG,
    AsJson,
    ConfigPath,
    MonitorNames,
    StorePath,
    day_option,
)
from recallwatch.errors import InputError, refuse_reversed

if TYPE_CHECKING:
    from recallwatch.config import Config

commands = typer.Typer()


class Format(StrEnum):
    PARQUET = "parquet"
    CSV = "csv"
    PROMETHEUS = "prometheus"


@commands.command()
def report(
    config: ConfigPath = DEFAULT_CONFIG,
    store: StorePath = None,
    monitor: MonitorNames = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")] = Path("report.html"),
    days: Annotated[int | None, typer.Option(min=7, max=3660, help="Days of history to draw. Default: a year.")] = None,
    last: Annotated[date | None, day_option("--to", "End the charts and figures on this day.")] = None,
    slices: Annotated[
        list[str] | None, typer.Option("--slice", metavar="SEGMENT=VALUE", help="Chart this slice first. Repeatable.")
    ] = None,
    classes: Annotated[
        list[str] | None, typer.Option("--class", metavar="NAME", help="Chart this class first. Repeatable.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write one HTML page that works offline."""
    from recallwatch.cli.output import print_json, print_text
    from recallwatch.config import load_config
    from recallwatch.report.monitoring import write_monitoring_page
    from recallwatch.report.selection import Wishes

    wishes = Wishes(days, tuple(slices or ()), tuple(classes or ()), last)
    write_monitoring_page(load_config(config, store, monitor), out, wishes)
    if as_json:
        print_json({"path": out.absolute(), "bytes": out.stat().st_size})
    else:
        print_text(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB). Open it in a browser.")


@commands.command()
def export(
    tables: Annotated[list[str] | None, typer.Argument(metavar="[TABLE]...", help="Default: every table.")] = None,
    config: ConfigPath = DEFAULT_CONFIG,
    store: StorePath = None,
    monitor: MonitorNames = None,
    format: Annotated[Format, typer.Option(case_sensitive=False, help="What to write.")] = Format.PARQUET,
    out: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="A folder for tables (default: export), a file for Prometheus (stdout)."),
    ] = None,
    first: Annotated[date | None, day_option("--from", "The first day, in tables that have a `day`.")] = None,
    last: Annotated[date | None, day_option("--to", "The last day, in tables that have a `day`.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write the public tables as Parquet or CSV, or the current state as Prometheus text."""
    from recallwatch.cli.output import print_json, print_table
    from recallwatch.config import load_config
    from recallwatch.report.tables import export_tables
    from recallwatch.store.files import read_store

    refuse_reversed(first, last)
    settings = load_config(config, store, monitor)
    if format is Format.PROMETHEUS:
        if tables or first or last or as_json:
            raise InputError("Prometheus text is the current state. Leave out table names, --from, --to and --json.")
        _export_state(settings, out)
        return
    if out and out.suffix in (".csv", ".parquet", ".prom") and not out.is_dir():
        raise InputError(f"--out {out} looks like a file. Pass a folder for the tables, and choose with --format.")
    with read_store(settings.store) as opened:
        written = export_tables(opened, settings, out or Path("export"), format.value, tables or (), first, last)
    if as_json:
        print_json([asdict(file) for file in written])
    else:
        print_table(None, ["Table", "Rows", "File"], [[file.table, file.rows, file.path] for file in written])


def _export_state(config: "Config", out: Path | None) -> None:
    from recallwatch.report.prometheus import prometheus_text, write_prometheus_file

    if out is None:
        sys.stdout.write(prometheus_text(config))
    else:
        write_prometheus_file(config, out)
