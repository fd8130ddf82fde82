"""Rows in, tallies out."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers
from recallwatch.config.sources import MAX_LABEL_AGE
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.ranks import Detail, SortedByDay
from recallwatch.tallies.rows import Rows, Slices
from recallwatch.tallies.schema import BIN_EDGES, BIN_STEPS, NO_SCORE, POSITIVE, SLICE, UNKNOWN, Tallies
from recallwatch.tallies.sums import Keys, Terms, blocks, no_terms, sum_by

Parts = dict[str, list[pl.DataFrame]]

LEAST_PROBABILITY = 1e-15
_BIN_OF_STEP = (np.searchsorted(BIN_EDGES[:-1], (np.arange(BIN_STEPS + 1) + 0.5) / BIN_STEPS) - 1).astype(np.int8)
_ROWS_AT_ONCE = 500_000  # a fold has a fixed cost, so few rows are folded for several classes at once
_CELL = ["day", *SLICE, "bin", "flagged", "actual"]
_SIZES = ["n", "weight", "weight_sq"]
_SUMS = ["score_sum", "log_loss_sum", "brier_sum"]


def fold(rows: Rows, classes: Classes, *, overall: bool = True, ranks: Detail | None = Detail.FINE) -> Tallies:
    """The tallies of each slice, and with `overall` of all rows."""
    if not len(rows):
        return Tallies.of()
    if classes.binary:
        parts = fold_class(rows, None, overall=overall, ranks=ranks)
        cells = pl.concat(parts["bins"]).rename({"flagged": "predicted"})
    else:
        parts = defaultdict(list, fold_class(rows.top_class(), None, overall=overall, ranks=None))
        together = max(_ROWS_AT_ONCE // len(rows), 1)
        for first in range(0, len(classes.names), together):
            group = pl.Series("class", classes.names[first : first + together])
            interleaved = Rows.interleave([rows.against_rest(first + offset) for offset in range(len(group))])
            for tally, frames in fold_class(interleaved, None, overall=overall, ranks=ranks).items():
                parts[tally] += [_apart(frame, group) for frame in frames]
        outcome = {"actual": np.maximum(rows.label, UNKNOWN), "predicted": rows.decision}
        cells = _by_slice(rows, outcome, no_terms, overall)
    names = dict(enumerate(classes.names))
    parts["confusion"] = [
        cells.filter(pl.col("predicted") != UNKNOWN)
        .group_by("day", *SLICE, "actual", "predicted")
        .agg(pl.col("n", "weight").sum())
        .with_columns(pl.col("actual", "predicted").replace_strict(names, default=None, return_dtype=pl.String))
    ]
    return Tallies.of(**parts)


def _apart(tally: pl.DataFrame, names: pl.Series) -> pl.DataFrame:
    """Tells the classes of interleaved rows from their days again."""
    position = tally["day"] % len(names)
    return tally.with_columns(names.gather(position), pl.col("day") // len(names)).gather(position.arg_sort())


def fold_class(rows: Rows, name: str | None, *, overall: bool = True, ranks: Detail | None = Detail.FINE) -> Parts:
    """The bins, arrivals and ranks of a binary model's rows, under a class's name."""
    cells = _cells(rows, overall)
    changes = [cells]
    for past, sign in rows.revised():
        changes.append(_cells(past, overall).with_columns(pl.col(_SIZES) * sign))
    arrivals = pl.concat(changes).filter(pl.col("actual") != UNKNOWN)
    if len(changes) > 1:
        arrivals = arrivals.group_by(*_CELL, "age", maintain_order=True).agg(pl.col(_SIZES).sum())
        arrivals = arrivals.filter((pl.col("n") != 0) | (pl.col("weight") != 0))
    parts = {"bins": [cells.group_by(_CELL).agg(pl.col(*_SIZES, *_SUMS).sum())], "arrivals": [arrivals]}
    if rows.scores and ranks:
        parts["ranks"] = list(_ranks(rows, overall, ranks))
    class_name = pl.lit(name, pl.String).alias("class")
    return {tally: [frame.with_columns(class_name) for frame in frames] for tally, frames in parts.items()}


def _ranks(rows: Rows, overall: bool, detail: Detail) -> Iterator[pl.DataFrame]:
    ordered = None
    for segment, slices in rows.segments.items():
        ordered = SortedByDay(rows, slices.codes, detail)
        yield _named(ordered.slices(), segment, slices)
    if overall:
        whole = _whole(rows)
        yield _named((ordered or SortedByDay(rows, whole.codes, detail)).whole_days(), None, whole)


def _cells(rows: Rows, overall: bool) -> pl.DataFrame:
    bins, terms = _scored(rows)
    keys = {
        "age": np.clip(rows.age, 0, MAX_LABEL_AGE, out=np.empty(len(rows), np.int16), casting="unsafe"),
        "bin": bins,
        "flagged": rows.decision,
        "actual": np.maximum(rows.label, UNKNOWN),
    }
    cells = _by_slice(rows, keys, terms, overall)
    return cells.with_columns(pl.lit(0.0).alias(name) for name in _SUMS if name not in cells.columns)


def _scored(rows: Rows) -> tuple[Integers, Terms]:
    """Each row's bin, and its term of each sum."""
    if not rows.scores:
        return np.full(len(rows), NO_SCORE, np.int8), no_terms
    score = rows.scores[0]
    if rows.score_type == "logit":
        score = np.exp(-np.logaddexp(0, -score))
    bad = np.isnan(score)
    if bad.any():
        score = np.where(bad, 0.0, score)
    bins = np.zeros(len(rows), np.int8)
    if rows.score_type != "rank":
        for block in blocks(len(rows)):
            bins[block] = _BIN_OF_STEP.take((score[block] * BIN_STEPS).astype(np.int32))
    bins[bad] = NO_SCORE

    def terms(block: slice) -> dict[str, Floats]:
        if rows.score_type == "rank":
            return {"score_sum": score[block]}
        truth = (rows.label[block] != POSITIVE) - score[block]
        np.abs(truth, out=truth)  # the probability given to the true class
        truth[bad[block]] = 1  # which adds nothing
        error = 1 - truth
        error *= error
        np.log(np.maximum(truth, LEAST_PROBABILITY, out=truth), out=truth)
        return {"score_sum": score[block], "brier_sum": error, "log_loss_sum": np.negative(truth, out=truth)}

    return bins, terms


