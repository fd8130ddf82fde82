"""The process that `serve` keeps tethered: it deploys the daily flow, and starts each run as it falls due."""

import asyncio
import json
import sys
import threading
from contextlib import suppress
from functools import partial
from typing import Any

from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from recallwatch.config import Config, load_config
from recallwatch.errors import InputError
from recallwatch.flows.prefect_flows import daily
from recallwatch.flows.telling import report_crash

_stopping = threading.Event()


class _Runner(Runner):
    def handle_sigterm(self, *arguments: Any, **keywords: Any) -> None:
        _stopping.set()
        super().handle_sigterm(*arguments, **keywords)


def main() -> None:
    asyncio.run(_schedule(**json.loads(sys.argv[1])))


async def _schedule(name: str, cron: str, timezone: str, run_now: bool, parameters: dict[str, Any]) -> None:
    # A run that is killed, or cannot read its configuration, has no way to page, so hooks do it with this one.
    at_start = _served_config(parameters)
    hooks: dict[str, Any] = {
        "on_failure": [partial(page_if_configuration_broke, at_start, parameters)],
        "on_crashed": [partial(page_unless_stopping, at_start, parameters)],
    }
    # The store's lock keeps other writers out. A limit on the server is not used: a server that is killed during a
    # run forgets the lease that would free it. Not pausing lets a run that fell due during a restart start late.
    runner = _Runner(name=name, limit=1, prefetch_seconds=0, pause_on_shutdown=False)
    deployment = await runner.aadd_flow(
        daily.with_options(**hooks),
        name=name,
        schedule=Cron(cron, timezone=timezone),
        parameters=parameters,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    if run_now:
        async with get_client() as client:
            await client.create_flow_run_from_deployment(deployment)
    await runner.start()


def _served_config(served: dict[str, Any]) -> Config:
    return load_config(served["config"], served["store"], served["monitors"], notify=served.get("notify", False))


def page_if_configuration_broke(config: Config, served: dict[str, Any], **_: object) -> None:
    try:
        _served_config(served)
    except InputError as error:
        report_crash(config, str(error))


def page_unless_stopping(config: Config, served: dict[str, Any], flow_run: FlowRun, **_: object) -> None:
    if not _stopping.is_set():
        with suppress(InputError):
            config = _served_config(served)
        report_crash(config, f"The process of flow run {flow_run.name} was killed, perhaps for lack of memory.")
