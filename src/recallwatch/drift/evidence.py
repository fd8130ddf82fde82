"""The recent days as they look on an as-of day, and sums over their trailing spans."""

from dataclasses import dataclass

import numpy as np

from recallwatch.drift.baseline import CELLS_AT_ONCE, Baseline, pick
from recallwatch.drift.calendar import NEVER, Calendar
from recallwatch.drift.cells import BINS, COLUMNS, TINY, Arrivals, Block, Cells, Flags, Floats, Ints, ratio
from recallwatch.drift.contrasts import TESTS, contrasts, estimates
from recallwatch.drift.noise import carry_over
from recallwatch.drift.spans import SHOCK_FREEDOM, Spans

SHORTEST_HORIZON, LONGEST_HORIZON = 56, 366
# Each test's error that no amount of data averages away. It makes shifts under about four times this size quiet.
TOLERANCE = np.array([0.02, 0.025, 0.02, 0.004])
# A young day with less than this share of the labels usual at its age is not like the reference at that age.
LEAST_PROGRESS = 0.7
WEIGHT, SUM, SHOCK, THIRD, ERROR, PRECISION = range(6)


@dataclass
class _Waiting:
    """Arrivals in the order of the day on which they take effect."""

    arrivals: Arrivals
    due: Ints


class Evidence:
    """A cache and nothing more: after `advance(today)` it holds the same whichever days it was shown before."""

    def __init__(self, cells: Cells, calendar: Calendar, baseline: Baseline) -> None:
        self.cells, self.calendar, self.baseline = cells, calendar, baseline
        ages = baseline.ages
        # A reference that needed many days to gather its labels says that a drift will too.
        reach = np.clip(baseline.days[-1] - baseline.days[0] + 1, SHORTEST_HORIZON, LONGEST_HORIZON)
        self.horizon = int(reach + ages[-1] - ages[0])
        self.lengths = np.unique(np.geomspace(1, self.horizon, round(3 * np.log(self.horizon))).round().astype(int))
        self._mature_on, self._newest = self._schedule()
        self._in_reference = np.isin(np.arange(calendar.size), baseline.days)

        # Day d is kept in slot d % horizon.
        units = len(cells.units)
        self.days = np.full(self.horizon, -1)
        self.stages = np.full(self.horizon, -1)
        self.usable = np.zeros(self.horizon, bool)
        self.counts = np.zeros((self.horizon, units, cells.layers, 2, COLUMNS))
        self.logits = np.zeros((self.horizon, units, BINS), np.float32)
        self._terms = np.zeros((self.horizon, 6, units, len(TESTS)))
        self.last = -1  # the newest day with evidence
        self._block: Block | None = None
        self._waiting: list[_Waiting] = []

    def _schedule(self) -> tuple[Ints, Ints]:
        """When each day is mature, and for each as-of day the newest day that has evidence."""
        calendar, ages = self.calendar, self.baseline.ages
        days = np.arange(calendar.size)
        labelled_on = calendar.first_reaching(np.ones(calendar.size))
        if calendar.timed:
            # Labels may come sooner than the reference's did. A small day can be whole by chance, and then is biased.
            whole = calendar.first_reaching(0.99 * calendar.predictions)
            whole = np.where(calendar.predictions >= 100, whole, np.maximum(whole, calendar.final_on))
            mature_on = np.minimum(days + ages[-1], whole)
            judged_on = np.maximum(labelled_on, np.minimum(days + ages[0], mature_on))
        else:
            mature_on = calendar.final_on
            judged_on = np.maximum(labelled_on, mature_on)
        newest = np.full(calendar.size + 1, -1)
        np.maximum.at(newest, np.minimum(judged_on, calendar.size), days)
        return mature_on, np.maximum.accumulate(newest)

    def advance(self, today: int) -> None:
        newest = int(self._newest[today])
        for day in range(max(self.last, newest - self.horizon) + 1, newest + 1):
            self._take(day)
        self.last = newest
        changed = np.zeros(self.horizon, bool)
        for waiting in self._waiting:
            due = int(waiting.due.searchsorted(today, "right"))
            if due:
                arrived = waiting.arrivals[:due]
                arrived = arrived[arrived.day > newest - self.horizon]
                arrived.add_to(self.counts, arrived.day % self.horizon)
                changed[arrived.day % self.horizon] = True
                waiting.arrivals, waiting.due = waiting.arrivals[due:], waiting.due[due:]
        self._waiting = [waiting for waiting in self._waiting if len(waiting.due)]

        ages, days = self.baseline.ages, self.days
        stages = np.minimum(ages.searchsorted(today - days, "right"), len(ages) - 1) - 1
        stages[self._mature_on[days] <= today] = len(ages) - 1
        stages[days < 0] = -1
        slots = np.flatnonzero((changed | (stages != self.stages)) & (stages >= 0))
        self.stages = stages
        step = max(CELLS_AT_ONCE // len(self.cells.units), 1)
        for start in range(0, len(slots), step):
            self._weigh(slots[start : start + step])
        self.usable = (stages >= 0) & self.calendar.passed(today)[days]
        if len(ages) > 1:
            expected = self.baseline.labelled_share[stages] * self.calendar.predictions[days]
            behind = self.calendar.labelled(days, today) < LEAST_PROGRESS * expected - 3 * np.sqrt(expected)
            self.usable &= ~(behind & (stages < len(ages) - 1) & self.baseline.counts[stages, 0, 0].any(-1))

    def _take(self, day: int) -> None:
        if self._block is None or day >= self._block.end:
            self._block = self.cells.block(day)
            self._wait_for(self._block.arrivals[self._block.arrivals.day >= day])
        slot = day % self.horizon
        self.days[slot], self.stages[slot], self.counts[slot], self._terms[slot] = day, -1, 0, 0
        self.logits[slot] = self._block.logits[day - self._block.first]

    def _wait_for(self, arrivals: Arrivals) -> None:
        """A young day is seen as it was when its stage began, so a label counts from the next stage on."""
        ages, mature_on = self.baseline.ages, self._mature_on[arrivals.day]
        due = mature_on
        if self.calendar.timed:
            due = np.minimum(arrivals.day + np.append(ages, NEVER)[ages.searchsorted(arrivals.age)], mature_on)
        due = np.maximum(due, np.maximum(arrivals.day + arrivals.age, self._newest.searchsorted(arrivals.day)))
        order = np.argsort(due, kind="stable")
        self._waiting.append(_Waiting(arrivals[order], due[order]))

    def _weigh(self, slots: Ints) -> None:
        stages = self.stages[slots] if len(self.baseline.ages) > 1 else np.s_[:1]
        curves, noise = pick(self.baseline.curves, stages), pick(self.baseline.noise, stages)
        found = contrasts(self.counts[slots], self.logits[slots], curves, self.cells.units, self.baseline.calibrated)
        drift, precision, jump = estimates(found)
        precision *= noise.weight > 0
        weights = noise.weights(precision)
        usual = self.baseline.noise.usual[self.stages[slots], :, :, self.calendar.weekday[self.days[slots]]]
        # Bursts are taken to have geometric sizes, which gives the sampling part a negative binomial's skew.
        bursts = np.maximum(noise.clustering, 1)
        third = ratio(jump, precision) * bursts * (2 * bursts - 1) + noise.skew * noise.shock**1.5
        shock = noise.shock * weights**2
        terms = weights, weights * (drift - usual), shock, weights**3 * third, weights * noise.error, precision
        self._terms[slots] = np.stack(terms, axis=1)

    def members(self, lengths: Ints, since: int) -> Flags:
        """[span, slot]: the usable days of each span, from `since` on."""
        return (self.last - self.days < lengths[:, None]) & self.usable & (self.days >= since)

    def spans(self, lengths: Ints, since: int, units: Ints | slice = np.s_[:]) -> Spans:
        terms, members = self._terms[:, :, units], self.members(lengths, since)
        sums = _sums(members, terms)
        noise = self.baseline.noise
        memory, whole, freedom = noise.memory[-1, units], noise.weight[-1, units], noise.freedom[-1, units]
        weight = np.maximum(sums[WEIGHT], TINY)
        shift, error = sums[SUM] / weight, (sums[ERROR] / weight) ** 2
        inside = members & self._in_reference[self.days]
        if inside.any():  # a span that reaches into the reference is compared with the rest of it
            overlap = _sums(inside, terms[:, : SUM + 1])
            rest = np.maximum(whole - overlap[WEIGHT], 0.05 * whole + TINY)
            shift, error = shift + overlap[SUM] / rest, error * whole / rest
        days = np.maximum(members.sum(1), 1)[:, None, None]
        carried = sums[SHOCK] * carry_over(memory, days)
        variance = (weight + carried) / weight**2
        # Both the tails of one day's shock and the error in its memory matter only as far as shocks dominate.
        dominance = ((sums[SHOCK] + carried) / (weight + carried)) ** 2
        looseness = (1 + MEMORY_DOUBT * dominance * (1 - 1 / days) ** 2) / freedom + dominance / (SHOCK_FREEDOM * days)
        error += TOLERANCE**2
        jump = sums[THIRD] / weight**2
        dispersion = (variance + error) * sums[PRECISION]
        return Spans(self.last, lengths, shift, variance, error, jump, 1 / looseness, sums[PRECISION], dispersion)

    def days_with_evidence(self, lengths: Ints, since: int, unit: int, test: int) -> Ints:
        days: Ints = (self.members(lengths, since) & (self._terms[:, WEIGHT, unit, test] > 0)).sum(1)
        return days


MEMORY_DOUBT = 1.0


def _sums(members: Flags, terms: Floats) -> Floats:
    """[term, span, unit, test]"""
    sums: Floats = members.astype(float) @ terms.reshape(len(terms), -1)
    return sums.reshape(len(members), *terms.shape[1:]).swapaxes(0, 1)
