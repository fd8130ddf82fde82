"""The sequence of steps behind the daily run, a catch-up and a backfill, with or without Prefect."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import duckdb

from recallwatch.config import Config, Monitor
from recallwatch.errors import InputError, RecallwatchError
from recallwatch.flows.progress import Bar, progress_bar
from recallwatch.history.cadence import with_windows_for_cadence
from recallwatch.history.days import DayHistory
from recallwatch.memory import release_if_near
from recallwatch.quality.library import loading_in_background
from recallwatch.sources.clock import Horizon
from recallwatch.sources.feed import Feed, Folded, Job
from recallwatch.sources.workspace import open_workspace
from recallwatch.store.connection import Store
from recallwatch.store.files import Writer, write_store
from recallwatch.store.pending import Reason
from recallwatch.store.state import Progress
from recallwatch.tallies.ranks import Detail
from recallwatch.tasks.deliver import deliver, report_crash
from recallwatch.tasks.fold import fold_here
from recallwatch.tasks.judge import finish_judging, judge
from recallwatch.tasks.measure import measure
from recallwatch.tasks.plan import horizon_of, plan
from recallwatch.tasks.record import record_run
from recallwatch.tasks.report import write_report
from recallwatch.tasks.request import MonitorRun, Request, RunResult
from recallwatch.tasks.save import save, worth_saving
from recallwatch.tasks.survey import stage, survey
from recallwatch.tasks.unfinished import begin_backfill, set_unfinished, unfinished_backfill
from recallwatch.tasks.validate import validate

log = logging.getLogger(__name__)

Folder = Callable[[Feed, Sequence[Job]], Iterator[Folded]]

_STORE_SHARE_OF_MEMORY, _LEAST_STORE_BYTES = 0.075, 150 * 10**6
# A commit or checkpoint that cannot be written surfaces as one of the last two.
_DISK_ERRORS = OSError | duckdb.IOException | duckdb.TransactionException | duckdb.FatalException


class _NothingToPublish(Exception):
    """Every monitor was given bad input, so the store stays as it was."""


def update(config: Config, request: Request, folder: Folder = fold_here) -> RunResult:
    """Bring every monitor's tables up to date and judge them. A run then notifies; a backfill does not."""
    result = RunResult()
    try:
        with write_store(config.store) as writer:
            with suppress(_NothingToPublish):
                _update_monitors(writer, config, request, folder, result)
            if request.command == "run":
                if config.report and result.exit_status != InputError.exit_status:
                    _refresh_report(config, config.report, result)
                result.undelivered = deliver(writer, config, result.failures)
    except Exception as error:
        if request.command == "run" and not (request.as_of and isinstance(error, InputError)):
            with suppress(OSError):
                report_crash(config, _describe(error, config))
        if isinstance(error, _DISK_ERRORS):
            raise RecallwatchError(_describe(error, config)) from None
        raise
    return result


def _update_monitors(writer: Writer, config: Config, request: Request, folder: Folder, result: RunResult) -> None:
    with writer.draft() as store, writer.scratch() as scratch, progress_bar(len(config.monitors)) as bar:
        store.limit_memory(max(_STORE_SHARE_OF_MEMORY * config.memory, _LEAST_STORE_BYTES))
        for monitor in config.monitors.values():
            horizon_of(store, monitor, request)  # a day that is refused is refused before any work
        if request.command == "backfill":
            begin_backfill(store, list(config.monitors), request)
        for monitor in config.monitors.values():
            bar.next_monitor(monitor.name)
            run = MonitorRun(monitor.name, result.run_id, request.command)
            result.monitors.append(run)
            try:
                _MonitorUpdate(store, config, monitor, scratch, folder, bar, run).carry_out(request)
            except Exception as error:  # one failing monitor must not stop the others
                _note_failure(run, error, config, result)
            record_run(store, run)
            set_unfinished(store, monitor.name, None)
        if result.exit_status == InputError.exit_status:
            raise _NothingToPublish
        finish_judging(store, config)


