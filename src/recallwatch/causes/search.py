"""A beam search for the one or two conditions that best explain a change, kept only if they hold on unseen rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from math import comb, prod
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from recallwatch.arrays import Floats, Mask, quotient
from recallwatch.causes.columns import Condition
from recallwatch.causes.comparison import Comparison
from recallwatch.causes.contrast import BEFORE, EXPECTED, N_CELLS, SHAPE, WEIGHT, Contrast
from recallwatch.causes.levels import Levels

BEAM = 6  # columns whose best condition is tried with a second one
CHANCE = 0.005  # of naming a slice that is none, by either test
CONFIRMING_Z = -NormalDist().inv_cdf(CHANCE)  # for the mean of two tests, whose variance is at most that of one
# A change everywhere is never quite even. A slice stands out only if it got this many times worse than that explains.
STANDS_OUT_BY = 2
NEEDED_BY, NEEDED_Z = 3, 3  # the same for each of two conditions, against the rows that it alone leaves out
# What a second condition must add to the squared separation. The best of a few hundred adds about this by chance.
LEAST_GAIN = 10
ALWAYS_WORSE_BY = 0.1  # in the rate of errors
LEAST_MIX_GAIN = 1.2  # times the score of one condition
ENOUGH_EXPLAINED = 0.5  # of a rise. Among the changes of mix that explain this much, the clearest is taken


class Part(NamedTuple):
    levels: Levels
    candidate: int
    is_new: bool  # the reference lacks it, so it is compared with the reference's other rows


class _Scored(NamedTuple):
    parts: Sequence[Part]
    score: float


@dataclass(frozen=True)
class Slice:
    parts: Sequence[Part]
    contrast: Contrast

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return tuple(part.levels.condition(part.candidate) for part in self.parts)

    @property
    def is_new(self) -> bool:
        return any(part.is_new for part in self.parts)


class Search(ABC):
    def __init__(self, levels: Sequence[Levels]) -> None:
        self.levels = levels

    @abstractmethod
    def _score(self, rows: Comparison, contrast: Contrast) -> Floats: ...

    @abstractmethod
    def _z(self, rows: Comparison, parts: Sequence[Part]) -> float: ...

    @abstractmethod
    def _needs_both(self, rows: Comparison, pair: _Scored, single: _Scored) -> bool: ...

    def _stands_in(self, rows: Comparison, inside: Floats) -> Mask:
        """Of the sums inside conditions: whether every row of the reference counts as meeting them."""
        return np.zeros(inside.shape[: -len(SHAPE)], bool)

    def best(self, rows: Comparison) -> Slice | None:
        """Over all the rows, and not yet confirmed."""
        parts = self._best(rows)
        return Slice(parts, rows.contrast(*self._sides(rows, parts))) if parts else None

    def best_alone(self, rows: Comparison) -> float:
        """The score of the best single condition."""
        alone = self._sums(rows, np.ones(len(rows.day), bool))
        return max((score for score, _ in self._ranked(rows, self._stands_in(rows, alone), None, alone)), default=0)

    def chance(self, rows: Comparison, best: Slice) -> float:
        """Bonferroni's bound on the chance that any slice which could have been found would look as clear.

        Once there are many days the worst counts only as much as the next, since one odd day is no lasting cause.
        """
        tested = rows.with_worst_day_capped(self._sides(rows, best.parts)[0]) if rows.has_many_days else rows
        return self._bound(best.parts, self._z(tested, best.parts))

    def _bound(self, parts: Sequence[Part], z: float) -> float:
        """Each column, or pair of them, has an equal share, so one with many values does not deafen the rest."""
        n_columns = comb(len(self.levels) + len(parts) - 1, len(parts))
        return n_columns * prod(len(part.levels.choices) for part in parts) * NormalDist().cdf(-z)

    def is_confirmed(self, rows: Comparison, best: Slice) -> bool:
        """Whether what the search finds in each half of the rows also holds in the other.

        There may be too few labels to halve, so a small enough `chance` will do too.
        """
        if self.chance(rows, best) <= CHANCE:
            return True
        first, second = rows.halves()
        found = [(self._best(seen), unseen) for seen, unseen in ((first, second), (second, first))]
        return sum(self._z(unseen, parts) for parts, unseen in found if parts) / 2 >= CONFIRMING_Z

    def _best(self, rows: Comparison) -> list[Part]:
        alone = self._sums(rows, np.ones(len(rows.day), bool))
        stand_in = self._stands_in(rows, alone)
        singles = self._ranked(rows, stand_in, None, alone)
        if not singles:
            return []
        pairs = [
            (score, [first, second])
            for _, first in singles[:BEAM]
            for score, second in self._ranked(rows, stand_in, first)[:1]
        ]
        score, pair = max(pairs, key=lambda found: found[0], default=(0.0, []))
        single_score, single = singles[0]
        if score > single_score:
            for _ in range(2):  # each bound is looked for again, now that the other is known
                if others := self._ranked(rows, stand_in, pair[1]):
                    score, other = others[0]
                    pair = [pair[1], other]
        if pair and self._needs_both(rows, _Scored(pair, score), _Scored([single], single_score)):
            return sorted(pair, key=_reading_order)
        return [single]

    def _ranked(
        self, rows: Comparison, stand_in: Mask, given: Part | None, inside: Floats | None = None
    ) -> list[tuple[float, Part]]:
        """Each column's best condition to add to the `given` one, with its score. The best comes first."""
        within = self._sides(rows, [given] if given else [])[0]
        inside = self._sums(rows, within) if inside is None else inside
        if stand_in.any():
            inside[stand_in, BEFORE] = rows.sums(within)[BEFORE]
        outside = rows.total - inside
        outside[stand_in | bool(given and given.is_new), BEFORE] = rows.total[BEFORE]
        scores = self._score(rows, Contrast(rows.rates(inside), rows.rates(outside))).round(9)
        found, start = [], 0
        for levels in self.levels:
            candidate = int(scores[start : start + len(levels.choices)].argmax())
            found.append((float(scores[start + candidate]), Part(levels, candidate, stand_in[start + candidate])))
            start += len(levels.choices)
        return sorted((each for each in found if each[0] > 0), key=lambda each: -each[0])

    def _sums(self, rows: Comparison, within: Mask) -> Floats:
        """The sums inside every condition of every column, among these rows."""
        index = np.flatnonzero(within & (rows.weight != 0))
        has_strata = rows.stratum.any()  # or all rows have one expected chance, and its sums need no pass of their own
        terms = [term[index] for term in (rows.terms if has_strata else rows.terms[:EXPECTED])]
        cell, found = rows.cell[index], []
        for levels in self.levels:
            place = (N_CELLS * levels.of_rows[index] + cell).astype(np.intp)
            sums = [np.bincount(place, term, N_CELLS * levels.size) for term in terms]
            by_level = np.stack(sums if has_strata else [*sums, sums[WEIGHT] * rows.expected[0]], -1, dtype=float)
            found.append(levels.sums_inside(by_level.reshape(levels.size, *SHAPE)))
        return np.concatenate(found)

    def _sides(self, rows: Comparison, parts: Sequence[Part], among: Mask | None = None) -> tuple[Mask, Mask]:
        among = np.ones(len(rows.day), bool) if among is None else among
        inside, shared = among.copy(), np.zeros(len(rows.day), bool)
        for part in parts:
            stands_in = ~rows.is_now & part.is_new
            inside &= part.levels.holds(part.candidate) | stands_in
            shared |= stands_in
        return inside, among & (~inside | shared)


