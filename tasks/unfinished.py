"""Remembering a backfill until each monitor has finished it, so that an interrupted one resumes."""

import logging

from recallwatch.store.connection import Store
from recallwatch.store.state import StoredState
from recallwatch.tasks.request import Request

log = logging.getLogger(__name__)


class UnfinishedBackfill(StoredState, frozen=True):
    stored_as = "backfill"

    request: Request
    planned: bool  # whether its days are already in the store's pending work


def begin_backfill(store: Store, monitors: list[str], request: Request) -> None:
    if any(unfinished_backfill(store, name)[0] == request for name in monitors):
        log.info("Resuming an interrupted backfill")
        return
    with store.transaction():
        for name in monitors:
            set_unfinished(store, name, request)


def unfinished_backfill(store: Store, monitor: str) -> tuple[Request | None, bool]:
    """The request, and whether its days are already in the store's pending work."""
    found = store.state(monitor, UnfinishedBackfill)
    return (found.request, found.planned) if found else (None, False)


def set_unfinished(store: Store, monitor: str, request: Request, *, planned: bool = False) -> None:
    store.set_state(monitor, UnfinishedBackfill(request=request, planned=planned))
