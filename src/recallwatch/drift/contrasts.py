"""How far each day and unit is from the reference, on four tests, and how much sampling alone would explain."""

import numpy as np

from recallwatch.drift.cells import BINS, FLAGGED, UNFLAGGED, Floats, Units, ratio
from recallwatch.drift.curves import BLIND_SHARE, Curves, shapes

# RECALL: the fall in recall, in log odds. LEVEL: the rise in log odds of a positive at any given score.
# SLOPE: the change in the calibration slope. BLIND: the share of positives that are scored like negatives.
RECALL, LEVEL, SLOPE, BLIND = TESTS = range(4)
TWO_SIDED = np.array([False, True, True, False])
# A day with less information than this cannot tell its own level, and sampling outweighs any shock to it.
OWN_LEVEL_INFORMATION = 5.0


def contrasts(counts: Floats, logits: Floats, curves: Curves, units: Units, calibrated: bool) -> Floats:
    """[quantity, day, unit, test]. The quantities are a score statistic, its change for a unit of drift, and its
    variance and third cumulant if rows are independent."""
    weight, squares = counts[:, :, 0], counts[:, :, -1]
    found = np.zeros((4, *weight.shape[:2], len(TESTS)))
    heaviness = curves.heaviness

    recall = curves.recall
    positives = weight[..., 1, BINS:].sum(-1)
    information = positives * recall * (1 - recall)
    row = recall * heaviness[..., 1, UNFLAGGED] + (1 - recall) * heaviness[..., 1, FLAGGED]
    # A day may have heavier rows than the reference's, and is then worth fewer of them.
    rescaled = squares[..., BINS:] / heaviness[..., BINS:]
    row = row * ratio(rescaled[..., 1, :].sum(-1), positives)
    score = recall * positives - weight[..., 1, FLAGGED]
    found[..., RECALL] = score, information, information * row, information * (2 * recall - 1) * row**2
    if units.multiclass:  # summed over classes, so that a change in their mix is no change in recall
        found[..., RECALL][..., units.headlines] = np.add.reduceat(found[..., RECALL], units.headlines, axis=2)
    if calibrated:
        scale = ratio((squares[..., :BINS] / heaviness[..., :BINS]).sum((-1, -2)), weight[..., :BINS].sum((-1, -2)))
        found[..., LEVEL:] = _calibration(weight[..., :BINS], logits, curves, scale[..., None, None])
    return found


def _calibration(weight: Floats, logits: Floats, curves: Curves, scale: Floats) -> Floats:
    positives, size = weight[..., 1, :], weight.sum(-2)
    rate = curves.rate(logits)
    # Slope and blindness are judged at the day's own level, so that a day with more positives, as real days often
    # are, is evidence for LEVEL alone.
    seen, expected, total = (values.sum(-1, keepdims=True) for values in (positives, size * rate, size))
    heaviness = curves.heaviness[..., None, :BINS]
    own_level = np.vecdot(size, rate * (1 - rate) / heaviness.mean(-3)[..., 0, :])[..., None] >= OWN_LEVEL_INFORMATION
    half = heaviness[..., 0, :].mean(-1) / 2
    odds = ratio((seen + half[..., 1:]) * (total - expected), expected * (total - seen + half[..., :1]))
    odds = np.where(own_level, odds, 1)
    levelled = rate * odds / (1 - rate + rate * odds)
    rates = np.stack([rate, levelled, levelled], axis=-2)
    information = size[..., None, :] * rates * (1 - rates)

    shape = np.ones_like(rates)
    shape[..., 1:, :] = shapes(logits, curves.blindness)
    centres = ratio(np.vecdot(shape, information), information.sum(-1))[..., 1:]
    shape[..., 1:, :] -= np.where(own_level, centres, curves.centres)[..., None]

    score = np.vecdot(shape, positives[..., None, :] - size[..., None, :] * rates)
    spread = shape * shape * information
    response = spread.sum(-1)
    blinding = np.expm1(curves.blindness) / BLIND_SHARE - 1
    response[..., 2] = np.maximum(np.vecdot(shape[..., 2, :] * information[..., 2, :], blinding), 0)
    row = scale * ((1 - rates) * heaviness[..., 1, :, :] + rates * heaviness[..., 0, :, :])
    spread *= row
    return np.stack([score, response, spread.sum(-1), np.vecdot(spread, shape * (1 - 2 * rates) * row)])


def estimates(found: Floats) -> tuple[Floats, Floats, Floats]:
    """Each day's drift, its precision under sampling alone (0 with no evidence), and its third cumulant over its
    variance: the size of the jump that one label makes."""
    score, response, variance, third = found
    informative = (variance > 1e-9 * response) & (response > 1e-9)
    response = response * informative
    return ratio(score, response), ratio(response**2, variance), ratio(ratio(third, variance), response)
