"""Several reviewers of one prediction: whose verdict wins, and how far they agree.

A vote is a reviewer's latest verdict, if that is a class. The class with most votes wins, and a tie has no winner.
"""

from collections.abc import Sequence

import polars as pl

from recallwatch.arrays import Mask
from recallwatch.tallies.rows import Rows
from recallwatch.tallies.schema import BAD, UNKNOWN

REVIEWER = "label_reviewer"  # the bound column
VOTES = "label_votes"  # of a prediction that has two or more: a list of each one's `reviewer` and `verdict`
DISPUTES = ("n_cross_checked", "n_disputed", "n_tied")  # of DAY_COUNTS
RELABELED = "label_differs"  # with no column of reviewers: whether a prediction was given more than one class


def majority(counts: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """The winning `label` of each group, from the number `n` of each `verdict`. A tie gives UNKNOWN.

    A verdict that is no class is no vote, and gives BAD only where nobody has voted.
    """
    verdict, n = pl.col("verdict"), pl.col("n")
    counts = counts.filter(n > 0, verdict != UNKNOWN).with_columns(n * (verdict != BAD))
    leaders = counts.filter(n == n.max().over(by)).group_by(by).agg(verdict.first(), n_leaders=pl.len())
    label = pl.when(pl.col("n_leaders") == 1).then(verdict).otherwise(UNKNOWN)
    return leaders.select(*by, label=label.cast(counts["verdict"].dtype))


def disputes(predictions: pl.DataFrame) -> dict[str, Mask]:
    """Which predictions have several votes, votes that differ, and no winner, by their names in DAY_COUNTS."""
    if RELABELED in predictions:
        return {"n_relabeled": predictions[RELABELED].fill_null(False).to_numpy()}
    if VOTES not in predictions:
        return {}
    verdicts = pl.col(VOTES).list.eval(pl.element().struct.field("verdict"))
    has_several = pl.col(VOTES).is_not_null()
    found = predictions.select(
        n_cross_checked=has_several,
        n_disputed=(verdicts.list.min() != verdicts.list.max()).fill_null(False),
        n_tied=has_several & (pl.col("label") == UNKNOWN),
    )
    return {column.name: column.to_numpy() for column in found}


def ballots(votes: pl.Series) -> pl.DataFrame:
    """A row for each vote in a column of VOTES: its prediction's `row`, its `reviewer` and `verdict`, the share of
    the other reviewers who are `agreeing`, and their majority as `others`."""
    cast = votes.to_frame(VOTES).with_row_index("row").drop_nulls(VOTES).explode(VOTES).unnest(VOTES)
    counts = cast.group_by("row", "verdict").agg(n=pl.len().cast(pl.Int64))
    own = counts.select("row", own="verdict", n_alike="n", n_votes=pl.col("n").sum().over("row"))
    without_own = own.join(counts, on="row").with_columns(pl.col("n") - (pl.col("verdict") == pl.col("own")))
    own = own.join(majority(without_own, ["row", "own"]), on=["row", "own"])
    agreeing = (pl.col("n_alike") - 1) / (pl.col("n_votes") - 1)
    own = own.select("row", verdict="own", others="label", agreeing=agreeing)
    return cast.join(own, on=["row", "verdict"]).sort("row", "reviewer")


def fold_votes(votes: pl.Series, rows: Rows, names: Sequence[str]) -> pl.DataFrame:
    """The `votes` tally, from a column of VOTES and the same predictions' rows."""
    cast = ballots(votes)
    row, others = cast["row"].to_numpy(), pl.col("others")
    is_judged = others != UNKNOWN
    return (
        cast.with_columns(day=rows.day[row], decision=rows.decision[row])
        .group_by("day", "verdict")
        .agg(
            n=pl.len(),
            agreeing=pl.col("agreeing").sum(),
            n_judged=is_judged.sum(),
            n_reviewer_right=(pl.col("verdict") == others).sum(),
            n_model_right=(is_judged & (pl.col("decision") == others)).sum(),
        )
        .with_columns(pl.col("verdict").replace_strict(dict(enumerate(names)), return_dtype=pl.String))
    )
