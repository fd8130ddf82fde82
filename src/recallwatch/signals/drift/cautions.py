"""Factors on the limits, for what a reference cannot have seen of a model's extremes."""

from datetime import date, timedelta

import numpy as np

from recallwatch.arrays import Floats
from recallwatch.signals.calendar import WEEK, YEAR
from recallwatch.signals.drift.contrasts import by_test
from recallwatch.signals.drift.findings import OVERALL
from recallwatch.signals.drift.recent import RecentDays
from recallwatch.signals.drift.wander import wander_of_mean
from recallwatch.signals.records import Alert

# The more a healthy model wanders, the less any reference has seen of its extremes. Limits are raised by up to
# these shares, for the wander that is measured and for traffic that has spells. A spell moves recall and the
# level more than the shape of the calibration curve.
WANDER_CAUTION = 0.25
PERSISTENCE_CAUTION = by_test(recall=0.25, level=0.25, slope=0.15, blind_spot=0.15, precision=0.2)
# A drift that passed by itself may have been the model's own tail, and its days never joined the reference. Each such
# incident in the past year, up to a few, raises the limits by this share.
PASSED_CAUTION, MOST_PASSED = 0.12, 3


def caution_for_wander(recent: RecentDays) -> Floats:
    """[test]: a factor of 1 or more, by wander's share in the variance of a week's mean overall."""
    noise = recent.fullest_stage.noise
    [wander] = wander_of_mean(recent.wander, np.array([WEEK]))[:, OVERALL]
    against_days = wander * WEEK * noise.day_weight[OVERALL]
    caution: Floats = 1 + WANDER_CAUTION * against_days / (1 + against_days) + PERSISTENCE_CAUTION * noise.persistence
    return caution


def caution_for_passed(passed: list[Alert], today: date) -> float:
    """To be added to that factor."""
    incidents = {alert.incident_id for alert in passed if alert.opened_on > today - timedelta(YEAR)}
    return PASSED_CAUTION * min(len(incidents), MOST_PASSED)
