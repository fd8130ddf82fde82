"""Silences and accepts.

Each is first a small file beside the store, so that making one never waits for a run. Whoever holds the writer's lock
copies it into the store, and the file goes once a published store has it.
"""

import json
from dataclasses import asdict, dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Literal
from uuid import uuid4

from recallwatch.config import Monitor
from recallwatch.errors import InputError
from recallwatch.sql import statement
from recallwatch.store.connection import Store
from recallwatch.store.files import work_folder


@dataclass(frozen=True)
class OperatorRequest:
    monitor: str
    action: Literal["silence", "unsilence", "accept"]
    first_day: date | None = None
    last_day: date | None = None
    reason: str | None = None
    configured_reference: str = ""  # an accept holds until this setting is edited
    made_at: float = field(default_factory=lambda: datetime.now(UTC).timestamp())
    request_id: str = field(default_factory=lambda: uuid4().hex)
    as_of: date | None = None
    incident_id: str | None = None  # with none, it is about the whole monitor


def reference_setting(monitor: Monitor) -> str:
    return " to ".join(map(str, monitor.reference or ()))


def _folder(path: Path) -> Path:
    return work_folder(path) / "requests"


def submit(path: Path, request: OperatorRequest) -> None:
    file = _folder(path) / f"{request.request_id}.json"
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.with_suffix(".part").write_text(json.dumps(asdict(request), default=str), encoding="utf-8")
        file.with_suffix(".part").replace(file)
    except OSError as error:
        raise InputError(f"Cannot write beside {path}: {error.strerror}. Run this as the store's owner.") from None


def waiting(path: Path) -> list[OperatorRequest]:
    """The requests beside the store at `path`, of which it may already hold some."""
    found = []
    for file in _folder(path).glob("*.json"):
        try:
            fields = json.loads(file.read_text(encoding="utf-8"))
        except FileNotFoundError:  # a writer has just published it
            continue
        days = {name: date.fromisoformat(fields[name]) for name in ("first_day", "last_day") if fields[name]}
        found.append(OperatorRequest(**fields | days))
    return sorted(found, key=lambda request: request.made_at)


def stored(store: Store, monitor: str) -> list[OperatorRequest]:
    return [OperatorRequest(*row) for row in store.rows(statement("requests"), monitor)]


def known(store: Store, path: Path, monitor: str) -> list[OperatorRequest]:
    """A monitor's requests in the store or beside it, oldest first."""
    found = {request.request_id: request for request in (*waiting(path), *stored(store, monitor))}
    return sorted((found for found in found.values() if found.monitor == monitor), key=lambda found: found.made_at)


def take_in(store: Store, path: Path, monitor: str, as_of: date | None) -> list[OperatorRequest]:
    """Copies a monitor's waiting requests into a draft, as made at the end of `as_of`, and returns all that it has."""
    before = stored(store, monitor)
    taken = {request.request_id for request in before}
    new = [request for request in waiting(path) if request.monitor == monitor and request.request_id not in taken]
    for request in new:
        store.execute(
            "INSERT INTO internal.requests VALUES (?, ?, ?, to_timestamp(?), ?, ?, ?, ?, ?, ?)",
            *(monitor, request.request_id, request.action, request.made_at, as_of),
            *(request.first_day, request.last_day, request.reason, request.configured_reference, request.incident_id),
        )
    return stored(store, monitor) if new else before


def tidy(published: Store, path: Path) -> None:
    for (request_id,) in published.rows("SELECT request_id FROM internal.requests"):
        (_folder(path) / f"{request_id}.json").unlink(missing_ok=True)


def silence_in_force(
    requests: list[OperatorRequest], today: date, incident_id: str | None = None
) -> OperatorRequest | None:
    """The silence of the whole monitor or, if one is named, whichever silence covers that incident for longest.

    The latest word on each decides, and a plain `unsilence` ends them all. A silence lasts through its last day.
    """
    latest: dict[str | None, OperatorRequest] = {}
    for request in requests:
        if request.action == "unsilence" and request.incident_id is None:
            latest.clear()
        elif request.action != "accept" and request.incident_id in (None, incident_id):
            latest[request.incident_id] = request
    in_force = [request for request in latest.values() if today <= (request.last_day or date.min)]
    return max(in_force, key=lambda request: request.last_day or date.min, default=None)


def silence_id(requests: list[OperatorRequest], today: date, incident_id: str) -> str | None:
    silence = silence_in_force(requests, today, incident_id)
    return silence.request_id if silence else None


def accepts_in_force(requests: list[OperatorRequest], monitor: Monitor) -> list[OperatorRequest]:
    setting = reference_setting(monitor)
    return [request for request in requests if request.action == "accept" and request.configured_reference == setting]


def reference_period(store: Store, monitor: Monitor) -> tuple[date, date] | None:
    """The days that the reference is taken from, if they were chosen. An accept with no end runs to `date.max`."""
    accepts = [accept for accept in accepts_in_force(stored(store, monitor.name), monitor) if accept.first_day]
    return (accepts[-1].first_day or date.min, accepts[-1].last_day or date.max) if accepts else monitor.reference
