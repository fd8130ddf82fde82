"""What the reference says to expect: each unit's recall and its own calibration curve."""

from dataclasses import dataclass

import numpy as np

from recallwatch.arrays import Floats, Integers
from recallwatch.signals.drift.cells import BINS, FLAGGED, UNFLAGGED, logit, ratio, sigmoid

NEWTON_STEPS = 7
# Prior standard deviations of (intercept, slope) and of one bin's departure from that line, in log odds. Overall is
# drawn loosely to the diagonal and a slice to overall, so a small slice borrows a curve and a large one keeps its own.
OVERALL_LINE, OVERALL_BIN = (4.0, 1.0), 0.7
SLICE_LINE, SLICE_BIN = (0.7, 0.3), 0.3
# The blind-spot test is the most powerful one against this share of positives being scored like negatives.
BLIND_SHARE = 0.1
# A few labels at extreme scores must not outweigh all the rest.
LEVERAGE_LIMIT, SURPRISE_LIMIT = 7.0, 10.0


@dataclass(frozen=True)
class Curves:
    """Each array leads with the unit, after any axes of stage or day."""

    recall: Floats
    offset: Floats  # [bin]: a bin's positive rate is sigmoid(offset + slope * logit(its mean score))
    slope: Floats
    blindness: Floats  # [bin]: the log likelihood ratio of a positive in this bin, were the model partly blind
    centres: Floats  # [(logit, blindness)]: their means, weighted by information
    heaviness: Floats  # [actual, column]: squared weight over weight, which is 1 without weights

    def rate(self, logits: Floats) -> Floats:
        rate: Floats = sigmoid(self.offset + self.slope[..., None] * logits)
        return rate


def fit_curves(counts: Floats, logits: Floats, overall: Integers) -> Curves:
    """From the reference's counts [unit, layer, actual, column] and mean logits [unit, bin]."""
    weight, squares = counts[:, 0], counts[:, -1]
    heaviness = _heaviness(weight, squares)
    hits, misses = (weight[:, 1, column] for column in (FLAGGED, UNFLAGGED))
    # Half a label on each side, so that a reference with no miss does not make one impossible.
    hits, misses = hits + heaviness[:, 1, FLAGGED] / 2, misses + heaviness[:, 1, UNFLAGGED] / 2

    total = weight[..., :BINS].sum(1)
    share = ratio(weight[:, 1, :BINS], total)
    row = (1 - share) * heaviness[:, 1, :BINS] + share * heaviness[:, 0, :BINS]
    positives, size = weight[:, 1, :BINS] / row, total / row
    line = np.tile([0.0, 1.0], (len(size), 1))
    bump = np.zeros_like(size)
    is_overall = overall == np.arange(len(overall))
    for units, line_sd, bin_sd in ((is_overall, OVERALL_LINE, OVERALL_BIN), (~is_overall, SLICE_LINE, SLICE_BIN)):
        if size[units].any():
            seen = positives[units], size[units]
            prior, prior_bump = line[overall[units]], bump[overall[units]]
            line[units] = fit_line(*seen, logits[units], prior_bump, prior, line_sd)
            straight = line[units, :1] + line[units, 1:] * logits[units]
            bump[units] = _fit_bumps(*seen, straight, prior_bump, bin_sd)
    offset = line[:, :1] + bump
    rate = sigmoid(offset + line[:, 1:] * logits)
    prior_odds = ratio(weight[:, 1, :BINS].sum(1), weight[:, 0, :BINS].sum(1))[:, None]
    blindness = np.log1p(np.minimum(BLIND_SHARE * prior_odds * (1 - rate) / rate, SURPRISE_LIMIT))
    information = size * rate * (1 - rate)
    centres = ratio(np.vecdot(shapes(logits, blindness), information[:, None]), information.sum(1, keepdims=True))
    return Curves(hits / (hits + misses), offset, line[:, 1], blindness, centres, heaviness)


def shapes(logits: Floats, blindness: Floats) -> Floats:
    """[..., (slope, blind), bin]: how each of those drifts would move the bins' log odds."""
    return np.stack(np.broadcast_arrays(np.clip(logits, -LEVERAGE_LIMIT, LEVERAGE_LIMIT), blindness), axis=-2)


def fit_line(
    positives: Floats, size: Floats, logits: Floats, offset: Floats, prior: Floats, prior_sd: tuple[float, float]
) -> Floats:
    """Each row's logistic regression of outcomes on `logits`, as [row, (intercept, slope)], with a normal prior."""
    design = np.stack([np.ones_like(logits), logits], axis=1)
    penalty = 1 / np.square(prior_sd)
    line = prior.copy()
    line[:, 0] += logit(ratio(positives.sum(1) + 0.5, size.sum(1) + 1)) - logit(
        ratio((size * sigmoid(offset + line[:, :1] + line[:, 1:] * logits)).sum(1) + 0.5, size.sum(1) + 1)
    )
    for _ in range(3 * NEWTON_STEPS):
        rate = sigmoid(offset + line[:, :1] + line[:, 1:] * logits)
        gradient = design @ (positives - size * rate)[..., None] - (penalty * (line - prior))[..., None]
        curvature = (design * (size * rate * (1 - rate))[:, None]) @ design.mT + np.diag(penalty)
        step = np.linalg.solve(curvature, gradient)[..., 0]
        # A full step overshoots where outcomes are nearly separated. Each row stops on its own, so that its result
        # does not depend on which other rows are fitted with it.
        length = np.abs(step * [1, 3]).max(1, keepdims=True)
        line += step / np.maximum(length, 1) * (length > 1e-4)
        if length.max() <= 1e-4:
            break
    return line


def _fit_bumps(positives: Floats, size: Floats, straight: Floats, prior: Floats, prior_sd: float) -> Floats:
    bump = prior.copy()
    for _ in range(NEWTON_STEPS):
        rate = sigmoid(straight + bump)
        gradient = positives - size * rate - (bump - prior) / prior_sd**2
        bump += np.clip(gradient / (size * rate * (1 - rate) + 1 / prior_sd**2), -1, 1)
    return bump


def _heaviness(weight: Floats, squares: Floats) -> Floats:
    """By cell, since weights often depend on the label or the score. A sparse cell borrows from its label's rows."""
    typical = ratio(squares.sum((1, 2), keepdims=True), weight.sum((1, 2), keepdims=True))
    typical = np.where(typical > 0, typical, 1.0)
    by_label = ratio(squares.sum(2, keepdims=True), weight.sum(2, keepdims=True))
    by_label = np.where(by_label > 0, by_label, typical)
    rows = ratio(weight**2, squares)
    heaviness: Floats = (rows * ratio(squares, weight) + by_label) / (rows + 1)
    return heaviness