def _by_slice(rows: Rows, keys: Keys, terms: Terms, overall: bool) -> pl.DataFrame:
    """Sizes and weighted sums for each day, slice and combination of keys."""
    slicings: list[tuple[str | None, Slices]] = [*rows.segments.items()] or [(None, _whole(rows))]
    groupings = [{"day": rows.day, "slice": slices.codes, **keys} for _, slices in slicings]
    sums = sum_by(groupings, terms if rows.weight is None else partial(_weighted, terms, rows.weight))
    found = [_named(frame, *slicing) for frame, slicing in zip(sums, slicings, strict=True)]
    if overall and rows.segments:  # any segment's slices add up to the whole, which spares a pass over the rows
        whole = sums[0].drop("slice").group_by("day", *keys, maintain_order=True).sum()
        found.append(whole.with_columns(pl.lit(None, pl.String).alias(column) for column in SLICE))
    cells = pl.concat(found, how="diagonal")
    if rows.weight is None:
        cells = cells.with_columns(weight=pl.col("n").cast(pl.Float64), weight_sq=pl.col("n").cast(pl.Float64))
    return cells


def _weighted(terms: Terms, weights: Floats, block: slice) -> dict[str, Floats]:
    weight = weights[block]
    return {name: term * weight for name, term in terms(block).items()} | {"weight": weight, "weight_sq": weight**2}


def _whole(rows: Rows) -> Slices:
    return Slices([None], np.zeros(len(rows), np.int8))


def _named(frame: pl.DataFrame, segment: str | None, slices: Slices) -> pl.DataFrame:
    values = pl.Series("segment_value", slices.values, pl.String).gather(frame["slice"])
    return frame.drop("slice").with_columns(values, segment=pl.lit(segment, pl.String))
