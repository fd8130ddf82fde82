"""Predictions with their labels, one array per column: what the fold reads."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from recallwatch.arrays import Floats, Integers, Mask, quotient
from recallwatch.tallies.schema import UNKNOWN, LabelBasis

ScoreType = Literal["probability", "logit", "rank"]

_LARGEST = float(np.finfo(float).max)


@dataclass(frozen=True)
class Slices:
    """A segment column, as each row's position in `values`."""

    values: Sequence[str | None]
    codes: Integers


@dataclass(frozen=True)
class Revisions:
    """Labels that a row had before its latest: `label` stood from age `since` until age `until`."""

    row: Integers
    label: Integers
    since: Integers
    until: Integers

    @classmethod
    def none(cls) -> Self:
        return cls(*(np.empty(0, np.int32) for _ in range(4)))


@dataclass(frozen=True)
class Sampling:
    """For rows whose labels stand for other rows too. Their `weight` is then that of a label."""

    own_weight: Floats  # of the prediction alone
    basis: Integers  # a LabelBasis
    unseen: Mask  # no label stands for the row

    def take(self, index: Integers) -> Self:
        return type(self)(self.own_weight[index], self.basis[index], self.unseen[index])


@dataclass(frozen=True)
class Rows:
    day: Integers  # days since 1970
    decision: Integers  # a class's code, or UNKNOWN
    label: Integers  # a class's code, UNKNOWN or BAD
    age: Integers  # whole days from the prediction to its latest label, negative if that came first
    # None, one (binary, or a multiclass decision's confidence) or one per class; NaN where bad.
    scores: Sequence[Floats] = ()
    score_type: ScoreType = "probability"
    weight: Floats | None = None
    segments: dict[str, Slices] = field(default_factory=dict)
    revisions: Revisions = field(default_factory=Revisions.none)
    groups: dict[str, Integers] = field(default_factory=dict)  # what else to fold by, such as a jackknife's groups
    sampling: Sampling | None = None

    def __len__(self) -> int:
        return len(self.day)

    @property
    def is_sampled(self) -> bool:
        """Whether some labels stand for other rows too."""
        return self.sampling is not None and bool((self.sampling.basis != LabelBasis.ALL).any())

    @property
    def own_weight(self) -> Floats:
        """Of the prediction alone, for what needs no labels."""
        own = self.sampling.own_weight if self.sampling else self.weight
        return np.ones(len(self)) if own is None else own

    @property
    def label_weight(self) -> Floats:
        """How many rows each row's label stands for."""
        return np.ones(len(self)) if self.weight is None else quotient(self.weight, self.own_weight)

    def keys(self, by: Sequence[str]) -> dict[str, Integers]:
        return {name: self.day if name == "day" else self.groups[name] for name in by}

    def take(self, index: Integers) -> Self:
        """These rows, without their revisions."""
        return replace(
            self,
            day=self.day[index],
            decision=self.decision[index],
            label=self.label[index],
            age=self.age[index],
            scores=[score[index] for score in self.scores],
            weight=None if self.weight is None else self.weight[index],
            segments={name: Slices(slices.values, slices.codes[index]) for name, slices in self.segments.items()},
            revisions=Revisions.none(),
            groups={name: codes[index] for name, codes in self.groups.items()},
            sampling=self.sampling and self.sampling.take(index),
        )

    def where(self, keep: Mask) -> Self:
        past = self.revisions
        kept = keep[past.row]
        row = (np.cumsum(keep) - 1)[past.row[kept]]
        revisions = Revisions(row, past.label[kept], past.since[kept], past.until[kept])
        return replace(self.take(np.flatnonzero(keep)), revisions=revisions)

    def revised(self) -> list[tuple[Self, int]]:
        """Each earlier label twice: added at the age when it came, and taken away at the age when it was replaced."""
        past = self.revisions
        if not len(past.row):
            return []
        then = replace(self.take(past.row), label=past.label)
        return [(replace(then, age=past.since), 1), (replace(then, age=past.until), -1)]

    def against_rest(self, code: int) -> Self:
        """A multiclass model's rows, as those of a binary model that looks for one class."""
        return replace(
            self,
            decision=_is_class(self.decision, code),
            label=_is_class(self.label, code),
            scores=[self.scores[code]] if len(self.scores) > 1 else [],
            revisions=replace(self.revisions, label=_is_class(self.revisions.label, code)),
        )

    def each_against_rest(self, codes: Sequence[int]) -> Self:
        """`against_rest` for each of these classes, one after the other, with its code as the group "class"."""
        parts, n_rows = [self.against_rest(code) for code in codes], len(self)
        stacked = parts[0]
        if len(parts) > 1:
            past = self.revisions
            stacked = replace(
                replace(self, scores=()).take(np.tile(np.arange(n_rows), len(parts))),
                decision=np.concatenate([part.decision for part in parts]),
                label=np.concatenate([part.label for part in parts]),
                scores=[np.concatenate(column) for column in zip(*(part.scores for part in parts), strict=True)],
                revisions=Revisions(
                    np.concatenate([past.row + position * n_rows for position in range(len(parts))]),
                    np.concatenate([part.revisions.label for part in parts]),
                    np.tile(past.since, len(parts)),
                    np.tile(past.until, len(parts)),
                ),
            )
        of_class = np.concatenate([np.full(n_rows, code, np.int16) for code in codes])
        return replace(stacked, groups=stacked.groups | {"class": of_class})

    def top_class(self) -> Self:
        """A multiclass model's rows, as those of a binary model that says whether its top class is right."""
        top, scores = self.decision, self.scores
        if len(scores) > 1:
            top, best = _top(scores)
            scores = [best]
        return replace(
            self,
            decision=_is_class(self.decision, self.decision),
            label=_is_class(self.label, top),
            scores=scores,
            revisions=replace(self.revisions, label=_is_class(self.revisions.label, top[self.revisions.row])),
        )


