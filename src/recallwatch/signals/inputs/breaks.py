"""From a suspect's sudden rise to a break: what happened, where, and whether it is more than drift."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.causes.attribution import Evidence, change_of_mix, locate
from recallwatch.causes.columns import RARE, Column, Condition, value_text, words_of
from recallwatch.causes.comparison import Comparison
from recallwatch.signals.inputs.fair_days import Days
from recallwatch.signals.inputs.scores import Groups, movement
from recallwatch.signals.inputs.suspects import TAIL, Fault, Suspect
from recallwatch.signals.inputs.swings import is_beyond_bursts, is_beyond_daily_medians

LEAST_ODDS_RATIO = 5  # of a NULL, or of an unseen value
LEAST_ALIKE_ROWS = 30  # for a value that is stuck or new, since a few alike rows are often one event
FILLS = 0.05  # of all rows, or half of a slice. Where new values trickle in all the time, FILLER_GROWTH times that
CONSTANT = 0.05  # a column is constant once its other values have fallen to this part of their share
# One number fills a column of many if its share has grown this many times, in more rows than rounding could put there.
FILLER_GROWTH, LEAST_FILLED_ROWS, MANY_VALUES = 20, 50, 20
# A unit has changed if most values lie outside the reference's, or all quartiles moved by one factor of at least this.
MOSTLY, LEAST_FACTOR, SAME_FACTOR = 0.8, 2.1, 1.3
_REFERENCE_ROWS_SEARCHED = 10_000
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Break:
    suspect: Suspect
    what: str  # follows the column's name
    where: tuple[Condition, ...]
    broken: tuple[Condition, ...]
    covered: float  # the part of the marked rows that `broken` selects
    broken_share: float  # of all rows since the onset
    # The share of marked rows inside `where`; for a change of unit, the median.
    before: float
    now: float
    evidence: str
    movement: str


@dataclass(frozen=True)
class Inquest:
    """Into one suspect, over the reference's rows and those since its onset."""

    suspect: Suspect
    window: Days
    n_reference: int
    span: range  # the days since the onset
    also_broken: Collection[str]  # columns that may have broken with it, and so do not say where
    has_flags: bool  # or else it names a class

    @cached_property
    def _index(self) -> Integers:
        starts = self.window.starts
        return np.append(
            np.arange(starts[self.n_reference]), np.arange(starts[self.span.start], starts[self.span.stop])
        )

    @cached_property
    def rows(self) -> Comparison:
        day = np.arange(len(self.window.days)).repeat(self.window.sizes)[self._index]
        columns = [column.take(self._index) for column in self.window.columns.values()]
        marked = self.window.holds(self.suspect.marks)[self._index]
        return Comparison.unweighted(columns, day, day >= self.n_reference, marked)

    @cached_property
    def column(self) -> Column:
        return self.window.columns[self.suspect.column].take(self._index)

    def verdict(self) -> Break | None:
        if not self._is_beyond_the_usual():
            return None
        fault, everywhere = self.suspect.fault, np.ones(len(self._index), bool)
        found = self._describe((), everywhere)
        where: tuple[Condition, ...] = ()
        like = everywhere
        if fault is not Fault.UNIT and (not found or self._share(self.rows.is_now) < _NEARLY_ALL):
            where, like = self._where(_NEARLY_ALL if fault is Fault.STUCK and not found else 0)
            found = self._describe(where, like)
        if not found or (fault is Fault.NULL and change_of_mix(Evidence(self._thinned(self.rows.event)))):
            return None
        broken = self.rows.holds(found.broken) & self.rows.is_now
        outputs = {name: column.take(self._index) for name, column in self.window.outputs.items()}
        if not broken.any() or not (
            moved := movement(Groups(self.rows, broken, like), outputs, has_flags=self.has_flags)
        ):
            return None
        covered, share = broken[self.rows.event & self.rows.is_now].mean(), broken[self.rows.is_now].mean()
        return replace(found, movement=moved, covered=float(covered), broken_share=float(share))

    def _share(self, among: Mask) -> float:
        return float(self.rows.event[among].mean()) if among.any() else 0.0

    def _thinned(self, event: Mask, without: Collection[str] = ()) -> Comparison:
        rows, left_out = self.rows, {self.suspect.column, *self.also_broken, *without}
        step = np.count_nonzero(~rows.is_now) // _REFERENCE_ROWS_SEARCHED + 1
        kept = np.flatnonzero(rows.is_now | (np.arange(len(event)) % step == 0))
        columns = [column.take(kept) for column in rows.columns if column.name not in left_out]
        return Comparison.unweighted(columns, rows.day[kept], rows.is_now[kept], event[kept])

    def _where(self, least_rate: float) -> tuple[tuple[Condition, ...], Mask]:
        """The slice, and its rows. For one that the reference lacks, it lends the rows most like it."""
        rows = self.rows
        where = locate(self._thinned(rows.event), least_rate)
        inside = rows.holds(where)
        if rows.is_new(rows.sums(inside)):
            home = locate(self._thinned(inside, without=[condition.column for condition in where]))
            if rows.is_new(rows.sums(rows.holds(home))):
                home = ()
            return where, np.where(rows.is_now, inside, rows.holds(home))
        return where, inside

    def _describe(self, where: tuple[Condition, ...], like: Mask) -> Break | None:
        suspect, is_now = self.suspect, self.rows.is_now
        before, now = self._share(like & ~is_now), self._share(like & is_now)
        there = " there" if where else ""
        evidence = f"That is so in {now:.0%} of the rows{there}, up from {before:.0%}."
        # Where the mark was all but unknown, it alone selects the broken rows.
        is_enough = suspect.usual <= (1 - _NEARLY_ALL) * self._share(is_now)
        broken = suspect.marks if is_enough else (*suspect.marks, *where)
        found = Break(suspect, "", where, broken, 0, 0, before, now, evidence, "")
        has_jumped = now * (1 - before) >= LEAST_ODDS_RATIO * before * (1 - now) and now > before
        match suspect.fault:
            case Fault.NULL:
                what = "has turned NULL or NaN" if self.column.missing == "is nan" else "has turned NULL"
                return replace(found, what=what) if has_jumped else None
            case Fault.UNSEEN:
                fills = self._share(is_now) >= FILLS or (bool(where) and now >= 1 / 2)
                fills &= now >= min(FILLER_GROWTH * before, _NEARLY_ALL)
                return self._unseen(found) if has_jumped and fills else None
            case Fault.STUCK:
                return self._stuck(found, like)
        rescaled = self._rescaled(found, like)
        if rescaled or suspect.fault is Fault.UNIT or not has_jumped:
            return rescaled
        return replace(found, what=f"has values far outside any before ({words_of(suspect.marks[:1])})")

    def _unseen(self, found: Break) -> Break:
        codes, counts = np.unique(self.column.values[self.rows.event & self.rows.is_now], return_counts=True)
        texts = {self.column.value_of(code): count for code, count in zip(codes, counts, strict=True)}
        named = sorted((text for text in texts if text != RARE), key=lambda text: (-texts[text], text))
        if sum(texts[text] for text in named) < _NEARLY_ALL * counts.sum():
            return replace(found, what="has filled with values not seen before")
        new = Condition(self.column.name, "in", tuple(named))
        return replace(found, what=f"has filled with values not seen before ({new.words})", broken=(new,))

    def _stuck(self, found: Break, like: Mask) -> Break | None:
        rows, value = self.rows, value_text(self.suspect.marks[0].values[0])
        is_number = self.column.texts is None
        is_new = bool(found.where) and bool(rows.is_new(rows.sums(rows.holds(found.where))))
        # A new slice may rightly have one value of a category, as an app's version has one kind of device.
        if 1 - found.now <= CONSTANT * (1 - found.before) and found.before < 1 and (is_number or not is_new):
            return replace(found, what=f"has turned constant at {value}")
        has_many_values = is_number and len(np.unique(self.column.values[like & ~rows.is_now])) >= MANY_VALUES
        has_filled = np.count_nonzero(rows.event & rows.is_now) >= LEAST_FILLED_ROWS
        if has_many_values and has_filled and found.now >= FILLER_GROWTH * found.before:
            return replace(found, what=f"has filled with the value {value}")
        return None

    def _rescaled(self, found: Break, like: Mask) -> Break | None:
        values, is_now = self.column.values, self.rows.is_now
        before, now = (values[like & side & ~np.isnan(values)] for side in (~is_now, is_now))
        if not len(before) or not len(now) or np.ptp(now) == 0:
            return None
        low, high = np.quantile(before, [TAIL, 1 - TAIL])
        factors = _factors(before, now)
        is_scaled = bool(factors) and max(factors) <= SAME_FACTOR * min(factors)
        is_scaled = is_scaled and not 1 / LEAST_FACTOR < factors[1] < LEAST_FACTOR
        if not is_scaled and np.mean((now < low) | (now > high)) < MOSTLY:
            return None
        medians = [float(np.quantile(side, 0.5, method="lower")) for side in (before, now)]
        evidence = (
            f"Its median{' there' * bool(found.where)} went from {value_text(medians[0])} to {value_text(medians[1])}"
        )
        if is_scaled:
            times = float(f"{max(factors[1], 1 / factors[1]):.2g}")
            evidence += f", and its values are about {times:,g} times {'larger' if factors[1] > 1 else 'smaller'}"
        broken = found.where or (self.column.condition("is not null"),)
        what = "seems to have changed unit"
        return replace(found, what=what, broken=broken, before=medians[0], now=medians[1], evidence=f"{evidence}.")

    def _is_beyond_the_usual(self) -> bool:
        """These tests are quick, and spare most suspects the search."""
        suspect, window = self.suspect, self.window
        sizes, since = window.sizes[: self.n_reference], window.part(self.span.start, self.span.stop)
        reference, now = window.columns[suspect.column].values[: sizes.sum()], since.columns[suspect.column].values
        n_marked = int(suspect.counts[self.span].sum())
        match suspect.fault:
            case Fault.UNIT:
                return is_beyond_daily_medians(now, reference, sizes)
            case Fault.FAR_OUT:
                return is_beyond_daily_medians(now[since.holds(suspect.marks)], reference, sizes)
            case Fault.STUCK if n_marked >= LEAST_ALIKE_ROWS:
                return is_beyond_bursts(n_marked / len(now) - suspect.usual, reference, sizes)
        return suspect.fault is Fault.NULL or n_marked >= LEAST_ALIKE_ROWS


def _factors(before: Floats, now: Floats) -> Sequence[float]:
    """By how much each quartile of the sizes other than zero has grown."""
    sizes = [np.abs(side[side != 0]) for side in (before, now)]
    if not all(map(len, sizes)):
        return []
    old, new = (np.quantile(side, [0.25, 0.5, 0.75]) for side in sizes)
    return [float(factor) for factor in new / old]
