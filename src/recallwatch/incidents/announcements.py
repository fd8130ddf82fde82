"""The events that bring channels up to date: the difference between what is so and what they were told."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, Literal

from recallwatch.causes.cause import Cause
from recallwatch.incidents.events import Event
from recallwatch.incidents.next_steps import next_step
from recallwatch.signals.records import Alert, derived_id, grouped
from recallwatch.signals.wording import first_sentence

# For each incident (or notice) that has been announced: how many "alerts" it had, and the "silence" that has covered it
# since; or that it has "ended", once that has been announced too.
Told = dict[str, dict[str, Any]]

_ENDINGS = {
    "recovered": "Resolved",
    "accepted": "Accepted as the new reference",
    "retired": "Closed, since what it watched is gone",
}


def announce(
    monitor: str,
    alerts: Sequence[Alert],
    told: Told,
    silence_of: Callable[[str], str | None],
    causes: Mapping[str, Sequence[Cause]],
) -> tuple[list[Event], Told]:
    """`silence_of` identifies the silence that covers an incident. That holds back everything but the end of an
    announced incident, which wakes nobody and would otherwise stay open in the pager."""
    events, told = [], dict(told)
    for incident_id, members in grouped(alerts).items():
        known = told.get(incident_id)
        still_open = [alert for alert in members if alert.is_open]
        if not still_open:
            if known and not known.get("ended"):
                last = max(members, key=lambda alert: alert.resolved_on or date.min)
                lead = f"{_ENDINGS[last.resolution or 'recovered']} on {last.resolved_on}. It was: "
                events.append(_event("resolved", monitor, incident_id, members, lead, members))
                told[incident_id] = {"ended": True}
        elif silence := silence_of(incident_id):
            if known:
                told[incident_id] = known | {"silence": silence}
        else:
            if not known:
                events.append(_event("opened", monitor, incident_id, members, "", still_open))
            elif joined := members[known["alerts"] :]:
                events.append(_event("updated", monitor, incident_id, members, "Also: ", joined))
            elif ended := known.get("silence"):
                lead = "Still open as the silence ends: "
                events.append(_event("updated", monitor, incident_id, members, lead, still_open, ended))
            told[incident_id] = {"alerts": len(members)}
    return [_explained(event, causes.get(event.incident_id, ())) for event in events], told


def _explained(event: Event, causes: Sequence[Cause]) -> Event:
    """A pager may show nothing but the summary, so that names the cause too."""
    event = replace(event, next_step=next_step(event.alerts, causes))
    if event.event == "resolved" or not causes:
        return event
    headline = " ".join(causes[0].headline.split())
    is_told = headline.rstrip(".") in event.summary or f" where {causes[0].place} " in event.summary
    summary = event.summary if is_told else f"{event.summary}. {headline}"
    return replace(event, summary=summary, causes=[cause.row(rank) for rank, cause in enumerate(causes, 1)])


def _event(
    kind: Literal["opened", "updated", "resolved"],
    monitor: str,
    incident_id: str,
    members: list[Alert],
    lead: str,
    news: list[Alert],
    silence: str | None = None,
) -> Event:
    main = news[0]
    more = f" ({len(news) - 1} more {'alerts' if len(news) > 2 else 'alert'})" if len(news) > 1 else ""
    what = first_sentence(main.message, main.signal, [main.unit.value, main.unit.class_]).removesuffix(".")
    rows = [alert.row(monitor) for alert in members]
    return Event(
        kind,
        derived_id(incident_id, kind, *((len(members), silence) if kind == "updated" else ())),
        incident_id,
        monitor,
        "page" if main.pages else "notice",
        " ".join(f"{monitor}: {lead}{what}{more}".split()),
        [
            {name: value.isoformat() if isinstance(value, date) else value for name, value in row.items()}
            for row in rows
        ],
    )
