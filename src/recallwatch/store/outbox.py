"""Events, and the record of which channel has been told each."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from recallwatch.channels.notification import Notification
from recallwatch.channels.routing import channels_for
from recallwatch.config import Config, Monitor
from recallwatch.errors import InputError
from recallwatch.incidents.events import Event
from recallwatch.store.connection import Store

_EVENT = "e.event, e.event_id, e.incident_id, e.monitor, e.severity, e.summary, e.alerts"
_NOTIFICATIONS = f"""
    SELECT {_EVENT}, o.channel, e.queued_at, o.attempts, o.refusals, o.last_attempt_at, o.not_before, o.error
    FROM internal.outbox AS o JOIN internal.events AS e USING (event_id)
"""


def enqueue(store: Store, config: Config, monitor: Monitor, events: list[Event]) -> None:
    """Queue events for their channels. Call it in the transaction that writes their alerts."""
    for event in events:
        if _add_event(store, event, datetime.now(UTC), is_new=True):
            # A recovery goes to those who heard of the trouble, however the routing has changed since.
            channels = (
                [name for name in _told_of(store, event) if name in config.channels]
                if event.event == "resolved"
                else channels_for(config, monitor, event.severity)
            )
            for channel in channels:
                store.execute(
                    "INSERT INTO internal.outbox (event_id, channel, status) VALUES (?, ?, 'pending')",
                    event.event_id,
                    channel,
                )


def pending(store: Store) -> list[Notification]:
    """What is still to be delivered, oldest first."""
    rows = store.rows(f"{_NOTIFICATIONS} WHERE o.status = 'pending' ORDER BY e.position, o.channel")
    return [_notification(row) for row in rows]


def pending_named(store: Store, names: list[str], monitors: list[str] | None) -> list[Notification]:
    """What is pending of the given event ids or channels."""
    waiting = [found for found in pending(store) if not monitors or found.event.monitor in monitors]
    for name in names:
        if not any(name in found.key for found in waiting):
            raise InputError(
                f"Nothing undelivered has the event id or channel {name!r}. `recallwatch deliveries` lists them."
            )
    return [found for found in waiting if set(names) & set(found.key)]


def deliveries(store: Store, monitors: list[str] | None, *, everything: bool) -> list[dict[str, Any]]:
    rows = store.frame("FROM deliveries WHERE ? OR status = 'pending' ORDER BY position, channel", everything)
    return [row for row in rows.to_dicts() if not monitors or row["monitor"] in monitors]


def standing(store: Store) -> list[Notification]:
    """For each channel and incident that it knows as open, the latest thing it was told."""
    rows = store.rows(
        f"""{_NOTIFICATIONS}
        WHERE o.status <> 'discarded' OR e.event = 'resolved'
        QUALIFY e.position = max(e.position) OVER (PARTITION BY o.channel, e.monitor, e.incident_id)
            AND e.event <> 'resolved' AND o.status = 'delivered'
        ORDER BY e.position"""
    )
    return [_notification(row) for row in rows]


def new_events(store: Store) -> list[Event]:
    return [_event(row) for row in store.rows(f"SELECT {_EVENT} FROM internal.events e WHERE is_new ORDER BY position")]


def holds(store: Store, notification: Notification) -> bool:
    return bool(store.rows("SELECT 1 FROM internal.outbox WHERE event_id = ? AND channel = ?", *notification.key))


def record(store: Store, notifications: Iterable[Notification], seen: Iterable[Event]) -> None:
    """Write down how each attempt went, adding notifications that were queued outside the store."""
    with store.transaction():
        for event in seen:
            store.execute("UPDATE internal.events SET is_new = false WHERE event_id = ?", event.event_id)
        for sent in notifications:
            _add_event(store, sent.event, sent.queued_at, is_new=False)
            store.execute("DELETE FROM internal.outbox WHERE event_id = ? AND channel = ?", *sent.key)
            store.execute(
                "INSERT INTO internal.outbox VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                *sent.key,
                "delivered" if sent.delivered else "pending",
                sent.attempts,
                sent.refusals,
                sent.last_attempt_at,
                sent.not_before,
                sent.error,
            )


def discard(store: Store, notifications: Iterable[Notification]) -> None:
    with store.transaction():
        for unwanted in notifications:
            store.execute(
                "UPDATE internal.outbox SET status = 'discarded' "
                "WHERE event_id = ? AND channel = ? AND status = 'pending'",
                *unwanted.key,
            )


def _add_event(store: Store, event: Event, queued_at: datetime, *, is_new: bool) -> bool:
    """False if the store has this event already."""
    if store.rows("SELECT 1 FROM internal.events WHERE event_id = ?", event.event_id):
        return False
    store.execute(
        "INSERT INTO internal.events SELECT count(*) + 1, ?, ?, ?, ?, ?, ?, ?, ?, ? FROM internal.events",
        event.event_id,
        event.event,
        event.incident_id,
        event.monitor,
        event.severity,
        event.summary,
        json.dumps(event.alerts, default=str),
        queued_at,
        is_new,
    )
    return True


def _told_of(store: Store, event: Event) -> list[str]:
    rows = store.rows(
        "SELECT DISTINCT channel FROM deliveries WHERE monitor = ? AND incident_id = ? ORDER BY channel",
        event.monitor,
        event.incident_id,
    )
    return [channel for (channel,) in rows]


def _event(row: tuple[Any, ...]) -> Event:
    kind, event_id, incident_id, monitor, severity, summary, alerts = row[:7]
    # JSON has no NaN, and a strict receiver refuses the whole message over one.
    return Event(
        kind, event_id, incident_id, monitor, severity, summary, json.loads(alerts, parse_constant=lambda _: None)
    )


def _notification(row: tuple[Any, ...]) -> Notification:
    channel, queued_at, attempts, refusals, last_attempt_at, not_before, error = row[7:]
    return Notification(
        _event(row),
        channel,
        queued_at,
        attempts=attempts,
        refusals=refusals,
        last_attempt_at=last_attempt_at,
        not_before=not_before,
        error=error,
    )
