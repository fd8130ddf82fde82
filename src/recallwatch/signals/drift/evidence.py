"""The recent days as they look on an as-of day, and sums over their trailing spans."""

from dataclasses import dataclass

import numpy as np

from recallwatch.arrays import Integers, Mask
from recallwatch.signals.calendar import NEVER, Calendar
from recallwatch.signals.drift.baseline import Baseline, parts_of, pick
from recallwatch.signals.drift.cells import BINS, COLUMNS, TINY, Arrivals, Block, Cells, ratio
from recallwatch.signals.drift.contrasts import LEVEL, TESTS, contrasts, estimates, score_cells
from recallwatch.signals.drift.noise import carry_over
from recallwatch.signals.drift.spans import Spans, as_normal, binomial_deviance
from recallwatch.threads import in_threads

SHORTEST_HORIZON, LONGEST_HORIZON = 56, 366
# Each test's error that no amount of data averages away. It makes shifts under about four times this size quiet.
TOLERANCE = np.array([0.02, 0.025, 0.02, 0.004])
# A young day with less than this share of the labels usual at its age is not like the reference at that age.
LEAST_PROGRESS = 0.7
# Not knowing the shocks' memory costs a long span this share of the degrees of freedom again.
MEMORY_DOUBT = 0.5
_DAYS_AWAITED_AT_ONCE = 32  # a provisional reference is refitted before it would need more
WEIGHT, SUM, SHOCK, THIRD, ERROR, PRECISION, DAYS, REFERENCE_WEIGHT, REFERENCE_SUM = TERMS = range(9)


