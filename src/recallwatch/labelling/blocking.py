"""Models that block what they flag, so that a flagged row cannot show its outcome."""

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers, quotient
from recallwatch.labelling.shares import CLEAR, deviance
from recallwatch.tallies.schema import NEGATIVE, POSITIVE

_TOP_SHARE_OF_MISSES = 0.25  # the unflagged rows that come nearest to a flag are those that hold this share of misses
# Flagged rows score higher than those, so they are positive more often, unless their outcome is hidden.
_MOST_RELATIVE_RATE = 0.75
_LEAST_RISE = 2.0  # from the other unflagged rows to those, for the score to count as working
_NEXT_TO_NONE = 0.1  # of the unflagged rows' rate of positives. Even flags set at random would match that rate
_CLEAR_DEVIATE = 4.0
_LEAST_REVIEWS = 30  # among so many, no real model's flags are all right


def looks_blocked(decision: Integers, step: Integers, rows: Floats, positives: Floats) -> bool:
    """Whether flagged rows turn out positive less often than any model's could, unless their outcome is hidden."""
    return _flags_show_nothing(decision, rows, positives) or _falls_at_the_flag(decision, step, rows, positives)


def _flags_show_nothing(decision: Integers, rows: Floats, positives: Floats) -> bool:
    """This needs no score. A model that flags most rows may only have its classes swapped."""
    flagged, others = decision == POSITIVE, decision == NEGATIVE
    hits, n_flagged, misses, n_others = (
        values[side].sum() for side in (flagged, others) for values in (positives, rows)
    )
    is_far_below = n_flagged < n_others and hits * n_others < _NEXT_TO_NONE * misses * n_flagged
    return bool(is_far_below and deviance(hits, n_flagged, misses, n_others) > CLEAR)


def _falls_at_the_flag(decision: Integers, step: Integers, rows: Floats, positives: Floats) -> bool:
    """Whether the share of positives rises with the score up to the flag, and then falls off a cliff."""
    unflagged = np.flatnonzero(decision == NEGATIVE)
    from_the_top = unflagged[np.argsort(step[unflagged])[::-1]]
    misses = positives[from_the_top].cumsum()
    if not len(misses) or not misses[-1]:
        return False
    top, rest = np.split(from_the_top, [misses.searchsorted(_TOP_SHARE_OF_MISSES * misses[-1]) + 1])
    flagged = np.flatnonzero((decision == POSITIVE) & (step >= step[top[-1]]))

    def is_clearly_below(part: Integers, most: float) -> bool:
        hits, size, top_hits, top_size = positives[part].sum(), rows[part].sum(), positives[top].sum(), rows[top].sum()
        return bool(hits * top_size < most * top_hits * size and deviance(hits, size, top_hits, top_size) > CLEAR)

    return is_clearly_below(rest, 1 / _LEAST_RISE) and is_clearly_below(flagged, _MOST_RELATIVE_RATE)


def reviews_are_fair(strata: pl.DataFrame, final: pl.Expr) -> bool:
    """Whether the blocked rows that were reviewed are like the other flagged rows of their score.

    They are not if only confirmed cases are listed, if it is the wrongly blocked who ask for a review, or if a
    blocked row is given the label that its silence suggests.
    """
    flagged = strata.filter(decision=POSITIVE)
    n, n_labeled, n_reviews, n_positive = (
        flagged.select("n", "n_labeled", "n_reviews", "n_positive_reviews").sum().row(0)
    )
    if n_labeled < n and n_reviews >= _LEAST_REVIEWS and n_positive == n_reviews:
        return False
    # The Cochran-Mantel-Haenszel test of reviews against the holdout, with each step of the score as a stratum.
    by_step = flagged.filter(final).group_by("step").agg(pl.exclude("day", "decision", "class").sum())
    labels, positives, reviews, observed = (
        by_step[name].to_numpy().astype(float)
        for name in ("n_labeled", "n_positive", "n_reviews", "n_positive_reviews")
    )
    rate = quotient(positives, labels)
    variance = quotient(reviews * (labels - reviews) * rate * (1 - rate), np.maximum(labels - 1, 0)).sum()
    return bool(variance == 0 or abs((observed - reviews * rate).sum()) <= _CLEAR_DEVIATE * np.sqrt(variance))
