"""The sequence of steps behind the daily run, a catch-up and a backfill, with or without Prefect."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from recallwatch.config import Config, Monitor
from recallwatch.errors import DayRefused, InputError, RecallwatchError
from recallwatch.files.copies import drop_copies_of_others
from recallwatch.flows.failures import DISK_ERRORS, describe
from recallwatch.flows.fleet import Assignment, Fleet, UpdateMonitor
from recallwatch.flows.news import News
from recallwatch.flows.progress import Steps
from recallwatch.flows.reading import FoldJobs, Reading
from recallwatch.flows.telling import report_crash, tell_the_world, watched_for_kills
from recallwatch.history.cadence import with_windows_for_cadence
from recallwatch.history.changes import Scope
from recallwatch.history.days import DayHistory
from recallwatch.memory import release_if_near
from recallwatch.quality.checks import Unmatched
from recallwatch.quality.library import loading_in_background
from recallwatch.sources.clock import Horizon
from recallwatch.sources.feed import Feed
from recallwatch.sources.survey import Survey
from recallwatch.sources.watch import from_one_state
from recallwatch.sources.workspace import workspace_of
from recallwatch.store.connection import Store
from recallwatch.store.files import Writer, write_store
from recallwatch.store.history import last_day_taken, learned_classes
from recallwatch.store.monitors import Underway
from recallwatch.store.roster import follow_configuration
from recallwatch.tasks.fold import fold_here
from recallwatch.tasks.horizon import horizon_of
from recallwatch.tasks.judge import finish_judging, judge
from recallwatch.tasks.measure import measure
from recallwatch.tasks.plan import plan
from recallwatch.tasks.request import MonitorRun, Request, RunResult
from recallwatch.tasks.survey import survey
from recallwatch.tasks.unfinished import begin_backfill, set_unfinished, unfinished_backfill
from recallwatch.tasks.validate import unmatched_ids, validate
from recallwatch.tasks.weigh import weigh


class _NothingToPublish(Exception):
    """Every monitor was given bad input, so the store stays as it was."""


def update_monitor(store: Store, assignment: Assignment, steps: Steps, fold_jobs: FoldJobs = fold_here) -> None:
    config, run = assignment.config, assignment.run
    monitor = config.monitors[run.monitor]
    _MonitorUpdate(store, config, monitor, assignment.scratch, fold_jobs, steps, run).carry_out(assignment.request)


def update(config: Config, request: Request, each: UpdateMonitor = update_monitor) -> RunResult:
    """Bring every monitor's tables up to date and judge them. A run then notifies; a backfill does not."""
    result = RunResult()
    try:
        with (
            write_store(config.store) as writer,
            watched_for_kills(config) if request.command == "run" else nullcontext(),
        ):
            with suppress(_NothingToPublish):
                _update_monitors(writer, config, request, each, result)
            if request.command == "run":
                tell_the_world(writer, config, result)
    except Exception as error:
        if request.command == "run" and not (request.as_of and isinstance(error, DayRefused)):
            with suppress(OSError):
                report_crash(config, describe(error, config))
        if isinstance(error, DISK_ERRORS):
            raise RecallwatchError(describe(error, config)) from None
        raise
    return result


def _update_monitors(writer: Writer, config: Config, request: Request, each: UpdateMonitor, result: RunResult) -> None:
    with writer.draft() as store, writer.scratch() as scratch:
        store.limit_memory(config.store_memory)
        # A day that is refused is refused before any work.
        horizons = {name: horizon_of(store, monitor, request) for name, monitor in config.monitors.items()}
        follow_configuration(store, config, datetime.now(UTC))
        drop_copies_of_others(config.store, config.with_every_monitor().monitors)
        if request.command == "backfill":
            begin_backfill(store, list(config.monitors), request)
        has_new_days = any(last_day_taken(store, name) != horizon.through for name, horizon in horizons.items())
        news = News(writer, store, config, request)
        with loading_in_background(is_needed=has_new_days or request.command == "backfill"):
            fleet = Fleet(store, config, request, scratch, each)
            fleet.update(result, meanwhile=news.tell_early_if_due)
        if result.exit_status == InputError.exit_status:
            raise _NothingToPublish
        finish_judging(store, config)
        news.queue(result.failures)


@dataclass
class _MonitorUpdate:
    store: Store
    config: Config
    monitor: Monitor
    scratch: Path
    fold_jobs: FoldJobs
    steps: Steps
    run: MonitorRun
    surveys: dict[str, Survey] = field(default_factory=dict)

    def carry_out(self, request: Request) -> None:
        """An interrupted backfill is finished first."""
        backfill, planned = unfinished_backfill(self.store, self.monitor.name)
        if backfill:
            self._bring_up_to_date(backfill, everything=not planned)
        if request != backfill:
            self._bring_up_to_date(request, everything=False)
        self.steps.begin("done")

    def _bring_up_to_date(self, request: Request, *, everything: bool) -> None:
        store, config, steps = self.store, self.config, self.steps
        horizon = horizon_of(store, self.monitor, request)
        history = self._from_sources_to_days(request, horizon, everything=everything)
        if weigh(store, self.monitor, history):  # labels are no fair sample, and some days' weights have changed
            history = self._from_sources_to_days(request, horizon, everything=False)
        monitor = with_windows_for_cadence(self.monitor, history.days["n_predictions"].to_numpy())
        steps.begin("measuring")
        if measure(store, config, monitor, history):  # it found days whose ranks need finer cuts
            history = self._from_sources_to_days(request, horizon, everything=False)
            measure(store, config, monitor, history)
        steps.begin("judging")
        release_if_near(config.memory)
        self.run.as_of = min(horizon.as_of, horizon.through)
        judge(store, config, monitor, history, self.run.as_of, request.command == "backfill")

    def _from_sources_to_days(self, request: Request, horizon: Horizon, *, everything: bool) -> DayHistory:
        feed, unmatched = from_one_state(partial(self._read_sources, request, horizon, everything=everything))
        self.monitor = feed.monitor  # which knows the classes, if the scores' own column names them
        self.steps.begin("validating")
        return validate(self.store, feed, unmatched)

    def _read_sources(
        self, request: Request, horizon: Horizon, *, everything: bool, copying: bool
    ) -> tuple[Feed, Unmatched | None]:
        """All that needs the sources, since a loader cannot write to their database meanwhile."""
        store, config, monitor, steps = self.store, self.config, self.monitor, self.steps
        with workspace_of(config, monitor, config.work_memory, scratch_in=self.scratch, copying=copying) as sources:
            steps.begin("looking for changes")
            sources.surveys = self.surveys
            feed = survey(sources, monitor, horizon, learned_classes(store, monitor.name))
            self.run.note_rows_left_out(feed.survey)
            steps.begin("reading")
            store.set_state(monitor.name, Underway())
            reasons = plan(store, feed, Scope(request.first, request.last, everything, request.accept_loss))
            if everything:
                set_unfinished(store, monitor.name, request, planned=True)
            Reading(store, config, self.fold_jobs, steps).read(feed, reasons, self.run)
            unmatched = unmatched_ids(store, feed)
            sources.copies.keep()
            return feed, unmatched
