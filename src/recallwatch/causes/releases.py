"""Whether a release that replaced the old version everywhere is to blame. A search cannot tell: there is no rest."""

import numpy as np
import polars as pl

from recallwatch.arrays import quotient
from recallwatch.causes.columns import Condition
from recallwatch.causes.comparison import Comparison
from recallwatch.causes.contrast import NOW
from recallwatch.causes.question import Question

_TAKEN_OVER = 0.9  # of the rows since its first day
NEAR_ONSET_DAYS = 3  # the onset is an estimate


def release_at_onset(counted: pl.DataFrame, rows: Comparison, question: Question) -> Condition | None:
    """The version, if its own rows were worse from its first day, and its predecessor's good until their last."""
    column = next((each for each in rows.columns if each.name == question.monitor.version_column), None)
    if not column or not column.texts or rows.whole.rise <= 0:
        return None
    is_known = rows.is_now & ~np.isnan(column.values)
    if not is_known.any():
        return None
    code = np.bincount(column.values[is_known].astype(int), rows.weight[is_known]).argmax()
    is_release, onset = column.values == code, int(rows.day[rows.is_now].min())
    first = int(rows.day[is_release].min())
    since = rows.is_now & (rows.day > first)
    since = since if since.any() else rows.is_now
    has_taken_over = rows.weight @ (since & is_release) >= _TAKEN_OVER * (rows.weight @ since)
    if abs(first - onset) > NEAR_ONSET_DAYS or not has_taken_over:
        return None
    # The rows on which the release and the estimated onset disagree say which of the two is right.
    weight, halfway = counted["weight"].to_numpy(), rows.whole.residual[NOW] / 2
    for disputed, should_be_bad in ((is_release & ~rows.is_now, True), (~is_release & rows.is_now, False)):
        part = weight * disputed
        residual = quotient(part @ (rows.event - rows.expected), part.sum())
        if part.sum() > 0 and (residual > halfway) != should_be_bad:
            return None
    return Condition(column.name, "in", (column.value_of(float(code)),))
