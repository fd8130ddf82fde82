"""Commands for running in production."""

from typing import Annotated

import typer

from recallwatch.cli.options import DEFAULT_CONFIG, AsJson, ConfigPath, MonitorNames, StorePath

commands = typer.Typer()


@commands.command()
def deliveries(
    config: ConfigPath = DEFAULT_CONFIG,
    store: StorePath = None,
    monitor: MonitorNames = None,
    everything: Annotated[bool, typer.Option("--all", help="Delivered and discarded ones too.")] = False,
    discard: Annotated[
        list[str] | None,
        typer.Option(metavar="EVENT_ID|CHANNEL", help="Give up on what is undelivered of this. Repeatable."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the notifications that are still undelivered, and why."""
    from recallwatch.cli.output import print_json, print_table, print_text
    from recallwatch.config import load_config
    from recallwatch.store import outbox
    from recallwatch.store.files import read_store, write_store

    path = load_config(config, store, monitor).store
    if discard:
        with read_store(path) as published:
            unwanted = outbox.pending_named(published, discard, monitor)
        with write_store(path) as writer, writer.draft() as draft:
            outbox.discard(draft, unwanted)
        print_text(f"Discarded {len(unwanted)}.", stderr=True)
    with read_store(path) as published:
        rows = outbox.deliveries(published, monitor, everything=everything)
    if as_json:
        print_json(rows)
    elif rows:
        shown = ["queued_at", "channel", "event_id", "event", "status", "attempts", "error"]
        print_table(None, [key.replace("_", " ") for key in shown], [[row[key] for key in shown] for row in rows])
    else:
        print_text("No notification has been queued yet." if everything else "Nothing is undelivered.")
