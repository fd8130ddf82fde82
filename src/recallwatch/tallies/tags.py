"""A multi-label model's rows. Each tag is resolved as a binary model of its own would be.

A joined row has its labels in LABEL_TAGS and its logged decisions in DECISION_TAGS, as text with one mark for each tag.
Its `label` and `decision` say only whether any tag applies.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl

from recallwatch.arrays import Integers, Mask
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.outputs import Decider, Outputs
from recallwatch.tallies.repeats import resolve_repeats, revisions_of
from recallwatch.tallies.rows import Revisions, Rows, Tag
from recallwatch.tallies.schema import ABSTAINED, BAD, NEGATIVE, POSITIVE, UNKNOWN
from recallwatch.tallies.votes import REVIEWER

LABEL_TAGS, DECISION_TAGS = "label_tags", "decision_tags"
# In a table with a row for each tag that applies, a row says no to the other tags only if it is the id's first.
UNMENTIONED = -4
MARKS = {POSITIVE: "1", NEGATIVE: "0", UNMENTIONED: "-", UNKNOWN: "?", BAD: "x", ABSTAINED: "a"}
ANY_TAG = ("(no tag)", "(any tag)")  # the two classes of the row as a whole, in the `confusion` and `votes` tallies
_FLAG_BITS = 14  # of a row's decision, which has 16. Further tags share them

_CODE_OF_MARK = np.zeros(128, np.int8)
_CODE_OF_MARK[[ord(mark) for mark in MARKS.values()]] = list(MARKS)


def codes_by_tag(marks: pl.Series, n_tags: int) -> Integers:
    """[tag, row], from a column of marks."""
    text = marks.cast(pl.String).fill_null(MARKS[UNKNOWN] * n_tags).str.join("").item()
    return np.ascontiguousarray(_CODE_OF_MARK[np.frombuffer(text.encode(), np.uint8)].reshape(-1, n_tags).T)


def flagged_tags(decisions: Sequence[Integers]) -> Integers:
    """A row's decision: a bit for each tag that it flags, or UNKNOWN if it answers for none.

    Which rows get a label may depend on which tags were flagged, so this is what label weights are learned by.
    """
    bits = np.zeros(len(decisions[0]), np.int16)
    for code, decision in enumerate(decisions):
        bits |= (decision == POSITIVE).astype(np.int16) << code % _FLAG_BITS
    bits[reduce(np.maximum, decisions) < 0] = UNKNOWN
    return bits


def tags_flagged_by(decision: int, names: Sequence[str]) -> list[str]:
    return [name for code, name in enumerate(names) if decision >> code % _FLAG_BITS & 1]


def as_voted_on(rows: Rows, classes: Classes) -> tuple[Rows, Sequence[str]]:
    """The rows and the names of the verdicts. With tags, reviewers are compared on whether any applies."""
    return (rows.any_tag(), ANY_TAG) if classes.multilabel else (rows, classes.names)


def with_decisions(rows: Rows, decisions: Sequence[Integers]) -> Rows:
    tags = [replace(tag, decision=decision) for tag, decision in zip(rows.tags, decisions, strict=True)]
    return replace(rows, tags=tags, decision=flagged_tags(decisions))


def tag_outputs(frame: pl.DataFrame, names: Sequence[str], decider: Decider) -> tuple[Outputs, list[Integers]]:
    """The outputs of the rows as a whole, and each tag's decisions."""
    logged = codes_by_tag(frame[DECISION_TAGS], len(names)) if DECISION_TAGS in frame else [None] * len(names)
    columns = [[frame[f"score_{code}"].to_numpy()] if "score_0" in frame else [] for code in range(len(names))]
    found = [decider.outputs(*given) for given in zip(columns, logged, names, strict=True)]
    faults: dict[str, Mask] = {}
    for of_tag, is_served in zip(found, _served([of_tag.decision for of_tag in found], decider.day), strict=True):
        for name, mask in of_tag.faults.items():
            counted = mask if name == "n_out_of_range" else mask & is_served
            faults[name] = faults.get(name, np.False_) | counted
    if "n_out_of_range" in faults:
        faults["n_bad_scores"] |= faults["n_out_of_range"]
    scores, decisions = [score for of_tag in found for score in of_tag.scores], [of_tag.decision for of_tag in found]
    return Outputs(scores, found[0].score_type, flagged_tags(decisions), faults), decisions


