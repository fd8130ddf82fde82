"""What the reference says to expect of each unit: its recall, its precision and its own calibration curve."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recallwatch.arrays import Floats, Integers, quotient
from recallwatch.signals.drift.cells import ACTUAL_AXIS, FLAGGED, MOST_LOGIT, SCORES, UNFLAGGED, Counts, logit, sigmoid
from recallwatch.tallies.schema import NEGATIVE, POSITIVE


class _Prior(NamedTuple):
    """Standard deviations in log odds."""

    line: tuple[float, float]  # of the intercept and the slope
    bin: float  # of one bin's departure from the line


# Overall is drawn loosely to the diagonal and a slice to overall, so a small slice borrows a curve and a large one
# keeps its own.
OVERALL_PRIOR, SLICE_PRIOR = _Prior((4.0, 1.0), 0.7), _Prior((0.7, 0.3), 0.3)
# The blind-spot test is the most powerful one against this share of positives being scored like negatives.
BLIND_SHARE = 0.1
MOST_LIKELIHOOD_RATIO = 10.0  # of one positive, so that a few at very low scores do not outweigh all the rest

_LINE_STEPS, _BIN_STEPS, _CONVERGED = 21, 7, 1e-4  # of Newton's method
_TYPICAL_LOGIT = 3  # turns a step in the slope into one in log odds


@dataclass(frozen=True)
class Curves:
    recall: Floats  # [unit]
    precision: Floats  # [unit]
    offset: Floats  # [unit, bin]: a bin's positive rate is sigmoid(offset + slope * logit(its mean score))
    slope: Floats  # [unit]
    # [unit, bin]: the rise in a bin's odds if every positive were scored like a negative, as a multiple of them.
    blind_odds: Floats
    blind_score: Floats  # [unit, bin]: the log likelihood ratio of a positive in the bin, less its mean
    mean_logit: Floats  # [unit]. Both means are weighted by Fisher information
    row_weight: Floats  # [unit, actual, column]: the sum of squared weights over that of weights

    def rate(self, logits: Floats) -> Floats:
        rate: Floats = sigmoid(self.offset + self.slope[:, None] * logits)
        return rate


def fit_curves(counts: Counts, logits: Floats, overall: Integers) -> Curves:
    """From the reference's pooled counts and mean logits [unit, bin]. `overall` is the overall unit of each unit."""
    weight, row_weight = counts.weight, _row_weights(counts, overall)
    # Half a row is added to each cell (Jeffreys' prior), so that a reference with no miss does not make one impossible.
    smoothed = weight + row_weight / 2
    hits = smoothed[:, POSITIVE, FLAGGED]
    recall = hits / (hits + smoothed[:, POSITIVE, UNFLAGGED])
    precision = hits / (hits + smoothed[:, NEGATIVE, FLAGGED])

    total = weight[..., SCORES].sum(ACTUAL_AXIS)
    share = quotient(weight[:, POSITIVE, SCORES], total)
    design_effect = (1 - share) * row_weight[:, POSITIVE, SCORES] + share * row_weight[:, NEGATIVE, SCORES]
    positives, size = weight[:, POSITIVE, SCORES] / design_effect, total / design_effect  # effective numbers of rows
    offset, slope = _fit_calibration(positives, size, logits, overall)

    rate = sigmoid(offset + slope[:, None] * logits)
    prior_odds = quotient(weight[:, POSITIVE, SCORES].sum(-1), weight[:, NEGATIVE, SCORES].sum(-1))
    blind_odds = np.minimum(prior_odds[:, None] * (1 - rate) / rate, MOST_LIKELIHOOD_RATIO / BLIND_SHARE)
    blind_score = np.log1p(BLIND_SHARE * blind_odds)
    information = size * rate * (1 - rate)
    shares = quotient(information, information.sum(-1, keepdims=True))
    blind_score -= np.vecdot(shares, blind_score)[:, None]
    mean_logit = np.vecdot(shares, logits.clip(-MOST_LOGIT, MOST_LOGIT))
    return Curves(recall, precision, offset, slope, blind_odds, blind_score, mean_logit, row_weight)


