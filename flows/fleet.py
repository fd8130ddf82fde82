"""Updating a configuration's monitors side by side, in one draft of the store."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import duckdb

from recallwatch.config import Config
from recallwatch.errors import NeedsMoreMemory
from recallwatch.flows.failures import note_failure
from recallwatch.flows.lanes import Lanes, Turn
from recallwatch.flows.progress import Show, Steps, progress_bar
from recallwatch.store.connection import Store
from recallwatch.store.runs import last_durations
from recallwatch.tasks.record import record_run
from recallwatch.tasks.request import MonitorRun, Request, RunResult
from recallwatch.tasks.step import step

# One more than there are cores, since each monitor waits now and then for the disk or for Python's lock. More gain
# nothing: a monitor holds that lock for a quarter of its time.
MOST_LANES = min((os.cpu_count() or 1) + 1, 4)


@dataclass(frozen=True)
class Assignment:
    """What one monitor's update is given, in this process or another."""

    config: Config
    request: Request
    run: MonitorRun
    scratch: Path


UpdateMonitor = Callable[[Store, Assignment, Steps], None]


@dataclass
class Fleet:
    store: Store
    config: Config
    request: Request
    scratch: Path
    update_monitor: UpdateMonitor

    def update(self, result: RunResult, meanwhile: Callable[[MonitorRun | None], None]) -> None:
        """`meanwhile` is called while some are still at work: with each run that has ended, and at times with None."""
        names, took = list(self.config.monitors), last_durations(self.store, self.request.command)
        runs = {name: MonitorRun(name, result.run_id, self.request.command) for name in names}
        result.monitors += runs.values()
        with progress_bar(names) as show:
            count = min(len(names), MOST_LANES, self.config.most_shares)
            room = self.config.memory - self.config.shared_among(count).work_memory
            self._lanes = Lanes(count, room, lambda turn: self._take(turn, runs[turn.name], show))
            with self._lanes.running(sorted(names, key=lambda name: took.get(name, 0))) as endings:  # the slow go last
                for turn in endings:
                    if turn:
                        names.remove(turn.name)
                        self._record(turn, runs[turn.name], result)
                    if names:
                        meanwhile(runs[turn.name] if turn else None)

    def _take(self, turn: Turn, run: MonitorRun, show: Show) -> None:
        run.started_at = datetime.now(UTC)
        try:
            _monitor(run.monitor, partial(self._update, turn, run, show))
        finally:
            run.finished_at = datetime.now(UTC)

    def _update(self, turn: Turn, run: MonitorRun, show: Show) -> None:
        """In a share of the memory or, if that proves too little, alone in all of it."""
        steps = Steps(run.monitor, show, partial(self._lanes.step, turn), partial(self._lanes.stand_aside, turn))
        with self.store.for_another_thread() as store:
            if self._lanes.count > 1:
                try:
                    share = self.config.shared_among(self._lanes.count)
                    return self.update_monitor(store, Assignment(share, self.request, run, self.scratch), steps)
                except (NeedsMoreMemory, duckdb.OutOfMemoryException):
                    pass  # and let go of what the error holds, before waiting
                self._lanes.step(turn, alone=True)
            return self.update_monitor(store, Assignment(self.config, self.request, run, self.scratch), steps)

    def _record(self, turn: Turn, run: MonitorRun, result: RunResult) -> None:
        try:
            turn.outcome.result()
        except Exception as error:  # one failing monitor must not stop the others
            note_failure(run, error, self.config, result)
        record_run(self.store, run)


@step(name="monitor", run_name="{name}")
def _monitor(name: str, update: Callable[[], None]) -> None:
    update()
