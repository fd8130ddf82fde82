"""The ways in which a column may break, and a quick daily test of whether any has become far more frequent."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import compress, pairwise
from math import ceil

import numpy as np

from recallwatch.arrays import Floats, Integers, quotient
from recallwatch.causes.columns import RARE, Column, Condition, repeated, roundest
from recallwatch.signals.inputs.fair_days import Days

LEAST_ROWS, LEAST_RISE = 8, 0.003  # of a fair sample
LEAST_STUCK_RISE = 0.015  # rounding alone gathers less than this on one value
ABRUPT_Z = 5  # in the reference's own day-to-day spread. It is high since each day tests every column several ways
TAIL, EXTREME = 0.01, 0.001  # quantiles of the reference
# A number is far out if it lies beyond the extremes by this share of their range, or is this many times too small.
FAR_BY, FAR_SMALLER = 0.5, 3
_LEAST_TAIL = 2.5 * TAIL  # of a day's rows, for a change of unit
_ROWS_FOR_QUANTILES = 10_000
_MOST_STUCK_VALUES = 2
_NEARLY_ALL = 0.9


class Fault(StrEnum):
    """Where several are seen, the first is named. New values may only be where another column broke."""

    NULL = "null"
    STUCK = "stuck"
    UNIT = "unit"
    FAR_OUT = "far out"
    UNSEEN = "unseen"


@dataclass(frozen=True)
class Suspect:
    column: str
    fault: Fault
    marks: tuple[Condition, ...]  # of the rows that show it
    counts: Integers  # on each day of the window
    usual: float  # their share in the reference
    dispersion: float  # of that share between days, in times the binomial's

    def onset(self, sizes: Integers, first: int, today: int) -> int | None:
        """The likeliest first day of a rise that has lasted until today, if there is a clear one."""
        if not self.counts[today]:
            return None
        counts, rows = (values[first : today + 1][::-1].cumsum() for values in (self.counts, sizes))
        shares = counts / rows
        deviance = 2 * rows * _divergence(shares, self.usual) * (shares > self.usual)
        span = int(deviance.argmax())
        rise, least_rise = shares[span] - self.usual, LEAST_STUCK_RISE if self.fault is Fault.STUCK else LEAST_RISE
        is_clear = deviance[span] >= ABRUPT_Z**2 * self.dispersion and counts[span] >= LEAST_ROWS and rise >= least_rise
        # What had risen before the first day has had its chances to be confirmed.
        is_old = (
            today - span == first
            and self.counts[first - 1] - self.usual * sizes[first - 1] >= rise * sizes[first - 1] / 2
        )
        is_clear &= not is_old
        return today - span if is_clear and shares[0] - self.usual >= rise / 2 else None


def _divergence(share: Floats, usual: float) -> Floats:
    """Kullback and Leibler's, of two coins."""
    share = share.clip(1e-12, 1 - 1e-12)
    found: Floats = share * np.log(share / usual) + (1 - share) * np.log((1 - share) / (1 - usual))
    return found


def suspects(window: Days, n_reference: int, judged: Days, name: str) -> Iterator[Suspect]:
    """The window's first days are its reference. Only what its judged days show at all is worth a test."""
    before = window.columns[name].take(slice(window.starts[n_reference]))
    for fault, marks in _candidates(before, judged):
        seen = judged.holds(marks)
        if not seen.any() or (fault is Fault.UNIT and (judged.daily(seen) <= _LEAST_TAIL * judged.sizes).all()):
            continue
        if fault not in (Fault.NULL, Fault.UNSEEN) and _is_one_value_a_day(before.values, window.sizes[:n_reference]):
            return
        counts = window.daily(window.holds(marks))
        # One odd day in the reference must not blind it.
        kept = np.argsort(quotient(counts, window.sizes)[:n_reference])[:-1]
        usual = float((counts[kept].sum() + 0.5) / (window.sizes[kept].sum() + 1))
        expected = usual * window.sizes[kept]
        pearson = quotient((counts[kept] - expected) ** 2, expected * (1 - usual)).mean()
        yield Suspect(name, fault, marks, counts, usual, max(float(pearson), 1))


