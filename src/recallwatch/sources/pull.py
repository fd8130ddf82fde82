"""Joining predictions to labels, a batch of days at a time, at a cost that stays linear for any kind of id."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import date
from math import ceil
from pathlib import Path
from tempfile import mkdtemp

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa

from recallwatch.config import VERSION_SEGMENT
from recallwatch.errors import InputError, listing
from recallwatch.sources.clock import Clock
from recallwatch.sources.model import Sources
from recallwatch.sources.values import class_values, code_sql, slice_sql, slice_values
from recallwatch.tallies.batch import Layout
from recallwatch.tallies.classes import Classes, decision_codes
from recallwatch.tallies.schema import EPOCH, UNKNOWN

# A batch takes about this much memory per row while it is folded, and this much more for each score or segment.
_BYTES_PER_ROW, _BYTES_PER_COLUMN = 200, 40
_BATCH_SHARE_OF_MEMORY = 0.15
_MOST_TALLIED_DAYS = 200_000  # slices times classes times days in one batch, which bounds the size of its tallies
_MOST_RESCANS = 2  # whole scans of the sources that are still cheaper than a copy of the join on disk
_HEAD_ROWS = 100_000


@dataclass(frozen=True)
class Batch:
    """Some days' joined rows: all of them, or one of the `parts` into which a very large day is split by id."""

    days: tuple[date, ...]
    n_rows: int
    part: int = 0
    parts: int = 1
    query: str = ""
    file: Path | None = None


@dataclass(frozen=True)
class Reader:
    """What it takes to read a batch, in any process."""

    layout: Layout
    clock: Clock
    label_clock: Clock | None

    def read(self, connection: duckdb.DuckDBPyConnection, batch: Batch) -> pl.DataFrame:
        frame = pl.read_ipc_stream(batch.file) if batch.file else connection.sql(batch.query).pl()
        frame = frame.rechunk()
        day = self.clock.days(frame["at"].to_numpy())
        age = np.zeros_like(day)
        if self.label_clock:
            age = self.label_clock.days(frame["label_at"].fill_null(0).to_numpy()) - day
            if frame["label_at"].has_nulls():
                age *= frame["label_at"].is_not_null().to_numpy()
        return frame.with_columns(day=day, age=age)


