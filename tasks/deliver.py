"""The last step of a run: tell the channels."""

import logging
from collections import Counter
from dataclasses import replace
from heapq import merge

import duckdb

from recallwatch.channels.dispatch import dispatch, needs_repeats, setting_fault
from recallwatch.channels.notification import Notification
from recallwatch.channels.routing import channels_in_use
from recallwatch.channels.text import subject
from recallwatch.config import Config
from recallwatch.errors import RecallwatchError
from recallwatch.incidents.events import Event
from recallwatch.store import outbox
from recallwatch.store.files import Writer, read_store
from recallwatch.store.outbox_files import FailureOutbox, failure_outbox
from recallwatch.tasks.step import in_flow_run, step

log = logging.getLogger(__name__)


@step()
def deliver(writer: Writer, config: Config, failures: dict[str, str]) -> int:
    """Send what is owed, news of the `failures` included. Returns how many notifications are still undelivered.

    A delivery is recorded after it is made, so a crash between the two repeats it and never loses it.
    """
    some_succeeded = len(failures) < len(config.monitors)
    with failure_outbox(writer.folder, config) as files:
        queued, standing, events = _read_outbox(writer, files, must_open=some_succeeded)
        for monitor in config.monitors:
            if monitor in failures:
                files.fail(monitor, failures[monitor])
            else:
                files.recover(monitor)
        undelivered = _send(config, files, queued, standing)
        if events and in_flow_run():
            from recallwatch.tasks.deliver_prefect import show_in_prefect

            show_in_prefect(events, config.report_url)
        ended = files.ended() if some_succeeded and writer.path.exists() else []
        if queued or events or ended:
            with writer.draft() as store:
                outbox.record(store, [*queued, *ended], events)
            files.forget(ended)
    if not failures and not undelivered and (config.heartbeat_url or config.heartbeat_url_env):
        from recallwatch.channels.heartbeat import beat

        beat(config)
    return undelivered


def report_crash(config: Config, message: str) -> None:
    """Page that the run itself died. Needs neither the store nor its lock."""
    writer = Writer(config.store.resolve())
    with failure_outbox(writer.folder, config) as files:
        _, standing, _ = _read_outbox(writer, files, must_open=False)
        for monitor in config.monitors:
            files.fail(monitor, message)
        _send(config, files, [], standing)  # the store's queue waits for a run that can record its delivery


def _send(config: Config, files: FailureOutbox, queued: list[Notification], standing: list[Notification]) -> int:
    owed = [n for n in merge(queued, files.all(), key=lambda n: n.queued_at) if not n.delivered]
    repeats = [
        replace(told, delivered=False)
        for told in [*standing, *(n for n in files.ongoing() if n.delivered)]
        if told.event.monitor in config.monitors and needs_repeats(config, told.channel)
    ]
    dispatch(config, [*owed, *repeats])
    files.mark_sent()
    return _log_outcome(config, owed, repeats)


def _read_outbox(
    writer: Writer, files: FailureOutbox, must_open: bool
) -> tuple[list[Notification], list[Notification], list[Event]]:
    if not writer.path.exists():
        return [], [], []
    try:
        with read_store(writer.path) as store:
            files.forget([notification for notification in files.all() if outbox.holds(store, notification)])
            return outbox.pending(store), outbox.standing(store), outbox.new_events(store)
    except (RecallwatchError, duckdb.Error, OSError):
        if must_open:
            raise
        return [], [], []  # every monitor failed, perhaps for this very reason, and that news must still go out


def _log_outcome(config: Config, owed: list[Notification], repeats: list[Notification]) -> int:
    for sent in owed:
        if sent.delivered:
            log.info(
                "Sent to %s: %s %s %s", sent.channel, subject(sent.event), sent.event.incident_id, sent.event.event
            )
            if sent.error:
                log.warning("Channel %s: %s", sent.channel, sent.error)
    left = [notification for notification in [*owed, *repeats] if not notification.delivered]
    counts = Counter(notification.channel for notification in left)
    for name, count in counts.items():
        reason = next((n.error for n in left if n.channel == name and n.error), "interrupted")
        log.error("Channel %s has %d undelivered: %s. See `recallwatch deliveries`.", name, count, reason)
    for name in channels_in_use(config):
        if name not in counts and (fault := setting_fault(config.channels[name])):
            log.warning("Channel %s could not send a page: %s", name, fault)
    return len(left)
