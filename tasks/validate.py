"""Deciding each day's quality, and whether its labels are complete."""

import logging
from datetime import date

import polars as pl

from recallwatch.history.days import DayHistory
from recallwatch.history.finality import final_on
from recallwatch.quality.checks import Unmatched, profile_rows
from recallwatch.quality.suite import judge_profile
from recallwatch.sources.feed import Feed
from recallwatch.store import pending, tallies
from recallwatch.store.connection import Store
from recallwatch.store.history import read_history, young_days
from recallwatch.store.pending import Reason
from recallwatch.store.requests import reference_period
from recallwatch.store.state import Validated
from recallwatch.tallies.schema import DAY_COUNTS
from recallwatch.tasks.plan import settings_digest
from recallwatch.tasks.step import step

log = logging.getLogger(__name__)

_COUNTS = [*DAY_COUNTS, "n_rows", "n_labeled", "n_bad_labels"]


@step()
def validate(store: Store, feed: Feed) -> DayHistory:
    monitor, horizon, name = feed.monitor, feed.horizon, feed.monitor.name
    reference = reference_period(store, monitor)
    inputs = Validated(
        timed=feed.timed,
        through=horizon.through,
        as_of=horizon.as_of,
        wait_days=monitor.labels.wait_days,
        reference=reference,
        settings=settings_digest(feed, horizon.through),
        has_labels=not feed.survey.labels.days.is_empty(),
    )
    before = read_history(store, name)
    if store.state(name, Validated) == inputs and not pending.to_measure(store, name):
        return before

    label_days = before.label_days
    days = _calendar(feed, tallies.read(store, "profile", name), label_days)
    ids = None if days.is_empty() or days["n_matched"].sum() else feed.example_ids()
    unmatched_by = horizon.as_of if ids else None
    rows = profile_rows(days, label_days, monitor, reference, unmatched_by=unmatched_by, timed=feed.timed)
    empty = days.filter(n_predictions=0).select("day", known_on="day", passed=True, problems=pl.lit(None, pl.String))
    verdicts = pl.concat([judge_profile(rows, Unmatched(*ids) if ids else None), empty]).sort("day", "known_on")
    days = days.join(verdicts.unique("day", keep="last").drop("known_on"), on="day", maintain_order="left")
    verdicts = verdicts.filter(pl.col("passed").ne_missing(pl.col("passed").shift().over("day")))

    with store.transaction():
        became_final = young_days(before.days) ^ young_days(days)
        pending.add(store, name, {Reason.MEASURE: became_final | set(days["day"]) - set(before.days["day"])})
        tallies.replace(store, "days", name, days.drop("suite_problems"))
        tallies.replace(store, "verdicts", name, verdicts)
        store.set_state(name, inputs)
    _log_new_failures(name, before.days, days)
    return DayHistory(days.drop("suite_problems"), verdicts, label_days, feed.timed)


def _calendar(feed: Feed, profile: pl.DataFrame, label_days: pl.DataFrame) -> pl.DataFrame:
    """Every day from the first with predictions, with its counts and the day on which it became final."""
    horizon = feed.horizon
    first = min(profile["day"], default=date.max)
    settings = pl.Series([settings_digest(feed, day) for day in profile["day"]], dtype=pl.Int64)
    days = (
        pl.date_range(first, horizon.through, eager=True)
        .to_frame("day")
        .join(profile.with_columns(other_configuration=pl.col("settings") != settings), on="day", how="left")
        .join(label_days.group_by("day").agg(pl.col("n_bad_labels").sum()), on="day", how="left")
        .with_columns(pl.col(_COUNTS).fill_null(0), pl.col("other_configuration").fill_null(False))
        .sort("day")
    )
    final = pl.Series("final_on", dtype=pl.Date)
    if not days.is_empty():
        final = final_on(days, label_days, feed.monitor.labels, (horizon.as_of - first).days + 1, timed=feed.timed)
    # A day that was kept before its wait for labels ended never got its negatives.
    complete = pl.when(pl.col("has_negatives").fill_null(True)).then(final).alias("final_on")
    return days.select("day", *_COUNTS, "kept", "other_configuration", "suite_problems", complete)


def _log_new_failures(name: str, before: pl.DataFrame, days: pl.DataFrame) -> None:
    failed = days.filter(~pl.col("passed")).join(before.filter(~pl.col("passed")), on="day", how="anti").sort("day")
    if not failed.is_empty():
        day, problems = failed.select("day", "problems").row(-1)
        others = f", as did {len(failed) - 1:,} earlier days" if len(failed) > 1 else ""
        log.warning("%s: %s failed data quality%s. %s", name, day, others, problems)