@dataclass
class _Waiting:
    """Arrivals in the order of the day on which they take effect."""

    arrivals: Arrivals
    due: Integers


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
        self._terms = np.zeros((self.horizon, len(TERMS), units, len(TESTS)))
        # The usable days' terms summed up to day d are in row d % (horizon + 1), so a span costs one subtraction.
        self._totals = np.zeros((self.horizon + 1, *self._terms.shape[1:]))
        self._only_stage = pick(baseline.curves, np.s_[:1]), pick(baseline.noise, np.s_[:1])
        self.last = -1  # the newest day with evidence
        self._block: Block | None = None
        self._waiting: list[_Waiting] = []
        self._awaited_until = 0

    def _schedule(self) -> tuple[Integers, Integers]:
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
        stale, self.last = self.last + 1, newest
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
        list(in_threads(self._weigh, [slots[part] for part in parts_of(len(slots), self.cells.units)]))
        usable = (stages >= 0) & self.calendar.passed(today)[days]
        if len(ages) > 1:
            expected = self.baseline.labelled_share[stages] * self.calendar.predictions[days]
            behind = self.calendar.labelled(days, today) < LEAST_PROGRESS * expected - 3 * np.sqrt(expected)
            usable &= ~(behind & (stages < len(ages) - 1) & self.baseline.counts[stages, 0, 0].any(-1))
        stale = min(days[slots].min(initial=stale), days[usable != self.usable].min(initial=stale))
        self.usable = usable
        for day in range(max(stale, newest - self.horizon + 1), newest + 1):
            slot, rows = day % self.horizon, self.horizon + 1
            np.add(self._totals[(day - 1) % rows], self._terms[slot] * usable[slot], out=self._totals[day % rows])

    def _take(self, day: int) -> None:
        if self._block is None or day >= self._block.end:
            self._block = self.cells.block(day)
        if day >= self._awaited_until:
            self._awaited_until, days = min(day + _DAYS_AWAITED_AT_ONCE, self._block.end), self._block.arrivals.day
            self._wait_for(self._block.arrivals[np.flatnonzero((days >= day) & (days < self._awaited_until))])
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
        order = np.argsort(due.clip(max=self.calendar.size).astype(np.uint16), kind="stable")  # 16 bits sort fastest
        self._waiting.append(_Waiting(arrivals[order], due[order]))

    def _weigh(self, slots: Integers) -> None:
        baseline, stages, days = self.baseline, self.stages[slots], self.days[slots]
        curves, noise = self._only_stage
        if len(baseline.ages) > 1:
            curves, noise = pick(baseline.curves, stages), pick(baseline.noise, stages)
        found = contrasts(self.counts[slots], self.logits[slots], curves, self.cells.units, baseline.calibrated)
        drift, precision, jump, size = estimates(found)
        precision *= noise.weight > 0
        weights = noise.weights(precision, size)
        total = weights * (drift - baseline.noise.usual[stages, :, :, self.calendar.weekday[days]])
        shock = ratio(noise.shock * size, precision)
        # Bursts are taken to have geometric sizes, which gives the sampling part a negative binomial's skew.
        bursts = np.maximum(noise.clustering, 1)
        third = ratio(jump, precision) * bursts * (2 * bursts - 1) + noise.skew * shock**1.5
        inside = self._in_reference[days, None, None]
        terms = [weights, total, shock * weights**2, third * weights**3, weights * noise.error, precision, weights > 0]
        self._terms[slots] = np.array([*terms, weights * inside, total * inside]).swapaxes(0, 1)

    def slots(self, first: int) -> Mask:
        """Those of the usable days from `first` on."""
        return self.usable & (self.days >= first)

    def exact_strength(self, first: int, unit: int, test: int) -> float:
        """The strength of one calibration shift since `first`, with the tail of its own cells' counts."""
        span, slots = self.span(first, np.array([unit])), np.flatnonzero(self.slots(first))
        at = slots[:, None], [unit]
        curves = pick(self.baseline.curves, (self.stages[slots, None], [unit]))
        cells = score_cells(self.counts[at], self.logits[at], curves)
        shape, _, size, rate, row = (np.broadcast_to(part, cells.shape.shape)[:, 0, test - LEVEL] for part in cells)
        # A day's contrast is its score over its response, and the response is the root of precision times variance.
        weight, precision = (self._terms[slots, term, unit, test, None] for term in (WEIGHT, PRECISION))
        variance = (shape**2 * size * rate * (1 - rate) * row).sum(1, keepdims=True)
        steps = ratio(weight, np.sqrt(precision * variance)) * shape * row * np.sign(span.shift[0, 0, test])
        held, plain = size > 0, abs(span.shift / span.error)[0, 0, test]
        deviance = binomial_deviance(plain, steps[held], (size / row)[held], rate[held].clip(TINY, 1 - TINY))
        return float(as_normal(deviance, span.freedom[0, 0, test]))

    def span(self, first: int, units: Integers | slice = np.s_[:], last: Integers | None = None) -> Spans:
        """From `first` to the newest day, or to each of `last`."""
        return self.spans(np.array([self.horizon]), first, units, last)

    def spans(
        self, lengths: Integers, since: int, units: Integers | slice = np.s_[:], last: Integers | None = None
    ) -> Spans:
        """The spans that end on the newest day, or each on its `last`, cut short at `since` and at the horizon."""
        forgotten = max(self.last - self.horizon, -1)
        ends = np.array([self.last]) if last is None else np.maximum(last, forgotten)
        starts = np.minimum(np.maximum(ends - lengths, max(since - 1, forgotten)), ends)
        rows = np.concatenate([starts, ends]) % (self.horizon + 1)
        totals = self._totals[rows] if isinstance(units, slice) else self._totals[np.ix_(rows, np.array(TERMS), units)]
        sums = (totals[len(starts) :] - totals[: len(starts)]).swapaxes(0, 1)
        noise = self.baseline.noise
        memory, whole, freedom, tails = (
            of[-1, units] for of in (noise.memory, noise.weight, noise.freedom, noise.tails)
        )
        weight, days = np.maximum(sums[WEIGHT], 1e-9), np.maximum(sums[DAYS], 1)
        # A span that reaches into the reference is compared with the rest of it.
        rest = np.maximum(whole - sums[REFERENCE_WEIGHT], 0.05 * whole + TINY)
        shift = sums[SUM] / weight + sums[REFERENCE_SUM] / rest
        error = (sums[ERROR] / weight) ** 2 * whole / rest + TOLERANCE**2
        carried = sums[SHOCK] * carry_over(memory, days)
        variance = (weight + carried) / weight**2
        # Both the tails of one day's shock and the error in its memory matter only as far as shocks dominate.
        dominance = ((sums[SHOCK] + carried) / (weight + carried)) ** 2
        looseness = (1 + MEMORY_DOUBT * dominance * (1 - 1 / days) ** 2) / freedom + dominance * tails / days
        jump = sums[THIRD] / weight**2
        return Spans(lengths, shift, variance, error, jump, 1 / looseness, sums[PRECISION], sums[DAYS])
