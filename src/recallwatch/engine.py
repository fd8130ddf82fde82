"""DuckDB, as every part of recallwatch starts it."""

from typing import Any

import duckdb

SMALL_WORK_BYTES = 400 * 10**6


def connect(memory: int = SMALL_WORK_BYTES) -> duckdb.DuckDBPyConnection:
    """A DuckDB instance of our own, to attach files to: nothing is shared with the caller's connections."""
    settings: dict[str, Any] = {"autoinstall_known_extensions": False, "TimeZone": "UTC", "memory_limit": f"{memory}B"}
    connection = duckdb.connect(config=settings)
    connection.execute("SET enable_progress_bar = false")
    return connection
