"""Sharing a monitor's false pages among its slices, classes and tests."""

import numpy as np

from recallwatch.arrays import Floats, Mask
from recallwatch.signals.drift.cells import Units
from recallwatch.signals.drift.contrasts import RECALL, TWO_SIDED
from recallwatch.signals.drift.spans import deviate

# Scanning all spans gives several chances a day to cross a limit, while tests and slices that share rows give fewer
# than their number. This factor is their net effect, found by simulation, with a margin of about two.
CHANCES_A_DAY = 1.5
TEST_SHARES = np.array([0.35, 0.2, 0.2, 0.25])
NEW_VERSION_SHARE = 0.1


def daily_chance(false_pages_per_year: float) -> float:
    return false_pages_per_year / 365


def limits(units: Units, judged: Mask, has_own: Mask, testable: Mask, false_pages_per_year: float) -> Floats:
    """The strength at which each [unit, test] pages; infinite where it is not judged.

    Overall gets half, since most drift is general and matters most. The segments split the rest, and each one's
    slices split its part. Classes and their headline do likewise. A version that the reference never saw gets a
    share on top, so that no limit depends on slices yet to come.
    """
    counted = judged & has_own
    slices = np.bincount(units.segment[counted & units.is_headline], minlength=units.segment.max() + 1)
    segments = np.count_nonzero(slices[1:])
    share = np.where(units.segment == 0, 0.5 if segments else 1, 0.5 / np.maximum(segments * slices[units.segment], 1))
    share = np.where(has_own, share, NEW_VERSION_SHARE)
    testable = testable & judged[:, None]
    if units.multiclass:
        classes = np.bincount(units.headline, testable.any(1) & ~units.is_headline)[units.headline]
        share *= np.where(units.is_headline, 0.3, 0.7 / np.maximum(classes, 1))
    tests = TEST_SHARES * testable
    tests /= np.maximum(tests.sum(1, keepdims=True), TEST_SHARES[RECALL])
    tails = daily_chance(false_pages_per_year) / CHANCES_A_DAY * share[:, None] * tests / (1 + TWO_SIDED)
    distinct, positions = np.unique(tails, return_inverse=True)
    return np.array([deviate(tail) if tail else np.inf for tail in distinct])[positions]
