"""The two sides of a comparison: two versions, or the model and other columns of the same rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from pydantic import FiniteFloat, model_validator

from recallwatch.analysis.loading import decided_at, decided_by_scores
from recallwatch.analysis.options import ByClass, Options
from recallwatch.analysis.reviewers import EVERY_REVIEWER, beside_reviewers
from recallwatch.analysis.sample import Sample
from recallwatch.analysis.wording import flag_rule
from recallwatch.config import VERSION_SEGMENT
from recallwatch.config.base import Section, Value
from recallwatch.errors import InputError, listing, suggestion
from recallwatch.sources.id_sample import RECURRING_SHARE
from recallwatch.sources.score_forms import turned_sql
from recallwatch.sources.tables import Wanted
from recallwatch.tallies.classes import MAX_CLASSES, class_names, decision_codes, is_free_text, without
from recallwatch.tallies.rows import ScoreType, clean_scores
from recallwatch.tallies.schema import BAD, UNKNOWN

_LEAST_SHARED = 0.5  # of the smaller version's rows, for the comparison to keep to the shared ones


class Rival(Section):
    versions: tuple[Value, Value] | None = None
    against_score: Value | None = None
    against_scores: ByClass | None = None
    against_decision: Value | None = None
    against_threshold: FiniteFloat | dict[Value, FiniteFloat] | None = None
    against_flag: Value | None = None
    against_reviewer: Value | None = None
    against_score_type: ScoreType | None = None

    @model_validator(mode="after")
    def _one_rival(self) -> Self:
        if self.against_reviewer and len(self.model_fields_set) > 1:
            raise ValueError("--against-reviewer and another side to compare with are given together. Keep one of them")
        if self.versions and (self.columns or self.against_threshold is not None):
            raise ValueError("--versions and an --against option are given together. Keep one of them")
        if self.against_score and self.against_scores:
            raise ValueError("--against-score and --against-scores are given together. Keep one of them")
        if self.against_decision and self.against_threshold is not None:
            raise ValueError("--against-decision and --against-threshold are given together. Keep one of them")
        if self.against_flag is not None and not self.against_decision:
            raise ValueError("--against-flag names a value of the column --against-decision. Give that too")
        if self.versions and self.versions[0] == self.versions[1]:
            raise ValueError(f"--versions names {self.versions[0]!r} twice. Name two different versions")
        return self

    @property
    def score_columns(self) -> list[str]:
        return [self.against_score] if self.against_score else list((self.against_scores or {}).values())

    @property
    def columns(self) -> dict[str, Wanted]:
        decision = {self.against_decision: Wanted("--against-decision", "label")} if self.against_decision else {}
        return {**decision, **dict.fromkeys(self.score_columns, Wanted("--against-score", "probability"))}

    @property
    def is_a_version(self) -> bool:
        return not self.columns and self.against_threshold is None and not self.against_reviewer


@dataclass(frozen=True)
class Sides:
    names: tuple[str, str]
    a: Sample
    b: Sample
    paired: bool  # the same rows, in the same order
    notes: tuple[str, ...] = ()


def column_sides(sample: Sample, rival: Rival, options: Options) -> Sides:
    model_name = options.decision or options.score or "the model"
    if reviewer := rival.against_reviewer:
        names = model_name, "a reviewer" if reviewer == EVERY_REVIEWER else f"reviewer {reviewer}"
        note = "Each vote is a row here. Both sides are judged by the other reviewers' majority, where they have one."
        return Sides(names, *beside_reviewers(sample, reviewer), paired=True, notes=(note,))
    other = sample
    if rival.score_columns:
        other = _with_scores(sample, rival)
    elif rival.against_decision:
        other = replace(sample, rows=replace(sample.rows, scores=[]))
    name = rival.against_decision or ", ".join(rival.score_columns)
    if rival.against_threshold is not None:
        other = decided_at(other, rival.against_threshold, "--against-threshold")
        at = rival.against_threshold
        limits = at.items() if isinstance(at, dict) else [(name or "score", at)]
        name = ", ".join(flag_rule(score, value, other.monitor.predictions) for score, value in limits)
    if rival.against_decision:
        other = _with_decisions(other, rival.against_decision, rival.against_flag)
        if not sample.monitor.declared_classes:
            sample = replace(sample, classes=other.classes)
    notes = []
    if rival.against_score and sample.monitor.predictions.low_is_positive:
        notes.append(f"Low scores of {rival.against_score} are taken as positive, as the model's are.")
    return Sides((model_name, name), sample, other, paired=True, notes=tuple(notes))


def _with_decisions(sample: Sample, column: str, flag: str | None) -> Sample:
    if sample.classes.multilabel:
        raise InputError(
            "--against-decision takes one class a row, and this model gives tags. Compare with --against-scores, or "
            "put the other side's rows under a version of their own."
        )
    texts, classes = sample.source(column).cast(pl.String), sample.classes
    if sample.monitor.aliases:
        texts = texts.replace({value: sample.monitor.class_named(value) for value in texts.drop_nulls().unique()})
    counts = dict(texts.drop_nulls().value_counts(name=f"{column} count").iter_rows())
    abstain = sample.monitor.predictions.abstain
    if not sample.has_class_scores:
        classes = classes.all_answerable()
    if not (classes.binary or sample.monitor.declared_classes):
        # Undeclared classes are every value that occurs, so the rival's own are mistakes and not faults.
        own = [
            name
            for name in class_names(dict.fromkeys(classes.names, 1), without(counts, abstain))
            if classes.code(name) == BAD
        ]
        classes = replace(classes, names=(*classes.names, *own))
    if len(classes.names) > 2 * MAX_CLASSES or (
        len(counts) > 2 * MAX_CLASSES and not is_free_text(classes.names, counts)
    ):
        raise InputError(
            f"Column {column!r} holds {len(counts):,} different values, and the limit is {MAX_CLASSES:,} classes. "
            "Set --against-decision to a column of classes."
        )
    codes = decision_codes(classes, counts, column, flag, "--against-flag", abstain)
    decision = texts.replace_strict(codes, default=UNKNOWN, return_dtype=pl.Int16).to_numpy()
    return replace(sample, rows=replace(sample.rows, decision=np.maximum(decision, UNKNOWN)), classes=classes)


def _with_scores(sample: Sample, rival: Rival) -> Sample:
    classes, columns = sample.classes, rival.score_columns
    if classes.binary == bool(rival.against_scores):
        cure = "--against-score COLUMN" if classes.binary else "--against-scores CLASS=COLUMN for each class"
        raise InputError(f"The model has {len(classes.answerable)} classes. Give the other side's scores as {cure}.")
    if rival.against_scores:
        by_code = {classes.code(name): column for name, column in rival.against_scores.items()}
        if set(by_code) != set(range(len(classes.answerable))):
            raise InputError(f"--against-scores must name each of the classes {listing(classes.answerable)} once.")
        columns = [by_code[code] for code in sorted(by_code)]
    given = [sample.source(column) for column in columns]
    own_type = sample.monitor.predictions.score_type
    score_type = rival.against_score_type or own_type
    if sample.monitor.predictions.low_is_positive:
        given = [_turned(column, score_type) for column in given]
    together = [[column] for column in given] if classes.multilabel else [given]
    cleaned = [clean_scores([column.to_numpy() for column in group], score_type) for group in together]
    scores, (_, cleaned_type, bad) = [score for found, _, _ in cleaned for score in found], cleaned[0]
    is_number = ~np.isnan(sum(column.to_numpy() for column in given))
    if 2 * np.count_nonzero(bad & is_number) > np.count_nonzero(is_number):
        raise InputError(f"Most of {listing(columns)} is outside 0 to 1. Set --against-score-type to logit or rank.")
    if (
        (classes.binary or classes.multilabel)
        and score_type != own_type
        and rival.against_threshold is None
        and not rival.against_decision
    ):
        raise InputError("The two scores are on different scales, so give the other's with --against-threshold.")
    rows = replace(sample.rows, scores=scores, score_type=cleaned_type)
    # A threshold is turned as its score is, which depends on the score's type.
    predictions = sample.monitor.predictions.model_copy(update={"score_type": score_type})
    monitor = sample.monitor.model_copy(update={"predictions": predictions})
    return decided_by_scores(replace(sample, rows=rows, monitor=monitor, single_precision=given[0].dtype == pl.Float32))


def _turned(column: pl.Series, score_type: ScoreType) -> pl.Series:
    """So that a higher score is more positive, just as the model's own was when it was read."""
    turned = turned_sql("score", score_type, single_precision=column.dtype == pl.Float32)
    return column.to_frame("score").select(pl.sql_expr(turned).cast(column.dtype)).to_series()


