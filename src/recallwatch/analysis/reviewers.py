"""What several reviewers' votes say: how far they agree, and how the model does beside one of them."""

from dataclasses import asdict, replace

import polars as pl

from recallwatch.analysis.result import Result
from recallwatch.analysis.sample import Sample
from recallwatch.errors import InputError, listing, suggestion
from recallwatch.metrics.agreement import agreement_of
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.schema import UNKNOWN, Tallies
from recallwatch.tallies.tags import ANY_TAG, as_voted_on
from recallwatch.tallies.votes import VOTES, ballots, fold_votes

EVERY_REVIEWER = "all"


def agreement_in(sample: Sample) -> Result | None:
    if VOTES not in sample.columns:
        return None
    votes = Tallies.of(votes=[fold_votes(sample.columns[VOTES], *as_voted_on(sample.rows, sample.classes))]).votes
    return described(votes, pl.DataFrame(sample.faults))


def described(votes: pl.DataFrame, counts: pl.DataFrame) -> Result | None:
    """`agreement_of` as a result, with a `text` that says it."""
    if not (agreement := agreement_of(votes, counts)):
        return None
    found = Result(asdict(agreement))
    text = (
        f"Rows with several reviewers: {found.n_cross_checked:,}, of which {found.n_disputed:,} are disputed and "
        f"{found.n_tied:,} tied. Two reviewers agree {found.agreement:.1%} of the time"
    )
    text += "." if found.alpha is None else f", and Krippendorff's alpha is {found.alpha:.3f} (0 is chance)."
    return Result(found, text=text)


def beside_reviewers(sample: Sample, name: str) -> tuple[Sample, Sample]:
    """The model's and a reviewer's side: a row for each of their votes, with the others' majority as its label."""
    cast = ballots(sample.columns[VOTES]) if VOTES in sample.columns else pl.DataFrame()
    if cast.is_empty():
        raise InputError(
            "No row has the votes of two reviewers. Name their column with --reviewer, or in labels.reviewer."
        )
    names = cast["reviewer"].unique().sort().to_list()
    if name in names:
        cast = cast.filter(reviewer=name)
    elif name != EVERY_REVIEWER:
        raise InputError(
            f"No reviewer {name!r} shares a row with another.{suggestion(name, names)} "
            f"Name one of {listing(names)}, or {EVERY_REVIEWER}."
        )
    cast = cast.filter(pl.col("others") != UNKNOWN)
    voted = sample.take(cast["row"].to_numpy())
    if sample.classes.multilabel:
        voted = replace(voted, rows=voted.rows.any_tag(), classes=Classes(ANY_TAG, binary=True))
        voted = replace(voted, monitor=voted.monitor.model_copy(update={"costs": None}))
    model = replace(voted, rows=replace(voted.rows, label=cast["others"].to_numpy(), scores=[]))
    reviewer = replace(model, rows=replace(model.rows, decision=cast["verdict"].to_numpy()))
    return model, replace(reviewer, classes=voted.classes.all_answerable())
