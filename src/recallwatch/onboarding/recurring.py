"""Where an id is scored again and again: whether an event labels its latest prediction, or each of the last days'."""

import re

from recallwatch.errors import InputError
from recallwatch.onboarding.candidates import Candidate
from recallwatch.onboarding.chooser import Chooser
from recallwatch.onboarding.draft import Draft
from recallwatch.onboarding.pairing import Pairing, same_id
from recallwatch.sql import identifier

# As in churn_28d, p_default_next_90_days and churn_4w.
_HORIZON = re.compile(r"(?<![a-z\d])(?:(?:in|next|within)[ _]?)?(\d{1,3})[ _]?(d|days?|w|wk|weeks?)(?![a-z])")
# An event that follows its prediction this closely, as a share of the time between predictions, answers that one.
_PROMPT = 0.1
_QUESTION = (
    "Each id is scored again and again. Does an event label only the id's latest prediction (preceding), or each of "
    "those in the days before it, as for 'will it happen in the next 28 days' (within)?"
)


def set_match(
    draft: Draft, table: Candidate, pairing: Pairing, time: str, label_time: str | None, chooser: Chooser
) -> int | None:
    """Returns the days that a prediction looks ahead, if the match is `within`."""
    match = chooser.named("match", ["preceding", "within"])
    if not (match or draft.value("labels.match")):
        return None
    if not (pairing.ids and label_time):
        if match:
            raise InputError(f"--match {match} needs labels with their own ids and times. Name --label-time.")
        return None
    named = _named_horizon(
        [table.name, str(draft.value("predictions.score")), str(draft.value("predictions.decision"))]
    )
    if match is None:
        are_events = draft.value("labels.missing") == "negative"
        if not are_events or (not named and _events_are_prompt(table, pairing, time, label_time)):
            return None
        match = "within" if named else chooser.choose("match", _QUESTION, {"preceding": 0, "within": 0})
    if match == "preceding":
        draft.set("labels", "match", match, "a label goes to its id's latest prediction")
        return None
    question = "How many days does a prediction look ahead?"
    days = int(named if named and "wait-days" not in chooser.given else chooser.number("wait-days", question))
    draft.set("labels", "match", match, f"an event labels each of its id's predictions in the {days} days before it")
    return days


def _named_horizon(names: list[str]) -> int | None:
    found = next(filter(None, (_HORIZON.search(name.lower()) for name in names)), None)
    return found and int(found[1]) * (7 if found[2].startswith("w") else 1)


def _events_are_prompt(table: Candidate, pairing: Pairing, time: str, label_time: str) -> bool:
    """As a click is after what it was shown. An event that falls anywhere between two predictions is not."""
    assert pairing.ids
    labels, (ours, theirs) = pairing.table, pairing.ids
    moment = f"{labels.time(label_time)}::TIMESTAMP"
    known = f"if({moment} = {moment}::DATE, {moment} + INTERVAL 23 HOUR, {moment})"  # a date may mean any time of it
    (is_prompt,) = table.workspace.row(
        f"""SELECT median(epoch(known - latest[1]) / epoch(latest[1] - latest[2])) < {_PROMPT} FROM (
                SELECT max(DISTINCT p."(made)", 2) AS latest, l."(known)" AS known
                FROM (SELECT *, {table.time(time)}::TIMESTAMP AS "(made)" FROM {table.relation}
                      WHERE {table.some_ids([ours])}) p
                JOIN (SELECT *, {known} AS "(known)" FROM {labels.relation}) l
                    ON {same_id(table.columns[ours], labels.columns[theirs])} AND p."(made)" <= l."(known)"
                GROUP BY l.{identifier(theirs)}, l."(known)")"""
    )
    return is_prompt is not False
