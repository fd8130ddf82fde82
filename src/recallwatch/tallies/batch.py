"""From a batch of joined source rows to its tallies."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.config import VERSION_SEGMENT, Monitor
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.days import fold_days
from recallwatch.tallies.fold import Folding
from recallwatch.tallies.label_weights import (
    LABEL_WEIGHT,
    NO_WEIGHTS,
    SAMPLING_WEIGHT,
    known_weights,
    weighed,
    with_sampling,
)
from recallwatch.tallies.outputs import Decider, Outputs
from recallwatch.tallies.ranks import Detail
from recallwatch.tallies.repeats import resolve_repeats, revisions_of
from recallwatch.tallies.rows import Revisions, Rows, Slices, Tag, clean_weights
from recallwatch.tallies.schema import BAD, NEGATIVE, POSITIVE, UNKNOWN, Tallies, as_number
from recallwatch.tallies.strata import count_strata
from recallwatch.tallies.tags import as_voted_on, tag_outputs, with_tags
from recallwatch.tallies.versions import is_live, live_twins
from recallwatch.tallies.votes import VOTES, disputes, fold_votes


def segment_columns(segments: Iterable[str]) -> dict[str, str]:
    return {segment: f"segment_{position}" for position, segment in enumerate(segments)}


@dataclass(frozen=True)
class Layout:
    """What the codes in a batch stand for. Its columns are those of `tallies.repeats` and `sources.binding`."""

    monitor: Monitor
    classes: Classes
    slices: dict[str, Sequence[str | None]]  # by segment, in the order of the columns `segment_<i>`
    n_scores: int
    single_precision: bool
    has_ids: bool
    as_of: date
    label_weights: pl.DataFrame = field(default_factory=lambda: NO_WEIGHTS)  # of the batch's days, or more

    @property
    def segment_columns(self) -> dict[str, str]:
        return segment_columns(self.slices)


@dataclass(frozen=True)
class Resolved:
    """One row for each prediction, as a frame and as arrays in the same order, with its faults by DAY_COUNTS name."""

    frame: pl.DataFrame
    rows: Rows
    faults: dict[str, Mask]
    live: Mask | None  # None if every version is
    blocked: Mask  # flagged by a model that blocks, and not let through
    known_weights: Floats | None  # from `labels.weight`


FoldBatch = Callable[[Resolved, Layout, Detail], Tallies]  # a kind's `fold_batch`


def fold_batch(
    batch: Resolved, layout: Layout, detail: Detail, fold: Callable[[Rows, Classes, Folding], Tallies]
) -> Tallies:
    rows, faults = with_label_weights(batch, layout), batch.faults
    parts = [Tallies.of(strata=[strata_of(batch, layout)])]
    if batch.live is not None:
        shadow = rows.where(~batch.live)
        shadow = replace(shadow, segments={VERSION_SEGMENT: shadow.segments[VERSION_SEGMENT]})
        parts.append(fold(shadow, layout.classes, Folding(overall=False, ranks=detail)))
        faults = {name: mask & batch.live for name, mask in faults.items()}
        faults |= {"n_shadow": ~batch.live, "n_matched": batch.faults["n_matched"]}
        rows = rows.where(batch.live)
    if VOTES in batch.frame:
        votes = batch.frame[VOTES] if batch.live is None else batch.frame[VOTES].filter(batch.live)
        parts.append(Tallies.of(votes=[fold_votes(votes, *as_voted_on(rows, layout.classes))]))
    profile, label_days = fold_days(batch.rows, faults, binary=layout.classes.binary or layout.classes.multilabel)
    parts += [fold(rows, layout.classes, Folding(ranks=detail)), Tallies.of(profile=[profile], label_days=[label_days])]
    return Tallies.stack(parts)


def resolve(joined: pl.DataFrame, layout: Layout) -> Resolved:
    if layout.monitor.labels.match == "within" and layout.classes.binary:
        has_happened = (pl.col("label") == POSITIVE).fill_null(False)  # which no other event of those days undoes
        joined = joined.filter(has_happened | ~has_happened.any().over("key", "day"))
    frame, earlier = resolve_repeats(joined, layout.segment_columns.get(VERSION_SEGMENT))
    monitor, day = layout.monitor, frame["day"].to_numpy()
    label, age = frame["label"].fill_null(UNKNOWN).to_numpy(), frame["age"].to_numpy()
    faults = disputes(frame)
    faults["n_matched"] = (label != UNKNOWN) | faults.get("n_tied", np.False_)
    unusable = np.zeros(len(frame), bool)
    if layout.has_ids and frame["key"].has_nulls():
        faults["n_missing_ids"] = frame["key"].is_null().to_numpy()
        unusable |= faults["n_missing_ids"]

    outputs, tag_decisions = _outputs(frame, layout, Decider(monitor, day, layout.single_precision))
    decision, faults = outputs.decision, faults | outputs.faults
    unusable |= faults.get("n_bad_scores", np.False_)
    weight = None
    if "weight" in frame.columns:
        weight, faults["n_bad_weights"] = clean_weights(frame["weight"].to_numpy())
        unusable |= faults["n_bad_weights"]

    segments = {
        segment: Slices(layout.slices[segment], frame[column].to_numpy())
        for segment, column in layout.segment_columns.items()
    }
    past = (
        Revisions.none() if earlier.is_empty() else revisions_of(frame.select("key", "day").with_row_index(), earlier)
    )
    rows = Rows(day, decision, label, age, outputs.scores, outputs.score_type, weight, segments, past)
    if "amount" in frame:
        amount = frame["amount"].to_numpy()
        rows, faults["n_missing_amounts"] = replace(rows, amount=np.nan_to_num(amount)), np.isnan(amount)
    rows = with_tags(rows, tag_decisions, frame, joined) if tag_decisions else replace(rows, top_k=monitor.top_k)
    label = rows.label
    faults |= {"n_unusable": unusable, "n_unusable_bad_labels": unusable & (label == BAD), "n_early_labels": age < 0}
    live = is_live(frame, segments[VERSION_SEGMENT], monitor.live_version) if monitor.live_version else None
    blocked = _blocked(frame, decision, live) if monitor.is_censored else np.zeros(len(frame), bool)
    known = None
    if column := next((name for name in (LABEL_WEIGHT, SAMPLING_WEIGHT) if name in frame), None):
        known, is_bad = known_weights(frame[column].to_numpy(), rows.day, label >= 0)
        faults["n_bad_weights"] = faults.get("n_bad_weights", np.False_) | is_bad
    if monitor.labels.missing == "negative":
        rows = _with_silence_as_negative(rows, layout, blocked, faults.get("n_missing_ids", np.False_))
    return Resolved(frame, rows, faults, live, blocked, known)


def _outputs(frame: pl.DataFrame, layout: Layout, decider: Decider) -> tuple[Outputs, list[Integers]]:
    """With each tag's decisions, for a model that has tags."""
    if layout.classes.multilabel:
        return tag_outputs(frame, layout.classes.names, decider)
    logged = frame["decision"].fill_null(UNKNOWN).to_numpy() if "decision" in frame.columns else None
    return decider.outputs([frame[f"score_{i}"].to_numpy() for i in range(layout.n_scores)], logged), []


