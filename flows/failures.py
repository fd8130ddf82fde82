"""What a run says when it, or one of its monitors, fails."""

import logging

import duckdb

from recallwatch.config import Config
from recallwatch.errors import InputError, RecallwatchError
from recallwatch.tasks.request import MonitorRun, RunResult

log = logging.getLogger(__name__)

# A commit or checkpoint that cannot be written surfaces as one of the last two.
DISK_ERRORS = OSError | duckdb.IOException | duckdb.TransactionException | duckdb.FatalException


def note_failure(run: MonitorRun, error: Exception, config: Config, result: RunResult) -> None:
    run.status, run.error = "failed", describe(error, config)
    if isinstance(error, InputError):
        result.bad_input.add(run.monitor)
    if not isinstance(error, RecallwatchError | DISK_ERRORS):
        log.error("%s failed unexpectedly", run.monitor, exc_info=error)


def describe(error: Exception, config: Config) -> str:
    if isinstance(error, DISK_ERRORS):
        return (
            f"Cannot read or write a file: {error}. Nothing is lost. Check that the disk of {config.store} is "
            "writable and has room for a second copy, then run again to finish the work."
        )
    return str(error) if isinstance(error, RecallwatchError) else f"{type(error).__name__}: {error}"
