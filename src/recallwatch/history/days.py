"""What is known about a monitor's days, and since when."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class DayHistory:
    # Every calendar day from the first with predictions to the last one taken, empty ones too. Columns: `day`,
    # `n_rows`, the tallies' DAY_COUNTS, `n_labeled`, `n_bad_labels`, `kept` (null, "retention" or "loss") and
    # `final_on`: the first as-of day on which the day's labels counted as complete, judging only from the labels
    # known by then; null while they do not.
    days: pl.DataFrame
    # A day's quality from the as-of day `known_on` until its next row: `day`, `known_on`, `passed`, `problems`.
    # Each day has a row with `known_on` equal to itself, and another whenever the verdict changes. An empty day
    # passes: whether it should have had rows is for alerting to say.
    verdicts: pl.DataFrame
    # The `label_days` tally.
    label_days: pl.DataFrame
    # Whether labels carry their own time. If not, every label has age 0 and a day is judged once it is final.
    timed: bool
