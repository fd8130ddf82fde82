"""Prometheus Alertmanager's API v2. An incident is one alert, known by labels that never change."""

from datetime import UTC, datetime, timedelta

from recallwatch.channels import http, text
from recallwatch.channels.notification import Notification
from recallwatch.config.channels import Alertmanager

TRACKS_INCIDENTS = True
FORGETS = True  # a restart or `endsAt` ends its alerts, so every run repeats the open ones
_PATH = "/api/v2/alerts"


def send(channel: Alertmanager, notification: Notification, report_url: str | None) -> None:
    event, now = notification.event, datetime.now(UTC)
    identity = {"monitor": text.one_line(event.monitor), "incident_id": text.one_line(event.incident_id)}
    alert = {
        "labels": {"alertname": "RecallwatchIncident", "severity": event.severity} | channel.labels | identity,
        "annotations": {
            "summary": text.title(event),
            "description": text.body(event, report_url),
            "event_id": event.event_id,
        },
        "startsAt": min(notification.queued_at, now).isoformat(),
        "endsAt": (now if event.event == "resolved" else now + timedelta(days=channel.expire_days)).isoformat(),
        "generatorURL": report_url or "",
    }
    url = channel.secret("url").rstrip("/").removesuffix(_PATH) + _PATH
    http.post(url, http.encode([alert]), channel.timeout, http.bearer(channel.secret("token")))
