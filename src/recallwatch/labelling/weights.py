"""How many rows each label stands for, on each day.

A day's strata are learned from the weeks up to it. A stratum's weight is its rows over its labels on the day itself,
with the nearest days added where the day has few. So a change in how labels are chosen is followed at once, and a
day's weights depend on no distant day.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers, Mask, quotient
from recallwatch.config import Monitor
from recallwatch.labelling.blocking import looks_blocked, reviews_are_fair
from recallwatch.labelling.partition import LabelCounts, find_strata, is_nearly_complete
from recallwatch.labelling.shares import CLEAR, deviance
from recallwatch.tallies.label_weights import LABEL_WEIGHTS, Seen
from recallwatch.tallies.schema import POSITIVE, as_date, as_number
from recallwatch.tallies.strata import NO_STEP

POOLED_DAYS = 56  # from which strata are learned. A monitor's first days all use its first so many
_ENOUGH_LABELS = 20  # for a stratum's rate. With fewer, its noise would add over a twentieth to the variance
_LONGEST_PAUSE_DAYS = 6  # in a stratum's labelling, such as a weekend. After a longer one, it has stopped
_SEEN = pl.Series([seen.value for seen in Seen])
_CODE = {seen: code for code, seen in enumerate(Seen)}


@dataclass(frozen=True)
class _Weights:
    """For each pair of a decision and a step."""

    weight: Floats
    seen: Integers  # positions in Seen

    @property
    def is_left_out(self) -> bool:
        return bool((self.seen == _CODE[Seen.ON_OTHER_DAYS]).any())


def learn_weights(
    strata: pl.DataFrame, monitor: Monitor, final_days: Collection[date], *, binary: bool, since: date = date.min
) -> tuple[list[date], pl.DataFrame]:
    """The days whose weights can have changed if no day before `since` has, and their LABEL_WEIGHTS.

    `strata` is that tally, and `final_days` are the days with predictions whose labels are complete. If
    `is_by_holdout` has changed, so has every day.
    """
    labels, is_final = monitor.labels, pl.col("day").is_in(list(final_days))
    by_holdout = is_by_holdout(strata, monitor, final_days)
    if by_holdout:
        strata = strata.with_columns(n_labeled=pl.col("n_labeled") - pl.col("n_reviews"))
    # Where silence is a label, it is known from the first day which rows will have one.
    is_settled = pl.lit(True) if labels.missing == "negative" else is_final
    learner = _Learner(strata, is_settled, monitor, binary=binary, by_holdout=by_holdout)

    first = int(learner.days.searchsorted(as_number(since)))
    positions = range(first if first >= POOLED_DAYS else 0, len(learner.days))  # the first days share one pool
    found = {int(learner.days[position]): learner.weights_on(position) for position in positions}
    others = strata.filter(pl.col("day") >= since)["day"].unique().to_physical().to_list()
    young = set(strata.filter(~is_settled)["day"].unique().to_physical())
    usual = learner.usual_weights(as_number(max(final_days))) if young and final_days else None
    for day in {*others, *young} - set(found):
        found[day] = usual if day in young else None
    return [as_date(day) for day in found], learner.as_strata(found)


def is_by_holdout(strata: pl.DataFrame, monitor: Monitor, final_days: Collection[date]) -> bool:
    """Whether reviews of blocked rows are left out. The whole history decides that, for all of its days."""
    return monitor.is_censored and not reviews_are_fair(strata, pl.col("day").is_in(list(final_days)))


class _Learner:
    """An entry is a pair of a decision and a step that occurs on some day. Entries are in order of both."""

    def __init__(
        self, strata: pl.DataFrame, is_settled: pl.Expr, monitor: Monitor, *, binary: bool, by_holdout: bool
    ) -> None:
        self._binary, self._by_holdout, self._is_censored = binary, by_holdout, monitor.is_censored
        self._may_hide_blocks = binary and monitor.labels.missing == "negative" and not monitor.is_censored
        entries = strata.select("decision", "step").unique().sort("decision", "step").with_row_index("entry")
        self._decision, self._step = entries["decision"].to_numpy(), entries["step"].to_numpy()
        self._strata = strata.join(entries, on=["decision", "step"]).sort("day", "entry")
        day_rate = (pl.col("n_labeled").sum() / pl.col("n").sum()).over("day")
        self._telling = self._strata.filter(is_settled & (day_rate > 0)).with_columns(expected=pl.col("n") * day_rate)
        # The days that show how labels are chosen, and for each row of `_telling` its day's position among them.
        self.days, self._position = np.unique(self._telling["day"].to_physical().to_numpy(), return_inverse=True)

    @cached_property
    def _columns(self) -> dict[str, Floats]:
        names = ("n", "n_labeled", "n_positive", "expected")
        return {name: self._telling[name].to_numpy().astype(float) for name in names}

    def weights_on(self, position: int) -> _Weights | None:
        """For the day at this position in `days`. None if its labels are a fair sample."""
        first = max(position + 1 - POOLED_DAYS, 0)
        end = min(first + POOLED_DAYS, len(self.days))
        pool = slice(*self._position.searchsorted([first, end]))
        entry = self._telling["entry"].to_numpy()[pool].astype(np.intp)
        sums = {name: _sums(entry, values[pool], len(self._step)) for name, values in self._columns.items()}
        if self._may_hide_blocks:
            is_blocked = looks_blocked(self._decision, self._step, sums["n"], sums["n_positive"])
            return self._without_flagged() if is_blocked else None
        counts = LabelCounts(self._decision, self._step, sums["n"], sums["n_labeled"], sums["expected"])
        if (stratum := find_strata(counts, binary=self._binary)) is None:
            return None
        if self._binary and not self._is_censored and is_nearly_complete(counts, sums["n_positive"], stratum):
            return None

        shape = (int(stratum.max()) + 1, end - first)  # [stratum, day]
        place = stratum[entry] * shape[1] + self._position[pool] - first
        nearest_first = [*range(position - first, -1, -1), *range(position - first + 1, shape[1])]
        rows, labels = (
            _sums(place, self._columns[name][pool], shape[0] * shape[1]).reshape(shape)[:, nearest_first]
            for name in ("n", "n_labeled")
        )
        weight, seen = _stratum_weights(rows, labels)
        weight, seen = weight[stratum], seen[stratum]
        if self._by_holdout:
            seen[(self._decision == POSITIVE) & (seen == _CODE[Seen.BY_LABELS])] = _CODE[Seen.BY_HOLDOUT]
        return _Weights(weight, seen)

    def usual_weights(self, last_final_day: int) -> _Weights | None:
        """For the days that still wait for labels: the weights of the last day that had its own."""
        if not len(self.days) or self.days[-1] != last_final_day:  # that day was fully labelled, or not at all
            return None
        latest_first = range(len(self.days) - 1, -1, -1)
        return next((found for found in map(self.weights_on, latest_first) if not (found and found.is_left_out)), None)

    def as_strata(self, found: dict[int, _Weights | None]) -> pl.DataFrame:
        """Neighbouring entries of equal weight become one row of LABEL_WEIGHTS."""
        day, entry = self._strata["day"].to_physical().to_numpy(), self._strata["entry"].to_numpy()
        parts = [LABEL_WEIGHTS.to_frame()]
        for number, weights in found.items():
            if weights is None:
                continue
            own = entry[slice(*day.searchsorted([number, number + 1]))]
            decision, weight, seen = self._decision[own], weights.weight[own], weights.seen[own]
            opens_decision = _differs(decision)
            opens = opens_decision | _differs(weight) | _differs(seen)
            columns = {
                "day": np.full(np.count_nonzero(opens), number),
                "decision": decision[opens],
                "from_step": np.where(opens_decision, NO_STEP, self._step[own])[opens],
                "weight": weight[opens],
                "seen": _SEEN.gather(seen[opens]),
            }
            parts.append(pl.DataFrame(columns | {"class": None}).cast(LABEL_WEIGHTS))
        return pl.concat(parts, rechunk=True)

    def _without_flagged(self) -> _Weights:
        flagged = self._decision == POSITIVE
        return _Weights(
            np.where(flagged, 0.0, 1.0), np.where(flagged, _CODE[Seen.LOOKS_BLOCKED], _CODE[Seen.BY_LABELS])
        )


def _stratum_weights(rows: Floats, labels: Floats) -> tuple[Floats, Integers]:
    """Each stratum's weight and how it is seen, from counts over [stratum, day] with the nearest days first."""
    rows_so_far, labels_so_far = rows.cumsum(1), labels.cumsum(1)
    strata = np.arange(len(rows))
    # Days are added until there are enough labels, but never past a change in the rate.
    last = np.minimum((labels_so_far < _ENOUGH_LABELS).sum(1), _last_at_one_rate(rows_so_far, labels_so_far))
    weight = quotient(rows_so_far[strata, last], labels_so_far[strata, last])
    is_paused = (weight == 0) & (rows[:, 0] > 0) & labels.any(1) & (last < _LONGEST_PAUSE_DAYS)
    if is_paused.any():  # the other strata's labels would tilt every window that holds the day
        return np.zeros(len(rows)), np.full(len(rows), _CODE[Seen.ON_OTHER_DAYS])
    return weight, np.where(weight > 0, _CODE[Seen.BY_LABELS], _CODE[Seen.NEVER])


def _last_at_one_rate(rows_so_far: Floats, labels_so_far: Floats) -> Integers:
    """How far each stratum's rate holds, by binary segmentation: cut at the clearest change, and look again."""
    n_strata, n_days = rows_so_far.shape
    last = np.full((n_strata, 1), n_days - 1)
    while True:
        all_rows, all_labels = (np.take_along_axis(sums, last, 1) for sums in (rows_so_far, labels_so_far))
        rows, labels = np.minimum(rows_so_far, all_rows), np.minimum(labels_so_far, all_labels)
        change = deviance(labels, rows, all_labels - labels, all_rows - rows)
        has_changed = change.max(1) > CLEAR
        if not has_changed.any():
            return last[:, 0]
        last[has_changed, 0] = change.argmax(1)[has_changed]


def _sums(place: Integers, values: Floats, size: int) -> Floats:
    return np.bincount(place, values, size).astype(float)


def _differs(values: Floats | Integers) -> Mask:
    """True for the first value, and for each that is not the one before it."""
    return np.concatenate([[True], values[1:] != values[:-1]])
