"""What a team knows about its errors and its model, for metrics and the decision tools."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from recallwatch.config.base import RelativePath, Section

Cost = Annotated[float, Field(ge=0, allow_inf_nan=False)]
ScoreUse = Literal["decision", "ranking", "probability"]


class Costs(Section):
    fp: Cost
    fn: Cost


class DecisionSettings(Section):
    beta: Annotated[float, Field(gt=0, le=1000)] = 2.0
    costs: Costs | None = None
    review_capacity: PositiveInt | None = None  # flagged rows a day
    score_use: ScoreUse | None = None
    training_period: tuple[date, date] | None = None
    training_ids: RelativePath | None = None

    @model_validator(mode="after")
    def _training_period_in_order(self) -> Self:
        if self.training_period and self.training_period[0] > self.training_period[1]:
            raise ValueError("training_period ends before it starts. Write it as [first day, last day]")
        return self
