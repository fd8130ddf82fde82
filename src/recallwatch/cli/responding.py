"""The commands that answer a page: `silence`, `unsilence` and `accept`."""

from datetime import date, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from recallwatch.cli.options import DEFAULT_CONFIG, ConfigPath, MonitorNames, StorePath, day_option
from recallwatch.errors import InputError, listing

if TYPE_CHECKING:
    from recallwatch.config import Config, Monitor
    from recallwatch.incidents.state import State
    from recallwatch.store.requests import OperatorRequest

commands = typer.Typer()

LONGEST_SILENCE_DAYS = 366
IncidentOption = Annotated[
    str | None, typer.Option(metavar="ID", help="Only this open incident. The start of its id is enough.")
]


@commands.command()
def silence(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for whoever looks next.")],
    until: Annotated[date | None, day_option("--until", "The last day of the silence.")] = None,
    days: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=LONGEST_SILENCE_DAYS, help="Or: this many days after today.")
    ] = None,
    incident: IncidentOption = None,
    config: ConfigPath = DEFAULT_CONFIG,
    store: StorePath = None,
    monitor: MonitorNames = None,
) -> None:
    """Hold back notifications for a time. Alerts are still raised, and announced if open when it ends."""
    from recallwatch.cli.output import print_text
    from recallwatch.config import load_config
    from recallwatch.store.alerts import judged_through
    from recallwatch.store.files import read_store
    from recallwatch.store.requests import OperatorRequest

    if (until is None) == (days is None):
        raise InputError("A silence needs one expiry. Pass --until DAY or --days N.")
    if not reason.strip():
        raise InputError("--reason is empty. Say why, for whoever looks next.")
    settings, asked = load_config(config, store, monitor), []
    monitors, incident_id = _chosen(settings, incident)
    for chosen in monitors:
        today = chosen.today()
        last = until or today + timedelta(days or 0)
        if (last - today).days > LONGEST_SILENCE_DAYS:
            raise InputError(
                f"--until {last} is over a year away. Choose a nearer day, or remove the monitor's channels."
            )
        if last < today and settings.store.exists():  # runs with --as-of may not have reached it yet
            with read_store(settings.store) as opened:
                if last <= (judged_through(opened, chosen.name) or date.min):
                    raise InputError(f"--until {last} has passed. Choose a later day.")
        asked.append(OperatorRequest(chosen.name, "silence", last_day=last, reason=reason, incident_id=incident_id))
    _submit(settings, asked)
    for request in asked:
        if incident_id:
            print_text(
                f"{request.monitor}: incident {incident_id} is silenced through {request.last_day}. Others still page."
            )
        else:
            print_text(f"{request.monitor} is silenced through {request.last_day}.")


@commands.command()
def unsilence(
    incident: IncidentOption = None,
    config: ConfigPath = DEFAULT_CONFIG,
    store: StorePath = None,
    monitor: MonitorNames = None,
) -> None:
    """End every silence, or that of one incident. The next run announces what is still open."""
    from recallwatch.cli.output import print_text
    from recallwatch.config import load_config
    from recallwatch.store.requests import OperatorRequest

    settings = load_config(config, store, monitor)
    monitors, incident_id = _chosen(settings, incident)
    _submit(settings, [OperatorRequest(chosen.name, "unsilence", incident_id=incident_id) for chosen in monitors])
    if incident_id:
        print_text(f"Incident {incident_id} has no silence of its own now. One of the whole monitor would still hold.")
    else:
        print_text(f"No silence on {', '.join(settings.monitors)}. The next run announces what is still open.")


