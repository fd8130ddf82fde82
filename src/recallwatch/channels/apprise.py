"""Any service that Apprise knows."""

import re

import apprise

from recallwatch.channels import http, text
from recallwatch.channels.notification import Message, TryAgain
from recallwatch.channels.secrecy import library_logs_muted
from recallwatch.config.channels import Apprise
from recallwatch.errors import InputError

_STATUS = re.compile(r"error=(\d{3})\b")
_MENTION = re.compile(r"(?<!\w)@|(?<=<)[!#]")


def validate(channel: Apprise) -> None:
    _services(channel)


def send(channel: Apprise, message: Message, report_url: str | None) -> None:
    event = message.event
    trouble = apprise.NotifyType.FAILURE if event.severity == "page" else apprise.NotifyType.WARNING
    with library_logs_muted() as warnings:
        result = _services(channel).notify(
            title=_without_mentions(text.title(event)),
            body=_without_mentions(text.body(event, report_url)),
            notify_type=apprise.NotifyType.SUCCESS if event.event == "resolved" else trouble,
            body_format=apprise.NotifyFormat.TEXT,
        )
    if not result:
        reason = f"Apprise says: {' '.join(warnings) or 'not sent'}"
        status = _STATUS.search(reason)  # the log is the only place where Apprise shows it
        raise http.fault_of(int(status[1]))(reason) if status else TryAgain(reason)


def _services(channel: Apprise) -> apprise.Apprise:
    services = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
    if not services.add(channel.secret("url")):
        raise InputError("Apprise does not understand the url. Compare it with Apprise's page for that service.")
    for service in services:
        service.socket_connect_timeout = service.socket_read_timeout = channel.timeout
    return services


def _without_mentions(message: str) -> str:
    """Many chat services ping on a bare @everyone. A zero-width space leaves it readable and inert."""
    return _MENTION.sub("\\g<0>\u200b", message)
