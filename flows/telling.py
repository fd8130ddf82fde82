"""All that a run says to the world: the report, the channels, the heartbeat and the Prometheus file.

Only the configured store speaks. Every way out is here, so that a replay into another store can wake nobody.
"""

import logging
from datetime import UTC, datetime

from recallwatch.config import Config
from recallwatch.errors import InputError
from recallwatch.store.files import Writer
from recallwatch.store.runs import note_outcome
from recallwatch.tasks.deliver import deliver, deliver_failure, deliver_silences
from recallwatch.tasks.report import write_export, write_report
from recallwatch.tasks.request import RunResult

log = logging.getLogger(__name__)


def tell_the_world(writer: Writer, config: Config, result: RunResult) -> None:
    note_outcome(config.store, {run.monitor: run.error for run in result.monitors}, datetime.now(UTC))
    if not config.notifies:
        return
    # The report comes before the pages, since they link to it. One that fails must not hold them back.
    if config.report and result.exit_status != InputError.exit_status:
        try:
            write_report(config.with_every_monitor(), config.report)
        except Exception as error:
            result.report_error = f"The report was not refreshed: {error}"
    result.undelivered = deliver(writer, config, result.failures)
    if fault := _refresh_export(config):
        result.report_error = "\n".join(filter(None, [result.report_error, fault]))


def report_crash(config: Config, message: str) -> None:
    """That the run itself died. Needs neither the store nor its lock."""
    note_outcome(config.store, dict.fromkeys(config.monitors, message), datetime.now(UTC))
    if config.notifies:
        deliver_failure(config, message)
        if fault := _refresh_export(config):
            log.warning("%s", fault)


def pass_on_silences(config: Config) -> None:
    """Alertmanager and Prometheus repeat a page by themselves, so they cannot wait for the next run to hear."""
    if config.notifies and config.store.exists():
        deliver_silences(config)
        if fault := _refresh_export(config):
            log.warning("%s", fault)


def _refresh_export(config: Config) -> str | None:
    """Returns what went wrong."""
    if config.prometheus_file and config.store.exists():
        try:
            write_export(config.with_every_monitor(), config.prometheus_file)
        except Exception as error:
            return f"The Prometheus file was not refreshed: {error}"
    return None
