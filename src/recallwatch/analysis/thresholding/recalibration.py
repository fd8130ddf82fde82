"""The line in log odds that turns scores back into probabilities, and what it gains."""

from dataclasses import replace

import numpy as np

from recallwatch.analysis.logistic import fit_log_odds
from recallwatch.analysis.measuring import POOLED, headline
from recallwatch.analysis.result import Result
from recallwatch.arrays import Floats
from recallwatch.config.decisions import DecisionSettings
from recallwatch.kinds import BINARY
from recallwatch.tallies.fold import fold_class
from recallwatch.tallies.rows import Rows
from recallwatch.tallies.schema import POSITIVE, Tallies

CLIP = 1e-12
_SHOWN = ("ece", "log_loss", "brier")


def recalibration(fit_on: Rows, judge_on: Rows, *, is_turned: bool) -> Result | None:
    """probability = sigmoid(intercept + slope * x), where x is logit(score), or the score if that is no probability.

    With `is_turned`, the rows hold the score as `low_is_positive` turns it, and the line is for the column's own.
    """
    fit_on, judge_on = (_usable(rows) for rows in (fit_on, judge_on))
    if not len(judge_on) or not 0 < np.count_nonzero(fit_on.label) < len(fit_on):
        return None
    intercept, slope = fit_log_odds(_inputs(fit_on), fit_on.label == POSITIVE, fit_on.weight)
    corrected = replace(judge_on, scores=[intercept + slope * _inputs(judge_on)], score_type="logit")
    before, after = _calibration(judge_on), _calibration(corrected)
    if is_turned:
        slope = -slope
    x = "logit(score)" if fit_on.score_type == "probability" else "score"
    return Result(
        intercept=intercept,
        slope=slope,
        formula=f"sigmoid({intercept:.6g} {'-+'[slope >= 0]} {abs(slope):.6g} * {x})",
        before=before,
        after=after,
        helps=before.log_loss is None or after.log_loss < before.log_loss,
    )


def _usable(rows: Rows) -> Rows:
    keep = (rows.label >= 0) & ~np.isnan(rows.scores[0]) & (True if rows.weight is None else rows.weight > 0)
    return replace(rows, segments={}).take(np.flatnonzero(keep))


def _inputs(rows: Rows) -> Floats:
    if rows.score_type != "probability":
        return rows.scores[0]
    clipped = rows.scores[0].clip(CLIP, 1 - CLIP)
    log_odds: Floats = np.log(clipped) - np.log1p(-clipped)
    return log_odds


def _calibration(rows: Rows) -> Result:
    tallies = Tallies.of(POOLED.by, **fold_class(rows, POOLED))
    probabilities = rows.score_type != "rank"
    metrics = BINARY.pooled_metrics(tallies.bins, tallies.ranks, DecisionSettings(), probabilities=probabilities)
    found = headline(metrics)
    return Result({name: found[name] for name in _SHOWN})
