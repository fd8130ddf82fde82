"""One event on its way to one channel, and the ways that can fail."""

from dataclasses import dataclass
from datetime import datetime

from recallwatch.incidents.events import Event


@dataclass
class Notification:
    event: Event
    channel: str
    queued_at: datetime
    delivered: bool = False
    attempts: int = 0
    refusals: int = 0
    last_attempt_at: datetime | None = None
    not_before: datetime | None = None
    error: str | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.event.event_id, self.channel


class DeliveryError(Exception):
    """The channel did not take the message, and will not until somebody changes something."""


class MessageRefused(DeliveryError):
    """The channel objects to this message, and may well take others."""


class TryAgain(DeliveryError):
    """The fault may pass by itself."""

    def __init__(self, reason: str, after_seconds: float = 0.0) -> None:
        super().__init__(reason)
        self.after_seconds = after_seconds
