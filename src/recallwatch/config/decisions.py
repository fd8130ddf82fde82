"""What a team knows about its errors and its model, for metrics and the decision tools."""

from collections.abc import Collection
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from recallwatch.config.base import RelativePath, Section, Value, refuse_unknown_classes
from recallwatch.errors import listing

Cost = Annotated[float, Field(ge=0, allow_inf_nan=False)]
ScoreUse = Literal["decision", "ranking", "probability"]


class Costs(Section):
    fp: Cost
    fn: Cost


class CostTable(Section):
    """Written as `{ fp = 1, fn = 5, hate = { fp = 1, fn = 50 } }`, with either part left out."""

    usual: Costs | None = None
    by_class: dict[Value, Costs] = Field(default_factory=dict)

    def of(self, class_: str | None) -> Costs | None:
        return self.by_class.get(class_, self.usual) if class_ is not None else self.usual

    @property
    def dearest(self) -> float:
        """What one row's error can cost at most, about."""
        return max(max(costs.fp, costs.fn) for costs in filter(None, [self.usual, *self.by_class.values()]))


def _as_table(given: Any) -> Any:
    if isinstance(given, Costs):
        return {"usual": given}
    if not isinstance(given, dict):
        return given
    by_class = {name: costs for name, costs in given.items() if isinstance(costs, dict)}
    usual = {key: cost for key, cost in given.items() if key not in by_class}
    return {"usual": usual if usual or not by_class else None, "by_class": by_class}


class DecisionSettings(Section):
    beta: Annotated[float, Field(gt=0, le=1000)] = 2.0
    costs: Annotated[CostTable, BeforeValidator(_as_table)] | None = None
    review_capacity: PositiveInt | None = None  # flagged rows a day
    score_use: ScoreUse | None = None
    training_period: tuple[date, date] | None = None
    training_ids: RelativePath | None = None

    @model_validator(mode="after")
    def _training_period_in_order(self) -> Self:
        if self.training_period and self.training_period[0] > self.training_period[1]:
            raise ValueError("training_period ends before it starts. Write it as [first day, last day]")
        return self

    def costs_of(self, class_: str | None = None) -> Costs | None:
        return self.costs.of(class_) if self.costs else None

    def for_class(self, class_: str | None) -> Self:
        """The settings of a binary model that looks for this class."""
        costs = self.costs_of(class_)
        return self.model_copy(update={"costs": costs and CostTable(usual=costs)})

    def check_costs(self, classes: Collection[str]) -> None:
        if not (self.costs and self.costs.by_class):
            return
        if not classes:
            raise ValueError(
                "costs are given by class, but the model declares no classes. Write { fp = ..., fn = ... }"
            )
        refuse_unknown_classes(self.costs.by_class, classes, "costs")
        if lacking := [name for name in classes if not self.costs.of(name)]:
            raise ValueError(f"costs leaves out {listing(lacking)}. Add them, or an fp and fn for all other classes")
