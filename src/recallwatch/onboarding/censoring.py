"""Whether the model blocks what it flags, and which column marks the flagged rows that were let through."""

from dataclasses import dataclass

import polars as pl

from recallwatch.files.names import column_key
from recallwatch.labelling.blocking import looks_blocked
from recallwatch.labelling.shares import CLEAR, deviance
from recallwatch.onboarding.candidates import Candidate
from recallwatch.onboarding.chooser import Chooser
from recallwatch.onboarding.columns import Column, as_classes, says, says_yes, words
from recallwatch.onboarding.cuts import threshold_between
from recallwatch.onboarding.draft import Draft
from recallwatch.onboarding.outputs import says_decision
from recallwatch.onboarding.pairing import Pairing
from recallwatch.sql import identifier, literal
from recallwatch.tallies.classes import binary_classes
from recallwatch.tallies.schema import POSITIVE

_HOLDOUT = (
    "holdout holdback heldout hold held control exploration explore bypass bypassed passthrough through "
    "unblocked random randomly randomized randomised"
)
_HOLDING_A_ROW = {"hold", "held", "on"}
_MOST_VALUES, _MOST_COLUMNS = 4, 12
# Blocked rows show far fewer positives than those let through, even where many of them are reviewed.
_MOST_RELATIVE_RATE = 0.6
_MOST_REVIEWED = 0.5  # of blocked rows. Labels that hide their outcome and cover more are filled in, not found out


@dataclass(frozen=True)
class Holdout:
    column: str
    value: str
    n_rows: int  # of the flagged ones
    is_clear: bool  # whether its flagged rows show positives that the others hide


def named_holdouts(table: Candidate, chooser: Chooser) -> list[Column]:
    """By their name or by a value's, such as `arm` = control."""
    if named := chooser.named("holdout", list(table.columns)):
        return [table.columns[named]]
    given = {column_key(name) for name in chooser.given.values()}
    free = table.having(lambda column: _could_mark(column) and column_key(column.name) not in given)
    return list(filter(_says_holdout, free))


def _says_holdout(column: Column) -> bool:
    # Among decisions, "hold" is what is done to a flagged row.
    values = [value for value in column.classes if not (says_decision(column) and words(value) <= _HOLDING_A_ROW)]
    return any(says(name, _HOLDOUT) for name in [column.name, *values])


def possible_holdouts(table: Candidate, draft: Draft, named: list[Column]) -> list[str]:
    used = [setting.value for setting in draft.chosen() if setting.section == "predictions"]
    used.append(draft.value("labels.label"))
    others = sorted(table.having(lambda c: _could_mark(c) and c.name not in used), key=lambda c: not c.is_flag)
    return [column.name for column in [*named, *others]][:_MOST_COLUMNS]


def _could_mark(column: Column) -> bool:
    return column.is_category and column.n_distinct <= _MOST_VALUES


def undo_logged_action(draft: Draft, table: Candidate, named: list[Column]) -> None:
    """A log of what was done says "allow" for the holdout, though the model flagged it. The score then decides."""
    score, action = draft.value("predictions.score"), draft.value("predictions.decision")
    if not (score and action) or draft.value("threshold") is not None or draft.value("predictions.low_is_positive"):
        return
    for column in named:
        marks = as_classes(column.sample).fill_null("")
        for value in marks.unique().sort():
            held, others = table.sample.filter(marks == value), table.sample.filter(marks != value)
            if held[action].n_unique() == 1 and (cut := threshold_between(others[score], others[action])) is not None:
                draft.set("monitor", "threshold", cut, f"where {action} changes, outside the holdout")
                draft.set("predictions", "decision", "", f"{action} is what was done, and hides the holdout's flags")
                draft.remove("predictions.positive")
                return


def set_censoring(draft: Draft, counts: pl.DataFrame, named: list[Column], pairing: Pairing, chooser: Chooser) -> bool:
    """Whether the model was found to block. `counts` are those of a `Trial`."""
    flagged = counts.filter(decision=POSITIVE)
    if flagged.is_empty():
        return False
    found = [holdout for name in counts.columns if (holdout := _holdout_in(flagged, name))]
    by_name = [holdout for holdout in found if holdout.column in [column.name for column in named]]
    hides_outcomes = _hides_outcomes(counts)
    if "holdout" in chooser.given or hides_outcomes:
        found = by_name or [holdout for holdout in found if holdout.is_clear]
    else:
        found = [
            holdout for holdout in by_name or found if holdout.is_clear and _is_hidden_outside(counts, holdout, by_name)
        ]
    if not (found or hides_outcomes):
        return False

    draft.set("labels", "censored", "flagged", "a flagged row is blocked, so it cannot show its outcome")
    blocked = flagged
    if found:
        strengths = {holdout.column: 2.0 * holdout.is_clear for holdout in found}
        name = chooser.choose("holdout", "Which column marks the rows that were let through at random?", strengths)
        holdout = next(holdout for holdout in found if holdout.column == name)
        _set_holdout(draft, holdout, int(flagged["n"].sum()))
        blocked = flagged.filter(pl.col(f"value.{name}").ne_missing(holdout.value))
    else:
        draft.suggest("predictions", "holdout", "is_holdout", "true where a row was let through at random")
        draft.findings.append(
            "The model seems to block what it flags: flagged rows show far fewer positives than they should. "
            "No column marks a holdout, that is, rows let through at random. If there is one, name it with --holdout."
        )
    if draft.value("predictions.decision") is None and "threshold" not in chooser.given:
        draft.findings.append(
            f"No decision is logged, so check that it blocks from a score of {draft.value('threshold'):g}."
        )
    if draft.value("labels.missing") is None and _labelled_share(blocked) > _MOST_REVIEWED:
        _keep_only_positives(draft, pairing, counts, chooser)
    return True


