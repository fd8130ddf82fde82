"""A monitor's alerting settings."""

from datetime import date
from typing import Annotated, Self

from pydantic import Field, FiniteFloat, model_validator

from recallwatch.config.base import Section, Value

LEAST_REFERENCE_DAYS = 14


class Target(Section):
    """A floor or a ceiling on a metric. With a `segment` and no `segment_value`, it holds for each slice."""

    metric: str
    min: FiniteFloat | None = None
    max: FiniteFloat | None = None
    class_: Value | None = Field(None, alias="class")
    segment: str | None = None
    segment_value: Value | None = None
    window_days: Annotated[int, Field(ge=1, le=366)] | None = None

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("a target needs a limit. Set min, max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g}), so the target cannot be met. Swap them")
        if self.segment_value is not None and self.segment is None:
            raise ValueError("segment_value is set without a segment. Set segment to its column")
        return self


class AlertingSettings(Section):
    reference: tuple[date, date] | None = None
    false_pages_per_year: Annotated[float, Field(ge=0.001, le=52)] = 1.0
    targets: tuple[Target, ...] = ()

    @model_validator(mode="after")
    def _reference_in_order(self) -> Self:
        if self.reference and self.reference[0] > self.reference[1]:
            raise ValueError("reference ends before it starts. Write it as [first day, last day]")
        return self
