"""Keeping the scheduler and its Prefect server alive, and paging when that cannot be done."""

import logging
import subprocess
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass

from recallwatch.errors import RecallwatchError

log = logging.getLogger(__name__)

CHECK_EVERY_SECONDS = 5.0
SILENT_SERVER_SECONDS = 30.0  # a busy machine may miss an answer or two
STABLE_AFTER_SECONDS = 600.0  # what stops again sooner than this after a restart is not cured by restarting


@dataclass(frozen=True)
class Serving:
    scheduler: subprocess.Popen[bytes]
    server_answers: Callable[[], bool]


def supervise(start: Callable[[bool], AbstractContextManager[Serving]], page: Callable[[str], None]) -> None:
    """Ends only by raising. `start` is told whether this is a restart."""
    with start(False) as serving:
        fault = _first_fault(serving)
    try:
        while True:
            log.warning("%s Restarting.", fault)
            with start(True) as serving:
                restarted_at = time.monotonic()
                fault = _first_fault(serving)
            if time.monotonic() - restarted_at < STABLE_AFTER_SECONDS:
                raise RecallwatchError(f"{fault} A restart did not help.")
    except (RecallwatchError, OSError) as error:
        message = f"`recallwatch serve` has stopped, and no run will start. {error} Read its log, and start it again."
        page(message)
        raise RecallwatchError(message) from None


def _first_fault(serving: Serving) -> str:
    answered_at = time.monotonic()
    while True:
        with suppress(subprocess.TimeoutExpired):
            serving.scheduler.wait(CHECK_EVERY_SECONDS)
            return "The scheduler has stopped."
        if serving.server_answers():
            answered_at = time.monotonic()
        elif time.monotonic() - answered_at >= SILENT_SERVER_SECONDS:
            return "The Prefect server does not answer."
