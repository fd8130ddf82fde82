"""`status`, `alerts`, and the commands that answer a page: `silence`, `unsilence` and `accept`."""

from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from recallwatch.cli.options import (
    DEFAULT_CONFIG,
    PROBLEM_FOUND,
    AsJson,
    ConfigPath,
    MonitorNames,
    StorePath,
    day_option,
)
from recallwatch.errors import InputError, listing

if TYPE_CHECKING:
    from recallwatch.config import Config, Monitor
    from recallwatch.store.connection import Store
    from recallwatch.store.health import Health
    from recallwatch.store.requests import Request

commands = typer.Typer()

LONGEST_SILENCE_DAYS = 366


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
    from recallwatch.store.files import read_store

    settings = load_config(config, store, monitor)
    with read_store(settings.store) as opened:
        rows = alert_rows(opened, list(settings.monitors), only_open=not every)
    if as_json:
        print_json(rows)
    elif rows:
        _print_alerts(rows)
    else:
        print_text("No alerts." if every else "No open alerts. `--all` lists the resolved ones.")


def _print_alerts(rows: list[dict[str, Any]]) -> None:
    """A table for each incident, then one of each monitor's notices."""
    from recallwatch.cli.output import print_table

    groups: dict[tuple[str, str | None], list[dict[str, Any]]] = {}
    for row in sorted(rows, key=lambda row: row["incident_id"] is None):
        groups.setdefault((row["monitor"], row["incident_id"]), []).append(row)
    for (monitor, incident), members in groups.items():
        print_table(
            f"{monitor}: {f'incident {incident}' if incident else 'notices'}",
            ["Alert", "Opened", "Resolved", "What"],
            [[f"{a['alert_id']}\n{a['signal']}", a["opened_on"], a["resolved_on"], a["message"]] for a in members],
        )


@commands.command()
def silence(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for whoever looks next.")],
    until: Annotated[date | None, day_option("--until", "The last day of the silence.")] = None,
    days: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=LONGEST_SILENCE_DAYS, help="Or: this many days after today.")
    ] = None,
    config: ConfigPath = DEFAULT_CONFIG,
    store: StorePath = None,
    monitor: MonitorNames = None,
) -> None:
    """Hold back notifications for a time. Alerts are still raised, and announced if open when it ends."""
    from recallwatch.cli.output import print_text
    from recallwatch.config import load_config
    from recallwatch.store.alerts import judged_through
    from recallwatch.store.files import read_store
    from recallwatch.store.requests import Request

    if (until is None) == (days is None):
        raise InputError("A silence needs one expiry. Pass --until DAY or --days N.")
    if not reason.strip():
        raise InputError("--reason is empty. Say why, for whoever looks next.")
    settings, asked = load_config(config, store, monitor), []
    for name, chosen in settings.monitors.items():
        today = chosen.today()
        last = until or today + timedelta(days or 0)
        if (last - today).days > LONGEST_SILENCE_DAYS:
            raise InputError(
                f"--until {last} is over a year away. Choose a nearer day, or remove the monitor's channels."
            )
        if last < today and settings.store.exists():  # runs with --as-of may not have reached it yet
            with read_store(settings.store) as opened:
                if last <= (judged_through(opened, name) or date.min):
                    raise InputError(f"--until {last} has passed. Choose a later day.")
        asked.append(Request(name, "silence", last_day=last, reason=reason))
    _submit(settings, asked)
    for request in asked:
        print_text(f"{request.monitor} is silenced through {request.last_day}.")


@commands.command()
def unsilence(config: ConfigPath = DEFAULT_CONFIG, store: StorePath = None, monitor: MonitorNames = None) -> None:
    """End a silence. The next run announces what is still open."""
    from recallwatch.cli.output import print_text
    from recallwatch.config import load_config
    from recallwatch.store.requests import Request

    settings = load_config(config, store, monitor)
    _submit(settings, [Request(name, "unsilence") for name in settings.monitors])
    print_text(f"No silence on {', '.join(settings.monitors)}. The next run announces what is still open.")