def _candidates(before: Column, judged: Days) -> Iterator[tuple[Fault, tuple[Condition, ...]]]:
    name = before.name
    yield Fault.NULL, (Condition(name, before.missing),)
    ordered = np.sort(before.values[:: len(before.values) // _ROWS_FOR_QUANTILES + 1])
    n_rows, ordered = len(ordered), ordered[: ordered.searchsorted(np.nan)]
    if not len(ordered):
        return
    grown = [code for code in _grown_values(ordered, n_rows, judged, name) if before.value_of(code) != RARE]
    if before.texts is not None:
        is_seen = before.has_texts()
        grown = [code for code in grown if is_seen[int(code)]]
        is_seen &= [text != RARE for text in before.texts]
        if is_seen.any() and (judged.columns[name].has_texts() & ~is_seen).any():
            yield Fault.UNSEEN, (Condition(name, "not in", tuple(sorted(compress(before.texts, is_seen)))),)
    yield from ((Fault.STUCK, (Condition(name, "in", (before.value_of(code),)),)) for code in grown)
    if before.texts is None:
        yield from _beyond(before, ordered, judged.columns[name].values)


def _grown_values(ordered: Floats, n_rows: int, judged: Days, name: str) -> list[float]:
    """Those whose share on any judged day is furthest above the reference's."""
    values = judged.columns[name].values
    distinct = repeated(np.sort(values), max(LEAST_ROWS, ceil(LEAST_STUCK_RISE * judged.sizes.min())))
    if not len(distinct):
        return []
    days = [np.sort(values[start:end]) for start, end in pairwise(judged.starts.tolist())]
    daily = np.array([of_day.searchsorted(distinct, "right") - of_day.searchsorted(distinct) for of_day in days])
    usual = (ordered.searchsorted(distinct, "right") - ordered.searchsorted(distinct) + 0.5) / (n_rows + 1)
    sizes = np.maximum(judged.sizes, 1)[:, None]
    shares = daily / sizes
    rise = (np.arcsin(np.sqrt(shares)) - np.arcsin(np.sqrt(usual))) * (shares - usual >= LEAST_STUCK_RISE)
    z = (2 * rise * np.sqrt(sizes)).max(0)
    return [float(distinct[i]) for i in np.argsort(-z)[:_MOST_STUCK_VALUES] if z[i] >= ABRUPT_Z / 2]


def _is_one_value_a_day(values: Floats, sizes: Integers) -> bool:
    """As a weekday is, or a month. Being constant is then no news, and nor is a step to the next number."""
    held = sizes[sizes > 0]
    firsts = values[held.cumsum() - held]
    # A flag that is nearly always false varies within each day, however little.
    return bool(np.mean(np.add.reduceat(values != firsts.repeat(held), held.cumsum() - held) == 0) >= _NEARLY_ALL)


def _beyond(column: Column, ordered: Floats, now: Floats) -> Iterator[tuple[Fault, tuple[Condition, ...]]]:
    lowest, low, high, highest = _quantiles(ordered, [EXTREME, TAIL, 1 - TAIL, 1 - EXTREME])
    margin = FAR_BY * (highest - lowest) or max(abs(highest), 1)
    yield Fault.UNIT, (column.condition(">=", float(np.nextafter(high, np.inf))),)
    yield Fault.UNIT, (column.condition("<", low),)
    if (now >= highest + margin).any():
        yield Fault.FAR_OUT, (column.condition(">=", _round(highest + margin, highest + 1.5 * margin)),)
    if (now < lowest - margin).any():
        yield Fault.FAR_OUT, (column.condition("<", _round(lowest - 1.5 * margin, lowest - margin)),)
    positive = ordered[ordered.searchsorted(0, "right") :]
    tiny = _quantiles(positive, [EXTREME])[0] / FAR_SMALLER if lowest >= 0 and len(positive) else -np.inf
    if ((now < tiny) & ((now != 0) | (lowest > 0))).any():
        is_tiny = column.condition("<", _round(tiny / 2, tiny))
        yield Fault.FAR_OUT, (is_tiny, column.condition("not in", 0.0)) if lowest == 0 else (is_tiny,)


def _quantiles(ordered: Floats, shares: list[float]) -> list[float]:
    return [float(ordered[round(share * (len(ordered) - 1))]) for share in shares]


def _round(lowest: float, highest: float) -> float:
    return float(roundest(np.array([lowest]), np.array([highest]))[0])
