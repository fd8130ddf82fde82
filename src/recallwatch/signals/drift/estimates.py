"""The calibration curves behind the label-free estimates of recall and precision."""

import numpy as np
import polars as pl

from recallwatch.arrays import quotient
from recallwatch.signals.drift.cells import BINS, COLUMNS, Counts, Units, logit
from recallwatch.signals.drift.curves import fit_curves
from recallwatch.tallies.schema import BIN_MIDDLES


def reference_curves(pooled: pl.DataFrame, units: Units) -> pl.DataFrame:
    """`unit`, `bin`, `offset` and `slope`, from the reference's labelled `bins` summed by `unit`, `bin` and `actual`.

    A prediction's chance of being positive is sigmoid(offset + slope * logit(score)).
    """
    unit, bin, actual = (pooled[name].to_numpy() for name in ("unit", "bin", "actual"))
    sums = np.zeros((len(units), 3, 2, COLUMNS))
    sums[unit, :, actual, bin] = pooled.select("weight", "score_sum", "weight_sq").to_numpy()
    size, scores = sums[:, 0, :, :BINS].sum(1), sums[:, 1, :, :BINS].sum(1)
    means = np.where(size > 0, quotient(scores, size), BIN_MIDDLES)
    curves = fit_curves(Counts(sums[:, 0], sums[:, 2]), logit(means), units.overall)
    unit, bin = np.nonzero(np.broadcast_to(size[units.overall].any(1, keepdims=True), size.shape))
    return pl.DataFrame({"unit": unit, "bin": bin, "offset": curves.offset[unit, bin], "slope": curves.slope[unit]})