def strata_of(batch: Resolved, layout: Layout) -> pl.DataFrame:
    """The `strata` tally. It leaves out days that cannot tell of a bias, which spares most monitors its cost."""
    parts = [_strata(batch, layout, batch.rows)]
    if layout.monitor.labels.missing == "unknown" and layout.monitor.labels.sampling == "auto":
        for name, tag in zip(layout.classes.names, batch.rows.tags, strict=False):
            if len(days := np.unique(batch.rows.day[(tag.label < 0) & (batch.rows.label >= 0)])):
                own = _strata(batch, layout, replace(batch.rows, label=tag.label))
                own = own.filter(pl.col("day").to_physical().is_in(days.tolist()))
                parts.append(own.with_columns(pl.lit(name).alias("class")))
    return Tallies.of(strata=parts).strata if parts[1:] else parts[0]


def _strata(batch: Resolved, layout: Layout, rows: Rows) -> pl.DataFrame:
    labels, is_censored = layout.monitor.labels, layout.monitor.is_censored
    has_label, silence_is_a_label = rows.label >= 0, labels.missing == "negative"
    if silence_is_a_label:  # a blocked row then passes for a negative, which only the scores can give away
        is_telling = is_censored or (layout.classes.binary and bool(rows.scores) and labels.sampling == "auto")
    else:
        is_telling = is_censored or (labels.sampling == "auto" and not has_label.all())
    # A row that is at fault may be unlabelled for that reason alone.
    counted = ~batch.faults["n_unusable"] if batch.live is None else batch.live & ~batch.faults["n_unusable"]
    if not is_telling or not counted.any():
        return Tallies.of().strata
    shows_outcome = has_label | ~batch.blocked if silence_is_a_label else has_label
    strata = count_strata(rows, counted, shows_outcome, is_review=has_label & batch.blocked)
    has_unlabelled_rows = (pl.col("n_labeled") < pl.col("n")).any().over("day")
    return strata if silence_is_a_label or is_censored else strata.filter(has_unlabelled_rows)


