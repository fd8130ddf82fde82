"""A column cut into a few levels, and every condition on it that a search tries."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.causes.columns import RARE, Column, Condition, Operator, roundest

MOST_RANGES = 64  # of a numeric column, so a bound is found to within about 1.5% of the rows
# A number is tried for equality if this many rows have it. Fewer may only have been rounded to it.
_LEAST_EQUAL_ROWS, _LEAST_EQUAL_SHARE = 60, 0.01
_NULL_LEVEL = 0

_Choice = tuple[int, int, Operator, float]  # the first and last level, and the condition's operator and value


@dataclass(frozen=True)
class Levels:
    """Candidate i holds for the levels from `first[i]` to `last[i]` or, if `is_negated[i]`, for all the others."""

    column: Column
    of_rows: Integers
    size: int
    first: Integers
    last: Integers
    is_negated: Mask
    choices: list[_Choice]

    @classmethod
    def of(cls, column: Column) -> Self:
        is_null = np.isnan(column.values)
        known = column.values[~is_null]
        if column.texts is None:
            cuts, choices = _numeric(np.sort(known))
            size, levels = len(cuts) + 2, cuts.searchsorted(known, "right") + 1
        else:
            size, levels = len(column.texts) + 1, known.astype(np.intp) + 1
            codes = [code for code in np.flatnonzero(np.bincount(levels - 1)).tolist() if column.texts[code] != RARE]
            operators: list[Operator] = ["in", "is distinct from"] if len(codes) > 2 else ["in"]
            choices = [(code + 1, code + 1, operator, code) for operator in operators for code in codes]
        of_rows = np.full(len(is_null), _NULL_LEVEL, np.int32)
        of_rows[~is_null] = levels
        choices.append((_NULL_LEVEL, _NULL_LEVEL, column.missing, 0))
        first, last, operator, _ = map(np.array, zip(*choices, strict=True))
        return cls(column, of_rows, size, first, last, operator == "is distinct from", choices)

    def condition(self, candidate: int) -> Condition:
        _, _, operator, value = self.choices[candidate]
        values = () if operator == self.column.missing else (self.column.value_of(value),)
        return self.column.condition(operator, *values)

    def holds(self, candidate: int) -> Mask:
        within: Mask = (self.of_rows >= self.first[candidate]) & (self.of_rows <= self.last[candidate])
        return ~within if self.is_negated[candidate] else within

    def sums_inside(self, by_level: Floats) -> Floats:
        """From sums [level, ...] to sums [candidate, ...]."""
        running = np.concatenate([np.zeros_like(by_level[:1]), by_level.cumsum(0)])
        inside: Floats = running[self.last + 1] - running[self.first]
        inside[self.is_negated] = running[-1] - inside[self.is_negated]
        return inside


def _numeric(ordered: Floats) -> tuple[Floats, list[_Choice]]:
    """The value at which each level after the first begins, and the candidates. Equalities come first, to win ties."""
    firsts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
    distinct, counts = ordered[firsts], np.diff(firsts, append=len(ordered))
    common = np.flatnonzero(counts >= max(_LEAST_EQUAL_ROWS, _LEAST_EQUAL_SHARE * len(ordered)))
    # Each cut may lie anywhere above one value and up to another, and the roundest such number is taken.
    if len(distinct) <= MOST_RANGES:
        below, upto = distinct[:-1], distinct[1:]
    else:
        ends = ordered[np.linspace(0, len(ordered) - 1, MOST_RANGES + 1).astype(int)]
        beside = np.setdiff1d(np.concatenate([common - 1, common]), [-1, len(distinct) - 1])
        below, upto = np.append(ends[:-1], distinct[beside]), np.append(ends[1:], distinct[beside + 1])
    is_gap = upto > below
    below, upto = below[is_gap], upto[is_gap]
    cuts = np.unique(np.where(upto - below == 1, upto, roundest(below + (upto - below) / 4, upto)))
    level = cuts.searchsorted(distinct, "right") + 1
    alone = common[np.bincount(level)[level[common]] == 1] if len(common) else common
    choices: list[_Choice] = [(level[i], level[i], "in", distinct[i]) for i in alone]
    for position, cut in enumerate(cuts, 1):
        choices += [(1, position, "<", cut), (position + 1, len(cuts) + 1, ">=", cut)]
    return cuts, choices
