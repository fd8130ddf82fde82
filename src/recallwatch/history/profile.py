"""What is recorded about a day when it is read: enough to tell later what changed in it, and what it lost."""

from datetime import date
from hashlib import blake2b
from math import isnan

import polars as pl

from recallwatch.config import Monitor
from recallwatch.tallies.schema import DAY_COUNTS, SLICE, Tallies

_HASH_BITS_DROPPED = 40  # leaves 24, so that a hash times a day's rows fits in 64


def settings_digest(settings: str, monitor: Monitor, day: date) -> int:
    """Differs whenever the same rows would give the day other figures. `settings` are all but the threshold."""
    shared = monitor.threshold_on(day)
    described = f"{settings} {shared!r}"
    for name in monitor.declared_classes if monitor.has_class_thresholds else ():
        if not isnan(own := monitor.threshold_on(day, name)) and (monitor.kind == "multiclass" or own != shared):
            described += f" {name!r} {own!r}"
    return int.from_bytes(blake2b(described.encode(), digest_size=7).digest())


def has_negatives(monitor: Monitor, day: date, as_of: date) -> bool:
    """False while a prediction with no label is yet to become a negative."""
    return monitor.labels.missing == "unknown" or (as_of - day).days >= (monitor.labels.wait_days or 0)


def count_days(folded: Tallies) -> pl.DataFrame:
    """For each day, DAY_COUNTS, `n_labeled`, and `content`: a digest of its counts."""
    labelled = folded.label_days.group_by("day").agg(pl.col("n_labeled").sum())
    # Counts times their key's hash add up the same however the day was split.
    answered = folded.confusion.drop_nulls("predicted")  # abstentions count through `bins`
    terms = [
        tally.select("day", content=(pl.struct(keys).hash() // 2**_HASH_BITS_DROPPED).cast(pl.Int64) * pl.col(count))
        for tally, keys, count in [
            (answered.filter(pl.col("segment").is_null()), ["actual", "predicted"], "n"),
            (folded.bins, [*SLICE, "class", "bin", "flagged", "actual"], "n"),
            (folded.label_days, ["day"], "n_bad_labels"),
        ]
    ]
    return (
        folded.profile.group_by("day")
        .agg(pl.col(DAY_COUNTS).sum())
        .join(labelled, on="day", how="left")
        .join(pl.concat(terms).group_by("day").sum(), on="day", how="left")
        .with_columns(pl.col("n_labeled").fill_null(0))
    )


def count_slices(confusion: pl.DataFrame, implied_class: str | None) -> pl.DataFrame:
    """Each day and slice's predictions `n`, and its `labels`: all but those of the class that no label stands for."""
    is_label = pl.col("actual").is_not_null() & pl.col("actual").ne_missing(implied_class)
    slices = confusion.filter(pl.col("segment").is_not_null())
    return slices.group_by("day", *SLICE).agg(pl.col("n").sum(), labels=pl.col("n").filter(is_label).sum())


def has_other_outcome(kind: str, positive_class: str | None) -> pl.Expr:
    """Whether a stored day is about something else than the model now is: another kind, or the opposite class."""
    return (pl.col("kind") != kind) | ((pl.col("negative_class") == pl.lit(positive_class)) & (kind == "binary"))
