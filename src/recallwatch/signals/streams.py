"""Whether a run of empty days is more than chance and habit would explain."""

from dataclasses import dataclass

import numpy as np

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.signals.drift.cells import ratio

NORM_DAYS = 364
SETTLED_DAYS = 14  # with fewer days behind it, a stream may yet turn out to be patchy


@dataclass(frozen=True)
class Gap:
    first: int
    expected: float  # over the whole gap


class Stream:
    """Daily counts of something that should keep coming, in proportion to an exposure.

    A day with no exposure is passed over. A day is empty at up to `trickle` times its exposure.
    """

    def __init__(
        self, counts: Floats | Integers, exposure: Floats | Integers, weekday: Integers, trickle: float = 0.0
    ) -> None:
        self.counts, self.exposure, self.weekday, self.trickle = counts, exposure, weekday, trickle
        self.empty = (exposure > 0) & (counts <= trickle * exposure)
        self.flowing = (exposure > 0) & ~self.empty
        self._last_flowing = np.maximum.accumulate(np.where(self.flowing, np.arange(len(counts)), -1))
        seen, exposed = counts.cumsum(), exposure.cumsum()
        before = self._last_flowing
        self.missing = self.empty * (before >= 0) * ratio(seen[before], exposed[before]) * (exposed - exposed[before])

    def gap(self, today: int, normal: Mask, chance: float, least_days: int = 1) -> Gap | None:
        """The gap that ends today, if the `normal` days before it give it less than this chance."""
        first = self._last_flowing[today] + 1
        run = first + np.flatnonzero(self.empty[first : today + 1])
        start = max(first - NORM_DAYS, 0)
        past = start + np.flatnonzero(normal[start:first] & (self.exposure[start:first] > 0))
        if not len(past):
            return None
        weekday, counts, exposure, empty = self.weekday[past], self.counts[past], self.exposure[past], self.empty[past]
        days, empties, totals, exposed = (np.bincount(weekday, values, 7) for values in (None, empty, counts, exposure))
        # A weekday that is nearly always empty says nothing, in the past or now, unless they all are.
        habitual = empties >= 0.75 * days
        habitual &= ~habitual.all()
        telling = ~habitual[weekday]
        run = run[~habitual[self.weekday[run]] | (len(past) < 7) & (days[self.weekday[run]] == 0)]
        if not len(run) or today - run[0] + 1 < least_days or not telling.any():
            return None
        overall = counts[telling].sum() / exposure[telling].sum()
        rates = np.where(days > 0, ratio(totals, exposed), overall)
        expected = rates[self.weekday[run]] * self.exposure[run]
        usual = (rates[weekday] * exposure)[telling]
        squares = ((counts[telling] - usual) ** 2).sum() * len(usual) / max(len(usual) - 7, 1)
        # Three times the spread seen, since real counts have a longer low tail than the negative binomial's.
        spread = 3 * ratio(squares - usual.sum(), (usual**2).sum())
        chances = _chance_of_few(expected, self.trickle * self.exposure[run], 1 / max(spread, 1e-3))

        empty = empty[telling]
        share = empty.mean()
        chances = np.maximum(chances, np.where(days > 0, ratio(empties, days + 1), 0.5)[self.weekday[run]])
        chances = np.maximum(chances, max(share, 1 / (len(past) + 1) * (len(past) < SETTLED_DAYS)))
        if share:  # empty days come in spells, and the longer a spell has lasted the likelier it is to go on
            lasted = np.arange(len(run) - 1)
            going_on = ((empty[1:] & empty[:-1]).sum() + 2 * np.sqrt(share) + lasted) / (empty.sum() + 2 + lasted)
            chances[1:] = np.maximum(chances[1:], going_on)
        longest = np.diff(np.nonzero(np.concatenate([[True], ~empty, [True]]))[0]).max() - 1
        # Three times the longest spell is too long however patchy the stream, as with labels that come monthly.
        overdue = len(past) >= 2 * SETTLED_DAYS and len(run) > 3 * longest + 7 and expected.sum() > -2 * np.log(chance)
        unlikely = len(run) > longest and chances.prod() < chance
        return Gap(int(run[0]), float(expected.sum())) if unlikely or overdue else None


def _chance_of_few(mean: Floats, most: Floats, shape: float) -> Floats:
    """Chernoff's bound on a negative binomial count being at most `most`, which is exact for none."""
    most = np.minimum(most, mean)
    log_chance = (shape + most) * np.log((shape + most) / (shape + mean))
    chance: Floats = np.exp(log_chance - most * np.log(np.maximum(ratio(most, mean), 1e-300)))
    return chance
