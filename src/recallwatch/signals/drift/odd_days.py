"""One odd day, such as a holiday or a storm, is no drift. A day on which the model failed outright is."""

import numpy as np

from recallwatch.arrays import Floats, Integers, Mask, quotient
from recallwatch.signals.drift.baseline import Baseline
from recallwatch.signals.drift.contrasts import CALIBRATION, Drift
from recallwatch.signals.drift.noise import Noise
from recallwatch.signals.drift.recent import RecentDays, SeenDay, Term
from recallwatch.signals.drift.spans import Spans

# A day that stands out counts for this many standard deviations, or for as much as its worse neighbour if that is
# more. Only so many days of a span are excused: Christmas and New Year are odd, but a fault on every Monday is drift.
ODD_DAY_DEVIATIONS, MOST_ODD_DAYS = 3.0, 2
# Shocks to whole days have heavier tails than sampling has, and where traffic persists they come in spells. If they
# are all the variance there, no day counts for more than this many standard deviations. Otherwise the cap lifts.
SHOCK_DEVIATIONS = 2.5
# Both caps rise with the length of a span, so that one day may add this much to its deviate. Overconfident scores are
# badly wrong on a few days and right on the rest, and a fixed cap would cut the very evidence of that.
DAY_SHARE_OF_SPAN = 1.0
# Where rows are independent, a few surprising labels on one day are evidence and no odd day, so both caps allow for
# their skew. Elsewhere such labels come in clusters. These shares of overall's variance that is shocks tell which.
CALM_UP_TO, SHOCKED_FROM = 0.12, 0.27
# A day is an outage, and counts in full, if it clearly lost this share of its recall or of its precision, or if its
# level fell this far, as when every score is high. A storm brings positives at low scores, so a rise is no outage.
OUTAGE_RECALL, OUTAGE_PRECISION, OUTAGE_LEVEL = 0.25, 0.35, -4.0
OUTAGE_LEAST_DEVIATIONS = 4.0


def due_to_odd_days(recent: RecentDays, spans: Spans, lengths: Integers, since: int, units: Integers) -> Floats:
    """[span, unit, test]: the part of the shift of these units' spans that is cut from their most extreme days."""
    seen = recent.since(since)[::-1]
    if not seen or not recent.durations.cadence.is_daily:  # a week's or a month's batch is no odd day
        return np.zeros_like(spans.shift)
    terms = np.array([day.terms[:, units] for day in seen]).swapaxes(0, 1)  # [term, day, unit, test]
    weight, weighted = terms[Term.WEIGHT], terms[Term.WEIGHTED_CONTRAST]
    sd = np.sqrt(weight)  # of the weighted contrast
    is_outage = _is_outage(recent.baseline, seen, units, quotient(weighted, weight))
    is_outage &= np.abs(weighted) >= OUTAGE_LEAST_DEVIATIONS * sd
    noise = recent.fullest_stage.noise
    in_spells = np.where(np.arange(len(Drift)) == Drift.LEVEL, 1, noise.persistence)  # a storm always moves the level
    shock_share = np.maximum(1 - quotient(weight, terms[Term.INFORMATION]), noise.shock_share[units])
    shock_cap = SHOCK_DEVIATIONS / np.sqrt(np.maximum(in_spells * shock_share, 1e-6))

    # [span, day, unit, test] from here on, with the direction of each span's shift as positive.
    n_days = recent.oldest_within(seen, lengths)[:, None, None, None] + 1
    is_inside = np.arange(len(seen))[:, None, None] < n_days
    deviations = np.sign(spans.shift)[:, None] * quotient(weighted, sd)
    least_cap = DAY_SHARE_OF_SPAN * np.sqrt(n_days)
    skew = np.array([day.sampling_skew[units] for day in seen]) * _independence(noise)
    cap = np.where(is_outage, np.inf, _as_rare(np.maximum(shock_cap, least_cap), skew))
    capped = deviations.clip(-cap, cap)
    excess = np.maximum(capped - _as_rare(np.maximum(ODD_DAY_DEVIATIONS, least_cap), skew), 0)
    padded = np.pad(excess, ((0, 0), (1, 1), (0, 0), (0, 0)))
    lead = np.maximum(excess - np.maximum(padded[:, :-2], padded[:, 2:]), 0) * ~is_outage
    excused = np.sort(lead * sd * is_inside, axis=1)[:, -MOST_ODD_DAYS:].sum(1)
    cut = ((deviations - capped) * sd * is_inside).sum(1)
    return quotient(np.maximum(excused + cut, 0), spans.weight)


def _independence(noise: Noise) -> float:
    """From 0 to 1: how far the reference's days are like draws of independent rows."""
    shock_share = noise.shock_share[0, CALIBRATION].max() if noise.day_weight[0, CALIBRATION].any() else 1
    return (1 - noise.hint_of_memory) * float(np.interp(shock_share, [CALM_UP_TO, SHOCKED_FROM], [1, 0]))


def _as_rare(deviations: Floats, skew: Floats) -> Floats:
    """The standard deviations that a skewed count exceeds as rarely as a normal one does these, by Cornish and Fisher's
    expansion and half a step. Where positives at low scores are rare, a single one is several standard deviations."""
    return deviations + skew * (deviations**2 + 2) / 6


def _is_outage(baseline: Baseline, seen: list[SeenDay], units: Integers, shift: Floats) -> Mask:
    recall, precision = baseline.expected(baseline.oldest, np.array([one.day for one in seen]))
    is_outage = np.zeros(shift.shape, bool)
    # A shift in log odds, times the share of errors, is the share of the hits that were lost.
    is_outage[..., Drift.RECALL] = shift[..., Drift.RECALL] * (1 - recall[:, units]) >= OUTAGE_RECALL
    is_outage[..., Drift.PRECISION] = shift[..., Drift.PRECISION] * (1 - precision[:, units]) >= OUTAGE_PRECISION
    is_outage[..., Drift.LEVEL] = shift[..., Drift.LEVEL] <= OUTAGE_LEVEL
    return is_outage
