"""Steps that are Prefect tasks inside a flow run and plain calls outside one."""

import logging
import sys
import time
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar, cast

from recallwatch.errors import RecallwatchError

log = logging.getLogger(__name__)

P = ParamSpec("P")
R = TypeVar("R")

RETRY_DELAY_SECONDS = 1.0


def in_flow_run() -> bool:
    if "prefect.context" not in sys.modules:  # importing Prefect to ask would cost most of a second
        return False
    from prefect.context import FlowRunContext

    return FlowRunContext.get() is not None


def _may_pass(error: object) -> bool:
    """Whether trying again could help. Our own errors have already waited for whatever was worth waiting for."""
    import duckdb

    return isinstance(error, OSError | duckdb.IOException) and not isinstance(error, RecallwatchError)


def step(
    retries: int = 0, name: str | None = None, run_name: str | None = None
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """`name` is what people see it called, if not as its function is. `run_name` may name its arguments."""

    def decorate(body: Callable[P, R]) -> Callable[P, R]:
        @cache
        def as_task() -> Any:
            from prefect import task
            from prefect.cache_policies import NO_CACHE

            return task(
                name=name,
                task_run_name=run_name,
                cache_policy=NO_CACHE,
                persist_result=False,
                retries=retries,
                retry_delay_seconds=RETRY_DELAY_SECONDS,
                retry_condition_fn=lambda _task, _run, state: _may_pass(state.data),
            )(body)

        @wraps(body)
        def call(*arguments: P.args, **keywords: P.kwargs) -> R:
            if in_flow_run():
                from prefect.utilities.annotations import quote

                # Quoting stops Prefect from walking and copying frames and connections.
                return cast("R", as_task()(*map(quote, arguments), **{k: quote(v) for k, v in keywords.items()}))
            for _ in range(retries):
                try:
                    return body(*arguments, **keywords)
                except Exception as error:
                    if not _may_pass(error):
                        raise
                    log.warning("%s failed and will be tried again: %s", name or body.__name__, error)
                    time.sleep(RETRY_DELAY_SECONDS)
            return body(*arguments, **keywords)

        return call

    return decorate
