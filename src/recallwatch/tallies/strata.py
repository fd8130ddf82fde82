"""The `strata` tally: how many rows have a label, by decision and score. From it, `labelling` learns label weights."""

from functools import reduce

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.tallies.rows import Rows, ScoreType
from recallwatch.tallies.schema import POSITIVE
from recallwatch.tallies.sums import count_by

# Scores are counted in steps so fine that it hardly matters where in a step a review queue's cut falls.
_STEPS_PER_LOG_ODDS = 12  # 0.02 wide at a probability of a half, and narrower towards the ends
_MOST_LOG_ODDS = 14.0  # about one in a million
# Scores that are no probabilities go by asinh, which is a logarithm that also takes zero and negative numbers.
_STEPS_PER_ASINH, _FINEST_RANK = 48, 0.001  # each step is 2% wider than the one before
NO_STEP = int(np.iinfo(np.int16).min)  # of a row with no score


def score_steps(rows: Rows) -> Integers:
    """The step of each row's score, or with several classes of its top score."""
    if not rows.scores:
        return np.full(len(rows), NO_STEP, np.int16)
    score = reduce(np.fmax, rows.scores)
    with np.errstate(divide="ignore", over="ignore"):
        if rows.score_type == "rank":
            steps = (np.arcsinh(score / _FINEST_RANK) * _STEPS_PER_ASINH).clip(NO_STEP + 1, -NO_STEP - 1)
        else:
            log_odds = score if rows.score_type == "logit" else np.log((score / (1 - score)).astype(np.float32))
            steps = log_odds.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS) * _STEPS_PER_LOG_ODDS
    whole: Floats = np.nan_to_num(np.floor(steps, out=steps), copy=False, nan=NO_STEP)
    return whole.astype(np.int16)


def lowest_score(step: int, score_type: ScoreType) -> float:
    """Where a step begins, in the score's own units."""
    if score_type == "rank":
        return float(np.sinh(step / _STEPS_PER_ASINH) * _FINEST_RANK)
    log_odds = step / _STEPS_PER_LOG_ODDS
    return log_odds if score_type == "logit" else float(1 / (1 + np.exp(-log_odds)))


def count_strata(rows: Rows, counted: Mask, shows_outcome: Mask, *, is_review: Mask) -> pl.DataFrame:
    """`shows_outcome` marks rows that have a label or are sure to get one, and `is_review` the blocked among them."""
    flags = {"counted": counted, "labeled": shows_outcome, "positive": rows.label == POSITIVE, "review": is_review}
    keys = {"day": rows.day, "decision": rows.decision, "step": score_steps(rows)}
    counts = count_by(keys | {name: flag.view(np.int8) for name, flag in flags.items()})
    n, labeled, positive, review = pl.col("n"), pl.col("labeled"), pl.col("positive"), pl.col("review")
    return (
        counts.filter(counted=1)
        .group_by(*keys)
        .agg(
            n=n.sum(),
            n_labeled=(n * labeled).sum(),
            n_positive=(n * positive).sum(),
            n_reviews=(n * review).sum(),
            n_positive_reviews=(n * review * positive).sum(),
        )
    )
