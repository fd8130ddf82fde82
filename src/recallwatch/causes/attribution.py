"""Dividing a rise in errors between changes of mix and slices that got worse."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from recallwatch.causes.adjustment import Adjustment
from recallwatch.causes.columns import Condition
from recallwatch.causes.comparison import Comparison
from recallwatch.causes.contrast import BEFORE, NOW, Contrast
from recallwatch.causes.levels import Levels
from recallwatch.causes.search import CONFIRMING_Z, LEAST_GAIN, STANDS_OUT_BY, MixSearch, RiseSearch, Slice

MOST_MIXES, MOST_SLICES = 2, 4
LEAST_SHARE = 0.15  # of the excess, for a finding to be worth anyone's time
_LEAST_Z_LEFT = 1  # of the rise in the rows that are left, for them to be searched again
LOCATED_SHARE = 0.7  # of the new events, for one slice to be where they are
BEYOND_DOUBT = 12  # a separation at which the misses alone place a slice's bounds well
_CORROBORATING_Z = 1  # of the misses, for what low scores have shown beyond chance. They need only agree


@dataclass(frozen=True)
class Attribution:
    kind: Literal["slice", "mix"]
    conditions: tuple[Condition, ...]
    contrast: Contrast
    excess: float  # the weight of the extra events that it accounts for
    is_new: bool = False
    chance: float = 1  # that a search would find so clear a rise in the events where there is none
    separation: float = 0  # in the view of the rows that showed it


@dataclass(frozen=True)
class Evidence:
    """Rows, and what every search of them needs, which is worked out once."""

    rows: Comparison

    @property
    def is_searchable(self) -> bool:
        return bool(self.rows.columns and self.rows.whole.weight.all())

    @cached_property
    def levels(self) -> list[Levels]:
        return [Levels.of(column) for column in self.rows.columns]

    @cached_property
    def adjustment(self) -> Adjustment | None:
        return Adjustment.of(self.rows, self.levels)


def attribute(evidence: Evidence, alerted: Sequence[tuple[Condition, ...]] = ()) -> list[Attribution]:
    """The largest first. Changes of mix are taken out first, or each slice that overlaps one would look worse."""
    if not evidence.is_searchable:
        return []
    least = LEAST_SHARE * max(float(evidence.rows.whole.excess), 0)
    mixes, rows = _mixes(evidence.rows, MixSearch(evidence.levels), least)
    slices = _slices(rows, RiseSearch(evidence.levels), least, evidence) or _standing_out(rows, alerted)
    return sorted([*mixes, *slices], key=lambda each: -each.excess)


def change_of_mix(evidence: Evidence, promising: float = 0) -> Attribution | None:
    """The one that explains at least half of the rise, if any does. `promising` is as for `least_chance`."""
    rows = evidence.rows
    if not rows.columns or not rows.total[BEFORE, 1].any():
        return None
    search = MixSearch(evidence.levels)
    if promising and search.best_alone(rows) < promising:
        return None
    return next(iter(_mixes(rows, search, float(rows.whole.excess) / 2)[0]), None)


def _mixes(rows: Comparison, search: MixSearch, least: float) -> tuple[list[Attribution], Comparison]:
    """With the rows as they would be had the reference had the same mix."""
    found: list[Attribution] = []
    while len(found) < MOST_MIXES and rows.whole.excess >= 2 * least > 0 and (mix := search.best(rows)):
        excess = float(min(mix.contrast.rise_by_mix() * rows.whole.weight[NOW], rows.whole.excess))
        if excess < least or not search.is_confirmed(rows, mix):
            break
        found.append(Attribution("mix", mix.conditions, mix.contrast, excess))
        rows = rows.standardised(rows.holds(mix.conditions))
    return found, rows


def _slices(rows: Comparison, search: RiseSearch, least: float, evidence: Evidence | None = None) -> list[Attribution]:
    """Each is looked for among the rows that the ones before it leave. With `evidence`, low scores have a say too."""
    found: list[Attribution] = []
    left = np.ones(len(rows.day), bool)
    for _ in range(MOST_SLICES):
        if found and rows.scaled(left).whole.z < _LEAST_Z_LEFT:
            break
        best = search.best(rows.scaled(left))
        if best and best.is_new and search.on_any_scale and (home := _home(rows, best)):
            rows = rows.stratified(rows.holds(home))
            best = search.best(rows.scaled(left))
        rest = rows.scaled(left)
        latest = _confirmed(rest, search, best) if best and best.contrast.inside.excess >= least else None
        if evidence and not (latest and latest.separation >= BEYOND_DOUBT) and evidence.adjustment:
            latest = _by_low_scores(rest, search, evidence.adjustment, least, rival=latest) or latest
        if not latest or (evidence and _is_part_of_a_general_fall(rest, latest, evidence)):
            break
        found = _merged(rows, found, latest)
        left &= ~rows.holds(latest.conditions)
        least = max(least, LEAST_SHARE * latest.excess)
    return found


def _confirmed(rows: Comparison, search: RiseSearch, best: Slice) -> Attribution | None:
    if not search.is_confirmed(rows, best):
        return None
    excess, separation = float(best.contrast.inside.excess), float(best.contrast.separation(rows.whole))
    chance = search.chance(rows, best)
    return Attribution("slice", best.conditions, best.contrast, excess, best.is_new, chance, separation)


def _is_part_of_a_general_fall(rows: Comparison, found: Attribution, evidence: Evidence) -> bool:
    """Whether scores fell about as much elsewhere, so that the slice only has the rows nearest to the threshold."""
    if found.is_new or found.contrast.outside.z < CONFIRMING_Z or not (adjustment := evidence.adjustment):
        return False
    inside = rows.holds(found.conditions)
    if adjustment.like_for_like(rows).contrast(inside, ~inside).inside.rise < found.contrast.inside.rise / 2:
        return False  # its positives are of another kind now, whatever has happened to the scores
    low = adjustment.low_scores(rows).contrast(inside, ~inside)
    return bool(low.inside.rise < STANDS_OUT_BY * low.outside.rise)


def _by_low_scores(
    rows: Comparison, search: RiseSearch, adjustment: Adjustment, least: float, rival: Attribution | None
) -> Attribution | None:
    """The slice where most positives are newly scored low, if its misses stand out too: scores may move harmlessly."""
    low = adjustment.low_scores(rows)
    best = search.best(low)
    if not best or best.is_new or (rival and not _beats(best.conditions, rival, rows, low)):
        return None
    inside = rows.holds(best.conditions)
    contrast, alike = (each.contrast(inside, ~inside) for each in (rows, adjustment.like_for_like(rows)))
    excess = float(contrast.inside.excess)
    if excess <= least or alike.z_of_rise(STANDS_OUT_BY, on_any_scale=True) < _CORROBORATING_Z:
        return None
    if not search.is_confirmed(low, best):
        return None
    separation = float(best.contrast.separation(low.whole))
    return Attribution("slice", best.conditions, contrast, excess, False, search.chance(rows, best), separation)


def _beats(conditions: Sequence[Condition], rival: Attribution, rows: Comparison, low: Comparison) -> bool:
    """Of the slice that low scores show, and the one that misses do. Each view is blind to some rows, so both judge."""

    def fit(judged: Sequence[Condition]) -> float:
        inside = rows.holds(judged)
        separations = (max(float(view.contrast(inside, ~inside).separation(view.whole)), 0) for view in (rows, low))
        return sum(each**2 for each in separations) - LEAST_GAIN * len(judged)

    if len(conditions) > len(rival.conditions) and rival.conditions[0].column in {each.column for each in conditions}:
        # The rows that the added condition leaves out must have been spared.
        inside = rows.holds(conditions)
        split = rows.contrast(inside, rows.holds(rival.conditions) & ~inside)
        if split.z_of_rise(1, on_any_scale=True) < _CORROBORATING_Z:
            return False
    return not rival.is_new and fit(conditions) >= fit(rival.conditions)


def _standing_out(rows: Comparison, alerted: Sequence[tuple[Condition, ...]]) -> list[Attribution]:
    """A slice's own alert has shown that it got worse. What is left to test is that the rest did not."""
    found, names = [], {column.name for column in rows.columns}
    for conditions in (each for each in alerted if {condition.column for condition in each} <= names):
        inside = rows.holds(conditions)
        is_new = bool(rows.is_new(rows.sums(inside)))
        stands_in = ~rows.is_now & is_new
        contrast = rows.contrast(inside | stands_in, ~inside | stands_in)
        if contrast.z_of_rise(STANDS_OUT_BY, on_any_scale=True) >= CONFIRMING_Z:
            found.append(Attribution("slice", conditions, contrast, float(contrast.inside.excess), is_new))
    return sorted(found, key=lambda each: -float(each.contrast.separation(rows.whole)))[:1]


