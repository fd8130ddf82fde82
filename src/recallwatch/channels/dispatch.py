"""Sending each channel its notifications: in order, with retries, and side by side with the other channels."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from importlib import import_module
from types import ModuleType

from recallwatch.channels.notification import DeliveryError, MessageRefused, Notification, TryAgain
from recallwatch.channels.secrecy import library_logs_muted, safe_to_show
from recallwatch.config import Config
from recallwatch.config.channels import Channel
from recallwatch.errors import InputError

LONGEST_WAIT_SECONDS = 120.0
# Order gives way here, or one message that a channel will never take would cost every later page.
REFUSALS_BEFORE_OVERTAKING = 2


def sender_of(channel: Channel) -> ModuleType:
    """The module with the channel's `send`. The package's docstring says what else it may define."""
    return import_module(f"recallwatch.channels.{channel.type}")


def setting_fault(channel: Channel) -> str | None:
    """Why this channel cannot work here, as far as that shows without sending."""
    try:
        channel.secrets()
        if validate := getattr(sender_of(channel), "validate", None):
            with library_logs_muted():
                validate(channel)
    except InputError as error:
        return str(error)
    return None


def needs_repeats(config: Config, name: str) -> bool:
    return name in config.channels and getattr(sender_of(config.channels[name]), "FORGETS", False)


def dispatch(config: Config, notifications: Sequence[Notification]) -> None:
    """Try to deliver, and note on each notification how that went."""
    queues: dict[str, list[Notification]] = {}
    for notification in notifications:
        queues.setdefault(notification.channel, []).append(notification)
    stopping = threading.Event()
    with ThreadPoolExecutor(len(queues) or 1, "channel") as pool:
        try:
            for drained in [pool.submit(_drain, config, name, queue, stopping) for name, queue in queues.items()]:
                drained.result()
        finally:
            stopping.set()  # on Ctrl-C, do not sit out the back-off


def _drain(config: Config, name: str, queue: list[Notification], stopping: threading.Event) -> None:
    channel = config.channels.get(name)
    if channel is None:
        queue[0].error = f"the configuration no longer has [channels.{name}]"
        return
    if fault := setting_fault(channel):
        queue[0].error = fault.rstrip(".")
        return
    held_back: set[str] = set()
    pause = 0.0
    for notification in queue:
        if notification.event.incident_id in held_back:
            continue
        if stopping.wait(pause):
            return
        pause = getattr(sender_of(channel), "PAUSE_SECONDS", 0.0)
        try:
            _send_with_retries(channel, notification, config.report_url, stopping)
        except DeliveryError as error:
            notification.error = safe_to_show(str(error), channel.secrets())
            if not isinstance(error, MessageRefused):
                return
            notification.refusals += 1
            if notification.refusals < REFUSALS_BEFORE_OVERTAKING:
                return
            held_back.add(notification.event.incident_id)


def _send_with_retries(
    channel: Channel, notification: Notification, report_url: str | None, stopping: threading.Event
) -> None:
    back_off = 0.0
    for retry in range(channel.retries + 1):
        asked = (notification.not_before - datetime.now(UTC)).total_seconds() if notification.not_before else 0.0
        if asked > LONGEST_WAIT_SECONDS or stopping.wait(max(asked, back_off)):
            raise TryAgain(f"the service asked not to be called for another {asked:.0f} seconds")
        try:
            return _send(channel, notification, report_url)
        except TryAgain as error:
            if error.after_seconds:
                notification.not_before = datetime.now(UTC) + timedelta(seconds=error.after_seconds)
            if retry == channel.retries:
                raise
            back_off = min(channel.retry_wait * 2**retry, LONGEST_WAIT_SECONDS)
    return None


def _send(channel: Channel, notification: Notification, report_url: str | None) -> None:
    notification.attempts += 1
    notification.last_attempt_at = datetime.now(UTC)
    try:
        with library_logs_muted():
            remark = sender_of(channel).send(channel, notification, report_url)
    except DeliveryError:
        raise
    except Exception as error:  # one sender's surprise must not stop the others, nor print a URL in a traceback
        raise MessageRefused(f"{type(error).__name__}: {error}") from None
    notification.delivered, notification.not_before = True, None
    notification.error = remark and safe_to_show(remark, channel.secrets())
