"""How many positives each day missed, beside how many the reference would have. Pages and `explain` both count so."""

from dataclasses import dataclass

import numpy as np

from recallwatch.arrays import Floats, Integers, quotient
from recallwatch.signals.drift.baseline import YOUNG_STAGE_DAYS, Baseline
from recallwatch.signals.drift.cells import COLUMNS, DECISIONS, FLAGGED, UNFLAGGED, Counts, Units
from recallwatch.tallies.schema import NEGATIVE, POSITIVE


@dataclass(frozen=True)
class Errors:
    """Weights of the rows labelled so far, as [day, unit]. A multiclass headline has the sum of its classes."""

    positives: Floats
    squared_positives: Floats  # the sum of their squared weights
    missed: Floats
    squared_missed: Floats
    expected_missed: Floats  # by the reference, of these positives, at the day's age and threshold
    settled_missed: Floats  # the same, were these positives a fair sample of all that the day will have
    eventual_positives: Floats  # what the reference's pace of labels makes of them
    false_alarms: Floats
    squared_flagged: Floats
    expected_false_alarms: Floats  # by the reference, for as many hits
    usual_false_alarms: Floats  # by the reference, for as many negatives


def count_errors(baseline: Baseline, days: Integers, today: int) -> Errors:
    """Labels that come first differ from those that come last, so a young day is compared with the reference as it
    looked when it was as young. A slice that the reference lacks is compared with overall."""
    units, oldest, calendar = baseline.units, baseline.oldest, baseline.calendar
    weight, squared = Counts.stack([seen.counts for seen in baseline.aged_days.of(days, today - days)])
    hits, missed = weight[..., POSITIVE, FLAGGED], weight[..., POSITIVE, UNFLAGGED]
    is_settled = (calendar.final_on[days] <= today) & oldest.is_mature
    arrived = np.ones((len(days), len(units), 2, COLUMNS - UNFLAGGED))
    if calendar.timed and not is_settled.all():
        by_age = _arrived_shares(baseline)
        arrived[~is_settled] = by_age[np.minimum(today - days[~is_settled], len(by_age) - 1)][:, units.overall]
    (_, of_false_alarms), (of_misses, of_hits) = np.moveaxis(arrived, (-2, -1), (0, 1))

    recall, precision = baseline.expected(oldest, days)
    of_positives = recall * of_hits + (1 - recall) * of_misses
    miss_rate = np.where(of_positives > 0, quotient((1 - recall) * of_misses, of_positives), 1 - recall)
    usual = oldest.normal.counts[..., DECISIONS].sum(-1)  # [unit, actual]
    false_alarm_rate = quotient(usual[:, POSITIVE] * recall * (1 - precision) / precision, usual[:, NEGATIVE])
    found = Errors(
        positives=hits + missed,
        squared_positives=squared[..., POSITIVE, DECISIONS].sum(-1),
        missed=missed,
        squared_missed=squared[..., POSITIVE, UNFLAGGED],
        expected_missed=(hits + missed) * miss_rate,
        settled_missed=(hits + missed) * (1 - recall),
        eventual_positives=quotient(hits, of_hits) + quotient(missed, of_misses),
        false_alarms=weight[..., NEGATIVE, FLAGGED],
        squared_flagged=squared[..., FLAGGED].sum(-1),
        expected_false_alarms=quotient(hits, of_hits) * (1 - precision) / precision * of_false_alarms,
        usual_false_alarms=weight[..., NEGATIVE, DECISIONS].sum(-1) * false_alarm_rate,
    )
    return Errors(*(_with_headlines(values, units) for values in vars(found).values()))


def _with_headlines(values: Floats, units: Units) -> Floats:
    if units.multiclass:
        values = values.copy()
        values[:, units.headlines] = np.add.reduceat(values, units.headlines, axis=1)
    return values


def _arrived_shares(baseline: Baseline) -> Floats:
    """[age, overall unit, actual, decision]: the share of each kind of row that the reference had labelled by then."""
    calendar, known_on, oldest = baseline.calendar, baseline.known_on, baseline.oldest
    days = oldest.days[-YOUNG_STAGE_DAYS:]
    n_overall = int(baseline.units.is_overall.sum())
    size, n_ages = n_overall * 2 * COLUMNS, oldest.age + 1
    arrivals, exposed = np.zeros(n_ages * size), np.zeros(n_ages)
    for day in days.tolist():
        cells = baseline.aged_days.cells.day_cells(day)
        reached = oldest.age if oldest.is_mature else min(known_on - day, oldest.age)
        chosen = (cells.by_decision < size) & (cells.ages <= (known_on - day if oldest.is_mature else reached))
        ages = np.minimum(cells.ages[chosen], oldest.age).astype(int)
        np.add.at(arrivals, ages * size + cells.by_decision[chosen], cells.weight[chosen])
        exposed[: reached + 1] += calendar.predictions[day]
    arrived = quotient(arrivals.reshape(n_ages, size), exposed[:, None]).cumsum(0)
    arrived = arrived.reshape(n_ages, n_overall, 2, COLUMNS)[..., DECISIONS]
    return np.where(arrived[-1] > 0, quotient(arrived, arrived[-1]), 1)
