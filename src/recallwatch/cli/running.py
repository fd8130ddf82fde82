"""`run` and `backfill`."""

from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recallwatch.cli.options import (
    DEFAULT_CONFIG,
    AsJson,
    ConfigPath,
    MonitorNames,
    Notify,
    StorePath,
    day_option,
)
from recallwatch.cli.process import prepare_side_process
from recallwatch.errors import InputError, refuse_reversed

if TYPE_CHECKING:
    from recallwatch.config import Config
    from recallwatch.tasks.request import Request, RunResult

commands = typer.Typer()

AsOf = Annotated[date | None, day_option("--as-of", "As things stood at the end of this day.")]
WithPrefect = Annotated[bool, typer.Option("--prefect", help="Run as a Prefect flow even with no API configured.")]
Dask = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the work over this Dask scheduler's workers.")
]


@commands.command()
def run(
    config: ConfigPath = DEFAULT_CONFIG,
    store: StorePath = None,
    monitor: MonitorNames = None,
    as_of: AsOf = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print what would be sent, and change nothing.")] = False,
    notify: Notify = False,
    prefect: WithPrefect = False,
    dask: Dask = None,
    as_json: AsJson = False,
) -> None:
    """The daily job: bring the tables up to date, judge them and notify."""
    from recallwatch.cli.output import print_text
    from recallwatch.config import load_config
    from recallwatch.flows.telling import load_for_run
    from recallwatch.tasks.request import Request

    settings = (load_config if dry_run else load_for_run)(config, store, monitor, notify=notify)
    if silent := settings.why_silent():
        print_text(silent, "yellow", stderr=True)
    if dry_run:
        _rehearse(settings, Request(as_of=as_of), as_json)
    else:
        _start(config, settings, Request(as_of=as_of), prefect, as_json, dask)


@commands.command()
def backfill(
    config: ConfigPath = DEFAULT_CONFIG,
    store: StorePath = None,
    monitor: MonitorNames = None,
    first: Annotated[date | None, day_option("--from", "The first day to recompute.")] = None,
    last: Annotated[date | None, day_option("--to", "The last day to recompute.")] = None,
    as_of: AsOf = None,
    accept_loss: Annotated[bool, typer.Option("--accept-loss", help="Restate days whose rows were lost.")] = False,
    prefect: WithPrefect = False,
    dask: Dask = None,
    as_json: AsJson = False,
) -> None:
    """Recompute history and replay alerting over it. Sends nothing."""
    from recallwatch.config import load_config
    from recallwatch.tasks.request import Request

    refuse_reversed(first, last)
    request = Request(command="backfill", as_of=as_of, first=first, last=last, accept_loss=accept_loss)
    _start(config, load_config(config, store, monitor), request, prefect, as_json, dask)


def _start(
    path: Path,
    config: "Config",
    request: "Request",
    prefect: bool,
    as_json: bool,
    dask: str | None,
) -> None:
    from recallwatch.flows.environment import prefect_api_is_configured
    from recallwatch.flows.side_processes import update_with_side_processes
    from recallwatch.tasks.request import RunFailed

    if prefect or dask or prefect_api_is_configured():
        from recallwatch.serve.launch import launch

        result = launch(path, config, request, dask)
    else:
        result = update_with_side_processes(config, request, prepare_side_process)
    if result.exit_status != InputError.exit_status:
        _show(config, config.store, result, as_json)
    if result.exit_status:
        raise RunFailed(result)


def _rehearse(config: "Config", request: "Request", as_json: bool) -> None:
    """Never under Prefect, whose record of runs would be a change too."""
    from recallwatch.channels.text import title
    from recallwatch.cli.output import print_json, print_table, print_text
    from recallwatch.flows.dry_run import rehearse
    from recallwatch.tasks.request import RunFailed

    with rehearse(config, request) as rehearsal:
        result, due = rehearsal.result, rehearsal.would_send
        would_send = [
            {"channel": owed.channel, "recipient": owed.recipient or None} | asdict(owed.event) for owed in due
        ]
        if result.exit_status != InputError.exit_status:
            _show(config, rehearsal.store, result, as_json, would_send=would_send)
        elif as_json:
            print_json({"would_send": would_send})
    if not as_json:
        if due:
            rows = [[owed.addressee, owed.event.event, owed.event.incident_id, title(owed.event)] for owed in due]
            print_table("Would be sent", ["To", "Event", "Incident", "What"], rows)
        print_text(f"This was a dry run, and changed nothing.{'' if due else ' A real run would send nothing.'}")
    if result.exit_status:
        raise RunFailed(result)


def _show(config: "Config", path: Path, result: "RunResult", as_json: bool, **more_json: object) -> None:
    from recallwatch.cli.output import print_json, print_table, print_text
    from recallwatch.store.causes import read_causes
    from recallwatch.store.files import read_store

    with read_store(path) as store:
        incidents = store.frame("FROM incidents WHERE list_contains(?, monitor) ORDER BY ALL", list(config.monitors))
        causes = {name: read_causes(store, name) for name in config.monitors}
    still_open = incidents.filter(incidents["resolved_on"].is_null())
    if as_json:
        monitors = [asdict(run) for run in result.monitors]
        print_json(
            {"monitors": monitors, "open_incidents": still_open.to_dicts(), "undelivered": result.undelivered}
            | more_json
        )
        return
    print_table(
        None,
        ["Monitor", "Status", "As of", "Days read", "Rows read", "Days restated", "Incidents", "Open"],
        [
            [
                *(run.monitor, run.status, run.as_of, run.days_folded, run.rows_read, run.days_restated),
                *(len(found.filter(monitor=run.monitor)) for found in (incidents, still_open)),
            ]
            for run in result.monitors
        ],
    )
    if not still_open.is_empty():
        rows = []
        for monitor, incident, opened_on, what in still_open["monitor", "incident_id", "opened_on", "message"].rows():
            why = [cause.headline for cause in causes[monitor].get(incident, [])[:1] if cause.headline not in what]
            rows.append([monitor, incident, opened_on, "\n".join([what, *why])])
        print_table("Open incidents", ["Monitor", "Incident", "Opened", "What"], rows)
    if len(incidents) > len(still_open):
        print_text("`recallwatch alerts --all` lists the past ones too.", "dim")
