"""Gathering what is true and what has been told, from the store and from beside it, for `reconcile`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Self

import duckdb

from recallwatch.channels.conversations import conversations_of
from recallwatch.channels.notification import Notification, Silence
from recallwatch.channels.reconciliation import Truth, reconcile
from recallwatch.channels.routing import Destination, destinations
from recallwatch.config import Config
from recallwatch.errors import RecallwatchError
from recallwatch.incidents.events import Event, IncidentKey, run_failed, runs_recovered
from recallwatch.store import outbox
from recallwatch.store.connection import Store
from recallwatch.store.files import read_store
from recallwatch.store.outbox_files import OutboxFiles
from recallwatch.store.roster import roster
from recallwatch.store.silences import silences_for_channels


@dataclass(frozen=True)
class Stored:
    truth: Truth = field(default_factory=Truth)
    told: list[Notification] = field(default_factory=list)
    of_other_configurations: frozenset[str] = frozenset()  # monitors

    @classmethod
    def read(cls, store: Store, config: Config, now: datetime) -> Self:
        others, still_open = roster(store, config, now).of_other_configurations, outbox.open_incidents(store)
        news = [event for event in outbox.news(store) if event.monitor not in others]
        place = {name: number for number, name in enumerate(config.monitors)}
        news.sort(key=lambda event: place.get(event.monitor, -1))  # whichever monitor ended first
        truth = Truth(news, still_open, outbox.endings(store), silences_for_channels(store, config, still_open))
        return cls(truth, outbox.notifications(store), others)

    def without_incidents(self) -> Self:
        """For a process that is not the writer, whose configuration may be out of date."""
        return replace(self, truth=Truth(silences=self.truth.silences))


def read_stored(path: Path, config: Config, now: datetime, *, must_open: bool) -> Stored:
    try:
        with read_store(path) as store:
            return Stored.read(store, config, now)
    except (RecallwatchError, duckdb.Error, OSError):
        if must_open:
            raise
        return Stored()  # every monitor failed, perhaps for this very reason, and that news must still go out


@dataclass(frozen=True)
class Owed:
    told: list[Notification]  # with what is owed as pending
    whole_record: list[Notification]  # with those of other configurations too
    silences: Mapping[IncidentKey, Silence]
    destinations: list[Destination]


def owed(
    config: Config, stored: Stored, files: OutboxFiles, judged: set[str], failures: dict[str, str], now: datetime
) -> Owed:
    """`judged` are the monitors that this run has brought up to date, and `failures` has the others' errors."""
    record, doubted = files.read(stored.told)
    ours = [told for told in record if told.event.monitor not in stored.of_other_configurations]
    theirs = [told for told in record if told.event.monitor in stored.of_other_configurations]
    # With nowhere to remember a failure, every failed run must name the same incident, so that a pager shows one.
    stamp = int(now.timestamp() * 10**6) if files.can_remember() else 0
    failed = [_ongoing_failure(ours, name) or run_failed(name, stamp, error) for name, error in failures.items()]
    removed = {told.event.monitor for told in ours} - set(config.with_every_monitor().monitors) if judged else set()
    incidents = {told.event.incident for told in ours}
    recoveries = {key: runs_recovered(key) for key in incidents if key.is_failed_run and key.monitor in judged}
    truth = replace(
        stored.truth,
        open={**stored.truth.open, **{event.incident: event for event in failed}},
        endings={**stored.truth.endings, **recoveries},
        judged=judged,
        removed=removed,
    )
    to = destinations(config) if ours or truth.news or truth.open or truth.stray_endings else []
    told = reconcile(ours, truth, to, now, doubted)
    return Owed(told, [*theirs, *told], truth.silences, to)


def _ongoing_failure(told: list[Notification], monitor: str) -> Event | None:
    for key, conversation in conversations_of(told).items():
        last = conversation.notifications[-1]
        if key.incident.is_failed_run and key.incident.monitor == monitor and not last.closes:
            return conversation.notifications[0].event
    return None
