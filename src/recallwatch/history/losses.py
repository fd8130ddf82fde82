"""Which days keep their stored figures, because the sources no longer bear them out."""

from collections.abc import Collection, Mapping
from datetime import date
from enum import StrEnum

import polars as pl

from recallwatch.history.reasons import CAUSES, Reason
from recallwatch.history.retention import REMNANT_SHARE
from recallwatch.tallies.schema import SLICE


class Kept(StrEnum):
    RETENTION = "retention"  # which is routine
    LOSS = "loss"  # which pages


class Lost(StrEnum):
    """What a day that is kept as a loss has lost. Of several, the first here is named."""

    PURGE = "purge"
    PREDICTIONS = "predictions"
    LABELS = "labels"
    SCORES = "scores"
    SEGMENT = "segment"  # its values turned null
    SLICE = "slice"
    SLICE_LABELS = "slice labels"


# Corrections and erasure requests take a few rows of a day, and a failed load takes most. Less is restated.
LOST_SHARE = 0.5
# A day's only chargeback may be reversed, and a slice's only customer erased. These counts are over all days compared.
LEAST_LOST_VALUES, LEAST_LOST_SLICE_ROWS = 5, 20
TIMES_CHANCE = 2  # a slice has vanished if it lost twice the rows that a deletion of that size explains

# The counts of a day that are compared. `n_matched` is of any label, and `n_labeled` of good ones.
COMPARED = ["n_rows", "n_predictions", "n_matched", "n_labeled", "n_scored", "content", "settings", "has_negatives"]


def _has(reason: Reason) -> pl.Expr:
    return pl.col("reasons").list.contains(reason.value)


def _now(name: str) -> pl.Expr:
    return pl.col(f"{name}_now")


def _fell(name: str) -> pl.Expr:
    return _now(name) < pl.col(name)


_WAS_LOSS = pl.col("kept").eq_missing(Kept.LOSS)
_WAS_PURGED = pl.col("lost").eq_missing(Lost.PURGE)
# A change of settings alone loses nothing, whatever it does to the counts.
_PREDICTIONS_CHANGED = _has(Reason.PREDICTIONS) | _has(Reason.REHASHED) | _WAS_LOSS
_LABELS_CHANGED = (_has(Reason.LABELS) | _PREDICTIONS_CHANGED) & ~_has(Reason.LABELS_MOVED)
_SHARE_OF_ROWS_LEFT = (_now("n_rows") / pl.col("n_rows")).clip(upper_bound=1)


def _mostly_lost(name: str, changed: pl.Expr) -> pl.Expr:
    """Whether the rows that a day still has lost most of what `name` counts."""
    expected = pl.col(name) * _SHARE_OF_ROWS_LEFT
    is_short = changed & (_now(name) < (1 - LOST_SHARE) * expected)
    are_many = (expected - _now(name)).filter(is_short).sum() >= LEAST_LOST_VALUES
    return is_short & (are_many | _WAS_LOSS | _has(Reason.LABELS_EMPTIED))


def side_by_side_counts(
    stored: pl.DataFrame,
    profile_now: pl.DataFrame,
    reasons: Mapping[date, list[str]],
    label_days: pl.DataFrame,
    label_days_now: pl.DataFrame,
) -> pl.DataFrame:
    """Each stored day that was read again, with its `reasons`, and COMPARED as stored and with the suffix `_now`."""
    now = profile_now.with_columns(n_scored=pl.col("n_predictions") - pl.col("n_bad_scores")).select("day", *COMPARED)
    days = (
        stored.with_columns(reasons=pl.Series([reasons[day] for day in stored["day"]], dtype=pl.List(pl.String)))
        .join(now, on="day", how="left", suffix="_now")
        .with_columns(_now(name).fill_null(strategy="zero") for name in COMPARED)
    )
    return _with_label_changes(days, label_days, label_days_now)


