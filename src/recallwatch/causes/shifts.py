"""How each input's values have moved since the reference. This is evidence for a reader, and never pages."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Mask
from recallwatch.causes.columns import Column, value_text
from recallwatch.causes.levels import Levels
from recallwatch.causes.question import columns_of

_BEYOND_CHANCE = 1.95  # Kolmogorov's bound that chance passes once in a thousand
_LEAST_MOVE = 0.05


@dataclass(frozen=True)
class InputShift:
    column: str
    # The largest change in the share of rows that one condition selects. For numbers it is the KS distance.
    distance: float
    has_moved: bool  # by more than chance, and by enough to mention
    change: str


def input_shifts(
    drawn: pl.DataFrame, names: Collection[str], reference: Collection[date], days: Collection[date]
) -> list[InputShift]:
    """The furthest first."""
    rows = drawn.filter("is_fair", pl.col("day").is_in([*reference, *days]))
    is_now = rows["day"].is_in(list(days)).to_numpy()
    if is_now.all() or not is_now.any():
        return []
    shifts = (_shift(column, is_now) for column in columns_of(rows) if column.name in names)
    return sorted(shifts, key=lambda shift: -shift.distance)


def _shift(column: Column, is_now: Mask) -> InputShift:
    levels, sides = Levels.of(column), (~is_now, is_now)
    by_level = [np.bincount(levels.of_rows[side], minlength=levels.size) / side.sum() for side in sides]
    before, now = levels.sums_inside(np.stack(by_level, -1)).T
    # A condition ties with its opposite. A plain one is named before a negated one, and then the one that grew.
    candidate = int(np.lexsort((now <= before, levels.is_negated, -np.abs(now - before).round(9)))[0])
    distance, condition = float(abs(now - before)[candidate]), levels.condition(candidate)
    change = f"{condition.words} in {now[candidate]:.0%} of rows, from {before[candidate]:.0%}"
    if condition.operator in ("<", ">="):
        change += f"; the median is {_median(column.values[is_now])}, from {_median(column.values[~is_now])}"
    by_chance = _BEYOND_CHANCE * np.sqrt(sum(1 / side.sum() for side in sides))
    return InputShift(column.name, round(distance, 4), bool(distance > max(by_chance, _LEAST_MOVE)), change)


def _median(values: Floats) -> str:
    known = values[~np.isnan(values)]
    return value_text(float(np.quantile(known, 0.5, method="lower"))) if len(known) else "NULL"
