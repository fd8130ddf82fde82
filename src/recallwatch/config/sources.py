"""Where a monitor's predictions and labels are, and what their columns are called."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from recallwatch.config.base import Columns, Place, Value, Values
from recallwatch.config.boxes import PredictedBoxes, TrueBoxes
from recallwatch.config.files import FileFormat

MAX_LABEL_AGE = 730


class Source(FileFormat):
    table: str | None = None
    query: str | None = None
    file: Place | None = None
    id: Annotated[Columns, Field(min_length=1)] = ("prediction_id",)

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        given = [key for key in ("table", "query", "file") if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} are set together. Keep one of them")
        return self

    def is_set(self, key: str) -> bool:
        return key in self.model_fields_set


class Predictions(Source, PredictedBoxes):
    time: str = "predicted_at"
    score: str = "score"
    scores: Annotated[dict[str, str], Field(min_length=2)] | None = None
    score_type: Literal["probability", "logit", "rank"] = "probability"
    decision: str = "prediction"
    decisions: Annotated[dict[str, str], Field(min_length=2)] | None = None
    confidence: str | None = None
    positive: Value | None = None
    version: str = "model_version"
    weight: str | None = None
    amount: str | None = None
    holdout: str | None = None
    holdout_value: Value | None = None
    abstain: Values = ()

    @model_validator(mode="after")
    def _one_kind_of_score(self) -> Self:
        given = [key for key in ("score", "scores", "confidence") if self.is_set(key)]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} are set together. Keep one of them")
        if self.decisions and self.is_set("decision") and self.decision:
            raise ValueError("decision and decisions are set together. Keep one of them")
        if self.positive in self.abstain:
            raise ValueError(f"{self.positive!r} is both positive and in abstain. Remove it from one of them")
        return self


class Labels(Source, TrueBoxes):
    label: str = "label"
    outcomes: Annotated[dict[str, str], Field(min_length=2)] | None = None
    time: str = "labeled_at"
    positive: Value | None = None
    negative: Value | None = None
    wait_days: Annotated[int, Field(ge=0, le=MAX_LABEL_AGE)] | None = None
    missing: Literal["unknown", "negative"] = "unknown"
    match: Literal["id", "preceding"] = "id"
    weight: str | None = None
    sampling: Literal["auto", "random"] = "auto"
    censored: Literal["flagged"] | None = None
    reviewer: str | None = None
    ignore: Values | None = None  # None stands for the usual placeholders

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.missing == "negative" and self.wait_days is None:
            raise ValueError('missing = "negative" needs wait_days: the days after which no label means a negative')
        if self.positive is not None and self.positive == self.negative:
            raise ValueError(f"positive and negative are both {self.positive!r}. Name two different values")
        if self.outcomes and self.is_set("label"):
            raise ValueError("label and outcomes are set together. Keep one of them")
        return self
