"""Dividing a rise in errors between changes of mix and slices that got worse."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from recallwatch.causes.columns import Condition
from recallwatch.causes.comparison import Comparison
from recallwatch.causes.contrast import BEFORE, NOW, Contrast
from recallwatch.causes.levels import Levels
from recallwatch.causes.search import CONFIRMING_Z, STANDS_OUT_BY, MixSearch, RiseSearch, Slice

MOST_MIXES, MOST_SLICES = 2, 4
LEAST_SHARE = 0.15  # of the excess, for a finding to be worth anyone's time
_LEAST_Z_LEFT = 1  # of the rise in the rows that are left, for them to be searched again
_PROMISING = 3.2  # chance gives the best condition this about one time in ten. Half of a pair may have no more
LOCATED_SHARE = 0.7


@dataclass(frozen=True)
class Attribution:
    kind: Literal["slice", "mix"]
    conditions: tuple[Condition, ...]
    contrast: Contrast
    excess: float  # the weight of the extra events that it accounts for
    is_new: bool = False
    chance: float = 1  # that a search would find so clear a slice where there is none


def attribute(rows: Comparison, alerted: Sequence[tuple[Condition, ...]] = ()) -> list[Attribution]:
    """The largest first. Changes of mix are taken out first, or each slice that overlaps one would look worse."""
    if not rows.columns or not rows.whole.weight.all():
        return []
    levels, least = [Levels.of(column) for column in rows.columns], LEAST_SHARE * max(float(rows.whole.excess), 0)
    mixes, rows = _mixes(rows, MixSearch(levels), least)
    slices = _slices(rows, RiseSearch(levels), least) or _standing_out(rows, alerted)
    return sorted([*mixes, *slices], key=lambda each: -each.excess)


def is_due_to_mix(rows: Comparison) -> bool:
    half = float(rows.whole.excess) / 2
    if not rows.columns or not rows.total[BEFORE, 1].any():
        return False
    return bool(_mixes(rows, MixSearch([Levels.of(column) for column in rows.columns]), half)[0])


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


def _slices(rows: Comparison, search: RiseSearch, least: float) -> list[Attribution]:
    """Each is looked for among the rows that the ones before it leave."""
    found: list[Attribution] = []
    left = np.ones(len(rows.day), bool)
    for _ in range(MOST_SLICES):
        if found and rows.scaled(left).whole.z < _LEAST_Z_LEFT:
            break
        best = search.best(rows.scaled(left))
        if best and best.is_new and search.on_any_scale and (home := _home(rows, best)):
            rows = rows.stratified(rows.holds(home))
            best = search.best(rows.scaled(left))
        if not best or best.contrast.inside.excess < least or not search.is_confirmed(rows.scaled(left), best):
            break
        excess, chance = float(best.contrast.inside.excess), search.chance(rows.scaled(left), best)
        latest = Attribution("slice", best.conditions, best.contrast, excess, best.is_new, chance)
        found = _merged(rows, found, latest)
        left &= ~rows.holds(best.conditions)
        least = max(least, LEAST_SHARE * latest.excess)
    return found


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


def has_promise(rows: Comparison, *, in_any_pair: bool) -> bool:
    """Whether some slice is clear enough for `attribute` to be worth its time.

    Pairs are costly, so unless `in_any_pair` they are tried only if one condition shows something alone.
    """
    if not rows.columns or not rows.whole.weight.all():
        return False
    search = RiseSearch([Levels.of(column) for column in rows.columns])
    best = search.best(rows) if in_any_pair or search.best_alone(rows) >= _PROMISING else None
    return best is not None and search.chance(rows, best) < 1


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
            merged = Attribution("slice", conditions, contrast, float(contrast.inside.excess), chance=earlier.chance)
            return [*found[:position], merged, *found[position + 1 :]]
    return [*found, latest]
