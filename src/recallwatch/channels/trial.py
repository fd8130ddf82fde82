"""A test message for every channel, sent the way a page is."""

from datetime import UTC, datetime
from uuid import uuid4

from recallwatch.channels.dispatch import dispatch
from recallwatch.channels.notification import Message, Notification
from recallwatch.channels.routing import destinations
from recallwatch.channels.senders import tracks_incidents
from recallwatch.config import Config
from recallwatch.config.channels import Severity
from recallwatch.incidents.events import Event

_SUMMARY = "Test from `recallwatch check`. Nothing is wrong."


def send_test(config: Config, names: list[str]) -> dict[str, str | None]:
    """Each channel's error, or None. A service that would keep the test open is also sent its resolution."""
    incident, now = f"test-{uuid4().hex[:12]}", datetime.now(UTC)
    tests = []
    for to in (destination for destination in destinations(config) if destination.channel in names):
        severity: Severity = "page" if "page" in to.severities else "notice"
        events = [Event("opened", f"{incident}-opened", incident, "recallwatch", severity, _SUMMARY, [])]
        if tracks_incidents(config.channels[to.channel]):
            events.append(Event("resolved", f"{incident}-resolved", incident, "recallwatch", severity, _SUMMARY, []))
        tests += [Notification(event, to.channel, now, recipient=to.recipient) for event in events]
    dispatch(config.channels, [Message(test) for test in tests], config.report_url)
    return {name: next((test.error for test in tests if test.channel == name and test.error), None) for name in names}
