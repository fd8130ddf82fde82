"""What a significant shift amounts to in plain quantities, and whether it is for the worse."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Mask, quotient
from recallwatch.metrics.areas import binned_roc_auc
from recallwatch.metrics.sampled import share_bounds
from recallwatch.signals.drift.cells import SCORES, logit, sigmoid
from recallwatch.signals.drift.contrasts import CALIBRATION, Drift
from recallwatch.signals.drift.curves import fit_line
from recallwatch.signals.drift.misses import Errors
from recallwatch.signals.drift.recent import RecentDays
from recallwatch.tallies.schema import NEGATIVE, POSITIVE

# Where recall is near 0 or 1, or the model nearly perfect, a clear shift in log odds can still be a handful of rows.
LEAST_FALL = 0.005  # in recall, precision or AUC
LEAST_RELATIVE_CHANGE = 0.09  # of the slope, or of the positive rate at low scores
LEAST_MISPLACED = 0.015  # the share of the rarer class that the reference's curve puts in the wrong bins
# Standard errors by which AUC must fall to be worse, and rise to be better.
RANKS_WORSE_AT, RANKS_BETTER_AT = 2.0, 3.5
# A model that has got better has a steeper slope, and shows it in its AUC at least this share as clearly, and by
# at least one standard error.
CLARITY_OF_AN_IMPROVEMENT, STEEPER_RANKS_BETTER_AT = 0.3, 1.0
# The variance of an AUC is about this share of a proportion's among the rarer class (Hanley and McNeil's formula gives
# from a third to two thirds). It would vanish at an AUC of 0 or 1, so the AUC is kept this far from both.
AUC_VARIANCE_SHARE, AUC_MARGIN = 0.5, 0.01
_FLATTEST_SLOPE = 1e-3  # stands in for a slope of zero or less, which has no logarithm
_WEAK_PRIOR = 4.0, 2.0  # only keeps a fitted line finite


@dataclass(frozen=True)
class Fall:
    """Of recall or precision."""

    before: float
    now: float  # adjusted to what it should be once the labels are in
    labels: float  # the effective number that it rests on
    extra_misses: float  # in the labels so far, as are the false alarms
    extra_false_alarms: float
    eventual_extra_misses: float
    bounds: tuple[float, float]  # of `now`: a 95% interval for the sampling of its labels

    @property
    def is_harmful(self) -> bool:
        return self.before - self.now >= min(LEAST_FALL, self.before / 2)


def recall_fall(errors: Errors, unit: int) -> Fall:
    total = Errors(*(values[:, unit].sum() for values in vars(errors).values()))
    before, usual, now = (
        float(1 - quotient(missed, total.positives))
        for missed in (total.settled_missed, total.expected_missed, total.missed)
    )
    bounds = _bounds(total, total.missed, total.squared_missed)
    now, lower, upper = (_as_if_settled(share, usual, before) for share in (now, *bounds))
    return Fall(
        float(before),
        now,
        float(quotient(total.positives**2, total.squared_positives)),
        float(total.missed - total.expected_missed),
        float(total.false_alarms - total.usual_false_alarms),
        float(total.eventual_positives * (before - now)),
        (lower, upper),
    )


def precision_fall(errors: Errors, unit: int, before: float) -> Fall:
    total = Errors(*(values[:, unit].sum() for values in vars(errors).values()))
    hits = total.positives - total.missed
    flagged, usual = hits + total.false_alarms, quotient(hits, hits + total.expected_false_alarms)
    bounds = _bounds(total, total.false_alarms, total.squared_flagged - total.squared_positives + total.squared_missed)
    now, lower, upper = (_as_if_settled(share, usual, before) for share in (quotient(hits, flagged), *bounds))
    labels = float(quotient(flagged**2, total.squared_flagged))
    return Fall(before, now, labels, 0.0, float(total.false_alarms - total.expected_false_alarms), 0.0, (lower, upper))


def _bounds(total: Errors, errors: Floats, squared_errors: Floats) -> tuple[float, float]:
    """Of the share that hits have of hits and these errors."""
    sides = (total.positives - total.missed, total.squared_positives - total.squared_missed), (errors, squared_errors)
    sizes = [(float(size), float(squared / size) if size > 0 and squared > 0 else 1.0) for size, squared in sides]
    lower, upper = share_bounds(*(pl.lit(value) for side in sizes for value in side))
    return pl.select(lower=lower, upper=upper).row(0)


def _as_if_settled(now: Floats | float, usual_at_that_age: Floats | float, usual: Floats | float) -> float:
    """A share among young labels, moved by as many log odds as the reference's moved when the rest came in."""
    if 0 < now < 1 and 0 < usual_at_that_age < 1:
        return float(sigmoid(logit(now) + logit(usual) - logit(usual_at_that_age)))
    return float(now)


class Rates(NamedTuple):
    """Of some scores: their mean, and the share of positives at them in the reference and now."""

    score: float
    before: float
    now: float

    @property
    def is_further_from_the_scores(self) -> bool:
        return bool(abs(logit(self.now) - logit(self.score)) > abs(logit(self.before) - logit(self.score)))


