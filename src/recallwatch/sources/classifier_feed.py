"""Surveying a classifier's sources, and the jobs that fold them."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial
from math import ceil

import duckdb
import polars as pl

from recallwatch.causes.drawing import draw
from recallwatch.config import Monitor
from recallwatch.errors import InputError
from recallwatch.labelling.findings import LOOKS_BLOCKED
from recallwatch.quality.user_suite import UserSuite, load_suite
from recallwatch.sources.batches import Batch
from recallwatch.sources.classifier_binding import ClassifierBinding, bind_classifier
from recallwatch.sources.classifier_values import (
    count_decisions,
    count_labels,
    find_classes,
    refuse_bad_amounts,
    refuse_chances_as_weights,
    select_coded,
)
from recallwatch.sources.clock import Horizon
from recallwatch.sources.drawn_inputs import with_inputs
from recallwatch.sources.feed import Feed, Folded, Job
from recallwatch.sources.id_sample import sample_ids
from recallwatch.sources.local import DatabaseTable
from recallwatch.sources.opening import open_source
from recallwatch.sources.pull import Pull
from recallwatch.sources.reader import Reader
from recallwatch.sources.survey import survey_unless_known
from recallwatch.sources.tables import Wanted
from recallwatch.sources.values import find_slices
from recallwatch.sources.workspace import Workspace
from recallwatch.tallies.batch import FoldBatch, Layout, Resolved, resolve
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.label_weights import NO_WEIGHTS, Seen
from recallwatch.tallies.ranks import Detail
from recallwatch.tallies.schema import NEGATIVE, POSITIVE, Tallies
from recallwatch.tallies.tags import ANY_TAG

# What changes tallies. Where the rows are kept does not: the fingerprints see whether they are the same.
_TALLIED_SETTINGS: dict[str, bool | set[str]] = {
    "task": True,
    "timezone": True,
    "live_version": True,
    "predictions": {"id", "score_type", "confidence", "positive", "weight"},
    "labels": {"id", "missing", "match"},
}
# These count only once they are set, so that a store from before they existed is not read again for their sake.
_TALLIED_IF_SET = {
    "predictions": {"abstain", "holdout", "holdout_value"},
    "labels": {"reviewer", "ignore", "weight", "sampling", "censored"},
}
_COLUMNS_A_VERDICT = 20  # the memory that counting a reviewer's vote takes, in columns of scores


@dataclass(frozen=True)
class ClassifierJob:
    batch: Batch
    reader: Reader
    fold_batch: FoldBatch
    detail: Detail
    suite_columns: Mapping[str, str]  # by the name that the suite uses

    def fold(self, connection: duckdb.DuckDBPyConnection) -> Folded:
        layout, joined = self.reader.layout, self.reader.read(connection, self.batch)
        if joined.is_empty():
            return Folded(Tallies.of(), {})
        batch = resolve(joined, layout)
        problems = self._suite_problems(batch)
        for day in set(layout.label_weights.filter(seen=Seen.LOOKS_BLOCKED.value)["day"]) & set(self.batch.days):
            problems[day] = [*problems.get(day, ()), LOOKS_BLOCKED]
        drawn = draw(batch, layout, self.batch.parts) if layout.monitor.inputs else None
        return Folded(self.fold_batch(batch, layout, self.detail), problems, drawn)

    def _suite_problems(self, batch: Resolved) -> dict[date, list[str]]:
        layout = self.reader.layout
        if not layout.monitor.suite:
            return {}
        suite = _suite_of(layout.monitor)
        frame = batch.frame if batch.live is None else batch.frame.filter(batch.live)
        named = {name: pl.col(column) for name, column in self.suite_columns.items()}
        days = frame.with_columns(pl.col("day").cast(pl.Date)).partition_by("day")
        given = [rows.select(**named) if named else rows.select("at") for rows in days]
        problems = suite.problems_of_each(given) if self.batch.parts == 1 else map(suite.problems_of_part, given)
        return {rows["day"][0]: found for rows, found in zip(days, problems, strict=True)}


@dataclass(frozen=True)
class ClassifierFeed(Feed):
    binding: ClassifierBinding
    classes: Classes
    labels: Mapping[str, int]  # how often each value occurs
    fold_batch: FoldBatch

    @property
    def positive_class(self) -> str | None:
        return self.classes.names[POSITIVE] if self.classes.binary else None

    @property
    def negative_class(self) -> str | None:
        if self.classes.binary:
            return self.classes.names[NEGATIVE]
        if self.classes.multilabel:
            return ANY_TAG[NEGATIVE]
        negative = self.monitor.labels.negative
        return self.classes.names[self.classes.code(negative)] if negative else None

    def pull(self, days: Collection[date], label_weights: pl.DataFrame) -> Pull | None:
        """None if no prediction falls on these days."""
        binding, chosen = self.binding, self.surveyed(days)
        if chosen.is_empty():
            return None
        slices = find_slices(binding, binding.predictions, binding.clock.within(chosen["day"]))
        selection = select_coded(
            binding, self.classes, self.labels, count_decisions(binding, self.labels), slices, label_weights
        )
        n_columns = len(binding.score_names) + len(binding.extra)
        if self.classes.multilabel:  # each tag has its own decision and label, and its own votes
            n_columns += len(self.classes.names) * (_COLUMNS_A_VERDICT if binding.monitor.labels.reviewer else 1)
        elif binding.monitor.labels.reviewer:
            n_predictions = int(self.survey.predictions.days["n"].sum())
            n_columns += ceil(_COLUMNS_A_VERDICT * sum(self.labels.values()) / n_predictions)
        return Pull(binding, chosen, selection, n_columns, by_side=binding.is_joined_by_id)

    def stage(
        self, days: Collection[date], detail: Detail = Detail.USUAL, label_weights: pl.DataFrame = NO_WEIGHTS
    ) -> Sequence[Job]:
        if not (pull := self.pull(days, label_weights)):
            return []
        reader, extra = pull.selection.reader, self.binding.extra
        return [ClassifierJob(batch, reader, self.fold_batch, detail, extra) for batch in pull.batches()]

    def resolved(
        self, days: Collection[date], label_weights: pl.DataFrame, *, waited: bool = False
    ) -> Iterator[tuple[Resolved, Layout, Batch]]:
        """These days' rows, for work that folds none. If `waited`, every label that is still missing is overdue."""
        if not (pull := self.pull(days, label_weights)):
            return
        reader, layout = pull.selection.reader, pull.selection.reader.layout
        if waited:
            layout = replace(layout, as_of=layout.as_of + timedelta(self.monitor.labels.wait_days or 0))
        for batch in pull.batches():
            joined = reader.read(self.connection, batch)
            self.confirm_unchanged()
            if len(joined):
                yield resolve(joined, layout), layout, batch

    def with_inputs(self, drawn: pl.DataFrame) -> Iterator[pl.DataFrame]:
        return with_inputs(self.binding, self.survey.predictions.days, drawn)


