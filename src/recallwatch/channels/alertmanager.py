"""Prometheus Alertmanager's API v2. An incident is one alert, known by labels that never change.

Alertmanager repeats an alert by itself every few hours, so a silence has to be made there too. Ending the alert
instead would tell its receivers that the trouble is over.
"""

import json
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote

from recallwatch.channels import http, text
from recallwatch.channels.notification import Message, Silence
from recallwatch.config.channels import Alertmanager

FORGETS = True  # a restart or `endsAt` ends its alerts, so every run repeats the open ones
_AUTHOR = "recallwatch"  # of our silences; other people's are left alone


def tracks_incidents(_channel: Alertmanager) -> bool:
    return True


def send(channel: Alertmanager, message: Message, report_url: str | None) -> None:
    event, now = message.event, datetime.now(UTC)
    identity = {"monitor": text.one_line(event.monitor), "incident_id": text.one_line(event.incident_id)}
    expiry = now + timedelta(days=channel.expire_days)
    # A recovery ends the silence, since Alertmanager passes nothing on for a silenced alert.
    if message.silence and event.event != "resolved":
        _silence(channel, identity, message.silence, now, expiry)
    elif any(told.is_silenced_there for told in message.earlier):
        for held in _our_silences(channel, identity):
            _call(channel, "DELETE", f"silence/{quote(held['id'], safe='')}")
    alert = {
        "labels": {"alertname": "RecallwatchIncident", "severity": event.severity} | channel.labels | identity,
        "annotations": {
            "summary": text.title(event),
            "description": text.body(event, report_url),
            "event_id": event.event_id,
        },
        "startsAt": min(message.notification.queued_at, now).isoformat(),
        "endsAt": (now if event.event == "resolved" else expiry).isoformat(),
        "generatorURL": report_url or "",
    }
    _call(channel, "POST", "alerts", [alert])


def _silence(
    channel: Alertmanager, identity: dict[str, str], silence: Silence, now: datetime, expiry: datetime
) -> None:
    wanted = {
        "matchers": [{"name": name, "value": value, "isRegex": False} for name, value in identity.items()],
        "startsAt": now.isoformat(),
        # A run as of an earlier day may be inside a silence that the clock has passed.
        "endsAt": (silence.until if silence.until > now else expiry).isoformat(),
        "createdBy": _AUTHOR,
        "comment": silence.reason,
    }
    for held in _our_silences(channel, identity)[:1]:  # given these two, Alertmanager changes it in place
        wanted |= {"id": held["id"], "startsAt": held["startsAt"]}
    _call(channel, "POST", "silences", wanted)


def _our_silences(channel: Alertmanager, identity: dict[str, str]) -> list[dict[str, Any]]:
    return [
        held
        for held in json.loads(_call(channel, "GET", "silences"))
        if held["createdBy"] == _AUTHOR
        and held["status"]["state"] != "expired"
        and {matcher["name"]: matcher["value"] for matcher in held["matchers"]} == identity
    ]


def _call(channel: Alertmanager, method: str, path: str, payload: object = None) -> bytes:
    content = None if payload is None else http.encode(payload)
    url, headers = f"{channel.origin()}/api/v2/{path}", http.bearer(channel.secret("token"))
    return http.request(method, url, channel.timeout, content, headers, read=method == "GET")