def _with_label_changes(days: pl.DataFrame, label_days: pl.DataFrame, label_days_now: pl.DataFrame) -> pl.DataFrame:
    """`days` with whether each `lost_early_labels` that are stored, and `has_later_labels` than its `kept_on`."""
    dated, dated_now = (
        frame.group_by("day", "label_day").agg(pl.col("n_labeled").sum()) for frame in (label_days, label_days_now)
    )
    both = dated.join(dated_now, on=["day", "label_day"], how="full", coalesce=True, suffix="_now")
    change = _now("n_labeled").fill_null(0) - pl.col("n_labeled").fill_null(0)
    is_earliest = pl.col("label_day") == pl.col("label_day").filter(pl.col("n_labeled") > 0).min()
    found = (
        both.join(days.select("day", "kept_on"), on="day")
        .group_by("day")
        .agg(
            lost_early_labels=(is_earliest & (change < 0)).any(),
            has_later_labels=((pl.col("label_day") > pl.col("kept_on")) & (change > 0)).any(),
        )
    )
    return days.join(found, on="day", how="left").with_columns(
        pl.col("lost_early_labels", "has_later_labels").fill_null(False)
    )


def decide_what_to_keep(days: pl.DataFrame, slices: pl.DataFrame, slices_now: pl.DataFrame) -> pl.DataFrame:
    """`days` with `kept`, `lost` and `lost_where` as they are to be. A day whose `kept` is null may be replaced.

    `days` is from `side_by_side_counts`. The other two have `n` and `labels` for each day and slice.
    """
    is_purge = _has(Reason.PURGE) | _WAS_PURGED
    asks = is_purge & ~_has(Reason.PURGE_SETTLED) & pl.col("kept").ne_missing(Kept.RETENTION)
    # Dropping repeats lowers only the rows, and another live version only the predictions.
    lost_predictions = pl.all_horizontal(
        _now(name) < (1 - LOST_SHARE) * pl.col(name) for name in ("n_predictions", "n_rows")
    )
    is_read_alike = (_now("settings") == pl.col("settings")) & (_now("has_negatives") == pl.col("has_negatives"))
    lost_labels = _mostly_lost("n_matched", _LABELS_CHANGED) | _mostly_lost(
        "n_labeled", _LABELS_CHANGED & is_read_alike
    )
    lost = (
        pl.when(_has(Reason.DISCARD))
        .then(None)
        .when(_lost_old_rows())
        .then(pl.when(asks).then(pl.lit(Lost.PURGE.value)))
        .when(_has(Reason.ACCEPT_LOSS))
        .then(None)
        .when(lost_predictions & _PREDICTIONS_CHANGED & ~_has(Reason.MOVED))
        .then(pl.lit(Lost.PREDICTIONS.value))
        .when(lost_labels)
        .then(pl.lit(Lost.LABELS.value))
        .when(_mostly_lost("n_scored", _PREDICTIONS_CHANGED))
        .then(pl.lit(Lost.SCORES.value))
        .otherwise("lost_in_slices")
    )
    is_retention = _lost_old_rows() & ~_has(Reason.DISCARD)
    is_of_slices = pl.col("lost") == pl.col("lost_in_slices")
    return (
        days.join(_lost_in_slices(days, slices, slices_now), on="day", how="left")
        .with_columns(lost=lost, is_retention=is_retention)
        .with_columns(
            kept=pl.when(pl.col("lost").is_not_null())
            .then(pl.lit(Kept.LOSS.value))
            .when("is_retention")
            .then(pl.lit(Kept.RETENTION.value)),
            lost_where=pl.when(is_of_slices).then("lost_where"),
        )
        .drop("lost_in_slices", "is_retention")
    )


def _lost_old_rows() -> pl.Expr:
    """Whether a day holds less than it did because rows left the old end of a source, now or earlier."""
    earlier = pl.col("kept").eq_missing(Kept.RETENTION) | _WAS_PURGED
    fewer_predictions = (_fell("n_predictions") | _fell("n_rows")) & ~_has(Reason.MOVED)
    # A young day may gain more labels than it loses, which its total would hide.
    fewer_labels = _fell("n_matched") | (pl.col("lost_early_labels") & (earlier | ~pl.col("was_final")))
    fewer_labels = pl.when(_has(Reason.MOVED)).then(_mostly_lost("n_matched", pl.lit(True))).otherwise(fewer_labels)
    return (
        (fewer_predictions & (earlier | _has(Reason.PREDICTIONS_ERODED)))
        | (fewer_labels & (earlier | _has(Reason.LABELS_ERODED)))
        | _has(Reason.SEAM)
    )