def survey_classifier(
    workspace: Workspace,
    monitor: Monitor,
    horizon: Horizon,
    learned: Mapping[str, str],
    fold_batch: FoldBatch,
    extra: Mapping[str, Wanted] | None = None,
) -> ClassifierFeed:
    """`extra` names more columns to carry along with each prediction."""
    binding = bind_classifier(workspace, monitor, horizon, {**_suite_columns(workspace, monitor), **(extra or {})})
    if all(
        isinstance(table, DatabaseTable) and table.is_stored
        for table in (binding.prediction_table, binding.label_table)
    ):
        workspace.leave_room_for_scans(len(binding.prediction_columns) + len(binding.label_columns))
    refuse_chances_as_weights(binding)
    refuse_bad_amounts(binding)
    labels, given = count_labels(binding), monitor.labels
    classes = find_classes(binding, labels, learned)
    if classes.binary and classes.negative_is_known and not given.negative:
        learned = {given.positive: classes.names[NEGATIVE]} if given.positive else {}
    # Ids that recur must be refused before any join, which they would multiply.
    found = survey_unless_known(binding, before_joining=partial(_refuse_unclear_ids, binding))
    settings: list[object] = [
        monitor.model_dump(include=_TALLIED_SETTINGS),
        classes.answerable,  # a new class changes only the days that it occurs on
        list(binding.segments),
        [given.wait_days, given.negative] if given.missing == "negative" else None,
        monitor.suite and monitor.suite.read_bytes().hex(),
    ]
    settings += filter(None, monitor.model_dump(include=_TALLIED_IF_SET, exclude_defaults=True).values())
    if given.match == "within":
        settings.append(given.wait_days)
    if monitor.top_k:
        settings.append(monitor.top_k)
    if classes.multilabel:
        settings.append([[tags.marked, tags.adds_up] for tags in binding.tags.values()])
    if monitor.inputs:
        settings.append(list(monitor.inputs))
    return ClassifierFeed(binding, found, json.dumps(settings), learned, classes, labels, fold_batch)


