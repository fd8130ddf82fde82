"""What the page opens with: what is broken, where, why, since when, and what to do about it."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from recallwatch.causes.cause import Cause
from recallwatch.config import Config
from recallwatch.incidents.next_steps import AFTER_A_FAILED_RUN, next_step
from recallwatch.signals.wording import first_sentence
from recallwatch.store import requests
from recallwatch.store.alerts import alert_rows
from recallwatch.store.causes import read_causes
from recallwatch.store.connection import Store
from recallwatch.store.health import Health
from recallwatch.store.report_reads import labels_since_onset
from recallwatch.zones import moment_text, zone

MOST_INCIDENTS, MOST_ALERTS_OF_INCIDENT, MOST_NOTICES, MOST_RESOLVED = 50, 12, 20, 5
TOLD_IN_FULL = 3  # incidents; the others get a line each

Alert = dict[str, Any]  # a row of `alerts`, with `headline` and `detail`, and with `n_labeled` once it is shown


@dataclass(frozen=True)
class Incident:
    lead: Alert
    others: list[Alert]
    n_others: int
    causes: list[Cause]
    next_step: str
    silence: requests.OperatorRequest | None

    @property
    def chart(self) -> dict[str, object] | None:
        """The best cause's slice against the rest, for the page's script."""
        if not self.causes or not self.causes[0].days:
            return None
        cause = asdict(self.causes[0])
        days = [point | {"day": str(point["day"])} for point in cause["days"]]
        since = str(self.lead["started_on"])
        return {"measure": cause["measure"], "place": cause["place"], "days": days, "since": since}

    @property
    def further_causes(self) -> list[Cause]:
        """Those that the lead alert's own message does not give."""
        return [cause for cause in self.causes if cause.message != self.lead["message"]]


@dataclass(frozen=True)
class Overview:
    incidents: list[Incident]
    further: list[Incident]
    n_incidents: int
    n_silenced: int
    notices: list[Alert]  # with `next_step`
    n_notices: int
    resolved: list[Incident]  # the latest. Their lead has the incident's own days
    troubles: list[tuple[str, str]]  # a monitor, and what is wrong with the monitoring of it


def overview(store: Store, config: Config, monitors: list[Health], now: datetime) -> Overview:
    names = [found.monitor for found in monitors]
    alerts = [with_headline(alert) for alert in alert_rows(store, names, only_open=False)]
    causes = {name: read_causes(store, name) for name in names}
    asked = {name: requests.known(store, config.store, name) for name in names}
    grouped: dict[tuple[str, str], list[Alert]] = {}
    for alert in (alert for alert in alerts if alert["severity"] == "page"):
        grouped.setdefault((alert["monitor"], alert["incident_id"]), []).append(alert)

    def silence(alert: Alert) -> requests.OperatorRequest | None:
        today = now.astimezone(zone(config.monitors[alert["monitor"]].timezone)).date()
        return requests.silence_in_force(asked[alert["monitor"]], today, alert["incident_id"])

    def incident(members: list[Alert], most_others: int = 0) -> Incident:
        lead, *others = (_with_labels(store, alert) for alert in members[: most_others + 1])
        found = causes[lead["monitor"]].get(lead["incident_id"], [])
        return Incident(lead, others, len(members) - 1, found, next_step(members, found), silence(lead))

    standing = [still for members in grouped.values() if (still := [a for a in members if not a["resolved_on"]])]
    standing.sort(key=lambda members: (not silence(members[0]), members[0]["opened_on"]), reverse=True)
    ended = [_as_a_whole(members) for members in grouped.values() if all(alert["resolved_on"] for alert in members)]
    ended.sort(key=lambda alert: alert["resolved_on"], reverse=True)
    notices = [alert for alert in alerts if alert["severity"] != "page" and not alert["resolved_on"]]
    return Overview(
        incidents=[incident(members, MOST_ALERTS_OF_INCIDENT) for members in standing[:TOLD_IN_FULL]],
        further=[incident(members) for members in standing[TOLD_IN_FULL:MOST_INCIDENTS]],
        n_incidents=len(standing),
        n_silenced=sum(bool(silence(members[0])) for members in standing),
        notices=[notice | {"next_step": next_step([notice], [])} for notice in notices[::-1][:MOST_NOTICES]],
        n_notices=len(notices),
        resolved=[incident([whole]) for whole in ended[:MOST_RESOLVED]],
        troubles=[(found.monitor, trouble) for found in monitors for trouble in _troubles(found)],
    )


def with_headline(alert: Alert) -> Alert:
    headline = first_sentence(alert["message"], alert["signal"], [alert["segment_value"], alert["class"]])
    return alert | {"headline": headline, "detail": alert["message"].removeprefix(headline).strip()}


def _as_a_whole(members: list[Alert]) -> Alert:
    first, last = min(alert["started_on"] for alert in members), max(alert["resolved_on"] for alert in members)
    return members[0] | {"started_on": first, "resolved_on": last}


def _with_labels(store: Store, alert: Alert) -> Alert:
    """The labels are those known now for the days since the onset; the message keeps those that raised the alert."""
    return alert if alert["resolved_on"] else alert | {"n_labeled": labels_since_onset(store, alert)}


def _troubles(found: Health) -> list[str]:
    troubles = []
    if found.error:
        troubles.append(f"The last run failed, so these figures may be old: {found.error} {AFTER_A_FAILED_RUN}.")
    elif found.last_run_at is None:
        troubles.append("It has never been run. Run `recallwatch backfill`.")
    elif not found.has_predictions:
        troubles.append("No predictions were found, so nothing is watched. Run `recallwatch check`.")
    elif found.last_success_at is None:
        troubles.append("Only a backfill has run, so nothing is sent yet. Schedule `recallwatch run`.")
    elif found.stale:
        since = moment_text(found.last_success_at)
        troubles.append(f"There has been no good run since {since}. Check the schedule, and run `recallwatch run`.")
    if found.undelivered:
        troubles.append(
            f"Notifications that failed and will be tried again: {found.undelivered:,}. See `recallwatch deliveries`."
        )
    return [*troubles, *filter(None, [found.label_gap]), *found.left_out]