def _lost_in_slices(days: pl.DataFrame, slices: pl.DataFrame, slices_now: pl.DataFrame) -> pl.DataFrame:
    """`day`, `lost_in_slices` and `lost_where`, for the days that lost a segment's values or a whole slice."""
    both = (
        slices.join(slices_now, on=["day", *SLICE], how="full", coalesce=True, nulls_equal=True, suffix="_now")
        .with_columns(pl.col("n", "n_now", "labels", "labels_now").fill_null(0))
        # A segment that only one reading has was added to the settings, or taken out.
        .filter((pl.col("n").sum().over("day", "segment") > 0) & (_now("n").sum().over("day", "segment") > 0))
        .join(days.filter(~_has(Reason.MOVED)), on="day")
    )
    valued = both.group_by("day", "segment").agg(
        pl.col("n", "n_now").filter(pl.col("segment_value").is_not_null()).sum(),
        pl.col("reasons", "kept", "n_rows", "n_rows_now").first(),
    )
    slice_name = pl.format("{} = {}", "segment", pl.col("segment_value").fill_null("NULL"))
    found = [
        (Lost.SEGMENT, valued.filter(_mostly_lost("n", _PREDICTIONS_CHANGED)), pl.col("segment")),
        (Lost.SLICE, _vanished(both.filter(_PREDICTIONS_CHANGED), "n", total="n_rows"), slice_name),
        (Lost.SLICE_LABELS, _vanished(both.filter(_LABELS_CHANGED), "labels", total="n_matched"), slice_name),
    ]
    largest_first = [
        rows.with_columns(lost_where=name)
        .sort("n", "lost_where", descending=[True, False])
        .select("day", "lost_where", lost_in_slices=pl.lit(lost.value))
        for lost, rows, name in found
    ]
    return pl.concat(largest_first).unique("day", keep="first", maintain_order=True)


def _vanished(slices: pl.DataFrame, count: str, total: str) -> pl.DataFrame:
    """The slices whose `count` fell to next to nothing. One that was only renamed leaves its day's `total` alone."""
    left_the_day = pl.col(total) - _now(total) >= LOST_SHARE * (pl.col(count) - _now(count))
    is_gone = left_the_day & _fell(count) & (_now(count) <= REMNANT_SHARE * pl.col(count))
    # A deletion that falls anywhere empties a thin slice on some days, as often as it takes each of the slice's rows.
    chance = (1 - _now(total) / pl.col(total)) ** pl.col(count)
    n_gone, n_by_chance = ((pl.col(count) * weight).sum().over(SLICE) for weight in (is_gone, chance))
    is_telling = (n_gone >= LEAST_LOST_SLICE_ROWS) & (n_gone >= TIMES_CHANCE * n_by_chance)
    return slices.filter(_fell(total)).filter(is_gone, is_telling | _WAS_LOSS)


def days_weighed_otherwise(confusion: pl.DataFrame, confusion_now: pl.DataFrame) -> set[date]:
    """The days on which a cell of the confusion matrix has another weight than is stored."""
    keys = ["day", *SLICE, "actual", "predicted"]
    stored, now = (frame.group_by(keys).agg(pl.col("weight").sum()) for frame in (confusion, confusion_now))
    both = stored.join(now, on=keys, nulls_equal=True, suffix="_now")
    return set(both.filter(~pl.col("weight").is_close(_now("weight")))["day"])


def restatements_of(replaced: pl.DataFrame, weighed_otherwise: Collection[date]) -> pl.DataFrame:
    """Rows of `restatements`, for those of the replaced days whose figures changed."""
    causes = pl.col("reasons").list.filter(pl.element().is_in([cause.value for cause in CAUSES])).list.join(", ")
    unnamed = (
        pl.when(_has(Reason.REHASHED)).then(pl.lit(Reason.REHASHED.value)).otherwise(pl.lit(Reason.BACKFILL.value))
    )
    # New scores or weights can change sums and no count, but then the predictions' own fingerprint has changed.
    changed = (pl.col("content") != _now("content")) | _has(Reason.PREDICTIONS) | _has(Reason.WEIGHTS_CHANGED)
    changed |= (_has(Reason.LABELS) | _has(Reason.SETTINGS)) & pl.col("day").is_in(list(weighed_otherwise))
    return replaced.filter(changed).select(
        "day",
        "was_final",
        reason=pl.when(causes != "").then(causes).otherwise(unnamed),
        n_before="n_predictions",
        n_after="n_predictions_now",
        n_labeled_before="n_labeled",
        n_labeled_after="n_labeled_now",
    )
