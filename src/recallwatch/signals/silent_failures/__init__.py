"""Failures that leave no wrong metric behind, because something has stopped."""

from recallwatch.signals.drift.limits import daily_chance
from recallwatch.signals.records import Alert, Verdict
from recallwatch.signals.silent_failures.no_flags import FLAGS, NoFlags
from recallwatch.signals.silent_failures.no_labels import LABELS, LabelLag, NoLabels
from recallwatch.signals.silent_failures.no_predictions import PREDICTIONS, NoPredictions
from recallwatch.signals.silent_failures.schedule import Schedule
from recallwatch.signals.target_counts import Outcomes
from recallwatch.signals.traffic import Traffic

__all__ = ["FLAGS", "LABELS", "PREDICTIONS", "LabelLag", "SilentFailures"]

# Shares of the day's chance of a false page. Labels and flags bunch more in life than a negative binomial allows.
LABELS_SHARE, FLAGS_SHARE = 1 / 3, 1 / 10


class SilentFailures:
    def __init__(self, schedule: Schedule, traffic: Traffic, source: Outcomes) -> None:
        chance = daily_chance(schedule.monitor.false_pages_per_year)
        self._predictions = NoPredictions(schedule, chance)
        self._labels = NoLabels(schedule, LABELS_SHARE * chance)
        self._flags = NoFlags(schedule, traffic, source, FLAGS_SHARE * chance)
        self.look_at_lag = self._labels.look_at_lag

    def judge(self, today: int, alerts: list[Alert], first: int, lag: LabelLag, verdict: Verdict) -> None:
        """`alerts` has the resolved ones too, and what is normal is learned from day `first` on."""

        def about(subject: str) -> list[Alert]:
            return [alert for alert in alerts if alert.subject == subject]

        self._predictions.judge(today, about(PREDICTIONS), first, verdict)
        self._labels.judge(today, about(LABELS), first, lag, verdict)
        self._flags.judge(today, about(FLAGS), first, verdict)
