"""Deciding each day's quality, and whether its labels are complete."""

import logging

import polars as pl

from recallwatch.history.days import DayHistory, calendar_days, with_shortness_noted
from recallwatch.history.finality import ObservedWait
from recallwatch.history.profile import has_other_outcome, settings_digest
from recallwatch.quality.checks import Unmatched, profile_rows
from recallwatch.quality.suite import judge_days
from recallwatch.sources.feed import Feed
from recallwatch.store import pending, tallies
from recallwatch.store.connection import Store
from recallwatch.store.history import read_whole_history, replace_history
from recallwatch.store.requests import reference_period
from recallwatch.store.state import LabelSupply, Validated
from recallwatch.tasks.step import step

log = logging.getLogger(__name__)


def unmatched_ids(store: Store, feed: Feed) -> Unmatched | None:
    """Examples of both sides' ids, if no label has ever met its prediction."""
    matched = tallies.read(store, "profile", feed.monitor.name)["n_matched"]
    ids = None if matched.is_empty() or matched.sum() else feed.example_ids()
    return Unmatched(*ids) if ids else None


@step()
def validate(store: Store, feed: Feed, unmatched: Unmatched | None) -> DayHistory:
    """Returns the days that can be judged together."""
    monitor, horizon, name = feed.monitor, feed.horizon, feed.monitor.name
    inputs = Validated(
        timed=feed.timed,
        through=horizon.through,
        as_of=horizon.as_of,
        wait_days=monitor.labels.wait_days,
        reference=reference_period(store, monitor),
        settings=settings_digest(feed.settings, monitor, horizon.through),
        has_labels=not feed.survey.labels.days.is_empty(),
    )
    before = read_whole_history(store, name)
    if store.state(name, Validated) == inputs and not pending.to_measure(store, name):
        return before.since_the_outcome_changed()

    label_days, profile = before.label_days, _beside_todays_settings(tallies.read(store, "profile", name), feed)
    days = calendar_days(profile, label_days, monitor, horizon.through, horizon.as_of, timed=feed.timed)
    unmatched_by = horizon.as_of if unmatched else None
    rows = profile_rows(days, label_days, monitor, inputs.reference, unmatched_by=unmatched_by, timed=feed.timed)
    days, verdicts = judge_days(days, rows, unmatched)
    history = DayHistory(with_shortness_noted(days), verdicts, label_days, feed.timed, before.gaps)
    store.set_state(name, _label_supply(store, feed, history))
    replace_history(store, name, before, history, inputs)
    _log_new_failures(name, before.days, history.days)
    return history.since_the_outcome_changed()


def _beside_todays_settings(profile: pl.DataFrame, feed: Feed) -> pl.DataFrame:
    settings = pl.Series([settings_digest(feed.settings, feed.monitor, day) for day in profile["day"]], dtype=pl.Int64)
    return profile.with_columns(
        other_configuration=pl.col("settings") != settings,
        other_outcome=has_other_outcome(feed.monitor.kind, feed.positive_class),
    )


def _label_supply(store: Store, feed: Feed, history: DayHistory) -> LabelSupply:
    before, wait = store.state(feed.monitor.name, LabelSupply) or LabelSupply(), ObservedWait()
    if not feed.timed and feed.monitor.labels.wait_days is None:
        wait = before.wait.seeing(history.days, feed.horizon.as_of)
    return LabelSupply(n_unmatched=feed.survey.n_unmatched_labels, implied_class=feed.implied_class, wait=wait)


def _log_new_failures(name: str, before: pl.DataFrame, days: pl.DataFrame) -> None:
    failed = days.filter(~pl.col("passed")).join(before.filter(~pl.col("passed")), on="day", how="anti").sort("day")
    if not failed.is_empty():
        day, problems = failed.select("day", "problems").row(-1)
        others = f", as did {len(failed) - 1:,} earlier days" if len(failed) > 1 else ""
        log.warning("%s: %s failed data quality%s. %s", name, day, others, problems)
