"""A moderation model whose truth is known."""

from datetime import datetime

import numpy as np
import polars as pl

TAGS = ["hate", "spam", "nsfw"]
SCORES = {tag: f"p_{tag}" for tag in TAGS}
OUTCOMES = {tag: f"is_{tag}" for tag in TAGS}
MODEL = 'task = "multilabel"\npredictions.scores = { hate = "p_hate", spam = "p_spam", nsfw = "p_nsfw" }\n'
IN_COLUMNS = MODEL + 'labels.outcomes = { nsfw = "is_nsfw", hate = "is_hate", spam = "is_spam" }\n'


def posts(days=6, per_day=150, seed=0):
    """Calibrated scores of tags that go together, with the truth as 0/1 columns and as the list `label`."""
    rng, n = np.random.default_rng(seed), days * per_day
    score = 1 / (1 + np.exp([2.5, 1.5, 3] - rng.normal(size=(n, 1)) - 1.7 * rng.normal(size=(n, 3))))
    rows = pl.DataFrame(score, list(SCORES.values()), orient="row").hstack(
        pl.DataFrame((rng.random((n, 3)) < score).astype(np.int8), list(OUTCOMES.values()), orient="row")
    )
    made = pl.lit(datetime(2025, 1, 1, 12)) + pl.duration(days=pl.int_range(n) // per_day)
    return rows.with_columns(
        prediction_id=pl.int_range(n),
        predicted_at=made,
        labeled_at=made + pl.duration(days=pl.int_range(n) % 3),
        region=pl.Series(rng.choice(["north", "south"], n)),
        label=as_list({tag: pl.col(column) == 1 for tag, column in OUTCOMES.items()}),
    )


def as_list(applies):
    return pl.concat_list(pl.when(is_true).then(pl.lit(tag)) for tag, is_true in applies.items()).list.drop_nulls()


def sides(rows, *label_columns):
    labels = rows.select("prediction_id", "labeled_at", *label_columns or OUTCOMES.values())
    return {"predictions": rows.drop("labeled_at", "label", *OUTCOMES.values()), "labels": labels}


def arrays(rows, thresholds=0.5):
    """The truth, the flags and the scores, as [row, tag]."""
    scores = rows.select(SCORES.values()).to_numpy()
    return rows.select(OUTCOMES.values()).to_numpy() == 1, scores >= thresholds, scores
