"""One event on its way to one destination, and the ways that can fail."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from recallwatch.incidents.events import Event

# A person discards a notification, and it is never sent. A run withdraws one, and may say the same again later.
Status = Literal["pending", "delivered", "discarded", "withdrawn"]


@dataclass(frozen=True)
class Silence:
    until: datetime
    reason: str


@dataclass
class Notification:
    event: Event
    channel: str
    queued_at: datetime
    notification_id: str = ""
    position: int = 0  # the order of delivery
    address: str = ""  # as in `Destination`
    recipient: str = ""
    status: Status = "pending"
    attempts: int = 0
    refusals: int = 0  # runs in which the channel objected to this very message
    last_attempt_at: datetime | None = None
    not_before: datetime | None = None  # from a Retry-After too long to wait for
    error: str | None = None
    settings: str = ""  # as in `Destination`
    is_silenced_there: bool = False  # the service holds a silence of ours on this incident

    @property
    def addressee(self) -> str:
        return f"{self.channel} ({self.recipient})" if self.recipient else self.channel

    @property
    def delivered(self) -> bool:
        return self.status == "delivered"

    @property
    def pending(self) -> bool:
        return self.status == "pending"

    @property
    def closes(self) -> bool:
        return self.event.event == "resolved"


@dataclass(frozen=True)
class Message:
    """What a sender is handed."""

    notification: Notification
    earlier: tuple[Notification, ...] = ()  # about the same incident, to the same destination
    silence: Silence | None = None  # in force on the incident

    @property
    def event(self) -> Event:
        return self.notification.event


class DeliveryError(Exception):
    """The channel did not take the message, and will not until somebody changes something."""


class MessageRefused(DeliveryError):
    """The channel objects to this message, and may well take others."""


class RecipientRefused(DeliveryError):
    """The channel will take nothing for this recipient, and may well for others."""


class TryAgain(DeliveryError):
    """The fault may pass by itself."""

    def __init__(self, reason: str, after_seconds: float = 0.0) -> None:
        super().__init__(reason)
        self.after_seconds = after_seconds