@dataclass
class _MonitorUpdate:
    store: Store
    config: Config
    monitor: Monitor
    scratch: Path
    folder: Folder
    bar: Bar
    run: MonitorRun

    def carry_out(self, request: Request) -> None:
        backfill, planned = unfinished_backfill(self.store, self.monitor.name)
        if backfill:
            self._steps(backfill, everything=not planned)
        if request != backfill:
            self._steps(request, everything=False)

    def _steps(self, request: Request, *, everything: bool) -> None:
        store, config, monitor, bar = self.store, self.config, self.monitor, self.bar
        horizon = horizon_of(store, monitor, request)
        history = self._tally(request, horizon, everything=everything)
        monitor = with_windows_for_cadence(monitor, history.days["n_predictions"].to_numpy())
        if measure(store, config, monitor, history):
            history = self._tally(request, horizon, everything=False)
            measure(store, config, monitor, history)
        bar.show("judging", 0.95)
        release_if_near(config.memory)
        self.run.as_of = min(horizon.as_of, horizon.through)
        judge(store, config, monitor, history, self.run.as_of, request.command == "backfill")

    def _tally(self, request: Request, horizon: Horizon, *, everything: bool) -> DayHistory:
        store, monitor, bar, run = self.store, self.monitor, self.bar, self.run
        progress = store.state(monitor.name, Progress)
        learned = progress.learned if progress else None
        will_validate = everything or not progress or progress.through != horizon.through
        bar.show("looking for changes", 0)
        with (
            loading_in_background() if will_validate else nullcontext(),
            open_workspace(
                monitor.database, self.config.work_memory, monitor.timezone, scratch_in=self.scratch
            ) as workspace,
        ):
            feed = survey(workspace, monitor, horizon, learned or {})
            reasons = plan(store, feed, request, everything=everything)
            if everything:
                set_unfinished(store, monitor.name, request, planned=True)
            crowded = {day: why for day, why in reasons.items() if Reason.CROWDED in why}
            self._fold_and_save(feed, {day: why for day, why in reasons.items() if day not in crowded}, Detail.USUAL)
            self._fold_and_save(feed, crowded, Detail.FINE)
            bar.show("validating", 0.8)
            history = validate(store, feed)
        run.n_undated, run.n_stray = feed.survey.n_undated, feed.survey.n_stray
        run.n_unknown_images = feed.survey.n_unknown_images
        bar.show("measuring", 0.85)
        return history

    def _fold_and_save(self, feed: Feed, reasons: dict[date, list[str]], detail: Detail) -> None:
        run, jobs = self.run, stage(feed, reasons, detail) if reasons else []
        left, days, parts = dict(reasons), set[date](), []
        for number, folded in enumerate(self.folder(feed, jobs), 1):
            batch = jobs[number - 1].batch
            self.bar.show(f"reading {batch.days[-1]}", 0.1 + 0.7 * number / len(jobs))
            run.rows_read += batch.n_rows
            days.update(batch.days)
            parts.append(folded)
            if batch.part == batch.parts - 1 and worth_saving(parts, self.config.work_memory):
                run.days_restated += save(self.store, feed, {day: left.pop(day) for day in days}, parts, run.run_id)
                days, parts = set(), []
                release_if_near(self.config.memory)
        if left:  # the last batches, and days that have no rows any more
            run.days_restated += save(self.store, feed, left, parts, run.run_id)
        run.days_folded += sum(why != [Reason.CROWDED] for why in reasons.values())


def _refresh_report(config: Config, out: Path, result: RunResult) -> None:
    """Before pages go out, since they link to it. A report that fails must not hold them back."""
    try:
        write_report(config.with_every_monitor(), out)
    except Exception as error:
        result.report_error = f"The report was not refreshed: {error}"


def _note_failure(run: MonitorRun, error: Exception, config: Config, result: RunResult) -> None:
    run.status, run.error = "failed", _describe(error, config)
    if isinstance(error, InputError):
        result.bad_input.add(run.monitor)
    if not isinstance(error, RecallwatchError | _DISK_ERRORS):
        log.exception("%s failed unexpectedly", run.monitor)


def _describe(error: Exception, config: Config) -> str:
    if isinstance(error, _DISK_ERRORS):
        return (
            f"Cannot read or write a file: {error}. Nothing is lost. Check that the disk of {config.store} is "
            "writable and has room for a second copy, then run again to finish the work."
        )
    return str(error) if isinstance(error, RecallwatchError) else f"{type(error).__name__}: {error}"
