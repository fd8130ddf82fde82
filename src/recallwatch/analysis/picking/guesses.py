"""How likely each row is to be of each class. A poor guess costs labels, and never biases a figure."""

import numpy as np
from scipy.special import expit, logit, ndtri

from recallwatch.analysis.logistic import fit_log_odds
from recallwatch.arrays import Floats, Mask, quotient
from recallwatch.tallies.rows import Rows
from recallwatch.tallies.schema import POSITIVE

_SUREST = 1e-5  # no row is taken to be surer than this of its class, so that scores of 0 and 1 have log odds
_LEAST_LABELS = 10  # of each side, to fit a line to
_RANK_SLOPE = 3.0  # log odds for each standard deviation of a rank score, as at an AUC of about 0.93
_USUAL_ERROR_RATE = 0.25  # of a model with neither scores nor labels: its precision and recall are taken as 0.75
_BAND_LOG_ODDS = 2.0  # the width of the bands in which labels correct the guess
_PRIOR_POSITIVES = 3.0  # a band's labels outweigh the guess once they hold, or should hold, this many positives


def guess_positive(rows: Rows, confidence: Floats | None = None) -> Floats:
    """For a binary model, or one class against the rest. `confidence` is the probability of a multiclass decision."""
    log_odds = logit(_from_the_model(rows, confidence).clip(_SUREST, 1 - _SUREST))
    labelled, positive = rows.label >= 0, rows.label == POSITIVE
    n_positive, n_labelled = np.count_nonzero(positive), np.count_nonzero(labelled)
    if n_positive == n_labelled:  # no labels, or a list of confirmed cases, which says nothing of their share
        guess: Floats = expit(log_odds)
        return guess
    # The labels need no weights here, as long as they were picked by decision and score.
    if min(n_positive, n_labelled - n_positive) >= _LEAST_LABELS and _spans_the_rows(log_odds, labelled):
        intercept, slope = fit_log_odds(log_odds[labelled], positive[labelled])
        log_odds = (intercept + slope * log_odds).clip(logit(_SUREST), -logit(_SUREST))
    return _corrected_by_band(log_odds, rows.decision == POSITIVE, labelled, positive)


def _spans_the_rows(log_odds: Floats, labelled: Mask) -> bool:
    """A line through a narrow band of labels, such as a review queue's, says little about the other rows."""
    return bool(np.count_nonzero(log_odds[labelled] <= np.quantile(log_odds, 0.75)) >= _LEAST_LABELS)


def _from_the_model(rows: Rows, confidence: Floats | None) -> Floats:
    flagged = rows.decision == POSITIVE
    flag_rate = (np.count_nonzero(flagged) + 1) / (len(rows) + 2)
    others_share = min(flag_rate / (1 - flag_rate), 1)  # of the other rows' errors, which go by each class's size
    by_decision = np.where(flagged, 1 - _USUAL_ERROR_RATE, _USUAL_ERROR_RATE * others_share)
    if confidence is not None:
        guess = np.where(flagged, confidence, (1 - confidence) * others_share)
    elif not rows.scores:
        return by_decision
    elif rows.score_type == "rank":  # with even odds at the lowest score that is flagged
        guess = expit(_RANK_SLOPE * (_normal_scores(rows.scores[0]) - ndtri(1 - flag_rate)))
    else:
        guess = rows.scores[0] if rows.score_type == "probability" else expit(rows.scores[0])
    return np.where(np.isnan(guess), by_decision, guess)


def _normal_scores(scores: Floats) -> Floats:
    """Each score's rank, as a deviate of the normal distribution. Ties share their middle rank."""
    _, value, counts = np.unique(scores, return_inverse=True, return_counts=True)
    deviates = ndtri((counts.cumsum() - counts / 2) / len(scores))
    return np.where(np.isnan(scores), np.nan, deviates[value])


def _corrected_by_band(log_odds: Floats, flagged: Mask, labelled: Mask, positive: Mask) -> Floats:
    """Labels show what no line can, such as positives among the lowest scores."""
    guess = expit(log_odds)
    band = 2 * ((log_odds - log_odds.min()) // _BAND_LOG_ODDS).astype(np.intp) + flagged
    found, expected = np.bincount(band, positive), np.bincount(band, guess * labelled)
    ratio = quotient(found + _PRIOR_POSITIVES, expected + _PRIOR_POSITIVES)
    # Where the guess expects next to none, a ratio could never catch up with the positives that are found there.
    share = quotient(np.maximum(found - 1, 0), np.bincount(band, labelled))
    surprising = np.where(ratio > 1, np.where(expected < 1, share, 0), 0)
    corrected: Floats = np.maximum(guess * ratio[band], surprising[band]).clip(_SUREST, 1 - _SUREST)
    return corrected
