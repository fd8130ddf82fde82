"""Rows in, tallies out: the pieces from which each kind of model makes its fold.

Each row's terms are worked out in numpy and summed by `tallies.sums`. Everything after those sums is polars.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers
from recallwatch.config.sources import MAX_LABEL_AGE
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.ranks import Detail, SortedByGroup
from recallwatch.tallies.rows import Revisions, Rows
from recallwatch.tallies.schema import (
    BIN_EDGES,
    BIN_STEPS,
    BY_DAY,
    NEGATIVE,
    NO_SCORE,
    POSITIVE,
    SLICE,
    UNKNOWN,
    LabelBasis,
)
from recallwatch.tallies.sums import Keys, Terms, blocks, no_terms, regrouped, sum_by

Parts = dict[str, list[pl.DataFrame]]  # by the name of the tally

LEAST_PROBABILITY = 1e-15  # so that one certain mistake does not make log loss infinite
_BIN_OF_STEP = (np.searchsorted(BIN_EDGES[:-1], (np.arange(BIN_STEPS + 1) + 0.5) / BIN_STEPS) - 1).astype(np.int8)
_ROWS_AT_ONCE = 500_000  # a fold has a fixed cost, so few rows are folded for several classes at once
CELL = [*SLICE, "bin", "flagged", "actual"]
# Until a fold's last step a slice is a number, which is quicker to group by: overall, then each segment's in turn.
_CODED_CELL, _OVERALL = ["slice", "bin", "flagged", "actual"], 0
_SIZES = ["n", "weight", "weight_sq"]
_SUMS = ["score_sum", "log_loss_sum", "brier_sum", "unseen_weight"]
_FURTHER_SUMS = pl.selectors.by_name("amount_sum", "top_k_sum", require_all=False)
_ROUNDING = 1e-6  # less weight than this is what is left of sums that cancel


@dataclass(frozen=True)
class Folding:
    """Which tallies a fold makes."""

    # The group key: "day", names in `Rows.groups`, or nothing to pool all rows. Only days have `arrivals`.
    by: tuple[str, ...] = BY_DAY
    overall: bool = True  # whether all rows are tallied together, besides each slice
    ranks: Detail | None = Detail.FINE  # None leaves that tally empty


def fold_class(rows: Rows, folding: Folding) -> Parts:
    """The bins, arrivals and ranks of a binary model's rows, under a null class."""
    no_class = pl.lit(None, pl.String).alias("class")
    parts = _fold(rows, folding)
    return {tally: [frame.with_columns(no_class) for frame in frames] for tally, frames in parts.items()}


def fold_classes(rows: Rows, names: Sequence[str], folding: Folding) -> Parts:
    """The same for the rows of several binary models, which `rows.groups["class"]` tells apart."""
    parts = _fold(rows, replace(folding, by=("class", *folding.by)))
    return {tally: [with_class_names(frame, names) for frame in frames] for tally, frames in parts.items()}


