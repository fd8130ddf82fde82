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

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.metrics.areas import AREAS, areas_from, level_terms
from recallwatch.metrics.windows import first_day
from recallwatch.threads import in_threads

_CELLS_AT_ONCE = 40_000  # over the periods of one matrix; keeps it near the size of the processor's cache
_PERIOD_AXIS, _LEVEL_AXIS = 0, 1  # of the matrices


def window_areas(ranks: pl.DataFrame, n_units: int, first: int, last: int, lengths: Sequence[int]) -> Floats:
    """[length, day from `first`, unit, area] of the windows that end on the periods from `first` to `last`."""
    found = np.full((len(lengths), last - first + 1, n_units, len(AREAS)), np.nan)

    def measure(cells: _Cells) -> None:
        for out, length in zip(found, lengths, strict=True):
            if length == 1:
                _measure_each_period(cells, first, out)
                continue
            # `length` windows at a time span about twice the days of one, which bounds the wasted work.
            for start in range(first, last + 1, length):
                days = range(first_day(start, length), min(start + length, last + 1))
                _measure_sums(cells, days, partial(_trailing_rows, length=length), out[start - first :][:length])

    _in_parts(ranks, min(2 * max(lengths), last + 1), measure)
    return found


def pooled_areas(ranks: pl.DataFrame, n_units: int) -> Floats:
    """[unit, area] of all the cells together."""
    found = np.full((n_units, len(AREAS)), np.nan)
    _in_parts(ranks.with_columns(period=0), 1, lambda cells: _measure_each_period(cells, 0, found[np.newaxis]))
    return found


def areas_without_each(ranks: pl.DataFrame, n_units: int, n_periods: int) -> Floats:
    """[period, unit, area] of all the periods but that one."""
    found = np.full((n_periods, n_units, len(AREAS)), np.nan)
    _in_parts(ranks, n_periods, lambda cells: _measure_sums(cells, range(n_periods), _other_rows, found))
    return found


@dataclass(frozen=True)
class _Cells:
    """The cells of some units, in order of period.

    Levels number the ranking: by unit, and then from the top score down. Each distinct score has two, an even one for
    the runs of neighbouring scores that stand there and an odd one for the rows that have exactly that score.
    """

    period: Integers  # [cell]
    level: Integers  # [cell]
    positives: Floats  # [cell]
    negatives: Floats  # [cell]
    by_level: Integers  # the cells' positions, in order of level
    unit: Integers  # [level]
    is_last_of_unit: Mask  # [level]

    @classmethod
    def of(cls, ranks: pl.DataFrame) -> "_Cells":
        n_cells = ranks["scores"].list.len().to_numpy()
        scores, positives, negatives, tied = (
            ranks[name].explode().to_numpy() for name in ("scores", "positives", "negatives", "tied")
        )
        period, unit = (np.repeat(_narrow(ranks[name].to_numpy()), n_cells) for name in ("period", "unit"))
        order = np.argsort(scores)[::-1]
        order = order.take(np.argsort(unit.take(order), kind="stable"))
        scores, unit = scores.take(order), unit.take(order)
        is_new_score = _starts_run(scores, unit)
        level_in_order = 2 * (np.cumsum(is_new_score) - 1) + tied.take(order)
        level = np.empty_like(level_in_order)
        level[order] = level_in_order
        by_level = order.take(np.argsort(level_in_order, kind="stable"))
        unit_of_level = unit[is_new_score].repeat(2)
        is_last_of_unit = np.roll(_starts_run(unit_of_level), -1)
        return cls(period, level, positives, negatives, by_level, unit_of_level, is_last_of_unit)

    def start_of(self, period: int) -> int:
        return int(self.period.searchsorted(np.int64(period)))


