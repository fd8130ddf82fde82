"""What a run remembers about a monitor for the next one, besides its tables.

Each kind of state is a model, stored as JSON under its `stored_as` name. A new field needs a default, so that older
stores still read. Any other change of shape needs a migration.
"""

from datetime import date
from typing import Any, ClassVar

from pydantic import BaseModel, Field

from recallwatch.history.finality import ObservedWait
from recallwatch.history.retention import Retention


class StoredState(BaseModel, frozen=True, defer_build=True):
    stored_as: ClassVar[str]


class Progress(StoredState, frozen=True):
    """How far the sources have been surveyed, and what the next survey is compared with."""

    stored_as = "progress"

    reached: date  # no later run may be as of an earlier day
    through: date  # the last day whose predictions were taken
    clock: tuple[str, str]  # the time zone and the time column, which together decide a row's day
    by_label_day: bool  # whether the labels' fingerprints are of their own dates, or of their predictions'
    # The rows in each quarter of an hour of a side's first day.
    oldest_predictions: dict[str, int]
    oldest_labels: dict[str, int]
    learned: dict[str, str]  # the negative class, by the positive one
    retention: Retention = Field(default_factory=Retention)
    hashing: str = (
        "802cad98150e0d4508c14d10c4d50dac"  # see Snapshot. A store that does not say was written with DuckDB 2.0
    )
    optional_columns: list[str] = []  # the settings whose column was found under its default name
    spellings: dict[str, str] = {}  # see Binding


class Validated(StoredState, frozen=True):
    """What the days' quality and finality were last decided from. While it holds, they need no second look."""

    stored_as = "validated"

    timed: bool  # whether labels carry their own time
    through: date
    as_of: date
    wait_days: int | None
    reference: tuple[date, date] | None
    settings: int
    has_labels: bool


class LabelSupply(StoredState, frozen=True):
    """What the last run saw of the labels that no table records."""

    stored_as = "label supply"

    n_unmatched: int = 0  # counted only where labels are not fingerprinted by their own date
    implied_class: str | None = None  # what a prediction with no label becomes
    wait: ObservedWait = ObservedWait()


class Measured(StoredState, frozen=True):
    """The settings that `metrics` was computed under. A change to them leaves every window out of date."""

    stored_as = "measured"

    windows: list[int]
    beta: float
    costs: dict[str, Any] | None
    formulas: int = 0  # their FORMULAS_EDITION


class TrafficSummed(StoredState, frozen=True):
    """What the table `traffic` has rows for."""

    stored_as = "traffic"

    units: str  # a fingerprint of the slices and classes


class Estimated(StoredState, frozen=True):
    """What the `estimated_` columns of `metrics` were computed from."""

    stored_as = "estimated"

    curves: str  # a fingerprint of the reference's calibration
    restated_at: int | None  # of the last restatement that they allow for, in microseconds


class LabelFindings(StoredState, frozen=True):
    """What the latest days' labels showed, in sentences. See labelling/findings.py."""

    stored_as = "label findings"

    correction: str | None = None
    gap: str | None = None
    by_holdout: bool | None = None  # as the stored weights were learned
