"""A monitor's alerting settings."""

from datetime import date
from typing import TYPE_CHECKING, Annotated, Self, cast

from pydantic import Field, FiniteFloat, model_validator

from recallwatch.catalog import DETECTORS, EVERY_METRIC, Across, Needs, metric_names
from recallwatch.config.base import VERSION_SEGMENT, Section, Value, WindowDays
from recallwatch.errors import listing, suggestion

if TYPE_CHECKING:
    from recallwatch.config.monitor import Monitor

LEAST_REFERENCE_DAYS = 14
LEAST_BATCHES = 4  # of a weekly or monthly model. Fewer say nothing of how batches vary


class Target(Section):
    """A floor or a ceiling on a metric. With a `segment` and no `segment_value`, it holds for each slice."""

    metric: str
    min: FiniteFloat | None = None
    max: FiniteFloat | None = None
    class_: Value | None = Field(None, alias="class")
    segment: str | None = None
    segment_value: Value | None = None
    window_days: WindowDays | None = None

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

    @model_validator(mode="after")
    def _targets_can_be_judged(self) -> Self:
        for target in self.targets:
            if fault := _fault(target, cast("Monitor", self)):
                raise ValueError(f"the target on {target.metric!r} {fault}")
        return self


def _fault(target: Target, monitor: "Monitor") -> str | None:
    """Why a target would never be judged, or always be missed."""
    metric, kind, classes = EVERY_METRIC.get(target.metric), monitor.kind, monitor.declared_classes
    segments = [*monitor.segments, VERSION_SEGMENT]
    if metric and metric.is_only_of_all_classes and (target.class_ or kind not in metric.kinds):
        return (
            f"needs the headline of a {min(metric.kinds - DETECTORS)} monitor. Remove class, or choose another metric"
        )
    if not metric or kind not in metric.kinds:
        known = metric_names(lambda metric: kind in metric.kinds)
        return f"names no metric of this monitor.{suggestion(target.metric, known)} Metrics: {', '.join(known)}"
    if max(metric.range) == 1 and max(abs(target.min or 0), abs(target.max or 0)) > 1:
        return "has a limit beyond 1. Write shares as fractions: 0.9, not 90"
    if target.segment not in (None, *segments):
        return f"names the segment {target.segment!r}. Add it to segments, or choose from {listing(segments)}"
    if classes and target.class_ not in (None, *classes):
        return (
            f"names the class {target.class_!r}.{suggestion(target.class_ or '', classes)} Classes: {listing(classes)}"
        )
    if kind == "binary" and target.class_ not in (None, monitor.labels.positive or "1", "true"):
        return "names a class, but a binary monitor's metrics are those of its positive class. Remove class"
    if classes and target.class_ is None and metric.of(kind).across is Across.NEVER:
        return (
            f"needs a class, since this metric is one class's against the rest. Set class to one of {listing(classes)}"
        )
    if Needs.COSTS in metric.needs and not monitor.costs:
        return "needs the monitor's costs. Set costs = { fp = ..., fn = ... }"
    if Needs.AMOUNTS in metric.needs and not monitor.predictions.amount:
        return "needs each prediction's amount. Set predictions.amount to that column"
    if Needs.TOP_K in metric.needs and not monitor.top_k:
        return "needs to know how many classes count. Set top_k"
    if Needs.PROBABILITIES in metric.needs and not monitor.has_probabilities:
        return 'needs probabilities, and score_type is "rank". Choose another metric'
    return None
