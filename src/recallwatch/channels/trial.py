"""A test message for every channel, sent the way a page is."""

from datetime import UTC, datetime
from uuid import uuid4

from recallwatch.channels.dispatch import dispatch, sender_of
from recallwatch.channels.notification import Notification
from recallwatch.config import Config
from recallwatch.config.channels import Severity
from recallwatch.incidents.events import Event

_SUMMARY = "Test from `recallwatch check`. Nothing is wrong."


def send_test(config: Config, names: list[str]) -> dict[str, str | None]:
    """Each channel's error, or None. A service that would keep the test open is also sent its resolution."""
    incident, now = f"test-{uuid4().hex[:12]}", datetime.now(UTC)
    notifications = []
    for name in names:
        channel = config.channels[name]
        severity: Severity = "page" if "page" in channel.severities else "notice"
        opened = Event("opened", f"{incident}-opened", incident, "recallwatch", severity, _SUMMARY, [])
        notifications.append(Notification(opened, name, now))
        if getattr(sender_of(channel), "TRACKS_INCIDENTS", False):
            resolved = Event("resolved", f"{incident}-resolved", incident, "recallwatch", severity, _SUMMARY, [])
            notifications.append(Notification(resolved, name, now))
    dispatch(config, notifications)
    return {name: next((n.error for n in notifications if n.channel == name and n.error), None) for name in names}
