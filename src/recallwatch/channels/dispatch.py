"""Sending each destination its messages: in order, with retries, and side by side with the other destinations."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from recallwatch.channels.notification import DeliveryError, Message, MessageRefused, RecipientRefused, TryAgain
from recallwatch.channels.secrecy import library_logs_muted, safe_to_show
from recallwatch.channels.senders import pause_seconds, sender_of, setting_fault
from recallwatch.config.channels import Channel

LONGEST_WAIT_SECONDS = 120.0
# Order gives way here, or one message that a channel will never take would cost every later page.
REFUSALS_BEFORE_OVERTAKING = 2
_MOST_CONNECTIONS = 4  # to one channel at a time; mail servers turn away a client that opens many


def dispatch(channels: Mapping[str, Channel], messages: Sequence[Message], report_url: str | None) -> None:
    """Try to deliver, and note on each message's notification how that went."""
    queues: dict[tuple[str, str], list[Message]] = {}
    for message in messages:
        queues.setdefault((message.notification.channel, message.notification.recipient), []).append(message)
    stopping = threading.Event()
    lines = {
        name: _Line(channel, report_url, stopping, threading.Semaphore(_MOST_CONNECTIONS))
        for name, channel in channels.items()
    }
    with ThreadPoolExecutor(len(queues) or 1, "channel") as pool:
        try:
            draining = [pool.submit(lines[name].drain, queue) for (name, _), queue in queues.items()]
            refused = [message for drained in draining for message in drained.result()]
        finally:
            stopping.set()  # on Ctrl-C, do not sit out the back-off
    _give_up_on_dead_recipients(refused, messages)


def _give_up_on_dead_recipients(refused: list[Message], messages: Sequence[Message]) -> None:
    """If the channel refuses everybody the fault is its own, and the message waits. The error stays on record."""
    sent = [message.notification for message in messages if message.notification.delivered]
    reached = {(notification.channel, notification.event.event_id) for notification in sent}
    for message in refused:
        if (message.notification.channel, message.event.event_id) in reached:
            message.notification.status = "discarded"


@dataclass(frozen=True)
class _Line:
    channel: Channel
    report_url: str | None
    stopping: threading.Event
    connections: threading.Semaphore

    def drain(self, queue: list[Message]) -> list[Message]:
        """Returns the messages whose recipient was refused for good."""
        if fault := setting_fault(self.channel):
            queue[0].notification.error = fault.rstrip(".")
            return []
        held_back: set[str] = set()
        pause = 0.0
        for place, message in enumerate(queue):
            notification = message.notification
            if message.event.incident_id in held_back:
                continue
            if self.stopping.wait(pause):
                break
            pause = pause_seconds(self.channel)
            try:
                self._send_with_retries(message)
            except DeliveryError as error:
                notification.error = safe_to_show(str(error), self.channel.secrets())
                if isinstance(error, RecipientRefused):
                    for later in queue[place:]:
                        later.notification.error = notification.error
                    return queue[place:]
                if not isinstance(error, MessageRefused):
                    break
                notification.refusals += 1
                if notification.refusals < REFUSALS_BEFORE_OVERTAKING:
                    break
                held_back.add(message.event.incident_id)
        return []

    def _send_with_retries(self, message: Message) -> None:
        notification, back_off = message.notification, 0.0
        for retry in range(self.channel.retries + 1):
            asked = (notification.not_before - datetime.now(UTC)).total_seconds() if notification.not_before else 0.0
            if asked > LONGEST_WAIT_SECONDS or self.stopping.wait(max(asked, back_off)):
                raise TryAgain(f"the service asked not to be called for another {asked:.0f} seconds")
            try:
                self._send(message)
                return
            except TryAgain as error:
                if error.after_seconds:
                    notification.not_before = datetime.now(UTC) + timedelta(seconds=error.after_seconds)
                if retry == self.channel.retries:
                    raise
                back_off = min(self.channel.retry_wait * 2**retry, LONGEST_WAIT_SECONDS)

    def _send(self, message: Message) -> None:
        notification = message.notification
        notification.attempts += 1
        notification.last_attempt_at = datetime.now(UTC)
        try:
            with self.connections, library_logs_muted():
                sender_of(self.channel).send(self.channel, message, self.report_url)
        except DeliveryError:
            raise
        except Exception as error:  # one sender's surprise must not stop the others, nor print a URL in a traceback
            raise MessageRefused(f"{type(error).__name__}: {error}") from None
        notification.status, notification.not_before, notification.error = "delivered", None, None
