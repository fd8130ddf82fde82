"""What the page opens with: what is broken, where, since when and on how many labels."""

import re
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from recallwatch.store.alerts import alert_rows
from recallwatch.store.connection import Store
from recallwatch.store.health import Health
from recallwatch.store.report_reads import labels_since_onset

MOST_INCIDENTS, MOST_ALERTS_OF_INCIDENT, MOST_NOTICES, MOST_RESOLVED = 50, 12, 20, 5
TOLD_IN_FULL = 3  # incidents; the others get a line each
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")

Alert = dict[str, Any]  # a row of `alerts`, with `headline`, `detail` and `n_labeled`


@dataclass(frozen=True)
class Incident:
    lead: Alert
    others: list[Alert]
    n_others: int


@dataclass(frozen=True)
class Overview:
    incidents: list[Incident]
    further: list[Alert]  # the lead alerts of older incidents
    n_incidents: int
    notices: list[Alert]
    n_notices: int
    resolved: list[Alert]  # the latest rows of `incidents`, with `headline`
    troubles: list[tuple[str, str]]  # a monitor, and what is wrong with the monitoring of it


def overview(store: Store, monitors: list[Health]) -> Overview:
    alerts = alert_rows(store, [found.monitor for found in monitors], only_open=True)
    pages = sorted((alert for alert in alerts if alert["severity"] == "page"), key=_incident)
    notices = [alert for alert in alerts if alert["severity"] != "page"]
    grouped = [list(of_incident) for _, of_incident in groupby(pages, _incident)]
    grouped.sort(key=lambda of_incident: of_incident[0]["opened_on"], reverse=True)
    incidents = [
        Incident(
            _with_evidence(store, lead),
            [_with_evidence(store, alert) for alert in others[:MOST_ALERTS_OF_INCIDENT]],
            len(others),
        )
        for lead, *others in grouped[:TOLD_IN_FULL]
    ]
    return Overview(
        incidents=incidents,
        further=[_with_evidence(store, lead) for lead, *_ in grouped[TOLD_IN_FULL:MOST_INCIDENTS]],
        n_incidents=len(grouped),
        notices=notices[::-1][:MOST_NOTICES],
        n_notices=len(notices),
        resolved=_resolved(store, monitors),
        troubles=[(found.monitor, trouble) for found in monitors for trouble in _troubles(found)],
    )


def _resolved(store: Store, monitors: list[Health]) -> list[Alert]:
    incidents = store.frame(
        """FROM incidents WHERE list_contains(?, monitor) AND resolved_on IS NOT NULL
        ORDER BY resolved_on DESC, incident_id LIMIT ?""",
        [found.monitor for found in monitors],
        MOST_RESOLVED,
    )
    return [row | {"headline": _SENTENCE_END.split(row["message"])[0]} for row in incidents.to_dicts()]


def _incident(alert: Alert) -> tuple[str, str]:
    return alert["monitor"], alert["incident_id"]


def _with_evidence(store: Store, alert: Alert) -> Alert:
    """The labels are those known now for the days since the onset; the message keeps those that raised the alert."""
    n_labeled = labels_since_onset(store, alert)
    headline, *detail = _SENTENCE_END.split(alert["message"], maxsplit=1)
    return alert | {"headline": headline, "detail": "".join(detail), "n_labeled": n_labeled}


def _troubles(found: Health) -> list[str]:
    troubles = []
    if found.error:
        troubles.append(f"The last run failed, so these figures may be old: {found.error}")
    elif found.last_run_at is None:
        troubles.append("It has never been run. Run `recallwatch backfill`.")
    elif not found.has_predictions:
        troubles.append("No predictions were found, so nothing is watched. Run `recallwatch check`.")
    elif found.last_success_at is None:
        troubles.append("Only a backfill has run, so nothing is sent yet. Schedule `recallwatch run`.")
    elif found.stale:
        troubles.append(f"There has been no good run since {found.last_success_at:%Y-%m-%d %H:%M %Z}.")
    if found.undelivered:
        troubles.append(
            f"Notifications that failed and will be tried again: {found.undelivered:,}. See `recallwatch deliveries`."
        )
    return [*troubles, *filter(None, [found.label_gap]), *found.left_out]
