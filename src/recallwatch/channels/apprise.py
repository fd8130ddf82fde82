"""Any service that Apprise knows."""

import re
from typing import Any

import apprise

from recallwatch.channels import http, text
from recallwatch.channels.notification import Message, TryAgain
from recallwatch.channels.secrecy import library_logs_muted
from recallwatch.channels.tls import trust_as_file
from recallwatch.config.channels import Apprise
from recallwatch.errors import InputError
from recallwatch.incidents.events import Event

_STATUS = re.compile(r"error=(\d{3})\b")
_MENTION = re.compile(r"(?<!\w)@|(?<=<)[!#]")
_VIA_ALERTMANAGER = 'Use type = "alertmanager", whose receivers include it'
# Through Apprise, these would keep an incident open for ever, or let an acknowledged one grow unheard.
_REFUSED = {"pagerduty": 'Use type = "pagerduty"', "opsgenie": _VIA_ALERTMANAGER, "jira": _VIA_ALERTMANAGER}
# The URL options by which an on-call service knows an incident, and the action that closes one on a success.
_INCIDENT_KEYS, _FOLLOW_THE_TYPE = ("dedup", "entity_id"), "map"
_SEPARATORS = 8  # bytes that Apprise may put between a title and a body


def validate(channel: Apprise) -> None:
    _services(channel)


def tracks_incidents(channel: Apprise) -> bool:
    return any(map(_incident_attributes, _services(channel)))


def send(channel: Apprise, message: Message, report_url: str | None) -> None:
    event, services = message.event, _services(channel)
    trouble = apprise.NotifyType.FAILURE if event.severity == "page" else apprise.NotifyType.WARNING
    title, body = _fitted(event, report_url, min(service.body_maxlen for service in services))
    with library_logs_muted() as warnings, trust_as_file() as authorities:
        for service in services:
            _name_the_incident(service, event.incident_id)
            if authorities and service.verify_certificate:
                service.verify_certificate = authorities  # type: ignore[assignment]  # handed to `requests`
        result = services.notify(
            title=title,
            body=body,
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
        if cure := _REFUSED.get(str(service.secure_protocol)):
            raise InputError(f"Apprise cannot follow an incident on {service.service_name} to its end. {cure}.")
        service.socket_connect_timeout = service.socket_read_timeout = channel.timeout
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # Apprise's default leaves the service to refuse it
            service.overflow_mode = apprise.OverflowMode.TRUNCATE
    return services


def _name_the_incident(service: apprise.NotifyBase, incident_id: str) -> None:
    """So that an on-call service closes on a recovery what it opened on the page."""
    for attribute in _incident_attributes(service):
        setattr(service, attribute, incident_id)
        service.action = _FOLLOW_THE_TYPE  # type: ignore[attr-defined]


def _incident_attributes(service: apprise.NotifyBase) -> list[str]:
    """Where an on-call service takes an incident's key. Other services have none."""
    options: dict[str, Any] = service.template_args
    if _FOLLOW_THE_TYPE not in options.get("action", {}).get("values", ()):
        return []
    names = [options[key].get("alias_of", key) for key in _INCIDENT_KEYS if key in options]
    return [options[name].get("map_to", name) for name in names]


def _fitted(event: Event, report_url: str | None, most_bytes: int) -> tuple[str, str]:
    """A title and a body that fit together. Apprise would cut off the end, where the id and the link are."""
    title = _without_mentions(text.title(event))
    lines = _without_mentions("\n".join(text.news_lines(event)))
    footer = _without_mentions("\n".join(text.footer(event, report_url)))
    room = most_bytes - len(title.encode()) - len(footer.encode()) - _SEPARATORS
    return title, f"{text.shorten(lines, room)}\n{footer}".lstrip()


def _without_mentions(message: str) -> str:
    """Many chat services ping on a bare @everyone. A zero-width space leaves it readable and inert."""
    return _MENTION.sub("\\g<0>\u200b", message)
