"""Where a monitor's predictions and labels are, and what their columns are called."""

from typing import Annotated, Any, Literal, Self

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
    all_scores: str | None = None  # `scores`, where that names one column for every class
    low_is_positive: bool = False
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

    @model_validator(mode="before")
    @classmethod
    def _scores_in_one_column(cls, given: Any) -> Any:
        is_one = isinstance(given, dict) and isinstance(given.get("scores"), str)
        return given | {"scores": None, "all_scores": given["scores"]} if is_one else given

    def turned(self, score: float) -> float:
        """From the column's own units to those in which a higher score is more positive, or back."""
        if not self.low_is_positive:
            return score
        return round(1 - score, 15) if self.score_type == "probability" else 0 - score

    @model_validator(mode="after")
    def _one_kind_of_score(self) -> Self:
        given = [key for key in ("score", "scores", "confidence") if self.is_set(key)]
        if self.low_is_positive and {"scores", "confidence"} & set(given):
            raise ValueError("low_is_positive is for a binary model's score. Remove it")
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
    match: Literal["id", "preceding", "within"] = "id"
    weight: str | None = None
    sampling: Literal["auto", "random"] = "auto"
    censored: Literal["flagged"] | None = None
    reviewer: str | None = None
    ignore: Values | None = None  # None stands for the usual placeholders

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.missing == "negative" and self.wait_days is None:
            raise ValueError('missing = "negative" needs wait_days: the days after which no label means a negative')
        if self.match == "within" and self.wait_days is None:
            raise ValueError('match = "within" needs wait_days: the days that a prediction looks ahead')
        if self.positive is not None and self.positive == self.negative:
            raise ValueError(f"positive and negative are both {self.positive!r}. Name two different values")
        if self.outcomes and self.is_set("label"):
            raise ValueError("label and outcomes are set together. Keep one of them")
        return self
