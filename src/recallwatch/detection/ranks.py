"""The `matches` tally, and the average precision of trailing windows from it.

A row holds the judged detections of one day, slice and class as cells, from the top score down. A cell is one
detection or, on a busy day, a short run of them: `scores` and `sizes` have an entry for each. Most cells are wrong at
every IoU threshold. The others are `marked`, and have N_IOUS counts each in `hits` and in `ignored`. Equal scores are
ranked by day and then by image id, which is COCO's order where ids rise with time.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.detection.matching import Bits, by_threshold, places
from recallwatch.detection.outcomes import N_IOUS
from recallwatch.detection.precision import average_precisions, by_rank, running_totals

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
        matches = matches.sort("index", "first_image")
        n_cells = matches["scores"].list.len().to_numpy()
        scores, sizes, marked = (matches[name].explode().to_numpy() for name in ("scores", "sizes", "marked"))
        unit, day = (matches[name].to_numpy().astype(np.int32).repeat(n_cells) for name in ("unit", "index"))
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


def window_precisions(matches: pl.DataFrame, windows: pl.DataFrame, n_units: int, lengths: Sequence[int]) -> Floats:
    """Average precision over (row of `windows`, IoU threshold), NaN where there are no true boxes.

    Both frames have `unit` and `index`, a day's position. `windows` also has `window_days` and `n_true`.
    """
    found, cells = np.full((len(windows), N_IOUS), np.nan), _Cells.ranked(matches)
    wanted = windows.select("window_days", "index", "unit", "n_true").with_row_index("row")
    for length in lengths:
        of_length, step = wanted.filter(window_days=length), max(length, _LEAST_DAYS_IN_BLOCK)
        # Taking a block of days first keeps the work for one window near its own size.
        for (block,), ends in of_length.group_by(block=pl.col("index") // step):
            near = cells.between(block * step - length + 1, (block + 1) * step - 1)
            for (end,), rows in ends.group_by("index"):
                units, n_true = rows["unit"].to_numpy(), np.zeros(n_units, np.int64)
                n_true[units] = rows["n_true"].to_numpy()
                areas = near.between(end - length + 1, end).average_precisions(n_true)
                found[rows["row"].to_numpy()] = areas[:, units].T
    return found
