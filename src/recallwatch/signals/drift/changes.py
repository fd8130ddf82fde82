"""What a significant shift amounts to in plain quantities, and whether it is for the worse."""

from dataclasses import dataclass

import numpy as np

from recallwatch.arrays import Floats, Mask
from recallwatch.signals.drift.cells import BINS, TINY, logit, ratio, sigmoid
from recallwatch.signals.drift.contrasts import BLIND, LEVEL, SLOPE
from recallwatch.signals.drift.curves import fit_line
from recallwatch.signals.drift.evidence import Evidence

# Where recall is near 0 or 1, or the model nearly perfect, a clear shift in log odds can still be a handful of rows.
LEAST_RECALL_DROP = 0.005
LEAST_CHANGE = 0.09  # relative, of the slope or of the positive rate at low scores
LEAST_MISPLACED = 0.015  # share of the rarer class that the reference's curve puts in the wrong bins


@dataclass(frozen=True)
class RecallChange:
    before: float
    now: float  # adjusted to what it should be once the labels are in
    positives: float  # effective number
    extra_misses: float
    extra_false_alarms: float

    @property
    def is_harmful(self) -> bool:
        return self.before - self.now >= min(LEAST_RECALL_DROP, self.before / 2)


@dataclass(frozen=True)
class CalibrationChange:
    labels: float  # effective number
    mean_score: float
    rate_before: float  # the share of positives that the reference had at these scores
    rate_now: float
    slope_before: float
    slope_now: float
    low_before: float  # the same two shares among the lowest scores
    low_now: float
    low_score: float  # the highest mean score among those
    is_material: bool
    worsened: tuple[bool, bool, bool]  # level, slope and low scores, each against the diagonal
    ranks_better: bool
    ranks_worse: bool

    def is_harmful(self, test: int) -> bool:
        """Scores that have moved towards the truth are an improvement, and so is a model that has got better."""
        # Those two tests look mostly within days. What pages must also show in the days taken together.
        if test == BLIND and self.low_now < (1 + LEAST_CHANGE) * self.low_before:
            return False
        if test == SLOPE and abs(self.slope_now - self.slope_before) < LEAST_CHANGE * abs(self.slope_before):
            return False
        return self.is_material and not self.ranks_better and (self.worsened[test - LEVEL] or self.ranks_worse)


def recall_change(evidence: Evidence, unit: int, onset: int) -> RecallChange:
    units, baseline, slots = evidence.cells.units, evidence.baseline, evidence.slots(onset)
    classes = np.flatnonzero((units.headline == unit) & ~units.is_headline)
    parts = classes if len(classes) else np.array([unit])
    counts = evidence.counts[np.ix_(slots, parts)][..., BINS:]
    reference = baseline.counts[:, parts, :, BINS:]
    flag_rates = ratio(reference[..., 1], reference.sum(-1))
    weight = counts[:, :, 0].sum(-1)  # [day, part, actual]
    negatives, positives = weight.sum((0, 1))
    false_alarms, hits = counts[:, :, 0, :, 1].sum((0, 1))
    usual_false_alarms, usual_hits = (weight * flag_rates[evidence.stages[slots]]).sum((0, 1))
    before = ratio((weight * flag_rates[-1])[..., 1].sum(), positives)
    now = ratio(hits, positives)
    if 0 < now < 1 and 0 < usual_hits < positives:
        now = sigmoid(logit(now) + logit(before) - logit(usual_hits / positives))
    return RecallChange(
        float(before),
        float(now),
        float(ratio(positives**2, counts[:, :, -1, 1].sum())),
        float(usual_hits - hits),
        float(false_alarms - usual_false_alarms) if negatives and len(parts) == 1 else 0.0,
    )