def _fit_calibration(positives: Floats, size: Floats, logits: Floats, overall: Integers) -> tuple[Floats, Floats]:
    """Each unit's offsets [unit, bin] and slope: a logistic line, and each bin's departure from it."""
    line = np.tile([0.0, 1.0], (len(size), 1))
    departures = np.zeros_like(size)
    is_overall = overall == np.arange(len(overall))
    for units, prior in ((is_overall, OVERALL_PRIOR), (~is_overall, SLICE_PRIOR)):
        if size[units].any():
            seen = positives[units], size[units]
            prior_line, prior_departures = line[overall[units]], departures[overall[units]]
            line[units] = fit_line(*seen, logits[units], prior_departures, prior_line, prior.line)
            departures[units] = _fit_departures(*seen, _along(line[units], logits[units]), prior_departures, prior.bin)
    intercept, slope = line.T
    return intercept[:, None] + departures, slope


def _along(line: Floats, logits: Floats) -> Floats:
    intercept, slope = line.T
    log_odds: Floats = intercept[:, None] + slope[:, None] * logits
    return log_odds


def fit_line(
    positives: Floats, size: Floats, logits: Floats, offset: Floats, prior: Floats, prior_sd: tuple[float, float]
) -> Floats:
    """Each row's logistic regression of outcomes on `logits`, as [row, (intercept, slope)], with a normal prior."""
    design = np.stack([np.ones_like(logits), logits], axis=1)
    penalty = 1 / np.square(prior_sd)
    line = prior.copy()
    # It starts from the intercept that gives the right number of positives.
    expected, rows = (size * sigmoid(offset + _along(line, logits))).sum(-1), size.sum(-1) + 1
    line[:, 0] += logit((positives.sum(-1) + 0.5) / rows) - logit((expected + 0.5) / rows)
    for _ in range(_LINE_STEPS):
        rate = sigmoid(offset + _along(line, logits))
        gradient = design @ (positives - size * rate)[..., None] - (penalty * (line - prior))[..., None]
        curvature = (design * (size * rate * (1 - rate))[:, None]) @ design.mT + np.diag(penalty)
        step = np.linalg.solve(curvature, gradient)[..., 0]
        # A full step overshoots where outcomes are nearly separated. Each row stops on its own, so that its result
        # does not depend on which other rows are fitted with it.
        length = np.abs(step * [1, _TYPICAL_LOGIT]).max(-1, keepdims=True)
        line += step / np.maximum(length, 1) * (length > _CONVERGED)
        if length.max() <= _CONVERGED:
            break
    return line


def _fit_departures(positives: Floats, size: Floats, straight: Floats, prior: Floats, prior_sd: float) -> Floats:
    departures = prior.copy()
    for _ in range(_BIN_STEPS):
        rate = sigmoid(straight + departures)
        gradient = positives - size * rate - (departures - prior) / prior_sd**2
        departures += np.clip(gradient / (size * rate * (1 - rate) + 1 / prior_sd**2), -1, 1)
    return departures


def _row_weights(counts: Counts, overall: Integers) -> Floats:
    """By cell, since weights often depend on the label or the score.

    A sparse cell borrows one row: a slice's from overall, and overall's from the other label in the same column. So a
    miss is known to weigh 100 before any has been sampled, if the unflagged negatives do.
    """
    weight, squared = counts
    if not counts.is_weighted:
        return np.ones_like(weight)
    own = quotient(squared, weight)
    of_label, of_column = (
        quotient(squared.sum(axis, keepdims=True), weight.sum(axis, keepdims=True)) for axis in (-1, ACTUAL_AXIS)
    )
    other_label = np.flip(own, ACTUAL_AXIS)
    in_proportion = quotient(other_label * own[..., [FLAGGED]], other_label[..., [FLAGGED]])
    borrowed = np.where(in_proportion > 0, in_proportion, np.maximum(of_label, of_column))
    rows = quotient(weight**2, squared)
    of_overall = ((rows * own + np.where(borrowed > 0, borrowed, 1)) / (rows + 1))[overall]
    row_weight: Floats = (rows * own + of_overall) / (rows + 1)
    return row_weight
