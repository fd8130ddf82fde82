"""The most favourable value of a metric that a window's rows leave plausible.

The square root of a Poisson count has a standard deviation of one half whatever its size. So a bound moves the roots of
the counts by z halves, along the gradient of the metric: the delta method on that scale. Unlike the value plus z
standard errors, this stays valid for a handful of rows.
"""

from collections.abc import Callable

import numpy as np

from recallwatch.arrays import Floats, quotient

Formula = Callable[[Floats], Floats]  # from weights [..., cell] to a metric, NaN where undefined

ROOT_DEVIATION = 0.5
# For continuity, a count that is to rise starts a whole row higher, and one that is to fall half a row lower.
ROWS_ADDED, ROWS_TAKEN = 1, 0.5
PSEUDO_ROWS = 0.5  # in each cell where a gradient is taken, so that an empty one has one too


def favourable(formula: Formula, weights: Floats, row_weight: Floats, sign: int, z: Floats) -> Floats:
    """`row_weight` is each cell's sum of squared weights over its sum of weights, which makes `weights / row_weight`
    its effective size. `sign` is 1 if higher values are favourable, and otherwise -1."""
    rows = weights / row_weight
    along_roots = sign * gradient(formula, weights, row_weight) * np.sqrt(rows + PSEUDO_ROWS)
    direction = quotient(along_roots, np.linalg.norm(along_roots, axis=-1, keepdims=True))
    move = direction * z[..., None] * ROOT_DEVIATION
    roots = np.sqrt(np.where(move > 0, rows + ROWS_ADDED, np.maximum(rows - ROWS_TAKEN, 0)))
    return formula(np.maximum(roots + move, 0) ** 2 * row_weight)


def gradient(formula: Formula, weights: Floats, row_weight: Floats) -> Floats:
    """[..., cell]: what one more effective row in each cell would do to the metric."""
    n_cells, start = weights.shape[-1], weights + PSEUDO_ROWS * row_weight
    nothing_then_each = np.concatenate([np.zeros((1, n_cells)), np.eye(n_cells)])
    values = formula(start[..., None, :] + nothing_then_each * row_weight[..., None, :])
    return np.nan_to_num(values[..., 1:] - values[..., :1])


def favourable_share(share: Floats, rows: Floats, sign: int, z: Floats) -> Floats:
    """For any mean of `rows` values between 0 and 1, none of which varies more than a proportion does."""
    counts = np.stack([share, 1 - share], axis=-1).clip(0) * rows[..., None]
    return favourable(lambda cells: quotient(cells[..., 0], cells.sum(-1)), counts, np.ones_like(counts), sign, z)


def favourable_count(count: Floats, sign: int, z: Floats) -> Floats:
    return favourable(lambda cells: cells[..., 0], count[..., None], np.ones_like(count)[..., None], sign, z)
