"""`demo`."""

import shlex
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from recallwatch.cli.options import AsJson

commands = typer.Typer()

_LIVE_DAYS = 14


@commands.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put it.")] = Path("recallwatch-demo"),
    as_json: AsJson = False,
) -> None:
    """Generate a fraud warehouse with three incidents, monitor it, and show what paged and why."""
    from recallwatch.cli.output import print_text
    from recallwatch.demo.folder import write_demo
    from recallwatch.serve.launch import backfill_then_run

    yesterday = datetime.now(UTC).date() - timedelta(1)
    print_text("Generating half a year of payments, scores and late chargebacks...", "dim", stderr=True)
    config = write_demo(folder, yesterday)
    print_text("Backfilling, then catching up with a daily run, as Prefect flows...", "dim", stderr=True)
    backfill_then_run(config, yesterday - timedelta(_LIVE_DAYS))
    _show(config, yesterday, as_json)


def _show(path: Path, last_day: date, as_json: bool) -> None:
    from recallwatch.cli.output import print_json, print_table, print_text
    from recallwatch.config import load_config
    from recallwatch.demo import warehouse
    from recallwatch.sql import statement
    from recallwatch.store.files import read_store

    with read_store(load_config(path).store) as store:
        incidents = store.frame(statement("incidents_with_causes"))
    report = path.with_name("report.html")
    if as_json:
        print_json({"config": path, "report": report, "incidents": incidents.to_dicts()})
        return
    scam, broken, overconfident = (
        warehouse.first_day(last_day) + timedelta(number)
        for number in (warehouse.NEW_SCAM_DAYS[0], warehouse.BROKEN_DAYS[0], warehouse.OVERCONFIDENT_FROM)
    )
    print_text("\nPlanted in the data", "bold")
    print_text(
        f"{scam}  a new scam on {warehouse.NEW_SCAM_DEVICE}, in amounts from {warehouse.NEW_SCAM_AMOUNT}, "
        f"for {len(warehouse.NEW_SCAM_DAYS)} days"
    )
    print_text(
        f"{broken}  account_age_days turns NULL for {warehouse.BROKEN_CHANNEL} payments, "
        f"for {len(warehouse.BROKEN_DAYS)} days"
    )
    print_text(f"{overconfident}  scores turn overconfident, and no decision changes\n")
    rows = [
        (opened, resolved or "still open", what if cause in (None, what) else f"{what}\nCause: {cause}")
        for opened, resolved, what, cause in incidents.select("opened_on", "resolved_on", "message", "cause").rows()
    ]
    print_table("What paged", ["Opened", "Resolved", "Incident"], rows)
    print_text(f"Report: {report}\nNext:   recallwatch status --config {shlex.quote(str(path))}")
