"""Tallies as the arrays that drift is judged on. Days are counted from the monitor's first."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from recallwatch.arrays import Floats, Integers, quotient
from recallwatch.config import VERSION_SEGMENT
from recallwatch.tallies.schema import BIN_EDGES, BIN_MIDDLES

# Counts end in the axes [unit, actual, column]. The columns are the score bins and then the two decisions, so each
# labelled row is counted twice: once by its score and once by its decision.
BINS = len(BIN_EDGES) - 1
UNFLAGGED, FLAGGED = BINS, BINS + 1
COLUMNS = BINS + 2
SCORES, DECISIONS = slice(BINS), slice(BINS, COLUMNS)
ACTUAL_AXIS = -2
MOST_LOGIT = 7.0  # surer scores count as this sure, or a few of them would decide a slope
_LEAST_SPREAD = 0.01  # of a day whose scores are all in one bin
_SURE = 1e-7  # a share closer than this to 0 or 1 is taken to be this close, so that its log odds are finite


class Unit(NamedTuple):
    """A slice and a class."""

    segment: str | None = None
    value: str | None = None
    class_: str | None = None

    def order(self) -> tuple[tuple[bool, str], ...]:
        return tuple((part is not None, part or "") for part in self)


class Units(Sequence[Unit]):
    """Units in order, overall first, with each slice's headline (no class) ahead of its classes."""

    def __init__(self, found: Iterable[Unit]) -> None:
        given = {Unit(), *found}
        given |= {unit._replace(class_=None) for unit in given} | {Unit(class_=unit.class_) for unit in given}
        self._units = sorted(given, key=Unit.order)
        self.position = {unit: position for position, unit in enumerate(self._units)}
        self.overall = np.array([self.position[Unit(class_=unit.class_)] for unit in self._units])
        self.headline = np.array([self.position[unit._replace(class_=None)] for unit in self._units])
        self.headlines = np.unique(self.headline)
        self.is_headline = self.headline == np.arange(len(self))
        segments = list(dict.fromkeys(unit.segment for unit in self._units))
        self.segment = np.array([segments.index(unit.segment) for unit in self._units])  # 0 is overall
        self.is_version = np.array([unit.segment == VERSION_SEGMENT for unit in self._units])
        self.is_overall = self.segment == 0
        self.multiclass = len(self.headlines) < len(self)

    def __getitem__(self, position: Any) -> Any:
        return self._units[position]

    def __len__(self) -> int:
        return len(self._units)


class Counts(NamedTuple):
    """Labelled rows, as [..., unit, actual, column]."""

    weight: Floats
    squared: Floats  # the sum of squared weights. Where every row weighs 1, it is the very same array

    @property
    def is_weighted(self) -> bool:
        return self.squared is not self.weight

    @staticmethod
    def stack(parts: Sequence["Counts"]) -> "Counts":
        weight = np.array([part.weight for part in parts])
        is_weighted = any(part.is_weighted for part in parts)
        return Counts(weight, np.array([part.squared for part in parts]) if is_weighted else weight)


@dataclass(frozen=True)
class DayCells:
    """What one day's labels added to its counts, as entries in the order of the labels' ages."""

    ages: Integers  # [entry]
    # [entry]: places in the flattened counts. The place past their end takes rows with no score or no decision.
    by_score: Integers
    by_decision: Integers
    weight: Floats  # [entry]
    squared: Floats  # [entry], or the very same array
    logits: Floats  # [unit, bin]: of the mean score of every prediction, labelled or not
    log_spread: float  # of the standard deviation of those predictions' logits, overall

    def counts(self, entries: slice) -> Counts:
        shape = len(self.logits), 2, COLUMNS
        size = shape[0] * 2 * COLUMNS

        def summed(amounts: Floats) -> Floats:
            added = amounts[entries]
            total = np.bincount(self.by_score[entries], added, size + 1)
            total += np.bincount(self.by_decision[entries], added, size + 1)
            return total[:size].reshape(shape).astype(float, copy=False)

        weight = summed(self.weight)
        return Counts(weight, weight if self.squared is self.weight else summed(self.squared))


class RankedScores(NamedTuple):
    """Labelled scores in the score column's own units, as cells of equal or nearly equal scores."""

    unit: Integers
    score: Floats
    negatives: Floats
    positives: Floats


class CellReader(Protocol):
    """Reads a monitor's tallies a few days at a time, so that memory does not grow with its history."""

    units: Units
    is_by_amount: bool  # each row weighs its amount

    def day_cells(self, day: int) -> DayCells: ...

    def ranked_scores(self, days: Integers) -> RankedScores: ...

    def days_with_rows(self, unit: Unit) -> Integers:
        """The days on which the unit's slice has predictions, ascending."""


def cells_by_day(days: range, n_units: int, arrivals: dict[str, Any], scores: dict[str, Any]) -> list[DayCells]:
    """From columns of the `arrivals` tally, and of `bins` summed by day, unit and bin. `unit` is a position."""
    row = (arrivals["unit"].astype(np.int32) * 2 + arrivals["actual"]) * COLUMNS
    nowhere = n_units * 2 * COLUMNS
    by_score = np.where(arrivals["bin"] >= 0, row + arrivals["bin"], nowhere)
    by_decision = np.where(arrivals["flagged"] >= 0, row + UNFLAGGED + arrivals["flagged"], nowhere)
    day = (arrivals["day"] - days.start).astype(np.int16)  # 16 bits sort fastest
    order = np.lexsort((arrivals["age"], day))
    ages, by_score, by_decision, weight = (
        v.take(order) for v in (arrivals["age"], by_score, by_decision, arrivals["weight"])
    )
    squared = None if np.array_equal(arrivals["weight"], arrivals["weight_sq"]) else arrivals["weight_sq"].take(order)

    means, sizes = np.tile(BIN_MIDDLES, (len(days), n_units, 1)), np.zeros((len(days), n_units, BINS))
    places = scores["day"] - days.start, scores["unit"], scores["bin"]
    means[places], sizes[places] = scores["score_sum"] / scores["weight"], scores["weight"]
    logits = logit(means)
    spreads = _log_spreads(logits[:, 0], sizes[:, 0]).tolist()
    ends = np.bincount(day, minlength=len(days)).cumsum().tolist()
    found = []
    for start, end, *of_scores in zip([0, *ends[:-1]], ends, logits, spreads, strict=True):
        own = slice(start, end)
        own_weight = weight[own]
        own_squared = own_weight if squared is None else squared[own]
        found.append(DayCells(ages[own], by_score[own], by_decision[own], own_weight, own_squared, *of_scores))
    return found


def _log_spreads(logits: Floats, sizes: Floats) -> Floats:
    """[day], from [day, bin]."""
    logits, shares = logits.clip(-MOST_LOGIT, MOST_LOGIT), quotient(sizes, sizes.sum(-1, keepdims=True))
    variance = np.vecdot(shares, (logits - np.vecdot(shares, logits)[:, None]) ** 2)
    spreads: Floats = np.log(np.maximum(np.sqrt(variance), _LEAST_SPREAD))
    return spreads


def logit(share: Any) -> Any:
    share = np.maximum(np.minimum(share, 1 - _SURE), _SURE)
    return np.log(share / (1 - share))


def sigmoid(log_odds: Any) -> Any:
    """Three times as fast as SciPy's `expit`, and never exactly 0 or 1."""
    return 1 / (1 + np.exp(-np.maximum(np.minimum(log_odds, 30), -30)))
