"""Sharing a monitor's false pages among its slices, classes and tests."""

import numpy as np

from recallwatch.arrays import Floats, Mask, quotient
from recallwatch.signals.drift.cells import Units
from recallwatch.signals.drift.contrasts import CALIBRATION, TWO_SIDED, by_test
from recallwatch.signals.drift.spans import normal_deviate

# Scanning all spans gives several chances a day to cross a limit, while tests and slices that share rows give fewer
# than their number. These are their net effect, found by simulation, with a margin of about two. The three calibration
# tests overlap and must also show harm, which recall and precision alone do not.
CHANCES_A_DAY, CHANCES_WITHOUT_PROBABILITIES = 0.3, 2.0
# With no probabilities, recall and precision have half each. With them, recall gets little: it swings with the mix of
# scores, and a real loss shows sooner in the blind spot, which then brings recall with it.
TEST_SHARES = by_test(recall=0.02, level=0.3, slope=0.38, blind_spot=0.3, precision=0.02)
OVERALL_SHARE = 0.5  # most drift is general, and matters most. The segments split the rest, and their slices that
HEADLINE_SHARE = 0.3  # of a multiclass slice's. Its classes split the rest
NEW_SLICES_SHARE = 0.1  # on top, so that no limit depends on slices yet to come


def daily_chance(false_pages_per_year: float) -> float:
    return false_pages_per_year / 365


def limits(units: Units, testable: Mask, is_own: Mask, n_new_slices: int, false_pages_per_year: float) -> Floats:
    """The strength at which each [unit, test] pages, by Bonferroni's rule; infinite where it is not `testable`."""
    is_judged = testable.any(1)
    slices = np.bincount(units.segment[is_judged & is_own & units.is_headline], minlength=units.segment.max() + 1)
    segments = np.count_nonzero(slices[1:])
    share = np.where(
        is_own, quotient(1 - OVERALL_SHARE, segments * slices[units.segment]), NEW_SLICES_SHARE / n_new_slices
    )
    share[units.is_overall] = OVERALL_SHARE if segments else 1
    if units.multiclass:
        classes = np.bincount(units.headline, is_judged & ~units.is_headline)[units.headline]
        share *= np.where(units.is_headline, HEADLINE_SHARE, quotient(1 - HEADLINE_SHARE, classes))
    tests = quotient(TEST_SHARES * testable, (TEST_SHARES * testable).sum(1, keepdims=True))
    chances = CHANCES_A_DAY if testable[:, CALIBRATION].any() else CHANCES_WITHOUT_PROBABILITIES
    tails = daily_chance(false_pages_per_year) / chances * share[:, None] * tests / (1 + TWO_SIDED)
    return np.where(tails > 0, normal_deviate(tails), np.inf)
