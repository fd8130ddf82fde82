"""How far each day is from the reference on each test, and how much of that sampling alone would explain.

Each test is a score test. Its statistic is U = sum of f * (outcome - expected), and a day's contrast is U over the
change in U that one unit of drift would make.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from recallwatch.arrays import Floats, Mask, quotient
from recallwatch.signals.drift.cells import ACTUAL_AXIS, FLAGGED, MOST_LOGIT, SCORES, UNFLAGGED, Counts, Units
from recallwatch.signals.drift.curves import Curves
from recallwatch.tallies.schema import NEGATIVE, POSITIVE


class Drift(IntEnum):
    """The tests, by what they measure. Open alerts store these numbers."""

    RECALL = 0  # the fall in recall, in log odds
    LEVEL = 1  # the rise in the log odds of a positive at any given score
    SLOPE = 2  # the change in the calibration slope
    BLIND_SPOT = 3  # the share of positives that are scored like negatives
    PRECISION = 4  # the fall in precision, in log odds


def by_test(*, recall: float, level: float, slope: float, blind_spot: float, precision: float) -> Floats:
    return np.array([recall, level, slope, blind_spot, precision], float)


TWO_SIDED = by_test(recall=False, level=True, slope=True, blind_spot=False, precision=False) > 0
CALIBRATION = slice(Drift.LEVEL, Drift.BLIND_SPOT + 1)
SIGNAL_TESTS = {
    "recall": slice(Drift.RECALL, Drift.RECALL + 1),
    "precision": slice(Drift.PRECISION, Drift.PRECISION + 1),
    "calibration": CALIBRATION,
}
# Slope and blind spot are judged within the day, so that a day which merely has more positives does not show in them.
# The day's own level is a random effect with this variance in log odds, so a day of a few rows borrows the usual one.
DAY_LEVEL_VARIANCE = 0.25
# Only this share of the day's level is taken out. A model that fails moves the level too, and that is evidence.
OWN_LEVEL_SHARE = 0.5
_NO_RESPONSE = 1e-9


class Expected(NamedTuple):
    """What the reference would give at each day's threshold, as [day, unit]."""

    recall: Floats
    precision: Floats


class Contrasts(NamedTuple):
    """Arrays are [day, unit, test]."""

    estimate: Floats
    information: Floats  # one over its variance if rows are independent; 0 with no evidence
    step: Floats  # about how far one surprising label moves the estimate, which sets the skew
    size: Floats  # the day's information about a shift of all its log odds alike


class _Scores(NamedTuple):
    """Sums that add over classes."""

    statistic: Floats
    response: Floats  # to one unit of drift
    variance: Floats
    squared_steps: Floats  # the square of each row's step, weighted by its part of the variance


def contrasts(
    counts: Counts, logits: Floats, curves: Curves, expected: Expected, units: Units, testable: Mask
) -> Contrasts:
    """Of counts [day, unit, actual, column] and logits [day, unit, bin]. `testable` is [unit, test]."""
    weight, row_weight = counts.weight, _row_weights(counts, curves)
    sums = np.zeros((len(_Scores._fields), *expected.recall.shape, len(Drift)))
    hits = np.s_[..., POSITIVE, FLAGGED]
    for test, errors, share in (
        (Drift.RECALL, np.s_[..., POSITIVE, UNFLAGGED], expected.recall),
        (Drift.PRECISION, np.s_[..., NEGATIVE, FLAGGED], expected.precision),
    ):
        if testable[:, test].any():
            found = np.array(_of_share(weight[hits], weight[errors], share, row_weight[hits], row_weight[errors]))
            if units.multiclass:  # summed over classes, so that a change in their mix is no drift
                found[..., units.headlines] = np.add.reduceat(found, units.headlines, axis=-1)
            sums[..., test] = found
    if testable[:, CALIBRATION].any():
        found_by_test = _of_calibration(weight[..., SCORES], row_weight[..., SCORES], logits, curves)
        for test, scores in found_by_test.items():
            sums[..., test] = scores

    statistic, response, variance, squared_steps = sums
    response *= testable & (response > _NO_RESPONSE) & (variance > _NO_RESPONSE * response)
    step = quotient(np.sqrt(quotient(squared_steps, variance)), response)
    information = quotient(response**2, variance)
    size = information.copy()
    size[..., CALIBRATION] = information[..., [Drift.LEVEL]]
    return Contrasts(quotient(statistic, response), information, step, size * (information > 0))


def _row_weights(counts: Counts, curves: Curves) -> Floats:
    """What one row of each cell weighs. A day's few misses cannot say, so it is the reference's, scaled as the
    weights of all the day's rows in that column are."""
    if not counts.is_weighted and (curves.row_weight == 1).all():
        return curves.row_weight
    total = counts.weight.sum(ACTUAL_AXIS, keepdims=True)
    scale = quotient((counts.squared / curves.row_weight).sum(ACTUAL_AXIS, keepdims=True), total)
    return curves.row_weight * np.where(scale > 0, scale, 1)


def _of_share(hits: Floats, errors: Floats, share: Floats, hit_weight: Floats, error_weight: Floats) -> _Scores:
    """For a fall in the share that hits have of hits and errors."""
    information = (hits + errors) * share * (1 - share)
    variance = information * (share * error_weight + (1 - share) * hit_weight)
    # Where hits are the rare outcome, a fall has a short tail, which the normal one covers.
    step = np.maximum(share * error_weight - (1 - share) * hit_weight, 0)
    return _Scores(share * errors - (1 - share) * hits, information, variance, variance * step**2)


def _of_calibration(weight: Floats, row_weight: Floats, logits: Floats, curves: Curves) -> dict[Drift, _Scores]:
    positives, size = weight[..., POSITIVE, :], weight[..., POSITIVE, :] + weight[..., NEGATIVE, :]
    rate = curves.rate(logits)  # [day, unit, bin], as are all down to the sums
    of_positive, of_negative = (1 - rate) * row_weight[..., POSITIVE, :], rate * row_weight[..., NEGATIVE, :]
    expected = size * rate
    residual, information = positives - expected, expected * (1 - rate)
    variance = information * (of_positive + of_negative)
    squared_steps = variance * (of_positive - of_negative) ** 2
    level = _Scores(*(np.einsum("dub->du", terms) for terms in (residual, information, variance, squared_steps)))
    level_information = level.response + quotient(level.variance, level.response) / DAY_LEVEL_VARIANCE

    def within_the_day(f: Floats, drift_in_log_odds: Floats) -> _Scores:
        """With U's regression on the score of the day's own level taken out, in part."""
        f = f - OWN_LEVEL_SHARE * quotient(np.vecdot(f, information), level_information)[..., None]
        squares = f * f
        return _Scores(
            np.vecdot(f, residual),
            np.vecdot(f * drift_in_log_odds, information),
            np.vecdot(squares, variance),
            np.vecdot(squares * squares, squared_steps),
        )

    centred = logits.clip(-MOST_LOGIT, MOST_LOGIT) - curves.mean_logit[:, None]
    return {
        Drift.LEVEL: level,
        Drift.SLOPE: within_the_day(centred, centred),
        Drift.BLIND_SPOT: within_the_day(curves.blind_score, curves.blind_odds - 1),
    }
