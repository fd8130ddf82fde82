"""What can be seen of each day without labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from recallwatch.arrays import Floats, quotient
from recallwatch.signals.drift.cells import Unit

# A slice is watched while it has this share of the predictions, which bounds a segment at 200 slices at a time.
LEAST_SLICE_SHARE, LEAST_SLICE_ROWS = 0.005, 100
MOST_CLASSES_BY_SLICE = 20  # with more, classes are watched overall and slices as a whole


class Sums(NamedTuple):
    """Over all predictions, labelled or not. The arrays have one shape."""

    rows: Floats
    decided: Floats  # rows
    flagged: Floats  # rows
    scored: Floats  # rows
    score_sum: Floats
    uncertainty_sum: Floats  # of score * (1 - score), which falls as scores move to the extremes

    def apply(self, function: Callable[[Floats], Floats]) -> "Sums":
        return Sums(*map(function, self))

    def at(self, *index: Any) -> "Sums":
        return self.apply(lambda values: values[index])

    def less(self, part: "Sums") -> "Sums":
        return Sums(*(whole - some for whole, some in zip(self, part, strict=True)))


@dataclass(frozen=True)
class Traffic:
    units: list[Unit]  # overall comes first
    sums: Sums  # [day, unit]


@dataclass(frozen=True)
class Mean:
    """One of the sums divided by the rows behind it."""

    name: str
    total: Callable[[Sums], Floats]
    size: Callable[[Sums], Floats]
    is_share: bool = False

    def value(self, sums: Sums, days: Floats) -> Floats:
        return quotient(self.total(sums), self.size(sums))

    def sampling_variance(self, one: Sums, other: Sums) -> Floats:
        """Of the difference between two values. A share takes the larger binomial variance of the two."""
        if not self.is_share:
            return np.zeros_like(one.rows)
        shares = [quotient(self.total(sums), self.size(sums)) for sums in (one, other)]
        variance = np.maximum(*(share * (1 - share) for share in shares))
        return quotient(variance, self.size(one)) + quotient(variance, self.size(other))


@dataclass(frozen=True)
class Volume:
    """The logarithm of the rows a day."""

    name: str = "volume"

    def size(self, sums: Sums) -> Floats:
        return np.ones_like(sums.rows)  # a day with few rows says no less about volume

    def value(self, sums: Sums, days: Floats) -> Floats:
        a_day = (sums.rows + 0.5) / np.maximum(days, 1)  # Haldane's half, for a slice with no rows
        logarithm: Floats = np.log(a_day)
        return logarithm

    def sampling_variance(self, one: Sums, other: Sums) -> Floats:
        return 1 / (one.rows + 0.5) + 1 / (other.rows + 0.5)  # of the logarithms of Poisson counts


Measure = Mean | Volume

VOLUME = Volume()
FLAG_RATE = Mean("flag_rate", lambda sums: sums.flagged, lambda sums: sums.rows, is_share=True)
MEAN_SCORE = Mean("mean_score", lambda sums: sums.score_sum, lambda sums: sums.scored)
UNCERTAINTY = Mean("uncertainty", lambda sums: sums.uncertainty_sum, lambda sums: sums.scored)
COVERAGE = Mean("coverage", lambda sums: sums.decided, lambda sums: sums.rows, is_share=True)
