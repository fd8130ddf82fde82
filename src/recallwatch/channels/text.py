"""An event as plain text. Values from users' data can neither add a line nor hide one."""

import unicodedata
from typing import Any

from recallwatch.incidents.events import Event

_MOST_ALERTS = 20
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
    prefix = "" if event.event in event.summary.lower() else _PREFIXES[event.event]
    if event.severity == "notice":
        prefix = f"Notice: {prefix}"
    return shorten(prefix + one_line(event.summary), most_bytes)


def alert_lines(event: Event, most: int = _MOST_ALERTS) -> list[str]:
    lines = [shorten(f"- {_alert_line(alert)}", _LONGEST_LINE) for alert in event.alerts[:most]]
    more = len(event.alerts) - len(lines)
    return [*lines, f"- and {more:,} more: see `recallwatch alerts`"] if more else lines


def _alert_line(alert: dict[str, Any]) -> str:
    ended = f" (resolved on {alert['resolved_on']})" if alert.get("resolved_on") else ""
    return one_line(f"{alert['message']}{ended}")


def footer(event: Event, report_url: str | None) -> list[str]:
    origin = f"Monitor {event.monitor}, {subject(event)} {event.incident_id}, event {event.event_id}"
    return [shorten(one_line(origin), _LONGEST_LINE), *([f"Report: {report_url}"] if report_url else [])]


def body(event: Event, report_url: str | None) -> str:
    return "\n".join([*alert_lines(event), *footer(event, report_url)])