def fold_against_rest(rows: Rows, names: Sequence[str], folding: Folding) -> Parts:
    """The same for each class against the rest, or each tag."""
    codes, at_once = range(len(names)), max(_ROWS_AT_ONCE // len(rows), 1)
    parts: Parts = defaultdict(list)
    for first in codes[::at_once]:
        for tally, frames in fold_classes(rows.each_against_rest(codes[first:][:at_once]), names, folding).items():
            parts[tally] += frames
    return parts


def fold_new_classes(rows: Rows, classes: Classes, folding: Folding) -> Parts:
    """The bins and arrivals of the rows whose label is, or once was, a class that the model cannot answer."""
    past, first_new = rows.revisions, len(classes.answerable)
    now, was = np.flatnonzero(rows.label >= first_new), np.flatnonzero(past.label >= first_new)
    if not len(now) + len(was):
        return {}
    # An earlier label gets a row of its own, which is unlabelled but for that revision.
    own = replace(rows, scores=()).take(np.concatenate([now, past.row[was]]))
    is_now = np.arange(len(own)) < len(now)
    own = replace(
        own,
        decision=np.minimum(own.decision, NEGATIVE),
        label=np.where(is_now, POSITIVE, UNKNOWN),
        revisions=Revisions(np.flatnonzero(~is_now), np.full(len(was), POSITIVE), past.since[was], past.until[was]),
        groups=own.groups | {"class": np.concatenate([rows.label[now], past.label[was]])},
    )
    parts = fold_classes(own, classes.names, folding)
    return {tally: [frame.filter(actual=POSITIVE) for frame in frames] for tally, frames in parts.items()}


def with_class_names(tally: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Names in place of codes."""
    return tally.with_columns(pl.Series("class", names, pl.String).gather(tally["class"]))


def count_outcomes(rows: Rows, folding: Folding) -> pl.DataFrame:
    """The size of each group and slice, by the codes of its `actual` and `predicted` class."""
    outcomes = {"actual": np.maximum(rows.label, UNKNOWN), "predicted": rows.decision}
    return _with_slice_names(_by_slice(rows, outcomes, no_terms, folding), rows)


def confusion_counts(outcomes: pl.DataFrame, names: Sequence[str], folding: Folding) -> pl.DataFrame:
    """The `confusion` tally, from sizes by the codes of the `actual` and `predicted` class."""
    named = pl.col("actual", "predicted").replace_strict(dict(enumerate(names)), default=None, return_dtype=pl.String)
    cells = outcomes.group_by(*folding.by, *SLICE, "actual", "predicted").agg(pl.col("n", "weight").sum())
    return cells.filter((pl.col("n") > 0) | (pl.col("weight").abs() > _ROUNDING)).with_columns(named)


def _fold(rows: Rows, folding: Folding) -> Parts:
    cells = _cells(rows, folding)
    parts = {"bins": [_bins(cells, folding)]}
    if "day" in folding.by:
        parts["arrivals"] = [_arrivals(rows, cells, folding)]
        if rows.amount is not None:
            weight = rows.amount if rows.weight is None else rows.amount * rows.weight
            by_amount = replace(rows, weight=weight, sampling=None, amount=None, in_top_k=None)
            parts["amounts"] = [_arrivals(by_amount, _cells(by_amount, folding), folding)]
    if rows.scores and folding.ranks:
        parts["ranks"] = list(_ranks(rows, folding, folding.ranks))
    return {tally: [_with_slice_names(frame, rows) for frame in frames] for tally, frames in parts.items()}


def _bins(cells: pl.DataFrame, folding: Folding) -> pl.DataFrame:
    """The cells of all ages together. A bin has the highest basis among them."""
    by = [*folding.by, *_CODED_CELL]
    bins = regrouped(cells.select(*by, "basis", *_SIZES, *_SUMS, _FURTHER_SUMS), [*by, "basis"])
    if bins["basis"].min() == bins["basis"].max():
        return bins
    return bins.group_by(by).agg(pl.exclude("basis").sum(), pl.col("basis").max())


def _arrivals(rows: Rows, cells: pl.DataFrame, folding: Folding) -> pl.DataFrame:
    corrections = [_cells(past, folding).with_columns(pl.col(_SIZES) * sign) for past, sign in rows.revised()]
    columns = [*folding.by, *_CODED_CELL, "age", *_SIZES]
    arrivals = pl.concat(part.select(columns) for part in (cells, *corrections)).filter(pl.col("actual") != UNKNOWN)
    if not corrections:
        return arrivals
    arrivals = arrivals.group_by(*folding.by, *_CODED_CELL, "age", maintain_order=True).agg(pl.col(_SIZES).sum())
    return arrivals.filter((pl.col("n") != 0) | (pl.col("weight") != 0))


def _ranks(rows: Rows, folding: Folding, detail: Detail) -> Iterator[pl.DataFrame]:
    keys = rows.keys(folding.by)
    for first, codes in _slicings(rows):
        ordered = SortedByGroup(rows, keys, codes, detail)
        yield ordered.slices().with_columns(pl.col("slice") + first)
    if folding.overall and rows.segments:
        yield ordered.whole_groups()


def _cells(rows: Rows, folding: Folding) -> pl.DataFrame:
    bins, of_scores = _scored(rows)
    further = {"amount_sum": rows.amount, "top_k_sum": rows.in_top_k}

    def terms(block: slice) -> dict[str, Floats]:
        given = {name: values[block].astype(float) for name, values in further.items() if values is not None}
        return {**of_scores(block), **given}

    keys = {"bin": bins, "flagged": rows.decision, "actual": np.maximum(rows.label, UNKNOWN)}
    if "day" in folding.by:
        keys = {"age": np.clip(rows.age, 0, MAX_LABEL_AGE, out=np.empty(len(rows), np.int16), casting="unsafe")} | keys
    cells = _by_slice(rows, keys, terms, folding)
    absent = {name: pl.lit(0.0) for name in _SUMS} | {"basis": pl.lit(LabelBasis.ALL)}
    return cells.with_columns(**{name: value for name, value in absent.items() if name not in cells.columns})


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


def _by_slice(rows: Rows, keys: Keys, terms: Terms, folding: Folding) -> pl.DataFrame:
    """Sizes and weighted sums for each group, slice and combination of keys, one of which is `actual`."""
    if (sampling := rows.sampling) is None:
        return _summed(rows, keys, terms, folding)

    def with_unseen(block: slice) -> dict[str, Floats]:
        return {**terms(block), "unseen_weight": sampling.unseen[block].astype(np.float64)}

    # The labelled cells get the weight that their labels stand for, and the unlabelled cell the rest of all rows'.
    keys, no_label = (
        {**keys, "basis": sampling.basis},
        {"actual": pl.lit(UNKNOWN, pl.Int32), "age": pl.lit(0, pl.Int32)},
    )
    no_label = {name: value for name, value in no_label.items() if name in keys}
    labelled = _summed(rows, keys, terms, folding).filter(pl.col("actual") != UNKNOWN)
    label_free = {name: key for name, key in keys.items() if name not in no_label}
    everything = _summed(replace(rows, weight=sampling.own_weight), label_free, with_unseen, folding)
    place = [*folding.by, "slice", *label_free]
    taken = labelled.drop(no_label).with_columns(-pl.exclude(place))
    left = pl.concat([everything, taken], how="diagonal").group_by(place, maintain_order=True).sum()
    left = left.filter((pl.col("n") > 0) | (pl.col("basis") != LabelBasis.ALL)).with_columns(**no_label)
    return pl.concat([labelled.with_columns(unseen_weight=0.0), left], how="diagonal")


def _summed(rows: Rows, keys: Keys, terms: Terms, folding: Folding) -> pl.DataFrame:
    firsts, slicings = zip(*_slicings(rows), strict=True)
    groupings = [{**rows.keys(folding.by), "slice": codes, **keys} for codes in slicings]
    sums = sum_by(groupings, terms if rows.weight is None else partial(_weighted, terms, rows.weight))
    found = [frame.with_columns(pl.col("slice") + first) for frame, first in zip(sums, firsts, strict=True)]
    if folding.overall and rows.segments:  # any segment's slices add up to the whole, which spares a pass over the rows
        whole = regrouped(sums[0].drop("slice"), [*folding.by, *keys])
        found.append(whole.with_columns(slice=pl.lit(_OVERALL, pl.Int32)))
    cells = pl.concat(found, how="diagonal")
    if rows.weight is None:
        cells = cells.with_columns(weight=pl.col("n").cast(pl.Float64), weight_sq=pl.col("n").cast(pl.Float64))
    return cells


def _weighted(terms: Terms, weights: Floats, block: slice) -> dict[str, Floats]:
    weight = weights[block]
    return {name: term * weight for name, term in terms(block).items()} | {"weight": weight, "weight_sq": weight**2}


def _slicings(rows: Rows) -> list[tuple[int, Integers]]:
    """For each segment, the number of its first slice and the rows' codes. With no segment, those of overall."""
    firsts = accumulate((len(slices.values) for slices in rows.segments.values()), initial=_OVERALL + 1)
    of_segments = [(first, slices.codes) for first, slices in zip(firsts, rows.segments.values(), strict=False)]
    return of_segments or [(_OVERALL, np.zeros(len(rows), np.int8))]


def _with_slice_names(frame: pl.DataFrame, rows: Rows) -> pl.DataFrame:
    named = [(name, value) for name, slices in rows.segments.items() for value in slices.values]
    segments, values = zip((None, None), *named, strict=True)
    names = pl.DataFrame([segments, values], dict.fromkeys(SLICE, pl.String), orient="col")
    return frame.drop("slice").hstack(names[frame["slice"]])
