"""An alert, and what one day's judging has to say about alerts."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from hashlib import sha256
from typing import Any, Literal

from recallwatch.signals.drift.cells import Unit

NO_DATA, DATA_QUALITY = "no_data", "data_quality"
ABOUT_THE_DATA = (NO_DATA, DATA_QUALITY)  # and not about the model
INPUT = "input"  # the signal of a broken input, and the first word of its subject
# In the order of an incident's messages: the cause before its symptoms, and what is easier to act on first.
PAGING = (
    *ABOUT_THE_DATA,
    INPUT,
    "coverage",
    "recall",
    "recall_by_amount",
    "precision",
    "target",
    "calibration",
)
INPUT_SLICE = "slice of inputs"  # the subject of a fall in recall that only a search of the inputs shows
SMALL_FALL = "small fall"  # and of one in overall recall that only the inputs tell from chance
FOUND_BY_INPUTS = (INPUT_SLICE, SMALL_FALL)
DRIFT = "drift"  # the subject of alerts that compare with the reference
MIX = "mix"  # the signal and subject of the notice that traffic has moved between slices
# Past this age an incident has been acknowledged and put aside, so nobody would notice something joining it.
JOINING_DAYS = 7
Origin = Literal["live", "replay"]
Resolution = Literal["recovered", "accepted", "retired"]


@dataclass(frozen=True)
class Finding:
    """Something that is wrong today, and not yet an alert."""

    signal: str
    subject: str
    unit: Unit
    started_on: date
    reference_value: float | None
    observed_value: float | None
    message: str  # its first sentence stands alone
    details: dict[str, Any] = field(default_factory=dict)
    is_worsening: bool = field(
        default=False, compare=False
    )  # an alert with this key is open, and this is clearly worse
    joins: str | None = field(default=None, compare=False)  # the open incident that it is another view of

    @property
    def key(self) -> tuple[str, str, Unit]:
        return self.signal, self.subject, self.unit

    @property
    def pages(self) -> bool:
        return self.signal in PAGING


@dataclass(frozen=True, kw_only=True)
class Alert(Finding):
    alert_id: str
    incident_id: str | None  # notices have none
    opened_on: date
    origin: Origin
    resolved_on: date | None = None
    resolution: Resolution | None = None

    @property
    def is_open(self) -> bool:
        return self.resolved_on is None

    @property
    def group_id(self) -> str:
        """What it is announced as: its incident or, for a notice, itself."""
        return self.incident_id or self.alert_id

    def row(self, monitor: str) -> dict[str, Any]:
        """As in the `alerts` view."""
        return {
            "monitor": monitor,
            "alert_id": self.alert_id,
            "incident_id": self.incident_id,
            "signal": self.signal,
            "severity": "page" if self.pages else "notice",
            "segment": self.unit.segment,
            "segment_value": self.unit.value,
            "class": self.unit.class_,
            "started_on": self.started_on,
            "opened_on": self.opened_on,
            "resolved_on": self.resolved_on,
            "origin": self.origin,
            "reference_value": self.reference_value,
            "observed_value": self.observed_value,
            "message": self.message,
            "subject": self.subject,
            "resolution": self.resolution,
        }


@dataclass
class Verdict:
    """An open alert that is not mentioned stays open, so missing data resolves nothing."""

    found: list[Finding] = field(default_factory=list)
    closed: dict[str, Resolution] = field(default_factory=dict)  # by alert id
    revised: dict[str, dict[str, Any]] = field(default_factory=dict)  # new details, by alert id


def derived_id(*parts: object) -> str:
    """The same for the same parts, so that work repeated after a crash has the same ids."""
    return sha256(repr(parts).encode()).hexdigest()[:12]


def grouped(alerts: Iterable[Alert]) -> dict[str, list[Alert]]:
    """By `group_id`, in their order."""
    groups: dict[str, list[Alert]] = {}
    for alert in alerts:
        groups.setdefault(alert.group_id, []).append(alert)
    return groups
