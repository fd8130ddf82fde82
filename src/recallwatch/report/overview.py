"""What the page opens with: what is broken, where, since when and on how many labels."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

from recallwatch.store.alerts import alert_rows
from recallwatch.store.connection import Store
from recallwatch.store.health import Health

MOST_INCIDENTS, MOST_ALERTS_OF_INCIDENT, MOST_NOTICES = 20, 12, 20

Alert = dict[str, Any]  # a row of `alerts`, with `headline`, `detail`, `n_labeled` and `n_positive`


@dataclass(frozen=True)
class Incident:
    lead: Alert
    others: list[Alert]
    n_others: int


@dataclass(frozen=True)
class Overview:
    incidents: list[Incident]
    n_incidents: int
    notices: list[Alert]
    n_notices: int
    troubles: list[tuple[str, str]]  # a monitor, and what is wrong with the monitoring of it


def overview(store: Store, monitors: list[Health]) -> Overview:
    alerts = alert_rows(store, [found.monitor for found in monitors], only_open=True)
    pages = sorted((alert for alert in alerts if alert["severity"] == "page"), key=_incident)
    notices = [alert for alert in alerts if alert["severity"] != "page"]
    grouped = [list(of_incident) for _, of_incident in groupby(pages, _incident)]
    grouped.sort(key=lambda of_incident: of_incident[0]["opened_on"], reverse=True)
    incidents = []
    for lead, *others in grouped[:MOST_INCIDENTS]:
        shown = [_with_evidence(store, alert) for alert in [lead, *others[:MOST_ALERTS_OF_INCIDENT]]]
        incidents.append(Incident(shown[0], shown[1:], len(others)))
    troubles = [(found.monitor, trouble) for found in monitors for trouble in _troubles(store, found)]
    return Overview(incidents, len(grouped), notices[::-1][:MOST_NOTICES], len(notices), troubles)


def _incident(alert: Alert) -> tuple[str, str]:
    return alert["monitor"], alert["incident_id"]


def _with_evidence(store: Store, alert: Alert) -> Alert:
    """The labels are those known now for the days since the onset; the message keeps those that raised the alert."""
    [(n_labeled, n_positive)] = store.rows(
        """SELECT coalesce(sum(n) FILTER (actual >= 0), 0), coalesce(sum(n) FILTER (actual = 1), 0) FROM internal.bins
        WHERE monitor = ? AND day >= ? AND (segment, segment_value, class) IS NOT DISTINCT FROM (?, ?, ?)""",
        *(alert[key] for key in ("monitor", "started_on", "segment", "segment_value", "class")),
    )
    headline, stop, detail = alert["message"].partition(". ")
    return alert | {
        "headline": headline + stop.strip(),
        "detail": detail,
        "n_labeled": n_labeled,
        "n_positive": n_positive,
    }


def _troubles(store: Store, found: Health) -> list[str]:
    troubles = []
    if found.error:
        troubles.append(f"The last run failed, so these figures may be old: {found.error}")
    elif found.stale and found.last_success_at:
        troubles.append(f"There has been no good run since {found.last_success_at:%Y-%m-%d %H:%M %Z}.")
    if found.undelivered:
        troubles.append(f"Notifications not delivered yet: {found.undelivered:,}. See `recallwatch deliveries`.")
    last = "SELECT n_undated, n_stray FROM runs WHERE monitor = ? AND status = 'ok' ORDER BY finished_at DESC LIMIT 1"
    for n_undated, n_stray in store.rows(last, found.monitor):
        if n_undated:
            troubles.append(f"Predictions left out because they have no time: {n_undated:,}.")
        if n_stray:
            troubles.append(f"Predictions left out because they are dated far from all others: {n_stray:,}.")
    return troubles
