"""Finding the days whose source rows, or settings, are not what they were when last folded."""

import logging
from dataclasses import replace
from datetime import date
from hashlib import blake2b

import polars as pl

from recallwatch.config import Monitor
from recallwatch.errors import InputError
from recallwatch.history.changes import changed_days, eroded_days
from recallwatch.sources.clock import Horizon
from recallwatch.sources.feed import Feed
from recallwatch.sources.survey import Side
from recallwatch.store import pending, tallies
from recallwatch.store.connection import Store
from recallwatch.store.pending import Reason
from recallwatch.store.state import Progress
from recallwatch.tasks.request import Request
from recallwatch.tasks.step import step

log = logging.getLogger(__name__)

_COLUMNS = ["day", "n", "digest", "first_at"]


def horizon_of(store: Store, monitor: Monitor, request: Request) -> Horizon:
    progress = store.state(monitor.name, Progress)
    reached, taken = (progress.reached, progress.through) if progress else (None, None)
    horizon = Horizon.at(monitor.timezone, monitor.lag_days, request.as_of, reached)
    if horizon.through > horizon.today:
        raise InputError(f"--as-of {request.as_of} is in the future: today is {horizon.today} in {monitor.timezone}.")
    if request.as_of and reached and request.as_of < reached:
        raise InputError(
            f"--as-of {request.as_of} is before {reached}, which the store has reached for {monitor.name!r}. "
            "To replay an earlier day, pass --store with another file."
        )
    return replace(horizon, through=max(min(horizon.through, request.last or date.max), taken or date.min))


def settings_digest(feed: Feed, day: date) -> int:
    described = f"{feed.settings} {feed.monitor.threshold_on(day)!r}"
    return int.from_bytes(blake2b(described.encode(), digest_size=7).digest())


def has_negatives(feed: Feed, day: date) -> bool:
    labels = feed.monitor.labels
    return labels.missing == "unknown" or (feed.horizon.as_of - day).days >= (labels.wait_days or 0)


@step(retries=2)
def plan(store: Store, feed: Feed, request: Request, *, everything: bool) -> dict[date, list[str]]:
    """The days to fold now, each with its reasons. With `everything`, that is every day of the request."""
    name, survey = feed.monitor.name, feed.survey
    before = tallies.read(store, "fingerprints", name)
    progress = store.state(name, Progress)
    stored = dict(store.rows("SELECT day, kept FROM internal.profile WHERE monitor = ?", name))
    now = _fingerprints(feed)
    in_source = set(now["predictions"]["day"])

    def old(side: str) -> pl.DataFrame:
        return before.filter(side=side).select(_COLUMNS)

    def eroded(side: str, found: Side) -> set[date]:
        ragged = side == "labels" and not survey.by_label_day
        return eroded_days(
            old(side), found.days, getattr(progress, f"oldest_{side}", {}), found.oldest_quarters, ragged=ragged
        )

    for side, found in (("predictions", survey.predictions), ("labels", survey.labels)):
        if found.days.is_empty():  # a failed load: remember what was there, to know retention when the rows return
            now[side] = old(side).with_columns(digest=pl.lit(0, pl.Int64))

    work = {
        Reason.PREDICTIONS: changed_days(old("predictions"), now["predictions"]),
        Reason.PREDICTIONS_ERODED: eroded("predictions", survey.predictions),
        Reason.SETTINGS: changed_days(old("settings"), now["settings"]) & in_source & set(stored),
        Reason.WAIT: changed_days(old("wait"), now["wait"]) & in_source & set(stored),
        Reason.LABELS: changed_days(old("labels"), now["labels"]),
        Reason.LABELS_ERODED: eroded("labels", survey.labels),
        Reason.BACKFILL: set(filter(request.covers, in_source)) if everything else set(),
    }
    label_days = work[Reason.LABELS]
    if progress and progress.by_label_day:  # then the stored fingerprints are of labels' own dates
        links = tallies.read(store, "label_days", name)
        for reason in (Reason.LABELS, Reason.LABELS_ERODED):
            work[reason] = set(links.filter(pl.col("label_day").is_in(list(work[reason])))["day"])
    if progress and progress.by_label_day != survey.by_label_day:
        work[Reason.LABELS] = set(stored)
    elif survey.by_label_day and label_days and in_source - work[Reason.PREDICTIONS] - work[Reason.BACKFILL]:
        work[Reason.LABELS] |= feed.days_labelled_on(label_days)
    work[Reason.DISCARD] = _days_to_discard(feed, request, stored, old("predictions"), progress and progress.clock)
    work[Reason.ACCEPT_LOSS] = _losses_to_accept(feed, request, stored, old("predictions"), now["predictions"])
    if not request.accept_loss:
        work[Reason.ACCEPT_LOSS] &= work[Reason.LABELS]
    known = in_source | set(stored)

    with store.transaction():
        pending.add(store, name, {reason: days & known for reason, days in work.items()})
        for side, fingerprints in now.items():
            if changed := changed_days(old(side), fingerprints):
                rows = fingerprints.filter(pl.col("day").is_in(list(changed))).with_columns(side=pl.lit(side))
                tallies.replace(store, "fingerprints", name, rows, f"side = '{side}' AND {tallies.on_days(changed)}")
        store.set_state(name, _progress(feed, progress))
    _warn_of_undatable_rows(feed)
    # A new day after the first cannot wait, whatever the request's range: it would pass for an empty one.
    days = pending.to_fold(store, name)
    start = min([*stored, *filter(request.covers, days)], default=date.max)
    return {day: why for day, why in days.items() if request.covers(day) or (day not in stored and day > start)}


