"""Sending what is pending, and what a service that forgets must be told again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from recallwatch.channels.conversations import conversations_of
from recallwatch.channels.dispatch import dispatch
from recallwatch.channels.notification import Message, Notification, Silence
from recallwatch.channels.routing import Destination, former_channel
from recallwatch.channels.senders import forgets
from recallwatch.config import Config
from recallwatch.incidents.events import IncidentKey


def messages_due(told: Sequence[Notification], silences: Mapping[IncidentKey, Silence]) -> list[Message]:
    messages = [
        Message(owed, tuple(conversation.notifications[:place]), silences.get(key.incident))
        for key, conversation in conversations_of(told).items()
        for place, owed in enumerate(conversation.notifications)
        if owed.pending
    ]
    return sorted(messages, key=lambda message: message.notification.position)


def reminders(config: Config, told: Sequence[Notification], silences: Mapping[IncidentKey, Silence]) -> list[Message]:
    """Copies of the pages that stand on a service that forgets. They are no part of the record."""
    return [
        Message(replace(standing, status="pending"), tuple(conversation.notifications), silences.get(key.incident))
        for key, conversation in conversations_of(told).items()
        if (standing := conversation.standing)
        and key.channel in config.channels
        and forgets(config.channels[key.channel])
    ]


def send(config: Config, destinations: Sequence[Destination], messages: Sequence[Message]) -> list[Notification]:
    """Returns the notifications that were due, each with its outcome."""
    current, farewells = [], []
    for message in messages:
        if any(destination.is_addressee_of(message.notification) for destination in destinations):
            current.append(message)
        elif message.notification.closes:
            farewells.append(message)
    # Farewells go first, in case the old address and the new are two names for one service.
    _send_farewells(farewells, config.report_url)
    dispatch(config.channels, current, config.report_url)
    return [message.notification for message in (*farewells, *current)]


def _send_farewells(messages: list[Message], report_url: str | None) -> None:
    """Each is tried in one run only: a channel that was removed may well be dead, and must not fail every run."""
    for key in dict.fromkeys((message.notification.channel, message.notification.address) for message in messages):
        queue = [message for message in messages if (message.notification.channel, message.notification.address) == key]
        last = queue[-1].notification
        if channel := former_channel(last):
            dispatch({last.channel: channel}, queue, report_url)
    for message in messages:
        if message.notification.pending:
            message.notification.status = "withdrawn"
            message.notification.error = (
                "the channel was removed or leads elsewhere now, and its old address cannot be reached. "
                f"Close {message.event.incident_id} there by hand"
            )
