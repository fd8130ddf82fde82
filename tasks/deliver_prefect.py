"""Incidents as Prefect events, which automations can act on, and as artifacts, which people can read."""

import logging
import re
from dataclasses import asdict
from hashlib import sha256
from uuid import NAMESPACE_URL, uuid5

from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event

from recallwatch.channels import text
from recallwatch.incidents.events import Event

log = logging.getLogger(__name__)

_MOST_ALERTS = 50  # Prefect refuses large events
_MARKDOWN = re.compile(r"[\\`*_\[\]<>&|~#!:@$]")


def show_in_prefect(events: list[Event], report_url: str | None) -> None:
    try:
        for event in events:
            emit_event(
                f"recallwatch.{text.subject(event)}.{event.event}",
                resource={
                    "prefect.resource.id": f"recallwatch.{text.subject(event)}.{event.incident_id}",
                    "prefect.resource.name": event.incident_id,
                    "recallwatch.monitor": event.monitor,
                    "recallwatch.severity": event.severity,
                },
                payload=asdict(event) | {"alerts": event.alerts[:_MOST_ALERTS]},
                id=uuid5(NAMESPACE_URL, f"recallwatch:{event.event_id}"),
            )
            create_markdown_artifact(
                _markdown(event, report_url), key=_key(event), description=_literal(text.title(event))
            )
    except Exception as error:  # the pages are out, and recording that matters more than Prefect's copy
        log.warning("Prefect did not take the incidents' events and artifacts: %s", error)


def _key(event: Event) -> str:
    """One key per incident, so that Prefect shows its events as versions of one artifact."""
    name = re.sub(r"[^a-z0-9]+", "-", event.monitor.lower()).strip("-")[:60]
    return f"{text.subject(event)}-{name}-{sha256(event.incident_id.encode()).hexdigest()[:8]}"


def _markdown(event: Event, report_url: str | None) -> str:
    alerts = "\n".join(map(_literal, text.news_lines(event)))
    link = f"[Report](<{report_url}>)" if report_url else ""
    return "\n\n".join([f"### {_literal(text.title(event))}", alerts, *map(_literal, text.footer(event, None)), link])


def _literal(line: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", line)