def _refuse_unclear_ids(binding: ClassifierBinding, days: pl.DataFrame) -> None:
    monitor, clock = binding.monitor, binding.clock
    days = days.filter(pl.col("day") <= binding.horizon.through)
    if binding.paired_by_row or days.is_empty():
        return
    may_recur, may_share = monitor.labels.match != "id", not binding.version or bool(monitor.live_version)
    if may_share and (may_recur or _ids_count_up(days)):
        return
    rows = f"(FROM ({binding.predictions}) WHERE {clock.within_span(days['day'][0], days['day'][-1])})"
    with binding.workspace.joining_everything():
        sample = sample_ids(
            binding.workspace,
            rows,
            int(days["n"].sum()),
            key=binding.ids.key,
            day=clock.local,
            version=binding.version,
            may_recur=may_recur,
        )
    names = monitor.predictions.id
    column = " + ".join(map(repr, names))
    if sample.recurs and not may_recur:
        raise InputError(
            f"{sample.n_recurring / sample.n_ids:.0%} of the ids in {column} are predicted on more than one day, so a "
            'label cannot be tied to one prediction. Set labels.match = "preceding" to give each label to its id\'s '
            'latest prediction, or "within" to give it to those of the days before it. '
            f"Or use a composite id such as id = [{names[0]!r}, 'scored_on'] on both sides."
        )
    if sample.names_a_group and not may_recur:
        raise InputError(
            f"Each id in {column} occurs about {sample.n_rows / sample.n_id_days:,.0f} times a day, so it does not "
            "identify a prediction. Set predictions.id and labels.id to a column, or a list of columns, that does."
        )
    if not may_share:
        sample.refuse_shadows()


def _ids_count_up(days: pl.DataFrame) -> bool:
    """Ids that rise from day to day and have room for the rows, as a counter's do, need no second look."""
    lowest, highest = pl.col("lowest_id"), pl.col("highest_id")
    rises = (lowest > highest.shift()).fill_null(True)
    has_room = highest.cast(pl.Float64) - lowest + 1 >= pl.col("n") / 2
    return bool(days.select((rises & has_room).fill_null(False).all()).item())


def _suite_of(monitor: Monitor) -> UserSuite:
    assert monitor.suite
    return load_suite(monitor.suite, monitor.predictions, monitor.timezone)


def _suite_columns(workspace: Workspace, monitor: Monitor) -> dict[str, Wanted]:
    if not monitor.suite:
        return {}
    suite, predictions = _suite_of(monitor), open_source(workspace, monitor.predictions, "predictions")
    labels = open_source(workspace, monitor.labels, "labels")
    # A column that is missing is for the suite to report.
    named = [name for name in suite.columns if predictions.has(name) or labels.has(name)]
    return dict.fromkeys(predictions.columns if suite.needs_every_column else named, Wanted("suite"))