def _is_class(codes: Integers, code: int | Integers) -> Integers:
    return np.where(codes < 0, codes, codes == code).astype(np.int8)


def _top(scores: Sequence[Floats]) -> tuple[Integers, Floats]:
    """The class with the top score, the first declared in a tie, and that score."""
    top, best = np.zeros(len(scores[0]), np.int16), scores[0].copy()
    for code, score in enumerate(scores[1:], 1):
        top[score > best] = code
        np.maximum(best, score, out=best)
    return top, best


def clean_scores(columns: Sequence[NDArray[Any]], score_type: ScoreType) -> tuple[list[Floats], ScoreType, Mask]:
    """Scores as float64, NaN in every column of a row that has a bad one; their type; and which rows those are.

    Several logits become probabilities here, since each alone ranks nothing.
    """
    scores: list[Floats] = [np.asarray(column, np.float64) for column in columns]
    lowest, highest = (0, 1) if score_type == "probability" else (-_LARGEST, _LARGEST)
    bad = np.zeros(len(scores[0]), bool)
    for score in scores:
        if not lowest <= score.min(initial=lowest) <= score.max(initial=lowest) <= highest:  # as with any NaN
            bad |= ~((score >= lowest) & (score <= highest))
    if bad.any():
        scores = [np.where(bad, np.nan, score) for score in scores]
    if score_type == "logit" and len(scores) > 1:
        best = _top(scores)[1]
        odds = [np.exp(score - best) for score in scores]
        total = sum(odds)
        return [share / total for share in odds], "probability", bad
    return scores, score_type, bad


def clean_weights(column: NDArray[Any]) -> tuple[Floats, Mask]:
    """Weights with 0 for the bad ones, and which those are."""
    good = np.isfinite(column) & (column >= 0)
    return np.where(good, column, 0).astype(np.float64), ~good


def implied_decisions(scores: Sequence[Floats], threshold: float | Floats, *, single_precision: bool) -> Integers:
    """What the scores decide. A float32 score is compared with the threshold as float32 would hold it."""
    if len(scores) > 1:
        decisions = _top(scores)[0]
    else:
        decisions = (scores[0] >= np.asarray(threshold, np.float32 if single_precision else np.float64)).view(np.int8)
    decisions[np.isnan(scores[0])] = UNKNOWN
    return decisions
