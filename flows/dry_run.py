"""A run on a throwaway copy of the store, to see what a real one would send."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from recallwatch.channels.notification import Notification
from recallwatch.config import Config
from recallwatch.errors import RecallwatchError
from recallwatch.flows.monitoring import update
from recallwatch.store import requests
from recallwatch.store.outbox_files import OutboxFiles
from recallwatch.tasks.deliver_owed import owed, read_stored
from recallwatch.tasks.request import Request, RunResult


@dataclass(frozen=True)
class Rehearsal:
    store: Path  # the copy, which lasts as long as the block
    result: RunResult
    would_send: list[Notification]


@contextmanager
def rehearse(config: Config, request: Request) -> Iterator[Rehearsal]:
    with TemporaryDirectory(prefix="recallwatch-") as folder:
        copy = _copy(config.store, Path(folder) / config.store.name)
        try:
            result = update(config.with_store(copy), request.model_copy(update={"dry_run": True}))
        except RecallwatchError as error:
            raise type(error)(str(error).replace(str(copy), str(config.store))) from None
        judged, now = set(config.monitors) - set(result.failures), datetime.now(UTC)
        stored = read_stored(copy, config, now, must_open=bool(judged))
        told = owed(config, stored, OutboxFiles(config), judged, result.failures, now).told
        yield Rehearsal(copy, result, [due for due in told if due.pending and config.notifies])


def _copy(store: Path, copy: Path) -> Path:
    """With the silences and accepts that wait beside the store."""
    try:
        if store.exists():
            shutil.copyfile(store, copy)
    except OSError as error:
        raise RecallwatchError(
            f"Cannot copy {store} for a dry run: {error.strerror}. Set TMPDIR to a folder with room for two copies."
        ) from None
    for request in requests.waiting(store):
        requests.submit(copy, request)
    return copy
