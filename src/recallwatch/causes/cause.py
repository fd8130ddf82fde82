"""One finding about an incident, as it is stored and shown."""

from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Any, Literal, TypedDict

if TYPE_CHECKING:
    from recallwatch.causes.columns import Condition


class Point(TypedDict):
    """One day's figure inside the condition and in the rest."""

    day: date
    inside: float | None
    rest: float | None


@dataclass(frozen=True)
class Cause:
    kind: Literal["slice", "mix", "input", "general"]
    headline: str  # a sentence that stands alone
    evidence: str  # the sentences that follow it
    condition: str | None = None  # a DuckDB predicate over the predictions' columns
    share: float | None = None
    reference_value: float | None = None
    observed_value: float | None = None
    n: int | None = None
    version: str | None = None  # the release that the evidence points at
    # For its chart: what is charted, what `inside` is, and the days.
    measure: str | None = None
    place: str | None = None
    days: list[Point] = field(default_factory=list)
    conditions: tuple["Condition", ...] = field(default=(), compare=False)  # behind `condition`. They are not stored

    @property
    def message(self) -> str:
        return f"{self.headline} {self.evidence}".strip()

    def row(self, rank: int) -> dict[str, Any]:
        """As in the `causes` view."""
        names = "kind", "condition", "share", "reference_value", "observed_value", "n", "message"
        return {"rank": rank} | {name: getattr(self, name) for name in names}
