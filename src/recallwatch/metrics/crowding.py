"""Finding the days whose ranks are cut too coarsely for their neighbours.

A cell hides the order of its own rows. That costs little while every day spreads its scores alike. If a day crowds them
into a few of another day's cells, as a broken model does, those cells decide much of a window's AUC.
"""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Mask
from recallwatch.tallies.schema import UNIT

_MARKS = np.arange(1, 20) / 20
_CROWD = 4  # of one day's marks between two of another's: a fifth of its rows among a twentieth
_LAGS = (1, 3, 9)  # so that crowding which takes some days is seen too
_LEAST_SHARE = 0.05  # of the largest day; a smaller one counts for too little in any window


def days_to_cut_finely(ranks: pl.DataFrame, longest_window: int) -> set[date]:
    """The days of each window that holds both a crowded day and one that it crowds."""
    reach = timedelta(longest_window - 1)
    cut = ranks.select(UNIT).filter(~ranks["tied"].list.all()).unique()
    found: set[date] = set()
    for unit in ranks.join(cut, on=UNIT, how="semi", nulls_equal=True).sort("day").partition_by(UNIT):
        days, marks = _marks(unit)
        for earlier, later in _crowded_pairs(marks):
            if days[later] - days[earlier] <= reach:
                found.update(pl.date_range(days[later] - reach, days[earlier] + reach, eager=True))
    return found


def _marks(ranks: pl.DataFrame) -> tuple[list[date], Floats]:
    """The days that count, and the quantiles of each. `ranks` is of one slice and class, in order of day."""
    scores, positives, negatives = (ranks[name].explode().to_numpy() for name in ("scores", "positives", "negatives"))
    sizes = ranks.group_by("day", maintain_order=True).agg(size=pl.col("tied").list.len().sum())
    bounds = sizes["size"].cum_sum().to_numpy()[:-1]
    totals, marks = [], []
    for score, weight in zip(np.split(scores, bounds), np.split(positives + negatives, bounds), strict=True):
        order = np.argsort(score, kind="stable")
        below = np.cumsum(weight[order])
        totals.append(below[-1])
        marks.append(score[order[below.searchsorted(_MARKS * below[-1])]])
    counts = np.array(totals) >= _LEAST_SHARE * max(totals)
    return sizes["day"].filter(counts).to_list(), np.array(marks)[counts]


def _crowded_pairs(marks: Floats) -> Iterator[tuple[int, int]]:
    for lag in _LAGS:
        earlier, later = marks[:-lag], marks[lag:]
        yield from (
            (day, day + lag) for day in np.flatnonzero(_crowds(earlier, later) | _crowds(later, earlier)).tolist()
        )


def _crowds(marks: Floats, others: Floats) -> Mask:
    """For each row. A score that both days have as a mark has a cell to itself, and does no harm."""
    below, at_most = ((compare(others[:, None], marks[..., None])).sum(-1) for compare in (np.less, np.less_equal))
    crowded: Mask = (below[:, : 1 - _CROWD] == at_most[:, _CROWD - 1 :]).any(-1)
    return crowded
