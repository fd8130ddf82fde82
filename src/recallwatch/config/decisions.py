"""What a team knows about its errors and its model, for metrics and the decision tools."""

from pydantic import NonNegativeFloat, PositiveFloat

from recallwatch.config.base import Section


class Costs(Section):
    fp: NonNegativeFloat
    fn: NonNegativeFloat


class DecisionSettings(Section):
    beta: PositiveFloat = 2.0
    costs: Costs | None = None
