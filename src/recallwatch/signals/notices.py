"""Notices of shifts in volume, flag rate and scores. None shows that the model is worse, so none pages."""

from collections.abc import Callable, Sequence

import numpy as np

from recallwatch.arrays import Floats
from recallwatch.config import VERSION_SEGMENT
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.records import Alert, Finding, Verdict
from recallwatch.signals.reference import Period
from recallwatch.signals.shift_watch import ShiftWatch, dated, details_of
from recallwatch.signals.shifts import BASELINE_CYCLES, LeastShift, Shift, Steps
from recallwatch.signals.silent_failures.schedule import Schedule
from recallwatch.signals.traffic import FLAG_RATE, MEAN_SCORE, UNCERTAINTY, VOLUME, Measure, Traffic
from recallwatch.signals.wording import counted, percent, place, rounded

SUBJECT = "traffic"
SIGNALS: dict[Measure, str] = {
    VOLUME: "volume",
    FLAG_RATE: "flag_rate",
    MEAN_SCORE: "score_shift",
    UNCERTAINTY: "score_shift",
}
# The least shifts worth a notice: half as much volume again or a third less, and for the rest a share of the value.
LEAST_LOG_VOLUME, LEAST_OF_FLAG_RATE, LEAST_OF_SCORE = 0.4, 0.2, 0.1
# The one-sided tail of a notice. Traffic's own tails are heavier than Student's, so this is set on public streams,
# where it gives about one notice a year. Slices and classes must be further out, since there are many of them.
TAIL, SLICE_TAIL = 1e-4, 1e-6
# One day is enough where it is this many standard errors out, and has rows enough to be no accident.
GLARING_ERRORS, GLARING_ROWS = 12, 200
LEAST_ROWS = 30  # behind a mean. Scores of a few rows are far from normal
# A shift is a season if last year had this share of it, within this many weeks or batches of the same time.
SEASONAL_SHARE, SEASON_REACH = 0.5, 2
MOST_OPEN = 6
RECOVERED_SHARE = 1 / 3  # of the shift, that may be left


