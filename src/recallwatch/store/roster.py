"""Which monitors the configuration has dropped, and closing their alerts for as long as it has."""

import os
from dataclasses import dataclass
from datetime import datetime, timedelta

from recallwatch.config import Config
from recallwatch.sql import statement
from recallwatch.store.connection import Store
from recallwatch.store.monitors import Underway, underway
from recallwatch.store.state import StoredState

# Two configurations may share a store. Neither closes the other's incidents, unless the other has stopped running.
_ABANDONED_AFTER = timedelta(days=7)


class Enrolment(StoredState, frozen=True):
    stored_as = "enrolment"

    configuration: str = ""  # the file that last ran the monitor, as seen from the store's folder
    seen_at: datetime | None = None
    retired_alerts: tuple[str, ...] = ()  # closed only because the monitor left the configuration


@dataclass(frozen=True)
class Roster:
    removed: frozenset[str]
    of_other_configurations: frozenset[str]


def roster(store: Store, config: Config, now: datetime) -> Roster:
    """The store's monitors that this configuration does not have."""
    absent = {name for (name,) in store.rows(statement("outbox/monitors"))} - set(config.with_every_monitor().monitors)
    others = frozenset(name for name in absent if _is_run_elsewhere(store.state(name, Enrolment), config, now))
    return Roster(frozenset(absent - others), others)


def follow_configuration(store: Store, config: Config, now: datetime) -> None:
    """Close the alerts of monitors that are gone, and reopen those of monitors that have come back."""
    with store.transaction():
        for name in config.monitors:
            if (before := store.state(name, Enrolment)) and before.retired_alerts:
                store.execute(statement("outbox/reopen_alerts"), name, list(before.retired_alerts))
            store.set_state(name, Enrolment(configuration=_file_of(config), seen_at=now))
        for name in set(underway(store)) - set(config.with_every_monitor().monitors):  # no run here will finish it
            store.forget_state(name, Underway)
        for name in roster(store, config, now).removed:
            if retired := store.rows(statement("outbox/retire_alerts"), name):
                store.set_state(name, Enrolment(retired_alerts=tuple(alert_id for (alert_id,) in retired)))


def _file_of(config: Config) -> str:
    return os.path.relpath(config.path.resolve(), config.configured_store.resolve().parent) if config.path else ""


def _is_run_elsewhere(enrolment: Enrolment | None, config: Config, now: datetime) -> bool:
    if not enrolment or not enrolment.seen_at or enrolment.configuration == _file_of(config):
        return False
    file = config.configured_store.resolve().parent / enrolment.configuration
    return file.is_file() and now - enrolment.seen_at < _ABANDONED_AFTER
