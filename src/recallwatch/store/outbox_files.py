"""The outbox for news of failed runs, which cannot rely on the store: it may be absent, locked or on a full disk.

Each notification is a file in the store's work folder. Its name holds all that matters, because a full disk still
takes an empty file. Once the monitor has recovered, its notifications move into the store.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Literal

from recallwatch.channels.notification import Notification
from recallwatch.channels.routing import channels_for
from recallwatch.config import Config
from recallwatch.incidents.events import Event

_SENT = ".sent"


@dataclass
class Note:
    notification: Notification
    path: Path


class FailureOutbox:
    def __init__(self, folder: Path, config: Config) -> None:
        self._folder = folder
        self._config = config
        self._notes = sorted(self._read(), key=lambda note: (note.notification.queued_at, note.path.name))

    def fail(self, monitor: str, message: str) -> None:
        """Open an incident, unless the monitor's last run failed too."""
        ongoing = [opened for opened in self.ongoing() if opened.event.monitor == monitor]
        stamp = _stamp_of(ongoing[0]) if ongoing else time.time_ns() // 1000
        for channel in channels_for(self._config, self._config.monitors[monitor], "page"):
            if all(opened.channel != channel for opened in ongoing):
                self._add(monitor, channel, stamp, "opened", message)

    def recover(self, monitor: str) -> None:
        for opened in self.ongoing():
            if opened.event.monitor == monitor:
                self._add(monitor, opened.channel, _stamp_of(opened), "resolved", "")

    def all(self) -> list[Notification]:
        return [note.notification for note in self._notes]

    def ongoing(self) -> list[Notification]:
        ended = {(n.event.incident_id, n.channel) for n in self.all() if n.event.event == "resolved"}
        return [n for n in self.all() if (n.event.incident_id, n.channel) not in ended]

    def ended(self) -> list[Notification]:
        ongoing = self.ongoing()
        return [notification for notification in self.all() if notification not in ongoing]

    def mark_sent(self) -> None:
        for note in self._notes:
            if note.notification.delivered and note.path.suffix != _SENT:
                with suppress(OSError):
                    note.path = note.path.rename(f"{note.path}{_SENT}")

    def forget(self, notifications: list[Notification]) -> None:
        """Oldest first: a recovery left behind by a crash is harmless, and a lone failure would mute the next."""
        for note in [note for note in self._notes if note.notification in notifications]:
            note.path.unlink(missing_ok=True)
            self._notes.remove(note)

    def _add(self, monitor: str, channel: str, stamp: int, kind: Literal["opened", "resolved"], message: str) -> None:
        path = self._folder / f"failure-{_short(monitor)}-{_short(channel)}-{stamp}-{kind}"
        with suppress(OSError):  # with nowhere to remember it, the page is still worth sending
            path.write_text(message, encoding="utf-8", errors="replace")
        self._notes.append(Note(_notification(monitor, channel, stamp, kind, message), path))

    def _read(self) -> Iterator[Note]:
        monitors = {_short(name): name for name in self._config.monitors}
        channels = {_short(name): name for name in self._config.channels}
        for path in self._folder.glob("failure-*-*-*-*"):
            _, monitor, channel, stamp, kind = path.stem.split("-")
            if monitor in monitors and channel in channels:
                message = path.read_text(encoding="utf-8", errors="replace")
                notification = _notification(monitors[monitor], channels[channel], int(stamp), kind, message)
                if path.suffix == _SENT:
                    notification.delivered, notification.attempts = True, 1
                    notification.last_attempt_at = datetime.fromtimestamp(path.stat().st_ctime, UTC)
                yield Note(notification, path)


@contextmanager
def failure_outbox(folder: Path, config: Config) -> Iterator[FailureOutbox]:
    """Has a lock of its own, since a run that never became the writer reports that too."""
    with ExitStack() as held:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(folder, os.O_RDONLY)
            held.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield FailureOutbox(folder, config)


def _short(name: str) -> str:
    return sha256(name.encode()).hexdigest()[:12]


def _stamp_of(notification: Notification) -> int:
    return int(notification.event.incident_id.rpartition("-")[2])


def _notification(monitor: str, channel: str, stamp: int, kind: str, message: str) -> Notification:
    incident = f"{monitor}-run-failed-{stamp}"
    if kind == "opened":
        summary = f"{monitor}: the run failed, so the model is not being watched. {' '.join(message.split())}".strip()
        event = Event("opened", f"{incident}-opened", incident, monitor, "page", summary, [])
    else:
        event = Event("resolved", f"{incident}-resolved", incident, monitor, "page", f"{monitor}: runs work again.", [])
    return Notification(event, channel, datetime.fromtimestamp(stamp / 1e6, UTC))
