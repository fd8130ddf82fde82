"""What one destination has been told about one incident, and so what it believes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from recallwatch.channels.notification import Notification
from recallwatch.incidents.events import IncidentKey


class ConversationKey(NamedTuple):
    channel: str
    address: str
    incident: IncidentKey


@dataclass
class Conversation:
    notifications: list[Notification]  # oldest first

    @property
    def last_word(self) -> Notification | None:
        """The last that it has been told, or will have been once nothing is pending."""
        return next((told for told in reversed(self.notifications) if told.status != "withdrawn"), None)

    @property
    def is_open(self) -> bool:
        return self.last_word is not None and not self.last_word.closes

    @property
    def may_be_open(self) -> bool:
        """A withdrawn page may have arrived all the same, with only the answer lost."""
        arrived = [told for told in self.notifications if not (told.closes and told.status == "withdrawn")]
        return bool(arrived) and not arrived[-1].closes

    @property
    def is_settled(self) -> bool:
        return not self.may_be_open and not any(told.pending for told in self.notifications)

    @property
    def has_arrived(self) -> bool:
        return any(told.delivered for told in self.notifications)

    @property
    def times_closed(self) -> int:
        return sum(told.closes and told.status != "withdrawn" for told in self.notifications)

    @property
    def standing(self) -> Notification | None:
        """The delivered page that the destination should still be showing."""
        sent = [
            told for told in self.notifications if told.delivered or told.pending or (told.closes and not self.is_open)
        ]
        return sent[-1] if sent and sent[-1].delivered and not sent[-1].closes else None

    def has(self, event_id: str) -> bool:
        """As it is, or retold under an id with a suffix."""
        return any(f"{told.event.event_id}-".startswith(f"{event_id}-") for told in self.notifications)


def conversations_of(notifications: Iterable[Notification]) -> dict[ConversationKey, Conversation]:
    conversations: dict[ConversationKey, Conversation] = {}
    for told in sorted(notifications, key=lambda told: told.position):
        key = ConversationKey(told.channel, told.address, told.event.incident)
        conversations.setdefault(key, Conversation([])).notifications.append(told)
    return conversations
