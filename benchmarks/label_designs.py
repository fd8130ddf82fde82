"""Simulated models whose labels are no fair sample, with the whole truth beside what a monitor gets to see."""

from datetime import datetime

import numpy as np
import polars as pl

FIRST_DAY = datetime(2020, 1, 1)
THRESHOLD = 0.5
HOLDOUT_SHARE = 0.02
WAIT_DAYS = 10  # the latest that a late label comes
BLOCKING = f"""predictions.holdout = "is_holdout"
labels = {{ censored = "flagged", missing = "negative", wait_days = {WAIT_DAYS} }}"""


def population(days, per_day, seed, *, miscalibrated=False, blind_from=None):
    """A model with a recall near a half. From the day `blind_from`, half of the positives get a low score."""
    rng, n = np.random.default_rng(seed), days * per_day
    log_odds = rng.normal(-3.2, 2.6, n)
    truth, day = rng.random(n) < 1 / (1 + np.exp(-log_odds)), np.arange(n) // per_day
    if blind_from is not None:
        log_odds = np.where(truth & (day >= blind_from) & (rng.random(n) < 0.5), rng.normal(-4, 1.2, n), log_odds)
    score = 1 / (1 + np.exp(-(2 * log_odds + 1 if miscalibrated else log_odds)))
    rows = pl.DataFrame({"prediction_id": np.arange(n), "day": day, "score": score, "truth": truth})
    return rows.with_columns(predicted_at=pl.lit(FIRST_DAY) + pl.duration(days="day"))


def chances(design, score):
    """Of being labelled, or for the holdout of showing an outcome."""
    if design == "queue":  # every flagged row is reviewed, and 1% of the rest
        return np.where(score >= THRESHOLD, 1, 0.01)
    if design == "bands":
        return np.array([0.005, 0.03, 0.15, 0.6])[np.searchsorted([0.05, 0.25, 0.65], score)]
    return np.where(score >= THRESHOLD, HOLDOUT_SHARE, 1)


def observed(rows, design, seed, *, late=False):
    """The predictions and the labels as they are logged, and the settings that they need."""
    rng, score = np.random.default_rng([seed, 1]), rows["score"].to_numpy()
    draw = rng.random(len(rows))
    shown = pl.Series(draw < chances(design, score))
    # Reviews of flagged rows come sooner than the others.
    delay = rng.integers(np.where(score >= THRESHOLD, 3, WAIT_DAYS)) if late else np.zeros(len(rows), int)
    labels = rows.select(
        "prediction_id",
        label=pl.col("truth").cast(pl.Int8),
        labeled_at=pl.col("predicted_at") + pl.duration(days=pl.Series(delay)),
    ).filter(shown)
    predictions = rows.drop("day", "truth")
    if design == "holdout":  # only chargebacks are listed
        return predictions.with_columns(is_holdout=draw < HOLDOUT_SHARE), labels.filter(label=1), BLOCKING
    return predictions, labels, ""


def true_figures(rows):
    flagged, truth = pl.col("score") >= THRESHOLD, pl.col("truth")
    return rows.select(recall=flagged.filter(truth).mean(), precision=truth.filter(flagged).mean()).row(0, named=True)
