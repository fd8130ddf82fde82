"""What the decision tools say of the rows that the model did not answer, and of classes that it cannot."""

from recallwatch.analysis.result import Result
from recallwatch.errors import listing
from recallwatch.tallies.classes import Classes

OF_ABSTAINING = ("coverage", "accuracy_answered")  # metrics that add nothing where every row is answered


def unanswered(n_abstained: int, classes: Classes) -> Result:
    """`n_abstained` and `new_classes`, with their `notes`."""
    notes = []
    if n_abstained:
        counted_as = "not flagged" if classes.binary or classes.multilabel else "errors"
        notes.append(f"Abstentions (rows with no answer), counted as {counted_as}: {n_abstained:,}.")
    if classes.new:
        notes.append(
            f"True classes that the model cannot answer, with recall 0: {listing(classes.new)}. "
            "If one is no class, list it in labels.ignore, or in --ignore for a file."
        )
    if classes.other_tags:
        notes.append(f"Tags in the labels that the model does not have, left out: {listing(classes.other_tags)}.")
    return Result(n_abstained=n_abstained, new_classes=list(classes.new), notes=notes)
