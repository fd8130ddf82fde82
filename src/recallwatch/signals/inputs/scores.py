"""Whether the model's answers moved in the rows where an input broke. If they did not, nobody need be woken."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from recallwatch.arrays import Floats, Mask
from recallwatch.causes.columns import Column
from recallwatch.causes.comparison import Comparison
from recallwatch.signals.wording import percent
from recallwatch.tallies.schema import POSITIVE

MOVED_Z = 3.7  # a harmless break is tested on each of its first days, and in several ways
LEAST_MOVE = 0.15  # in standard deviations
# The other rows of the same days show how all scores moved, if there are enough of them.
_LEAST_CONTROLS, _LEAST_CONTROL_SHARE = 30, 0.1
_MOST_CLASSES = 8


@dataclass(frozen=True)
class Groups:
    rows: Comparison
    broken: Mask  # of the rows now
    like: Mask  # the broken rows' slice, in both periods

    @property
    def usual(self) -> Mask:
        return self.like & ~self.rows.is_now


def movement(groups: Groups, outputs: dict[str, Column], *, has_flags: bool) -> str | None:
    """A clause that says how they moved, by the first measure that shows it."""
    return next((words for values, words in _measures(groups, outputs, has_flags) if _has_moved(groups, values)), None)


def _measures(groups: Groups, outputs: dict[str, Column], has_flags: bool) -> Iterator[tuple[Floats, str]]:
    score, broken, usual = outputs["score"].values, groups.broken, groups.usual
    now, before = (score[side & ~np.isnan(score)] for side in (broken, usual))
    if len(now) and len(before):
        ranks = _ranks(np.nan_to_num(score, nan=-np.inf), groups)
        yield ranks, f"average a score of {now.mean():.3g}, where such rows had {before.mean():.3g}"
        # A value that is filled in with its mean leaves the scores' own mean alone, and narrows them.
        yield np.abs(ranks - 0.5), f"have scores that spread by {now.std():.2g}, where such rows had {before.std():.2g}"

    def share(chosen: Mask, what: str) -> tuple[Floats, str]:
        shares = percent(chosen[broken].mean()), percent(chosen[usual].mean())
        return chosen.astype(float), f"are {what} {shares[0]} of the time, where such rows had {shares[1]}"

    predicted = outputs["predicted"]
    if has_flags:
        yield share(outputs["flagged"].values == POSITIVE, "flagged")
    elif predicted.texts:
        counts = np.bincount(predicted.values[broken & ~np.isnan(predicted.values)].astype(np.intp))
        for code in np.argsort(-counts)[:_MOST_CLASSES]:
            yield share(predicted.values == code, f"given class {predicted.texts[code]}")


def _ranks(score: Floats, groups: Groups) -> Floats:
    """From 0 to 1, among the reference's scores on the row's own side of the slice."""
    ranks = np.full(len(score), 0.5)
    for side in (groups.like, ~groups.like):
        if len(ordered := np.sort(score[side & ~groups.rows.is_now])):
            below, upto = ordered.searchsorted(score[side]), ordered.searchsorted(score[side], "right")
            ranks[side] = (below + upto) / (2 * len(ordered))
    return ranks


def _has_moved(groups: Groups, values: Floats) -> bool:
    """A difference in differences, against how much that slice's scores wander from day to day."""
    rows, is_before = groups.rows, ~groups.rows.is_now
    centred = values.copy()
    for side in (groups.like, ~groups.like):
        centred[side] -= values[side & is_before].mean() if (side & is_before).any() else 0
    control = rows.is_now & ~groups.broken
    has_control = control.sum() >= max(_LEAST_CONTROLS, _LEAST_CONTROL_SHARE * rows.is_now.sum())
    own = centred[groups.broken].mean()
    move = own - (centred[control].mean() if has_control else 0)
    spread = max(centred[groups.usual].std(), centred[groups.broken].std(), centred[is_before].std() / 2)
    per_row = 1 / groups.broken.sum() + 1 / groups.usual.sum() + (1 / control.sum() if has_control else 0)
    error = spread * np.sqrt(per_row * rows.dispersion(groups.like if has_control else rows.day >= 0, centred))
    return bool(abs(move) > max(MOVED_Z * error, LEAST_MOVE * spread) and own * np.sign(move) > LEAST_MOVE * spread)
