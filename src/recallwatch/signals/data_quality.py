"""Alerts on days that failed quality, or lost their rows."""

from datetime import date

import numpy as np

from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.records import Alert, Finding, Verdict
from recallwatch.signals.wording import counted

SIGNAL, FAILED, LOSS = "data_quality", "failed", "loss"
# Two, so that a fault on every other day stays one alert.
CLEAN_DAYS = 2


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
        verdict.found.append(Finding(SIGNAL, FAILED, Unit(), new[0], None, float(len(new)), message, details))
    elif alert:
        since = max(calendar.index(date.fromisoformat(alert.details["last_news"])), -1) + 1
        mended = all(day < alert.started_on for day in failing)
        if mended or np.count_nonzero(calendar.predictions[since : today + 1]) >= CLEAN_DAYS:
            verdict.closed[alert.alert_id] = "recovered"
    return failing


def judge_loss(calendar: Calendar, alerts: list[Alert], verdict: Verdict) -> None:
    """Loss is known only as it stands now, so this is for a run's last day."""
    alert = next((alert for alert in alerts if alert.subject == LOSS), None)
    lost = [calendar.date(day) for day in calendar.lost]
    if alert and not lost:
        verdict.closed[alert.alert_id] = "recovered"
    elif lost and not alert:
        days = str(lost[0]) if len(lost) == 1 else f"{counted(len(lost), 'day')} from {lost[0]} to {lost[-1]}"
        message = (
            f"The source has lost over half of the predictions or labels of {days}. The stored figures are kept. "
            "Restore the rows, or run `recallwatch backfill --accept-loss` if they were meant to go."
        )
        verdict.found.append(Finding(SIGNAL, LOSS, Unit(), lost[0], None, float(len(lost)), message))
