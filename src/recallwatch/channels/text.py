"""An event as plain text. Values from users' data can neither add a line nor hide one."""

import unicodedata
from typing import Any

from recallwatch.incidents.events import Event

_MOST_ALERTS, _MOST_CAUSES = 20, 3
_LONGEST_LINE = 500
_PREFIXES = {"opened": "", "updated": "Update: ", "resolved": "Resolved: "}
_DIRECTION_MARKS = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def one_line(text: str) -> str:
    """Line breaks and other control characters are spelled out, as in `a\\nb`."""
    return "".join(ascii(character)[1:-1] if _is_control(character) else character for character in text)


def _is_control(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") or character in _DIRECTION_MARKS


def shorten(text: str, most_bytes: int) -> str:
    encoded = text.encode()
    if len(encoded) <= most_bytes:
        return text
    room = most_bytes - len("…".encode())
    return encoded[:room].decode(errors="ignore") + "…" if room > 0 else ""


def subject(event: Event) -> str:
    """What the event is about. A notice has an id like an incident's, but is not one."""
    return "incident" if event.severity == "page" else "notice"


def title(event: Event, most_bytes: int = _LONGEST_LINE) -> str:
    says_so_itself = event.summary.removeprefix(f"{event.monitor}: ").lower().startswith(event.event)
    prefix = "" if says_so_itself else _PREFIXES[event.event]
    if event.severity == "notice":
        prefix = f"Notice: {prefix}"
    return shorten(prefix + one_line(event.summary), most_bytes)


def alert_lines(event: Event, most: int = _MOST_ALERTS) -> list[str]:
    lines = [shorten(f"- {_alert_line(alert)}", _LONGEST_LINE) for alert in event.alerts[:most]]
    more = len(event.alerts) - len(lines)
    return [*lines, f"- and {more:,} more: see `recallwatch alerts`"] if more else lines


def cause_lines(event: Event) -> list[str]:
    """An input's own alert has said it all."""
    told = {alert["message"] for alert in event.alerts}
    messages = [cause["message"] for cause in event.causes if cause["message"] not in told]
    return [shorten(one_line(f"Cause: {message}"), _LONGEST_LINE) for message in messages[:_MOST_CAUSES]]


def news_lines(event: Event, most_alerts: int = _MOST_ALERTS) -> list[str]:
    """Causes come first, since a service with little room cuts from the end."""
    return [*cause_lines(event), *alert_lines(event, most_alerts)]


def _alert_line(alert: dict[str, Any]) -> str:
    ended = f" (resolved on {alert['resolved_on']})" if alert.get("resolved_on") else ""
    return one_line(f"{alert['message']}{ended}")


def footer(event: Event, report_url: str | None) -> list[str]:
    origin = f"Monitor {event.monitor}, {subject(event)} {event.incident_id}, event {event.event_id}"
    link = [f"Report: {report_url}"] if report_url else []
    step = [shorten(one_line(f"Next: {event.next_step}"), _LONGEST_LINE)] if event.next_step else []
    return [shorten(one_line(origin), _LONGEST_LINE), *link, *step]


def body(event: Event, report_url: str | None) -> str:
    return "\n".join([*news_lines(event), *footer(event, report_url)])
