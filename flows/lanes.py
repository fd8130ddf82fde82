"""Letting a few monitors work at a time, so that memory holds them all and none that hangs keeps the others waiting."""

import time
from bisect import insort
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from threading import Event, Lock, Thread

from recallwatch.errors import RecallwatchError
from recallwatch.memory import resident
from recallwatch.threads import cores_are_taken

LOOK_SECONDS = 0.5  # between looks at whether anything works
_IDLE_SHARE_OF_A_CORE = 0.05
# Long enough for any query of a remote source, and short enough that tomorrow's run finds the store free.
GIVE_UP_HOURS = 6.0
_STOP_SECONDS = 10.0


class _Stopped(BaseException):
    """Ends a monitor's thread at its next step. It is no Exception, so that nothing tries again."""


@dataclass(order=True)
class Turn:
    """A monitor's claim on the lanes. Narrow claims go first, and equal ones in the order given."""

    width: int
    number: int
    name: str = field(compare=False)
    outcome: Future[None] = field(default_factory=Future, compare=False)
    admitted: Event = field(default_factory=Event, compare=False)
    last_step_at: float | None = field(default=None, compare=False)  # None until it has started


class Lanes:
    """Each monitor has a thread, which works only while it holds a lane. A lane stands for a share of the memory.

    When the process does nothing, the lanes' holders are waiting for their sources. They then lose their lanes, and
    queue again at their next step.
    """

    def __init__(self, count: int, room: int, work: Callable[[Turn], None]) -> None:
        """Once the process has grown by `room` bytes, those that wait hold too much for another to be let in."""
        self.count, self._work = count, work
        self._most_resident = resident() + room
        self._lock, self._is_stopped = Lock(), False
        self._context = copy_context()  # which holds the Prefect run
        self._queued: list[Turn] = []
        self._holding: list[Turn] = []
        self._stalled: list[Turn] = []  # and are given up in the end
        self._aside: list[Turn] = []
        self._ended: SimpleQueue[Turn] = SimpleQueue()

    def step(self, turn: Turn, *, alone: bool = False) -> None:
        """For the monitor's own thread, before each step. Returns once it holds a lane, or all of them if `alone`."""
        with self._lock:
            turn.last_step_at = time.monotonic()
            if self._is_stopped or turn.outcome.done():
                raise _Stopped
            if alone or turn in self._stalled or turn in self._aside:
                self._leave(turn)
                turn.width = self.count if alone else turn.width
                insort(self._queued, turn)
                self._admit()
        turn.admitted.wait()
        if self._is_stopped:
            raise _Stopped

    def stand_aside(self, turn: Turn) -> None:
        """Frees its lane until its next step."""
        with self._lock:
            self._leave(turn)
            self._aside.append(turn)
            self._admit()

    @contextmanager
    def running(self, names: Sequence[str]) -> Iterator[Iterator[Turn | None]]:
        """Gives each monitor's turn as it ends, and None every so often while none does."""
        turns = [Turn(1, number, name) for number, name in enumerate(names)]
        if len(turns) == 1:  # in the caller's thread, where Ctrl-C ends a query at once
            turns[0].admitted.set()
            self._carry_out(turns[0])
            yield iter(turns)
            return
        try:
            with self._lock:
                self._queued += turns
                self._admit()
            yield self._as_they_end(len(turns))
        finally:
            self._stop()

    def _as_they_end(self, n_left: int) -> Iterator[Turn | None]:
        while n_left:
            looked_at, used = time.monotonic(), time.process_time()
            try:
                turn = self._ended.get(timeout=LOOK_SECONDS)
            except Empty:
                if time.process_time() - used < _IDLE_SHARE_OF_A_CORE * LOOK_SECONDS:
                    self._pass_over_the_silent(since=looked_at)
                yield None
            else:
                n_left -= 1
                yield turn

    def _pass_over_the_silent(self, since: float) -> None:
        with self._lock:
            for turn in [*self._holding, *self._stalled]:
                silence = since - (turn.last_step_at or since)
                if silence > GIVE_UP_HOURS * 3600:
                    message = f"Its sources have not answered for {GIVE_UP_HOURS:g} hours. Check them, and run again."
                    self._end(turn, RecallwatchError(message))
                elif silence > 0 and resident() < self._most_resident:
                    self._leave(turn)
                    self._stalled.append(turn)
            self._admit()

    def _admit(self) -> None:
        while self._queued and sum(turn.width for turn in [*self._holding, self._queued[0]]) <= self.count:
            turn = self._queued.pop(0)
            is_new, turn.last_step_at = turn.last_step_at is None, time.monotonic()
            self._holding.append(turn)
            turn.admitted.set()
            if is_new:  # a daemon, since one that hangs must not keep the process from ending
                Thread(target=self._context.copy().run, args=(self._carry_out, turn), daemon=True).start()

    def _carry_out(self, turn: Turn) -> None:
        error = None
        crowding = cores_are_taken.set(lambda: len(self._holding) > 1)
        try:
            self._work(turn)
        except BaseException as raised:
            error = raised
        cores_are_taken.reset(crowding)
        with self._lock:
            self._end(turn, error)
            self._admit()

    def _end(self, turn: Turn, error: BaseException | None) -> None:
        self._leave(turn)
        if not turn.outcome.done():
            turn.outcome.set_exception(error) if error else turn.outcome.set_result(None)
            self._ended.put(turn)

    def _leave(self, turn: Turn) -> None:
        turn.admitted.clear()
        for place in (self._holding, self._stalled, self._aside):
            if turn in place:
                place.remove(turn)

    def _stop(self) -> None:
        """Waits for those at work to reach their next step, so that the store is not closed under them."""
        with self._lock:
            self._is_stopped, working = True, list(self._holding)
            for turn in self._queued:
                turn.admitted.set()
            self._queued.clear()
        wait([turn.outcome for turn in working], _STOP_SECONDS)
