"""The last step of a run: tell the channels."""

import logging
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

from recallwatch.channels import sending
from recallwatch.channels.notification import Message, Notification
from recallwatch.channels.routing import channels_in_use
from recallwatch.channels.senders import forgets, setting_fault
from recallwatch.channels.text import subject
from recallwatch.config import Config
from recallwatch.store import outbox
from recallwatch.store.alerts import judged_through
from recallwatch.store.connection import Store
from recallwatch.store.files import Writer
from recallwatch.store.outbox_files import OutboxFiles
from recallwatch.tasks.deliver_owed import Owed, Stored, owed, read_stored
from recallwatch.tasks.step import in_flow_run, step

log = logging.getLogger(__name__)


def queue_notifications(store: Store, config: Config, failures: dict[str, str], *, record_was_lost: bool) -> None:
    """Into the draft, so that what is owed is published together with the alerts that it tells of."""
    with store.transaction():
        if not config.notifies:
            outbox.mark_seen(store, outbox.news(store))  # or a store that is promoted later would replay its past
            return
        judged, files, now = set(config.monitors) - set(failures), OutboxFiles(config), datetime.now(UTC)
        stored = Stored.read(store, config, now)
        if record_was_lost:  # the runs that are lost with it may have paged for what is over by now
            over = [event for name in sorted(judged) for event in outbox.passed_unseen(store, name)]
            stored = replace(stored, truth=replace(stored.truth, stray_endings=over))
        due = owed(config, stored, files, judged, {}, now)
        for name in judged if config.channels else ():
            if through := judged_through(store, name):
                store.set_state(name, outbox.Announced(through=through))
        outbox.record(store, outbox.unrecorded(due.told, stored.told))


@step()
def deliver(writer: Writer, config: Config, failures: dict[str, str]) -> int:
    """Send what is owed, news of the `failures` included. Returns how many notifications are still undelivered."""
    judged, files, now = set(config.monitors) - set(failures), OutboxFiles(config), datetime.now(UTC)
    with files.locked():
        stored = read_stored(config.store, config, now, must_open=bool(judged))
        due = owed(config, stored, files, judged, failures, now)
        undelivered = _send(config, due, files, now, sending.messages_due(due.told, due.silences))
        news = list(stored.truth.news)
        if news and in_flow_run():
            from recallwatch.tasks.deliver_prefect import show_in_prefect

            show_in_prefect(news, config.report_url)
        changed = outbox.unrecorded(due.told, stored.told)
        # A run in which every monitor failed leaves the store as it was, unless that would show a sent page as owed.
        if news or (changed and (judged or any(told.pending for told in stored.told))):
            with writer.draft() as store, store.transaction():
                outbox.record(store, outbox.unrecorded(due.told, outbox.notifications(store)))
                outbox.mark_seen(store, news)
    for name in channels_in_use(config):
        is_reported = any(told.pending and told.channel == name for told in due.told)
        if not is_reported and (fault := setting_fault(config.channels[name])):
            log.warning("Channel %s could not send a page: %s", name, fault)
    return undelivered


def deliver_failure(config: Config, message: str) -> None:
    """Page that every monitor has failed, without the store's lock, and without the store if need be."""
    files, now = OutboxFiles(config), datetime.now(UTC)
    with files.locked():
        stored = read_stored(config.store, config, now, must_open=False).without_incidents()
        due = owed(config, stored, files, set(), dict.fromkeys(config.monitors, message), now)
        _send(config, due, files, now, sending.messages_due(due.told, due.silences))


def deliver_silences(config: Config) -> None:
    """Sends no page, only the reminders that carry a silence or its end."""
    if not any(map(forgets, config.channels.values())):
        return
    files, now = OutboxFiles(config), datetime.now(UTC)
    with files.locked():
        stored = read_stored(config.store, config, now, must_open=True).without_incidents()
        _send(config, owed(config, stored, files, set(), {}, now), files, now, [])


def give_up_on(writer: Writer, config: Config, names: list[str], monitors: list[str] | None) -> int:
    """Give up on what is pending of these event ids, channels or recipients. Returns how many that was."""
    files, now = OutboxFiles(config), datetime.now(UTC)
    with files.locked():
        told, _ = files.read(read_stored(config.store, config, now, must_open=True).told)
        unwanted = outbox.pending_named(told, names, monitors)
        for notification in unwanted:
            notification.status = "discarded"
        with writer.draft() as store, store.transaction():
            outbox.record(store, unwanted)
        files.write(told, now)
    return len(unwanted)


def _send(config: Config, due: Owed, files: OutboxFiles, now: datetime, messages: list[Message]) -> int:
    """What is owed is written down first and its delivery last, so a crash may repeat a page and never loses one."""
    reminders = sending.reminders(config, due.told, due.silences)
    for reminder in reminders:
        reminder.earlier[-1].is_silenced_there |= reminder.silence is not None
    files.write(due.whole_record, now)
    tried = sending.send(config, due.destinations, [*messages, *reminders])
    for reminder in reminders:
        if reminder.notification.delivered and not reminder.silence:
            for told in reminder.earlier:
                told.is_silenced_there = False
    files.write(due.whole_record, now)
    _log_sent([message.notification for message in messages])
    return _log_undelivered([notification for notification in tried if notification.pending])


def _log_sent(notifications: list[Notification]) -> None:
    for sent in notifications:
        event = sent.event
        if sent.delivered:
            log.info("Sent to %s: %s %s %s", sent.addressee, subject(event), event.incident_id, event.event)
        elif not sent.pending:
            log.warning("Channel %s: %s.", sent.channel, sent.error)


def _log_undelivered(left: list[Notification]) -> int:
    counts = Counter(channel for channel, _ in dict.fromkeys((told.channel, told.event.event_id) for told in left))
    for name, count in counts.items():
        reason = next((told.error for told in left if told.channel == name and told.error), "interrupted")
        log.error("Channel %s has %d undelivered: %s. See `recallwatch deliveries`.", name, count, reason)
    return counts.total()
