"""Tallies as the arrays that drift is judged on. Days are counted from the monitor's first."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.config.monitor import VERSION_SEGMENT
from recallwatch.tallies.schema import BIN_EDGES

# Dense counts are [day, unit, layer, actual, column]. The first layer is weight and the last squared weight, so one
# layer serves a monitor with no weights. The columns are the score bins, then the two decisions.
BINS = len(BIN_EDGES) - 1
UNFLAGGED, FLAGGED = BINS, BINS + 1
COLUMNS = BINS + 2
BIN_MIDDLES = (BIN_EDGES[:-1] + BIN_EDGES[1:]) / 2  # stands in for the mean score of an empty bin
TINY = 1e-12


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
        self.multiclass = len(self.headlines) < len(self)

    def __getitem__(self, position: Any) -> Any:
        return self._units[position]

    def __len__(self) -> int:
        return len(self._units)


@dataclass(frozen=True)
class Arrivals:
    """Changes to dense counts, one for each entry of these arrays."""

    day: Integers
    age: Integers
    cell: Integers  # position in one day's counts, flattened
    amount: Floats

    def __getitem__(self, keep: Mask | Integers | slice) -> "Arrivals":
        return Arrivals(self.day[keep], self.age[keep], self.cell[keep], self.amount[keep])

    def add_to(self, counts: Floats, rows: Integers) -> None:
        """`rows` says where on the first axis of `counts` each entry goes."""
        np.add.at(counts.reshape(-1), rows.astype(np.int64) * counts[0].size + self.cell, self.amount)


@dataclass(frozen=True)
class Block:
    """The tallies of consecutive days."""

    first: int
    arrivals: Arrivals
    logits: Floats  # [day, unit, bin]: of the mean score of every prediction, labelled or not

    @property
    def end(self) -> int:
        return self.first + len(self.logits)


class Cells(Protocol):
    """Reads a monitor's tallies a block at a time, so that memory does not grow with its history."""

    units: Units
    layers: int

    def block(self, day: int) -> Block:
        """The block that holds a day."""

    def days_with_rows(self, unit: Unit) -> Integers:
        """The days on which the unit's slice has predictions, ascending."""


def blocks(cells: Cells, first: int, last: int) -> Iterator[Block]:
    while first <= last:
        yield (block := cells.block(first))
        first = block.end


def make_block(first: int, shape: tuple[int, int, int], arrivals: dict[str, Any], scores: dict[str, Any]) -> Block:
    """From columns of the `arrivals` tally, and of `bins` summed by day, unit and bin. `shape` is the number of days,
    units and layers, and `unit` is a position."""
    days, units, layers = shape
    parts = []
    for column, known in (
        (arrivals["bin"], arrivals["bin"] >= 0),
        (UNFLAGGED + arrivals["flagged"], arrivals["flagged"] >= 0),
    ):
        for layer, name in enumerate(("weight", "weight_sq")[:layers]):
            cell = ((arrivals["unit"] * layers + layer) * 2 + arrivals["actual"]) * COLUMNS + column
            parts.append([values[known] for values in (arrivals["day"], arrivals["age"], cell, arrivals[name])])
    means = np.tile(BIN_MIDDLES, (days, units, 1))
    means[scores["day"] - first, scores["unit"], scores["bin"]] = scores["score_sum"] / scores["weight"]
    return Block(first, Arrivals(*map(np.concatenate, zip(*parts, strict=True))), logit(means))


def logit(share: Any) -> Any:
    share = np.maximum(np.minimum(share, 1 - 1e-7), 1e-7)
    return np.log(share / (1 - share))


def sigmoid(odds: Any) -> Any:
    return 1 / (1 + np.exp(-np.maximum(np.minimum(odds, 30), -30)))


def ratio(top: Any, bottom: Any) -> Any:
    """Zero where the bottom, which is never negative, is nothing but rounding error."""
    return top * (bottom > TINY) / np.maximum(bottom, TINY)
