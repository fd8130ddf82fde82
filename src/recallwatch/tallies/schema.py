"""The tallies: what one row of each frame stands for, and its columns.

A slice is (`segment`, `segment_value`), both null for overall. `class` is null for a binary monitor. A multiclass
monitor has tallies for each class against the rest, and under a null class, except in `ranks`, for its top class: the
score is the top score and the row is positive when that class is the true one. A new class, which the model cannot
answer, has only the cells of its own true rows, so that the days before it appeared need not change. A multi-label
monitor has tallies for each tag, and under a null class for whole rows: one is flagged when any tag is, and positive
when every tag is right. Its `confusion` is of whether any tag applies.

A monitor's tallies are by day. A decision tool pools the days, or groups rows in its own way, and then the columns of
its group key stand in place of `day`.

Tallies add by stacking. A very large day is folded in parts and long lists are cut, so a key may have several rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from enum import IntEnum
from functools import cache
from typing import Self

import numpy as np
import polars as pl

EPOCH = date(1970, 1, 1)  # arrays count days from here

# Codes of `actual` and `flagged`, and in rows also a class's position among the declared ones.
POSITIVE, NEGATIVE, UNKNOWN = 1, 0, -1
BAD = -2  # in rows only: a value that is no class; tallied as UNKNOWN
ABSTAINED = -3  # in logged decisions only: declared to be no answer. A `flagged` of UNKNOWN is any abstention

# Score bins are the ten of ECE with the outer two cut finer, since a rare-event model lives inside one tenth.
# Bin i spans BIN_EDGES[i] to BIN_EDGES[i + 1]. Scores that are no probabilities all go in bin 0.
BIN_STEPS = 10 * 128  # a power of two per tenth, so that rounding never moves a score across a tenth
BIN_EDGES = np.array([0, 1, 4, 13, 26, 64, *range(128, 1153, 128), 1216, 1254, 1267, 1276, 1279, 1280]) / BIN_STEPS
BIN_MIDDLES = (BIN_EDGES[:-1] + BIN_EDGES[1:]) / 2  # stands in for a mean score that is not known
TENTH_OF_BIN = np.floor(BIN_EDGES[:-1] * 10 + 1e-9).astype(np.int8)
NO_SCORE = -1  # the bin of rows with a bad score or none


def as_date(day: int | np.integer) -> date:
    return EPOCH + timedelta(int(day))


def as_number(day: date) -> int:
    return (day - EPOCH).days


class LabelBasis(IntEnum):
    """What a label stands for."""

    ALL = 0  # its own row
    REWEIGHTED = 1  # the rows of its stratum, as learned from the counts
    WEIGHTED = 2  # as many rows as `labels.weight` says


BY_DAY: tuple[str, ...] = ("day",)
SLICE = ["segment", "segment_value"]
UNIT = [*SLICE, "class"]
IS_OVERALL = pl.col("segment").is_null()

_DAY_AND_SLICE = {"day": pl.Date(), "segment": pl.String(), "segment_value": pl.String()}
_CELL = {**_DAY_AND_SLICE, "class": pl.String(), "bin": pl.Int8(), "flagged": pl.Int8(), "actual": pl.Int8()}
_SIZES = {"n": pl.Int64(), "weight": pl.Float64(), "weight_sq": pl.Float64()}

DAY_COUNTS = [
    "n_predictions",  # after repeats are dropped
    "n_shadow",  # made by versions that are not live, and left out of every other count
    "n_bad_scores",
    "n_out_of_range",  # those of the bad scores that are numbers
    "n_bad_decisions",
    "n_bad_weights",
    "n_missing_ids",
    "n_missing_amounts",  # which add nothing to the sums of amounts
    "n_bad_abstentions",  # those of the bad decisions that no score stood in for
    "n_unusable",  # the score, weight or id is bad
    "n_unusable_bad_labels",  # those of the unusable whose label is bad too
    "n_matched",  # have a label in the source, good or bad; here shadow versions count too
    "n_disagreements",  # the logged decision is not what the score and the threshold give
    "n_early_labels",  # dated before their prediction's day
    "n_relabeled",  # were given more than one class, where there is no column of reviewers
    "n_cross_checked",  # have the votes of two reviewers or more
    "n_disputed",  # those whose votes differ
    "n_tied",  # those of the disputed that have no winner
    "n_bad_boxes",  # a detector's: a size is negative or no number
    "n_unknown_classes",  # a detector's
]

SCHEMAS = {
    # One cell of the confusion matrix. `actual` is null while unlabelled, and `predicted` for an abstention.
    "confusion": pl.Schema(
        {**_DAY_AND_SLICE, "actual": pl.String(), "predicted": pl.String(), "n": pl.Int64(), "weight": pl.Float64()}
    ),
    # Every prediction, by score bin, decision and latest label. The three sums are weighted; the last two are
    # meaningful for labelled rows with a probability. Where a label stands for other rows, its cell holds their weight
    # too, and the unlabelled cell holds what is left, which may be negative. A sum over `actual` is thus always that
    # of all rows. `unseen_weight` is of the rows that no label stands for. The last two sums are weighted too, and
    # null without `predictions.amount` or `top_k`.
    "bins": pl.Schema(
        {
            **_CELL,
            **_SIZES,
            **dict.fromkeys(["score_sum", "log_loss_sum", "brier_sum", "unseen_weight"], pl.Float64()),
            "basis": pl.Int8(),
            **dict.fromkeys(["amount_sum", "top_k_sum"], pl.Float64()),
        }
    ),
    # The labelled cells of `bins` by the label's age in whole days. A correction is -1 and +1 at its own age, so
    # the sum over ages up to a is the day as it looked a days later. Labels with no time have age 0.
    "arrivals": pl.Schema({**_CELL, "age": pl.Int16(), **_SIZES}),
    # `arrivals` again, with each row's weight times its amount.
    "amounts": pl.Schema({**_CELL, "age": pl.Int16(), **_SIZES}),
    # Labelled scores, in no order, as cells with the weight of each side. A cell that is not `tied` stands for a
    # short run of neighbouring scores. Logits are kept as they are.
    "ranks": pl.Schema(
        {
            **_DAY_AND_SLICE,
            "class": pl.String(),
            "scores": pl.List(pl.Float64()),
            "positives": pl.List(pl.Float64()),
            "negatives": pl.List(pl.Float64()),
            "tied": pl.List(pl.Boolean()),
        }
    ),
    # A detector's judged detections in rank order, with their outcome at each IoU threshold: see detection/ranks.py.
    "matches": pl.Schema(
        {
            **_DAY_AND_SLICE,
            "class": pl.String(),
            "first_image": pl.Int64(),
            "scores": pl.List(pl.Float64()),
            "sizes": pl.List(pl.Int32()),
            "marked": pl.List(pl.Boolean()),
            "hits": pl.List(pl.Int32()),
            "ignored": pl.List(pl.Int32()),
        }
    ),
    # The votes for one class on predictions that have several. `agreeing` sums the share of the other reviewers who
    # voted alike. `n_judged` are those where the others have a majority, and the last two say who decided as it did.
    "votes": pl.Schema(
        {
            "day": pl.Date(),
            "verdict": pl.String(),
            "agreeing": pl.Float64(),
            **dict.fromkeys(["n", "n_judged", "n_reviewer_right", "n_model_right"], pl.Int64()),
        }
    ),
    # The live rows of one decision and step of the score, on a day that has unlabelled rows: see tallies/strata.py.
    # Under a `class` they are counted again, for a tag that is not labelled on the same rows as the others.
    "strata": pl.Schema(
        {
            "day": pl.Date(),
            "decision": pl.Int16(),
            "step": pl.Int16(),
            **dict.fromkeys(["n", "n_labeled", "n_positive", "n_reviews", "n_positive_reviews"], pl.Int64()),
            "class": pl.String(),
        }
    ),
    # A day with predictions, and its faults.
    "profile": pl.Schema({"day": pl.Date(), **dict.fromkeys(DAY_COUNTS, pl.Int64())}),
    # What the labels dated `label_day` changed in a day's totals. Labels with no time have the day's own date.
    "label_days": pl.Schema(
        {
            "day": pl.Date(),
            "label_day": pl.Date(),
            "n_labeled": pl.Int64(),
            "n_positive": pl.Int64(),  # of a binary monitor
            "n_bad_labels": pl.Int64(),
        }
    ),
}


_OFTEN_ABSENT = {"amount_sum", "top_k_sum", "class"}  # a part may leave these out where they are null


@cache
def _empty(name: str, by: tuple[str, ...]) -> pl.DataFrame:
    keys = {key: pl.Date() if key == "day" else pl.Int32() for key in by}
    return pl.Schema(keys | {column: kind for column, kind in SCHEMAS[name].items() if column != "day"}).to_frame()


def _stacked(empty: pl.DataFrame, parts: list[pl.DataFrame]) -> pl.DataFrame:
    if not (parts := [part for part in parts if len(part)]):
        return empty
    schema = empty.schema

    def column(part: pl.DataFrame, name: str) -> pl.Series:
        if name in _OFTEN_ABSENT and name not in part:
            return pl.Series(name, dtype=schema[name]).clear(len(part))
        return part[name].cast(schema[name])

    def conformed(part: pl.DataFrame) -> pl.DataFrame:
        return part if part.schema == schema else pl.DataFrame([column(part, name) for name in schema])

    return pl.concat(map(conformed, parts))


@dataclass(frozen=True)
class Tallies:
    confusion: pl.DataFrame
    bins: pl.DataFrame
    arrivals: pl.DataFrame
    amounts: pl.DataFrame
    ranks: pl.DataFrame
    matches: pl.DataFrame
    votes: pl.DataFrame
    strata: pl.DataFrame
    profile: pl.DataFrame
    label_days: pl.DataFrame
    by: tuple[str, ...] = BY_DAY  # the group key

    @classmethod
    def of(cls, by: tuple[str, ...] = BY_DAY, /, **parts: list[pl.DataFrame]) -> Self:
        """Tallies stacked from parts, in the columns and types of SCHEMAS. A frame with no parts is empty."""
        return cls(**{name: _stacked(_empty(name, by), parts.get(name, [])) for name in SCHEMAS}, by=by)

    @classmethod
    def stack(cls, parts: Sequence["Tallies"]) -> Self:
        by = parts[0].by if parts else BY_DAY
        return cls.of(by, **{name: [getattr(part, name) for part in parts] for name in SCHEMAS})

    def frames(self) -> dict[str, pl.DataFrame]:
        return {name: getattr(self, name) for name in SCHEMAS}

    def filter(self, keep: pl.Expr) -> Self:
        return type(self)(**{name: frame.filter(keep) for name, frame in self.frames().items()}, by=self.by)