def _reading_order(part: Part) -> tuple[bool, str, bool]:
    """Categories come first, and a lower bound before an upper one."""
    column = part.levels.column
    return column.texts is None, column.name, part.levels.condition(part.candidate).operator == "<"


class RiseSearch(Search):
    """For the slice where the event became more frequent than in that slice's own reference, as the rest did not."""

    def __init__(self, levels: Sequence[Levels], *, on_any_scale: bool = True) -> None:
        super().__init__(levels)
        self.on_any_scale = on_any_scale

    def _stands_in(self, rows: Comparison, inside: Floats) -> Mask:
        return rows.is_new(inside)

    def _score(self, rows: Comparison, contrast: Contrast) -> Floats:
        return contrast.separation(rows.whole)

    def _z(self, rows: Comparison, parts: Sequence[Part], among: Mask | None = None) -> float:
        inside, outside = self._sides(rows, parts, among)
        times = STANDS_OUT_BY if among is None else NEEDED_BY
        z = rows.contrast(inside, outside).z_of_rise(times, on_any_scale=self.on_any_scale)
        return float(z / np.sqrt(rows.dispersion(inside, rows.event - rows.expected)))

    def _needs_both(self, rows: Comparison, pair: _Scored, single: _Scored) -> bool:
        if pair.score**2 - single.score**2 < LEAST_GAIN:
            return False
        orders = pair.parts, pair.parts[::-1]
        needs = (self._z(rows, [one], among=self._sides(rows, [other])[0]) for one, other in orders)
        could_stand_alone = self._bound(single.parts, self._z(rows, single.parts)) <= CHANCE
        return not could_stand_alone or (min(needs) >= NEEDED_Z and not self._had_nothing_to_lose(rows, pair, single))

    def _had_nothing_to_lose(self, rows: Comparison, pair: _Scored, single: _Scored) -> bool:
        """Whether the rows that a second condition leaves out were always clearly worse than the pair's are now.

        A fault need not show in rows that the model got wrong anyway, so they are no evidence that it spared them.
        """
        narrow, wide = (self._sides(rows, each.parts)[0] for each in (pair, single))
        contrast = rows.contrast(narrow, wide & ~narrow)
        is_within = not (narrow & ~wide & rows.is_now).any()
        return is_within and bool(contrast.outside.before >= contrast.inside.now + ALWAYS_WORSE_BY)


class MixSearch(Search):
    """For the slice that was always worse than the rest, and has grown."""

    def _score(self, rows: Comparison, contrast: Contrast) -> Floats:
        """Slices that overlap the one that moved grow with it, but less clearly."""
        explained = np.minimum(quotient(contrast.rise_by_mix(), np.maximum(rows.whole.rise, 0)), ENOUGH_EXPLAINED)
        return contrast.z_of_growth() * np.maximum(explained, 0)

    def _z(self, rows: Comparison, parts: Sequence[Part]) -> float:
        """The test that the slice both grew, and was worse on more than a few odd days."""
        inside, outside = self._sides(rows, parts)
        contrast, dispersion = rows.contrast(inside, outside), rows.dispersion(inside, rows.event - rows.expected)
        return float(min(contrast.z_of_growth(), contrast.z_of_gap() / np.sqrt(dispersion)))

    def _needs_both(self, rows: Comparison, pair: _Scored, single: _Scored) -> bool:
        return pair.score >= LEAST_MIX_GAIN * single.score
