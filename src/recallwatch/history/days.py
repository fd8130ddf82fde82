"""What is known about a monitor's days, and since when."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from enum import IntEnum

import polars as pl

from recallwatch.config import Monitor
from recallwatch.history.finality import final_on
from recallwatch.tallies.schema import DAY_COUNTS

_COUNTS = [*DAY_COUNTS, "n_rows", "n_labeled", "n_bad_labels"]
_FLAGS = ["other_configuration", "other_outcome", "missed_labels"]
SHORT = "The figures were kept when rows left the sources, and lack the labels that came or may come after that."


class Gap(IntEnum):
    """Which of a day's rows no label stands for."""

    NONE = 0
    SOME_SCORES = 1
    A_DECISION = 2  # as when only flagged rows are reviewed


@dataclass(frozen=True)
class DayHistory:
    # Every calendar day from the first with predictions to the last one taken, empty ones too. Columns: `day`,
    # `n_rows`, the tallies' DAY_COUNTS, `n_labeled`, `n_bad_labels`; `kept`, `lost` and `lost_where`, as
    # history/losses.py decides them; and `final_on`: the first as-of day on which the day's labels counted as
    # complete, judging only from the labels known by then; null while they do not.
    days: pl.DataFrame
    # A day's quality from the as-of day `known_on` until its next row: `day`, `known_on`, `passed`, `problems`.
    # Each day has a row with `known_on` equal to itself, and another whenever the verdict changes. An empty day
    # passes: whether it should have had rows is for alerting to say.
    verdicts: pl.DataFrame
    # The `label_days` tally.
    label_days: pl.DataFrame
    # Whether labels carry their own time. If not, every label has age 0 and a day is judged once it is final.
    timed: bool
    gaps: Mapping[date, Gap] = field(default_factory=dict)  # of the days that have one

    def since_the_outcome_changed(self) -> "DayHistory":
        """Without the first days, if they were kept from when the model predicted something else."""
        if not self.days["other_outcome"].any():
            return self
        still_pages = pl.col("lost").is_not_null()
        current = self.days.filter(~pl.col("other_outcome") | still_pages, pl.col("n_predictions") > 0)
        is_later = pl.col("day") >= min(current["day"], default=date.max)
        days, verdicts, label_days = (frame.filter(is_later) for frame in (self.days, self.verdicts, self.label_days))
        return DayHistory(days, verdicts, label_days, self.timed, self.gaps)


def young_days(days: pl.DataFrame) -> set[date]:
    return set(days.filter(pl.col("final_on").is_null())["day"])


def calendar_days(
    profile: pl.DataFrame, label_days: pl.DataFrame, monitor: Monitor, through: date, as_of: date, *, timed: bool
) -> pl.DataFrame:
    """Every day from the profile's first to `through`, with its counts and the day on which it became final."""
    first = min(profile["day"], default=date.max)
    days = (
        pl.date_range(first, through, eager=True)
        .to_frame("day")
        .join(profile, on="day", how="left")
        .join(label_days.group_by("day").agg(pl.col("n_bad_labels").sum()), on="day", how="left")
        .with_columns(pl.col(_COUNTS).fill_null(0), pl.col(_FLAGS).fill_null(False))
        .sort("day")
    )
    final = pl.Series("final_on", dtype=pl.Date)
    if not days.is_empty():
        final = final_on(days, label_days, monitor, (as_of - first).days + 1, timed=timed)
    # A day that was kept before its labels were complete never will be, and one without its negatives has none yet.
    was_kept_young = pl.col("kept_on").is_not_null() & (pl.col("final_on") <= pl.col("kept_on")).ne_missing(True)
    was_kept_young &= pl.col("n_labeled") < pl.col("n_predictions")
    return days.with_columns(final).select(
        "day",
        *_COUNTS,
        *("kept", "lost", "lost_where", "other_configuration", "other_outcome", "suite_problems"),
        is_short=was_kept_young | pl.col("missed_labels"),
        final_on=pl.when(pl.col("has_negatives").fill_null(True), ~was_kept_young).then("final_on"),
    )


def with_shortness_noted(days: pl.DataFrame) -> pl.DataFrame:
    noted = pl.concat_str("problems", pl.lit(SHORT), separator=" ", ignore_nulls=True)
    return days.with_columns(problems=pl.when("is_short").then(noted).otherwise("problems"))
