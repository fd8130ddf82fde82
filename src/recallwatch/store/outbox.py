"""Events, and the record of which destination has been told each."""

import json
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import Any

from recallwatch.channels.notification import Notification
from recallwatch.errors import InputError
from recallwatch.incidents.events import Event, IncidentKey
from recallwatch.incidents.next_steps import AFTER_THE_END
from recallwatch.sql import statement
from recallwatch.store.connection import Store
from recallwatch.store.state import StoredState

# The columns of `internal.outbox` that are fields of a notification.
_COLUMNS = (
    *("notification_id", "position", "channel", "address", "recipient", "status"),
    *("attempts", "refusals", "last_attempt_at", "not_before", "error"),
)


class Announced(StoredState, frozen=True):
    stored_as = "announced"

    through: date  # the last day that a run has told the channels of


def add_news(store: Store, events: list[Event]) -> None:
    """Call it in the transaction that writes the events' alerts."""
    for event in events:
        _add_event(store, event, datetime.now(UTC))
        store.execute("UPDATE internal.events SET is_new = true WHERE event_id = ?", event.event_id)


def news(store: Store) -> list[Event]:
    return [_event(row) for row in _dicts(store, "FROM internal.events WHERE is_new ORDER BY monitor, position")]


def has_new_page(store: Store, monitor: str) -> bool:
    return bool(store.rows("SELECT 1 FROM internal.events WHERE is_new AND severity = 'page' AND monitor = ?", monitor))


def mark_seen(store: Store, events: Iterable[Event]) -> None:
    for event in events:
        store.execute("UPDATE internal.events SET is_new = false WHERE event_id = ?", event.event_id)


def open_incidents(store: Store) -> dict[IncidentKey, Event]:
    """Each open incident or notice that a run has announced, as the event that would open it today."""
    openings: dict[IncidentKey, Event] = {}
    for row in _dicts(store, statement("outbox/open_incidents")):
        event = _event(row)
        opening = openings.setdefault(event.incident, replace(event, event="opened"))
        if len(event.alerts) > len(opening.alerts):
            openings[event.incident] = opening.with_update(event)
    return openings


def endings(store: Store) -> dict[IncidentKey, Event]:
    """The events that announced a recovery."""
    return {event.incident: event for event in map(_event, _dicts(store, statement("outbox/endings")))}


def passed_unseen(store: Store, monitor: str) -> list[Event]:
    """The recoveries of the incidents that came and went since the monitor's last run, and so were never announced."""
    if (before := store.state(monitor, Announced)) is None:
        return []
    return [
        Event(
            "resolved",
            f"{incident}-over",
            incident,
            monitor,
            "page",
            f"{monitor}: Resolved on {day}. It was: {what}",
            [],
            next_step=AFTER_THE_END.format(id=incident),
        )
        for incident, day, what in store.rows(statement("outbox/passed_unseen"), monitor, before.through)
    ]


def notifications(store: Store) -> list[Notification]:
    return [
        Notification(_event(row), queued_at=row["queued_at"], **{name: row[name] for name in _COLUMNS})
        for row in _dicts(store, statement("outbox/notifications"))
    ]


def unrecorded(told: Iterable[Notification], stored: Iterable[Notification]) -> list[Notification]:
    rows = set(map(_row, stored))
    return [notification for notification in told if _row(notification) not in rows]


def record(store: Store, told: Iterable[Notification]) -> None:
    """Call it in a transaction."""
    for notification in told:
        _add_event(store, notification.event, notification.queued_at)
        store.execute("DELETE FROM internal.outbox WHERE notification_id = ?", notification.notification_id)
        store.execute(
            f"INSERT INTO internal.outbox (event_id, {', '.join(_COLUMNS)}) VALUES (?{', ?' * len(_COLUMNS)})",
            notification.event.event_id,
            *_row(notification),
        )


def deliveries(store: Store, monitors: list[str] | None, *, everything: bool) -> list[dict[str, Any]]:
    rows = store.frame("FROM deliveries WHERE ? OR status = 'pending' ORDER BY position, channel", everything)
    return [row for row in rows.to_dicts() if not monitors or row["monitor"] in monitors]


def pending_named(told: Iterable[Notification], names: list[str], monitors: list[str] | None) -> list[Notification]:
    """What is pending of the given event ids, channels or mail addresses."""
    waiting = [found for found in told if found.pending and (not monitors or found.event.monitor in monitors)]
    for name in names:
        if not any(name in _names(found) for found in waiting):
            raise InputError(
                f"Nothing undelivered has the event id, channel or recipient {name!r}. "
                "`recallwatch deliveries` lists them."
            )
    return [found for found in waiting if _names(found) & set(names)]


def _names(notification: Notification) -> set[str]:
    return {notification.event.event_id, notification.channel, notification.recipient} - {""}


def _row(notification: Notification) -> tuple[object, ...]:
    return tuple(getattr(notification, name) for name in _COLUMNS)


def _add_event(store: Store, event: Event, queued_at: datetime) -> None:
    fields = event.event_id, event.event, event.incident_id, event.monitor, event.severity, event.summary
    alerts, causes = (json.dumps(rows, default=str) for rows in (event.alerts, event.causes))
    store.execute(statement("outbox/add_event"), *fields, alerts, queued_at, causes, event.next_step)


def _dicts(store: Store, query: str) -> list[dict[str, Any]]:
    return store.frame(query).to_dicts()


def _event(row: dict[str, Any]) -> Event:
    # JSON has no NaN, and a strict receiver refuses the whole message over one.
    alerts, causes = (json.loads(row[name], parse_constant=lambda _: None) for name in ("alerts", "causes"))
    fields = (row[name] for name in ("event", "event_id", "incident_id", "monitor", "severity", "summary"))
    event, event_id, incident_id, monitor, severity, summary = fields
    return Event(event, event_id, incident_id, monitor, severity, summary, alerts, causes, row["next_step"])
