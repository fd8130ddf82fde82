"""Whether a prediction's several labels are the verdicts of several reviewers."""

from collections.abc import Sequence

from recallwatch.onboarding.candidates import Candidate
from recallwatch.onboarding.chooser import Chooser
from recallwatch.onboarding.columns import Column
from recallwatch.onboarding.draft import Draft
from recallwatch.onboarding.pairing import Pairing
from recallwatch.sql import identifier

_REVIEWER = (
    "reviewer annotator rater labeler labeller judge grader moderator assessor coder worker voter expert analyst"
)
_MAYBE_REVIEWER = "by who user agent author operator person"
# With two values, a column such as `labeled_by` is as likely to tell a rule's first guess from a person's correction.
_LEAST_PEOPLE = 3
# Independent reviewers often agree. A second label that all but always differs from the first is a correction.
_CORRECTING_SHARE = 0.9


def set_reviewer(draft: Draft, pairing: Pairing, ids: Sequence[str], chooser: Chooser) -> str | None:
    """`ids` are the labels' id columns."""
    table = pairing.table
    named = chooser.named("reviewer", list(table.columns))
    names = (
        [named] if named else [c.name for c in table.having(_could_name_people) if c.name not in (*ids, pairing.label)]
    )
    if not ids or pairing.label not in {*table.columns, *table.source.columns}:
        if named:
            draft.set("labels", "reviewer", named)
        elif names and not ids:
            draft.findings.append(f"If {names[0]} names several reviewers of one prediction, name its id with --id.")
        return named
    counts = {name: _overlap(table, ids, pairing.label, name) for name in names}
    name = max(counts, key=lambda name: counts[name][1], default=None)
    if name is None or not (named or counts[name][1]):
        return None
    n_ids, n_shared, n_disputed, n_all_differ = counts[name]
    if not named and n_all_differ > _CORRECTING_SHARE * n_shared:
        draft.suggest("labels", "reviewer", name, "if the majority should count, and not the latest label")
        draft.findings.append(f"A second label by another {name} nearly always differs, so it counts as a correction.")
        return None
    draft.set("labels", "reviewer", name, "each one's latest verdict counts, and the majority wins")
    if n_shared:
        draft.findings.append(
            f"Reviewers: {n_shared / n_ids:.1%} of the labelled predictions have verdicts from more than one {name}, "
            f"and on {n_disputed / n_shared:.1%} of those they differ. The majority counts, and a tie is no label."
        )
    return name


def _could_name_people(column: Column) -> bool:
    if column.is_time or column.is_fractional or column.n_distinct < 2 or column.says("note comment"):
        return False
    return column.says(_REVIEWER) or (column.says(_MAYBE_REVIEWER) and column.n_distinct >= _LEAST_PEOPLE)


def _overlap(table: Candidate, ids: Sequence[str], label: str, reviewer: str) -> tuple[int, ...]:
    """Of a sample of ids: how many there are, have several reviewers, have labels that differ, and no two alike."""
    people, verdicts = (f"count(DISTINCT {identifier(column)})" for column in (reviewer, label))
    return table.workspace.row(
        f"""SELECT count(*), count(*) FILTER (people > 1), count(*) FILTER (people > 1 AND verdicts > 1),
                   count(*) FILTER (people > 1 AND verdicts >= people)
            FROM (SELECT {people} AS people, {verdicts} AS verdicts
                  FROM {table.relation} WHERE {table.some_ids(ids)} GROUP BY {", ".join(map(identifier, ids))})"""
    )
