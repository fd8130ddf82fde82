"""The most favourable value of a metric that a window's rows leave plausible.

The square root of a count has a standard deviation of one half whatever its size. So a bound moves the roots of the
counts by z halves, in the direction that helps the metric most. Unlike value plus z standard errors, this stays
valid for a handful of rows.
"""

from collections.abc import Callable

import numpy as np

from recallwatch.arrays import Floats
from recallwatch.signals.drift.cells import ratio

Formula = Callable[[Floats], Floats]  # from weights [..., cell] to a metric, NaN where undefined


def favourable(formula: Formula, weights: Floats, row: Floats, sign: int, z: Floats) -> Floats:
    """`row` is the weight of one effective row of each cell, and `sign` is 1 if higher values are favourable."""
    rows = weights / row
    slopes = sign * slopes_of(formula, weights, row) * np.sqrt(rows + 0.5)
    move = ratio(slopes, np.sqrt((slopes**2).sum(-1, keepdims=True))) * z[..., None] / 2
    roots = np.sqrt(np.where(move > 0, rows + 1, np.maximum(rows - 0.5, 0)))  # for continuity
    moved = np.maximum(roots + move, 0)
    return formula(moved**2 * row)


def slopes_of(formula: Formula, weights: Floats, row: Floats) -> Floats:
    """What one more row in each cell would do."""
    start = weights + row / 2
    steps = np.concatenate([np.zeros((1, weights.shape[-1])), np.eye(weights.shape[-1])])
    values = formula(start[..., None, :] + steps * row[..., None, :])
    return np.nan_to_num(values[..., 1:] - values[..., :1])


def favourable_share(share: Floats, rows: Floats, sign: int, z: Floats) -> Floats:
    """For any mean of `rows` values between 0 and 1, none of which varies more than a proportion does."""
    counts = np.stack([share, 1 - share], axis=-1).clip(0) * rows[..., None]
    return favourable(lambda cells: ratio(cells[..., 0], cells.sum(-1)), counts, np.ones_like(counts), sign, z)


def favourable_count(count: Floats, sign: int, z: Floats) -> Floats:
    return favourable(lambda cells: cells[..., 0], count[..., None], np.ones_like(count)[..., None], sign, z)
