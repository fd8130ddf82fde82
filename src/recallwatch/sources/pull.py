"""Joining predictions to labels, a batch of days at a time, at a cost that stays linear for any kind of id."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import duckdb
import numpy as np
import polars as pl

from recallwatch.config import VERSION_SEGMENT
from recallwatch.errors import InputError, listing
from recallwatch.sources.batches import Batch, rows_per_batch, split, tally_share
from recallwatch.sources.clock import Clock
from recallwatch.sources.matching import join_labels, with_integer_key
from recallwatch.sources.model import Sources, joining_everything
from recallwatch.sources.staging import INDEX_BYTES_PER_ROW, stage_joined, stage_sides
from recallwatch.sources.values import class_values, code_sql, slice_sql, slice_values
from recallwatch.tallies.batch import Layout
from recallwatch.tallies.classes import Classes, decision_codes
from recallwatch.tallies.schema import UNKNOWN

_MOST_RESCANS = 2  # whole scans of the sources that are still cheaper than a copy of the join on disk
_INDEX_SHARE_OF_MEMORY = 0.4
_HEAD_ROWS = 100_000


@dataclass(frozen=True)
class Reader:
    """What it takes to read a batch, in any process."""

    layout: Layout
    clock: Clock
    label_clock: Clock | None

    def read(self, connection: duckdb.DuckDBPyConnection, batch: Batch) -> pl.DataFrame:
        frame = pl.read_ipc_stream(batch.file) if batch.file else connection.sql(batch.query).pl()
        frame = with_integer_key(frame).rechunk()
        if batch.label_file:
            frame = join_labels(frame, pl.read_ipc_stream(batch.label_file).rechunk(), None).rechunk()
        elif batch.label_query:
            labels = connection.sql(batch.label_query).pl().rechunk()
            frame = join_labels(frame, labels, batch.ids).rechunk()
        day = self.clock.days(frame["at"].to_numpy())
        age = np.zeros_like(day)
        if self.label_clock:
            age = self.label_clock.days(frame["label_at"].fill_null(0).to_numpy()) - day
            if frame["label_at"].has_nulls():
                age *= frame["label_at"].is_not_null().to_numpy()
        return frame.with_columns(day=day, age=age)


class Pull:
    """The joined rows of some days. `days` is those days' rows of the survey."""

    # What follows SELECT for each side alone, if their ids are all that joins them.
    sides: tuple[str, str] | None = None

    def __init__(self, sources: Sources, classes: Classes, labels: Mapping[str, int], days: pl.DataFrame) -> None:
        self.sources, self.days = sources, days
        monitor = sources.monitor
        wanted = f"FROM ({sources.predictions}) WHERE {sources.clock.within(days['day'])}"
        slices = {segment: slice_values(sources, wanted, segment) for segment in sources.segments}
        if monitor.live_version and not set(monitor.live_version) & set(slices[VERSION_SEGMENT]):
            self._refuse_unknown_live_version()
        label = code_sql("label", {value: classes.code(value) for value in labels})
        if sources.label_clock:  # a label that is null at a stated time withdraws an earlier one
            label = f"coalesce({label}, CASE WHEN label_at IS NOT NULL THEN {UNKNOWN}::SMALLINT END)"
        columns = {name: name for name in sources.prediction_columns if name not in sources.ids} | {
            **{name: name for name in sources.label_columns if name not in sources.ids},
            "key": sources.key,
            '"at"': sources.clock.micros,
            "label": label,
            "label_at": sources.label_clock.micros if sources.label_clock else "NULL::BIGINT",
            **{sources.segments[name]: slice_sql(sources.segments[name], values) for name, values in slices.items()},
        }
        if name := sources.decision_name:
            cure = 'predictions.decision to the column of decisions, or to "" if there is none'
            decisions = class_values(sources, sources.predictions, "decision", name, cure)
            columns["decision"] = code_sql(
                "decision", decision_codes(classes, decisions, name, monitor.predictions.positive)
            )
        selected = {name: f"{sql} AS {name}" for name, sql in columns.items()}
        self.columns = ", ".join(selected.values())
        if sources.ids and monitor.labels.match == "id":
            of_labels = [selected.pop(name) for name in columns if name.startswith("label")]
            self.sides = (
                f"{', '.join(selected.values())} FROM ({sources.predictions})",
                f"{', '.join([selected['key'], *of_labels])} FROM ({sources.labels})",
            )
        layout = Layout(
            monitor,
            classes,
            {segment: [*values, None] for segment, values in slices.items()},
            len(sources.scores),
            sources.single_precision,
            bool(sources.ids),
            sources.horizon.as_of,
        )
        self.reader = Reader(layout, sources.clock, sources.label_clock)

    def _refuse_unknown_live_version(self) -> None:
        live = self.sources.monitor.live_version
        versions = slice_values(self.sources, self.sources.predictions, VERSION_SEGMENT)
        if not set(live) & set(versions):
            raise InputError(f"live_version is {listing(live)}, but the versions are {listing(versions)}. Name one.")

    def batches(self, memory: int) -> list[Batch]:
        layout, sources = self.reader.layout, self.sources
        n_classes = 1 if layout.classes.binary else len(layout.classes.names)
        days = self.days.with_columns(tally_share(memory, n_classes, map(len, layout.slices.values())))
        most_rows = rows_per_batch(memory, layout.n_scores + len(layout.slices) + len(sources.extra))
        batches = split(days, most_rows, whole_ids=len(sources.ids) == 1)
        if len(batches) <= _MOST_RESCANS or self._scans_only_its_rows(batches):
            return [self._with_query(batch) for batch in batches]
        share = self._share if any(batch.parts > 1 for batch in batches) else "0::TINYINT"
        wanted = sources.clock.within(self.days["day"])
        if self.sides and INDEX_BYTES_PER_ROW * int(self.days["n"].sum()) <= _INDEX_SHARE_OF_MEMORY * memory:
            predictions = f"SELECT {share} AS share, {self.sides[0]} WHERE {wanted}"
            return stage_sides(sources, predictions, f"SELECT {self.sides[1]}", batches)
        with joining_everything(sources.connection, memory):
            query = f"SELECT {share} AS share, {self.columns} FROM {sources.joined(wanted)}"
            return stage_joined(sources, query, batches)

    def _with_query(self, batch: Batch) -> Batch:
        sources = self.sources
        predictions, labels = sources.clock.within(batch.days), "true"
        if batch.ids:
            labels = f"id_0 BETWEEN {batch.ids[0]} AND {batch.ids[1]}"
        if batch.split_by_range:
            predictions += f" AND ({labels}{' OR id_0 IS NULL' * (batch.part == 0)})"
        elif batch.parts > 1:
            predictions += f" AND {self._share} % {batch.parts} = {batch.part}"
        if self.sides and len(sources.ids) == 1 and batch.has_counter_ids:
            query = f"SELECT {self.sides[0]} WHERE {predictions}"
            return replace(batch, query=query, label_query=f"SELECT {self.sides[1]} WHERE {labels}")
        if self.sides and not batch.ids:  # or DuckDB would put every label there is into the join's hash table
            ids = ", ".join(sources.ids)
            labels = f"({ids}) IN (SELECT {ids} FROM ({sources.predictions}) WHERE {predictions})"
        return replace(batch, query=f"SELECT {self.columns} FROM {sources.joined(predictions, labels)}")

    @property
    def _share(self) -> str:
        key, micros = self.sources.key, self.sources.clock.micros
        return f"(if({key} IS NULL, hash({micros}), hash({key})) >> 1)::BIGINT"

    def _scans_only_its_rows(self, batches: list[Batch]) -> bool:
        """Whether filters on time and id let each batch skip the others' rows: ids and rows are in time order."""
        sources = self.sources
        tables = (sources.prediction_table, sources.label_table)
        if not all(table.is_stored for table in tables) or sources.monitor.labels.match != "id":
            return False
        spans = np.array([batch.ids for batch in batches if batch.ids], float)
        if not len(spans) or np.ptp(spans, axis=1).sum() > _MOST_RESCANS * np.ptp(spans):
            return False
        for query in (sources.predictions, sources.labels):
            head = f"SELECT quantile_disc(id_0, [0.1, 0.9]) FROM (SELECT id_0 FROM ({query}) LIMIT {_HEAD_ROWS})"
            low, high = sources.connection.sql(head).fetchall()[0][0] or (0, 0)
            if np.count_nonzero((spans[:, 0] <= high) & (spans[:, 1] >= low)) > max(_MOST_RESCANS, len(spans) / 4):
                return False
        return True
