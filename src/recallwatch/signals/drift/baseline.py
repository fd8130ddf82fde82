"""The reference as it looked at each stage of its labels' arrival, so that a young day meets its like."""

from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import BINS, COLUMNS, Cells, Units, blocks, logit, ratio, sigmoid
from recallwatch.signals.drift.contrasts import LEVEL, contrasts, estimates
from recallwatch.signals.drift.curves import Curves, fit_curves
from recallwatch.signals.drift.noise import Noise, fit_noise
from recallwatch.threads import in_threads

# A stage begins at the age by which the reference had this share of its positives. The last is maturity.
STAGE_SHARES = np.array([0.04, 0.12, 0.25, 0.4, 0.55, 0.7, 0.85, 0.95])
MATURE_SHARE = 0.995
# A slice that the reference saw on fewer days has no reference of its own.
LEAST_DAYS = 5
_CELLS_AT_ONCE = 1500  # days times units; more would leave the processor's cache

Arrays = TypeVar("Arrays", Curves, Noise)


@dataclass(frozen=True)
class Baseline:
    days: Integers
    ages: Integers  # at which each stage begins
    labelled_share: Floats  # [stage]
    counts: Floats  # [stage, unit, actual, column]
    curves: Curves  # by stage
    noise: Noise  # by stage
    has_own: Mask  # [unit]; a new version is compared with overall instead
    calibrated: bool


def pick(arrays: Arrays, index: Any) -> Arrays:
    return type(arrays)(*(getattr(arrays, field.name)[index] for field in fields(arrays)))


def _stack(parts: list[Arrays]) -> Arrays:
    return type(parts[0])(*(np.stack([getattr(part, field.name) for part in parts]) for field in fields(parts[0])))


def fit_baseline(cells: Cells, calendar: Calendar, days: Integers, known_on: int, calibrated: bool) -> Baseline:
    """From the labels that `days` had by `known_on`."""
    units = cells.units
    ages = _stage_ages(calendar, days, known_on)
    row_of = np.full(calendar.size + 1, -1)
    row_of[days] = np.arange(len(days))
    logits = np.zeros((len(days), len(units), BINS))
    arrivals = []
    for block in blocks(cells, days[0], days[-1]):
        inside = days[(days >= block.first) & (days < block.end)]
        logits[row_of[inside]] = block.logits[inside - block.first]
        found = block.arrivals
        arrivals.append(found[(row_of[found.day] >= 0) & (found.day + found.age <= known_on)])

    counts = np.zeros((len(days), len(units), cells.layers, 2, COLUMNS))
    pooled, curves, noises = [], [], []
    for earlier, age in zip([-1, *ages[:-1]], [*ages[:-1], known_on], strict=True):
        for found in arrivals:
            new = found[(found.age > earlier) & (found.age <= age)]
            new.add_to(counts, row_of[new.day])
        size = counts[:, :, 0, :, :BINS].sum(2)
        mean_score = ratio((size * sigmoid(logits)).sum(0), size.sum(0))
        total = counts.sum(0)
        curve = fit_curves(total, np.where(mean_score > 0, logit(mean_score), logits[0]), units.overall)
        daily = estimates(_contrasts(counts, logits, curve, units, calibrated))
        # With one class only, as while a missing label may still turn out positive, there is no curve to compare.
        daily.precision[..., LEVEL:] *= (total[:, 0, :, :BINS].sum(-1) > 0).all(-1)[:, None]
        pooled.append(total[:, 0])
        curves.append(curve)
        noises.append(fit_noise(daily, days, calendar.weekday[days]))

    labelled_days = np.maximum.reduceat(counts[:, :, 0].any((2, 3)), units.headlines, axis=1).sum(0)
    has_own = labelled_days[units.headlines.searchsorted(units.headline)] >= LEAST_DAYS
    like = np.s_[:, np.where(units.is_version & ~has_own, units.overall, np.arange(len(units)))]
    shares = [calendar.labelled(days, np.minimum(days + age, known_on)).sum() for age in ages]
    return Baseline(
        days,
        ages,
        np.array(shares) / max(calendar.predictions[days].sum(), 1),
        np.stack(pooled)[like],
        pick(_stack(curves), like),
        pick(_stack(noises), like),
        has_own,
        calibrated,
    )


def _contrasts(counts: Floats, logits: Floats, curves: Curves, units: Units, calibrated: bool) -> Floats:
    parts = parts_of(len(counts), units)
    found = in_threads(lambda days: contrasts(counts[days], logits[days], curves, units, calibrated), parts)
    return np.concatenate(list(found), axis=1)


def parts_of(n_days: int, units: Units) -> list[slice]:
    step = max(_CELLS_AT_ONCE // len(units), 1)
    return [slice(start, start + step) for start in range(0, n_days, step)]


def _stage_ages(calendar: Calendar, days: Integers, known_on: int) -> Integers:
    known = np.isin(calendar.label_of, days) & (calendar.label_on <= known_on)
    age = (calendar.label_on - calendar.label_of)[known]
    labels, positives = calendar.labels[known], calendar.positives[known]

    def ages_at(changes: Integers, shares: Floats | float) -> Integers:
        # Corrections that cancel out still change how a day looks, so they count as arrivals.
        arrived = np.bincount(age, np.abs(changes), 1).cumsum()
        found: Integers = np.searchsorted(arrived, np.atleast_1d(shares) * arrived[-1])
        return found

    leading = positives if positives.any() else labels
    mature = max(ages_at(labels, MATURE_SHARE)[0], ages_at(leading, MATURE_SHARE)[0])
    return np.unique(np.append(ages_at(leading, STAGE_SHARES), mature))