class Pull:
    """The joined rows of some days. `days` is those days' rows of the survey."""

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
        self.columns = ", ".join(f"{sql} AS {name}" for name, sql in columns.items())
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
        batches = self._split(memory)
        if len(batches) > _MOST_RESCANS and not self._scans_only_its_rows(batches):
            return self._staged(batches)
        return [replace(batch, query=self._query(batch)) for batch in batches]

    def _split(self, memory: int) -> list[Batch]:
        layout = self.reader.layout
        n_columns = layout.n_scores + len(layout.slices) + len(self.sources.extra)
        most_rows = rows_per_batch(memory, n_columns)
        n_units = (1 + sum(map(len, layout.slices.values()))) * (
            1 if layout.classes.binary else len(layout.classes.names)
        )
        most_days = max(1, _MOST_TALLIED_DAYS // n_units)
        batches: list[Batch] = []
        for day, n in self.days.select("day", "n").iter_rows():
            last = batches[-1] if batches else None
            if last and last.parts == 1 and last.n_rows + n <= most_rows and len(last.days) < most_days:
                batches[-1] = Batch((*last.days, day), last.n_rows + n)
            else:
                parts = ceil(n / most_rows)
                batches += [Batch((day,), n // parts + (part < n % parts), part, parts) for part in range(parts)]
        return batches

    def _id_range(self, days: Sequence[date]) -> tuple[int | None, int | None]:
        chosen = self.days.filter(pl.col("day").is_between(days[0], days[-1]))
        return chosen.select(pl.col("lowest_id").min(), pl.col("highest_id").max()).row(0)

    def _query(self, batch: Batch) -> str:
        sources = self.sources
        predictions, labels = sources.clock.within(batch.days), "true"
        lowest, highest = self._id_range(batch.days)
        if lowest is not None:
            labels = f"id_0 BETWEEN {lowest} AND {highest}"
        if batch.parts > 1:
            predictions += f" AND {self._part_key} % {batch.parts} = {batch.part}"
        return f"SELECT {self.columns} FROM {sources.joined(predictions, labels)}"

    @property
    def _part_key(self) -> str:
        return f"(hash(coalesce({self.sources.key}, {self.sources.clock.micros})) >> 1)::BIGINT"

    def _scans_only_its_rows(self, batches: list[Batch]) -> bool:
        """Whether filters on time and id let each batch skip the others' rows: ids and rows are in time order."""
        sources = self.sources
        tables = (sources.prediction_table, sources.label_table)
        if not all(table.is_stored for table in tables) or sources.monitor.labels.match != "id":
            return False
        if max(batch.parts for batch in batches) > 2 * _MOST_RESCANS:
            return False
        ranges = [self._id_range(batch.days) for batch in batches if batch.part == 0]
        spans = np.array([span for span in ranges if span[0] is not None], float).reshape(-1, 2)
        if not len(spans) or np.ptp(spans, axis=1).sum() > _MOST_RESCANS * np.ptp(spans):
            return False
        for query in (sources.predictions, sources.labels):
            head = f"SELECT quantile_disc(id_0, [0.1, 0.9]) FROM (SELECT id_0 FROM ({query}) LIMIT {_HEAD_ROWS})"
            low, high = sources.connection.sql(head).fetchall()[0][0] or (0, 0)
            if np.count_nonzero((spans[:, 0] <= high) & (spans[:, 1] >= low)) > max(_MOST_RESCANS, len(spans) / 4):
                return False
        return True

    def _staged(self, batches: list[Batch]) -> list[Batch]:
        """Join once, spilling as needed, and deal the rows into one file per batch."""
        sources, folder = self.sources, Path(mkdtemp(dir=self.sources.scratch))
        staged = [replace(batch, file=folder / f"{number}.arrows") for number, batch in enumerate(batches)]
        first = (batches[0].days[0] - EPOCH).days
        number_of_day, parts_of_day = np.ones((2, (batches[-1].days[-1] - batches[0].days[0]).days + 1), np.int32)
        for number, batch in enumerate(batches):
            offsets = [(day - EPOCH).days - first for day in batch.days]
            number_of_day[offsets], parts_of_day[offsets] = number - batch.part, batch.parts
        part_key = self._part_key if parts_of_day.max() > 1 else "0::TINYINT"
        relation = sources.joined(sources.clock.within(self.days["day"]))
        sources.connection.execute("SET preserve_insertion_order = false")
        query = sources.connection.sql(f"SELECT {part_key} AS part, {self.columns} FROM {relation}")
        with query.to_arrow_reader(min(max(batch.n_rows for batch in batches), 2**18)) as chunks, ExitStack() as files:
            schema = chunks.schema.remove(0)
            writers = [files.enter_context(pa.ipc.new_stream(str(batch.file), schema)) for batch in staged]
            for chunk in chunks:
                offsets_of_rows = sources.clock.days(chunk["at"].to_numpy()) - first
                numbers = number_of_day[offsets_of_rows] + chunk["part"].to_numpy() % parts_of_day[offsets_of_rows]
                dealt = chunk.remove_column(0).take(
                    np.argsort(numbers.astype(np.min_scalar_type(len(batches))), kind="stable")
                )
                counts = np.bincount(numbers)
                for number, end in enumerate(np.cumsum(counts)):
                    if counts[number]:
                        writers[number].write_batch(dealt.slice(end - counts[number], counts[number]))
        sources.connection.execute("RESET preserve_insertion_order")
        return staged


def rows_per_batch(memory: int, n_columns: int) -> int:
    return int(memory * _BATCH_SHARE_OF_MEMORY / (_BYTES_PER_ROW + _BYTES_PER_COLUMN * n_columns))
