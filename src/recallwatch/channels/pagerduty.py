"""PagerDuty's Events API v2.

A trigger on a dedup key that is already open notifies nobody, so a repeat is harmless, and so an update, which must
wake someone who has acknowledged the incident, takes a key of its own. Any trigger may wake someone, whatever its
severity, so a notice is sent as a change event, which never does.
"""

from hashlib import sha256
from typing import Any

from recallwatch.channels import http, text
from recallwatch.channels.notification import Message
from recallwatch.config.channels import PagerDuty
from recallwatch.incidents.events import Event

DEFAULT_URL = "https://events.pagerduty.com/v2/enqueue"
PAUSE_SECONDS = 0.5  # about 120 events a minute are allowed
_LONGEST_SUMMARY = 1024
_LONGEST_KEY = 255


def tracks_incidents(_channel: PagerDuty) -> bool:
    return True


def send(channel: PagerDuty, message: Message, report_url: str | None) -> None:
    event, url = message.event, channel.secret("url") or DEFAULT_URL

    def post(to: str, **fields: Any) -> None:
        http.post(to, http.encode({"routing_key": channel.secret("routing_key")} | fields), channel.timeout)

    if event.event == "resolved":  # PagerDuty drops a resolution for a key that is not open
        for key in dict.fromkeys(map(_dedup_key, (event, *(told.event for told in message.earlier)))):
            post(url, dedup_key=key, event_action="resolve")
        return
    links = [{"href": report_url, "text": "Report"}] if report_url else []
    payload = {
        "summary": text.title(event, _LONGEST_SUMMARY),
        "source": text.shorten(text.one_line(event.monitor), _LONGEST_KEY),
        "timestamp": message.notification.queued_at.isoformat(),
        "custom_details": {
            "event_id": event.event_id,
            "causes": text.cause_lines(event),
            "alerts": text.alert_lines(event),
            "next_step": text.one_line(event.next_step),
        },
    }
    if event.severity == "notice":
        post(f"{url.rstrip('/').removesuffix('/enqueue')}/change/enqueue", links=links, payload=payload)
    else:
        payload["severity"] = channel.page_severity
        post(
            url, dedup_key=_dedup_key(event), event_action="trigger", client="recallwatch", links=links, payload=payload
        )


def _dedup_key(event: Event) -> str:
    key = f"{event.incident_id}-{event.event_id}" if event.event == "updated" else event.incident_id
    return key if len(key.encode()) <= _LONGEST_KEY else sha256(key.encode()).hexdigest()
