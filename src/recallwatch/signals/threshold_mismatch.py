"""The notice for logged decisions that are not what the score and the configured threshold give."""

from recallwatch.config import Monitor
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.records import Alert, Finding, Verdict
from recallwatch.signals.wording import counted, percent, rounded

MISMATCH = "threshold_mismatch"
# Fewer than this are a rule applied by hand, or rounding at the threshold.
MISMATCH_SHARE, MISMATCH_ROWS = 0.005, 3
RECOVERY_DAYS = 7  # with under half that share


def judge_threshold(monitor: Monitor, calendar: Calendar, today: int, alerts: list[Alert], verdict: Verdict) -> None:
    alert = next((alert for alert in alerts if alert.signal == MISMATCH), None)
    differing, rows = calendar.disagreements[today], calendar.predictions[today]
    if alert:
        week = slice(max(today - RECOVERY_DAYS + 1, 0), today + 1)
        if rows and calendar.disagreements[week].sum() < MISMATCH_SHARE / 2 * calendar.predictions[week].sum():
            verdict.closed[alert.alert_id] = "recovered"
    elif differing >= max(MISMATCH_SHARE * rows, MISMATCH_ROWS):
        day = calendar.date(today)
        rule = monitor.decision_rule_on(day)
        message = (
            f"{counted(differing, 'logged decision')} ({percent(differing / rows)}) on {day} are not what {rule} "
            "gives. Metrics follow the logged decisions. Either the live rule has changed, or the configured one is "
            "out of date."
        )
        verdict.found.append(Finding(MISMATCH, MISMATCH, Unit(), day, 0.0, rounded(differing / rows), message))
