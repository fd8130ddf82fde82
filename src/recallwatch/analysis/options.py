"""The options that the decision tools share: which columns mean what, and what is known about the model."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypedDict, TypeVar

from pydantic import BeforeValidator, Field, FiniteFloat, ValidationError, model_validator

from recallwatch.config.base import Columns, Section, Value, Values, Zone, as_list
from recallwatch.config.command_line import option
from recallwatch.config.decisions import DecisionSettings, ScoreUse
from recallwatch.config.files import FileFormat
from recallwatch.config.load import describe
from recallwatch.errors import InputError
from recallwatch.tallies.rows import ScoreType

ByClass = Annotated[dict[Value, Value], Field(min_length=2)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Task = Literal["classification", "multilabel"]
Model = TypeVar("Model", bound=Section)
_NEEDED_COLUMNS = {"confidence": "decision", "label_time": "time", "live_version": "version", "reviewer": "id"}


class Keywords(TypedDict, total=False):
    """`Options` as keyword arguments. None is the same as leaving one out."""

    label: str | None
    task: Task | None
    outcomes: Mapping[Any, str] | None
    score: str | None
    scores: str | Mapping[Any, str] | None
    low_is_positive: bool | None
    confidence: str | None
    decision: str | None
    decisions: Mapping[Any, str] | None
    positive: str | float | None
    negative: str | float | None
    flag: str | float | None
    abstain: str | float | Sequence[Any] | None
    ignore: str | float | Sequence[Any] | None
    reviewer: str | None
    classes: Sequence[Any] | None
    aliases: Mapping[Any, Any] | None
    score_type: ScoreType | None
    amount: str | None
    top_k: int | None
    weight: str | None
    label_weight: str | None
    sampling: Literal["auto", "random"] | None
    id: str | Sequence[str] | None
    time: str | None
    label_time: str | None
    version: str | None
    live_version: str | Sequence[str] | None
    timezone: str | None
    encoding: str | None
    delimiter: str | None
    decimal: str | None
    date_format: str | None
    sheet: str | None
    segments: str | Sequence[str] | None
    threshold: float | Mapping[Any, float] | None
    beta: float | None
    costs: Mapping[Any, float | Mapping[str, float]] | None
    review_capacity: int | None
    score_use: ScoreUse | None
    training_period: tuple[date | str, date | str] | None
    training_ids: str | Path | None


class Options(FileFormat, DecisionSettings):
    label: Value = "label"
    task: Task | None = None
    outcomes: ByClass | None = None
    score: Value | None = None
    scores: ByClass | str | None = None
    low_is_positive: bool = False
    confidence: Value | None = None
    decision: Value | None = None
    decisions: ByClass | None = None
    positive: Value | None = None
    negative: Value | None = None
    flag: Value | None = None
    abstain: Values = ()
    ignore: Values | None = None
    reviewer: Value | None = None
    classes: tuple[Value, ...] = ()
    aliases: dict[Value, Value] | None = None
    score_type: ScoreType = "probability"
    amount: Value | None = None
    top_k: int | None = None
    weight: Value | None = None
    label_weight: Value | None = None
    sampling: Literal["auto", "random"] = "auto"
    id: Columns = ()
    time: str | None = None
    label_time: str | None = None
    version: str | None = None
    live_version: Annotated[tuple[Value, ...], BeforeValidator(as_list)] = ()
    timezone: Zone = "UTC"
    segments: Columns = ()
    threshold: FiniteFloat | dict[Value, FiniteFloat] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = self.model_fields_set
        for exclusive in (["score", "scores", "confidence"], ["label", "outcomes"], ["decision", "decisions"]):
            if len(together := [key for key in exclusive if key in given]) > 1:
                raise ValueError(f"{' and '.join(map(option, together))} are given together. Keep one of them")
        several = [key for key in ("scores", "outcomes", "classes") if key in given]
        two: list[str] = [key for key in ("score", "low_is_positive", "positive", "flag") if key in given]
        if "negative" in given and self.task != "multilabel":  # for tags, it is the word for none
            two.append("negative")
        if several and two:
            raise ValueError(
                f"{option(two[0])} is for a binary model, and {option(several[0])} for one with several classes. "
                "Keep one of them"
            )
        for key, needed in _NEEDED_COLUMNS.items():
            if key in given and needed not in given:
                raise ValueError(f"{option(key)} needs {option(needed)}. Name that column too")
        declared = {frozenset(names) for names in (self._scored, self.outcomes, self.classes) if names}
        if len(declared) > 1:
            raise ValueError("--scores, --outcomes and --classes name different classes. Name the same in each")
        if self.positive is not None and self.positive == self.negative:
            raise ValueError(f"--positive and --negative are both {self.positive!r}. Name two different values")
        return self

    @property
    def _scored(self) -> Mapping[str, str] | None:
        return None if isinstance(self.scores, str) else self.scores

    @property
    def declared_classes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._scored or self.classes or self.outcomes or self.decisions or ()))

    def settings(self) -> dict[str, Any]:
        """Those given that are a monitor's settings too, and take their place."""
        return {key: getattr(self, key) for key in self.model_fields_set & set(DecisionSettings.model_fields)}


def validated(model: type[Model], given: Mapping[str, Any]) -> Model:
    try:
        return model.model_validate({key: _plain(value) for key, value in given.items() if value is not None})
    except ValidationError as error:
        raise InputError(describe(error)) from None


def _plain(value: Any) -> Any:
    """numpy's scalars and arrays, such as a model's `classes_`, as Python's own values."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value
