"""All that a run says to the world: the report, the channels, the heartbeat, Prometheus and dashboards.

Only the configured store speaks. Every way out is here, so that a replay into another store can wake nobody.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from recallwatch.config import Config, load_config
from recallwatch.config.places import with_home
from recallwatch.config.salvage import salvage
from recallwatch.errors import InputError, RecallwatchError
from recallwatch.store.files import Writer
from recallwatch.store.runs import note_end, note_outcome, note_start
from recallwatch.tasks.deliver import deliver, deliver_failure, deliver_silences
from recallwatch.tasks.report import publish_views, write_export, write_report
from recallwatch.tasks.request import RunResult

log = logging.getLogger(__name__)


def tell_the_world(writer: Writer, config: Config, result: RunResult) -> None:
    _note_outcome(config, result)
    if not config.notifies:
        return
    # The report comes before the pages, since they link to it. One that fails must not hold them back.
    if config.report and result.exit_status != InputError.exit_status:
        try:
            write_report(config.with_every_monitor(), config.report)
        except Exception as error:
            result.output_faults.append(f"The report was not refreshed: {error}")
    result.undelivered = deliver(writer, config, result.failures)
    result.output_faults += filter(None, [_publish(config)])
    _note_outcome(config, result)  # before the export, which tells of it
    result.output_faults += filter(None, [_refresh_export(config)])
    _note_outcome(config, result)
    if not result.exit_status and (config.heartbeat_url or config.heartbeat_url_env):
        from recallwatch.channels.heartbeat import beat

        beat(config)


def _note_outcome(config: Config, result: RunResult) -> None:
    """An output that is stale looks just like a fresh one, so its fault is every monitor's."""
    fault = " ".join(result.output_faults) or None
    note_outcome(config.store, {run.monitor: run.error or fault for run in result.monitors}, datetime.now(UTC))


def report_crash(config: Config, message: str) -> None:
    """That the run itself died. Needs neither the store nor its lock."""
    note_outcome(config.store, dict.fromkeys(config.monitors, message), datetime.now(UTC))
    if config.notifies:
        deliver_failure(config, message)
        if fault := _refresh_export(config):
            log.warning("%s", fault)


def load_for_run(path: str | Path, store: str | Path | None, monitors: Sequence[str] | None, *, notify: bool) -> Config:
    """As `load_config`, but a fault in the file pages whichever channels can still be made out."""
    try:
        return load_config(path, store, monitors, notify=notify)
    except InputError as error:
        if salvaged := salvage(with_home(path), store, monitors, notify=notify):
            report_crash(salvaged, str(error))
        raise


@contextmanager
def watched_for_kills(config: Config) -> Iterator[None]:
    """A killed run cannot page, so a later one does, before it meets the same end. For the store's writer."""
    if since := note_start(config.store, config.monitors, datetime.now(UTC)):
        report_crash(config, f"Every run since {since:%Y-%m-%d %H:%M} UTC was killed, perhaps for lack of memory.")
    try:
        yield
    except Exception:  # not a signal, which may be a scheduler's time limit
        note_end(config.store, config.monitors)
        raise
    note_end(config.store, config.monitors)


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


def _publish(config: Config) -> str | None:
    """Returns what went wrong."""
    if config.publish_env and config.store.exists():
        try:
            publish_views(config, config.publish_env)
        except RecallwatchError as error:
            return f"Dashboards keep the last run's figures. {error}"
    return None
