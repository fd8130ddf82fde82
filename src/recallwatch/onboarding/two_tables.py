"""Reviews of blocked rows, as a second table of labels beside the list of positives."""

from dataclasses import replace

from recallwatch.errors import InputError
from recallwatch.onboarding.candidates import Candidate
from recallwatch.onboarding.chooser import Chooser
from recallwatch.onboarding.dating import choose_label_time
from recallwatch.onboarding.draft import Draft
from recallwatch.onboarding.lineup import Lineup
from recallwatch.onboarding.outputs import Output
from recallwatch.onboarding.pairing import Pairing
from recallwatch.sql import identifier, literal
from recallwatch.tallies.classes import binary_classes
from recallwatch.tallies.schema import NEGATIVE, POSITIVE


def with_reviews(draft: Draft, table: Candidate, output: Output, listed: Pairing, reviews: Pairing) -> Draft:
    """The draft with a query for the labels of both tables. Raises `InputError` if their columns are unclear."""
    assert listed.ids and reviews.ids
    if listed.ids[0] != reviews.ids[0] or not isinstance(draft.value("labels.id"), str):
        raise InputError("They name predictions by different ids.")
    alone = Draft(draft.folder)
    Lineup(alone, table, output, reviews, Chooser({"threshold": "0"})).settle()
    values = reviews.table.class_values(reviews.label)
    classes = binary_classes(values, reviews.label, alone.value("labels.positive"), alone.value("labels.negative"))
    verdicts = " ".join(
        f"WHEN {literal(value)} THEN {int(code == POSITIVE)}"
        for value in sorted(values)
        if (code := classes.code(value)) in (NEGATIVE, POSITIVE)
    )
    times = [draft.value("labels.time"), choose_label_time(reviews, [reviews.ids[1]], Chooser())]
    if times[0] and not times[1]:
        raise InputError(f"{reviews.table.name} does not say when each review was made.")

    def select(pairing: Pairing, label: str, time: str | None) -> str:
        assert pairing.ids
        known = f", {identifier(time)} AS labeled_at" if time and times[0] else ""
        return (
            f"SELECT {identifier(pairing.ids[1])} AS id, {label} AS label{known} FROM {pairing.table.name_in_queries}"
        )

    verdict = f"CASE {identifier(reviews.label)}::VARCHAR {verdicts} END"
    query = f"{select(listed, '1', times[0])}\nUNION ALL\n{select(reviews, verdict, times[1])}"
    both = replace(draft, settings=list(draft.settings), findings=list(draft.findings))
    both.remove("labels.positive", "labels.negative", "labels.reviewer", "labels.ignore")
    both.set_query("labels", query, f"the positives in {listed.table.name}, and the verdicts in {reviews.table.name}")
    both.set("labels", "id", "id")
    both.set("labels", "label", "label", "1 for a positive")
    if times[0]:
        both.set("labels", "time", "labeled_at", "when the label became known")
    if reviews.table.file is None:
        both.set_database(table.workspace)
    both.findings.append(
        f"{reviews.table.name} holds reviews of flagged rows alone, which cannot show a miss. The labels are "
        f"{listed.table.name} and those reviews together."
    )
    return both
