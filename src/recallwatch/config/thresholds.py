"""A monitor's `threshold`: one for all, or one for each class, and each a number or a list of dated values."""

from datetime import date
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat

from recallwatch.config.base import Section, Value, refuse_unknown_classes

if TYPE_CHECKING:
    from recallwatch.config.monitor import Monitor


class DatedThreshold(Section):
    value: FiniteFloat
    since: date = Field(date.min, alias="from")
    class_: Value | None = Field(None, alias="class")  # None for every class


def _as_dated(given: Any) -> Any:
    if isinstance(given, dict):
        return [
            dated | {"class": name} if isinstance(dated, dict) else dated
            for name, of_class in given.items()
            for dated in (of_class if isinstance(of_class, list | tuple) else [{"value": of_class}])
        ]
    return given if isinstance(given, list | tuple) else [{"value": given}]


def _in_date_order(thresholds: tuple[DatedThreshold, ...]) -> tuple[DatedThreshold, ...]:
    if len({(threshold.since, threshold.class_) for threshold in thresholds}) < len(thresholds):
        raise ValueError("two thresholds start on the same day. Give each after the first its own `from`")
    return tuple(sorted(thresholds, key=lambda threshold: (threshold.since, threshold.class_ is not None)))


Thresholds = Annotated[tuple[DatedThreshold, ...], BeforeValidator(_as_dated), AfterValidator(_in_date_order)]


def check_thresholds(monitor: "Monitor") -> None:
    named = [threshold.class_ for threshold in monitor.threshold if threshold.class_ is not None]
    if named and not (monitor.declared_classes and monitor.scores_each_class):
        raise ValueError(
            "threshold is given by class, which needs a score for each class in predictions.scores. "
            "Set those, or give one number"
        )
    refuse_unknown_classes(named, monitor.declared_classes, "threshold")
    # A multiclass model's logits become probabilities, since one alone says nothing.
    are_probabilities = monitor.predictions.score_type == "probability" or (
        bool(named) and monitor.kind == "multiclass" and monitor.has_probabilities
    )
    if are_probabilities and any(not 0 <= threshold.value <= 1 for threshold in monitor.threshold):
        raise ValueError("threshold is outside 0 to 1, but scores are probabilities. Fix it, or set score_type")
