"""Choosing how each batch of days meets its labels, at a cost that stays linear for any kind of id."""

from dataclasses import dataclass, replace

import polars as pl

from recallwatch.sources.batches import MOST_RESCANS, Batch, rows_per_batch, scan_only_their_rows, split, tally_share
from recallwatch.sources.binding import Binding
from recallwatch.sources.index import Index
from recallwatch.sources.reader import Selection
from recallwatch.sources.staging import stage_joined, stage_sides

_INDEX_SHARE_OF_MEMORY = 0.4


@dataclass(frozen=True)
class Pull:
    """The joined rows of some days."""

    binding: Binding
    days: pl.DataFrame  # their rows of the survey
    selection: Selection
    n_columns: int  # how many scores' worth of memory a row takes, beside its slices
    by_side: bool  # ids are all that joins the sides, so each can be read alone

    def batches(self) -> list[Batch]:
        binding, layout, memory = self.binding, self.selection.reader.layout, self.binding.workspace.memory
        n_classes = 1 if layout.classes.binary else len(layout.classes.answerable)
        days = self.days.with_columns(tally_share(memory, n_classes, map(len, layout.slices.values())))
        most_rows = rows_per_batch(memory, self.n_columns + len(layout.slices))
        batches = split(days, most_rows, whole_ids=len(binding.ids.names) == 1)
        if binding.workspace.is_private or (len(batches) > MOST_RESCANS and not scan_only_their_rows(binding, batches)):
            return self._dealt_into_files(batches)
        batches = [self._with_query(batch) for batch in batches]
        if not all(batch.labels for batch in batches):
            binding.workspace.leave_room_for_joins()
        return batches

    def _dealt_into_files(self, batches: list[Batch]) -> list[Batch]:
        binding, selection, workspace = self.binding, self.selection, self.binding.workspace
        share = self._share if any(batch.parts > 1 for batch in batches) else "0::TINYINT"
        wanted = binding.clock.within(self.days["day"])
        index_fits = Index.BYTES_PER_KEY * int(self.days["n"].sum()) <= _INDEX_SHARE_OF_MEMORY * workspace.memory
        if self.by_side and index_fits:
            predictions = f"SELECT {share} AS share, {selection.of_predictions} FROM ({binding.predictions})"
            labels = f"SELECT {selection.of_labels} FROM ({binding.labels})"
            return stage_sides(binding, f"{predictions} WHERE {wanted}", labels, batches)
        with workspace.joining_everything():
            query = f"SELECT {share} AS share, {selection.of_joined} FROM {binding.joined(wanted)}"
            return stage_joined(binding, query, batches)

    def _with_query(self, batch: Batch) -> Batch:
        binding, selection, ids = self.binding, self.selection, self.binding.ids
        predictions, labels = binding.clock.within(batch.days), batch.id_range
        if batch.split_by_range:  # rows with no id go with the first part
            predictions += f" AND ({labels} OR id_0 IS NULL)" if batch.part == 0 else f" AND ({labels})"
        elif batch.parts > 1:
            predictions += f" AND {self._share} % {batch.parts} = {batch.part}"
        if self.by_side and len(ids.names) == 1 and batch.has_counter_ids:
            return replace(
                batch,
                rows=f"SELECT {selection.of_predictions} FROM ({binding.predictions}) WHERE {predictions}",
                labels=f"SELECT {selection.of_labels} FROM ({binding.labels}) WHERE {labels}",
            )
        if self.by_side and not batch.ids:  # or DuckDB would put every label there is into the join's hash table
            labels = f"({ids.listed}) IN (SELECT {ids.listed} FROM ({binding.predictions}) WHERE {predictions})"
        return replace(batch, rows=f"SELECT {selection.of_joined} FROM {binding.joined(predictions, labels)}")

    @property
    def _share(self) -> str:
        """SQL for a number by which a very large day is split, the same for all rows of an id."""
        key, micros = self.binding.ids.key, self.binding.clock.micros
        return f"(if({key} IS NULL, hash({micros}), hash({key})) >> 1)::BIGINT"
