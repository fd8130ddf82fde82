"""What any threshold would have flagged, exactly."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from recallwatch.arrays import Floats, Mask
from recallwatch.catalog import metric_names
from recallwatch.config.decisions import DecisionSettings
from recallwatch.metrics.areas import Areas, exact_areas
from recallwatch.metrics.formulas import class_metrics, decision_metrics
from recallwatch.metrics.sampled import sampling_facts, with_facts_applied
from recallwatch.tallies.rows import Rows
from recallwatch.tallies.schema import NEGATIVE, POSITIVE
from recallwatch.tallies.sorted_scores import SortedScores

BOUNDS = metric_names(lambda metric: metric.bound_of is not None)


class Curve:
    """The scored rows of a binary model, or of one class against the rest. A row is flagged at score >= threshold."""

    def __init__(self, rows: Rows) -> None:
        scored = ~np.isnan(rows.scores[0])
        self._sides = [
            _sorted(rows, scored & side) for side in (rows.label == POSITIVE, rows.label == NEGATIVE, rows.label < 0)
        ]
        self._positives, self._negatives, self._unlabeled = self._sides
        self.n_positive = len(self._positives)
        self.n_labeled = self.n_positive + len(self._negatives)
        self.n = self.n_labeled + len(self._unlabeled)
        self.is_sampled = rows.is_sampled
        # Labelled rows stand in for all, unless they are no fair sample.
        self.n_ranked = self.n if self.is_sampled else self.n_labeled
        if self.is_sampled and (sampling := rows.sampling):
            own = replace(rows, weight=sampling.own_weight)
            self._all, self._unseen = _sorted(own, scored), _sorted(own, scored & sampling.unseen)

    def positive_scores(self) -> Floats:
        """Descending. Lowering a threshold between two of these only adds false positives."""
        return self._positives.distinct()[::-1]

    def areas(self) -> Areas:
        return exact_areas(self._positives, self._negatives)

    def kth_highest(self, k: int, *, labeled: bool) -> float:
        sides = [self._positives, self._negatives] if labeled else self._sides
        tops = np.concatenate([side.scores[-k:] for side in sides])
        return float(np.partition(tops, -k)[-k])

    def next_above(self, threshold: float) -> float:
        higher = (side.scores[side.scores.searchsorted(threshold, "right") :] for side in self._sides)
        return min((float(scores[0]) for scores in higher if len(scores)), default=np.inf)

    def next_below(self, threshold: float) -> float:
        lower = (side.scores[: side.scores.searchsorted(threshold)] for side in self._sides)
        return max((float(scores[-1]) for scores in lower if len(scores)), default=-np.inf)

    def at(self, thresholds: ArrayLike, settings: DecisionSettings, only: Sequence[str] = ()) -> pl.DataFrame:
        """The counts and metrics at each threshold. `n_flagged` counts rows, unlabelled ones too."""
        cuts, positives, negatives = np.asarray(thresholds, np.float64), self._positives, self._negatives
        first_positive, first_negative, first_unlabeled = (side.scores.searchsorted(cuts) for side in self._sides)
        n_flagged_labeled = self.n_labeled - first_positive - first_negative
        counts = {
            "threshold": cuts,
            "n_flagged": n_flagged_labeled + len(self._unlabeled) - first_unlabeled,
            "n_flagged_labeled": n_flagged_labeled,
            "tp": positives.weight_from(first_positive),
            "fp": negatives.weight_from(first_negative),
            "fn": positives.weight_below(first_positive),
            "tn": negatives.weight_below(first_negative),
        }
        squares = {
            "positive_weight_sq": positives.squared_weight_from(np.zeros_like(first_positive)),
            "flagged_weight_sq": positives.squared_weight_from(first_positive)
            + negatives.squared_weight_from(first_negative),
        }
        formulas = class_metrics(settings.beta, settings.costs)
        wanted = {name: formulas[name] for name in only or (*decision_metrics(settings.beta, settings.costs), *BOUNDS)}
        points = pl.DataFrame(counts | squares).with_columns(**wanted).drop(*squares)
        if not self.is_sampled:
            return points
        terms = self._sampling_terms(cuts)
        facts = pl.DataFrame(counts | terms).select(**sampling_facts(is_post_stratified=pl.lit(False)))
        return with_facts_applied(points.hstack(facts)).drop("label_basis")

    def _sampling_terms(self, cuts: Floats) -> dict[str, Floats]:
        """SAMPLING_TERMS at each threshold."""
        terms: dict[str, Floats] = {"weighted_cells": np.ones(len(cuts)), "reweighted_cells": np.zeros(len(cuts))}
        for side, above, below in (
            (self._positives, "tp_sq", "fn_sq"),
            (self._negatives, "fp_sq", "tn_sq"),
            (self._all, "flagged_rows_sq", "unflagged_rows_sq"),
        ):
            first = side.scores.searchsorted(cuts)
            terms[above] = side.squared_weight_from(first)
            terms[below] = side.squared_weight_from(np.zeros_like(first)) - terms[above]
        for side, above, below in (
            (self._all, "flagged_weight", "unflagged_weight"),
            (self._unseen, "unseen_flagged", "unseen_unflagged"),
        ):
            first = side.scores.searchsorted(cuts)
            terms[above], terms[below] = side.weight_from(first), side.weight_below(first)
        return terms


def _sorted(rows: Rows, keep: Mask) -> SortedScores:
    index = np.flatnonzero(keep)
    return SortedScores(rows.scores[0].take(index), None if rows.weight is None else rows.weight.take(index))
