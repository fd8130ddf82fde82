"""`recallwatch serve`: the scheduler, and a Prefect server for it unless one is configured."""

import asyncio
import json
import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from recallwatch.channels.routing import channels_in_use
from recallwatch.channels.senders import setting_fault
from recallwatch.config import Config, load_config
from recallwatch.errors import InputError, RecallwatchError
from recallwatch.flows.environment import SERVER_START_SECONDS, set_prefect_defaults
from recallwatch.flows.telling import report_crash
from recallwatch.serve.api import configured_api, configured_api_fault
from recallwatch.serve.local_server import is_healthy, local_prefect_server
from recallwatch.serve.supervision import CHECK_EVERY_SECONDS, Serving, supervise
from recallwatch.serve.tether import tethered
from recallwatch.store.files import work_folder
from recallwatch.zones import moment_text

log = logging.getLogger(__name__)

_SCHEDULER = "from recallwatch.serve.scheduler import main; main()"  # by name, since runs unpickle its hooks
_LONGEST_DEFAULT_NAME = 100


def serve(
    path: Path,
    store: Path | None = None,
    monitors: Sequence[str] | None = None,
    *,
    name: str | None,
    port: int,
    run_now: bool,
    notify: bool = False,
) -> None:
    """Returns on Ctrl-C or SIGTERM, once every process that it started has ended."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            config = load_config(path, store, monitors, notify=notify)
            if silent := config.why_silent():
                log.warning("%s", silent)
            next_run(config)  # refuses a wrong schedule before anything starts
            if config.notifies:
                _refuse_mute_channels(config)
            deployment = {
                "name": _deployment_name(name, config),
                "cron": config.schedule.cron,
                "timezone": _schedule_zone(config),
                "run_now": run_now,
                # Prefect stores parameters in the clear, so they name the configuration and hold none of it.
                "parameters": {
                    "config": str(path.absolute()),
                    "store": store and str(store.absolute()),
                    "monitors": list(monitors) if monitors else None,
                    "notify": notify,
                },
            }
            supervise(
                partial(_serving, config, deployment, port),
                partial(_page, config, partial(load_config, path, store, monitors, notify=notify)),
            )
        log.info("Stopped")
    finally:
        signal.signal(signal.SIGTERM, previous)


def _page(at_start: Config, reload: Callable[[], Config], message: str) -> None:
    config = at_start
    with suppress(InputError):
        config = reload()
    report_crash(config, message)


@contextmanager
def _serving(config: Config, deployment: dict[str, Any], port: int, is_restart: bool) -> Iterator[Serving]:
    work = _work_folder(config)
    with ExitStack() as running:
        if api := configured_api():
            _await_configured_api(SERVER_START_SECONDS if is_restart else 0)
            answers: Callable[[], bool] = _configured_api_answers
        else:
            log.info("Starting a Prefect server")
            api = running.enter_context(local_prefect_server(work / "prefect", port, ui=True))
            answers = partial(is_healthy, api)
            log.info("Prefect's UI is at %s", api.removesuffix("/api"))
        # A restart may have cut a run short, and a run with nothing to do is cheap.
        deployment = deployment | {"run_now": deployment["run_now"] or is_restart}
        command = [sys.executable, "-P", "-c", _SCHEDULER, json.dumps(deployment)]
        # Prefect's runner uses a fixed name in the temporary folder, which another user may already own.
        environment = os.environ | {"PREFECT_API_URL": api, "TMPDIR": str(work / "tmp")}
        scheduler = running.enter_context(tethered(command, environment))
        log.info("The next run is at %s. Stop with Ctrl-C.", moment_text(next_run(config)))
        yield Serving(scheduler, answers)


def _configured_api_answers() -> bool:
    return configured_api_fault() is None


def _await_configured_api(seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while fault := configured_api_fault():
        if time.monotonic() >= deadline:
            raise RecallwatchError(fault)
        time.sleep(CHECK_EVERY_SECONDS)


def _schedule_zone(config: Config) -> str:
    zones = {monitor.timezone for monitor in config.monitors.values()}
    return config.schedule.timezone or (zones.pop() if len(zones) == 1 else "UTC")


def next_run(config: Config) -> datetime:
    """Refuses a schedule that Prefect would not take, or that never comes."""
    set_prefect_defaults()
    from prefect.server.schemas.schedules import CronSchedule

    cron, zone = config.schedule.cron, _schedule_zone(config)
    try:
        coming: datetime = asyncio.run(CronSchedule(cron=cron, timezone=zone).get_dates(n=1))[0]
    except ValueError:
        raise InputError(
            f"schedule.cron is {cron!r}, which names no coming time. "
            'Write minute, hour, day, month and weekday, as in "0 6 * * *" for 06:00 every day.'
        ) from None
    return coming


def _refuse_mute_channels(config: Config) -> None:
    """The environment cannot change once serving, so a missing secret would only show when a page is due."""
    for name in channels_in_use(config):
        if fault := setting_fault(config.channels[name]):
            raise InputError(f"channels.{name}: {fault}")
    config.secrets()


def _work_folder(config: Config) -> Path:
    folder = work_folder(config.store)
    try:
        (folder / "tmp").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create {folder}: {error.strerror}. Put the store in a writable folder.") from None
    return folder


def _deployment_name(name: str | None, config: Config) -> str:
    refused = "/%&><"
    if name is None:
        monitors = "+".join(config.monitors)[:_LONGEST_DEFAULT_NAME]
        return "".join("-" if character in refused else character for character in monitors)
    if not name or set(name) & set(refused):
        raise InputError(f"Prefect refuses the deployment name {name!r}. Choose one without any of {refused}")
    return name
