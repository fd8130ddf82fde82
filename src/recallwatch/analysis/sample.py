"""The rows that a decision tool works on, whether they came from a file, a frame or a monitor's window."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import polars as pl

from recallwatch.analysis.result import Result
from recallwatch.analysis.unanswered import unanswered
from recallwatch.arrays import Integers, Mask
from recallwatch.config import Monitor
from recallwatch.kinds import Classifier, kind_of
from recallwatch.labelling.findings import Findings
from recallwatch.sources.classifier_binding import ClassifierBinding
from recallwatch.tallies.batch import Layout, Resolved, with_label_weights
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.label_weights import with_sampling
from recallwatch.tallies.rows import Revisions, Rows, Sampling, Slices, Tag, joined
from recallwatch.tallies.schema import BAD, POSITIVE
from recallwatch.tallies.votes import VOTES

FAULTS = {
    "n_bad_scores": "Bad scores (missing, not a number or out of range), left out of score metrics",
    "n_bad_labels": "Bad labels (none of the classes), taken as unlabelled",
    "n_bad_decisions": "Bad decisions (missing, or none of the classes)",
    "n_bad_weights": "Bad weights (missing or negative), taken as 0, or for a label as 1",
    "n_missing_amounts": "Missing amounts, left out of recall by amount and the missed amount",
}


@dataclass(frozen=True)
class Sample:
    rows: Rows
    classes: Classes
    monitor: Monitor  # the settings in force; a file has one made for it
    # Row for row: `key` (the id as 64 bits) if there are ids, `logged` (the logged decision's code) if there are such
    # decisions, VOTES if a row has several, and any other columns that were asked for as `source.<name>`.
    columns: pl.DataFrame
    faults: dict[str, Mask]
    single_precision: bool
    dated: bool
    id_names: tuple[str, ...] = ()
    origin: Result = field(default_factory=Result)  # the monitor and its days, and the rows that never got here
    notes: tuple[str, ...] = ()
    labelling: Findings = field(default_factory=Findings)

    def where(self, keep: Mask) -> Self:
        if keep.all():
            return self
        return self.take(np.flatnonzero(keep))

    def take(self, index: Integers) -> Self:
        return replace(
            self,
            rows=self.rows.take(index),
            columns=self.columns[index] if self.columns.width else self.columns,
            faults={name: mask[index] for name, mask in self.faults.items()},
        )

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def source(self, name: str) -> pl.Series:
        return self.columns[f"source.{name}"].alias(name)

    def with_sources(self, columns: Iterable[pl.Series]) -> Self:
        """With these in place of the source's columns of the same names."""
        return replace(self, columns=self.columns.with_columns(each.alias(f"source.{each.name}") for each in columns))

    @property
    def probabilities(self) -> bool:
        return self.rows.score_type != "rank"

    @property
    def kind(self) -> Classifier:
        return kind_of(self.classes)

    @property
    def has_class_scores(self) -> bool:
        return self.kind.has_class_scores(self.rows)

    def by_class(self) -> Iterator[tuple[str | None, Rows]]:
        """The rows of a binary model, or of each class against the rest."""
        return self.kind.by_class(self.rows, self.classes)

    def named(self, side: Literal["label", "decision"]) -> pl.Series:
        """Each row's class, or its tags as JSON text. Null where there is none."""
        names, codes = pl.Series(self.classes.names), pl.Series(getattr(self.rows, side))
        if not self.rows.tags:
            return names.gather(codes.set(codes < 0, None))
        each = (
            pl.when(pl.Series(getattr(tag, side) == POSITIVE)).then(pl.lit(json.dumps(name, ensure_ascii=False)))
            for name, tag in zip(names, self.rows.tags, strict=True)
        )
        lists = pl.format("[{}]", pl.concat_str(each, separator=", ", ignore_nulls=True))
        return pl.select(pl.when(codes >= 0).then(lists)).to_series()

    def slices(self) -> dict[str, pl.Series]:
        """Each row's value, by segment."""
        return {name: pl.Series(s.values, dtype=pl.String).gather(s.codes) for name, s in self.rows.segments.items()}

    def days(self) -> Integers:
        """The days that hold a row, ascending."""
        first = int(self.rows.day.min())
        return np.flatnonzero(np.bincount(self.rows.day - first)) + first

    def account(self) -> Result:
        """Where the rows are from and what became of each, as every tool reports it."""
        counts = {name: int(np.count_nonzero(self.faults.get(name, 0))) for name in FAULTS}
        counts["n_bad_labels"] = int(np.count_nonzero(self.rows.label == BAD))
        notes = [*self.notes, *self.labelling.sentences, *fault_notes(counts)]
        if n_out := np.count_nonzero(self.faults.get("n_out_of_range", 0)):
            notes.append(f"Scores out of range: {n_out:,}. If they are logits or ranks, say so with score_type.")
        if n_relabeled := np.count_nonzero(self.faults.get("n_relabeled", 0)):
            notes.append(
                f"Rows whose labels differ, where the latest counts: {n_relabeled:,}. If the labels are several "
                "reviewers' verdicts, name their column with --reviewer or labels.reviewer, and the majority counts."
            )
        missing = unanswered(int(np.count_nonzero(self.rows.decision < 0)), self.classes)
        return Result(self.origin | counts | missing, notes=[*notes, *missing.notes])


