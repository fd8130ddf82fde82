"""What each destination has been told, kept outside the store as well as in it.

The store cannot be the only witness: it may be restored from a backup, and a failed run pages while it is absent,
locked or corrupt. One copy is in the work folder. A spare is in the user's state folder, for when the work folder is
read-only or has been deleted. Neither holds a secret.
"""

import fcntl
import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from hashlib import sha256
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from recallwatch.channels.conversations import conversations_of
from recallwatch.channels.notification import Notification
from recallwatch.config import Config
from recallwatch.incidents.events import run_failed, runs_recovered, stamp_of
from recallwatch.store.files import replace_durably, work_folder

log = logging.getLogger(__name__)

_NAME = "told.json"
# Restoring a backup that is older than this may repeat a recovery, and loses nothing.
_CLOSED_INCIDENTS_KEPT = timedelta(days=90)
# A full disk still takes an empty file, so the name of one can say that a failed run has paged.
_MARKER = re.compile(
    r"failure-(?P<monitor>\w+)-(?P<channel>\w+)-(?P<stamp>\d+)-(?P<kind>opened|resolved)(?P<sent>\.sent)?"
)


class OutboxFiles:
    def __init__(self, config: Config) -> None:
        store = config.store.resolve()
        self._config = config.with_every_monitor()
        self._work = work_folder(store)
        self._spare = _state_folder() / _short(str(store))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """A lock of its own, since a run that never became the store's writer has that to report."""
        with ExitStack() as held:
            for folder in (self._work, self._spare):
                with suppress(OSError):
                    folder.mkdir(parents=True, exist_ok=True)
                    descriptor = os.open(folder, os.O_RDONLY)
                    held.callback(os.close, descriptor)
                    fcntl.flock(descriptor, fcntl.LOCK_EX)
                    break
            yield

    def are_lost(self) -> bool:
        """Any run with a channel leaves them, so they are missing where a backup is restored on a new machine."""
        return not any(os.path.lexists(folder / _NAME) for folder in (self._work, self._spare))

    def can_remember(self) -> bool:
        return _is_writable(self._work) or _is_writable(self._spare)

    def read(self, stored: Sequence[Notification]) -> tuple[list[Notification], set[str]]:
        """All that the store and the files know, and the ids of what to send again if it still holds.

        The spare outlives a project that is deleted and made anew, so it is asked only about unfinished business, and
        cannot vouch for a page by itself.
        """
        near = [*stored, *self._read(self._work)]
        known = conversations_of(near)
        spare = [
            told
            for key, conversation in conversations_of(self._read(self._spare)).items()
            if key in known or not conversation.is_settled
            for told in conversation.notifications
        ]
        doubted = {told.notification_id for told in spare} - {told.notification_id for told in near}
        return _furthest([*spare, *near]), doubted if _is_writable(self._work) else set()

    def write(self, told: Sequence[Notification], now: datetime) -> None:
        """Never fails: with nowhere to remember it, a page is still worth sending."""
        kept = [
            notification
            for conversation in conversations_of(told).values()
            if not conversation.is_settled or now - conversation.notifications[-1].queued_at < _CLOSED_INCIDENTS_KEPT
            for notification in conversation.notifications
        ]
        content = _codec().dump_json(kept)
        for folder in (self._work, self._spare) if told or self._config.channels else ():
            try:
                _replace(folder / _NAME, content)
                for marker in folder.glob("failure-*"):
                    marker.unlink()
            except OSError:
                with suppress(OSError):
                    _mark_failures(folder, kept)

    def _read(self, folder: Path) -> Iterator[Notification]:
        try:
            with suppress(OSError):
                yield from _codec().validate_json((folder / _NAME).read_bytes())
        except ValidationError:
            log.warning("%s is damaged, and is passed over. A page may be repeated.", folder / _NAME)
        with suppress(OSError):
            yield from self._marked_failures(folder)

    def _marked_failures(self, folder: Path) -> Iterator[Notification]:
        monitors = {_short(name): name for name in self._config.monitors}
        channels = {_short(name): name for name in self._config.channels}
        for path in sorted(folder.glob("failure-*")):
            marker = _MARKER.fullmatch(path.name)
            if marker and marker["monitor"] in monitors and marker["channel"] in channels:
                stamp, channel = int(marker["stamp"]), channels[marker["channel"]]
                event = run_failed(monitors[marker["monitor"]], stamp, path.read_text("utf-8", errors="replace"))
                if marker["kind"] == "resolved":
                    event = runs_recovered(event.incident)
                told = Notification(event, channel, datetime.fromtimestamp(stamp / 1e6, UTC), path.stem)
                if marker["sent"]:
                    told.status, told.attempts = "delivered", 1
                    told.last_attempt_at = datetime.fromtimestamp(path.stat().st_ctime, UTC)
                yield told


def _furthest(copies: Iterable[Notification]) -> list[Notification]:
    """Of each notification, the copy that has come furthest, or among equals the last."""
    by_progress = sorted(copies, key=lambda told: (not told.pending, told.delivered, told.attempts))
    latest = {told.notification_id: told for told in by_progress}
    return sorted(latest.values(), key=lambda told: (told.position, told.closes))


def _mark_failures(folder: Path, told: Sequence[Notification]) -> None:
    for key, conversation in conversations_of(told).items():
        if key.incident.is_failed_run and conversation.is_open:
            name = f"failure-{_short(key.incident.monitor)}-{_short(key.channel)}-{stamp_of(key.incident)}-opened"
            (folder / (f"{name}.sent" if conversation.standing else name)).touch()


def _replace(path: Path, content: bytes) -> None:
    if path.is_file() and path.read_bytes() == content:
        return
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_suffix(".part")
    draft.write_bytes(content)
    replace_durably(draft, path)


def _is_writable(folder: Path) -> bool:
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def _state_folder() -> Path:
    home = os.path.expanduser("~")  # noqa: PTH111 (pathlib raises for a user with no home, as in a container)
    return Path(os.environ.get("XDG_STATE_HOME") or Path(home, ".local", "state")).absolute() / "recallwatch"


def _short(name: str) -> str:
    return sha256(name.encode()).hexdigest()[:12]


@cache
def _codec() -> TypeAdapter[list[Notification]]:
    return TypeAdapter(list[Notification])
