"""When predictions were made, when their labels came, and how long that takes."""

import math
from collections.abc import Collection

import polars as pl

from recallwatch.config.sources import MAX_LABEL_AGE
from recallwatch.files.folders import PATH_DATE
from recallwatch.onboarding.candidates import Candidate
from recallwatch.onboarding.chooser import Chooser
from recallwatch.onboarding.columns import Column
from recallwatch.onboarding.draft import Draft
from recallwatch.onboarding.pairing import Pairing, same_id
from recallwatch.onboarding.recurring import set_match
from recallwatch.sources.id_sample import SAMPLED_ROWS
from recallwatch.sql import identifier

_LATER = (
    "label labeled labelled outcome resolved resolution confirmed reviewed closed settled annotated observed verified"
)
_BOOKKEEPING = "loaded inserted ingested updated modified synced etl partition"
_NOT_EVENTS = "birth dob signup registered joined expiry expires due trained"
PREDICTED = "predicted prediction scored score scoring inference inferred forecast served"
_HAPPENED = "event created timestamp ts time at date datetime day logged request"


def choose_time(table: Candidate, chooser: Chooser) -> str | None:
    if named := chooser.named("time", list(table.columns)):
        return named
    strengths = {
        column.name: _time_strength(column, PREDICTED) - 4 * column.says(_LATER)
        for column in table.having(lambda column: column.is_time and 2 * len(column.filled) > len(column.sample))
    }
    question = f"Which column of {table.name} says when the prediction was made?"
    return chooser.choose("time", question, strengths) if strengths else None


def choose_label_time(pairing: Pairing, taken: Collection[str], chooser: Chooser) -> str | None:
    table = pairing.table
    if named := chooser.named("label-time", list(table.columns)):
        return named
    columns = table.having(lambda column: column.is_time and column.name not in taken and not column.says(_NOT_EVENTS))
    if pairing.ids is None:
        columns = [column for column in columns if column.says(_LATER)]
    strengths = {column.name: _time_strength(column, _LATER) for column in columns if not column.says(PREDICTED)}
    question = f"Which column of {table.name} says when the label became known?"
    return chooser.choose("label-time", question, strengths) if strengths else None


def _time_strength(column: Column, vocabulary: str) -> float:
    # Of a timestamp and the day cut from it, the timestamp says more.
    has_clock = isinstance(column.sample.dtype, pl.Datetime)
    has_clock |= column.numbers is None and ":" in str(column.filled.first())
    doubts = 3 * column.says(_BOOKKEEPING) + 5 * column.says(_NOT_EVENTS)
    return max(4 * column.says(vocabulary), column.says(_HAPPENED)) + 1.25 * has_clock - doubts


def day_span(table: Candidate, time: str) -> str:
    moment = table.time(time)
    first, last = table.workspace.row(
        f"SELECT min({moment})::DATE::VARCHAR, max({moment})::DATE::VARCHAR FROM {table.relation}"
    )
    return f"{first} to {last}"


def set_label_time(
    draft: Draft, table: Candidate, pairing: Pairing, ids: list[tuple[str, str]], time: str, chooser: Chooser
) -> None:
    taken = [PATH_DATE, *(theirs for _, theirs in ids)] + ([] if pairing.ids else [time])
    label_time = choose_label_time(pairing, taken, chooser)
    if label_time:
        draft.set("labels", "time", label_time, "when the label became known")
    if horizon := set_match(draft, table, pairing, time, label_time, chooser):
        # An event's delay after the latest prediction says nothing here.
        draft.wait_days = horizon
        draft.set("labels", "wait_days", horizon, "the days that a prediction looks ahead")
        return
    delay = _label_delay(table, pairing, ids, time, label_time) if label_time else None
    if delay:
        half = f"{delay[0] * 24:.0f} hours" if delay[0] < 2 else f"{delay[0]:.0f} days"
        nearly_all = f"by day {delay[1]}" if delay[1] else "on the same day"
        finding = f"half of the labels come within {half}, and 99% {nearly_all}"
        draft.findings.append(f"Label delay: {finding}.")
    else:
        finding = "labels have no time, so their delay is unknown"
        draft.findings.append("Labels have no time column, so they count as known on their prediction's day.")
    draft.wait_days = int(chooser.given.get("wait-days", delay[1] if delay else 0))
    if draft.value("labels.missing"):
        question = "Only positives are listed. After how many days does no label mean a negative?"
        days = chooser.number("wait-days", question) if not delay or "wait-days" in chooser.given else max(delay[1], 1)
        draft.wait_days = int(days)
        draft.set("labels", "wait_days", draft.wait_days, finding)
    elif "wait-days" in chooser.given:
        draft.set("labels", "wait_days", draft.wait_days, finding)
    else:
        draft.suggest("labels", "wait_days", delay[1] if delay else 7, f"learned unless set; {finding}")


def _label_delay(
    table: Candidate, pairing: Pairing, ids: list[tuple[str, str]], time: str, label_time: str
) -> tuple[float, int] | None:
    """The days by which half of the labels have come, and the whole days by which 99% have."""
    labels = pairing.table
    made, known = table.time(time), labels.time(label_time)
    if pairing.ids is None:
        pairs = f"SELECT {made} AS made, {known} AS known FROM {table.relation}"
    else:
        ours, theirs = ([pair[side] for pair in ids] for side in (0, 1))
        matches = " AND ".join(same_id(table.columns[left], labels.columns[right]) for left, right in ids)
        # Where ids recur, a label answers the last prediction before it.
        pairs = f"""SELECT max(p."(made)") FILTER (p."(made)"::DATE <= l."(known)"::DATE) AS made, l."(known)" AS known
                    FROM (SELECT *, {made} AS "(made)" FROM {table.relation} WHERE {table.some_ids(ours)}) p
                    JOIN (SELECT *, {known} AS "(known)" FROM {labels.relation}) l ON {matches}
                    GROUP BY l."(known)", {", ".join(f"l.{identifier(name)}" for name in theirs)}"""
    median, most = table.workspace.row(
        f"""SELECT median(greatest(epoch(known::TIMESTAMP) - epoch(made::TIMESTAMP), 0)) / 86400,
                   quantile_disc(known::DATE - made::DATE, 0.99)
            FROM (FROM ({pairs}) USING SAMPLE {SAMPLED_ROWS} ROWS (reservoir, 1))
            WHERE isfinite(known) AND isfinite(made) AND known::DATE >= made::DATE"""
    )
    return None if median is None else (median, min(math.ceil(most), MAX_LABEL_AGE))
