"""Telling a multi-label model's columns from a multiclass one's, so that they are never scored as such."""

import re
from collections.abc import Mapping, Sequence

from recallwatch.errors import InputError
from recallwatch.sources.tables import Table
from recallwatch.sources.tag_columns import mark_sql
from recallwatch.sql import identifier, statement
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.rows import SUM_TOLERANCE

# Fewer rows than this with several true classes, or none, are a multiclass model's bad labels.
STRAY_SHARE = 0.01
_SEPARATORS = re.compile(r"""[\[\]{}()"',;|]+""")
_LIST_OPENINGS = ("[]", '["', "['")


class SeveralTags(InputError):
    """The columns are a multi-label model's, and the settings do not say so."""

    def __init__(self, evidence: str) -> None:
        super().__init__(
            f'{evidence}, so this model gives a row any number of tags. Set task = "multilabel". '
            'If a row can have only one true class, set task = "classification", and those are bad labels.'
        )


def refuse_several_outcomes(
    labels: Table, outcomes: Sequence[str], predictions: Table, probabilities: Sequence[str]
) -> None:
    """`outcomes` and `probabilities` are SQL for each class's column of the two tables."""
    marks = ", ".join(map(mark_sql, outcomes))
    n_some, n_several, n_none = labels.workspace.row(statement("true_outcomes", marks=marks, relation=labels.relation))
    if max(n_several, n_none) <= STRAY_SHARE * n_some:
        return
    adds_up = None
    if probabilities:
        total = " + ".join(probabilities)
        query = statement("scores_add_up", total=total, tolerance=SUM_TOLERANCE, relation=predictions.relation)
        (adds_up,) = labels.workspace.row(query)
    if n_several > STRAY_SHARE * n_some and not adds_up:
        raise SeveralTags(f"{n_several:,} rows have several true outcomes")
    # Rows with no true outcome may only be waiting for theirs, so it takes the scores to tell.
    if adds_up is False:
        raise SeveralTags(f"{n_none:,} rows have no true outcome, and the scores do not add up to 1")


def refuse_lists(labels: Table, column: str) -> None:
    (n_others,) = labels.workspace.row(f"SELECT count(*) FROM {labels.relation} WHERE len({identifier(column)}) <> 1")
    if n_others:
        raise SeveralTags(f"Column {column!r} holds lists")


def refuse_several_names(classes: Classes, labels: Mapping[str, int], column: str) -> None:
    """For text such as "hate|spam", which would otherwise be a class of its own."""

    def is_a_list(value: str) -> bool:
        parts = [part for part in _SEPARATORS.split(value) if part.strip()]
        if classes.code(value) >= 0 or len(parts) == 1:
            return False
        return value.startswith(_LIST_OPENINGS) or (bool(parts) and all(classes.code(part) >= 0 for part in parts))

    lists = {value: n for value, n in labels.items() if is_a_list(value)}
    if sum(lists.values()) > STRAY_SHARE * sum(labels.values()):
        raise SeveralTags(f"Column {column!r} holds lists such as {max(lists, key=len)!r}")


def single_names(labels: Mapping[str, int]) -> Classes:
    """What the classes may be where none are declared."""
    return Classes(tuple(value for value in labels if not _SEPARATORS.search(value)), binary=False)