def with_label_weights(batch: Resolved, layout: Layout) -> Rows:
    label_weights, names = layout.label_weights, layout.classes.names
    if label_weights.is_empty() and batch.known_weights is None:
        return batch.rows
    twin = None if batch.live is None else live_twins(batch.frame, batch.live)
    rows, weigh = batch.rows, partial(weighed, is_review=batch.blocked, known=batch.known_weights, twin=twin)
    if label_weights["class"].count():
        own = (
            with_sampling(weigh(replace(rows, label=tag.label), label_weights.filter(pl.col("class") == name)))
            for name, tag in zip(names, rows.tags, strict=True)
        )
        tags = [
            replace(tag, weight=of_tag.weight, sampling=of_tag.sampling)
            for tag, of_tag in zip(rows.tags, own, strict=True)
        ]
        rows = replace(rows, tags=tags)
    return weigh(rows, label_weights.filter(pl.col("class").is_null()))


def _blocked(frame: pl.DataFrame, decision: Integers, live: Mask | None) -> Mask:
    blocked: Mask = decision == POSITIVE
    if "holdout" in frame:
        blocked &= ~frame["holdout"].fill_null(False).to_numpy()
    return blocked if live is None else blocked[live_twins(frame, live)]


def _with_silence_as_negative(rows: Rows, layout: Layout, blocked: Mask, no_id: Mask | np.bool_) -> Rows:
    """Once the wait is over, a row with no label is a negative as of that age, until a label says otherwise.

    A blocked row is silent whatever it was, so it stays unlabelled.
    """
    labels, past = layout.monitor.labels, rows.revisions
    wait = labels.wait_days or 0
    classes = layout.classes
    negative = NEGATIVE if classes.binary or classes.multilabel else classes.code(labels.negative or "")
    of_tags = (
        _with_silence_as_negative(rows.against_rest(code), layout, blocked, no_id) for code in range(len(rows.tags))
    )
    waited = (rows.day <= as_number(layout.as_of) - wait) & ~blocked
    first_age = rows.age.copy()
    np.minimum.at(first_age, past.row, past.since)
    late = np.flatnonzero(waited & (first_age > wait))
    silent = waited & (rows.label == UNKNOWN) & ~no_id  # no label could have reached those
    return replace(
        rows,
        tags=[Tag(tag.decision, tag.label, tag.age, tag.revisions) for tag in of_tags],
        label=np.where(silent, negative, rows.label),
        age=np.where(silent, np.maximum(rows.age, wait), rows.age),
        revisions=Revisions(
            np.concatenate([past.row, late]),
            np.concatenate([past.label, np.full(len(late), negative)]),
            np.concatenate([past.since, np.full(len(late), wait)]),
            np.concatenate([past.until, first_age[late]]),
        ),
    )
