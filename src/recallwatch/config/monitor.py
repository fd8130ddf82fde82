"""One monitored model."""

from datetime import date, datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, NonNegativeInt, model_validator

from recallwatch.catalog import KindName
from recallwatch.config.alerting import AlertingSettings
from recallwatch.config.base import Columns, RelativePath, Section, Value, WindowDays, Zone, as_list
from recallwatch.config.decisions import DecisionSettings
from recallwatch.config.detection import DetectionSettings, check_task
from recallwatch.config.secrets import VariableName
from recallwatch.config.sources import Labels, Predictions, Source
from recallwatch.config.working_days import CalendarSettings
from recallwatch.zones import zone

VERSION_SEGMENT = "model_version"

MAX_SLICES = 2_000  # of one segment, unless a monitor asks for more
_MOST_SLICES_EVER = 20_000  # a slice's code has 15 bits


class DatedThreshold(Section):
    value: FiniteFloat
    since: date = Field(date.min, alias="from")


def _as_dated(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [{"value": given}]


def _in_date_order(thresholds: tuple[DatedThreshold, ...]) -> tuple[DatedThreshold, ...]:
    if len({threshold.since for threshold in thresholds}) < len(thresholds):
        raise ValueError("two thresholds start on the same day. Give each after the first its own `from`")
    return tuple(sorted(thresholds, key=lambda threshold: threshold.since))


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(values))


class Monitor(AlertingSettings, CalendarSettings, DecisionSettings, DetectionSettings):
    name: str
    database: RelativePath | None = None
    connection_env: VariableName | None = None
    timezone: Zone = "UTC"
    threshold: Annotated[tuple[DatedThreshold, ...], BeforeValidator(_as_dated), AfterValidator(_in_date_order)] = ()
    lag_days: NonNegativeInt = 1
    start: date | None = None
    segments: Annotated[Columns, AfterValidator(_distinct)] = ()
    max_slices: Annotated[int, Field(ge=1, le=_MOST_SLICES_EVER)] = MAX_SLICES
    windows: Annotated[tuple[WindowDays, ...], Field(min_length=1), AfterValidator(_distinct)] = (1, 7, 28)
    classes: Annotated[tuple[Value, ...], Field(min_length=1), AfterValidator(_distinct)] | None = None
    live_version: Annotated[tuple[Value, ...], BeforeValidator(as_list)] = ()
    channels: tuple[str, ...] | None = None
    suite: RelativePath | None = None
    predictions: Predictions = Field(default_factory=Predictions)
    labels: Labels = Field(default_factory=Labels)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        check_task(self)
        for side, source in (("predictions", self.predictions), ("labels", self.labels)):
            self.require_place(source, side)
        if self.database and self.connection_env:
            raise ValueError("database and connection_env are set together. Keep one of them")
        scores = self.predictions.scores
        if scores and self.classes and set(scores) != set(self.classes):
            raise ValueError("classes and predictions.scores name different classes. Remove classes")
        if self.kind == "multiclass" and self.labels.missing == "negative" and self.labels.negative is None:
            raise ValueError('missing = "negative" with several classes needs labels.negative: the class of no label')
        if self.is_censored and self.kind != "binary":
            raise ValueError("labels.censored and predictions.holdout are for a binary model, which flags. Remove them")
        if self.is_censored and self.labels.weight:
            raise ValueError("labels.weight is set for a model that blocks, whose weights are counted. Remove it")
        if self.predictions.score_type == "probability" and any(not 0 <= t.value <= 1 for t in self.threshold):
            raise ValueError("threshold is outside 0 to 1, but scores are probabilities. Fix it, or set score_type")
        return self

    def require_place(self, source: Source, side: str) -> None:
        if not (self.database or self.connection_env or source.file or source.query):
            raise ValueError(
                f"{side} have no place to come from. Set database (a DuckDB file), connection_env, or {side}.file"
            )

    @property
    def declared_classes(self) -> tuple[str, ...]:
        """A multiclass monitor's classes in the order declared; nothing for a binary one."""
        return tuple(self.predictions.scores or self.classes or self.labels.outcomes or ())

    @property
    def kind(self) -> KindName:
        """The name of its object in `recallwatch.kinds`."""
        if self.task == "detection":
            return "detection"
        return "multiclass" if self.declared_classes else "binary"

    @property
    def is_censored(self) -> bool:
        """Whether a flag hides a row's outcome. A holdout would serve no other purpose."""
        return bool(self.labels.censored or self.predictions.holdout)

    @property
    def has_probabilities(self) -> bool:
        """Logits become probabilities. Ranks cannot, so they have no calibration metrics."""
        return self.predictions.score_type != "rank"

    @property
    def measured_windows(self) -> list[int]:
        """Its own and its targets', from the shortest."""
        return sorted({*self.windows, *(target.window_days for target in self.targets if target.window_days)})

    def today(self) -> date:
        return datetime.now(zone(self.timezone)).date()

    def threshold_on(self, day: date) -> float:
        """The threshold in force on a day, in the score column's units. The default is even odds."""
        default = 0.0 if self.predictions.score_type == "logit" else 0.5
        return next((dated.value for dated in reversed(self.threshold) if dated.since <= day), default)
