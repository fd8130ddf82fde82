"""PagerDuty's Events API v2. An incident's events share one dedup key, so a repeat pages nobody twice."""

from hashlib import sha256
from typing import Any

from recallwatch.channels import http, text
from recallwatch.channels.notification import Notification
from recallwatch.config.channels import PagerDuty

DEFAULT_URL = "https://events.pagerduty.com/v2/enqueue"
TRACKS_INCIDENTS = True
PAUSE_SECONDS = 0.5  # about 120 events a minute are allowed
_LONGEST_SUMMARY = 1024
_LONGEST_KEY = 255


def send(channel: PagerDuty, notification: Notification, report_url: str | None) -> None:
    event = notification.event
    key = event.incident_id.encode()
    message: dict[str, Any] = {
        "routing_key": channel.secret("routing_key"),
        "dedup_key": event.incident_id if len(key) <= _LONGEST_KEY else sha256(key).hexdigest(),
        "event_action": "resolve" if event.event == "resolved" else "trigger",
    }
    if event.event != "resolved":
        message["client"] = "recallwatch"
        message["links"] = [{"href": report_url, "text": "Report"}] if report_url else []
        message["payload"] = {
            "summary": text.title(event, _LONGEST_SUMMARY),
            "source": text.shorten(text.one_line(event.monitor), _LONGEST_KEY),
            "severity": channel.page_severity if event.severity == "page" else "info",
            "timestamp": notification.queued_at.isoformat(),
            "custom_details": {"event_id": event.event_id, "alerts": text.alert_lines(event)},
        }
    http.post(channel.secret("url") or DEFAULT_URL, http.encode(message), channel.timeout)
