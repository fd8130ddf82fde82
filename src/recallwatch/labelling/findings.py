"""What label weights mean, in sentences for `status`, the report and the decision tools."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl

from recallwatch.config import Monitor
from recallwatch.errors import InputError, listing
from recallwatch.tallies.label_weights import UNSEEN, Seen
from recallwatch.tallies.schema import NEGATIVE, POSITIVE, UNKNOWN
from recallwatch.tallies.strata import NO_STEP, lowest_score
from recallwatch.tallies.tags import tags_flagged_by

_MOST_NAMED = 3

LOOKS_BLOCKED = (
    "Flagged rows turn out positive far less often than rows that only just escaped a flag, as if a flag blocked the "
    'outcome. So recall and precision cannot be known. If flagged rows are blocked, set labels.censored = "flagged", '
    "and predictions.holdout to the column that marks those let through at random."
)


@dataclass(frozen=True)
class Findings:
    correction: str | None = None  # what is done about labels that are no fair sample
    gap: str | None = None  # what the labels cannot tell, why, and what to label

    @property
    def sentences(self) -> list[str]:
        return [sentence for sentence in (self.correction, self.gap) if sentence]

    def refuse_gap(self, purpose: str) -> None:
        if self.gap:
            raise InputError(f"{purpose} needs labels that these rows lack. {self.gap}")


def findings_of(strata: pl.DataFrame, monitor: Monitor, class_names: Sequence[str], since: date = date.min) -> Findings:
    """For these LABEL_WEIGHTS. Days before `since` only steady the shares. `class_names` are a multiclass model's."""
    strata = strata.filter(pl.col("seen") != Seen.ON_OTHER_DAYS.value).sort("day", "decision", "from_step")
    current = strata.filter(pl.col("day") >= since)
    if current.is_empty():
        return Findings()
    current = current.with_columns(to_step=pl.col("from_step").shift(-1).over("day", "class", "decision"))
    unseen = current.filter(pl.col("seen").is_in(UNSEEN)).filter(pl.col("day") == pl.col("day").max())
    correction = None if monitor.labels.weight else _correction(strata, class_names)
    if unseen.is_empty():
        return Findings(correction)
    is_blocked = Seen.LOOKS_BLOCKED.value in unseen["seen"]
    gap = LOOKS_BLOCKED if is_blocked else _gap(unseen, monitor, class_names)
    if (last := unseen["day"][0]) < current["day"][-1]:
        gap += f" This was last so on {last}, and the days after it can be measured."
    return Findings(None if is_blocked else correction, gap)


def _correction(strata: pl.DataFrame, class_names: Sequence[str]) -> str:
    if class_names:
        covered = f"{_shares(strata)} of rows, depending on the decision and its score"
    else:
        sides = {"flagged rows": strata.filter(decision=POSITIVE), "the rest": strata.filter(decision=NEGATIVE)}
        covered = " and ".join(f"{_shares(rows)} of {name}" for name, rows in sides.items() if len(rows))
    sentence = f"Labels are no fair sample: they cover {covered}. Each label stands for the rows like it."
    if Seen.BY_HOLDOUT.value in strata["seen"]:
        sentence += " Reviews of blocked rows are left out, since they are unlike the holdout's outcomes."
    return sentence


def _shares(strata: pl.DataFrame) -> str:
    """The least and the most that are labelled of any stratum, on a typical day."""
    share = pl.when(pl.col("weight") > 0).then(1 / pl.col("weight")).otherwise(0)
    ends = strata.group_by("day").agg(least=share.min(), most=share.max()).select(pl.exclude("day").median())
    least, most = (f"{float(f'{100 * end:.2g}'):g}%" for end in ends.row(0))
    return least if least == most else f"{least} to {most}"


def _gap(unseen: pl.DataFrame, monitor: Monitor, class_names: Sequence[str]) -> str:
    places = [
        (f"the tag {tag!r} for " if tag else "") + _rows(decision, from_step, to_step, monitor, class_names)
        for tag, decision, from_step, to_step in unseen.select("class", "decision", "from_step", "to_step").rows()
    ]
    which = " or ".join(places[:_MOST_NAMED]) + (", among others" if places[_MOST_NAMED:] else "")
    is_multiclass = bool(class_names) and monitor.kind != "multilabel"
    hides_flags = is_multiclass or (unseen["decision"] >= POSITIVE).any()
    unknown = "recall and precision" if hides_flags else "recall"
    if monitor.is_censored and hides_flags:
        cure = (
            "Let a random share of flagged rows through and name their column as predictions.holdout, or review a "
            "random sample of the blocked rows."
        )
    else:
        cure = "Label a random sample of those rows: `recallwatch sample` picks one."
    return f"No label shows the outcome of {which}, so {unknown} cannot be known. {cure}"


def _rows(decision: int, from_step: int, to_step: int | None, monitor: Monitor, class_names: Sequence[str]) -> str:
    if decision == UNKNOWN:
        rows = "unanswered rows"
    elif monitor.kind == "multilabel":
        rows = f"rows flagged as {listing(tags_flagged_by(decision, class_names))}" if decision else "unflagged rows"
    elif class_names:
        name = repr(class_names[decision]) if decision < len(class_names) else "a class that is not declared"
        rows = f"rows predicted as {name}"
    else:
        rows = "flagged rows" if decision == POSITIVE else "unflagged rows"
    # Several classes' logits are turned into probabilities.
    are_softmaxed = class_names and monitor.has_probabilities and monitor.kind != "multilabel"
    score_type = "probability" if are_softmaxed else monitor.predictions.score_type
    ends = {"from": None if from_step == NO_STEP else from_step, "under": to_step}
    limits = [f"{word} {lowest_score(step, score_type):.2g}" for word, step in ends.items() if step is not None]
    return f"{rows} with a score {' and '.join(limits)}" if limits else rows
