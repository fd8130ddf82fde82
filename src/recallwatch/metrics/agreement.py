"""How far reviewers agree with each other, and the model with them, from the `votes` tally."""

from dataclasses import dataclass

import polars as pl

from recallwatch.metrics.formulas import ratio
from recallwatch.tallies.votes import DISPUTES


@dataclass(frozen=True)
class Agreement:
    """Of the predictions that have two or more votes. Each vote counts once, whatever its row's weight."""

    n_cross_checked: int
    n_disputed: int
    n_tied: int
    agreement: float  # the chance that another reviewer of the same prediction gave the same verdict
    alpha: float | None  # Krippendorff's, for nominal data. None if every vote is for one class
    # How often a reviewer, and the model, gave the verdict of the other reviewers' majority, where they have one.
    reviewer_accuracy: float | None
    model_accuracy: float | None


def agreement_of(votes: pl.DataFrame, counts: pl.DataFrame) -> Agreement | None:
    """`counts` has DISPUTES, for each day or each prediction. None if no prediction has two votes."""
    if votes.is_empty():
        return None
    by_verdict = votes.drop("day").cast({"n": pl.Float64}).group_by("verdict").sum().sort("verdict")
    n, n_judged = pl.col("n"), pl.col("n_judged").sum()
    agreement = pl.col("agreeing").sum() / n.sum()
    differing_by_chance = (n * (n.sum() - n)).sum() / (n.sum() * (n.sum() - 1))
    found = by_verdict.select(
        agreement=agreement,
        alpha=1 - ratio(1 - agreement, differing_by_chance),
        reviewer_accuracy=ratio(pl.col("n_reviewer_right").sum(), n_judged),
        model_accuracy=ratio(pl.col("n_model_right").sum(), n_judged),
    )
    return Agreement(**{name: int(counts[name].sum()) for name in DISPUTES}, **found.row(0, named=True))
