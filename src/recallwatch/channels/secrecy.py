"""Keeping a channel's secrets out of errors and logs."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import unquote

from recallwatch.channels.text import one_line, shorten

_SHORTEST_PART = 6
_LONGEST_REASON = 300
_held_back: ContextVar[list[str] | None] = ContextVar("held_back", default=None)


def _may_be_logged(record: logging.LogRecord) -> bool:
    warnings = _held_back.get()
    if warnings is not None and record.levelno >= logging.WARNING:
        warnings.append(record.getMessage())
    return warnings is None


# These log whole URLs, and a webhook's URL is its password.
for _name in ("httpx", "httpcore.http11", "apprise", "urllib3.connectionpool"):
    logging.getLogger(_name).addFilter(_may_be_logged)


@contextmanager
def library_logs_muted() -> Iterator[list[str]]:
    """Yields the warnings held back. Only this thread is muted: the host program's requests are still logged."""
    warnings: list[str] = []
    token = _held_back.set(warnings)
    try:
        yield warnings
    finally:
        _held_back.reset(token)


def safe_to_show(reason: str, secrets: Iterable[str]) -> str:
    """One short line with no secret. Servers quote what they were sent, so the parts of a URL are hidden too."""
    hidden = set()
    for secret in secrets:
        parts = re.split(r"[/:@?&=#]", secret)
        hidden |= {secret} | {form for part in parts for form in (part, unquote(part)) if len(form) >= _SHORTEST_PART}
    for secret in sorted(hidden, key=len, reverse=True):
        reason = reason.replace(secret, "***")
    return shorten(one_line(reason), _LONGEST_REASON)
