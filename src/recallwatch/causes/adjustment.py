"""Each positive's score against what positives with like inputs had in the reference: a regression adjustment.

Most of the spread of scores, and so of misses, is due to the inputs. With that taken out, a fault in how rows are
scored shows in a quarter as many labels. A change in which rows are positive does not show at all, since they are
scored as such rows always were. So this view adds to that of the misses, and never replaces it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.causes.comparison import Comparison
from recallwatch.causes.levels import Levels
from recallwatch.causes.surrogate import predicted

LOW_SHARE = 0.03  # of the reference's positives count as scored low. Far fewer would be too rare to count in a slice
_LEAST_ROWS = 200  # with scores, in each half of the reference
_LEAST_DISTINCT_SCORES = 20  # with fewer, a score says little more than the decision does
_STRATA = 20
_CAPPED_SHARE = 0.1  # the highest scores count as equal: their long tail would take up the fit, and holds no misses
_SUREST = 1e-4  # a score of 0 or 1 has no logit, and one near to them would outweigh all others in a fit


@dataclass(frozen=True)
class Adjustment:
    stratum: Integers  # by the score that a row's inputs predict
    is_low: Mask  # its score is far below that
    exposure: Floats  # from 0 to 1: a row that is expected to score low has little room to fall

    @classmethod
    def of(cls, rows: Comparison, levels: Sequence[Levels]) -> Self | None:
        """Nothing if the reference has too few scores."""
        if rows.score is None:
            return None
        is_scored = np.isfinite(rows.score)
        is_fitted = is_scored & ~rows.is_now & (rows.weight > 0)
        is_odd = rows.on_odd_days()
        if min(np.bincount(is_odd[is_fitted], minlength=2)) < _LEAST_ROWS:
            return None
        score = _on_additive_scale(rows.score, is_fitted)
        ordered = np.sort(score[is_fitted])
        if np.count_nonzero(np.diff(ordered)) < _LEAST_DISTINCT_SCORES:
            return None
        score = np.minimum(score, np.quantile(ordered, 1 - _CAPPED_SHARE))
        # Each day is predicted from the other half's, or the reference would fit better than any later day.
        expected = np.empty(len(score))
        for half in (is_odd, ~is_odd):
            expected[half] = predicted(score, rows.weight, levels, is_fitted & ~half, wanted=half)
        bound = expected + np.quantile((score - expected)[is_fitted], LOW_SHARE)
        cuts = ordered[np.arange(1, _STRATA) * len(ordered) // _STRATA]
        # A fault may give rows arbitrary scores, which are low as often as `room` says, or lower all alike.
        room = is_scored * ordered.searchsorted(bound) / len(ordered)
        return cls(cuts.searchsorted(expected), score < bound, exposure=np.sqrt(room))

    def low_scores(self, rows: Comparison) -> Comparison:
        """With a low score as the event.

        Rows count by how well a fault could show in them, or the top of a broken slice would beat the whole of it.
        """
        return replace(rows, event=self.is_low).reweighted(self.exposure)

    def like_for_like(self, rows: Comparison) -> Comparison:
        """With each row's miss compared with those of the rows that were expected to score as it was."""
        return replace(rows, stratum=_STRATA * rows.stratum + self.stratum)


def _on_additive_scale(score: Floats, is_fitted: Mask) -> Floats:
    """Probabilities become logits, on which inputs add up and a shift of all scores is the same for each."""
    score = score.astype(np.float64)
    if score[is_fitted].min() < 0 or score[is_fitted].max() > 1:
        return score
    score = score.clip(_SUREST, 1 - _SUREST)
    return np.log(score / (1 - score))
