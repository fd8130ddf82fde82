"""From an incident to its causes, for a run and `explain` alike: which rows are searched, and where they are."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property

import polars as pl

from recallwatch.causes.answer import find_causes
from recallwatch.causes.cause import Cause
from recallwatch.causes.columns import respelled
from recallwatch.causes.drawing import SCHEMA, draw
from recallwatch.causes.question import Question
from recallwatch.config import Config, Monitor
from recallwatch.errors import InputError, RecallwatchError
from recallwatch.incidents.questions import LEAD_UP_DAYS, MOST_INCIDENT_DAYS, metrics_of
from recallwatch.kinds import Classifier, kind_of
from recallwatch.signals.inputs.causes import input_cause, with_broken_inputs
from recallwatch.signals.records import INPUT, Alert
from recallwatch.sources.clock import Horizon
from recallwatch.sources.workspace import workspace_of
from recallwatch.store.cause_sources import segments_on, sources
from recallwatch.store.connection import Store
from recallwatch.store.drawn import StoredRows
from recallwatch.store.history import column_spellings, learned_classes
from recallwatch.store.tallies import read_label_weights

log = logging.getLogger(__name__)

_MOST_DAYS_REDRAWN = 400  # at once, for the incidents of a replay


class Investigation:
    """Of some `questions` about one monitor, in order. `alerts` are all of its own."""

    def __init__(
        self, store: Store, config: Config, monitor: Monitor, alerts: Sequence[Alert], questions: Sequence[Question]
    ) -> None:
        self.store, self.config, self.monitor, self.alerts = store, config, monitor, alerts
        self.stored = StoredRows(store, monitor)
        self._questions, self._days_redrawn = questions, set[date]()
        self._redrawn: pl.DataFrame | None = None

    def causes(self, incident: Sequence[Alert], question: Question, rows: pl.DataFrame | None = None) -> list[Cause]:
        """Given `rows` are searched in place of the monitor's own."""
        found = self._causes(incident, question, rows)
        return [
            replace(each, condition=each.condition and respelled(each.condition, self._spellings)) for each in found
        ]

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return column_spellings(self.store, self.monitor.name)

    def _causes(self, incident: Sequence[Alert], question: Question, rows: pl.DataFrame | None) -> list[Cause]:
        inputs = [alert for alert in incident if alert.signal == INPUT and rows is None]
        broken = [input_cause(alert, self.stored.fair(self._days_to_chart(alert))) for alert in inputs]
        if broken and not any(map(metrics_of, incident)):
            return broken
        found = find_causes(question, sources(self.store, question, self._rows(question) if rows is None else rows))
        found = with_broken_inputs(found, self.alerts, question, self.stored)
        return [*broken, *(cause for cause in found if not broken or cause.kind in ("slice", "mix"))]

    def with_columns(self, names: Sequence[str], question: Question) -> pl.DataFrame:
        """The question's rows with these columns of the source, and the segments."""
        rows = self._redraw(self.monitor.model_copy(update={"inputs": tuple(names)}), question.days, setting="--by")
        for days, which in ((question.reference, "from before the alert"), (question.incident, "of the alert's days")):
            if days and not rows["day"].is_in(list(days)).any():
                raise InputError(
                    f"The source no longer holds the predictions {which}, {min(days)} to {max(days)}, and --by needs "
                    "them. List such columns in `inputs`, and the store keeps what a search needs."
                )
        return rows

    def _days_to_chart(self, alert: Alert) -> list[date]:
        before = [day for day in self.stored.days if day < alert.started_on]
        since = [day for day in self.stored.days if alert.started_on <= day <= (alert.resolved_on or date.max)]
        return [*before[-LEAD_UP_DAYS:], *since[-MOST_INCIDENT_DAYS:]]

    def _rows(self, question: Question) -> pl.DataFrame | None:
        """A monitor without `inputs` stores no rows. They are drawn when its tallies alone cannot answer."""
        if self.monitor.inputs:
            return self.stored.read(question.days)
        least_segments = 1 if "recall_by_amount" in question.metrics else 2
        if not isinstance(kind_of(self.monitor), Classifier) or len(segments_on(self.store, question)) < least_segments:
            return None
        if not self._days_redrawn.issuperset(question.days):
            following = {day for later in self._questions[self._questions.index(question) :] for day in later.days}
            self._days_redrawn, self._redrawn = {*question.days, *sorted(following)[:_MOST_DAYS_REDRAWN]}, None
            try:
                self._redrawn = self._redraw(self.monitor, self._days_redrawn)
            except RecallwatchError as error:
                log.warning("%s: segments are searched one at a time. %s", self.monitor.name, error)
        return None if self._redrawn is None else self._redrawn.filter(pl.col("day").is_in(question.days))

    def _redraw(self, monitor: Monitor, days: Collection[date], setting: str | None = None) -> pl.DataFrame:
        """Of those days that the sources still hold. Nothing is stored."""
        if not isinstance(kind := kind_of(monitor), Classifier):
            raise InputError(f"Monitor {monitor.name!r} watches a detector, which is searched by its segments alone.")
        monitor, store = monitor.model_copy(update={"suite": None}), self.store
        horizon = Horizon.at(monitor.timezone, monitor.lag_days, max(question.as_of for question in self._questions))
        with workspace_of(self.config, monitor, self.config.work_memory) as workspace:
            workspace.options = {"inputs": setting} if setting else {}
            feed = kind.survey(workspace, monitor, horizon, learned_classes(store, monitor.name))
            self._spellings |= feed.binding.spellings
            batches = feed.resolved(days, read_label_weights(store, monitor.name, days))
            drawn = [SCHEMA.to_frame(), *(draw(found, layout, batch.parts) for found, layout, batch in batches)]
            rows = pl.concat(feed.with_inputs(pl.concat(drawn, how="diagonal")))
            feed.confirm_unchanged()
        return rows
