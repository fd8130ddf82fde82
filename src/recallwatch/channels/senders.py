"""Finding a channel's sender. The package's docstring says what a sender defines."""

from importlib import import_module
from types import ModuleType

from recallwatch.channels.secrecy import library_logs_muted
from recallwatch.config.channels import Channel
from recallwatch.errors import InputError


def sender_of(channel: Channel) -> ModuleType:
    return import_module(f"recallwatch.channels.{channel.type}")


def setting_fault(channel: Channel) -> str | None:
    """Why this channel cannot work here, as far as that shows without sending."""
    try:
        channel.secrets()
        if validate := getattr(sender_of(channel), "validate", None):
            with library_logs_muted():
                validate(channel)
    except InputError as error:
        return str(error)
    return None


def tracks_incidents(channel: Channel) -> bool:
    ask = getattr(sender_of(channel), "tracks_incidents", None)
    with library_logs_muted():
        return bool(ask and ask(channel))


def pause_seconds(channel: Channel) -> float:
    return float(getattr(sender_of(channel), "PAUSE_SECONDS", 0.0))


def forgets(channel: Channel) -> bool:
    return bool(getattr(sender_of(channel), "FORGETS", False))
