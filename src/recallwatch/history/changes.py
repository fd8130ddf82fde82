"""Which days a run reads again, and why: the difference between two surveys of the sources."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Protocol

import polars as pl

from recallwatch.config import Monitor
from recallwatch.history.losses import Kept, Lost
from recallwatch.history.moves import Moves, days_whose_labels_moved, find_moves
from recallwatch.history.reasons import Reason
from recallwatch.history.retention import Removal, Retention, days_worth, eroded_days, judge_removals, lapsed
from recallwatch.history.snapshots import SIDES, SideName, Snapshot, changed_days, days_where, rehashed

Work = dict[Reason, set[date]]


class Lookups(Protocol):
    """The two questions about the sources that fingerprints cannot answer."""

    def days_labelled_on(self, label_days: Collection[date]) -> set[date]: ...

    def find_rows(self, rows: Collection[int], days: Collection[date]) -> Mapping[int, date]: ...


@dataclass(frozen=True)
class Scope:
    """What a run was asked for, beyond what changed."""

    first: date | None = None
    last: date | None = None
    everything: bool = False  # read every day from `first` to `last`
    accept_loss: bool = False

    def covers(self, day: date) -> bool:
        return (self.first or day) <= day <= (self.last or day)


@dataclass(frozen=True)
class Stored:
    """What the store knows before the run."""

    snapshot: Snapshot
    retention: Retention
    days: pl.DataFrame  # each day with figures: `day`, `kept`, `lost` and `is_final`
    label_days: pl.DataFrame  # each `day` beside the `label_day` of any of its labels

    def where(self, *conditions: pl.Expr) -> set[date]:
        return days_where(self.days, *conditions)

    def days_of(self, side: SideName, fingerprinted: set[date]) -> set[date]:
        """The days of predictions whose figures rest on these days of a side's fingerprints."""
        if side == "labels" and self.snapshot.by_label_day:
            return days_where(self.label_days, pl.col("label_day").is_in(list(fingerprinted)))
        return fingerprinted


@dataclass(frozen=True)
class Plan:
    work: Work
    snapshot: Snapshot  # for the next run to compare with
    retention: Retention


_NOT_KEPT = pl.col("kept").is_null()


def plan_work(monitor: Monitor, stored: Stored, now: Snapshot, scope: Scope, lookups: Lookups) -> Plan:
    in_source, unsure = days_where(now.predictions, pl.col("day") <= now.through), set[date]()
    if stored.snapshot.hashing != now.hashing:
        stored, unsure = replace(stored, snapshot=rehashed(stored.snapshot, now)), in_source & set(stored.days["day"])
    remembered = _to_remember(stored.snapshot, now)
    work = _changes(stored, remembered, in_source, scope, lookups) | {Reason.REHASHED: unsure}
    moves = find_moves(stored.snapshot, now, lookups.find_rows)
    work |= _not_lost(monitor, stored, now, scope, moves, in_source)
    removals, retention = _removals(stored, now, scope, moves, monitor.start or date.min)
    work |= removals
    work[Reason.LABELS_MOVED] &= work[Reason.LABELS]
    if now.fingerprints["labels"].is_empty():
        work[Reason.LABELS_EMPTIED] = work[Reason.LABELS]
    known = in_source | set(stored.days["day"])
    return Plan({reason: days & known for reason, days in work.items()}, remembered, retention)


def due_now(pending: Mapping[date, list[str]], stored_days: Collection[date], scope: Scope) -> dict[date, list[str]]:
    """The pending days in scope. A new day after the first cannot wait either: it would pass for an empty one."""
    start = min([*stored_days, *filter(scope.covers, pending)], default=date.max)
    return {day: why for day, why in pending.items() if scope.covers(day) or (day not in stored_days and day > start)}


def _to_remember(before: Snapshot, now: Snapshot) -> Snapshot:
    """An empty side is a failed load. What it held is remembered, to know a clean-up when the rows return."""
    fingerprints = {**now.fingerprints, "predictions": now.predictions.filter(pl.col("day") <= now.through)}
    quarters = dict(now.oldest_quarters)
    for side in SIDES:
        if now.fingerprints[side].is_empty():
            fingerprints[side] = before.fingerprints[side].with_columns(digest=pl.lit(0, pl.Int64))
            quarters[side] = before.oldest_quarters[side]
    return replace(now, fingerprints=fingerprints, oldest_quarters=quarters)


def _changes(stored: Stored, now: Snapshot, in_source: set[date], scope: Scope, lookups: Lookups) -> Work:
    before, stored_days = stored.snapshot, set(stored.days["day"])
    changed = {part: changed_days(before.fingerprints[part], days) for part, days in now.fingerprints.items()}
    work = {
        Reason.PREDICTIONS: changed["predictions"],
        Reason.LABELS: stored.days_of("labels", changed["labels"]),
        Reason.SETTINGS: changed["settings"] & in_source & stored_days,
        Reason.WAIT: changed["wait"] & in_source & stored_days,
        Reason.BACKFILL: set(filter(scope.covers, in_source)) if scope.everything else set(),
    }
    if before.by_label_day != now.by_label_day:  # the two sets of fingerprints cannot be compared
        work[Reason.LABELS] = stored_days
    elif now.by_label_day and changed["labels"] and in_source - work[Reason.PREDICTIONS] - work[Reason.BACKFILL]:
        work[Reason.LABELS] |= lookups.days_labelled_on(changed["labels"])
    return work


