"""`status` and `alerts`."""

from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from recallwatch.cli.options import (
    DEFAULT_CONFIG,
    PROBLEM_FOUND,
    AsJson,
    ConfigPath,
    MonitorNames,
    StorePath,
)

if TYPE_CHECKING:
    from recallwatch.causes.cause import Cause
    from recallwatch.store.health import Health

commands = typer.Typer()


@commands.command()
def status(
    config: ConfigPath = DEFAULT_CONFIG,
    store: StorePath = None,
    monitor: MonitorNames = None,
    check: Annotated[
        bool, typer.Option("--check", help="Exit 3 on a failed or stale run, no data, or an open or undelivered page.")
    ] = False,
    stale_after: Annotated[
        float, typer.Option(metavar="HOURS", min=0, max=24 * 366, help="A good run is stale after this long.")
    ] = 36,
    as_json: AsJson = False,
) -> None:
    """The health of each monitor."""
    from recallwatch.cli.output import print_json, print_table, print_text
    from recallwatch.config import load_config
    from recallwatch.store.files import read_store
    from recallwatch.store.health import health

    settings = load_config(config, store, monitor)
    if check and not settings.store.exists():
        print_text(f"No run has succeeded yet: there is no store at {settings.store}.", "red", stderr=True)
        if as_json:
            print_json([])
        raise typer.Exit(PROBLEM_FOUND)
    with read_store(settings.store) as opened:
        monitors = health(opened, settings, datetime.now(UTC), timedelta(hours=stale_after))
    if as_json:
        print_json([_as_json(found) for found in monitors])
    else:
        print_table(
            None,
            ["Monitor", "State", "As of", "Last good run", "Reference", "Incidents", "Notices"],
            [
                [m.monitor, m.state, m.as_of, m.last_success_at, _reference_text(m), m.open_incidents, m.open_notices]
                for m in monitors
            ],
        )
        for found in monitors:
            for sentences, style in ((found.problems, "red"), (found.notes, "dim")):
                for sentence in sentences:
                    print_text(f"{found.monitor}: {sentence}", style)
    if check and any(found.problems for found in monitors):
        raise typer.Exit(PROBLEM_FOUND)


def _as_json(found: "Health") -> dict[str, Any]:
    days = found.reference.days
    reference = {"first": min(days, default=None), "last": max(days, default=None), "days": len(days)}
    reference |= {name: getattr(found.reference, name) for name in ("usable", "complete", "source")}
    return asdict(found) | {"state": found.state, "reference": reference}


def _reference_text(found: "Health") -> str:
    days = found.reference.days
    if not found.reference.usable:
        return "not usable yet"
    if not days:
        return "the one before the accept"
    return f"{days[0]} to {days[-1]}{'' if found.reference.complete else ', growing'}"


@commands.command()
def alerts(
    config: ConfigPath = DEFAULT_CONFIG,
    store: StorePath = None,
    monitor: MonitorNames = None,
    every: Annotated[bool, typer.Option("--all", help="The resolved ones too.")] = False,
    as_json: AsJson = False,
) -> None:
    """The open alerts, by incident."""
    from recallwatch.cli.output import print_json, print_text
    from recallwatch.config import load_config
    from recallwatch.store.alerts import alert_rows
    from recallwatch.store.causes import read_causes
    from recallwatch.store.files import read_store

    settings = load_config(config, store, monitor)
    with read_store(settings.store) as opened:
        rows = alert_rows(opened, list(settings.monitors), only_open=not every)
        causes = {name: read_causes(opened, name) for name in settings.monitors}
    if as_json:
        print_json(rows)
    elif rows:
        _print_alerts(rows, causes)
    else:
        print_text("No alerts." if every else "No open alerts. `--all` lists the resolved ones.")


def _print_alerts(rows: list[dict[str, Any]], causes: dict[str, dict[str, list["Cause"]]]) -> None:
    """A table for each incident, then one of each monitor's notices."""
    from recallwatch.cli.output import print_table, print_text
    from recallwatch.incidents.next_steps import next_step

    groups: dict[tuple[str, str | None], list[dict[str, Any]]] = {}
    for row in sorted(rows, key=lambda row: row["incident_id"] is None):
        groups.setdefault((row["monitor"], row["incident_id"]), []).append(row)
    for (monitor, incident), members in groups.items():
        print_table(
            f"{monitor}: {f'incident {incident}' if incident else 'notices'}",
            ["Alert", "Opened", "Resolved", "What"],
            [[f"{a['alert_id']}\n{a['signal']}", a["opened_on"], a["resolved_on"], a["message"]] for a in members],
        )
        if incident:
            found = causes[monitor].get(incident, [])
            for cause in (cause for cause in found if all(cause.message != a["message"] for a in members)):
                print_text(f"Cause: {cause.message}")
            print_text(f"Next: {next_step(members, found)}\n")