def calibration_change(evidence: Evidence, unit: int, onset: int) -> CalibrationChange:
    slots, span = evidence.slots(onset), evidence.span(onset, np.array([unit]))
    baseline, stages = evidence.baseline, evidence.stages[slots]
    counts, logits = evidence.counts[slots, unit, :, :, :BINS], evidence.logits[slots, unit].astype(float)
    offset, slope = baseline.curves.offset[:, unit], baseline.curves.slope[:, unit]
    daily = counts[:, 0].sum(1)
    observed, size = counts[:, 0].sum(0), daily.sum(0)
    scores, expected, mature = (
        (daily * sigmoid(odds)).sum(0)
        for odds in (logits, offset[stages] + slope[stages, None] * logits, offset[-1] + slope[-1] * logits)
    )
    total = max(size.sum(), TINY)
    rows = float(ratio(total**2, counts[:, -1].sum()))

    def shares(where: Mask) -> tuple[float, float, float]:
        """The mean score, and the positive rate before and now as they would be with all labels in."""
        score, before, usual, now = (
            ratio(v[where].sum(), size[where].sum()) for v in (scores, mature, expected, observed[1])
        )
        return float(score), float(before), float(sigmoid(logit(now) + logit(before) - logit(usual)))

    def is_further(score: float, before: float, now: float) -> bool:
        return bool(abs(logit(now) - logit(score)) > abs(logit(before) - logit(score)))

    # The scores at which the blind-spot test counts a positive as a surprise.
    low = (size > 0) & (baseline.curves.blindness[-1, unit] > baseline.curves.centres[-1, unit, 1])
    level, lowest = shares(size > 0), shares(low)
    mean_logits = logit(ratio(scores, size))
    turn = _slope(observed[1] * rows / total, size * rows / total, mean_logits, logit(ratio(expected, size)))
    slope_before = 1 + _slope(mature * rows / total, size * rows / total, mean_logits, mean_logits)
    slope_now = slope_before + turn

    reference = baseline.counts[:, unit, :, :BINS]
    alike = np.tensordot(ratio(daily.sum(1), reference.sum((1, 2))[stages]), reference[stages], 1)
    gain = _ranking(observed) - _ranking(alike)
    rarer = observed.sum(1).min()
    auc = np.clip(_ranking(alike), 0.01, 0.99)
    error = np.sqrt(span.dispersion[0, 0, SLOPE] * auc * (1 - auc) / 2 / max(rarer * rows / total, 1))
    # A model that has got better shows it in its ranking about as clearly as in its calibration, and in a steeper
    # slope. Any other gain in ranking must stand on its own.
    needed = max(1, 0.3 * span.strength()[0, 0, LEVEL:].max()) if turn > 0 else 3.5
    losses = np.logaddexp(0, np.stack([mean_logits, -mean_logits])) * (size > 0)
    # Each class keeps the reference's share, since fewer positives alone would lower the loss.
    excess_loss = (losses * (observed * ratio(alike.sum(1), observed.sum(1))[:, None] - alike)).sum()
    return CalibrationChange(
        rows,
        *level,
        slope_before,
        slope_now,
        *lowest[1:],
        float(ratio(scores, size)[low].max(initial=0)),
        is_material=bool(np.abs(observed[1] - expected).sum() >= LEAST_MISPLACED * rarer),
        worsened=(
            is_further(*level),
            abs(np.log(max(slope_now, 1e-3))) > abs(np.log(max(slope_before, 1e-3))),
            is_further(*lowest),
        ),
        ranks_better=bool(rarer > 0 and gain > needed * error and excess_loss < 0),
        ranks_worse=bool(rarer > 0 and -gain > max(2 * error, 0.005)),
    )


def _slope(positives: Floats, size: Floats, logits: Floats, expected: Floats) -> float:
    """How much steeper outcomes are than the `expected` log odds."""
    return float(
        fit_line(positives[None], size[None], logits[None], expected[None], np.zeros((1, 2)), (4.0, 2.0))[0, 1]
    )


def _ranking(counts: Floats) -> float:
    """The area under the ROC curve of [actual, bin]."""
    negatives, positives = counts
    return float(ratio(positives @ (negatives.cumsum() - negatives / 2), positives.sum() * negatives.sum()))
