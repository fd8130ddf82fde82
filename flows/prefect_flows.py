"""The Prefect flows. They take the configuration's path, never its contents, which hold secrets."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import date
from pathlib import Path

from prefect import flow
from prefect.logging.handlers import APILogHandler

from recallwatch.channels.text import title
from recallwatch.config import Config, load_config
from recallwatch.errors import RecallwatchError
from recallwatch.flows.dry_run import rehearse
from recallwatch.flows.monitoring import update, update_monitor
from recallwatch.flows.scale_out import on_dask
from recallwatch.flows.telling import load_for_run, report_crash
from recallwatch.tasks.record import publish_summary
from recallwatch.tasks.request import Request, RunFailed, RunResult

log = logging.getLogger(__name__)


@flow(name="recallwatch-daily", persist_result=False)
def daily(
    config: str | Path = "recallwatch.toml",
    as_of: date | None = None,
    store: str | Path | None = None,
    monitors: list[str] | None = None,
    notify: bool = False,
    dry_run: bool = False,
    dask: str | None = None,
) -> RunResult:
    """Bring the monitoring tables up to date, judge them and notify.

    With a `store` other than the configured one, nothing is sent unless `notify` is set. A `dry_run` logs what would
    be sent, and changes nothing. `dask` is a scheduler's address.
    """
    loaded = (load_config if dry_run else load_for_run)(config, store, monitors, notify=notify)
    request = Request(as_of=as_of)
    if not dry_run:
        return _run(loaded, request, dask)
    with _logs_sent_to_prefect(), rehearse(loaded, request) as rehearsal:
        for due in rehearsal.would_send:
            log.info("Would send to %s: %s", due.addressee, title(due.event))
    if rehearsal.result.exit_status:
        raise RunFailed(rehearsal.result)
    return rehearsal.result


@flow(name="recallwatch-backfill", persist_result=False)
def backfill(
    config: str | Path = "recallwatch.toml",
    from_day: date | None = None,
    to_day: date | None = None,
    as_of: date | None = None,
    store: str | Path | None = None,
    monitors: list[str] | None = None,
    accept_loss: bool = False,
    dask: str | None = None,
) -> RunResult:
    """Recompute history and replay alerting over it. Sends nothing. `dask` is a scheduler's address."""
    request = Request(command="backfill", as_of=as_of, first=from_day, last=to_day, accept_loss=accept_loss)
    return _run(load_config(config, store, monitors), request, dask)


def _run(config: Config, request: Request, dask: str | None) -> RunResult:
    with _logs_sent_to_prefect(), ExitStack() as cluster:
        try:
            each = cluster.enter_context(on_dask(dask, config)) if dask else update_monitor
        except RecallwatchError as error:
            if request.command == "run":
                report_crash(config, str(error))
            raise
        result = update(config, request, each)
    publish_summary(result)
    if result.exit_status:
        raise RunFailed(result)
    return result


@contextmanager
def _logs_sent_to_prefect() -> Iterator[None]:
    logger, handler = logging.getLogger("recallwatch"), APILogHandler()
    level = logger.level
    logger.setLevel(level or logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
