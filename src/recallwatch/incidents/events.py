"""What channels are told."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Event:
    event: Literal["opened", "updated", "resolved"]
    event_id: str  # derived from what happened, so that a repeat after a crash has the same one
    incident_id: str
    monitor: str
    severity: Literal["page", "notice"]
    summary: str  # one line
    alerts: list[dict[str, Any]]  # rows of the `alerts` view, with dates as ISO text
