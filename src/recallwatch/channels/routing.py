"""Which channels hear of what, and where each of them leads."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache

from recallwatch.channels.notification import Notification
from recallwatch.config import Config, Monitor
from recallwatch.config.channels import Channel, parse_channel
from recallwatch.errors import InputError
from recallwatch.incidents.events import Event

# Enough to tell a few addresses apart, and too few to confirm a guess at a secret.
_FINGERPRINT_BYTES = 4
_FINGERPRINT_COST = 2**11  # scrypt's N, which makes each such guess take milliseconds


@dataclass(frozen=True)
class Destination:
    """One place that keeps its own picture of what is open: a channel, or one recipient of a mail channel."""

    channel: str
    address: str  # a fingerprint of where it leads, which outlasts a renaming; "" while that is not known
    recipient: str = ""
    monitors: frozenset[str] = frozenset()
    severities: tuple[str, ...] = ("page",)
    settings: str = ""  # those that are no secret, to reach it once more after the configuration has dropped it

    def wants(self, event: Event) -> bool:
        return event.monitor in self.monitors and event.severity in self.severities

    def is_addressee_of(self, notification: Notification) -> bool:
        return self.channel == notification.channel and self.address in ("", notification.address)


def destinations(config: Config) -> list[Destination]:
    monitors = config.with_every_monitor().monitors.values()
    return [
        Destination(
            name,
            address,
            recipient,
            frozenset(monitor.name for monitor in monitors if _uses(monitor, name)),
            channel.severities,
            channel.json_without_secrets(),
        )
        for name, channel in config.channels.items()
        for recipient, address in _addresses(channel).items()
    ]


def former_channel(notification: Notification) -> Channel | None:
    """The channel that this was meant for, if its secrets came from variables that still lead to the same place."""
    try:
        channel = parse_channel(json.loads(notification.settings))
    except ValueError:  # a secret that was written in the file is missing here
        return None
    return channel if notification.address and notification.address in _addresses(channel).values() else None


def channels_for(config: Config, monitor: Monitor, severity: str) -> list[str]:
    return [
        name for name, channel in config.channels.items() if severity in channel.severities and _uses(monitor, name)
    ]


def channels_in_use(config: Config) -> list[str]:
    return [name for name in config.channels if any(_uses(monitor, name) for monitor in config.monitors.values())]


def _uses(monitor: Monitor, channel: str) -> bool:
    return monitor.channels is None or channel in monitor.channels


def _addresses(channel: Channel) -> dict[str, str]:
    try:
        return {recipient: _fingerprint(channel.type, place) for recipient, place in channel.places().items()}
    except InputError:
        return {"": ""}


@cache
def _fingerprint(kind: str, place: str) -> str:
    digest = hashlib.scrypt(place.encode(), salt=kind.encode(), n=_FINGERPRINT_COST, r=8, p=1, dklen=_FINGERPRINT_BYTES)
    return digest.hex()