def sample_of(found: Resolved, layout: Layout, binding: ClassifierBinding) -> Sample:
    """A resolved batch of every version's rows, weighed by the layout's label weights."""
    columns = {f"source.{name}": column for name, column in binding.extra.items()}
    if binding.ids.names:
        columns["key"] = "key"
    if binding.decision_name:
        columns["logged"] = "decision"
    if VOTES in found.frame:
        columns[VOTES] = VOTES
    return Sample(
        with_label_weights(found, layout),
        layout.classes,
        binding.monitor,
        pl.DataFrame({name: found.frame[column] for name, column in columns.items()}),
        found.faults,
        binding.single_precision,
        dated=bool(binding.time_name),
        id_names=binding.monitor.predictions.id if binding.ids.names else (),
    )


def by_slice(rows: Rows) -> Iterator[tuple[str, str | None, Rows]]:
    plain = replace(rows, segments={})
    for segment, slices in rows.segments.items():
        order = np.argsort(slices.codes, kind="stable")
        ends = np.cumsum(np.bincount(slices.codes, minlength=len(slices.values)))
        for value, index in zip(slices.values, np.split(order, ends[:-1]), strict=True):
            yield segment, value, plain.take(index)


def stacked(samples: Sequence[Sample]) -> Sample:
    """The batches of one reading, which share their classes and slices, as one sample."""
    first, parts = samples[0], [sample.rows for sample in samples]
    if any(part.sampling for part in parts):
        parts = list(map(with_sampling, parts))
    rows = Rows(
        np.concatenate([part.day for part in parts]),
        np.concatenate([part.decision for part in parts]),
        np.concatenate([part.label for part in parts]),
        np.concatenate([part.age for part in parts]),
        [np.concatenate(column) for column in zip(*(part.scores for part in parts), strict=True)],
        first.rows.score_type,
        joined([part.weight for part in parts]),
        {
            name: Slices(slices.values, np.concatenate([part.segments[name].codes for part in parts]))
            for name, slices in first.rows.segments.items()
        },
        sampling=Sampling.joined([part.sampling for part in parts]),
        tags=[_stacked_tag(of_tag) for of_tag in zip(*(part.tags for part in parts), strict=True)],
        amount=joined([part.amount for part in parts]),
        top_k=first.rows.top_k,
    )
    faults = {
        name: np.concatenate([sample.faults.get(name, np.zeros(len(sample.rows), bool)) for sample in samples])
        for name in {name for sample in samples for name in sample.faults}
    }
    columns = pl.concat([sample.columns for sample in samples], how="diagonal")  # only some batches may have votes
    return replace(first, rows=rows, columns=columns, faults=faults)


def _stacked_tag(parts: Sequence[Tag]) -> Tag:
    decision, label, age = (np.concatenate([getattr(part, n) for part in parts]) for n in ("decision", "label", "age"))
    weight, sampling = joined([part.weight for part in parts]), Sampling.joined([part.sampling for part in parts])
    return Tag(decision, label, age, Revisions.none(), weight, sampling)


def fault_notes(counts: dict[str, int]) -> list[str]:
    return [f"{what}: {counts[name]:,}." for name, what in FAULTS.items() if counts[name]]