def version_sides(sample: Sample, wanted: tuple[str, str] | None) -> Sides:
    if VERSION_SEGMENT not in sample.rows.segments:
        raise InputError(
            "There is nothing to compare with. Name a column of versions (--version for a file), or the other side "
            "with --against-score, --against-decision or --against-threshold."
        )
    versions = sample.rows.segments[VERSION_SEGMENT]
    started = pl.DataFrame({"code": versions.codes, "day": sample.rows.day}).group_by("code").min().sort("day", "code")
    present = [name for code in started["code"] if (name := versions.values[code]) is not None]
    present.sort(key=lambda name: name not in sample.monitor.live_version)
    if wanted is None and len(present) != 2:
        cure = "Choose two with --versions A B" if present[2:] else "Choose days that hold two, or an --against option"
        raise InputError(f"The versions in these rows are {listing(present)}. {cure}.")
    names = wanted or (present[0], present[1])
    for name in names:
        if name not in present:
            raise InputError(
                f"These rows have no version {name!r}.{suggestion(name, present)} They have {listing(present)}. "
                "Name two of these, or choose other days."
            )
    a, b = (sample.where(versions.codes == versions.values.index(name)) for name in names)
    return _paired_on_ids(names, a, b)


def _paired_on_ids(names: tuple[str, str], a: Sample, b: Sample) -> Sides:
    if "key" not in a.columns:
        return Sides(names, a, b, False, ("With no id, the versions are taken to have scored different rows.",))
    left, right = (
        side.columns.select("key", day=side.rows.day).with_row_index().drop_nulls("key").sort("day") for side in (a, b)
    )
    recur = any(side["key"].n_unique() < (1 - RECURRING_SHARE) * len(side) for side in (left, right))
    on = ["key", "day"] if recur else ["key"]  # ids that recur from day to day pair only within one
    shared = left.unique(on, keep="last").join(right.unique(on, keep="last"), on=on).sort("index")
    if len(shared) < _LEAST_SHARED * min(len(a.rows), len(b.rows)):
        note = "The versions scored different rows. Unless those were dealt at random, they may cause the difference."
        return Sides(names, a, b, False, (note,))
    alone = [f"{len(side.rows) - len(shared):,} of {name}" for name, side in zip(names, (a, b), strict=True)]
    notes = (f"Rows that only one version scored, left out: {' and '.join(alone)}.",)
    complete = len(a.rows) == len(b.rows) == len(shared)
    a, b = a.take(shared["index"].to_numpy()), b.take(shared["index_right"].to_numpy())
    return Sides(names, a, b, True, () if complete else notes)
