"""Opening a source database that its writer may be holding."""

import logging
import re
import time
from pathlib import Path

import duckdb

from recallwatch.errors import RecallwatchError
from recallwatch.sql import identifier, literal

log = logging.getLogger(__name__)

WAIT_SECONDS = 120.0
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 5.0
_HOLDER = re.compile(r"Conflicting lock is held(?: in (.*?\(PID \d+\)))?")


def attach_when_free(connection: duckdb.DuckDBPyConnection, path: Path, alias: str) -> None:
    """Attach read-only. DuckDB's errors other than a lock are left to the caller."""
    deadline, pause = time.monotonic() + WAIT_SECONDS, _FIRST_PAUSE_SECONDS
    while True:
        try:
            connection.execute(f"ATTACH {literal(path)} AS {identifier(alias)} (TYPE duckdb, READ_ONLY)")
            return
        except duckdb.ResourceInUseException:  # waiting would not help: the holder is waiting for us
            raise RecallwatchError(
                f"{path} is open for writing in this Python process. Close that connection, or open it read-only."
            ) from None
        except duckdb.IOException as error:  # a lock has no type of its own, and only the text names its holder
            if not (locked := _HOLDER.search(str(error))):
                raise
        holder = locked[1] or "a process in another container or on another machine"
        left = deadline - time.monotonic()
        if left <= 0:
            raise RecallwatchError(
                f"{path} is still open for writing in {holder} after {WAIT_SECONDS:g} seconds. DuckDB admits no reader "
                "beside a writer: close that program's connection, or schedule the run after it has finished."
            )
        if pause == _FIRST_PAUSE_SECONDS:
            log.warning("%s is open for writing in %s; waiting up to %g seconds", path, holder, WAIT_SECONDS)
        time.sleep(min(pause, left))
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
