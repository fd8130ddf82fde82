"""Storing freshly folded days, except those whose stored figures must be kept, and recording each restatement."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from typing import Self

import polars as pl

from recallwatch.history.losses import days_weighed_otherwise, decide_what_to_keep, restatements_of, side_by_side_counts
from recallwatch.history.profile import count_days, count_slices, has_negatives, settings_digest
from recallwatch.history.reasons import Reason
from recallwatch.history.snapshots import is_one_of
from recallwatch.sources.feed import Feed, Folded
from recallwatch.store import drawn, pending, profiles, tallies
from recallwatch.store.connection import Store
from recallwatch.tallies.schema import Tallies
from recallwatch.tasks.step import step

Reasons = Mapping[date, list[str]]


@dataclass(frozen=True)
class WholeDays:
    """The days in `reasons`, of which `parts` hold every row. Storing them needs the sources no more."""

    reasons: Reasons
    parts: Sequence[Folded]
    drawn_rows: pl.DataFrame

    @classmethod
    def of(cls, feed: Feed, reasons: Reasons, parts: Sequence[Folded]) -> Self:
        frames = [part.drawn for part in parts if part.drawn is not None]
        drawn_rows = drawn.packed(feed.with_inputs(pl.concat(frames, how="diagonal")) if frames else [])
        feed.confirm_unchanged()
        return cls(reasons, parts, drawn_rows)


@step()
def save(store: Store, feed: Feed, days: WholeDays, run_id: str) -> int:
    """Returns how many of the days were restated."""
    name, reasons, parts, drawn_rows = feed.monitor.name, days.reasons, days.parts, days.drawn_rows
    folded = Tallies.stack([part.tallies for part in parts])
    folded = replace(folded, profile=profiles.with_stored_content(store, name, _profile(feed, reasons, folded, parts)))
    counts = profiles.stored_counts(store, name, reasons)
    before = tallies.read_tallies(store, name, set(counts["day"]), ["confusion", "label_days"])
    stored = _decide(feed, reasons, counts, before, folded)
    kept, replaced = stored.filter(pl.col("kept").is_not_null()), stored.filter(pl.col("kept").is_null())
    restatements = restatements_of(replaced, days_weighed_otherwise(before.confusion, folded.confusion))
    seam = {day for day in kept["day"] if Reason.SEAM in reasons[day]}
    with store.transaction():
        tallies.replace_tallies(store, name, set(replaced["day"]), folded.filter(~is_one_of(set(kept["day"]))))
        drawn.replace_days(store, name, set(replaced["day"]), drawn_rows.filter(~is_one_of(set(kept["day"]))))
        if seam:
            profiles.add_to_kept_days(store, name, folded.filter(is_one_of(seam)))
        profiles.keep_days(store, name, kept)
        store.insert("restatements", restatements, monitor=name, run_id=run_id, restated_at=datetime.now(UTC))
        pending.mark_folded(store, name, reasons)
    return len(restatements)


def _profile(feed: Feed, reasons: Reasons, folded: Tallies, parts: Sequence[Folded]) -> pl.DataFrame:
    """Each day's counts, and how it was read."""
    monitor, counts = feed.monitor, count_days(folded)
    days = counts["day"].to_list()
    problems = [sorted({found for part in parts for found in part.suite_problems.get(day, ())}) for day in days]
    return counts.with_columns(
        settings=pl.Series([settings_digest(feed.settings, monitor, day) for day in days], dtype=pl.Int64),
        has_negatives=pl.Series([has_negatives(monitor, day, feed.horizon.as_of) for day in days], dtype=pl.Boolean),
        is_cut_finely=pl.Series([Reason.CROWDED in reasons[day] for day in days], dtype=pl.Boolean),
        suite_problems=pl.Series(problems, dtype=pl.List(pl.String)),
        probabilities=monitor.has_probabilities,
        kind=pl.lit(monitor.kind),
        negative_class=pl.lit(feed.negative_class, pl.String),
    ).join(feed.survey.predictions.days.select("day", n_rows="n"), on="day", how="left")


def _decide(feed: Feed, reasons: Reasons, stored: pl.DataFrame, before: Tallies, folded: Tallies) -> pl.DataFrame:
    """Each day that was stored before, beside its new counts, with why it is `kept` if it is."""
    days = side_by_side_counts(stored, folded.profile, reasons, before.label_days, folded.label_days)
    slices, slices_now = (count_slices(each.confusion, feed.implied_class) for each in (before, folded))
    return decide_what_to_keep(days, slices, slices_now)
