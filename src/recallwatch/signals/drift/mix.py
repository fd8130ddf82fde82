"""How much of a shift is only a change in the traffic: to slices that always differed, or to a lower risk."""

from dataclasses import dataclass

import numpy as np

from recallwatch.arrays import Floats, Integers, Mask, quotient
from recallwatch.signals.drift.baseline import Baseline
from recallwatch.signals.drift.cells import ACTUAL_AXIS, SCORES, Units, logit, sigmoid
from recallwatch.signals.drift.contrasts import CALIBRATION, Drift, by_test
from recallwatch.signals.drift.recent import RecentDays
from recallwatch.signals.drift.spans import Spans
from recallwatch.tallies.schema import POSITIVE

# A slice that the reference never saw may be an easier or a harder one. This is the standard deviation between
# slices, until those that the reference did see say otherwise. It counts for as much as this many of them.
BETWEEN_SLICES, PRIOR_SLICES = by_test(recall=0.3, level=0.15, slope=0.1, blind_spot=0.015, precision=0.3), 2
# With no probabilities, no other test would catch a bad new slice, so it gets less room.
WITHOUT_PROBABILITIES = 0.5
# The two ways to take a mean differ a little by chance. A smaller share of the shift than this is not put down to mix.
LEAST_SHARE = 0.3
# When positives become rarer and the scores know it, fewer reach the threshold. A calibrated model with an AUC of 0.8
# then loses about this much in the log odds of recall for each that prevalence loses, and a better one less.
RECALL_PER_PREVALENCE = 1.5


def new_slice_variance(baseline: Baseline) -> Floats:
    """[unit, test]: how far each slice that has no reference of its own may be from overall's, as a variance.

    A new model version gets no such room: it sees the same traffic, and should do as well.
    """
    units, normal = baseline.units, baseline.oldest.normal
    has_probabilities = normal.testable[:, CALIBRATION].any() or not normal.testable[:, Drift.PRECISION].any()
    prior = (BETWEEN_SLICES if has_probabilities else WITHOUT_PROBABILITIES * BETWEEN_SLICES) ** 2
    variance: Floats = (~normal.is_own & ~units.is_version)[:, None] * prior
    for test, share in ((Drift.RECALL, normal.curves.recall), (Drift.PRECISION, normal.curves.precision)):
        log_odds = np.log(share / (1 - share))
        error = normal.mean_variance[:, test]
        # Only a slice that is measured more finely than slices differ can tell how they differ.
        tells = normal.is_own & normal.testable[:, test] & (error < prior[test])
        group = units.segment * len(units) + units.overall
        group = np.unique(group, return_inverse=True)[1]
        count = np.bincount(group, tells)
        mean = quotient(np.bincount(group, tells * log_odds), count)
        squares = np.bincount(group, tells * (log_odds - mean[group]) ** 2)
        between = (PRIOR_SLICES * prior[test] + squares) / (PRIOR_SLICES + np.maximum(count - 1, 0))
        variance[:, test] *= between[group] / prior[test]
    return variance


@dataclass(frozen=True)
class MixEffect:
    """Of one segment on one overall unit. Arrays are [span, test]."""

    slices: Integers
    explained: Floats  # the part of the shift that goes when each slice is compared with its own reference
    reference_variance: Floats  # of those references together


def mix_effects(spans: Spans, units: Units, unit: int, live: Mask) -> list[MixEffect]:
    """One for each segment. Versions are not one: traffic that moves to a worse version is a real loss."""
    is_part = (units.overall == unit) & ~units.is_overall & ~units.is_version & live
    effects = []
    for segment in np.unique(units.segment[is_part]):
        slices = np.flatnonzero(is_part & (units.segment == segment))
        information = spans.information[:, slices]
        total = information.sum(1, keepdims=True)
        shares = quotient(information, total)
        within_slices = (shares * spans.shift[:, slices]).sum(1)
        shift = spans.shift[:, unit]
        explained = (shift - within_slices) * np.sign(shift) * (total[:, 0] > 0)
        explained *= explained > LEAST_SHARE * np.abs(shift)
        effects.append(MixEffect(slices, explained, (shares**2 * spans.reference_variance[:, slices]).sum(1)))
    return effects


def due_to_lower_risk(recent: RecentDays, lengths: Integers, since: int, units: Integers) -> Floats:
    """[span, unit]: the fall in recall that comes with a fall in prevalence which both scores and labels show."""
    seen = recent.since(since)[::-1]
    if not seen:
        return np.zeros((len(lengths), len(units)))
    sums = np.zeros((len(seen), 4, len(units)))
    for stage in recent.baseline.stages:
        if not (places := [place for place, day in enumerate(seen) if day.stage is stage]):
            continue
        normal = stage.normal
        weight = np.array([seen[place].aged.counts.weight[units] for place in places])[..., SCORES]
        logits = np.array([seen[place].aged.logits[units] for place in places])
        rate = sigmoid(normal.curves.offset[units] + normal.curves.slope[units, None] * logits)
        size, usual = weight.sum(ACTUAL_AXIS), normal.counts[units][..., SCORES].sum(-1)
        usual_positives = size.sum(-1) * quotient(usual[:, POSITIVE], usual.sum(-1))
        found = size.sum(-1), usual_positives, np.vecdot(size, rate), weight[:, :, POSITIVE].sum(-1)
        sums[places] = np.stack(found, axis=1) * normal.testable[units, Drift.LEVEL]
    rows, usual_positives, by_scores, by_labels = sums.cumsum(0)[recent.oldest_within(seen, lengths)].swapaxes(0, 1)
    now = np.maximum(by_scores, by_labels + np.sqrt(np.abs(by_labels)))  # one standard error more, against chance
    fall = logit(quotient(usual_positives, rows)) - logit(quotient(now, rows))
    # A multiclass headline's scores are of the top class, whose positives are the right answers.
    has_prevalence = ~(recent.units.is_headline[units] & recent.units.multiclass)
    explained: Floats = RECALL_PER_PREVALENCE * np.maximum(fall, 0) * has_prevalence
    return explained
