"""Mail over SMTP. An incident is one thread, and a repeat has the same Message-ID."""

import smtplib
import ssl
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import format_datetime
from hashlib import sha256

from recallwatch.channels import text
from recallwatch.channels.notification import DeliveryError, MessageRefused, Notification, TryAgain
from recallwatch.config.channels import Email

_PORTS = {"starttls": 587, "tls": 465, "none": 25}


def send(channel: Email, notification: Notification, report_url: str | None) -> str | None:
    """Returns a remark if the server refused some of the recipients for good."""
    try:
        with closing(_connect(channel)) as server:
            if channel.security == "starttls":
                server.starttls(context=ssl.create_default_context())
            if channel.username:
                server.login(channel.username, channel.secret("password"))
            refused = server.send_message(_compose(channel, notification, report_url))
            with suppress(OSError):  # the message is already accepted
                server.quit()
    except smtplib.SMTPRecipientsRefused as error:
        raise _about_recipients(error.recipients) from None
    except smtplib.SMTPNotSupportedError as error:
        raise DeliveryError(f"{error} Check the channel's security, port and username") from None
    except smtplib.SMTPResponseException as error:
        reason = _reply(error.smtp_code, error.smtp_error)
        if error.smtp_code < 500:
            raise TryAgain(reason) from None
        raise (MessageRefused if isinstance(error, smtplib.SMTPDataError) else DeliveryError)(reason) from None
    except OSError as error:
        raise TryAgain(f"network error: {error}") from None
    if not refused:
        return None
    if isinstance(failure := _about_recipients(refused), TryAgain):
        raise failure
    return str(failure)


def _connect(channel: Email) -> smtplib.SMTP:
    port = channel.port or _PORTS[channel.security]
    if channel.security == "tls":
        return smtplib.SMTP_SSL(channel.host, port, timeout=channel.timeout, context=ssl.create_default_context())
    return smtplib.SMTP(channel.host, port, timeout=channel.timeout)


def _compose(channel: Email, notification: Notification, report_url: str | None) -> EmailMessage:
    event = notification.event
    message = EmailMessage()
    message["From"] = channel.sender
    message["To"] = ", ".join(channel.to)
    # "=?" starts an encoded word, which would be decoded into any characters at all, line breaks included.
    message["Subject"] = f"[recallwatch] {text.title(event, 200)}".replace("=?", "= ?")
    message["Date"] = format_datetime(notification.queued_at)
    message["Auto-Submitted"] = "auto-generated"
    thread = _message_id(event.incident_id)
    message["Message-ID"] = _message_id(event.event_id)
    message["References"] = thread
    if event.event != "opened":
        message["In-Reply-To"] = thread
    message.set_content(f"{text.title(event)}\n\n{text.body(event, report_url)}\n", cte="quoted-printable")
    return message


def _message_id(name: str) -> str:
    return f"<{sha256(name.encode()).hexdigest()[:32]}@recallwatch.invalid>"


def _about_recipients(refused: dict[str, tuple[int, bytes]]) -> DeliveryError:
    reason = "; ".join(f"{address} refused with {_reply(*reply)}" for address, reply in refused.items())
    return TryAgain(reason) if any(code < 500 for code, _ in refused.values()) else DeliveryError(reason)


def _reply(code: int, said: bytes | str) -> str:
    return f"SMTP {code} {said.decode(errors='replace') if isinstance(said, bytes) else said}"