@dataclass(frozen=True)
class CalibrationChange:
    labels: float  # effective number
    level: Rates
    lowest: Rates  # of the scores at which the blind-spot test counts a positive as a surprise
    lowest_up_to: float
    slope_before: float
    slope_now: float
    is_material: bool
    ranks_better: bool
    ranks_worse: bool

    def is_harmful(self, test: int) -> bool:
        """Scores that have moved towards the truth are an improvement, and so is a model that has got better."""
        # The last two tests look within days. What pages must also show in the days taken together.
        if test == Drift.LEVEL:
            is_further, shows = self.level.is_further_from_the_scores, True
        elif test == Drift.SLOPE:
            before, now = (abs(np.log(max(slope, _FLATTEST_SLOPE))) for slope in (self.slope_before, self.slope_now))
            is_further = now > before
            shows = abs(self.slope_now - self.slope_before) >= LEAST_RELATIVE_CHANGE * abs(self.slope_before)
        else:
            is_further = self.lowest.is_further_from_the_scores
            shows = self.lowest.now >= (1 + LEAST_RELATIVE_CHANGE) * self.lowest.before
        return shows and self.is_material and not self.ranks_better and (is_further or self.ranks_worse)


def calibration_change(recent: RecentDays, unit: int, onset: int) -> CalibrationChange | None:
    """None if no day since the onset has both classes to compare."""
    days = [seen for seen in recent.since(onset) if seen.stage.normal.testable[unit, Drift.LEVEL]]
    if not days:
        return None
    weight = np.array([seen.aged.counts.weight[unit, :, SCORES] for seen in days])  # [day, actual, bin]
    logits = np.array([seen.aged.logits[unit] for seen in days])  # [day, bin]
    at_own_age = [seen.stage.normal.curves for seen in days]
    settled, daily = recent.baseline.oldest.normal.curves, weight.sum(1)
    offsets, slopes = np.array([c.offset[unit] for c in at_own_age]), np.array([c.slope[unit] for c in at_own_age])
    # The positives in each bin as the scores say, and as the reference would have at the days' ages and in the end.
    scores, expected, usual = (
        (daily * sigmoid(log_odds)).sum(0)
        for log_odds in (
            logits,
            offsets + slopes[:, None] * logits,
            settled.offset[unit] + settled.slope[unit] * logits,
        )
    )
    observed, size = weight.sum(0), daily.sum(0)
    squared = sum(seen.aged.counts.squared[unit, :, SCORES].sum() for seen in days)
    rows_per_weight = quotient(size.sum(), squared)

    def rates(bins: Mask) -> Rates:
        score, before, at_that_age, now = (
            quotient(positives[bins].sum(), size[bins].sum())
            for positives in (scores, usual, expected, observed[POSITIVE])
        )
        return Rates(float(score), float(before), _as_if_settled(now, at_that_age, before))

    mean_logits = logit(quotient(scores, size))

    def slope_against(positives: Floats, log_odds: Floats) -> float:
        rows = (positives * rows_per_weight)[None], (size * rows_per_weight)[None]
        [[_, slope]] = fit_line(*rows, mean_logits[None], log_odds[None], np.zeros((1, 2)), _WEAK_PRIOR)
        return float(slope)

    turn = slope_against(observed[POSITIVE], logit(quotient(expected, size)))
    slope_before = 1 + slope_against(usual, mean_logits)

    # The reference's rows, in the same mix of ages as these days.
    references = np.array([seen.stage.normal.counts[unit, :, SCORES] for seen in days])
    alike = np.einsum("d,dab->ab", quotient(daily.sum(1), references.sum((1, 2))), references)
    span, rarer = recent.span(onset, np.array([unit])), observed.sum(-1).min()
    dispersion = (span.error**2 * span.information)[0, 0, Drift.SLOPE]
    gain, error = _gain_in_auc(observed, alike, rarer * rows_per_weight, dispersion)
    clarity = span.strength()[0, 0, CALIBRATION].max()
    better_at = max(STEEPER_RANKS_BETTER_AT, CLARITY_OF_AN_IMPROVEMENT * clarity) if turn > 0 else RANKS_BETTER_AT
    is_low = (size > 0) & (settled.blind_score[unit] > 0)
    return CalibrationChange(
        labels=float(size.sum() * rows_per_weight),
        level=rates(size > 0),
        lowest=rates(is_low),
        lowest_up_to=float(quotient(scores, size)[is_low].max(initial=0)),
        slope_before=slope_before,
        slope_now=slope_before + turn,
        is_material=bool(np.abs(observed[POSITIVE] - expected).sum() >= LEAST_MISPLACED * rarer),
        ranks_better=bool(gain > better_at * error and _excess_loss(observed, alike, mean_logits) < 0),
        ranks_worse=bool(-gain > max(RANKS_WORSE_AT * error, LEAST_FALL)),
    )


def _gain_in_auc(now: Floats, before: Floats, rarer_rows: Floats, dispersion: float) -> tuple[float, float]:
    """Between counts [actual, bin], with a rough standard error."""
    area_now, area_before = (binned_roc_auc(counts[POSITIVE], counts[NEGATIVE]) for counts in (now, before))
    if area_now is None or area_before is None:
        return 0.0, 0.0
    area = min(max(area_before, AUC_MARGIN), 1 - AUC_MARGIN)
    variance = AUC_VARIANCE_SHARE * area * (1 - area) / max(float(rarer_rows), 1)
    return area_now - area_before, float(np.sqrt(dispersion * variance))


def _excess_loss(now: Floats, before: Floats, logits: Floats) -> float:
    """The rise in log loss. Each class keeps its share of before, since fewer positives alone would lower the loss."""
    losses = np.logaddexp(0, np.stack([logits, -logits])) * (now.sum(0) > 0)  # [actual, bin]
    return float((losses * (now * quotient(before.sum(-1), now.sum(-1))[:, None] - before)).sum())
