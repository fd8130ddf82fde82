"""When a run's pages go out: at its end or, if some monitors take long, as soon as the others have any."""

import logging
import math
import time

from recallwatch.config import Config
from recallwatch.flows.failures import DISK_ERRORS
from recallwatch.flows.telling import tell_the_world
from recallwatch.store.connection import Store
from recallwatch.store.files import Writer
from recallwatch.store.outbox import has_new_page
from recallwatch.store.outbox_files import OutboxFiles
from recallwatch.tasks.deliver import queue_notifications
from recallwatch.tasks.request import MonitorRun, Request, RunResult

log = logging.getLogger(__name__)

PAGE_WAIT_SECONDS = 3.0  # for the other monitors, so that a small fleet publishes once
FIGURES_WAIT_SECONDS = 60.0  # with no page to send, since the last monitor ended
_REST_PER_SECOND_OF_TELLING = 4  # so that a day of many pages leaves most of the time for work


class News:
    def __init__(self, writer: Writer, draft: Store, config: Config, request: Request) -> None:
        self._writer, self._draft, self._config = writer, draft, config
        self._is_live = request.command == "run" and not request.dry_run
        self._record_was_lost = OutboxFiles(config).are_lost()  # asked now, since an early page starts a new one
        self._ended = RunResult()
        self._pages_due_at = self._figures_due_at = math.inf
        self._rested_at = 0.0

    def queue(self, failures: dict[str, str]) -> None:
        """Once every monitor has ended."""
        if self._is_live:
            queue_notifications(self._draft, self._config, failures, record_was_lost=self._record_was_lost)

    def tell_early_if_due(self, ended: MonitorRun | None) -> None:
        if not (self._is_live and self._config.notifies):
            return
        now = time.monotonic()
        if ended:
            self._ended.monitors.append(ended)
            self._figures_due_at = now + FIGURES_WAIT_SECONDS
            if ended.error or has_new_page(self._draft, ended.monitor):
                self._pages_due_at = min(self._pages_due_at, now + PAGE_WAIT_SECONDS)
        if now >= max(min(self._pages_due_at, self._figures_due_at), self._rested_at):
            try:
                self._tell_early()
            except Exception as error:  # the run's end tries again, and reports what it cannot do
                traceback = None if isinstance(error, DISK_ERRORS) else error
                log.warning("Pages must wait for the slowest monitor: %s", error, exc_info=traceback)
            self._pages_due_at = self._figures_due_at = math.inf
            self._rested_at = time.monotonic() + _REST_PER_SECOND_OF_TELLING * (time.monotonic() - now)

    def _tell_early(self) -> None:
        """As a run of only the monitors that have ended would, but the heartbeat is for the whole run."""
        config, failures = self._config.with_only([run.monitor for run in self._ended.monitors]), self._ended.failures
        config = config.model_copy(update={"heartbeat_url": None, "heartbeat_url_env": None})
        if len(failures) < len(config.monitors):
            with self._writer.early_edition(self._draft) as store:
                queue_notifications(store, config, failures, record_was_lost=self._record_was_lost)
        tell_the_world(self._writer, config, self._ended)
