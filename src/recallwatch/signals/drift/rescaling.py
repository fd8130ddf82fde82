"""Scores that have suddenly been stretched or squeezed, as by a new calibrator or an input in other units.

That shows without labels, and is rare. It is no fault if the model has become that much surer for good reason. But it
says when to look and for what, so the labels need far less evidence to show that it has not.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recallwatch.arrays import Floats, quotient
from recallwatch.signals.drift.cells import SCORES, Units
from recallwatch.signals.drift.comparison import Comparison
from recallwatch.signals.drift.contrasts import Drift
from recallwatch.signals.drift.findings import OVERALL
from recallwatch.signals.drift.recent import RecentDays, SeenDay
from recallwatch.signals.records import Alert

OVERALL_SLOPE = OVERALL, Drift.SLOPE

# A step is looked for among this many of the newest days, against those before. It must last, so one day is no step.
NEWEST_DAYS, LEAST_EARLIER_DAYS, LEAST_DAYS = 14, 14, 2
STEP_DEVIATIONS = 3.0  # independent days give this about twice a year
SPREAD_TOLERANCE = 0.06  # an error in the log of the spread that no data averages away, so steps under a fifth are none
# The chance, for each false page that a year allows, that a look at the labels after a harmless step pages.
CHANCE_AFTER_A_STEP = 0.01
LEAST_SHARE_SHOWN = 0.5  # of the change in slope that the step would make if the outcomes had not followed it
# That change must be this many standard errors. On fewer labels, a significant slope is luck and not the step's doing.
LEAST_ERRORS_PREDICTED = 1.5
# Under an open page, a step is the page's own if the days since then had this share of it. Of the slope's shift on
# those days, what lies beyond so many standard errors is known already.
MOST_ALREADY_THERE, PROVEN_ERRORS = 0.25, 2.0
MOVED_SHARE = 0.15  # if a slice gained or lost this share of all rows, the step may be no more than that


class Rescaling(NamedTuple):
    onset: int
    factor: float  # by which the standard deviation of the scores' log odds has grown
    earlier_log_spread: float


def new_rescaling(recent: RecentDays, drifts: Sequence[Alert]) -> Rescaling | None:
    """One that has come since these alerts were raised, and that the days in between did not show."""
    days = recent.since(0)
    step = _clearest_step(days)
    if not step or _mix_has_moved(days, step.onset, recent.units):
        return None
    if not drifts:
        return step
    paged_on = recent.calendar.index(max(alert.opened_on for alert in drifts))
    between = [seen.aged.log_spread for seen in days if paged_on <= seen.day < step.onset]
    if not between:
        return None
    share_already_there = (np.mean(between) - step.earlier_log_spread) / np.log(step.factor)
    return step if share_already_there < MOST_ALREADY_THERE else None


def strengths_after(
    step: Rescaling, comparison: Comparison, since: int, drifts: Sequence[Alert], limit: Floats
) -> Floats:
    """[unit, test]: of the spans in which the slope has moved as it would if only the scores had changed."""
    recent = comparison.recent
    # A step's first day is uncertain, so each of the newest is tried.
    lengths = np.array([recent.last + 1 - seen.day for seen in recent.since(since)[-NEWEST_DAYS:]][::-1], int)
    if not len(lengths := lengths[LEAST_DAYS - 1 :]):
        return np.zeros_like(limit)
    spans = recent.spans(lengths, since)
    shift = added = spans.shift[:, *OVERALL_SLOPE]
    if drifts:
        added = shift - _proven_before(step, recent, drifts)
    predicted = recent.baseline.oldest.normal.curves.slope[OVERALL] * (1 / step.factor - 1)
    is_borne_out = quotient(added * predicted, predicted**2) >= LEAST_SHARE_SHOWN
    is_borne_out &= abs(predicted) >= LEAST_ERRORS_PREDICTED * spans.error[:, *OVERALL_SLOPE]
    allowed = np.zeros(spans.shift.shape)
    allowed[:, *OVERALL_SLOPE] = np.where(is_borne_out, np.maximum(np.abs(shift) - np.abs(added), 0), np.inf)
    return comparison.strengths(spans, lengths, since, limit, allowed).of_drift


def _proven_before(step: Rescaling, recent: RecentDays, drifts: Sequence[Alert]) -> float:
    """The shift in slope since these alerts were raised. The days before are flattered by luck, and left out."""
    first = recent.calendar.index(min(alert.opened_on for alert in drifts))
    span = recent.span(first, last=np.array([step.onset - 1]))
    shift, error = span.shift[0, *OVERALL_SLOPE], span.error[0, *OVERALL_SLOPE]
    return float(np.sign(shift) * max(abs(shift) - PROVEN_ERRORS * error, 0))


def _mix_has_moved(days: list[SeenDay], onset: int, units: Units) -> bool:
    """Versions do not count, since a new one is just what rescales scores."""
    rows = np.array([seen.aged.counts.weight[..., SCORES].sum((1, 2)) for seen in days])
    is_since = np.array([seen.day >= onset for seen in days])
    before, since = (quotient(each, each[OVERALL]) for each in (rows[~is_since].sum(0), rows[is_since].sum(0)))
    return bool((np.abs(since - before)[~units.is_version] >= MOVED_SHARE).any())


def _clearest_step(days: list[SeenDay]) -> Rescaling | None:
    """Of the steps in the spread of the scores that have lasted until the last of these days, if any is clear."""
    if len(days) < LEAST_EARLIER_DAYS + NEWEST_DAYS:
        return None
    spreads = np.array([day.aged.log_spread for day in days])
    earlier, newest_first = spreads[:-NEWEST_DAYS], spreads[-NEWEST_DAYS:][::-1]
    centred, n_days = earlier - earlier.mean(), np.arange(1, NEWEST_DAYS + 1)
    squares = centred @ centred
    # To be safe, all days of a step are taken to resemble each other as much as neighbours did before it.
    correlation = max(float(quotient(centred[1:] @ centred[:-1], squares)), 0)
    variance = squares / (len(earlier) - 1) * ((1 + (n_days - 1) * correlation) / n_days + 1 / len(earlier))
    steps = newest_first.cumsum() / n_days - earlier.mean()
    deviations = np.abs(steps) / np.sqrt(variance + SPREAD_TOLERANCE**2) * (n_days >= LEAST_DAYS)
    best = int(deviations.argmax())
    step = Rescaling(days[-1 - best].day, float(np.exp(steps[best])), float(earlier.mean()))
    return step if deviations[best] >= STEP_DEVIATIONS else None
