"""The exact metrics of a sample, by the fold and the formulas that monitors use."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain

import polars as pl

from recallwatch.analysis.curve import Curve
from recallwatch.analysis.result import Result, records
from recallwatch.analysis.sample import Sample, by_slice
from recallwatch.metrics.areas import AREAS
from recallwatch.tallies.fold import Folding
from recallwatch.tallies.schema import IS_OVERALL, UNIT, Tallies

POOLED = Folding(by=(), ranks=None)
_BLOCK_ROWS = 1 << 19  # small enough that the fold's arrays stay in the processor's cache
_CLASSES_A_BLOCK = 8  # each class costs a block some fixed time, so with more than these the blocks grow
_MOST_THREADS = 8


def measure(sample: Sample) -> tuple[pl.DataFrame, Tallies]:
    """The metric columns of each slice and class, and the tallies of all days as one, less their ranks."""
    rows, classes = sample.rows, sample.classes
    size = _BLOCK_ROWS * max(len(classes.names) // _CLASSES_A_BLOCK, 1)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        areas = pool.submit(areas_by_unit, sample)
        blocks = (rows.take(slice(start, start + size)) for start in range(0, len(rows), size))  # type: ignore[arg-type]
        tallies = Tallies.stack(list(pool.map(lambda block: sample.kind.fold(block, classes, POOLED), blocks)))
    return exact_metrics(sample, tallies, areas.result()), tallies


def exact_metrics(sample: Sample, tallies: Tallies, areas: pl.DataFrame) -> pl.DataFrame:
    """The metric columns of each slice and class, from the sample's tallies, however grouped, and `areas_by_unit`."""
    bins = tallies.bins.sort(tallies.bins.columns)  # summed in one order, so that reruns agree to the last digit
    sums = sample.kind.pooled_sums(bins, tallies.ranks.clear()).drop(AREAS)
    sums = sums.join(areas, on=UNIT, how="left", nulls_equal=True, maintain_order="left")
    return sample.kind.apply_formulas(sums, sample.monitor, (), probabilities=sample.probabilities)


def headline(metrics: pl.DataFrame) -> Result:
    return records(metrics.filter(IS_OVERALL, pl.col("class").is_null()).drop(UNIT))[0]


def areas_by_unit(sample: Sample) -> pl.DataFrame:
    """Of each slice and class. From sorted scores, since a tally of ranks that is exact is as large as the rows."""

    def units() -> Iterator[tuple[object, ...]]:
        for segment, value, rows in chain([(None, None, sample.rows)], by_slice(sample.rows)):
            for name, of_class in replace(sample, rows=rows).by_class():
                yield segment, value, name, *Curve(of_class).areas()

    found = list(units()) if sample.has_class_scores else []
    return pl.DataFrame(found, dict.fromkeys(UNIT, pl.String) | dict.fromkeys(AREAS, pl.Float64), orient="row")
