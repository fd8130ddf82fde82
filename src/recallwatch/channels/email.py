"""Mail over SMTP. An incident is one thread, and a repeat has the same Message-ID."""

import smtplib
from contextlib import closing, suppress
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import format_datetime
from hashlib import sha256

from recallwatch.channels import text
from recallwatch.channels.notification import (
    DeliveryError,
    Message,
    MessageRefused,
    Notification,
    RecipientRefused,
    TryAgain,
)
from recallwatch.channels.tls import trust
from recallwatch.config.channels import Email, split_address

_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_PERMANENT = 500  # lower replies ask for another try
_LONGEST_SUBJECT = 200


def send(channel: Email, message: Message, report_url: str | None) -> None:
    """To one recipient, so that a full mailbox neither holds up the others' mail nor repeats it."""
    notification, (_, sender) = message.notification, split_address(channel.sender)
    try:
        with closing(_connect(channel)) as server:
            if channel.security == "starttls":
                server.starttls(context=trust())
            if channel.username:
                server.login(channel.username, channel.secret("password"))
            server.send_message(_compose(channel, notification, report_url), sender, [notification.recipient])
            with suppress(OSError):  # the message is already accepted
                server.quit()
    except smtplib.SMTPRecipientsRefused as error:
        code, said = error.recipients[notification.recipient]
        reason = f"{notification.recipient} refused with {_reply(code, said)}"
        raise (TryAgain if code < _PERMANENT else RecipientRefused)(reason) from None
    except smtplib.SMTPNotSupportedError as error:
        raise DeliveryError(f"{error} Check the channel's security, port and username") from None
    except smtplib.SMTPResponseException as error:
        reason = _reply(error.smtp_code, error.smtp_error)
        if error.smtp_code < _PERMANENT:
            raise TryAgain(reason) from None
        raise (MessageRefused if isinstance(error, smtplib.SMTPDataError) else DeliveryError)(reason) from None
    except OSError as error:
        raise TryAgain(f"network error: {error}") from None


def _connect(channel: Email) -> smtplib.SMTP:
    port = channel.port or _PORTS[channel.security]
    if channel.security == "tls":
        return smtplib.SMTP_SSL(channel.host, port, timeout=channel.timeout, context=trust())
    return smtplib.SMTP(channel.host, port, timeout=channel.timeout)


def _compose(channel: Email, notification: Notification, report_url: str | None) -> EmailMessage:
    event = notification.event
    message = EmailMessage()
    message["From"] = _header(channel.sender)
    message["To"] = [_header(recipient) for recipient in channel.to]
    message["Subject"] = _without_encoded_words(f"[recallwatch] {text.title(event, _LONGEST_SUBJECT)}")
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


def _header(written: str) -> Address:
    """Quotes the name, in which a comma would otherwise start another address."""
    name, address = split_address(written)
    username, _, domain = address.rpartition("@")
    return Address(_without_encoded_words(name), username, domain)


def _without_encoded_words(header: str) -> str:
    """One would be decoded into any characters at all, line breaks included."""
    return header.replace("=?", "= ?")


def _reply(code: int, said: bytes | str) -> str:
    return f"SMTP {code} {said.decode(errors='replace') if isinstance(said, bytes) else said}"