@commands.command()
def accept(
    incident: Annotated[
        str | None, typer.Argument(metavar="[INCIDENT]", help="Its id, or the start of it. Needed if several are open.")
    ] = None,
    first: Annotated[date | None, day_option("--from", "Default: the day on which the drift began.")] = None,
    last: Annotated[date | None, day_option("--to", "Fixes the reference. By default it goes on learning.")] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the record.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would happen, and change nothing.")] = False,
    config: ConfigPath = DEFAULT_CONFIG,
    store: StorePath = None,
    monitor: MonitorNames = None,
) -> None:
    """Take a change as the new normal, and close the alerts that it explains."""
    from recallwatch.cli.output import print_text
    from recallwatch.config import load_config
    from recallwatch.incidents.accepting import plan_accept
    from recallwatch.incidents.amendments import with_reference_moved
    from recallwatch.incidents.reference_moves import move_reference
    from recallwatch.signals.calendar import Calendar
    from recallwatch.store import alerts_state, requests
    from recallwatch.store.files import read_store
    from recallwatch.store.history import read_history

    settings = load_config(config, store, monitor)
    monitors, incident_id = _chosen(settings, incident)
    if len(monitors) > 1 and not monitor:
        raise InputError(
            f"Name an incident, or say whose reference to move with --monitor. There are {listing(settings.monitors)}."
        )
    asked, effects = [], []
    with read_store(settings.store) as opened:
        for chosen in monitors:
            saved, history = alerts_state.load(opened, chosen.name), read_history(opened, chosen.name)
            if not saved or not saved.state.as_of or min(history.days["day"], default=date.max) > saved.state.as_of:
                raise InputError(
                    f"{chosen.name} has no judged days to accept. Run `recallwatch backfill` or `run` first."
                )
            calendar = Calendar(history, saved.state.as_of)
            earlier = alerts_state.accepted_periods(requests.stored(opened, chosen.name), chosen)
            before = with_reference_moved(saved.state, earlier, chosen, calendar)
            period = plan_accept(before, chosen, calendar, incident_id, first, last)
            effects.append(_effect(chosen.name, before, move_reference(before, period, chosen, calendar)))
            start, end = (None, None) if period.only_closes else (period.first, period.last)
            setting = requests.reference_setting(chosen)
            asked.append(
                requests.OperatorRequest(
                    chosen.name, "accept", start, end, reason, setting, incident_id=period.incident_id
                )
            )
    if dry_run:
        print_text("Nothing was changed. Without --dry-run, this is what would happen.")
    else:
        _submit(settings, asked)
    for effect in effects:
        print_text(effect)


def _effect(name: str, before: "State", after: "State") -> str:
    reference, period = after.reference, after.reference.period
    days, tomorrow = reference.days, period.accepted_on + timedelta(1)
    left = [alert for alert in after.alerts if alert.is_open]
    lines = [
        f"{name}: Alerts closed: {sum(alert.is_open for alert in before.alerts) - len(left)}. Still open: {len(left)}."
    ]
    if incidents := list(dict.fromkeys(alert.group_id for alert in left if alert.pages)):
        lines.append(f"Incidents that stay open: {', '.join(incidents)}.")
    if period.only_closes:
        lines.append(
            "The reference stays as it is, since the model's newest days are like it. "
            "To take other days as normal, pass --from DAY."
        )
    elif days:
        future = "It stays fixed" if period.last else "It goes on learning from healthy days"
        count = "1 day" if len(days) == 1 else f"{len(days)} days"
        lines.append(f"The reference is {count}, from {days[0]} to {days[-1]}. {future}.")
    else:
        lines.append(
            f"The reference starts on {period.first}. Until one of its days has labels, the former one is used."
        )
    if reference.fitted_on:
        lines.append(f"Drift is watched with no gap, and can page from {tomorrow}.")
    elif reference.expected_on:
        lines.append(f"The reference is still too short. Drift should be able to page from {reference.expected_on}.")
    else:
        lines.append("The reference is still too short. Drift cannot page until labels have come.")
    return "\n".join(lines)


def _chosen(config: "Config", incident: str | None) -> tuple[list["Monitor"], str | None]:
    """Every monitor or, if an incident is named, the one that has it open; and the incident's whole id."""
    from recallwatch.store.alerts import alert_rows
    from recallwatch.store.files import read_store

    if incident is None:
        return list(config.monitors.values()), None
    with read_store(config.store) as opened:
        alerts = alert_rows(opened, list(config.monitors), only_open=True)
    # An alert's id stands for its incident, and a notice is its own.
    found = {
        alert["incident_id"] or alert["alert_id"]: alert["monitor"]
        for alert in alerts
        if incident and any(known.startswith(incident) for known in (alert["alert_id"], alert["incident_id"] or ""))
    }
    if len(found) > 1:
        raise InputError(f"{incident!r} could be any of {listing(found)}. Give more of the id.")
    if not found:
        raise InputError(f"No open incident has the id {incident!r}. `recallwatch alerts` lists those that are open.")
    [(incident_id, name)] = found.items()
    return [config.monitors[name]], incident_id


def _submit(config: "Config", asked: list["OperatorRequest"]) -> None:
    """They take effect at once or, if a run holds the store, when it takes them in."""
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
        return
    try:
        with write_store(config.store, wait_seconds=0) as writer:
            with writer.draft() as draft:
                finish_judging(draft, config)
            with read_store(config.store) as published:
                requests.tidy(published, config.store)
    except StoreBusy:
        print_text("A run is writing the store. This is saved, and that run or the next takes it in.", stderr=True)
