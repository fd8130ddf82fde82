"""The areas of metrics/areas.py from the `ranks` tally, for many sets of days at once.

The frames here have `unit`, the number of a slice and class, and `period`, the position of a day or of a jackknife's
group. Results are NaN where undefined.

Ranks are not summed by `windows.trailing_sums`, which takes a column for each sum: here each distinct score is a sum of
its own, and there are tens of thousands. So they are laid out in a matrix over [period, level], whose rows are added
up. Which days a window holds is still for `windows.first_day` to say.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers, Mask, narrowed, stable_order
from recallwatch.metrics.areas import AREAS, areas_from, level_terms
from recallwatch.metrics.windows import first_day
from recallwatch.tallies.ranks import LISTS
from recallwatch.threads import in_threads

# Bounds on the units that are ranked together: on their cells, and on the entries of each matrix. Both keep the work
# near the size of the processor's cache, and large enough for the cost of a call not to count.
_CELLS_AT_ONCE, _ENTRIES_AT_ONCE = 500_000, 150_000
_SINGLE_PERIODS_AT_ONCE = 4  # they share few levels, so more at once would mostly add empty entries
_LARGEST_COUNT = 2**32  # of a cell, so that no sum of them overflows
_PERIOD_AXIS, _LEVEL_AXIS = 0, 1  # of the matrices


def window_areas(ranks: pl.DataFrame, n_units: int, first: int, last: int, lengths: Sequence[int]) -> Floats:
    """[length, day from `first`, unit, area] of the windows that end on the periods from `first` to `last`."""
    found = np.full((len(lengths), last - first + 1, n_units, len(AREAS)), np.nan)

    def measure(ranking: _Ranking) -> None:
        for out, length in zip(found, lengths, strict=True):
            # `length` windows at a time span about twice the days of one, which bounds the wasted work.
            at_once = length if length > 1 else _SINGLE_PERIODS_AT_ONCE
            for start in range(first, last + 1, at_once):
                days = range(first_day(start, length), min(start + at_once, last + 1))
                _measure_sums(ranking, days, partial(_trailing_rows, length=length), out[start - first :][:at_once])

    _in_parts(ranks, min(max(lengths), last - first + 1) + max(lengths) - 1, measure)
    return found


def pooled_areas(ranks: pl.DataFrame, n_units: int) -> Floats:
    """[unit, area] of all the cells together."""
    found: Floats = window_areas(ranks.with_columns(period=0), n_units, 0, 0, [1])[0, 0]
    return found


def areas_without_each(ranks: pl.DataFrame, n_units: int, n_periods: int) -> Floats:
    """[period, unit, area] of all the periods but that one."""
    found = np.full((n_periods, n_units, len(AREAS)), np.nan)
    _in_parts(ranks, n_periods, lambda ranking: _measure_sums(ranking, range(n_periods), _other_rows, found))
    return found


class _Cells(NamedTuple):
    """In order of period."""

    period: Integers
    level: Integers
    positives: Floats
    negatives: Floats

    def of(self, periods: range) -> "_Cells":
        span = slice(*self.period.searchsorted(np.array([periods.start, periods.stop], self.period.dtype)))
        return _Cells(self.period[span], self.level[span], self.positives[span], self.negatives[span])


@dataclass(frozen=True)
class _Ranking:
    """The cells of some units, each with the first level at or below its score.

    Levels are numbered by unit, and then from the top score down. A distinct score has two places: first for the runs
    of neighbouring scores that stand there, and then for the rows that are `tied` at exactly that score. Only a place
    with positives adds to an area, so only those, and each unit's last, are levels.
    """

    cells: _Cells
    on_a_level: _Cells  # those of the cells that are not above their level. They hold every positive
    unit: Integers  # [level]
    tied: Mask  # [level]
    is_last_of_unit: Mask  # [level]
    has_counts: bool  # every weight is a whole number

    @classmethod
    def of(cls, ranks: pl.DataFrame) -> "_Ranking":
        n_cells = ranks["scores"].list.len().to_numpy()
        scores, positives, negatives, tied = (ranks[name].explode().to_numpy() for name in LISTS)
        period = ranks["period"].cast(pl.Int32).to_numpy().repeat(n_cells)
        unit = narrowed(ranks["unit"].to_numpy()).repeat(n_cells)
        order = np.argsort(-scores)
        order = order.take(stable_order(unit.take(order)))
        unit = unit.take(order)
        is_new_score = _starts_run(scores.take(order), unit)
        place = np.empty(len(order), np.intp)
        place[order] = 2 * (np.cumsum(is_new_score) - 1)
        place += tied
        unit_of_place = unit[is_new_score].repeat(2)
        is_last_of_unit = np.roll(_starts_run(unit_of_place), -1)
        is_level = is_last_of_unit.copy()
        is_level[place.compress(positives > 0)] = True
        levels = np.flatnonzero(is_level)
        cells = _Cells(period, _next_of(levels).take(place), positives, negatives)
        own = np.flatnonzero(is_level.take(place))
        on_a_level = _Cells._make(column.take(own) for column in cells)
        of_levels = unit_of_place.take(levels), levels % 2 == 1, is_last_of_unit.take(levels)
        return cls(cells, on_a_level, *of_levels, has_counts=_are_counts(positives) and _are_counts(negatives))


def _are_counts(weights: Floats) -> bool:
    return bool(weights.max() < _LARGEST_COUNT and (weights.round() == weights).all())


def _next_of(chosen: Integers) -> Integers:
    """For each number up to the last of these ascending ones, the position among them of the first that is no less."""
    return np.arange(len(chosen), dtype=np.int32).repeat(np.diff(chosen, prepend=-1))


def _in_parts(ranks: pl.DataFrame, periods_at_once: int, measure: Callable[[_Ranking], None]) -> None:
    """Calls `measure` with the ranking of a few units at a time."""
    n_cells, periods = pl.col("scores").list.len().cast(pl.Int64), pl.col("period").n_unique()
    n_levels = pl.col("positives").list.eval(pl.element() > 0).list.sum()
    columns = n_levels.sum() * pl.min_horizontal(periods_at_once / periods, 1)
    share = pl.max_horizontal(n_cells.sum() / _CELLS_AT_ONCE, columns * periods_at_once / _ENTRIES_AT_ONCE)
    shares = ranks.group_by("unit").agg(share=share).sort("unit")
    part_of = shares.select("unit", part=pl.col("share").cum_sum().floor())
    rows = ranks.select("unit", "period").with_row_index("row").join(part_of, on="unit").sort("part", "period")
    parts = [part["row"] for part in rows.partition_by("part")]
    list(in_threads(lambda part: measure(_Ranking.of(ranks[part])), parts, most_waiting=len(parts)))


def _measure_sums(ranking: _Ranking, periods: range, add_rows: Callable[[Floats], Floats], out: Floats) -> None:
    """Fills [sum, unit, area], for the sums of these periods that `add_rows` makes from a matrix over [period, level].

    Only the levels with positives in these periods, and each unit's last, get a column. The negatives above a column,
    up to the one before, are counted in it as `passed`.
    """
    cells, own = ranking.cells.of(periods), ranking.on_a_level.of(periods)
    if not len(cells.period):
        return
    has_column = ranking.is_last_of_unit.copy()
    has_column[own.level.compress(own.positives > 0)] = True
    levels = np.flatnonzero(has_column)
    column = _next_of(levels)

    def summed(cells: _Cells, weights: Floats) -> Floats:
        position = (cells.period - periods.start).astype(np.intp) * len(levels) + column.take(cells.level)
        return add_rows(_matrix(position, weights, (len(periods), len(levels))))

    positives, passed = summed(own, own.positives), summed(cells, cells.negatives)
    tied_negatives = own.negatives * has_column.take(own.level)
    negatives = summed(own, tied_negatives) if tied_negatives.any() else 0.0  # continuous scores seldom tie
    unit = ranking.unit.take(levels)
    starts = np.flatnonzero(_starts_run(unit))
    (tp, n_positive), (fp, n_negative) = (
        _running_totals(weights, starts, are_counts=ranking.has_counts) for weights in (positives, passed)
    )
    tied = ranking.tied.take(levels)
    terms = level_terms(positives, negatives, tp, fp, None if tied.all() else tied)
    discordant, precisions = (np.add.reduceat(term, starts, axis=_LEVEL_AXIS) for term in terms)
    out[:, unit[starts]] = areas_from(discordant, precisions, n_positive, n_negative)


def _running_totals(weights: Floats, starts: Integers, *, are_counts: bool) -> tuple[Floats, Floats]:
    """Cumulative sums over the levels that start again with each unit, at `starts`; and each unit's total."""
    running = weights.astype(np.int64 if are_counts else np.float64)  # numpy accumulates integers ten times as fast
    totals = np.add.reduceat(running, starts, axis=_LEVEL_AXIS)
    running[:, starts[1:]] -= totals[:, :-1]
    return np.cumsum(running, axis=_LEVEL_AXIS, out=running).astype(float, copy=False), totals.astype(float)


