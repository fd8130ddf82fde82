"""Processes beside the command's own that backfill some of a fleet's monitors.

Replaying a small monitor's alerting is mostly Python, which threads can only run in turns. A daily run gains nothing by
them, since copying a history to and fro costs more than the day's work.
"""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from threading import Thread

from recallwatch.config import Config
from recallwatch.flows.elsewhere import Done, Work, update_elsewhere
from recallwatch.flows.fleet import MOST_LANES, Assignment
from recallwatch.flows.monitoring import update, update_monitor
from recallwatch.flows.progress import Steps
from recallwatch.store.connection import Store
from recallwatch.tasks.request import Request, RunResult

MONITORS_A_PROCESS = 6  # with fewer, it costs more to start than it saves
_EXIT_SECONDS = 3


def update_with_side_processes(config: Config, request: Request, prepare: Callable[[], None]) -> RunResult:
    """As `update`. Each process calls `prepare`, and imports the caller's main module, which must allow that."""
    if not (count := _how_many(config, request)):
        return update(config, request)
    with closing(_SideProcesses(count, prepare)) as processes:
        return update(config.setting_aside(count), request, processes.update_monitor)


def _how_many(config: Config, request: Request) -> int:
    """Each needs a core, a lane and two shares of memory: one for its monitor, and one for its libraries."""
    if request.command != "backfill":
        return 0
    room = (config.most_shares - 1) // 2
    return min((os.cpu_count() or 1) - 1, MOST_LANES - 1, room, len(config.monitors) // MONITORS_A_PROCESS)


class _Ended(Exception):
    """A side process has, as when the system runs out of memory."""


class _SideProcess:
    def __init__(self, prepare: Callable[[], None]) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would lack the libraries' threads
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, prepare))
        with theirs:
            self._process.start()

    def carry_out(self, work: Work) -> Done:
        try:
            self._pipe.send(work)
            done: Done = self._pipe.recv()
        except (EOFError, OSError):
            raise _Ended from None
        return done

    def close(self) -> None:
        self._process.terminate()
        self._process.join(_EXIT_SECONDS)
        self._process.kill()
        self._process.join()


class _SideProcesses:
    def __init__(self, count: int, prepare: Callable[[], None]) -> None:
        self._all = [_SideProcess(prepare) for _ in range(count)]
        self._idle = list(self._all)

    def update_monitor(self, store: Store, assignment: Assignment, steps: Steps) -> None:
        """In a side process if one is idle and lives to finish it, and otherwise in this one."""
        if not assignment.config.is_shared:  # the large monitors have begun, and need that memory too
            self.close()
        if process := self._take():
            with suppress(_Ended):
                steps.begin("on a worker")
                update_elsewhere(store, assignment, lambda work: self._lend(process, work))
                return steps.begin("done")
        return update_monitor(store, assignment, steps)

    def _take(self) -> _SideProcess | None:
        with suppress(IndexError):
            return self._idle.pop()
        return None

    def _lend(self, process: _SideProcess, work: Work) -> Done:
        done = process.carry_out(work)
        self._idle.append(process)
        return done

    def close(self) -> None:
        self._idle.clear()
        for process in self._all:
            process.close()


def _serve(pipe: Connection, prepare: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # with no traceback, and leaving no semaphore behind
        signal.signal(number, lambda *_: sys.exit())
    Thread(target=_end_with_parent, daemon=True).start()
    prepare()
    with suppress(EOFError):
        while True:
            pipe.send(pipe.recv()())


def _end_with_parent() -> None:
    """Even one that is killed, or this process would go on holding the sources."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