def _not_lost(
    monitor: Monitor, stored: Stored, now: Snapshot, scope: Scope, moves: Moves, in_source: set[date]
) -> Work:
    """The days that may hold less than they did, since what they lack is elsewhere or is not wanted."""
    before, unprotected = stored.snapshot, stored.where(_NOT_KEPT)
    too_early = stored.where(pl.col("day") < (monitor.start or date.min), _NOT_KEPT | scope.accept_loss)
    too_late = stored.where(pl.col("day") > now.through, _NOT_KEPT)  # taken under a clock that was ahead
    labels_moved = set[date]()
    if monitor.labels.match == "preceding" and not before.predictions.is_empty():
        labels_moved |= days_whose_labels_moved(before, now)
    # Labels lie past the horizon that did not: they have been given a time, or the clock has been put right.
    if (now.timed and not before.timed) or now.as_of < before.as_of:
        labels_moved |= unprotected
    seam = set[date]()
    if before.day_rule.timezone != now.day_rule.timezone:
        long_gone = stored.where(pl.col("kept") == Kept.RETENTION) - set(before.predictions["day"])
        seam = (moves.gone | long_gone) & in_source
    acceptable = stored.where(pl.col("kept").ne_missing(Kept.RETENTION)) if scope.accept_loss else set()
    return {
        Reason.MOVED: moves.days & unprotected,
        Reason.LABELS_MOVED: labels_moved & unprotected,
        Reason.SEAM: seam,
        Reason.DISCARD: too_early | too_late,
        Reason.ACCEPT_LOSS: set(filter(scope.covers, acceptable)),
    }


def _removals(stored: Stored, now: Snapshot, scope: Scope, moves: Moves, start: date) -> tuple[Work, Retention]:
    """The days that lost rows from the old end of a source, and whether that has to be asked about."""
    before = stored.snapshot
    at_stake = stored.where(pl.col("kept").ne_missing(Kept.RETENTION), pl.col("day") >= start) - moves.days
    young = stored.where(~pl.col("is_final")) & at_stake
    reached: dict[SideName, set[date]] = {}
    removals: dict[SideName, Removal] = {}
    for side in SIDES:
        eroded = {day for day in _eroded(side, before, now, moves) if day >= start}
        reached[side] = stored.days_of(side, eroded)
        if reached[side] & at_stake:
            worth = days_worth(before.fingerprints[side], now.fingerprints[side], eroded)
            removals[side] = Removal(worth, (now.as_of - max(eroded)).days, not reached[side] & young)

    retention = stored.retention.after((now.as_of - before.as_of).days)
    is_routine, retention = judge_removals(retention, removals)
    purged = set() if is_routine else reached["predictions"] | reached["labels"]
    waiting = stored.where(pl.col("lost") == Lost.PURGE)
    settled = set[date]()
    if scope.accept_loss:
        settled, retention = set(filter(scope.covers, waiting | purged)), retention.accepted()
    elif is_routine and _is_made_good(stored, now, waiting, retention):
        settled = waiting
    if not (waiting | purged) - settled:
        retention = replace(retention, asked_age=None)
    if firsts := [day for side in SIDES for day in now.fingerprints[side]["day"].head(1)]:
        retention = lapsed(retention, (now.as_of - max(firsts)).days)
    work = {
        Reason.PREDICTIONS_ERODED: reached["predictions"],
        Reason.LABELS_ERODED: reached["labels"],
        Reason.PURGE: purged,
        Reason.PURGE_SETTLED: settled,
    }
    return work, retention


def _eroded(side: SideName, before: Snapshot, now: Snapshot, moves: Moves) -> set[date]:
    if side == "predictions" and moves.cut is not None:
        return moves.cut
    if side == "labels" and before.by_label_day != now.by_label_day:
        return set()
    fingerprints = before.fingerprints[side], now.fingerprints[side]
    is_ragged = side == "labels" and not now.by_label_day
    return eroded_days(*fingerprints, before.oldest_quarters[side], now.oldest_quarters[side], ragged=is_ragged)


def _is_made_good(stored: Stored, now: Snapshot, waiting: set[date], retention: Retention) -> bool:
    """Whether purged rows have come back, all but those that a clean-up would have taken by now."""
    before, removals = stored.snapshot, dict[SideName, Removal]()
    if not waiting or now.predictions.is_empty():
        return False
    for side in SIDES:
        first_before, first_now = (min(each.fingerprints[side]["day"], default=date.max) for each in (before, now))
        if first_now < first_before:
            still_gone = {day for day in waiting if day <= first_now}
            are_final = not still_gone & stored.where(~pl.col("is_final"))
            removals[side] = Removal((first_now - min(waiting)).days, (now.as_of - first_now).days, are_final)
    is_routine, _ = judge_removals(retention, removals)
    return bool(removals) and is_routine
