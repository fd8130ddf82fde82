"""When each monitor last ran and last ran well, including the failed runs that could not write to the store."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zlib import crc32

from recallwatch.sql import statement
from recallwatch.store.connection import Store
from recallwatch.store.files import work_folder

_NEVER = datetime.min.replace(tzinfo=UTC)
# One kill, or several at one sitting, is a reboot or a Ctrl-C. The same on two days is a run that cannot finish.
_KILLS_PAGE_AFTER = timedelta(hours=12)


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


def last_durations(store: Store, command: str) -> dict[str, float]:
    return dict(store.rows(statement("last_durations"), command))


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


def note_start(path: Path, monitors: Iterable[str], now: datetime) -> datetime | None:
    """Returns the start of the first run that never ended, if that has gone on for too long."""
    starts: list[int] = []
    with suppress(OSError):
        starts = [int(marker.suffix[1:]) for marker in work_folder(path).glob(f"{_marker(monitors)}.*")]
        marker = work_folder(path) / f"{_marker(monitors)}.{now.timestamp():.0f}"
        marker.touch()  # empty, since a full disk takes that
    is_lasting = bool(starts) and max(starts) - min(starts) >= _KILLS_PAGE_AFTER.total_seconds()
    return _moment(min(starts)) if is_lasting else None


def note_end(path: Path, monitors: Iterable[str]) -> None:
    with suppress(OSError):
        for marker in work_folder(path).glob(f"{_marker(monitors)}.*"):
            marker.unlink()


def _marker(monitors: Iterable[str]) -> str:
    """Each choice of monitors has its own, or a small one's good runs would hide a large one's kills."""
    return f"started-{crc32(repr(sorted(monitors)).encode()):08x}"


def _file(path: Path) -> Path:
    return work_folder(path) / "failed-runs.json"


def _unrecorded_failures(path: Path) -> dict[str, tuple[float, str]]:
    try:
        return {name: (at, error) for name, (at, error) in json.loads(_file(path).read_bytes()).items()}
    except (OSError, ValueError):
        return {}


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