def _fingerprints(feed: Feed) -> dict[str, pl.DataFrame]:
    predictions = feed.survey.predictions.days.filter(pl.col("day") <= feed.horizon.through).select(_COLUMNS)
    days = predictions["day"].to_list()

    def of_values(values: list[int]) -> pl.DataFrame:
        return predictions.with_columns(n=0, digest=pl.Series(values, dtype=pl.Int64), first_at=0)

    return {
        "predictions": predictions,
        "labels": feed.survey.labels.days.select(_COLUMNS),
        "settings": of_values([settings_digest(feed, day) for day in days]),
        "wait": of_values([int(has_negatives(feed, day)) for day in days]),
    }


def _days_to_discard(
    feed: Feed, request: Request, stored: dict[date, str | None], before: pl.DataFrame, clock_before: object
) -> set[date]:
    """Days that nothing protects, since their rows are not lost: they now belong elsewhere, or do not count."""
    start = feed.monitor.start or date.min
    discarded = {day for day, kept in stored.items() if day < start and (request.accept_loss or not kept)}
    if clock_before != _clock(feed) and int(feed.survey.predictions.days["n"].sum()) >= int(before["n"].sum()):
        discarded |= {day for day, kept in stored.items() if not kept}
    return discarded


def _losses_to_accept(
    feed: Feed, request: Request, stored: dict[date, str | None], before: pl.DataFrame, now: pl.DataFrame
) -> set[date]:
    if request.accept_loss:
        return {day for day, kept in stored.items() if kept != "retention" and request.covers(day)}
    if feed.monitor.labels.match == "id" or before.is_empty():
        return set()
    # A prediction that loads late takes over the labels that had gone to its id's earlier one.
    both = now.filter(pl.col("day") <= feed.horizon.through).join(before, on="day", how="left", suffix="_before")
    late = both.filter(pl.col("n") > pl.col("n_before").fill_null(0), pl.col("day") <= before["day"].max())
    intact = both.filter(pl.col("n") >= pl.col("n_before"), pl.col("day") < max(late["day"], default=date.min))
    return {day for day in intact["day"] if not stored.get(day)}


def _clock(feed: Feed) -> tuple[str, str]:
    return feed.monitor.timezone, feed.monitor.predictions.time


def _progress(feed: Feed, before: Progress | None) -> Progress:
    return Progress(
        reached=max(feed.horizon.through, feed.horizon.as_of),
        through=feed.horizon.through,
        clock=_clock(feed),
        by_label_day=feed.survey.by_label_day,
        oldest_predictions=feed.survey.predictions.oldest_quarters or (before.oldest_predictions if before else {}),
        oldest_labels=feed.survey.labels.oldest_quarters or (before.oldest_labels if before else {}),
        learned=dict(feed.learned),
    )


def _warn_of_undatable_rows(feed: Feed) -> None:
    name, column = feed.monitor.name, feed.monitor.predictions.time
    if count := feed.survey.n_undated:
        log.warning("%s: %s predictions have a NULL time in %r and belong to no day", name, f"{count:,}", column)
    if count := feed.survey.n_stray:
        log.warning("%s: %s predictions are dated far from the rest in %r and are left out", name, f"{count:,}", column)
