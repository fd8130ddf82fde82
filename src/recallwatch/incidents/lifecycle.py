"""From a day's verdict to alerts and incidents. An incident is the alerts that share its id."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from recallwatch.signals.records import (
    ABOUT_THE_DATA,
    JOINING_DAYS,
    NO_DATA,
    PAGING,
    Alert,
    Finding,
    Origin,
    Verdict,
    derived_id,
)


def advance(alerts: Sequence[Alert], verdict: Verdict, monitor: str, today: date, origin: Origin) -> list[Alert]:
    """A monitor's alerts, oldest first, after one more verdict."""
    alerts = [_changed(alert, verdict, today) if alert.is_open else alert for alert in alerts]
    open_keys = {alert.key for alert in alerts if alert.is_open}
    found = [finding for finding in verdict.found if finding.is_worsening or finding.key not in open_keys]
    found.sort(key=_prominence)
    ids = [
        derived_id(monitor, *finding.key, today, sum(a.key == finding.key and a.opened_on == today for a in alerts))
        for finding in found
    ]
    pages = [
        (finding, alert_id) for finding, alert_id in zip(found, ids, strict=True) if finding.pages and not finding.joins
    ]
    incident_id = _incident_to_join(alerts, [finding for finding, _ in pages], today)
    if pages and not incident_id:
        incident_id = derived_id("incident", pages[0][1])
    return alerts + [
        Alert(
            **vars(finding),
            alert_id=alert_id,
            incident_id=(finding.joins or incident_id) if finding.pages else None,
            opened_on=today,
            origin=origin,
        )
        for finding, alert_id in zip(found, ids, strict=True)
    ]


def _prominence(finding: Finding) -> tuple[object, ...]:
    return not finding.pages, not finding.is_worsening, PAGING.index(finding.signal) if finding.pages else 0


def _changed(alert: Alert, verdict: Verdict, today: date) -> Alert:
    if alert.alert_id in verdict.closed:
        return replace(alert, resolved_on=today, resolution=verdict.closed[alert.alert_id])
    if alert.alert_id in verdict.revised:
        return replace(alert, details=verdict.revised[alert.alert_id])
    return alert


def _incident_to_join(alerts: Sequence[Alert], pages: list[Finding], today: date) -> str | None:
    newest = next((alert.incident_id for alert in reversed(alerts) if alert.is_open and alert.pages), None)
    members = [alert for alert in alerts if alert.pages and alert.incident_id == newest]
    if not members or (today - members[0].opened_on).days > JOINING_DAYS:
        return None
    return None if any(_is_emergency(finding, members) for finding in pages) else newest


def _is_emergency(finding: Finding, incident: list[Alert]) -> bool:
    if finding.is_worsening or finding.signal == NO_DATA:
        return True
    # Trouble with the data and trouble with the model are different news, and wake different people.
    overall = {_is_about_data(alert) for alert in incident if alert.unit.segment is None}
    return finding.unit.segment is None and _is_about_data(finding) not in overall


def _is_about_data(finding: Finding) -> bool:
    return finding.signal in ABOUT_THE_DATA


def merge_replay(record: Sequence[Alert], replayed: Sequence[Alert]) -> list[Alert]:
    """The alerts on record, which a backfill may not touch, and those of its replay that do not repeat them."""

    def repeats(alert: Alert, kept: Alert) -> bool:
        same = alert.key == kept.key or (alert.incident_id is not None and alert.incident_id == kept.incident_id)
        ends = (found.resolved_on or date.max for found in (alert, kept))
        return same and max(alert.opened_on, kept.started_on) <= min(ends)

    repeated = {alert.group_id for alert in replayed if any(repeats(alert, kept) for kept in record)}
    taken = {alert.alert_id for alert in record}
    fresh = [alert for alert in replayed if alert.group_id not in repeated and alert.alert_id not in taken]
    return sorted([*record, *fresh], key=lambda alert: alert.opened_on)
