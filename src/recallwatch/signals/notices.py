"""What can be said before labels come. None of it shows that the model is worse, so none of it pages."""

import numpy as np

from recallwatch.arrays import Integers, Mask
from recallwatch.config import Monitor
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.drift.spans import deviate
from recallwatch.signals.records import Alert, Finding, Verdict
from recallwatch.signals.traffic import FLAG_RATE, MEAN_SCORE, UNCERTAINTY, VOLUME, WEEK, Traffic, departures
from recallwatch.signals.wording import counted, percent, place, rounded

SIGNALS = {VOLUME: "volume", FLAG_RATE: "flag_rate", MEAN_SCORE: "score_shift", UNCERTAINTY: "score_shift"}
SUBJECT, MISMATCH = "traffic", "threshold_mismatch"
# The least shift worth a notice: in log volume, and for the rest as a share of the usual value.
LEAST_SHIFT = np.array([0.4, 0.2, 0.1, 0.1])
DAILY_CHANCE = 1e-4  # for each class and series of a monitor with one class
MOST_A_DAY = 6
MISMATCH_SHARE, MISMATCH_ROWS = 0.005, 3


class TrafficWatch:
    """Judges days against one set of reference days."""

    def __init__(self, monitor: Monitor, calendar: Calendar, traffic: Traffic, reference: Integers) -> None:
        self.monitor, self.calendar = monitor, calendar
        self.units = [Unit(class_=name) for name in traffic.classes]
        judged = (np.arange(calendar.size) > reference[-1]) & calendar.passed_on_the_day()
        self.found = found = departures(*traffic.series(calendar.predictions), calendar.weekday, reference, judged)
        ranks = not monitor.has_probabilities
        scale = np.abs(found.usual) if ranks else np.minimum(found.usual, 1 - found.usual)
        scale[..., VOLUME] = 1
        size, least = np.abs(found.shift), LEAST_SHIFT * np.maximum(scale, 1e-9)
        if ranks:
            size[..., UNCERTAINTY] = 0
        self.shifted: Mask = (found.strength > deviate(DAILY_CHANCE / 2 / len(self.units))) & (size >= least)
        near = (found.strength < 1.5) | (size < least / 2)
        self.settled: Mask = near[:, 1] & (found.days[:, 1] >= 3) & ~self.shifted[:, 0]
        self._any_shifted = self.shifted.any((1, 2, 3))

    def judge(self, today: int, alerts: list[Alert], verdict: Verdict) -> None:
        standing = [alert for alert in alerts if alert.subject == SUBJECT and alert.unit in self.units]
        for alert in standing:
            watched = [series for series, signal in SIGNALS.items() if signal == alert.signal]
            is_week_old = today - self.calendar.index(alert.opened_on) >= WEEK
            if is_week_old and self.settled[today, self.units.index(alert.unit), watched].all():
                verdict.closed[alert.alert_id] = "recovered"
        if self._any_shifted[today]:
            strength = self.found.strength[today] * self.shifted[today]
            taken = {(alert.signal, alert.unit) for alert in standing}
            for span, column, series in sorted(np.argwhere(strength).tolist(), key=lambda at: -strength[tuple(at)]):
                if (key := (SIGNALS[series], self.units[column])) not in taken and len(taken) < MOST_A_DAY:
                    taken.add(key)
                    verdict.found.append(self._finding(today, span, column, series))

    def _finding(self, today: int, span: int, column: int, series: int) -> Finding:
        at, unit = (today, span, column, series), self.units[column]
        before, now = self.found.usual[at], self.found.usual[at] + self.found.shift[at]
        since = self.calendar.date(max(today - span * (WEEK - 1), 0))
        moved = "rose" if now > before else "fell"
        if series == VOLUME:
            before, now = np.exp(before), np.exp(now)
            what = f"Volume {moved} from about {before:,.0f} to {counted(now, 'prediction')} a day"
        elif series == FLAG_RATE:
            what = f"The share flagged{place(unit)} {moved} from {percent(before)} to {percent(now)}"
        elif series == MEAN_SCORE:
            what = f"The mean score{place(unit)} {moved} from {before:.3g} to {now:.3g}"
        else:
            way = "the middle" if now > before else "the extremes"
            what = f"Scores{place(unit)} moved towards {way} (mean of s(1 - s) from {before:.3g} to {now:.3g})"
        message = f"{what} since {since}. This needs no labels, and does not show that the model is worse."
        return Finding(SIGNALS[series], SUBJECT, unit, since, rounded(before), rounded(now), message)


def judge_threshold(monitor: Monitor, calendar: Calendar, today: int, alerts: list[Alert], verdict: Verdict) -> None:
    """Logged decisions that are not what the score and the configured threshold give."""
    alert = next((alert for alert in alerts if alert.signal == MISMATCH), None)
    differing, rows = calendar.disagreements[today], calendar.predictions[today]
    if alert:
        week = slice(max(today - WEEK + 1, 0), today + 1)
        if rows and calendar.disagreements[week].sum() < MISMATCH_SHARE / 2 * calendar.predictions[week].sum():
            verdict.closed[alert.alert_id] = "recovered"
    elif differing >= max(MISMATCH_SHARE * rows, MISMATCH_ROWS):
        day = calendar.date(today)
        rule = "the top score" if monitor.declared_classes else f"a threshold of {monitor.threshold_on(day):g}"
        message = (
            f"{counted(differing, 'logged decision')} ({percent(differing / rows)}) on {day} are not what {rule} "
            "gives. Metrics follow the logged decisions. Either the live rule has changed, or the configured one is "
            "out of date."
        )
        verdict.found.append(Finding(MISMATCH, MISMATCH, Unit(), day, 0.0, rounded(differing / rows), message))
