"""One monitored model."""

from datetime import date, datetime
from math import inf, nan
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from recallwatch.catalog import KindName
from recallwatch.config.alerting import AlertingSettings
from recallwatch.config.aliases import Aliases, spelling
from recallwatch.config.base import (
    VERSION_SEGMENT,
    Columns,
    RelativePath,
    Value,
    Values,
    WindowDays,
    Zone,
    refuse_unknown_classes,
)
from recallwatch.config.decisions import DecisionSettings
from recallwatch.config.detection import DetectionSettings, check_task
from recallwatch.config.secrets import VariableName
from recallwatch.config.sources import Labels, Predictions, Source
from recallwatch.config.thresholds import Thresholds, check_thresholds
from recallwatch.config.working_days import CalendarSettings
from recallwatch.errors import listing
from recallwatch.zones import zone

MAX_SLICES = 2_000  # of one segment, unless a monitor asks for more
MAX_INPUTS = 100
_MOST_SLICES_EVER = 20_000  # a slice's code has 15 bits
_LONGEST_LAG_DAYS = 36_500  # much more would lead out of the calendar


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(values))


class Monitor(AlertingSettings, CalendarSettings, DecisionSettings, DetectionSettings):
    name: str
    database: RelativePath | None = None
    connection_env: VariableName | None = None
    timezone: Zone = "UTC"
    threshold: Thresholds = ()
    lag_days: Annotated[int, Field(ge=0, le=_LONGEST_LAG_DAYS)] = 1
    start: date | None = None
    segments: Annotated[Columns, AfterValidator(_distinct)] = ()
    inputs: Annotated[Columns, AfterValidator(_distinct), Field(max_length=MAX_INPUTS)] = ()
    max_slices: Annotated[int, Field(ge=1, le=_MOST_SLICES_EVER)] = MAX_SLICES
    windows: Annotated[tuple[WindowDays, ...], Field(min_length=1), AfterValidator(_distinct)] = (1, 7, 28)
    classes: Annotated[tuple[Value, ...], Field(min_length=1), AfterValidator(_distinct)] | None = None
    aliases: Aliases = Field(default_factory=dict)  # by their spelling
    top_k: Annotated[int, Field(ge=2)] | None = None
    live_version: Values = ()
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
        self._check_tags()
        if self.declared_classes:
            no_class = [*self.predictions.abstain, *(self.labels.ignore or ()), self.labels.negative]
            names = [name for name in self.aliases.values() if name not in no_class]
            refuse_unknown_classes(names, self.declared_classes, "aliases")
        check_thresholds(self)
        self.check_costs(self.declared_classes)
        if self.top_k and not (
            self.kind == "multiclass" and self.scores_each_class and self.top_k < (len(self.declared_classes) or inf)
        ):
            raise ValueError(
                "top_k needs a multiclass model's predictions.scores, for more classes than that. Remove it"
            )
        return self

    def require_place(self, source: Source, side: str) -> None:
        if not (self.database or self.connection_env or source.file or source.query):
            raise ValueError(
                f"{side} have no place to come from. Set database (a DuckDB file), connection_env, or {side}.file"
            )

    def _check_tags(self) -> None:
        given, labels = self.predictions, self.labels
        if self.kind != "multilabel":
            if given.decisions:
                raise ValueError('predictions.decisions is for a model with tags. Set task = "multilabel"')
            return
        if not self.declared_classes:
            raise ValueError('task = "multilabel" needs its tags. Set predictions.scores or classes')
        for setting, columns in (("labels.outcomes", labels.outcomes), ("predictions.decisions", given.decisions)):
            refuse_unknown_classes(map(self.class_named, columns or ()), self.declared_classes, setting)
            if columns and (lacking := set(self.declared_classes) - set(map(self.class_named, columns))):
                raise ValueError(f"{setting} has no column for {listing(sorted(lacking))}. Name one for each tag")
        if given.confidence or given.positive or labels.positive:
            raise ValueError('confidence and positive do not apply to task = "multilabel". Remove them')

    @property
    def declared_classes(self) -> tuple[str, ...]:
        """The classes or tags in the order declared, as `aliases` leave them; nothing for a binary monitor."""
        return _distinct(tuple(map(self.class_named, self.named_classes))) if self.aliases else self.named_classes

    def class_named(self, value: str) -> str:
        return self.aliases.get(spelling(value), value)

    @property
    def named_classes(self) -> tuple[str, ...]:
        """As the settings list them, before any are merged."""
        given = self.predictions
        return tuple(given.scores or self.classes or self.labels.outcomes or given.decisions or ())

    @property
    def kind(self) -> KindName:
        """The name of its object in `recallwatch.kinds`."""
        if self.task != "classification":
            return self.task
        return "multiclass" if self.declared_classes or self.predictions.all_scores else "binary"

    @property
    def scores_each_class(self) -> bool:
        return bool(self.predictions.scores or self.predictions.all_scores)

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

    @property
    def version_column(self) -> str:
        return self.predictions.version or VERSION_SEGMENT

    def column_of(self, segment: str) -> str:
        """The predictions' own name for a segment."""
        return self.version_column if segment == VERSION_SEGMENT else segment

    def today(self) -> date:
        return datetime.now(zone(self.timezone)).date()

    @property
    def has_class_thresholds(self) -> bool:
        return any(dated.class_ is not None for dated in self.threshold)

    def is_shadow(self, version: str | None) -> bool:
        """Whether its decisions are never used. Which of several listed versions decides an id is in `tallies`."""
        return bool(self.live_version) and version not in self.live_version

    def threshold_on(self, day: date, class_: str | None = None) -> float:
        """The threshold in force on a day, for the score as it is read: see `Predictions.turned`.

        The default is even odds. A multiclass model's class has NaN unless it is given one of its own.
        """
        default = 0.0 if self.predictions.score_type == "logit" else 0.5
        owners = {class_, None}
        if class_ is not None and self.kind == "multiclass":
            default, owners = nan, {class_}
        in_force = (dated.value for dated in reversed(self.threshold) if dated.since <= day and dated.class_ in owners)
        return next(map(self.predictions.turned, in_force), default)

    def decision_rule_on(self, day: date) -> str:
        """How scores decide, as it stands in a sentence."""
        if self.has_class_thresholds:
            return "each class's threshold"
        as_logged = self.predictions.turned(self.threshold_on(day))
        return "the top score" if self.kind == "multiclass" else f"a threshold of {as_logged:g}"
