"""What any threshold would have flagged, exactly."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from recallwatch.config.decisions import DecisionSettings
from recallwatch.metrics.formulas import class_metrics, decision_metrics
from recallwatch.tallies.rows import Floats, Mask, Rows
from recallwatch.tallies.schema import NEGATIVE, POSITIVE

BOUNDS = ["recall_lower", "recall_upper", "precision_lower", "precision_upper"]


@dataclass(frozen=True)
class _Side:
    scores: Floats  # ascending
    weight: Floats | None

    @classmethod
    def of(cls, rows: Rows, keep: Mask) -> "_Side":
        scores = rows.scores[0][keep]
        if rows.weight is None:
            return cls(np.sort(scores), None)
        order = np.argsort(scores)
        return cls(scores[order], rows.weight[keep][order])

    def split(self, thresholds: Floats, power: int = 1) -> tuple[Floats, Floats]:
        """The weight, to a power, at or above each threshold and below it. Each is summed, so none is exactly 0."""
        place = self.scores.searchsorted(thresholds)
        if self.weight is None or power == 0:
            return (len(self.scores) - place).astype(np.float64), place.astype(np.float64)
        weight = self.weight**power
        return np.append(np.cumsum(weight[::-1])[::-1], 0)[place], np.append(0, np.cumsum(weight))[place]


class Curve:
    """The scored rows of a binary model, or of one class against the rest. A row is flagged at score >= threshold."""

    def __init__(self, rows: Rows) -> None:
        scored = ~np.isnan(rows.scores[0])
        self._positives, self._negatives, self._unlabeled = (
            _Side.of(rows, scored & side) for side in (rows.label == POSITIVE, rows.label == NEGATIVE, rows.label < 0)
        )
        self.n_positive = len(self._positives.scores)
        self.n_labeled = self.n_positive + len(self._negatives.scores)
        self.n = self.n_labeled + len(self._unlabeled.scores)

    def positive_scores(self) -> Floats:
        """Descending. Lowering a threshold between two of these only adds false positives."""
        return np.unique(self._positives.scores)[::-1]

    def kth_highest(self, k: int, *, labeled: bool) -> float:
        sides = [self._positives, self._negatives, *[self._unlabeled] * (not labeled)]
        tops = np.concatenate([side.scores[-k:] for side in sides])
        return float(np.partition(tops, -k)[-k])

    def next_above(self, threshold: float) -> float:
        sides = (self._positives.scores, self._negatives.scores, self._unlabeled.scores)
        higher = (side[side.searchsorted(threshold, "right") :] for side in sides)
        return min((float(side[0]) for side in higher if len(side)), default=np.inf)

    def next_below(self, threshold: float) -> float:
        sides = (self._positives.scores, self._negatives.scores, self._unlabeled.scores)
        return max((float(s[place - 1]) for s in sides if (place := s.searchsorted(threshold))), default=-np.inf)

    def at(self, thresholds: ArrayLike, settings: DecisionSettings, only: Sequence[str] = ()) -> pl.DataFrame:
        """The counts and metrics at each threshold. `n_flagged` counts rows, unlabelled ones too."""
        cuts = np.asarray(thresholds, np.float64)
        (tp, fn), (fp, tn) = self._positives.split(cuts), self._negatives.split(cuts)
        (tp_sq, fn_sq), (fp_sq, _) = self._positives.split(cuts, 2), self._negatives.split(cuts, 2)
        n_labeled = self._positives.split(cuts, 0)[0] + self._negatives.split(cuts, 0)[0]
        counts = {
            "threshold": cuts,
            "n_flagged": (n_labeled + self._unlabeled.split(cuts, 0)[0]).astype(np.int64),
            "n_flagged_labeled": n_labeled.astype(np.int64),
            **{"tp": tp, "fp": fp, "fn": fn, "tn": tn},
            **{"positive_weight_sq": tp_sq + fn_sq, "flagged_weight_sq": tp_sq + fp_sq},
        }
        formulas = class_metrics(settings.beta, settings.costs)
        wanted = {name: formulas[name] for name in only or (*decision_metrics(settings.beta, settings.costs), *BOUNDS)}
        return pl.DataFrame(counts).with_columns(**wanted).drop("positive_weight_sq", "flagged_weight_sq")
