"""What channels are told."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from recallwatch.incidents.next_steps import AFTER_A_FAILED_RUN, AFTER_A_RECOVERED_RUN

_RUN_FAILED = "-run-failed-"


class IncidentKey(NamedTuple):
    monitor: str
    incident_id: str  # or a notice's own id

    @property
    def is_failed_run(self) -> bool:
        return self.incident_id.startswith(self.monitor + _RUN_FAILED)


@dataclass(frozen=True)
class Event:
    event: Literal["opened", "updated", "resolved"]
    event_id: str  # derived from what happened, so that a repeat after a crash has the same one
    incident_id: str
    monitor: str
    severity: Literal["page", "notice"]
    summary: str  # one line
    alerts: list[dict[str, Any]]  # rows of the `alerts` view, with dates as ISO text
    causes: list[dict[str, Any]] = field(default_factory=list)  # of the `causes` view, as they stood then
    next_step: str = ""

    @property
    def incident(self) -> IncidentKey:
        return IncidentKey(self.monitor, self.incident_id)

    def with_update(self, update: "Event") -> "Event":
        """This opening and its update as one opening, for a destination that has heard neither."""
        return replace(update, event="opened", event_id=f"{update.event_id}-opened", summary=self.summary)


def run_failed(monitor: str, stamp: int, message: str) -> Event:
    """`stamp` tells one spell of failed runs from the next."""
    incident_id = f"{monitor}{_RUN_FAILED}{stamp}"
    summary = f"{monitor}: the run failed, so the model is not being watched. {' '.join(message.split())}".strip()
    return Event("opened", f"{incident_id}-opened", incident_id, monitor, "page", summary, [], [], AFTER_A_FAILED_RUN)


def runs_recovered(failure: IncidentKey) -> Event:
    monitor, incident_id = failure
    summary, event_id = f"{monitor}: runs work again.", f"{incident_id}-resolved"
    return Event("resolved", event_id, incident_id, monitor, "page", summary, [], [], AFTER_A_RECOVERED_RUN)


def stamp_of(failure: IncidentKey) -> int:
    return int(failure.incident_id.rpartition(_RUN_FAILED)[2])
