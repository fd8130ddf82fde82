"""A monitor's predictions and labels as two queries with fixed column names."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb

from recallwatch.config import VERSION_SEGMENT, Monitor
from recallwatch.errors import InputError, RecallwatchError, listing
from recallwatch.sources.clock import Clock, Horizon
from recallwatch.sources.ids import joinable
from recallwatch.sources.tables import FITS_BIGINT, Table, first_line, open_database
from recallwatch.sql import identifier, literal, statement

# The rest of the `memory` setting is for the batches being folded, the store and the libraries themselves.
DUCKDB_SHARE_OF_MEMORY = 0.2
_SHARE_WITH_NO_BATCHES = 0.55
_SCAN_BYTES, _SCAN_BYTES_PER_COLUMN = 64 * 10**6, 4 * 10**6  # the second for each thread


class Sources:
    """Checks the shape of both sides on creation, and reads no more rows than that takes.

    `predictions` selects `id_<i>`, `at`, `score_<i>`, `decision`, `weight` and `segment_<i>`; `labels` selects
    `id_<i>`, `label` and `label_at`. Columns that a monitor lacks are left out. Each `extra` column is `extra_<i>`,
    or `label_extra_<i>` if only the labels have it.
    """

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        monitor: Monitor,
        horizon: Horizon,
        scratch: Path,
        memory: int,
        extra: Sequence[str] = (),
    ) -> None:
        self.connection, self.monitor, self.horizon, self.scratch = connection, monitor, horizon, scratch
        self.memory = memory
        given, labelled = monitor.predictions, monitor.labels
        self.prediction_table = left = Table(connection, monitor, "predictions", given, scratch)
        self.label_table = right = Table(connection, monitor, "labels", labelled, scratch)

        one_place = (given.file, left.relation) == (labelled.file, right.relation)
        # With no id, a label can only belong to the prediction in its own row.
        self.paired_by_row = one_place and not (given.is_set("id") or labelled.is_set("id") or left.find(given.id[0]))
        ids = [] if self.paired_by_row else self._find_ids()
        time = left.require(given.time, "predictions.time", "time")
        scores = self._find_scores()
        self.decision_name = left.optional("decision", "label")
        weight = given.weight and left.require(given.weight, "predictions.weight", "number")
        self.segment_columns = self._find_segments()
        carried = {name: left.find(name) for name in extra}
        outcomes = {
            name: right.require(c, f"labels.outcomes.{name}", "label") for name, c in (labelled.outcomes or {}).items()
        }
        self.label_name = ", ".join(outcomes.values()) or right.require(labelled.label, "labels.label", "label")
        label_time = right.optional("time", "time")
        self._refuse_incomplete(scores, label_time)
        for table in (left, right):
            table.load(right.roles | left.roles if one_place else table.roles)

        joined = [joinable(left, prediction_id, right, label_id) for prediction_id, label_id in ids]
        self.ids = [f"id_{i}" for i in range(len(ids))]
        self.has_integer_id = bool(joined) and joined[0][2] in FITS_BIGINT
        self.scores = [f"score_{i}" for i in range(len(scores))]
        self.single_precision = any(left.types[column] == "FLOAT" for column in scores)
        self.segments = {name: f"segment_{i}" for i, name in enumerate(self.segment_columns)}
        at, time_type = left.time(time, "predictions.time")
        self.time_name, self.clock = time, Clock('"at"', time_type, monitor.timezone)
        columns = {name: sql for name, (sql, _, _) in zip(self.ids, joined, strict=True)} | {'"at"': at}
        columns |= {name: left.number(column, "a score") for name, column in zip(self.scores, scores, strict=True)}
        columns |= {self.segments[name]: left.segment(c) for name, c in self.segment_columns.items()}
        if self.decision_name:
            columns["decision"] = left.value(self.decision_name, "predictions.decision")
        if weight:
            columns["weight"] = left.number(weight, "predictions.weight")

        label_columns = {name: sql for name, (_, sql, _) in zip(self.ids, joined, strict=True)}
        label_columns["label"] = outcome_sql(outcomes) if outcomes else right.value(self.label_name, "labels.label")
        self.extra = {name: f"extra_{i}" for i, name in enumerate(carried)}
        for name, column in carried.items():
            if column is None and (column := right.find(name)):
                self.extra[name] = f"label_{self.extra[name]}"
                label_columns[self.extra[name]] = right.carried(column)
            else:
                columns[self.extra[name]] = left.carried(column or left.require(name, "the column to read"))
        self.label_clock = None
        if label_time:
            label_columns["label_at"], time_type = right.time(label_time, "labels.time")
            self.label_clock = Clock("label_at", time_type, monitor.timezone)
        self.prediction_columns, self.label_columns = list(columns), list(label_columns)
        self.predictions = select_sql(columns | label_columns if self.paired_by_row else columns, left.relation)
        self.labels = self._existing(select_sql(label_columns, right.relation))

    def allow(self, share: float) -> None:
        """Lets DuckDB take this share of the memory."""
        self.connection.execute(f"SET GLOBAL memory_limit = '{share * self.memory:.0f}B'")

    def allow_scans(self) -> None:
        """DuckDB fills all that it is allowed with blocks that were read once, though scanning a table takes little."""
        [(threads,)] = self.connection.sql("SELECT current_setting('threads')").fetchall()
        needed = _SCAN_BYTES + _SCAN_BYTES_PER_COLUMN * threads * len(self.prediction_columns + self.label_columns)
        tables = self.prediction_table, self.label_table
        are_tables = all(table.is_stored and not table.source.file for table in tables) and not self.monitor.images
        self.allow(min(needed / self.memory if are_tables else 1, DUCKDB_SHARE_OF_MEMORY))

    def _existing(self, labels: str) -> str:
        """The rows of a query for which `label_exists`."""
        exists = self.label_exists
        if self.label_clock and self.label_table.is_stored:
            # DuckDB answers this from its statistics, and can do the same for most rows under the plainer condition.
            untimed = f"FROM ({labels}) WHERE label_at IS NULL AND label IS NOT NULL LIMIT 1"
            exists = exists if self.connection.sql(f"SELECT 1 {untimed}").fetchall() else self._is_in_time
        return f"FROM ({labels}) WHERE {exists}"

    @property
    def label_exists(self) -> str:
        """SQL that is true unless the label comes after the horizon, or the row only holds a place for one."""
        if not self.label_clock:
            return "label IS NOT NULL"
        return f"({self._is_in_time} OR (label_at IS NULL AND label IS NOT NULL))"

    @property
    def _is_in_time(self) -> str:
        assert self.label_clock
        return f"label_at <= {self.label_clock.moment(self.horizon.labels_until)}"

    @property
    def key(self) -> str:
        """SQL for the whole id as one integer or text, on either side. It is null where a part of the id is."""
        if not self.ids:
            return "NULL::BIGINT"
        if len(self.ids) == 1:
            return "try_cast(id_0 AS BIGINT)" if self.has_integer_id else "id_0::VARCHAR"
        return "(" + " || ".join(f"strlen({part}::VARCHAR) || ':' || {part}::VARCHAR" for part in self.ids) + ")"

    def joined(self, predictions: str = "true", labels: str = "true") -> str:
        """SQL to put after FROM for each prediction row with each of its label rows, given a filter for each side."""
        left = f"(FROM ({self.predictions}) WHERE {predictions})"
        if self.paired_by_row:
            hidden = ", ".join(f"CASE WHEN {self.label_exists} THEN {c} END AS {c}" for c in self.label_columns)
            return f"(SELECT * REPLACE ({hidden}) FROM {left})"
        right, ids = f"(FROM ({self.labels}) WHERE {labels})", ", ".join(self.ids)
        if self.monitor.labels.match == "id" or not self.label_clock:
            return f"{left} LEFT JOIN {right} USING ({ids})"
        alike = self.clock.zoned == self.label_clock.zoned
        known = self.label_clock.column if alike else self.label_clock.local
        if self.label_clock.type == "DATE":  # a label with only a date follows every prediction of that date
            known = f"{known} + INTERVAL 1 DAY - INTERVAL 1 MICROSECOND"
        made = self.clock.column if alike else self.clock.local
        return statement(
            "preceding",
            ids=ids,
            left=left,
            right=right,
            all=self.predictions,
            day=self.clock.local,
            made=made,
            known=known,
        )

    def _find_ids(self) -> list[tuple[str, str]]:
        given, labelled = self.monitor.predictions, self.monitor.labels
        # A side that names no id follows the other, if it has those columns.
        follows = not labelled.is_set("id") and all(self.label_table.find(name) for name in given.id)
        label_ids = given.id if follows else labelled.id
        if len(given.id) != len(label_ids):
            raise InputError(
                f"predictions.id names {listing(given.id)} but labels.id names {listing(label_ids)}. "
                "List the same number of columns on both sides, in matching order."
            )
        return [
            (
                self.prediction_table.require(left, "predictions.id", "id"),
                self.label_table.require(right, "labels.id", "id"),
            )
            for left, right in zip(given.id, label_ids, strict=True)
        ]

    def _find_scores(self) -> list[str]:
        given, table = self.monitor.predictions, self.prediction_table
        if given.scores:
            return [table.require(c, f"predictions.scores.{name}", "number") for name, c in given.scores.items()]
        if not self.monitor.declared_classes:
            return [score] if (score := table.optional("score", "number")) else []
        if given.is_set("score") and given.score:
            raise InputError(
                "A monitor with classes cannot use one score. Set predictions.scores to a column for each class, "
                "or predictions.confidence to the column that holds the probability of the decision."
            )
        return [table.require(given.confidence, "predictions.confidence", "number")] if given.confidence else []

    def _find_segments(self) -> dict[str, str]:
        table = self.prediction_table
        version = table.optional("version", "text")
        named = [name for name in self.monitor.segments if not (version and name == VERSION_SEGMENT)]
        segments = {name: table.require(name, "segments", "text") for name in named}
        return segments | ({VERSION_SEGMENT: version} if version else {})

    def _refuse_incomplete(self, scores: list[str], label_time: str | None) -> None:
        monitor, table = self.monitor, self.prediction_table
        if monitor.predictions.confidence and not monitor.declared_classes:
            raise InputError("predictions.confidence needs the classes that are decided between. Set classes.")
        if not self.decision_name and (not scores or monitor.predictions.confidence):
            raise InputError(
                f"{table.title} has no column {monitor.predictions.score!r} or {monitor.predictions.decision!r}. "
                f"It has {listing(table.columns, 40)}. Set predictions.score, scores or decision."
            )
        if monitor.live_version and VERSION_SEGMENT not in self.segment_columns:
            table.require(monitor.predictions.version, "predictions.version, which live_version needs,")
        if monitor.labels.match == "preceding" and not label_time:
            self.label_table.require(monitor.labels.time, 'labels.time, which match = "preceding" needs,')


def select_sql(columns: Mapping[str, str], relation: str) -> str:
    return f"SELECT {', '.join(f'{sql} AS {name}' for name, sql in columns.items())} FROM {relation}"


def outcome_sql(columns: Mapping[str, str]) -> str:
    """SQL for the class whose column is true, when each class has a column of its own."""
    flags = {
        name: f"coalesce(try_cast({identifier(c)} AS DOUBLE), try_cast({identifier(c)} AS BOOLEAN)::INT, "
        f"if({identifier(c)} IS NULL, 0, 2))"
        for name, c in columns.items()
    }
    n_set = " + ".join(f"({flag} <> 0)::INT" for flag in flags.values())
    cases = " ".join(f"WHEN {flag} = 1 THEN {literal(name)}" for name, flag in flags.items())
    return f"CASE WHEN {n_set} = 0 THEN NULL WHEN {n_set} > 1 THEN '(unclear)' {cases} ELSE '(unclear)' END"


@contextmanager
def joining_everything(sources: Sources) -> Iterator[None]:
    """Lend DuckDB the memory of the batches, while there are none."""
    sources.connection.execute("SET GLOBAL preserve_insertion_order = false")
    sources.allow(_SHARE_WITH_NO_BATCHES)
    yield
    sources.connection.execute("SET GLOBAL preserve_insertion_order = true")
    sources.allow_scans()


@contextmanager
def reading(monitor: Monitor, scratch: Path, memory: int) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection to a monitor's sources. Errors that their rows cause inside the block become clear ones."""
    with closing(open_database(monitor.database, scratch, int(memory * DUCKDB_SHARE_OF_MEMORY))) as connection:
        try:
            yield connection
        except duckdb.OutOfMemoryException as error:
            raise RecallwatchError(
                f"Reading the sources needs more memory or scratch space. Raise `memory`, or free some disk beside "
                f"the store. {first_line(error)}"
            ) from None
        except (duckdb.ConversionException, duckdb.InvalidInputException, duckdb.OutOfRangeException) as error:
            raise InputError(f"A source holds rows that cannot be read. Correct them. {first_line(error)}") from None
