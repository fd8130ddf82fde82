"""When each monitor last ran and last ran well, including the failed runs that could not write to the store."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from recallwatch.sql import statement
from recallwatch.store.connection import Store
from recallwatch.store.files import Writer

_NEVER = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Runs:
    last_at: datetime | None = None
    # A backfill sends nothing, so it is no good run: it must hide neither a stopped schedule nor a failure.
    last_good_at: datetime | None = None
    error: str | None = None
    # Rows that the last successful run or backfill had to leave out.
    n_undated: int = 0
    n_stray: int = 0
    n_unknown_images: int = 0


def runs_of(store: Store, path: Path, monitor: str) -> Runs:
    """`path` is where the store is published."""
    last_at, last_good_at, error, *left_out = store.rows(statement("runs"), monitor)[0]
    runs = Runs(_moment(last_at), _moment(last_good_at), error, *left_out)
    failed_at, error = _unrecorded_failures(path).get(monitor, (None, None))
    if failed_at and (moment := datetime.fromtimestamp(failed_at, UTC)) > (runs.last_good_at or _NEVER):
        return replace(runs, last_at=max(moment, runs.last_at or _NEVER), error=error)
    return runs


def note_outcome(path: Path, errors: Mapping[str, str | None], now: datetime) -> None:
    """Beside the store, since a run on bad input leaves that untouched. The error of a good run is None."""
    before = _unrecorded_failures(path)
    failures = {name: failure for name, failure in before.items() if name not in errors}
    failures |= {name: (now.timestamp(), error) for name, error in errors.items() if error}
    if failures != before:
        with suppress(OSError):  # then the monitor shows as stale, a little later
            draft = _file(path).with_suffix(".part")
            draft.write_text(json.dumps(failures), encoding="utf-8")
            draft.replace(_file(path))


def _file(path: Path) -> Path:
    return Writer(path.resolve()).folder / "failed-runs.json"


def _unrecorded_failures(path: Path) -> dict[str, tuple[float, str]]:
    try:
        return {name: (at, error) for name, (at, error) in json.loads(_file(path).read_bytes()).items()}
    except (OSError, ValueError):
        return {}


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
