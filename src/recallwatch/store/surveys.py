"""What the last survey of a monitor's sources saw, and the work that the next one finds."""

from dataclasses import replace
from datetime import date, datetime

import polars as pl

from recallwatch.history.changes import Plan, Stored
from recallwatch.history.retention import Retention
from recallwatch.history.snapshots import FINGERPRINT, DayRule, Snapshot, days_that_differ, is_one_of
from recallwatch.sql import literal, statement
from recallwatch.store import pending, tallies
from recallwatch.store.connection import Store
from recallwatch.store.history import labels_are_timed
from recallwatch.store.state import Progress


def read_stored(store: Store, monitor: str, now: Snapshot) -> Stored:
    """Before a monitor's first run, that is a survey like `now` that saw nothing."""
    rows = tallies.read(store, "fingerprints", monitor).sort("day")
    fingerprints = {part: rows.filter(side=part).select(FINGERPRINT.names()) for part in now.fingerprints}
    days, label_days = store.frame(statement("stored_days"), monitor), tallies.read(store, "label_days", monitor)
    if not (last := store.state(monitor, Progress)):
        return Stored(replace(now, fingerprints=fingerprints), Retention(), days, label_days)
    snapshot = Snapshot(
        fingerprints,
        {"predictions": last.oldest_predictions, "labels": last.oldest_labels},
        last.by_label_day,
        labels_are_timed(store, monitor),
        DayRule(*last.clock),
        last.through,
        last.reached,
        last.hashing,
    )
    return Stored(snapshot, last.retention, days, label_days)


def save_plan(
    store: Store,
    monitor: str,
    before: Snapshot,
    plan: Plan,
    learned: dict[str, str],
    columns: list[str],
    spellings: dict[str, str],
) -> None:
    """The work is committed with the fingerprints that called for it, so that an interrupted run loses none."""
    now = plan.snapshot
    progress = Progress(
        reached=now.as_of,
        through=now.through,
        clock=now.day_rule,
        by_label_day=now.by_label_day,
        oldest_predictions=dict(now.oldest_quarters["predictions"]),
        oldest_labels=dict(now.oldest_quarters["labels"]),
        learned=learned,
        hashing=now.hashing,
        retention=plan.retention,
        optional_columns=columns,
        spellings=spellings,
    )
    with store.transaction():
        pending.add(store, monitor, plan.work)
        before_rows, rows = _fingerprint_rows(before), _fingerprint_rows(now)
        if stale := days_that_differ(before_rows, rows):
            tallies.replace(store, "fingerprints", monitor, rows.filter(is_one_of(stale)), tallies.on_days(stale))
        store.set_state(monitor, progress)


def _fingerprint_rows(snapshot: Snapshot) -> pl.DataFrame:
    return pl.concat(
        days.cast(FINGERPRINT).with_columns(side=pl.lit(part)) for part, days in snapshot.fingerprints.items()
    )


def forget_the_future(store: Store, monitor: str, through: date, now: datetime) -> None:
    store.execute(statement("forget_the_future", monitor=literal(monitor), through=through, now=now))
