"""Storing freshly folded days, except those whose stored figures must be kept, and recording each restatement."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime

import polars as pl

from recallwatch.history.changes import protection
from recallwatch.sources.feed import Feed, Folded
from recallwatch.store import pending, tallies
from recallwatch.store.connection import Store
from recallwatch.store.pending import Reason
from recallwatch.tallies.schema import DAY_COUNTS, Tallies
from recallwatch.tasks.plan import has_negatives, settings_digest
from recallwatch.tasks.step import step

MOST_BATCHES_UNSAVED = 8
_UNSAVED_SHARE_OF_MEMORY = 0.02
_CAUSES = [Reason.PREDICTIONS, Reason.LABELS, Reason.SETTINGS, Reason.WAIT, Reason.ACCEPT_LOSS, Reason.DISCARD]
_COMPARED = ["n_rows", "n_predictions", "n_matched", "n_labeled", "content"]


def worth_saving(parts: Sequence[Folded], memory: int) -> bool:
    """A commit costs about what folding a small batch does, so batches are gathered, but not for long."""
    size = sum(frame.estimated_size() for part in parts for frame in part.tallies.frames().values())
    return len(parts) >= MOST_BATCHES_UNSAVED or size >= _UNSAVED_SHARE_OF_MEMORY * memory


@step()
def save(store: Store, feed: Feed, reasons: Mapping[date, list[str]], parts: Sequence[Folded], run_id: str) -> int:
    """Store the days in `reasons`, of which `parts` hold every row. Returns how many were restated."""
    name = feed.monitor.name
    folded = Tallies.stack([part.tallies for part in parts])
    finely = [day for day, why in reasons.items() if Reason.CROWDED in why]
    profile = _profile(feed, folded, parts).with_columns(is_cut_finely=pl.col("day").is_in(finely))
    stored = _compare(store, feed, reasons, profile)
    kept, replaced = stored.filter(pl.col("kept").is_not_null()), stored.filter(pl.col("kept").is_null())
    restatements = _restatements(replaced)
    with store.transaction():
        fresh = replace(folded, profile=profile).filter(~pl.col("day").is_in(kept["day"].implode()))
        tallies.replace_tallies(store, name, replaced["day"].to_list(), fresh)
        for (why,), days in kept.group_by("kept"):
            on_days = tallies.on_days(days["day"].to_list())
            store.execute(f"UPDATE internal.profile SET kept = ? WHERE monitor = ? AND {on_days}", why, name)
        store.insert("restatements", restatements, monitor=name, run_id=run_id, restated_at=datetime.now(UTC))
        pending.mark_folded(store, name, reasons)
    return len(restatements)


def _profile(feed: Feed, folded: Tallies, parts: Sequence[Folded]) -> pl.DataFrame:
    profile = folded.profile.group_by("day").agg(pl.col(DAY_COUNTS).sum())
    days = profile["day"].to_list()
    labelled = folded.label_days.group_by("day").agg(pl.col("n_labeled").sum())
    # Counts times their key's hash add up the same however the day was split.
    cells = folded.confusion.filter(pl.col("segment").is_null())
    terms = [
        tally.select("day", content=(pl.struct(keys).hash() // 2**40).cast(pl.Int64) * pl.col(count))
        for tally, keys, count in [
            (cells, ["actual", "predicted"], "n"),
            (folded.bins, ["segment", "segment_value", "class", "bin", "flagged", "actual"], "n"),
            (folded.label_days, ["day"], "n_bad_labels"),
        ]
    ]
    problems = [sorted({found for part in parts for found in part.suite_problems.get(day, ())}) for day in days]
    return (
        profile.with_columns(
            settings=pl.Series([settings_digest(feed, day) for day in days], dtype=pl.Int64),
            has_negatives=pl.Series([has_negatives(feed, day) for day in days], dtype=pl.Boolean),
            probabilities=feed.monitor.has_probabilities,
            suite_problems=pl.Series(problems, dtype=pl.List(pl.String)),
        )
        .join(feed.survey.predictions.days.select("day", n_rows="n"), on="day", how="left")
        .join(labelled, on="day", how="left")
        .join(pl.concat(terms).group_by("day").sum(), on="day", how="left")
        .with_columns(pl.col("n_labeled").fill_null(0))
    )


def _compare(store: Store, feed: Feed, reasons: Mapping[date, list[str]], profile: pl.DataFrame) -> pl.DataFrame:
    """Each day that was stored before, beside its new counts, with why it is `kept` if it is."""
    stored = store.frame(
        f"SELECT day, profile.kept, {', '.join(f'profile.{name}' for name in _COMPARED)}, "
        "final_on IS NOT NULL AS was_final FROM internal.profile LEFT JOIN internal.days USING (monitor, day) "
        f"WHERE monitor = ? AND {tallies.on_days(reasons)}",
        feed.monitor.name,
    )
    has = pl.col("reasons").list.contains
    return (
        stored.with_columns(reasons=pl.Series([reasons[day] for day in stored["day"]], dtype=pl.List(pl.String)))
        .join(profile.select("day", *_COMPARED), on="day", how="left", suffix="_now")
        .with_columns(
            pl.col(f"{name}_now" for name in _COMPARED).fill_null(0),
            predictions_changed=has(Reason.PREDICTIONS.value),
            predictions_eroded=has(Reason.PREDICTIONS_ERODED.value),
            predictions_emptied=feed.survey.predictions.days.is_empty(),
            labels_changed=has(Reason.LABELS.value),
            labels_eroded=has(Reason.LABELS_ERODED.value),
            labels_emptied=feed.survey.labels.days.is_empty(),
            discard=has(Reason.DISCARD.value),
            accept_loss=has(Reason.ACCEPT_LOSS.value),
        )
        .with_columns(kept=protection())
    )


def _restatements(replaced: pl.DataFrame) -> pl.DataFrame:
    causes = pl.col("reasons").list.filter(pl.element().is_in([cause.value for cause in _CAUSES])).list.join(", ")
    # New scores or weights can change sums and no count, but then the predictions' own fingerprint has changed.
    changed = (pl.col("content") != pl.col("content_now")) | pl.col("predictions_changed")
    return replaced.filter(changed).select(
        "day",
        "was_final",
        reason=causes.replace("", Reason.BACKFILL.value),
        n_before="n_predictions",
        n_after="n_predictions_now",
        n_labeled_before="n_labeled",
        n_labeled_after="n_labeled_now",
    )
