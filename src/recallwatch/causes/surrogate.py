"""A small model of a number by the searchable columns: an effect for each level, and for pairs of the main columns."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.causes.levels import Levels

_PASSES = 3  # over the columns. More explain hardly any more
_PRIOR_ROWS = 10  # an effect is shrunk as if so many more rows had shown none
_PAIRED_COLUMNS, _GROUPS = 6, 8  # for pairs, each column's levels are put in so many groups, by their effects


def predicted(target: Floats, weight: Floats, levels: Sequence[Levels], is_fitted: Mask, wanted: Mask) -> Floats:
    """For the `wanted` rows, by ridge regression on the fitted ones."""
    fitted, unseen = np.flatnonzero(is_fitted), np.flatnonzero(wanted)
    order = np.concatenate([fitted, unseen])
    weight = weight[fitted] / weight[fitted].mean()
    fit = _Backfit(target[fitted], weight, len(order))
    codes = [each.of_rows[order].astype(np.intp) for each in levels]
    effects = fit.add(codes, _PASSES)
    spreads = [weight @ effect[code[: len(fitted)]] ** 2 for code, effect in zip(codes, effects, strict=True)]
    groups = [_grouped(codes[i], effects[i]) for i in np.argsort(spreads)[-_PAIRED_COLUMNS:]]
    fit.add([_GROUPS * one + other for one, other in combinations(groups, 2)], passes=1)
    return fit.values[len(fitted) :]


def _grouped(code: Integers, effect: Floats) -> Integers:
    """Into _GROUPS at most, of about equal size."""
    if len(effect) <= _GROUPS:
        return code
    order, sizes = effect.argsort(), np.bincount(code, minlength=len(effect))
    middle = np.empty(len(effect))
    middle[order] = sizes[order].cumsum() - sizes[order] / 2
    groups: Integers = np.minimum(_GROUPS * middle // len(code), _GROUPS - 1).astype(np.intp)[code]
    return groups


class _Backfit:
    """The first of its rows have a target, and the others are only predicted."""

    def __init__(self, target: Floats, weight: Floats, n_rows: int) -> None:
        self._weight, self.values = weight, np.full(n_rows, np.average(target, weights=weight))
        self._residual = target - self.values[: len(target)]

    def add(self, codes: Sequence[Integers], passes: int) -> list[Floats]:
        """Fits an effect for each code of each term in turn, to what the others leave."""
        known = [code[: len(self._weight)] for code in codes]
        effects = [np.zeros(code.max() + 1) for code in codes]
        sizes = [np.bincount(code, self._weight, len(effect)) for code, effect in zip(known, effects, strict=True)]
        for _ in range(passes):
            for code, size, effect in zip(known, sizes, effects, strict=True):
                left = np.bincount(code, self._weight * self._residual, len(effect))
                step = (left - _PRIOR_ROWS * effect) / (size + _PRIOR_ROWS)
                effect += step
                self._residual -= step[code]
        for code, effect in zip(codes, effects, strict=True):
            self.values += effect[code]
        return list(effects)
