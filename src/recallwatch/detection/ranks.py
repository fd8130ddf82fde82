"""The `matches` tally, and the average precision of trailing windows from it.

A row holds the judged detections of one day, slice and class as cells, from the top score down. A cell is one
detection or, on a busy day, a short run of them: `scores` and `sizes` have an entry for each. Most cells are wrong at
every IoU threshold. The others are `marked`, and have N_IOUS counts each in `hits` and in `ignored`. Equal scores are
ranked by day and then by image id, which is COCO's order where ids rise with time.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.detection.matching import AT_50, Bits, by_threshold, places
from recallwatch.detection.outcomes import CONFIGURED, N_IOUS
from recallwatch.detection.precision import average_precisions, by_rank, running_totals
from recallwatch.metrics.windows import first_day
from recallwatch.tallies.schema import UNIT

MOST_ROWS_KEPT = 4096
# A run holds no more than this share of the hits, nor of the detections that rank above it.
_SHARE_OF_HITS, _SHARE_OF_RANK = 1 / 1500, 1 / 200
_LEAST_DAYS_IN_BLOCK = 7


def fold_matches(unit: Integers, image: Integers, scores: Floats, hit: Bits, ignored: Bits) -> pl.DataFrame:
    """The tally's columns for each `unit`, from detections in order of unit and then of rank."""
    place = places(unit)
    firsts = np.flatnonzero(place == 0)
    starts = np.flatnonzero(_opens_cell(unit, place, firsts, hit))
    sizes = np.diff(starts, append=len(unit))
    held = np.flatnonzero(hit | ignored)
    cell = starts.searchsorted(held, "right") - 1
    runs = np.flatnonzero(places(cell) == 0)
    marked = np.zeros(len(starts), bool)
    marked[cell] = True
    offsets = np.append(starts.searchsorted(firsts), len(starts))
    columns = {
        "scores": (offsets, scores[starts + sizes // 2]),
        "sizes": (offsets, sizes),
        "marked": (offsets, marked),
    }
    for name, bits in (("hits", hit), ("ignored", ignored)):
        counts = np.add.reduceat(by_threshold(bits[held], N_IOUS), runs, axis=1, dtype=np.int32)
        columns[name] = N_IOUS * cell[runs].searchsorted(offsets), counts.T.ravel()
    lists = {name: pl.Series(pa.LargeListArray.from_arrays(*arrays)) for name, arrays in columns.items()}
    return pl.DataFrame({"unit": unit[firsts], "first_image": np.minimum.reduceat(image, firsts), **lists})


def _opens_cell(unit: Integers, place: Integers, firsts: Integers, hit: Bits) -> Mask:
    sizes, weight = np.diff(firsts, append=len(unit)), np.bitwise_count(hit)
    opens: Mask = np.repeat(sizes <= MOST_ROWS_KEPT, sizes) | (place == 0)
    if not opens.all():
        total = np.repeat(np.maximum(np.add.reduceat(weight, firsts, dtype=np.int64), 1), sizes)
        for steps in (running_totals(weight, unit) / total / _SHARE_OF_HITS, np.log1p(place) / _SHARE_OF_RANK):
            opens[1:] |= np.diff(steps.astype(np.int64)) != 0
    return opens


@dataclass(frozen=True)
class _Cells:
    """Cells in order of unit and then of rank. `hits` and `ignored` have a column for each that is marked."""

    unit: Integers
    day: Integers
    sizes: Integers
    marked: Mask
    hits: Integers
    ignored: Integers

    @classmethod
    def ranked(cls, matches: pl.DataFrame) -> "_Cells":
        matches = matches.sort("day", "first_image")
        n_cells = matches["scores"].list.len().to_numpy()
        scores, sizes, marked = (matches[name].explode().to_numpy() for name in ("scores", "sizes", "marked"))
        unit, day = (matches[name].to_numpy().astype(np.int32).repeat(n_cells) for name in ("unit", "day"))
        order = by_rank(unit, scores)
        columns = (np.cumsum(marked) - 1)[order[marked[order]]]

        def counts(name: str) -> Integers:
            values = matches[name].explode().to_numpy().reshape(-1, N_IOUS)
            return np.ascontiguousarray(values.astype(np.min_scalar_type(values.max(initial=0)))[columns].T)

        return cls(unit[order], day[order], sizes[order], marked[order], counts("hits"), counts("ignored"))

    def between(self, first: int, last: int) -> "_Cells":
        inside = (self.day >= first) & (self.day <= last)
        cells, columns = np.flatnonzero(inside), np.flatnonzero(inside[self.marked])
        counts = self.hits.take(columns, axis=1), self.ignored.take(columns, axis=1)
        return _Cells(self.unit[cells], self.day[cells], self.sizes[cells], self.marked[cells], *counts)

    def average_precisions(self, n_true: Integers) -> Floats:
        held = np.flatnonzero(self.marked)
        rank = running_totals(self.sizes, self.unit)[held]
        return average_precisions(self.unit[held], rank, self.hits, self.ignored, n_true)


def with_window_precisions(sums: pl.DataFrame, matches: pl.DataFrame) -> pl.DataFrame:
    """Adds `average_precision`, `map` and `map_50` to the sums of each window of each class.

    COCO's interpolated precision is no sum over days, so each window ranks the cells of its own days afresh.
    """
    units, wanted, cells = _numbered(sums, matches)
    found = np.full((len(sums), N_IOUS), np.nan)
    # Taking a block of days first keeps the work for one window near its own size.
    block = pl.col("day").to_physical() // pl.max_horizontal("window_days", _LEAST_DAYS_IN_BLOCK)
    for (length, _), windows in wanted.group_by("window_days", block):
        lasts = windows["day"].to_physical().to_list()
        near = cells.between(first_day(min(lasts), length), max(lasts))
        for (last,), rows in windows.group_by(pl.col("day").to_physical()):
            _measure(near.between(first_day(last, length), last), rows, len(units), found)
    return _with_precisions(sums, found)


def with_pooled_precisions(sums: pl.DataFrame, matches: pl.DataFrame) -> pl.DataFrame:
    """The same for the sums of each class over all the days of `matches`."""
    units, wanted, cells = _numbered(sums, matches)
    found = np.full((len(sums), N_IOUS), np.nan)
    _measure(cells, wanted, len(units), found)
    return _with_precisions(sums, found)


def _numbered(sums: pl.DataFrame, matches: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, _Cells]:
    """Each slice and class with its number as `unit`; the sums that have one, with their `row`; and the cells."""
    units = sums.select(UNIT).drop_nulls("class").unique().with_row_index("unit")
    wanted = sums.with_row_index("row").join(units, on=UNIT, nulls_equal=True)
    return units, wanted, _Cells.ranked(matches.join(units, on=UNIT, nulls_equal=True, maintain_order="left"))


def _measure(cells: _Cells, wanted: pl.DataFrame, n_units: int, out: Floats) -> None:
    """Fills the `wanted` rows of [row, IoU threshold], which stay NaN where there are no true boxes."""
    units, n_true = wanted["unit"].to_numpy(), np.zeros(n_units, np.int64)
    n_true[units] = (wanted["tp"] + wanted["fn"]).to_numpy()
    out[wanted["row"].to_numpy()] = cells.average_precisions(n_true)[:, units].T


def _with_precisions(sums: pl.DataFrame, precisions: Floats) -> pl.DataFrame:
    at_cocos = precisions[:, :CONFIGURED]  # COCO's ten thresholds
    found = {"average_precision": precisions[:, CONFIGURED], "map": at_cocos.mean(1), "map_50": at_cocos[:, AT_50]}
    return sums.with_columns(pl.Series(name, values, nan_to_null=True) for name, values in found.items())
