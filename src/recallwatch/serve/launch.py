"""Starting a flow run from the command line, where a failure is one message and not Prefect's traceback."""

import logging
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from recallwatch import flows
from recallwatch.config import Config
from recallwatch.errors import RecallwatchError
from recallwatch.flows.telling import report_crash
from recallwatch.serve.api import describe_api_error, is_api_error
from recallwatch.serve.local_server import ServerNotStarted, local_prefect_server, prefect_api
from recallwatch.tasks.request import Request, RunFailed, RunResult


def launch(path: Path, config: Config, request: Request, dask: str | None) -> RunResult:
    """Uses the configured Prefect API, or else a local server that lasts as long as the run."""
    daily, backfill = flows.daily, flows.backfill  # first, since this imports Prefect with our defaults
    from prefect.settings import get_current_settings

    for handler in (*logging.getLogger().handlers, *logging.getLogger("prefect").handlers):
        handler.addFilter(_is_not_our_own_error)
    settings = get_current_settings()
    where = {
        "config": str(path.absolute()),
        "store": str(config.store),
        "monitors": list(config.monitors),
        "dask": dask,
    }
    with ExitStack() as server:
        try:
            if not settings.api.url:  # Prefect's own throwaway server would outlive a kill
                server.enter_context(prefect_api(server.enter_context(local_prefect_server(settings.home))))
            if request.command == "run":
                return daily(as_of=request.as_of, notify=config.notifies, **where)  # type: ignore[call-overload, no-any-return]
            days = {"from_day": request.first, "to_day": request.last, "as_of": request.as_of}
            return backfill(accept_loss=request.accept_loss, **days, **where)  # type: ignore[call-overload, no-any-return]
        except RunFailed as failed:
            return failed.result
        except Exception as error:
            if not isinstance(error, ServerNotStarted) and not is_api_error(error):
                raise
            message = str(error) if isinstance(error, ServerNotStarted) else describe_api_error(error)
            if request.command == "run":
                report_crash(config, message)
            raise RecallwatchError(message) from None


def _is_not_our_own_error(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], RecallwatchError))


def backfill_then_run(path: Path, backfilled_to: date) -> None:
    """The demo's two flow runs, on a server of their own so that a team's real one sees nothing of them."""
    daily, backfill = flows.daily, flows.backfill  # first, since importing Prefect sets its loggers' levels
    for name in ("prefect", "recallwatch"):
        logging.getLogger(name).setLevel(logging.WARNING)
    with TemporaryDirectory() as home, local_prefect_server(Path(home)) as url, prefect_api(url):
        backfill(str(path), as_of=backfilled_to)
        daily(str(path))
