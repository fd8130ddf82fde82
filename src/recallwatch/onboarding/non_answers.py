"""The decisions that are no answer, and the labels that are no class."""

from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches

import polars as pl

from recallwatch.errors import listing
from recallwatch.onboarding.columns import Column, as_classes, says, share, words
from recallwatch.onboarding.draft import Draft
from recallwatch.signals.new_classes import LEAST_LABELS
from recallwatch.tallies.classes import (
    FREE_TEXT,
    PLACEHOLDERS,
    Classes,
    is_free_text,
    is_sentence,
    new_classes,
    spelling,
    spelling_counts,
    without,
    written_names,
)

_ABSTAINING = (
    "abstain abstained abstention handoff handover hand escalate escalated escalation defer deferred refusal "
    "uncertain undecided idk review manual human fallback skip error timeout"
)
_FILLING = "needs need to for off over send route required agent"
_NO_ANSWER = {"no answer", "no_answer", "none", "refuse", "refused", *PLACEHOLDERS}
_MOST_LISTED = 20
_COMMON_LABELS = 100  # a model that could answer a class with so many would have done so
_LIKENESS_OF_A_TYPO = 0.85


def abstentions(decisions: Collection[str], classes: Collection[str]) -> set[str]:
    """Of these spellings, those that read as no answer and are no true class.

    Two answers must be left: of "approve" and "review" alone, the second is how the model flags a row.
    """
    found = {word for word in set(decisions) - set(classes) if _says_no_answer(word) or is_sentence(word, classes)}
    return found if len(decisions) - len(found) >= 2 else set()


def _says_no_answer(word: str) -> bool:
    """As "needs_review" does, and the class "product_review" does not."""
    return word in _NO_ANSWER or (says(word, _ABSTAINING) and words(word) <= words(f"{_ABSTAINING} {_FILLING}"))


def only_answers(column: Column, classes: Collection[str]) -> Column:
    """A column of decisions, with NULL for its abstentions."""
    if not (found := abstentions(column.classes, classes)):
        return column
    abstains = as_classes(column.sample).is_in(list(found))
    return Column(column.name, pl.select(pl.when(~abstains).then(column.sample)).to_series().alias(column.name))


def set_abstain(
    draft: Draft, column: Column, counts: Mapping[str, int], classes: Collection[str], *, scores_decide: bool
) -> list[str]:
    """Returns every value that abstains. `counts` is of the whole column."""
    written = written_names(counts)
    found = abstentions(written, classes)
    if len(classes) > 2 and is_free_text(classes, counts) and len(set(written) & set(classes)) > 1:
        found = set(written) - set(classes)
    values = [name for word, name in written.items() if word in found]
    if values:
        # A sentence that was said once will not be said again, and needs no setting to be an abstention.
        recurring = (value for value in values if counts.get(value) != 1 or not is_sentence(value, classes))
        if listed := [value for value in recurring if value != FREE_TEXT][:_MOST_LISTED]:
            draft.set("predictions", "abstain", listed, "decisions that are no answer")
        shown = listing(values, 2 if len(values) > _MOST_LISTED else 4)
        part = 1 - sum(without(counts, values).values()) / sum(counts.values())
        draft.findings.append(
            f"Abstentions: {part:.1%} of the decisions are {shown}, taken to be no answer. "
            "They count as misses, and `coverage` is the share that is answered."
        )
    if not scores_decide and (part := share(as_classes(column.sample).is_null())):
        draft.findings.append(f"Abstentions: {part:.1%} of the rows have no decision. They count as misses.")
    return values


def answerable(names: Sequence[str], labels: Mapping[str, int], decisions: Mapping[str, int]) -> list[str]:
    """The classes, less those that were never decided and are either common or a near miss of one that was.

    Any other may only be too rare to have been decided yet, and leaving it out would make that decision an abstention.
    """
    n_labels, decided = spelling_counts(labels), list(spelling_counts(decisions))

    def is_beyond_the_model(word: str) -> bool:
        is_typo = n_labels[word] < LEAST_LABELS and get_close_matches(word, decided, cutoff=_LIKENESS_OF_A_TYPO)
        return word not in decided and bool(n_labels[word] >= _COMMON_LABELS or is_typo)

    kept = [name for name in names if not is_beyond_the_model(spelling(name))]
    return kept if len(kept) > 2 else list(names)


def set_ignore(draft: Draft, counts: Mapping[str, int], real: Collection[str]) -> None:
    """`counts` is of all the labels, and `real` has the spellings that read as classes. The classes are settled."""
    chosen = {setting.path: setting.value for setting in draft.chosen()}
    declared: Sequence[str] = list(chosen.get("predictions.scores") or chosen.get("classes") or ())
    if not declared and len(real) < 2:  # then what looks like a placeholder, such as -1, may be the other class
        return
    sides = [chosen[key] for key in ("labels.positive", "labels.negative") if key in chosen]
    classes = Classes((*declared, *sides), binary=False)
    written = written_names(counts)
    undeclared = {word: written[word] for word in new_classes(classes, counts, ignore=())}
    if seen := [name for word, name in undeclared.items() if word not in real]:
        # The setting takes the default's place, and a placeholder that has not come yet must not become a class.
        usual = [word for word in PLACEHOLDERS if declared and word not in written and classes.code(word) < 0]
        draft.set("labels", "ignore", [*seen, *usual], "labels that are no class")
        part = 1 - sum(without(counts, seen).values()) / sum(counts.values())
        draft.findings.append(
            f"Placeholders: {part:.1%} of the labels are {listing(seen, 4)}, taken to say that the outcome is not "
            "known. Those rows count as unlabelled."
        )
    if declared and (new := [name for word, name in undeclared.items() if word in real]):
        draft.findings.append(
            f"New classes: the model never answers the labels {listing(new, 4)}, so each has recall 0. "
            "If it learns one, declare that class. If one is no class, add it to labels.ignore."
        )
