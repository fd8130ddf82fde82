"""ROC AUC and average precision of trailing windows, from the `ranks` tally."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from recallwatch.tallies.rows import Floats, Integers, Mask
from recallwatch.threads import in_threads

_CELLS_AT_ONCE = 40_000  # over the days of one block; keeps its matrices near the size of the processor's cache


@dataclass(frozen=True)
class _Cells:
    """Cells in order of day. `place` orders them by unit, then from the top score down.

    Each distinct score has two places: an even one for the runs that stand there, and an odd one for its tie.
    """

    day: Integers
    place: Integers
    positives: Floats
    negatives: Floats
    by_place: Integers  # the cells' positions, in order of place
    unit_at: Integers  # by place


def ranking_metrics(ranks: pl.DataFrame, n_units: int, n_days: int, skip: int, windows: Sequence[int]) -> Floats:
    """An array over (window, day after the first `skip`, unit, metric), NaN where undefined.

    `ranks` has `unit` and `index` (the day's position) in place of slice, class and day.
    """
    found = np.full((len(windows), n_days - skip, n_units, 2), np.nan)
    daily = ranks.group_by("unit", "index").agg(size=pl.col("scores").list.len().sum())
    busiest_day = daily.group_by("unit").agg(pl.col("size").max()).sort("unit")
    groups = busiest_day.select(
        "unit", group=pl.col("size").cum_sum() * min(2 * max(windows), n_days) // _CELLS_AT_ONCE
    )
    parts = ranks.join(groups, on="unit").sort("index").partition_by("group")
    for _ in in_threads(lambda part: _measure(_ordered(part), windows, skip, found), parts):
        pass
    return found


def _measure(cells: _Cells, windows: Sequence[int], skip: int, found: Floats) -> None:
    n_days = found.shape[1] + skip
    starts = np.searchsorted(cells.day, np.arange(n_days + 1))
    for out, length in zip(found, windows, strict=True):
        if length == 1:
            _measure_days(cells, skip, out)
            continue
        # A block of windows spans twice as many days as one window, which bounds the wasted work.
        for first in range(skip, n_days, length):
            since, until = max(first - length + 1, 0), min(first + length, n_days)
            _measure_block(cells, slice(starts[since], starts[until]), length, first, out[first - skip : until - skip])


def _ordered(ranks: pl.DataFrame) -> _Cells:
    sizes = ranks["scores"].list.len().to_numpy()
    scores, positives, negatives, tied = (
        ranks[name].explode().to_numpy() for name in ("scores", "positives", "negatives", "tied")
    )
    day, unit = (np.repeat(_narrow(ranks[name].to_numpy()), sizes) for name in ("index", "unit"))
    order = np.argsort(scores)[::-1]
    order = order.take(np.argsort(unit.take(order), kind="stable"))
    scores, unit = scores.take(order), unit.take(order)
    opens = np.concatenate([[True], (scores[1:] != scores[:-1]) | (unit[1:] != unit[:-1])])
    in_order = 2 * np.cumsum(opens) - 2 + tied.take(order)
    place = np.empty_like(in_order)
    place[order] = in_order
    by_place = order.take(np.argsort(in_order, kind="stable"))
    return _Cells(day, place, positives, negatives, by_place, unit[opens].repeat(2))


def _narrow(values: Integers) -> Integers:
    """A stable sort of 8 or 16 bits is a counting sort."""
    return values.astype(np.min_scalar_type(values.max()))


def _columns(group: Integers, has_positives: Mask) -> tuple[Integers, Integers]:
    """Each place's column and each column's first place. Negatives between two positives need no more than one."""
    opens = has_positives.copy()
    opens[1:] |= has_positives[:-1] | (group[1:] != group[:-1])
    opens[0] = True
    return np.cumsum(opens) - 1, np.flatnonzero(opens)


def _measure_days(cells: _Cells, skip: int, out: Floats) -> None:
    """One-day windows share nothing, so all are measured as one row."""
    order = cells.by_place.take(np.argsort(cells.day.take(cells.by_place), kind="stable"))
    first = np.searchsorted(cells.day, np.int64(skip))
    order, day = order[first:], cells.day[first:]
    if not len(order):
        return
    place = cells.place.take(order)
    distinct = np.flatnonzero(np.concatenate([[True], (place[1:] != place[:-1]) | (day[1:] != day[:-1])]))
    positives, negatives = (np.add.reduceat(side.take(order), distinct) for side in (cells.positives, cells.negatives))
    day, place = day.take(distinct).astype(np.int64), place.take(distinct)
    unit = cells.unit_at.take(place)
    starts = np.flatnonzero(np.diff(day * out.shape[1] + unit, prepend=-1))
    out[day[starts] - skip, unit[starts]] = _areas(positives[None], negatives[None], place & 1 == 1, starts)[0]


def _measure_block(cells: _Cells, span: slice, length: int, first: int, out: Floats) -> None:
    if span.start == span.stop:
        return
    present = np.zeros(len(cells.unit_at), bool)
    present[cells.place[span]] = True
    places = np.flatnonzero(present)
    present[:] = False
    present[cells.place[span][cells.positives[span] > 0]] = True
    column_of_place, opening = _columns(cells.unit_at[places], present[places])
    column = np.empty(len(present), np.int64)
    column[places] = column_of_place
    row = cells.day[span].astype(np.int64) - (first - length + 1)
    shape = (len(out) + length - 1, len(opening))
    at = row * shape[1] + column[cells.place[span]]
    positives, negatives = (
        _trailing(np.bincount(at, side[span], shape[0] * shape[1]).view(np.float64).reshape(shape), length)
        for side in (cells.positives, cells.negatives)
    )
    unit = cells.unit_at[places[opening]]
    starts = np.flatnonzero(np.diff(unit.astype(np.int64), prepend=-1))
    out[:, unit[starts]] = _areas(positives, negatives, places[opening] & 1 == 1, starts)


def _trailing(daily: Floats, length: int) -> Floats:
    """Sums of each `length` consecutive rows of a block, by additions alone, so that nothing stays exactly nothing."""
    middle = length - 1
    for row in range(middle - 1, -1, -1):
        daily[row] += daily[row + 1]
    for row in range(middle + 2, len(daily)):
        daily[row] += daily[row - 1]
    sums = daily[: len(daily) - middle]
    sums[1:] += daily[middle + 1 :]
    return sums


def area_terms(own: Sequence[Floats], through: Sequence[Floats], tied: Mask | bool) -> tuple[Floats, Floats]:
    """Each cell's pairs that rank wrongly, and its positives' summed precision.

    `own` is the cell's positives and negatives, and `through` those down to and including it.
    """
    # A tie is flagged all at once. In a run of distinct scores, the average positive is halfway through it.
    later = np.where(tied, 0, 0.5)
    found = through[0] - later * own[0]
    precision = found / np.maximum(found + through[1] - later * own[1], np.finfo(float).tiny)
    return own[0] * (through[1] - own[1] / 2), own[0] * precision


def _areas(positives: Floats, negatives: Floats, tied: Mask, starts: Integers) -> Floats:
    """Both metrics for each row, and each run of columns from one of `starts`, which is in descending score."""
    totals = [np.add.reduceat(side, starts, axis=1) for side in (positives, negatives)]
    held = np.flatnonzero(positives.any(axis=0))
    run = np.searchsorted(starts, held, "right") - 1
    own = [positives[:, held], negatives[:, held]]
    through = [np.cumsum(own[0], axis=1), np.cumsum(negatives, axis=1)[:, held]]
    if len(starts) > 1:
        for side, total in zip(through, totals, strict=True):
            side -= (np.cumsum(total, axis=1) - total)[:, run]
    areas = np.full((*totals[0].shape, 2), np.nan)
    opening = np.flatnonzero(np.diff(run, prepend=-1))
    if len(held):
        outranked, precise = (np.add.reduceat(term, opening, axis=1) for term in area_terms(own, through, tied[held]))
        n_positive, n_negative = (total[:, run[opening]] for total in totals)
        with np.errstate(divide="ignore", invalid="ignore"):
            areas[:, run[opening], 0] = np.where(n_negative > 0, 1 - outranked / (n_positive * n_negative), np.nan)
            areas[:, run[opening], 1] = precise / n_positive
    areas.clip(0, 1, out=areas)
    return areas


def curve_points(ranks: pl.DataFrame, by: Sequence[str] = ()) -> pl.DataFrame:
    """`tp`, `fp`, `fn` and `tn` with each cell's `score` as the threshold, over all days, from the top score down."""
    cells = ranks.select(*by, "scores", "positives", "negatives").explode("scores", "positives", "negatives")
    levels = cells.group_by(*by, score="scores").agg(pl.col("positives", "negatives").sum())
    counts = {
        "tp": pl.col("positives").cum_sum(),
        "fp": pl.col("negatives").cum_sum(),
        "fn": pl.col("positives").cum_sum(reverse=True) - pl.col("positives"),
        "tn": pl.col("negatives").cum_sum(reverse=True) - pl.col("negatives"),
    }
    return levels.sort(*by, "score", descending=True).select(
        *by, "score", **{name: count.over(by) if by else count for name, count in counts.items()}
    )
