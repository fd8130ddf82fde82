"""A model's sources as two queries with fixed column names, and the rules that every kind of model binds them by."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from recallwatch.config import VERSION_SEGMENT, Monitor
from recallwatch.config.sources import Source
from recallwatch.files.roles import Role
from recallwatch.sources.clock import Clock, Horizon
from recallwatch.sources.ids import Ids
from recallwatch.sources.tables import Table
from recallwatch.sources.workspace import Workspace
from recallwatch.sql import identifier
from recallwatch.tallies.batch import segment_columns


@dataclass(frozen=True, kw_only=True)
class Binding(ABC):
    """Making one checks the shape of both sides, and reads no more rows than that takes.

    Whatever the kind of model, `predictions` selects `id_<i>`, `at` and `segment_<i>`, and `labels` selects `id_<i>`,
    `label` and `label_at`. Columns that a monitor lacks are left out.
    """

    workspace: Workspace
    monitor: Monitor
    horizon: Horizon
    prediction_table: Table
    label_table: Table
    predictions: str
    labels: str  # only those that exist by the horizon
    prediction_columns: list[str]  # what a day's fingerprint is taken of
    label_columns: list[str]
    ids: Ids
    time_name: str | None  # as the source spells it. Only a decision tool's rows may have no time
    clock: Clock
    label_clock: Clock | None
    segment_names: dict[str, str]  # the source's column for each segment
    version: str | None  # the column of `predictions` that holds the model's version
    single_precision: bool  # the scores are float32
    paired_by_row: bool = False  # each label is in its prediction's row
    own_input_sql: dict[str, str] = field(default_factory=dict)  # over the source's own columns

    @property
    def spellings(self) -> dict[str, str]:
        """SQL over the source's own columns for each searched one that its quoted name does not select, as a path."""
        segments = {
            self.monitor.column_of(segment): self.prediction_table.own_sql(name)
            for segment, name in self.segment_names.items()
        }
        return {name: sql for name, sql in (segments | self.own_input_sql).items() if sql != identifier(name)}

    @property
    def segments(self) -> dict[str, str]:
        """The column of `predictions` for each segment."""
        return segment_columns(self.segment_names)

    @property
    def is_joined_by_id(self) -> bool:
        """Whether ids are all that ties a label to its prediction."""
        return not self.paired_by_row and self.monitor.labels.match == "id"

    @property
    def can_skip_rows(self) -> bool:
        """Whether a filter on time and id spares DuckDB the other rows of both sides."""
        are_stored = self.prediction_table.is_stored and self.label_table.is_stored
        return are_stored and self.prediction_table.has_plain_times and self.monitor.labels.match == "id"

    @abstractmethod
    def joined(self, predictions: str = "true", labels: str = "true") -> str:
        """SQL to put after FROM for the predictions with their labels, given a filter for each side."""


def optional_column(table: Table, source: Source, setting: str, role: Role, *, of_tags: bool = False) -> str | None:
    """A column that is used if it has its default name, required if it is set, and ignored if set to "".

    A `prediction` that holds a model's whole output has only the name. One `of_tags` may hold lists.
    """
    key = setting.partition(".")[2]
    name = getattr(source, key)
    if not name:
        return None
    if source.is_set(key):
        return table.require(name, setting, role)
    if (
        table.has(name)
        and table.holds_several(name)
        and not (of_tags and (held := table.nested(name)) and held.is_list)
    ):
        return None
    return table.find(name, role)


def score_role(score_type: str) -> Role:
    return "probability" if score_type == "probability" else "number"


def find_segments(table: Table, monitor: Monitor, version: str | None) -> dict[str, str]:
    """The table's column for each segment. A column of versions is the last segment, whatever it is called."""
    if monitor.live_version and not version:
        table.require(monitor.predictions.version, "predictions.version")
    named = [name for name in monitor.segments if not (version and name == VERSION_SEGMENT)]
    segments = {name: table.require(name, "segments", "text") for name in named}
    return segments | ({VERSION_SEGMENT: version} if version else {})


def bind_segments(table: Table, segment_names: dict[str, str]) -> dict[str, str]:
    """SQL for each `segment_<i>`."""
    columns = segment_columns(segment_names)
    return {columns[segment]: table.segment(name) for segment, name in segment_names.items()}


def bind_clock(table: Table, name: str, setting: str, column: str) -> tuple[Clock, dict[str, str]]:
    """The clock of a time column that is bound as `column`, and the SQL for that."""
    sql, sql_type = table.time(name, setting)
    return Clock(column, sql_type, table.workspace.timezone), {column: sql}


def label_exists(clock: Clock | None, horizon: Horizon) -> str:
    """SQL that is true unless the label comes after the horizon, or the row only holds a place for one."""
    if not clock:
        return "label IS NOT NULL"
    return f"({_is_in_time(clock, horizon)} OR (label_at IS NULL AND label IS NOT NULL))"


def existing_labels(table: Table, labels: str, clock: Clock | None, horizon: Horizon) -> str:
    """The rows of a query for which `label_exists`."""
    exists = label_exists(clock, horizon)
    if clock and table.is_stored:
        # DuckDB answers this from its statistics, and can do the same for most rows under the plainer condition.
        untimed = f"SELECT 1 FROM ({labels}) WHERE label_at IS NULL AND label IS NOT NULL LIMIT 1"
        if not table.workspace.connection.sql(untimed).fetchall():
            exists = _is_in_time(clock, horizon)
    return f"FROM ({labels}) WHERE {exists}"


def _is_in_time(clock: Clock, horizon: Horizon) -> str:
    return clock.until(horizon.labels_until)
