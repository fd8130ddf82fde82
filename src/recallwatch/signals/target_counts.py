"""The confusion counts of the windows that each as-of day could see, with the labels that it knew."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers, quotient
from recallwatch.catalog import Among, Metric
from recallwatch.metrics.windows import sums_as_known
from recallwatch.signals.calendar import NEVER
from recallwatch.signals.drift.cells import Unit

CELLS = ["tn", "fp", "fn", "tp"]  # in the order of 2 * actual + flagged
NEGATIVES, POSITIVES, FLAGGED = slice(0, 2), slice(2, 4), slice(1, 4, 2)
_CELL = 2 * pl.col("actual").cast(pl.Int32) + pl.col("flagged")
_CELLS_AMONG = {
    Among.LABELLED: [slice(None)],
    Among.POSITIVES: [POSITIVES],
    Among.NEGATIVES: [NEGATIVES],
    Among.FLAGGED: [FLAGGED],
    Among.RARER_SIDE: [NEGATIVES, POSITIVES],
}


class Outcomes(Protocol):
    """Frames in which `unit` is a position among the units asked for, and days count from the monitor's first."""

    def predictions(self, units: list[Unit], first: int, last: int) -> pl.DataFrame:
        """`unit`, `day`, `flagged`, `n`, `weight` and `weight_sq`, whatever the labels."""

    def arrivals(self, units: list[Unit], first: int, last: int) -> pl.DataFrame:
        """The same of the labels as they came, by `age` and `actual`. A correction takes from one cell and adds to
        another, so `changed` is the weight that came or went."""

    def by_amount(self) -> "Outcomes":
        """The same, with each row weighing its amount."""

    def stored(self, units: list[Unit], metric: str, length: int, first: int, last: int) -> pl.DataFrame:
        """`unit`, `day` and `value`, from the `metrics` table."""

    def untold(self, units: list[Unit], metric: str, length: int, first: int, last: int) -> pl.DataFrame:
        """`unit` and `day` of the windows whose labels cannot tell the metric."""


class Sizes(NamedTuple):
    n: Floats
    weight: Floats
    weight_sq: Floats


@dataclass(frozen=True)
class Counts:
    labelled: Sizes  # [as-of day, unit, class, cell]
    predicted: Sizes  # [as-of day, unit, class, flagged]
    changed_later: Floats  # like `labelled`: the weight of the labels that came, or were corrected, after the as-of day

    def row_weight(self) -> Floats:
        """The weight of one effective row of each cell.

        An empty cell takes that of the other rows with its decision, since the decision is what most often decides
        the chance of a label.
        """

        def by_decision(cells: Floats) -> Floats:
            return cells[..., NEGATIVES] + cells[..., POSITIVES]

        labelled, predicted = self.labelled, self.predicted
        own = quotient(labelled.weight_sq, labelled.weight)
        of_decision = np.tile(quotient(by_decision(labelled.weight_sq), by_decision(labelled.weight)), 2)
        of_any_row = quotient(predicted.weight_sq.sum(-1), predicted.weight.sum(-1))[..., None]
        return np.select([own > 0, of_decision > 0, of_any_row > 0], [own, of_decision, of_any_row], 1.0)

    def waiting(self) -> Floats:
        """[..., flagged]: the weight that has no label yet."""
        weight = self.labelled.weight
        return np.maximum(self.predicted.weight - weight[..., NEGATIVES] - weight[..., POSITIVES], 0)

    def effective_size(self, among: Among) -> Floats:
        """[as-of day, unit, class]. Where cells differ in weight, the heaviest decides: its rows are the fewest."""
        if among is Among.PREDICTIONS:
            return quotient(self.predicted.weight.sum(-1) ** 2, self.predicted.weight_sq.sum(-1))
        weight, row_weight = self.labelled.weight, self.row_weight()
        sizes = [weight[..., cells].sum(-1) / row_weight[..., cells].max(-1) for cells in _CELLS_AMONG[among]]
        return np.minimum.reduce(sizes)  # type: ignore[no-any-return]

    def share_changed_later(self, among: Among) -> Floats:
        """[as-of day, unit, class]: the most by which later labels can have moved a mean over these rows."""
        share = np.zeros(self.changed_later.shape[:-1])
        for cells in _CELLS_AMONG.get(among, []):
            changed = self.changed_later[..., cells].sum(-1)
            share += quotient(changed, np.maximum(self.labelled.weight[..., cells].sum(-1), changed))
        return share


class WindowCounts:
    """Reads some days once, for every window over them. With `pools`, the classes are added together."""

    def __init__(
        self,
        source: Outcomes,
        units: list[Unit],
        classes: list[str],
        first: int,
        last: int,
        metric: Metric,
        *,
        pools: bool,
    ) -> None:
        parts = [unit._replace(class_=name) for unit in units for name in classes] or units
        self._shape = len(units), max(len(classes), 1)
        self._predictions = source.predictions(parts, first, last).with_columns(age=0, cell="flagged")
        last_labelled = last if metric.needs_labels else first - 1  # an empty span reads nothing
        self._arrivals = source.arrivals(parts, first, last_labelled).with_columns(cell=_CELL)
        if pools:
            of_unit = pl.col("unit") // self._shape[1]
            self._predictions, self._arrivals = (
                rows.with_columns(of_unit) for rows in (self._predictions, self._arrivals)
            )
            self._shape = len(units), 1

    def of(self, days: Integers, last: Integers, length: int) -> Counts:
        """For each of the as-of `days`, the window that ends on its `last`. Both ascend."""

        def as_known(rows: pl.DataFrame, columns: list[str], n_cells: int, as_of: Integers) -> Floats:
            sums = sums_as_known(
                rows.select("unit", "cell", "day", "age", *columns), ["unit", "cell"], as_of, last, length
            )
            dense = np.zeros((len(columns), len(days), np.prod(self._shape), n_cells))
            position, unit, cell = (sums[name].to_numpy() for name in ("position", "unit", "cell"))
            dense[:, position, unit, cell] = sums.select(columns).to_numpy().T
            return dense.reshape(len(columns), len(days), *self._shape, n_cells)

        sizes = list(Sizes._fields)
        n, weight, weight_sq, changed = as_known(self._arrivals, [*sizes, "changed"], len(CELLS), days)
        [ever_changed] = as_known(self._arrivals, ["changed"], len(CELLS), np.full_like(days, NEVER))
        # Corrections take weight away again. The counts are exact, and tell what is left from rounding error.
        labelled = Sizes(*(np.where(n > 0, np.maximum(values, 0), 0) for values in (n, weight, weight_sq)))
        return Counts(labelled, Sizes(*as_known(self._predictions, sizes, 2, days)), ever_changed - changed)