def _in_parts(ranks: pl.DataFrame, periods_at_once: int, measure: Callable[[_Cells], None]) -> None:
    """Calls `measure` with the cells of a few units at a time."""
    sizes = ranks.group_by("unit", "period").agg(size=pl.col("scores").list.len().sum().cast(pl.Int64))
    largest = sizes.group_by("unit").agg(pl.col("size").max()).sort("unit")
    part_of = largest.select("unit", part=pl.col("size").cum_sum() * periods_at_once // _CELLS_AT_ONCE)
    parts = ranks.join(part_of, on="unit").sort("part", "period").partition_by("part")
    list(in_threads(lambda part: measure(_Cells.of(part)), parts, most_waiting=len(parts)))


def _measure_each_period(cells: _Cells, first: int, out: Floats) -> None:
    """Fills [period from `first`, unit, area]. Single periods share nothing, so they lie end to end in one row."""
    in_order = cells.by_level.take(np.argsort(cells.period.take(cells.by_level), kind="stable"))
    bounds = np.unique(
        [*cells.period.searchsorted(cells.period[cells.start_of(first) :: _CELLS_AT_ONCE]), len(in_order)]
    )
    for span in map(slice, bounds[:-1], bounds[1:]):
        chosen, period = in_order[span], cells.period[span]
        level = cells.level.take(chosen)
        starts_column = _starts_run(level, period)
        column, firsts = np.cumsum(starts_column) - 1, np.flatnonzero(starts_column)
        positives, negatives = (
            _matrix(column, side.take(chosen), (1, len(firsts))) for side in (cells.positives, cells.negatives)
        )
        period, level = period.take(firsts), level.take(firsts)
        unit = cells.unit.take(level)
        starts = np.flatnonzero(_starts_run(unit, period))
        [areas] = _areas(positives, negatives, negatives.copy(), level, starts)
        out[period[starts].astype(np.intp) - first, unit[starts]] = areas


def _measure_sums(cells: _Cells, periods: range, add_rows: Callable[[Floats], Floats], out: Floats) -> None:
    """Fills [sum, unit, area], for the sums of these periods that `add_rows` makes from a matrix over [period, level].

    Only a level with positives adds to an area, so only those, and each unit's last, get a column. The negatives of the
    levels in between are counted in the next column, as `passed`.
    """
    span = slice(cells.start_of(periods.start), cells.start_of(periods.stop))
    if span.start == span.stop:
        return
    level, positives, negatives = cells.level[span], cells.positives[span], cells.negatives[span]
    has_column = cells.is_last_of_unit.copy()
    has_column[level.compress(positives > 0)] = True
    levels = np.flatnonzero(has_column)
    next_column = np.repeat(np.arange(len(levels), dtype=np.int32), np.diff(levels, prepend=-1))  # [level]
    position = (cells.period[span].astype(np.intp) - periods.start) * len(levels) + next_column.take(level)
    positives, negatives, passed = (
        add_rows(_matrix(position, weights, (len(periods), len(levels))))
        for weights in (positives, negatives * has_column.take(level), negatives)
    )
    unit = cells.unit.take(levels)
    starts = np.flatnonzero(_starts_run(unit))
    out[:, unit[starts]] = _areas(positives, negatives, passed, levels, starts)


def _areas(positives: Floats, negatives: Floats, passed: Floats, levels: Integers, starts: Integers) -> Floats:
    """[row, ranking, area], from matrices in which a ranking's columns begin at each of `starts`.

    `passed` is a column's negatives with those that lie between it and the column before. It is overwritten.
    """
    tp, n_positive = _running_totals(positives.copy(), starts)
    fp, n_negative = _running_totals(passed, starts)
    terms = level_terms(positives, negatives, tp, fp, tied=levels % 2 == 1)
    discordant, precisions = (np.add.reduceat(term, starts, axis=_LEVEL_AXIS) for term in terms)
    return areas_from(discordant, precisions, n_positive, n_negative)


def _running_totals(weights: Floats, starts: Integers) -> tuple[Floats, Floats]:
    """Cumulative sums over the levels, in place, that start again with each ranking; and each ranking's total."""
    totals = np.add.reduceat(weights, starts, axis=_LEVEL_AXIS)
    weights[:, starts[1:]] -= totals[:, :-1]
    return np.cumsum(weights, axis=_LEVEL_AXIS, out=weights), totals


def _trailing_rows(daily: Floats, length: int) -> Floats:
    """The sum of each `length` consecutive rows, of fewer than twice that many. `daily` is overwritten.

    All these windows hold the last day of the first. So each is a sum from its first day to that one, plus a sum from
    there to its last day (van Herk's method), and nothing is subtracted.
    """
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


def _narrow(values: Integers) -> Integers:
    """A stable sort of 8 or 16 bits is a counting sort."""
    return values.astype(np.min_scalar_type(values.max()))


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
