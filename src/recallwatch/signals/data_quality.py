"""Alerts on days that failed quality, or lost their rows."""

from datetime import date
from statistics import mode
from typing import Any

import numpy as np

from recallwatch.history.losses import Lost
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.records import DATA_QUALITY, Alert, Finding, Verdict
from recallwatch.signals.wording import counted

FAILED, LOSS = "failed", "loss"
# Two, so that a fault on every other day stays one alert.
CLEAN_DAYS = 2
# While a loss is open, another of its kind pages if it is as large, or of this many days. A purge that goes on taking
# a day in each run has asked its question, and only the first of those holds for it.
DAYS_THAT_ARE_ALWAYS_NEWS = 7

_DAYS = "days"
_WHAT_WAS_LOST = {
    Lost.PURGE: "sources lost their oldest rows, of {days}, which is more or newer than a monthly clean-up takes",
    Lost.PREDICTIONS: "source has lost over half of the predictions of {days}",
    Lost.LABELS: "labels of {days} are mostly gone from the source, or no longer match their predictions",
    Lost.SCORES: "source has lost over half of the scores of {days}",
    Lost.SEGMENT: "column {where} has turned NULL for most of the predictions of {days}",
    Lost.SLICE: "source has lost the predictions with {where} of {days}",
    Lost.SLICE_LABELS: "labels for {where} of {days} are gone from the source, or no longer match their predictions",
    None: "source has lost over half of the predictions or labels of {days}",  # as an earlier release found
}


def judge_quality(
    calendar: Calendar, today: int, alerts: list[Alert], reported: frozenset[date], verdict: Verdict
) -> frozenset[date]:
    """Adds to the verdict, and returns the days now known to fail."""
    failures = calendar.failures(today)
    alert = next((alert for alert in alerts if alert.subject == FAILED), None)
    if not (failures or reported or alert):
        return reported
    failing = frozenset(map(calendar.date, failures))
    new = sorted(failing - reported)
    details = {"last_news": calendar.date(today).isoformat()}
    if alert and new:
        verdict.revised[alert.alert_id] = details
    elif new:
        days = str(new[0]) if len(new) == 1 else f"{len(new)} days from {new[0]} to {new[-1]}"
        problems = failures[calendar.index(new[-1])].rstrip(".")
        message = f"Data quality failed on {days}: {problems}. Failed days are left out of drift verdicts."
        verdict.found.append(Finding(DATA_QUALITY, FAILED, Unit(), new[0], None, float(len(new)), message, details))
    elif alert:
        since = max(calendar.index(date.fromisoformat(alert.details["last_news"])), -1) + 1
        mended = all(day < alert.started_on for day in failing)
        if mended or np.count_nonzero(calendar.predictions[since : today + 1]) >= CLEAN_DAYS:
            verdict.closed[alert.alert_id] = "recovered"
    return failing


def judge_loss(calendar: Calendar, alerts: list[Alert], verdict: Verdict) -> None:
    """Loss is known only as it stands now, so this is for a run's last day."""
    lost = {row["day"].isoformat(): row for row in calendar.lost.iter_rows(named=True)}
    told: dict[str, str | None] = {}  # what an open alert has said that each day lost
    for alert in (alert for alert in alerts if alert.subject == LOSS):
        if _DAYS not in alert.details:  # it was raised by a release that did not list them
            verdict.revised[alert.alert_id] = {_DAYS: {day: row["lost"] for day, row in lost.items()}}
        days = verdict.revised.get(alert.alert_id, alert.details)[_DAYS]
        told |= {day: what for day, what in days.items() if day in lost}
        if lost.keys().isdisjoint(days):
            verdict.closed[alert.alert_id] = "recovered"
    new = [row for day, row in lost.items() if day not in told or told[day] not in (row["lost"], None)]
    is_of_a_new_kind = any(row["lost"] not in told.values() for row in new)
    is_sizeable = sum(row["lost"] != Lost.PURGE for row in new) >= DAYS_THAT_ARE_ALWAYS_NEWS
    if new and (is_of_a_new_kind or is_sizeable or len(new) >= len(told)):
        details = {_DAYS: {row["day"].isoformat(): row["lost"] for row in new}}
        message, size = _describe_loss(new, is_further=bool(told)), float(len(new))
        verdict.found.append(
            Finding(DATA_QUALITY, LOSS, Unit(), new[0]["day"], None, size, message, details, bool(told))
        )


def _describe_loss(rows: list[dict[str, Any]], *, is_further: bool) -> str:
    first, last = rows[0]["day"], rows[-1]["day"]
    days = str(first) if len(rows) == 1 else f"{counted(len(rows), 'day')} from {first} to {last}"
    what, where = mode((row["lost"], row["lost_where"]) for row in rows)
    found = _WHAT_WAS_LOST[what].format(days=days, where=where)
    if what == Lost.PURGE:
        cure = (
            "If that was meant, run `recallwatch backfill --accept-loss`, which keeps them. If not, restore the rows."
        )
    else:
        cure = "Restore the rows, or run `recallwatch backfill --accept-loss` to recompute those days without them."
    return f"{'A further loss: the' if is_further else 'The'} {found}. The stored figures are kept. {cure}"