class Notices:
    def __init__(self, schedule: Schedule, traffic: Traffic, is_live: Callable[[Unit], bool]) -> None:
        self.monitor, self.calendar, self.traffic = schedule.monitor, schedule.calendar, traffic
        least: dict[Measure, LeastShift] = {
            VOLUME: lambda usual: np.full_like(usual, LEAST_LOG_VOLUME),
            FLAG_RATE: lambda usual: LEAST_OF_FLAG_RATE * _from_the_nearer_end(usual),
            MEAN_SCORE: lambda usual: LEAST_OF_SCORE * np.abs(usual),
        }
        if self.monitor.has_probabilities:
            least[MEAN_SCORE] = least[UNCERTAINTY] = lambda usual: LEAST_OF_SCORE * _from_the_nearer_end(usual)
        self.watch = ShiftWatch(schedule, traffic, list(filter(is_live, traffic.units)), least, TAIL)

    def judge(self, today: int, alerts: Sequence[Alert], period: Period, verdict: Verdict) -> None:
        """`alerts` has the resolved ones too."""
        earlier = [alert for alert in alerts if alert.subject == SUBJECT]
        standing = [alert for alert in earlier if alert.is_open]
        for alert in standing:
            self._close(today, alert, verdict)
        # A class is left out once its slice has a notice, since classes move together.
        taken = {(alert.signal, alert.unit._replace(class_=None)) for alert in standing}
        for shift in self.watch.shifts(today, period):
            unit, signal = self.traffic.units[shift.column], SIGNALS[shift.measure]
            if (key := (signal, unit._replace(class_=None))) in taken or len(taken) >= MOST_OPEN:
                continue
            same = [alert for alert in earlier if (alert.signal, alert.unit) == (signal, unit)]
            if any(self.watch.repeats(today, shift, alert) for alert in same):
                continue
            if self._is_worth_a_notice(today, shift, unit, period):
                taken.add(key)
                verdict.found.append(self._finding(shift, unit))

    def _is_worth_a_notice(self, today: int, shift: Shift, unit: Unit, period: Period) -> bool:
        if unit != Unit() and shift.tail > SLICE_TAIL:
            return False
        if unit.segment is not None and shift.is_slow:  # slices wax and wane all the time
            return False
        steps = self.watch.steps(today)
        rows = shift.rows
        if shift.measure == VOLUME:
            rows = max(rows, np.exp(shift.before) * len(shift.recent))
        is_glaring = shift.standard_errors >= GLARING_ERRORS and rows >= GLARING_ROWS
        if rows < LEAST_ROWS or not (shift.has_lasted or is_glaring) or _is_seasonal(shift, steps):
            return False
        if shift.measure == VOLUME:  # classes share their slice's rows, and versions take over from each other
            return unit.class_ is None and unit.segment != VERSION_SEGMENT
        if shift.measure == FLAG_RATE and self.monitor.kind == "multiclass" and unit.class_ is None:
            return False  # every answer flags some class, so this is coverage, which pages
        if shift.measure == FLAG_RATE:  # a declared threshold move is meant to change it
            first = (
                max(period.first, self.calendar.first)
                if shift.is_slow
                else self.calendar.date(steps.day[shift.baseline.min()])
            )
            last = self.calendar.date(steps.day[shift.recent[-1]])
            return not any(first < threshold.since <= last for threshold in self.monitor.threshold)
        return True

    def _close(self, today: int, alert: Alert, verdict: Verdict) -> None:
        steps, age = self.watch.steps(today), today - self.calendar.index(alert.opened_on)
        if steps.on(today) is None or age < steps.cycle:
            return
        measure = next((measure for measure in SIGNALS if measure.name == alert.details.get("measure")), None)
        if measure and alert.unit in self.watch.column:
            recent = self.watch.recent(alert.unit, today)
            left = (recent.value(measure) - alert.details["level"]) / alert.details["shift"]
            if measure.size(recent.sums) and left < RECOVERED_SHARE:
                verdict.closed[alert.alert_id] = "recovered"
                return
        if age >= self.watch.lifetime(today):
            verdict.closed[alert.alert_id] = "retired"

    def _finding(self, shift: Shift, unit: Unit) -> Finding:
        before, now, since = shift.before, shift.now, self.calendar.date(shift.since)
        moved = "rose" if now > before else "fell"
        if shift.measure == VOLUME:
            before, now = np.exp(before), np.exp(now)
            each = "day" if self.watch.schedule.cadence(shift.since).is_daily else "batch"
            what = f"Volume{place(unit)} {moved} from about {before:,.0f} to {counted(now, 'prediction')} a {each}"
        elif shift.measure == FLAG_RATE:
            what = f"The share flagged{place(unit)} {moved} from {percent(before)} to {percent(now)}"
        elif shift.measure == MEAN_SCORE:
            what = f"The mean score{place(unit)} {moved} from {before:.3g} to {now:.3g}"
        else:
            way = "the middle" if now > before else "the extremes"
            what = f"Scores{place(unit)} moved towards {way} (mean of s(1 - s) from {before:.3g} to {now:.3g})"
        message = f"{what} {dated(shift, since)}. This needs no labels, and does not show that the model is worse."
        values = rounded(before), rounded(now)
        return Finding(SIGNALS[shift.measure], SUBJECT, unit, since, *values, message, details_of(shift))


def _is_seasonal(shift: Shift, steps: Steps) -> bool:
    """Whether a span as long moved the same way at this time last year. A slow shift has its own test of that."""
    reach = SEASON_REACH * steps.cycle
    start = shift.recent[-1] - steps.year - reach
    before = steps.total(steps.last(BASELINE_CYCLES * steps.cycle, start - steps.cycle), shift.column)
    if shift.is_slow or not before.sums.rows:
        return False
    ends = range(start, start + 2 * reach + 1, steps.cycle if len(shift.recent) == 1 else 1)  # a day keeps its weekday
    spans = (steps.total(steps.last(len(shift.recent), end), shift.column) for end in ends)
    values = np.array([span.value(shift.measure) for span in spans if span.days and shift.measure.size(span.sums)])
    weekday_effect = shift.before - shift.level
    moves = values - before.value(shift.measure) - weekday_effect
    return bool((moves / (shift.now - shift.before) >= SEASONAL_SHARE).any())


def _from_the_nearer_end(share: Floats) -> Floats:
    return np.minimum(share, 1 - share)
