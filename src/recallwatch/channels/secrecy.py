"""Keeping a channel's secrets out of errors and logs."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import unquote

_SHORTEST_PART = 6
_sending = ContextVar("sending", default=False)

# These log whole URLs, and a webhook's URL is its password.
for _name in ("httpx", "httpcore.http11", "apprise", "urllib3.connectionpool"):
    logging.getLogger(_name).addFilter(lambda _record: not _sending.get())


@contextmanager
def library_logs_muted() -> Iterator[None]:
    """For this thread only, so that the host program's own requests are still logged."""
    token = _sending.set(True)
    try:
        yield
    finally:
        _sending.reset(token)


def redact(text: str, secrets: Iterable[str]) -> str:
    """Servers quote what they were sent, so the parts of a URL are hidden as well as the whole."""
    hidden = set()
    for secret in secrets:
        parts = re.split(r"[/:@?&=#]", secret)
        hidden |= {secret} | {form for part in parts for form in (part, unquote(part)) if len(form) >= _SHORTEST_PART}
    for secret in sorted(hidden, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text