def least_chance(evidence: Evidence, rows: Comparison, promising: float) -> float:
    """That of the clearest slice in one view of the evidence, which says whether `attribute` is worth its time.

    Pairs are costly, so they are tried only if one condition alone has a `promising` separation.
    """
    search = RiseSearch(evidence.levels)
    best = search.best(rows) if not promising or search.best_alone(rows) >= promising else None
    return 1 if best is None else search.chance(rows, best)


def _home(rows: Comparison, new: Slice) -> tuple[Condition, ...]:
    """Where a new slice's rows lie by the other columns. A new version of one app is best compared with that app."""
    named = {condition.column for condition in new.conditions}
    others = [column for column in rows.columns if column.name not in named]
    unstratified = np.zeros(len(rows.day), int)
    return locate(replace(rows, columns=others, event=rows.holds(new.conditions), stratum=unstratified))


def locate(rows: Comparison, least_rate: float = 0) -> tuple[Condition, ...]:
    """The slice in which most of a new kind of event has appeared, or nothing if it is all over.

    One where the event's rate stays under `least_rate` is of no interest, which spares confirming it.
    """
    if not rows.columns:
        return ()
    search = RiseSearch([Levels.of(column) for column in rows.columns], on_any_scale=False)
    if least_rate and not ((guess := search.best(rows)) and guess.contrast.inside.now >= least_rate):
        return ()
    found = _slices(rows, search, LEAST_SHARE * float(rows.whole.excess))
    return found[0].conditions if found and found[0].excess >= LOCATED_SHARE * rows.whole.excess else ()


def _merged(rows: Comparison, found: list[Attribution], latest: Attribution) -> list[Attribution]:
    """Two slices that differ only in one column's value are one slice with both values."""
    for position, earlier in enumerate(found):
        differing = set(earlier.conditions) ^ set(latest.conditions)
        if len(differing) != 2 or earlier.is_new or latest.is_new:
            continue
        one, other = differing
        if one.column == other.column and one.operator == other.operator == "in":
            both = replace(one, values=tuple(sorted(one.values + other.values, key=str)))
            conditions = tuple(both if condition in differing else condition for condition in earlier.conditions)
            inside = rows.holds(conditions)
            contrast = rows.contrast(inside, ~inside)
            merged = replace(earlier, conditions=conditions, contrast=contrast, excess=float(contrast.inside.excess))
            return [*found[:position], merged, *found[position + 1 :]]
    return [*found, latest]
