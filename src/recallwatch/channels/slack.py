"""Slack's incoming webhooks."""

import html

from recallwatch.channels import http, text
from recallwatch.channels.notification import Message
from recallwatch.config.channels import Slack

PAUSE_SECONDS = 1.0  # one message a second is allowed
_LONGEST_TEXT = 4000
_SHORTEST_OPENING = 100  # however long the report's address is
_MOST_ALERTS = 5  # more is a wall of text in a chat


def send(channel: Slack, message: Message, report_url: str | None) -> None:
    event = message.event
    ending = _escaped(text.footer(event, report_url))
    opening = _escaped([text.title(event), *text.news_lines(event, _MOST_ALERTS)])
    room = max(_LONGEST_TEXT - len(ending) - 1, _SHORTEST_OPENING)
    payload = {
        "text": f"{text.shorten(opening, room)}\n{ending}",
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }
    http.post(channel.secret("url"), http.encode(payload), channel.timeout)


def _escaped(lines: list[str]) -> str:
    """Angle brackets make mentions and links. Slack decodes exactly the three entities written here."""
    return html.escape("\n".join(lines), quote=False)
