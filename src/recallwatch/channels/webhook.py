"""One JSON object per event, to any URL."""

import hmac
from dataclasses import asdict

from recallwatch.channels import http
from recallwatch.channels.notification import Message
from recallwatch.config.channels import Webhook


def send(channel: Webhook, message: Message, report_url: str | None) -> None:
    content = http.encode(asdict(message.event) | {"report_url": report_url})
    headers = http.bearer(channel.secret("token"))
    if key := channel.secret("signing_key"):
        headers["X-Recallwatch-Signature"] = "sha256=" + hmac.digest(key.encode(), content, "sha256").hex()
    http.post(channel.secret("url"), content, channel.timeout, headers)
