"""Predictions with their labels, one array per column: what the fold reads."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from recallwatch.arrays import Floats, Integers, Mask, quotient
from recallwatch.tallies.schema import POSITIVE, UNKNOWN, LabelBasis

ScoreType = Literal["probability", "logit", "rank"]

SUM_TOLERANCE = 0.03  # by which logged probabilities may miss a sum of 1, since many are rounded to two decimals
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

    def where(self, keep: Mask) -> Self:
        kept = keep[self.row]
        row = (np.cumsum(keep) - 1)[self.row[kept]] if kept.any() else self.row[:0]
        return type(self)(row, self.label[kept], self.since[kept], self.until[kept])


@dataclass(frozen=True)
class Sampling:
    """For rows whose labels stand for other rows too. Their `weight` is then that of a label."""

    own_weight: Floats  # of the prediction alone
    basis: Integers  # a LabelBasis
    unseen: Mask  # no label stands for the row

    def take(self, index: Integers) -> Self:
        return type(self)(self.own_weight[index], self.basis[index], self.unseen[index])

    @classmethod
    def joined(cls, parts: Sequence[Self | None]) -> Self | None:
        if not (given := [part for part in parts if part]):
            return None
        return cls(*(np.concatenate([getattr(part, column.name) for part in given]) for column in fields(cls)))


@dataclass(frozen=True)
class Tag:
    """What a multi-label model's rows have for each tag: these columns of `Rows`, as for a binary model."""

    decision: Integers
    label: Integers
    age: Integers
    revisions: Revisions
    # Only where the tags are labelled on different rows, so that their labels have different weights.
    weight: Floats | None = None
    sampling: Sampling | None = None

    def take(self, index: Integers) -> Self:
        weights = None if self.weight is None else self.weight[index], self.sampling and self.sampling.take(index)
        return type(self)(self.decision[index], self.label[index], self.age[index], Revisions.none(), *weights)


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
    # With tags, `label` says whether any of them is true, and `decision` has a bit for each that is flagged.
    tags: Sequence[Tag] = ()
    amount: Floats | None = None
    top_k: int | None = None  # how many of the highest scores may hold the true class
    in_top_k: Mask | None = None  # whether they do. `top_class` works it out

    def __len__(self) -> int:
        return len(self.day)

    @property
    def is_sampled(self) -> bool:
        """Whether some labels stand for other rows too."""
        samplings = [self.sampling, *(tag.sampling for tag in self.tags)]
        return any((sampling.basis != LabelBasis.ALL).any() for sampling in filter(None, samplings))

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
            tags=[tag.take(index) for tag in self.tags],
            amount=None if self.amount is None else self.amount[index],
            in_top_k=None if self.in_top_k is None else self.in_top_k[index],
        )

    def where(self, keep: Mask) -> Self:
        kept = self.take(np.flatnonzero(keep))
        tags = [
            replace(new, revisions=tag.revisions.where(keep)) for new, tag in zip(kept.tags, self.tags, strict=True)
        ]
        return replace(kept, revisions=self.revisions.where(keep), tags=tags)

    def revised(self) -> list[tuple[Self, int]]:
        """Each earlier label twice: added at the age when it came, and taken away at the age when it was replaced."""
        past = self.revisions
        if not len(past.row):
            return []
        then = replace(self.take(past.row), label=past.label)
        return [(replace(then, age=past.since), 1), (replace(then, age=past.until), -1)]

    def flags(self, code: int) -> Mask:
        """The rows that were decided to be of this class, or to have this tag."""
        flagged: Mask = self.tags[code].decision == POSITIVE if self.tags else self.decision == code
        return flagged

    def against_rest(self, code: int) -> Self:
        """The rows as those of a binary model that looks for one class or tag."""
        if self.tags:
            own: dict[str, Any] = {name: value for name, value in vars(self.tags[code]).items() if value is not None}
            return replace(self, scores=self.scores[code : code + 1], tags=(), **own)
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
            past = [part.revisions for part in parts]
            stacked = replace(
                replace(self, scores=(), tags=()).take(np.tile(np.arange(n_rows), len(parts))),
                decision=np.concatenate([part.decision for part in parts]),
                label=np.concatenate([part.label for part in parts]),
                scores=[np.concatenate(column) for column in zip(*(part.scores for part in parts), strict=True)],
                revisions=Revisions(
                    np.concatenate([each.row + position * n_rows for position, each in enumerate(past)]),
                    *(np.concatenate([getattr(each, name) for each in past]) for name in ("label", "since", "until")),
                ),
            )
            if self.tags:
                stacked = replace(
                    stacked,
                    age=np.concatenate([part.age for part in parts]),
                    weight=joined([part.weight for part in parts]),
                    sampling=Sampling.joined([part.sampling for part in parts]),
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
            in_top_k=_in_top(self.top_k, self.scores, self.label) if self.top_k and len(self.scores) > 1 else None,
        )

    def any_tag(self) -> Self:
        """A multi-label model's rows, as those of a binary model that says whether any tag applies."""
        return replace(self, decision=np.minimum(self.decision, POSITIVE), scores=(), tags=(), amount=None)

    def exact_match(self) -> Self:
        """As `any_tag`, but a row is positive when every tag that has a label was decided rightly."""
        is_wrong = np.zeros(len(self), bool)
        for tag in self.tags:
            is_wrong |= (tag.label >= 0) & ((tag.label == POSITIVE) != (tag.decision == POSITIVE))
        label = np.where(self.label < 0, self.label, ~is_wrong)
        return replace(self.any_tag(), label=label, revisions=Revisions.none())


def joined(parts: Sequence[Floats | None]) -> Floats | None:
    """One column from its parts, which either all have it or all lack it."""
    given = [part for part in parts if part is not None]
    return np.concatenate(given) if given else None


def _in_top(k: int, scores: Sequence[Floats], label: Integers) -> Mask:
    """Whether the true class is among the top k, the first declared winning a tie. With no score it is not."""
    own = np.full(len(label), np.nan)
    for code, score in enumerate(scores):
        np.copyto(own, score, where=label == code)
    n_above = np.zeros(len(label), np.int16)
    for code, score in enumerate(scores):
        n_above += (score > own) | ((score == own) & (code < label))
    is_in_top: Mask = (n_above < k) & ~np.isnan(own)
    return is_in_top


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