def _trailing_rows(daily: Floats, length: int) -> Floats:
    """The sum of each `length` consecutive rows, of fewer than twice that many unless it is 1. `daily` is overwritten.

    All these windows hold the last day of the first. So each is a sum from its first day to that one, plus a sum from
    there to its last day (van Herk's method), and nothing is subtracted.
    """
    if length == 1:
        return daily
    shared = length - 1
    for day in reversed(range(shared)):
        daily[day] += daily[day + 1]
    for day in range(shared + 2, len(daily)):
        daily[day] += daily[day - 1]
    sums = daily[: len(daily) - shared]
    sums[1:] += daily[shared + 1 :]
    return sums


def _other_rows(rows: Floats) -> Floats:
    """For each row, the sum of those before it and those after it."""
    others = np.zeros_like(rows)
    others[1:] += np.cumsum(rows[:-1], axis=_PERIOD_AXIS)
    others[:-1] += np.cumsum(rows[:0:-1], axis=_PERIOD_AXIS)[::-1]
    return others


def _matrix(positions: Integers, weights: Floats, shape: tuple[int, int]) -> Floats:
    """The weights, summed at these positions of a flattened matrix."""
    return np.bincount(positions, weights, shape[0] * shape[1]).view(np.float64).reshape(shape)


def _starts_run(*keys: Floats | Integers) -> Mask:
    """True for the first row, and for each in which a key differs from the row before."""
    starts = np.zeros(len(keys[0]), bool)
    starts[0] = True
    for key in keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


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
