"""What the last survey of a monitor's sources saw, and the work that the next one finds."""

from dataclasses import replace
from datetime import date, datetime

import polars as pl

from recallwatch.history.changes import Plan, Stored
from recallwatch.history.retention import Retention
from recallwatch.history.snapshots import FINGERPRINT, DayRule, Snapshot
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
        for part, fingerprints in now.fingerprints.items():
            if stale := {day for day, *_ in set(fingerprints.rows()) ^ set(before.fingerprints[part].rows())}:
                rows = fingerprints.filter(pl.col("day").is_in(list(stale))).with_columns(side=pl.lit(part))
                tallies.replace(store, "fingerprints", monitor, rows, f"side = '{part}' AND {tallies.on_days(stale)}")
        store.set_state(monitor, progress)


def forget_the_future(store: Store, monitor: str, through: date, now: datetime) -> None:
    store.execute(statement("forget_the_future", monitor=literal(monitor), through=through, now=now))
