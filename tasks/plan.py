"""Finding the days whose source rows, or settings, are not what they were when last folded."""

import logging
from datetime import UTC, date, datetime

import polars as pl

from recallwatch.history.changes import Scope, due_now, plan_work
from recallwatch.history.profile import has_negatives, settings_digest
from recallwatch.history.snapshots import FINGERPRINT, DayRule, Snapshot
from recallwatch.sources.feed import Feed
from recallwatch.sources.optional_columns import optional_columns_in_use, refuse_vanished_columns
from recallwatch.store import pending
from recallwatch.store.connection import Store
from recallwatch.store.state import Progress
from recallwatch.store.surveys import forget_the_future, read_stored, save_plan
from recallwatch.tasks.step import step

log = logging.getLogger(__name__)


@step(retries=2)
def plan(store: Store, feed: Feed, scope: Scope) -> dict[date, list[str]]:
    """The days to fold now, each with its reasons."""
    name, now = feed.monitor.name, _snapshot(feed)
    if (progress := store.state(name, Progress)) and not scope.accept_loss:
        refuse_vanished_columns(feed.binding, progress.optional_columns)
    stored = read_stored(store, name, now)
    if stored.snapshot.as_of > now.as_of:
        log.warning(
            "%s: a run was made as of %s, which has not come. Its days are undone.", name, stored.snapshot.as_of
        )
        forget_the_future(store, name, now.through, datetime.now(UTC))
    planned = plan_work(feed.monitor, stored, now, scope, feed)
    feed.confirm_unchanged()
    optional_columns, spellings = optional_columns_in_use(feed.binding), feed.binding.spellings
    save_plan(store, name, stored.snapshot, planned, dict(feed.learned), optional_columns, spellings)
    _warn_of_undatable_rows(feed)
    return due_now(pending.to_fold(store, name), set(stored.days["day"]), scope)


def _snapshot(feed: Feed) -> Snapshot:
    monitor, survey, horizon = feed.monitor, feed.survey, feed.horizon
    days = [day for day in survey.predictions.days["day"] if day <= horizon.through]

    def of_each_day(digests: list[int]) -> pl.DataFrame:
        known = pl.DataFrame({"day": days, "digest": digests}).with_columns(n=0, first_at=0)
        return known.with_columns(first_row=None, last_row=None).select(FINGERPRINT.names()).cast(FINGERPRINT)

    fingerprints = {
        "predictions": survey.predictions.days.select(FINGERPRINT.names()),
        "labels": survey.labels.days.select(FINGERPRINT.names()),
        "settings": of_each_day([settings_digest(feed.settings, monitor, day) for day in days]),
        "wait": of_each_day([int(has_negatives(monitor, day, horizon.as_of)) for day in days]),
    }
    return Snapshot(
        fingerprints,
        {"predictions": survey.predictions.oldest_quarters, "labels": survey.labels.oldest_quarters},
        by_label_day=survey.by_label_day,
        timed=feed.timed,
        day_rule=DayRule(monitor.timezone, monitor.predictions.time),
        through=horizon.through,
        as_of=max(horizon.through, horizon.as_of),
        hashing=survey.hashing,
    )


def _warn_of_undatable_rows(feed: Feed) -> None:
    name, column = feed.monitor.name, feed.monitor.predictions.time
    if count := feed.survey.n_undated:
        log.warning("%s: %s predictions have a NULL time in %r and belong to no day", name, f"{count:,}", column)
    if count := feed.survey.n_stray:
        log.warning("%s: %s predictions are dated far from the rest in %r and are left out", name, f"{count:,}", column)
