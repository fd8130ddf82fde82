"""Choosing how each batch of days meets its labels, at a cost that stays linear for any kind of id."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from recallwatch.config import VERSION_SEGMENT
from recallwatch.errors import InputError, listing
from recallwatch.sources.batches import MOST_RESCANS, Batch, rows_per_batch, scan_only_their_rows, split, tally_share
from recallwatch.sources.index import Index
from recallwatch.sources.model import DUCKDB_SHARE_OF_MEMORY, Sources, joining_everything
from recallwatch.sources.reader import Reader
from recallwatch.sources.staging import stage_joined, stage_sides
from recallwatch.sources.values import slice_sql, slice_values
from recallwatch.tallies.batch import Layout

_INDEX_SHARE_OF_MEMORY = 0.4


def find_slices(sources: Sources, query: str, days: pl.DataFrame) -> dict[str, Sequence[str | None]]:
    """Each segment's values among these days' rows of a query, after None."""
    wanted = f"FROM ({query}) WHERE {sources.clock.within(days['day'])}"
    slices = {segment: slice_values(sources, wanted, segment) for segment in sources.segments}
    if (live := sources.monitor.live_version) and not set(live) & set(slices[VERSION_SEGMENT]):
        versions = slice_values(sources, sources.predictions, VERSION_SEGMENT)
        if not set(live) & set(versions):
            raise InputError(f"live_version is {listing(live)}, but the versions are {listing(versions)}. Name one.")
    return {segment: [None, *values] for segment, values in slices.items()}


class Pull:
    """The joined rows of some days. `days` is those days' rows of the survey.

    `columns` is SQL for what to read besides the id, the times and the slices. `by_side` says that ids are all that
    joins the sides, so that each can be read alone; the labels' columns are those whose names begin with "label".
    """

    def __init__(
        self, sources: Sources, days: pl.DataFrame, layout: Layout, columns: Mapping[str, str], *, by_side: bool
    ) -> None:
        self.sources, self.days, self.reader = sources, days, Reader(layout, sources.clock, sources.label_clock)
        columns = {
            **columns,
            "key": sources.key,
            '"at"': sources.clock.micros,
            "label_at": sources.label_clock.micros if sources.label_clock else "NULL::BIGINT",
            **{name: slice_sql(name, layout.slices[segment]) for segment, name in sources.segments.items()},
        }
        selected = {name: f"{sql} AS {name}" for name, sql in columns.items()}
        self.columns, self.sides = ", ".join(selected.values()), None
        if by_side:
            of_labels = [selected.pop(name) for name in columns if name.startswith("label")]
            self.sides = (  # what follows SELECT for each
                f"{', '.join(selected.values())} FROM ({sources.predictions})",
                f"{', '.join([selected['key'], *of_labels])} FROM ({sources.labels})",
            )

    def batches(self, memory: int) -> list[Batch]:
        layout, sources = self.reader.layout, self.sources
        n_classes = 1 if layout.classes.binary else len(layout.classes.names)
        days = self.days.with_columns(tally_share(memory, n_classes, map(len, layout.slices.values())))
        most_rows = rows_per_batch(memory, layout.n_scores + len(layout.slices) + len(sources.extra))
        batches = split(days, most_rows, whole_ids=len(sources.ids) == 1)
        if len(batches) <= MOST_RESCANS or scan_only_their_rows(sources, batches):
            batches = [self._with_query(batch) for batch in batches]
            if not all(batch.labels for batch in batches):
                sources.allow(DUCKDB_SHARE_OF_MEMORY)  # for its joins
            return batches
        share = self._share if any(batch.parts > 1 for batch in batches) else "0::TINYINT"
        wanted = sources.clock.within(self.days["day"])
        if self.sides and Index.BYTES_PER_KEY * int(self.days["n"].sum()) <= _INDEX_SHARE_OF_MEMORY * memory:
            predictions = f"SELECT {share} AS share, {self.sides[0]} WHERE {wanted}"
            return stage_sides(sources, predictions, f"SELECT {self.sides[1]}", batches)
        with joining_everything(sources):
            query = f"SELECT {share} AS share, {self.columns} FROM {sources.joined(wanted)}"
            return stage_joined(sources, query, batches)

    def _with_query(self, batch: Batch) -> Batch:
        sources = self.sources
        predictions, labels = sources.clock.within(batch.days), batch.id_range
        if batch.split_by_range:
            predictions += f" AND ({labels}{' OR id_0 IS NULL' * (batch.part == 0)})"
        elif batch.parts > 1:
            predictions += f" AND {self._share} % {batch.parts} = {batch.part}"
        if self.sides and len(sources.ids) == 1 and batch.has_counter_ids:
            query = f"SELECT {self.sides[0]} WHERE {predictions}"
            return replace(batch, rows=query, labels=f"SELECT {self.sides[1]} WHERE {labels}")
        if self.sides and not batch.ids:  # or DuckDB would put every label there is into the join's hash table
            ids = ", ".join(sources.ids)
            labels = f"({ids}) IN (SELECT {ids} FROM ({sources.predictions}) WHERE {predictions})"
        return replace(batch, rows=f"SELECT {self.columns} FROM {sources.joined(predictions, labels)}")

    @property
    def _share(self) -> str:
        key, micros = self.sources.key, self.sources.clock.micros
        return f"(if({key} IS NULL, hash({micros}), hash({key})) >> 1)::BIGINT"
