"""How far each day and unit is from the reference, on four tests, and how much sampling alone would explain."""

from typing import NamedTuple

import numpy as np

from recallwatch.arrays import Floats
from recallwatch.signals.drift.cells import BINS, FLAGGED, TINY, UNFLAGGED, Units, ratio
from recallwatch.signals.drift.curves import BLIND_SHARE, Curves, shapes

# RECALL: the fall in recall, in log odds. LEVEL: the rise in log odds of a positive at any given score.
# SLOPE: the change in the calibration slope. BLIND: the share of positives that are scored like negatives.
RECALL, LEVEL, SLOPE, BLIND = TESTS = range(4)
TWO_SIDED = np.array([False, True, True, False])
# A day with less information than this cannot tell its own level, and sampling outweighs any shock to it.
LARGE_DAY_INFORMATION = 5.0
OWN_CENTRE_SHARE = 0.5


def contrasts(counts: Floats, logits: Floats, curves: Curves, units: Units, calibrated: bool) -> Floats:
    """[quantity, day, unit, test]. The quantities are a score statistic, its change for a unit of drift, its
    variance and third cumulant if rows are independent, and the day's size: its information on one log odds."""
    weight, squares = counts[:, :, 0], counts[:, :, -1]
    found = np.zeros((5, *weight.shape[:2], len(TESTS)))
    heaviness = curves.heaviness

    recall = curves.recall
    positives = weight[..., 1, BINS:].sum(-1)
    information = positives * recall * (1 - recall)
    row = recall * heaviness[..., 1, UNFLAGGED] + (1 - recall) * heaviness[..., 1, FLAGGED]
    # A day may have heavier rows than the reference's, and is then worth fewer of them.
    rescaled = squares[..., BINS:] / heaviness[..., BINS:]
    row = row * ratio(rescaled[..., 1, :].sum(-1), positives)
    score = recall * positives - weight[..., 1, FLAGGED]
    third = information * (2 * recall - 1) * row**2
    found[..., RECALL] = score, information, information * row, third, ratio(information, row)
    if units.multiclass:  # summed over classes, so that a change in their mix is no change in recall
        found[..., RECALL][..., units.headlines] = np.add.reduceat(found[..., RECALL], units.headlines, axis=2)
    if calibrated:
        found[..., LEVEL:] = _calibration(score_cells(counts, logits, curves), curves)
    return found


class ScoreCells(NamedTuple):
    """The calibration tests as sums of `shape * (positives - size * rate)`. Arrays are [day, unit, test, bin]."""

    shape: Floats
    positives: Floats
    size: Floats
    rate: Floats
    row: Floats  # the weight of one effective row


def score_cells(counts: Floats, logits: Floats, curves: Curves) -> ScoreCells:
    weight, squares = counts[:, :, 0, :, :BINS], counts[:, :, -1, :, :BINS]
    positives, size = weight[..., 1, :], weight.sum(-2)
    rate = curves.rate(logits)
    heaviness = curves.heaviness[..., None, :BINS]
    information = size * rate * (1 - rate)
    shape = np.ones((*rate.shape[:-1], 3, BINS))
    shape[..., 1:, :] = shapes(logits, curves.blindness)
    # Centred on the day's own scores, slope and blindness are deaf to a day that merely has more positives. Centred
    # on the reference's, they also hear whether days with higher scores have more. A large day is centred between.
    is_large = (information / heaviness.mean(-3)[..., 0, :]).sum(-1, keepdims=True) >= LARGE_DAY_INFORMATION
    own = ratio(np.vecdot(shape[..., 1:, :], information[..., None, :]), information.sum(-1, keepdims=True))
    shape[..., 1:, :] -= (curves.centres + OWN_CENTRE_SHARE * is_large * (own - curves.centres))[..., None]

    rates = np.broadcast_to(rate[..., None, :], shape.shape)
    scale = ratio((squares / curves.heaviness[..., :BINS]).sum((-1, -2)), size.sum(-1))[..., None, None]
    row = scale * ((1 - rates) * heaviness[..., 1, :, :] + rates * heaviness[..., 0, :, :])
    return ScoreCells(shape, positives[..., None, :], size[..., None, :], rates, np.maximum(row, TINY))


def _calibration(cells: ScoreCells, curves: Curves) -> Floats:
    shape, positives, size, rate, row = cells
    information = size * rate * (1 - rate)
    spread = shape * shape * information
    response = spread.sum(-1)
    blinding = np.expm1(curves.blindness) / BLIND_SHARE - 1
    response[..., 2] = np.maximum(np.vecdot(shape[..., 2, :] * information[..., 2, :], blinding), 0)
    spread *= row
    score, third = np.vecdot(shape, positives - size * rate), np.vecdot(spread, shape * (1 - 2 * rate) * row)
    return np.array([score, response, spread.sum(-1), third, (information / row).sum(-1)])


class Estimates(NamedTuple):
    """Arrays are [day, unit, test]."""

    drift: Floats
    precision: Floats  # under sampling alone; 0 with no evidence
    jump: Floats  # third cumulant over variance: about the step that one label makes
    size: Floats


def estimates(found: Floats) -> Estimates:
    score, response, variance, third, size = found
    response = response * ((variance > 1e-9 * response) & (response > 1e-9))
    jump = ratio(ratio(third, variance), response)
    return Estimates(ratio(score, response), ratio(response**2, variance), jump, size * (response > 0))
