"""A column that says how many rows each label stands for, as `sample` writes it."""

from recallwatch.onboarding.candidates import Candidate
from recallwatch.onboarding.chooser import Chooser
from recallwatch.onboarding.columns import Column, as_classes, share
from recallwatch.onboarding.draft import Draft
from recallwatch.onboarding.pairing import Pairing

_WEIGHT = "weight wt wgt ipw sampleweight"
_OF_SAMPLING = "sample sampling label labeling labelling audit review survey design inverse ipw sampleweight"
_MOST_MISMATCH = 1.5  # between the weights' sum and the number of predictions, for a column named only "weight"


def set_label_weight(draft: Draft, table: Candidate, pairing: Pairing, chooser: Chooser) -> None:
    sides = list(dict.fromkeys([pairing.table, table]))
    name = chooser.named("label-weight", [name for side in sides for name in side.columns])
    # Where every row has a label, none stands for another: a weight is then the row's own.
    if name is None and share(as_classes(pairing.labels).is_not_null()) < 1:
        found = [c.name for side in sides for c in side.having(_is_weight) if _is_of_labels(c, side, table, pairing)]
        if found:
            question = "Which column says how many rows each label stands for?"
            name = chooser.choose("label-weight", question, dict.fromkeys(found, 0))
    if name is not None:
        draft.set("labels", "weight", name, "one over the chance that the row was picked for labelling")
        draft.findings.append(
            f"The labels are a sample with known weights: each stands for as many rows as {name} says."
        )


def _is_weight(column: Column) -> bool:
    return column.says(_WEIGHT) and column.within(1, float("inf")) and not column.within(1, 1)


def _is_of_labels(column: Column, side: Candidate, table: Candidate, pairing: Pairing) -> bool:
    if column.says(_OF_SAMPLING):
        return True
    if side is not pairing.table or column.numbers is None:
        return False
    n_stood_for = float(column.numbers.sum()) * side.n_rows / len(column.sample)
    return 1 / _MOST_MISMATCH < n_stood_for / table.n_rows < _MOST_MISMATCH
