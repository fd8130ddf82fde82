"""The `matches` tally, and the average precision of trailing windows from it.

A row holds the judged detections of one day, slice and class as cells, from the top score down. A cell is one
detection or, on a busy day, a short run of them: `scores` and `sizes` have an entry for each. Most cells are wrong at
every IoU threshold. The others are `marked`, and have N_IOUS counts each in `hits` and in `ignored`. Equal scores are
ranked by day and then by image id, which is COCO's order where ids rise with time.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from recallwatch.detection.matching import Bits, by_threshold, places
from recallwatch.detection.outcomes import N_IOUS
from recallwatch.detection.precision import average_precisions, running_totals
from recallwatch.tallies.rows import Floats, Integers, Mask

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


def window_precisions(matches: pl.DataFrame, windows: pl.DataFrame, n_units: int, lengths: Sequence[int]) -> Floats:
    """Average precision over (row of `windows`, IoU threshold), NaN where there are no true boxes.

    Both frames have `unit` and `index`, a day's position. `windows` also has `window_days` and `n_true`.
    """
    found = np.full((len(windows), N_IOUS), np.nan)
    matches = matches.sort("index", "first_image")
    n_cells = matches["scores"].list.len().to_numpy()
    scores, sizes, marked, hits, ignored = (
        matches[name].explode().to_numpy() for name in ("scores", "sizes", "marked", "hits", "ignored")
    )
    unit, day = (np.repeat(matches[name].to_numpy().astype(np.int32), n_cells) for name in ("unit", "index"))
    order = pl.DataFrame({"unit": unit, "score": 0 - scores}).select(
        pl.arg_sort_by("unit", "score", maintain_order=True)
    )
    ranked = order.to_series().to_numpy()
    counts_at = np.where(marked, np.cumsum(marked) - 1, -1)[ranked]
    unit, day, sizes = unit[ranked], day[ranked], sizes[ranked]
    hits, ignored = hits.reshape(-1, N_IOUS), ignored.reshape(-1, N_IOUS)

    wanted = windows.select("window_days", "index", "unit", "n_true").with_row_index("row")
    for length in lengths:
        of_length, step = wanted.filter(window_days=length), max(length, _LEAST_DAYS_IN_BLOCK)
        # Taking a block of days first keeps the work for one window near its own size.
        for (block,), ends in of_length.group_by(pl.col("index").floordiv(step).alias("block")):
            near = np.flatnonzero((day > block * step - length) & (day < (block + 1) * step))
            days = day[near]
            for (end,), rows in ends.group_by("index"):
                cells = near[(days > end - length) & (days <= end)]
                n_true = np.zeros(n_units, np.int64)
                n_true[rows["unit"].to_numpy()] = rows["n_true"].to_numpy()
                group, at = unit[cells], counts_at[cells]
                held = np.flatnonzero(at >= 0)
                rank = running_totals(sizes[cells], group)[held]
                own = (np.ascontiguousarray(counts.take(at[held], axis=0).T) for counts in (hits, ignored))
                areas = average_precisions(group[held], rank, next(own), next(own), n_true)
                found[rows["row"].to_numpy()] = areas[:, rows["unit"].to_numpy()].T
    return found
