"""A logistic regression on one variable, quickly for any number of rows."""

from typing import Any

import numpy as np

from recallwatch.arrays import Floats, Mask
from recallwatch.signals.drift.curves import fit_line
from recallwatch.tallies.sums import sum_by

_STEPS_PER_DEVIATION = 512  # rows are fitted in groups this fine, so the cost does not grow with their number
_WEAK_PRIOR = (30.0, 30.0)  # only keeps the line finite when the classes are perfectly separated


def fit_log_odds(x: Floats, is_positive: Mask, weight: Floats | None = None) -> tuple[float, float]:
    """The intercept and the slope."""
    centre, spread = x.mean(), x.std() if x.max() > x.min() else 1.0
    z, weight = (x - centre) / spread, np.ones(len(x)) if weight is None else weight / weight.mean()
    terms = {"size": weight, "positives": weight * is_positive, "z": weight * z}
    keys = {"step": np.round(z * _STEPS_PER_DEVIATION).astype(np.int64)}
    [groups] = sum_by([keys], lambda block: {name: term[block] for name, term in terms.items()})
    size, positives, z_sum = (groups[name].to_numpy()[None] for name in terms)
    line: Any = np.zeros((1, 2))
    for _ in range(3):  # each call takes a limited number of short steps
        line = fit_line(positives, size, z_sum / size, np.zeros_like(size), line, _WEAK_PRIOR)
    slope = line[0, 1] / spread
    return float(line[0, 0] - slope * centre), float(slope)
