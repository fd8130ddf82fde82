"""The exact metrics of a sample, by the fold and the formulas that monitors use."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from recallwatch.analysis.curve import Curve
from recallwatch.analysis.result import Result, records
from recallwatch.analysis.sample import Sample, by_slice
from recallwatch.metrics.windows import apply_formulas, window_sums
from recallwatch.tallies.fold import fold
from recallwatch.tallies.rows import Rows
from recallwatch.tallies.schema import EPOCH, UNIT, Tallies

OVERALL = pl.col("segment").is_null()
_BLOCK_ROWS = 1 << 19  # small enough that the fold's arrays stay in the processor's cache
_MOST_THREADS = 8
_AREAS = {"roc_auc": pl.Float64, "average_precision": pl.Float64}


def measure(sample: Sample) -> tuple[pl.DataFrame, Tallies]:
    """The metric columns of each slice and class, and the tallies of all days as one, less their ranks."""
    rows = undated(sample.rows)
    size = _BLOCK_ROWS * max(len(sample.classes.names) // 8, 1)  # each class costs a block some fixed time
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        areas = pool.submit(exact_areas, sample)
        blocks = (rows.take(slice(start, start + size)) for start in range(0, len(rows), size))  # type: ignore[arg-type]
        tallies = Tallies.stack(list(pool.map(lambda block: fold(block, sample.classes, ranks=None), blocks)))
    bins = tallies.bins.sort(tallies.bins.columns)  # summed in one order, so that reruns agree to the last digit
    sums = with_areas(window_sums(bins, tallies.ranks, EPOCH, EPOCH, [1]), areas.result())
    metrics = apply_formulas(sums, sample.monitor, probabilities=sample.probabilities)
    return metrics.drop("day", "window_days"), tallies


def undated(rows: Rows) -> Rows:
    zero = np.zeros(len(rows), np.int8)
    return replace(rows, day=zero, age=zero)


def headline(metrics: pl.DataFrame) -> Result:
    return records(metrics.filter(OVERALL, pl.col("class").is_null()).drop(UNIT))[0]


def with_areas(sums: pl.DataFrame, areas: pl.DataFrame) -> pl.DataFrame:
    joined = sums.join(areas, on=UNIT, how="left", nulls_equal=True)
    return joined.with_columns(pl.coalesce(f"{name}_right", name).alias(name) for name in _AREAS).select(sums.columns)


def exact_areas(sample: Sample) -> pl.DataFrame:
    """From sorted scores, since a tally of ranks that is exact is as large as the rows."""

    def units() -> Iterator[tuple[object, ...]]:
        for segment, value, rows in chain([(None, None, sample.rows)], by_slice(sample.rows)):
            for name, of_class in replace(sample, rows=rows).by_class():
                yield segment, value, name, *Curve(of_class).areas()

    found = list(units()) if sample.has_class_scores else []
    return pl.DataFrame(found, dict.fromkeys(UNIT, pl.String) | _AREAS, orient="row")