@commands.command()
def accept(
    first: Annotated[date | None, day_option("--from", "Default: the start of the newest open drift.")] = None,
    last: Annotated[date | None, day_option("--to", "Default: the reference grows from --from, as at first.")] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the record.")] = None,
    config: ConfigPath = DEFAULT_CONFIG,
    store: StorePath = None,
    monitor: MonitorNames = None,
) -> None:
    """Take a period as the new reference, and close the alerts that it explains."""
    from recallwatch.cli.output import print_text
    from recallwatch.config import load_config
    from recallwatch.config.alerting import LEAST_REFERENCE_DAYS
    from recallwatch.store.alerts import alert_rows, reference_days
    from recallwatch.store.files import read_store

    settings = load_config(config, store, monitor)
    if len(settings.monitors) > 1 and not monitor:
        raise InputError(f"Say whose reference to move with --monitor. There are {listing(settings.monitors)}.")
    with read_store(settings.store) as opened:
        asked = [_acceptance(opened, chosen, first, last, reason) for chosen in settings.monitors.values()]
        before = alert_rows(opened, list(settings.monitors), only_open=True)
    if not _submit(settings, asked):
        return
    with read_store(settings.store) as opened:
        for request in asked:
            reference = reference_days(opened, request.monitor)
            left = alert_rows(opened, [request.monitor], only_open=True)
            closed = sum(alert["monitor"] == request.monitor for alert in before) - len(left)
            print_text(
                f"{request.monitor}: the reference now has {len(reference.days)} days from {request.first_day}"
                f"{'' if reference.complete else ', and will grow'}. Alerts closed: {closed}. Still open: {len(left)}."
                f"{'' if reference.usable else f' Drift cannot page until it has {LEAST_REFERENCE_DAYS} days.'}"
            )


def _acceptance(
    store: "Store", monitor: "Monitor", first: date | None, last: date | None, reason: str | None
) -> "Request":
    from recallwatch.config.alerting import LEAST_REFERENCE_DAYS
    from recallwatch.store.alerts import alert_rows, judged_through
    from recallwatch.store.requests import Request, reference_setting

    name, reached = monitor.name, judged_through(store, monitor.name)
    if reached is None:
        raise InputError(f"{name} has no judged days to accept. Run `recallwatch backfill` or `recallwatch run` first.")
    drifts = [
        alert for alert in alert_rows(store, [name], only_open=True) if alert["signal"] in ("recall", "calibration")
    ]
    first = first or max((alert["started_on"] for alert in drifts), default=None)
    if first is None:
        raise InputError(f"{name} has no open drift alert to take the period from. Pass --from DAY.")
    if max(first, last or first) > reached + timedelta(last is None):
        raise InputError(f"{name} has only reached {reached}. Accept days up to then, or leave out --to.")
    if last:
        found = (
            "SELECT count(*) FROM data_quality WHERE monitor = ? AND day BETWEEN ? AND ? AND passed AND n_labeled > 0"
        )
        if (days := store.rows(found, name, first, last)[0][0]) < LEAST_REFERENCE_DAYS:
            raise InputError(
                f"{first} to {last} has {days} labelled days that pass quality, and a reference needs "
                f"{LEAST_REFERENCE_DAYS}. Widen it, or leave out --to so that it grows."
            )
    return Request(name, "accept", first, last, reason, reference_setting(monitor))


def _submit(config: "Config", asked: list["Request"]) -> bool:
    """Whether the requests took effect at once. If not, the run that holds the store takes them in."""
    from recallwatch.cli.output import print_text
    from recallwatch.flows.telling import pass_on_silences
    from recallwatch.store import requests
    from recallwatch.store.files import StoreBusy, read_store, write_store
    from recallwatch.tasks.judge import finish_judging

    for request in asked:
        requests.submit(config.store, request)
    if any(request.action != "accept" for request in asked):
        pass_on_silences(config)
    if not config.store.exists():
        return False
    try:
        with write_store(config.store, wait_seconds=0) as writer:
            with writer.draft() as draft:
                finish_judging(draft, config)
            with read_store(config.store) as published:
                requests.tidy(published, config.store)
    except StoreBusy:
        print_text("A run is writing the store. This is saved, and that run or the next takes it in.", stderr=True)
        return False
    return True