def _labelled_share(counts: pl.DataFrame) -> float:
    return float(counts["n_labeled"].sum()) / float(counts["n"].sum())


def _hides_outcomes(counts: pl.DataFrame) -> bool:
    """Flagged rows have no labels at all where others do, or their labels are negative beyond belief."""
    sums = counts.group_by("decision", "step").agg(pl.col("n", "n_labeled", "n_positive").sum())
    flagged, others = (sums.filter(keep) for keep in (pl.col("decision") == POSITIVE, pl.col("decision") != POSITIVE))
    if not flagged["n_labeled"].sum():
        n_labelled, n_others = others.select("n_labeled", "n").sum().row(0)
        return bool(deviance(0, float(flagged["n"].sum()), n_labelled, n_others) > CLEAR)
    return looks_blocked(*(sums[name].to_numpy() for name in ("decision", "step", "n_labeled", "n_positive")))


def _is_hidden_outside(counts: pl.DataFrame, holdout: Holdout, by_name: list[Holdout]) -> bool:
    """A column with no telling name may only mark where the model is more precise."""
    return bool(by_name) or _hides_outcomes(counts.filter(pl.col(f"value.{holdout.column}").ne_missing(holdout.value)))


def _holdout_in(flagged: pl.DataFrame, name: str) -> Holdout | None:
    """The value of a column whose flagged rows show the most positives, if those are the fewer of the flagged."""
    if not name.startswith("value."):
        return None
    total, total_positive = flagged.select("n", "n_positive").sum().row(0)
    by_value = flagged.drop_nulls(name).group_by(name).agg(pl.col("n", "n_positive").sum())
    fewer = by_value.filter(pl.col("n") <= total / 2).sort(pl.col("n_positive") / pl.col("n"), name)
    if fewer.is_empty():
        return None
    value, n, n_positive = fewer.row(-1)
    others, others_positive = total - n, total_positive - n_positive
    is_far_above = others_positive / others < _MOST_RELATIVE_RATE * n_positive / n
    is_clear = is_far_above and deviance(n_positive, n, others_positive, others) > CLEAR
    return Holdout(name.removeprefix("value."), value, int(n), bool(is_clear))


def _set_holdout(draft: Draft, holdout: Holdout, n_flagged: int) -> None:
    draft.set("predictions", "holdout", holdout.column, "marks the rows that were let through at random")
    marked = holdout.column
    if not says_yes(holdout.value):
        draft.set("predictions", "holdout_value", holdout.value, "the value that marks them")
        marked = f"{holdout.column} = {holdout.value}"
    if segments := [name for name in draft.value("segments") or () if name != holdout.column]:
        if segments != draft.value("segments"):
            draft.set("monitor", "segments", segments, "each is sliced on its own")
    else:
        draft.remove("segments")
    draft.findings.append(
        f"The model seems to block what it flags. The {holdout.n_rows / n_flagged:.1%} of flagged rows marked by "
        f"{marked} were let through, and their outcomes will stand for the blocked ones. Check that they are chosen "
        "at random."
    )


def _keep_only_positives(draft: Draft, pairing: Pairing, counts: pl.DataFrame, chooser: Chooser) -> None:
    """For labels that call a blocked row negative, though nothing could have come of it."""
    values, label = pairing.table.class_values(pairing.label), identifier(pairing.label)
    classes = binary_classes(values, pairing.label, draft.value("labels.positive"), draft.value("labels.negative"))
    positives = ", ".join(literal(value) for value in sorted(values) if classes.code(value) == POSITIVE)
    kept = f"CASE WHEN {label}::VARCHAR IN ({positives}) THEN {label} END AS {label}"
    query = f"SELECT * REPLACE ({kept}) FROM {pairing.table.name_in_queries}"
    if pairing.table.workspace.connection_env:  # REPLACE is DuckDB's own
        others = (identifier(name) for name in pairing.table.source.columns if name != pairing.label)
        query = f"SELECT {', '.join([*others, kept])} FROM {pairing.table.name_in_queries}"
    draft.set_query("labels", query, "only the positives, since a blocked row is called negative whatever it was")
    if draft.value("predictions.id") is None:
        draft.set_query("predictions", query, "with no id, labels must be in the same rows")
    draft.set("labels", "missing", "negative", "a row that was let through and has no label in time is a negative")
    is_unknown = draft.value("labels.time") is None and "wait-days" not in chooser.given
    if is_unknown and _labelled_share(counts) < 1:
        question = "Blocked rows cannot turn out positive. After how many days has any other row shown whether it is?"
        draft.wait_days = int(chooser.number("wait-days", question))
    draft.set("labels", "wait_days", draft.wait_days, "by when a positive has shown itself")
