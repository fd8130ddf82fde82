"""`check`, `serve` and `deliveries`."""

from typing import Annotated

import typer

from recallwatch.cli.options import DEFAULT_CONFIG, AsJson, ConfigPath, MonitorNames, Notify, StorePath
from recallwatch.errors import InputError, RecallwatchError

commands = typer.Typer()


@commands.command()
def check(
    config: ConfigPath = DEFAULT_CONFIG,
    store: StorePath = None,
    monitor: MonitorNames = None,
    send_test: Annotated[bool, typer.Option("--send-test", help="Send each channel a test message.")] = False,
    as_json: AsJson = False,
) -> None:
    """Validate the configuration, sources and channel settings. Changes nothing."""
    from recallwatch.cli.output import print_json, print_table
    from recallwatch.config import load_config
    from recallwatch.serve import check as checking

    findings = checking.check(load_config(config, store, monitor), send=send_test)
    faults = [finding for finding in findings if finding.exit_status]
    if as_json:
        checks = [{"part": found.part, "ok": not found.exit_status, "detail": found.detail} for found in findings]
        print_json({"ok": not faults, "checks": checks})
    else:
        rows = [[f.part, *(["FAILED", "See below."] if f.exit_status else ["ok", f.detail])] for f in findings]
        print_table(None, ["Part", "Result", "Detail"], rows)
    if faults:
        bad_input = any(fault.exit_status == InputError.exit_status for fault in faults)
        raise (InputError if bad_input else RecallwatchError)("\n".join(f"{f.part}: {f.detail}" for f in faults))


@commands.command()
def serve(
    config: ConfigPath = DEFAULT_CONFIG,
    store: StorePath = None,
    monitor: MonitorNames = None,
    name: Annotated[str | None, typer.Option(help="The deployment's name.", show_default="the monitors'")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For the local Prefect server; 0 takes any.")] = 4200,
    run_now: Annotated[bool, typer.Option("--run-now", help="Also run once at the start.")] = False,
    notify: Notify = False,
) -> None:
    """Run the daily job on the configured schedule, under Prefect, until stopped."""
    from recallwatch.serve import service

    service.serve(config, store, monitor, name=name, port=port, run_now=run_now, notify=notify)


@commands.command()
def deliveries(
    config: ConfigPath = DEFAULT_CONFIG,
    store: StorePath = None,
    monitor: MonitorNames = None,
    everything: Annotated[bool, typer.Option("--all", help="Delivered and discarded ones too.")] = False,
    discard: Annotated[
        list[str] | None,
        typer.Option(metavar="EVENT_ID|CHANNEL|MAIL", help="Give up on what is undelivered of this. Repeatable."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the notifications that are still undelivered, and why."""
    from recallwatch.cli.output import print_json, print_table, print_text
    from recallwatch.config import load_config
    from recallwatch.store import outbox
    from recallwatch.store.files import read_store, write_store

    settings = load_config(config, store, monitor)
    if discard:
        from recallwatch.tasks.deliver import give_up_on

        with write_store(settings.store) as writer:
            print_text(f"Discarded {give_up_on(writer, settings, discard, monitor)}.", stderr=True)
    with read_store(settings.store) as published:
        rows = outbox.deliveries(published, monitor, everything=everything)
    if as_json:
        print_json(rows)
    elif rows:
        shown = ["queued_at", "channel", "event_id", "event", "status", "attempts", "error"]
        print_table(
            None, [key.replace("_", " ").capitalize() for key in shown], [[row[key] for key in shown] for row in rows]
        )
    else:
        print_text("No notification has been queued yet." if everything else "Nothing is undelivered.")
