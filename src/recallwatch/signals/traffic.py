"""What can be seen of each day without labels, and how far it is from the reference."""

from dataclasses import dataclass

import numpy as np

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.signals.drift.cells import ratio
from recallwatch.signals.drift.spans import as_normal

VOLUME, FLAG_RATE, MEAN_SCORE, UNCERTAINTY = SERIES = range(4)
WEEK = 7
# Allows for one day's level carrying over to the next, at a correlation of about 0.4.
WEEK_INFLATION = 2.0


@dataclass(frozen=True)
class Traffic:
    """Sums over all predictions, as [day, class]. A binary monitor's one class is None."""

    classes: list[str | None]
    decided: Floats  # rows
    flagged: Floats  # rows
    scored: Floats  # rows
    score_sum: Floats
    uncertainty_sum: Floats  # of score * (1 - score), which falls as scores move to the extremes

    def series(self, predictions: Integers) -> tuple[Floats, Floats]:
        """Values and the rows behind them, as [day, class, series]."""
        rows = np.zeros_like(self.decided)
        rows[:, 0] = predictions
        values = [
            np.log(np.maximum(rows, 1)),
            ratio(self.flagged, self.decided),
            self.score_sum / np.maximum(self.scored, 1),
            ratio(self.uncertainty_sum, self.scored),
        ]
        return np.stack(values, axis=-1), np.stack([rows, self.decided, self.scored, self.scored], axis=-1)


@dataclass(frozen=True)
class Departures:
    """Arrays are [day, span, class, series], for the day itself and the week that ends with it."""

    usual: Floats
    shift: Floats
    strength: Floats  # a normal deviate
    days: Floats  # in the span that have rows


def departures(values: Floats, rows: Floats, weekday: Integers, reference: Integers, judged: Mask) -> Departures:
    """Each day against the reference's days of the same weekday, in units of their own spread."""
    seen = rows[reference] > 0
    member = (weekday[reference] == np.arange(WEEK)[:, None]).astype(float)
    days = np.tensordot(member, seen, 1)
    usual, usual_rows = (ratio(np.tensordot(member, found[reference] * seen, 1), days) for found in (values, rows))
    freedom = np.maximum(seen.sum(0) - (days > 0).sum(0), 1)
    spread = ((values[reference] - usual[weekday[reference]]) ** 2 * seen).sum(0) / freedom
    counted = (rows > 0) & (days[weekday] > 1) & judged[:, None, None]
    shift = (values - usual[weekday]) * counted
    # A smaller day is noisier, and no day is steadier than its count of rows allows.
    variance = spread * np.where(np.arange(len(SERIES)) == VOLUME, 1, np.maximum(ratio(usual_rows[weekday], rows), 1))
    least = np.zeros_like(variance)
    least[..., VOLUME] = ratio(1, usual_rows[weekday][..., VOLUME])
    rate = np.maximum(usual[weekday], values)[..., FLAG_RATE]
    least[..., FLAG_RATE] = ratio(rate * (1 - np.minimum(usual[weekday], values)[..., FLAG_RATE]), rows[..., FLAG_RATE])
    variance = np.maximum(variance, least) * (1 + ratio(1, days[weekday])) * counted

    def by_span(daily: Floats) -> Floats:
        padded = np.concatenate([np.zeros((WEEK - 1, *daily.shape[1:])), daily])
        return np.stack([daily, sum(padded[lag : lag + len(daily)] for lag in range(WEEK))], axis=1)

    count, total = by_span(counted * 1.0), by_span(shift)
    squared = total**2 / np.maximum(by_span(variance) * np.array([1, WEEK_INFLATION])[:, None, None], 1e-18)
    strength = as_normal(squared, freedom)
    return Departures(ratio(by_span(usual[weekday] * counted), count), ratio(total, count), strength, count)
