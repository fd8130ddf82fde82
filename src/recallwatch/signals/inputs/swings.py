"""How much a column has always varied from day to day. A break must go beyond that."""

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers
from recallwatch.signals.inputs.suspects import ABRUPT_Z

_BEYOND_BURSTS, _CHANCE_ERRORS = 3, 3
_LARGEST_BURST = 0.25  # so that a column which sticks for all rows is seen, however bursty it is


def is_beyond_daily_medians(now: Floats, reference: Floats, sizes: Integers) -> bool:
    """Weather and prices leave their old range too, but their days have always differed as widely."""
    days = np.split(reference, sizes.cumsum()[:-1])
    *daily, middle = (_median(values) for values in (*days, now))
    medians = np.array([median for median in daily if not np.isnan(median)])
    if not len(medians) or np.isnan(middle):
        return False
    if middle > 0 and medians.min() > 0:
        medians, middle = np.log(medians), np.log(middle)
    return bool(abs(middle - medians.mean()) >= ABRUPT_Z * medians.std())


def _median(values: Floats) -> float:
    known = np.sort(values[~np.isnan(values)])
    return float(known[len(known) // 2]) if len(known) else np.nan


def is_beyond_bursts(rise: float, reference: Floats, sizes: Integers) -> bool:
    """Rows come in bursts of alike ones where one customer books fifty rooms.

    A burst is how far any one value's share of a day was above its usual share and chance. The largest is left out.
    """
    rows = pl.DataFrame({"day": np.arange(len(sizes)).repeat(sizes), "size": sizes.repeat(sizes), "value": reference})
    counts = rows.drop_nans().group_by("day", "size", "value").len()
    expected = pl.col("len").sum().over("value") / len(reference) * pl.col("size")
    excess = (pl.col("len") - expected - _CHANCE_ERRORS * (expected + 1).sqrt()) / pl.col("size")
    daily = counts.with_columns(excess=excess).group_by("day").agg(pl.max("excess"))["excess"].sort()
    return rise >= _BEYOND_BURSTS * min(float(daily[max(len(daily) - 2, 0)]), _LARGEST_BURST)
