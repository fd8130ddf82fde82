"""Giving each label the weight of the rows that it stands for."""

from dataclasses import replace
from enum import StrEnum

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.tallies.rows import Rows, Sampling, clean_weights
from recallwatch.tallies.schema import LabelBasis
from recallwatch.tallies.strata import NO_STEP, score_steps


class Seen(StrEnum):
    """What shows the outcomes of a stratum's rows."""

    BY_LABELS = "labels"
    BY_HOLDOUT = "holdout"  # the reviews of blocked rows are no fair sample of them, and are left out
    ON_OTHER_DAYS = "other days"  # part of the day went unlabelled, so the whole day is left out of its windows
    NEVER = "never"
    LOOKS_BLOCKED = "looks blocked"  # flagged rows show no outcome, and the settings do not say so


# The bound column of `labels.weight`, where the labels hold it and where the predictions do.
LABEL_WEIGHT, SAMPLING_WEIGHT = "label_weight", "sampling_weight"

# One stratum on one day: the rows of a decision from a step of their score up to the next stratum's. Each of its
# labels stands for `weight` rows. A day that is fully or evenly labelled has no strata. `class` is null, but for
# the labels of one tag.
LABEL_WEIGHTS = pl.Schema(
    {
        "day": pl.Date(),
        "decision": pl.Int16(),
        "from_step": pl.Int16(),
        "weight": pl.Float64(),
        "seen": pl.String(),
        "class": pl.String(),
    }
)
NO_WEIGHTS = LABEL_WEIGHTS.to_frame()
UNSEEN = [Seen.NEVER.value, Seen.LOOKS_BLOCKED.value]


def weighed(rows: Rows, strata: pl.DataFrame, *, is_review: Mask, known: Floats | None, twin: Integers | None) -> Rows:
    """The rows with their labels' weights, from LABEL_WEIGHTS or else as `known` for each row.

    Known weights leave the strata only to say which rows no label stands for. A shadow's row was labelled or not by
    what the live version made of its case, so it takes the stratum of its live `twin`.
    """
    if known is None and strata.is_empty():
        return rows
    weight: Floats = np.ones(len(rows))
    unseen, basis = np.zeros(len(rows), bool), np.full(len(rows), LabelBasis.ALL, np.int8)
    if not strata.is_empty():
        strata = strata.sort("day", "decision", "from_step")
        stratum, has_strata = _stratum_of_each(rows, strata)
        stratum = stratum if twin is None else stratum[twin]
        weight = np.where(has_strata, strata["weight"].to_numpy()[stratum], 1)
        weight[has_strata & is_review & (strata["seen"] == Seen.BY_HOLDOUT.value).to_numpy()[stratum]] = 0
        unseen = has_strata & strata["seen"].is_in(UNSEEN).to_numpy()[stratum]
        basis[has_strata] = LabelBasis.REWEIGHTED
    if known is not None:
        is_known = ~np.isnan(known)
        weight, unseen = np.where(is_known, known, weight), unseen & ~(is_known & (rows.label >= 0))
        basis[is_known] = LabelBasis.WEIGHTED
    own = rows.own_weight
    return replace(rows, weight=own * weight, sampling=Sampling(own, basis, unseen))


def with_sampling(rows: Rows) -> Rows:
    """Unweighed rows as weighed ones whose labels each stand for themselves, so that the two can be put together."""
    if rows.sampling:
        return rows
    own = rows.own_weight
    basis = np.full(len(rows), LabelBasis.ALL, np.int8)
    return replace(rows, weight=own, sampling=Sampling(own, basis, np.zeros(len(rows), bool)))


def known_weights(column: Floats, day: Integers, is_labelled: Mask) -> tuple[Floats, Mask]:
    """From `labels.weight`, and which labels have a bad one.

    A label with no weight, or a bad one, stands for its own row alone, as a queue's labels do beside a sample's.
    On a day with no weights at all there was no sample, and the result is NaN.
    """
    weight, is_unusable = clean_weights(column)
    was_sampled = np.isin(day, np.unique(day[~is_unusable]))
    is_bad = is_unusable & ~np.isnan(column) & is_labelled
    return np.where(was_sampled, np.where(is_unusable, 1, weight), np.nan), is_bad


def _stratum_of_each(rows: Rows, strata: pl.DataFrame) -> tuple[Integers, Mask]:
    """Each row's position in the sorted strata, and whether its day has any."""
    day, decision, from_step = (strata[name].to_physical().to_numpy() for name in ("day", "decision", "from_step"))
    starts, places = _order(day, decision, from_step), _order(rows.day, rows.decision, score_steps(rows))
    stratum = (starts.searchsorted(places, "right") - 1).clip(0)
    return stratum, day[stratum] == rows.day


def _order(day: Integers, decision: Integers, step: Integers) -> Integers:
    """One number that sorts as the three do. The last two have 16 bits each."""
    return (day.astype(np.int64) << 32) + ((decision.astype(np.int64) + 1) << 16) + (step.astype(np.int64) - NO_STEP)
