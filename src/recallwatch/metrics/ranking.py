"""ROC AUC and average precision of trailing windows, from the `ranks` tally."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.threads import in_threads

_CELLS_AT_ONCE = 40_000  # over the days of one block; keeps its matrices near the size of the processor's cache
_TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class _Cells:
    """Cells in order of day. `place` orders them by unit, then from the top score down.

    Each distinct score has two places: an even one for the runs that stand there, and an odd one for its tie.
    """

    day: Integers
    place: Integers
    sides: tuple[Floats, Floats]  # positives and negatives
    by_place: Integers  # the cells' positions, in order of place
    unit_at: Integers  # by place
    ends_unit: Mask  # by place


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
    parts = ranks.join(groups, on="unit").sort("group", "index").partition_by("group")
    list(in_threads(lambda part: _measure(_ordered(part), windows, skip, found), parts, most_waiting=len(parts)))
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
    opens = _opens(scores, unit)
    in_order = 2 * np.cumsum(opens) - 2 + tied.take(order)
    place = np.empty_like(in_order)
    place[order] = in_order
    by_place = order.take(np.argsort(in_order, kind="stable"))
    unit_at = unit[opens].repeat(2)
    return _Cells(day, place, (positives, negatives), by_place, unit_at, np.roll(_opens(unit_at), -1))


def _opens(*keys: Floats | Integers) -> Mask:
    """True for the first row, and for each in which a key differs from the row before."""
    opens = np.zeros(len(keys[0]), bool)
    opens[0] = True
    for key in keys:
        opens[1:] |= key[1:] != key[:-1]
    return opens


def _narrow(values: Integers) -> Integers:
    """A stable sort of 8 or 16 bits is a counting sort."""
    return values.astype(np.min_scalar_type(values.max()))


def _measure_days(cells: _Cells, skip: int, out: Floats) -> None:
    """One-day windows share nothing, so several are measured as one row."""
    by_day = cells.by_place.take(np.argsort(cells.day.take(cells.by_place), kind="stable"))
    first = cells.day.searchsorted(np.int64(skip))
    bounds = np.unique([*cells.day.searchsorted(cells.day[first::_CELLS_AT_ONCE]), len(by_day)])
    for span in map(slice, bounds[:-1], bounds[1:]):
        order, day = by_day[span], cells.day[span]
        place = cells.place.take(order)
        opens = _opens(place, day)
        column, opening = np.cumsum(opens) - 1, np.flatnonzero(opens)
        positives, negatives = (_sums_at(column, side.take(order), (1, len(opening))) for side in cells.sides)
        day, place = day.take(opening), place.take(opening)
        unit = cells.unit_at.take(place)
        starts = np.flatnonzero(_opens(unit, day))
        areas = _areas(positives, negatives, negatives.copy(), place & 1 == 1, starts)
        out[day[starts].astype(np.intp) - skip, unit[starts]] = areas[0]


def _measure_block(cells: _Cells, span: slice, length: int, first: int, out: Floats) -> None:
    """A matrix with a row for each day, and a column for each place that has positives or ends a unit."""
    if span.start == span.stop:
        return
    place, (positives, negatives) = cells.place[span], (side[span] for side in cells.sides)
    has_column = cells.ends_unit.copy()
    has_column[place.compress(positives > 0)] = True
    places = np.flatnonzero(has_column)
    column_from = np.repeat(np.arange(len(places), dtype=np.int32), np.diff(places, prepend=-1))
    shape = (len(out) + length - 1, len(places))
    at = (cells.day[span].astype(np.intp) - (first - length + 1)) * shape[1]
    at += column_from.take(place)
    sums = (
        _trailing(_sums_at(at, weight, shape), length)
        for weight in (positives, negatives * has_column.take(place), negatives)
    )
    unit = cells.unit_at.take(places)
    starts = np.flatnonzero(_opens(unit))
    out[:, unit[starts]] = _areas(next(sums), next(sums), next(sums), places & 1 == 1, starts)


def _sums_at(positions: Integers, weights: Floats, shape: tuple[int, int]) -> Floats:
    return np.bincount(positions, weights, shape[0] * shape[1]).view(np.float64).reshape(shape)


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
    earlier = np.where(tied, 0, -0.5)
    found, flagged, outranking = own[0] * earlier, own[1] * earlier, own[1] * -0.5
    found += through[0]
    flagged += through[1]
    flagged += found
    found /= np.maximum(flagged, _TINY, out=flagged)
    found *= own[0]
    outranking += through[1]
    outranking *= own[0]
    return outranking, found


def _areas(positives: Floats, negatives: Floats, passed: Floats, tied: Mask, starts: Integers) -> Floats:
    """Both metrics for each row, and each run of columns from one of `starts`, which is in descending score.

    `passed` is a column's negatives with those that lie between it and the one before. It is overwritten.
    """
    through = positives.copy(), passed
    n_positive, n_negative = totals = [np.add.reduceat(side, starts, axis=1) for side in through]
    for side, total in zip(through, totals, strict=True):
        side[:, starts[1:]] -= total[:, :-1]  # so that each run counts from nothing
        np.cumsum(side, axis=1, out=side)
    terms = area_terms((positives, negatives), through, tied)
    outranked, precise = (np.add.reduceat(term, starts, axis=1) for term in terms)
    with np.errstate(divide="ignore", invalid="ignore"):
        roc_auc = np.where(n_negative > 0, 1 - outranked / (n_positive * n_negative), np.nan)
        areas: Floats = np.stack([roc_auc, precise / n_positive], axis=-1).clip(0, 1)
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