def _served(decisions: Sequence[Integers], day: Integers) -> list[Mask]:
    """False on the days when a tag has no answer at all and others do, as before the model learned it.

    That is no fault of those days' data. The tag's positives are still misses.
    """
    place = day - day.min()
    answered = np.array([np.bincount(place, decision >= 0) > 0 for decision in decisions])
    return [of_tag[place] for of_tag in answered | ~answered.any(0)]


def with_tags(rows: Rows, decisions: Sequence[Integers], frame: pl.DataFrame, joined: pl.DataFrame) -> Rows:
    """`rows` and `frame` have a row for each prediction, and `joined` one for each of its labels."""
    labels = codes_by_tag(frame[LABEL_TAGS], len(decisions))
    labels[labels == UNMENTIONED] = NEGATIVE
    tags = [Tag(*given, rows.age, Revisions.none()) for given in zip(decisions, labels, strict=True)]
    if len(joined) == len(frame):
        return replace(rows, tags=tags)
    tags = _with_repeats_resolved(tags, frame, joined)
    best = reduce(np.maximum, (tag.label for tag in tags))
    return replace(rows, tags=tags, label=np.where(best >= 0, best, np.minimum(rows.label, UNKNOWN)))


def _with_repeats_resolved(tags: Sequence[Tag], frame: pl.DataFrame, joined: pl.DataFrame) -> list[Tag]:
    """Each pair of an id and a tag is resolved as one id, so corrections and votes count tag by tag."""
    n_tags, key = len(tags), pl.col("key")
    repeated = joined.filter(key.is_not_null() & key.is_duplicated())
    ids = repeated.select("key").unique().with_row_index("id").cast({"id": pl.Int64})
    reviewer = [REVIEWER] if REVIEWER in joined else []
    moment = ["day", "label_at", "age", *reviewer]
    repeated = repeated.join(ids, on="key").select("id", LABEL_TAGS, *moment)
    codes = codes_by_tag(repeated[LABEL_TAGS], n_tags)
    withdraws = (codes == UNKNOWN).all(0)
    is_first = pl.col("label_at").eq_missing(pl.col("label_at").min().over("id", "day", *reviewer))
    codes = np.where(codes == UNMENTIONED, np.where(repeated.select(is_first).to_series(), NEGATIVE, UNKNOWN), codes)
    # A label that is silent on one tag leaves it as it was. One that is silent on all withdraws them.
    tag, row = np.nonzero((codes != UNKNOWN) | withdraws)
    verdicts = repeated.drop(LABEL_TAGS)[row].with_columns(key=pl.col("id") * n_tags + tag, label=codes[tag, row])
    # Rows of one moment add up.
    verdicts = verdicts.group_by("key", *moment).agg(pl.col("label").max()).with_columns(at=0)
    latest, earlier = resolve_repeats(verdicts, None)

    places = frame.select("key", "day").with_row_index().join(ids, on="key").select("index", "day", key="id")
    by_tag = [
        found.with_columns(key // n_tags, tag=key % n_tags).partition_by("tag", as_dict=True)
        for found in (latest.select("key", "day", pl.col("label").fill_null(UNKNOWN), "age"), earlier)
    ]
    resolved = []
    for code, of_tag in enumerate(tags):
        label, age, revisions = of_tag.label.copy(), of_tag.age.copy(), of_tag.revisions
        label[places["index"].to_numpy()] = UNKNOWN
        if (now := by_tag[0].get((code,))) is not None:
            now = places.join(now, on=["key", "day"])
            label[now["index"].to_numpy()], age[now["index"].to_numpy()] = now["label"], now["age"]
        if (before := by_tag[1].get((code,))) is not None:
            revisions = revisions_of(places, before)
        resolved.append(replace(of_tag, label=label, age=age, revisions=revisions))
    return resolved
