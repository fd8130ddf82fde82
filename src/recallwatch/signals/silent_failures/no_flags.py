"""The page for a model that has flagged nothing, or no longer predicts a class."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import logit, pdtrc

from recallwatch.arrays import Floats, Integers, Mask, quotient
from recallwatch.signals.calendar import WEEK
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.records import Alert, Finding, Verdict
from recallwatch.signals.silent_failures.normal_days import normal_days
from recallwatch.signals.silent_failures.schedule import Schedule
from recallwatch.signals.silent_failures.streams import SETTLED_DAYS, Gap, Stream, negative_binomial_cdf
from recallwatch.signals.target_counts import Outcomes
from recallwatch.signals.traffic import Traffic
from recallwatch.signals.wording import counted, percent, rounded

FLAGS = "flags"
RESUMED_SHARE = 0.1  # of the usual flag rate
# Scores this many standard deviations below their usual level have collapsed, and are not just low.
COLLAPSE_DEVIATIONS = 6
LEAST_SCORE = 1e-6  # keeps the log odds of a mean score finite
# Labels vouch for low scores when those are under half their usual level, and positives have fallen with them:
# to at most twice what the scores say, which allows for a model that is poorly calibrated at low scores.
LOW_SCORE_SHARE, MOST_POSITIVES_RATIO = 0.5, 2
VOUCHING_TAIL = 0.01
# A class has left the labels too once they would have held this many of it, at its rate over so many days before.
LEAST_EXPECTED_LABELS, USUAL_RATE_DAYS = 3, 28
NEARLY_LABELLED = 0.9  # a day with this share of its labels can vouch before it is final


class NoFlags:
    def __init__(self, schedule: Schedule, traffic: Traffic, source: Outcomes, chance: float) -> None:
        self.schedule, self.monitor, self.calendar = schedule, schedule.monitor, schedule.calendar
        self.sums, self.source = traffic.sums, source
        overall = {unit: column for column, unit in enumerate(traffic.units) if unit.segment is None}
        self._columns = {unit: column for unit, column in overall.items() if unit.class_ is not None} or overall
        self.streams = {
            unit: Stream(self.sums.flagged[:, column], self.sums.decided[:, column], self.calendar.weekday)
            for unit, column in self._columns.items()
        }
        self.chance = chance / len(self.streams)
        # A quick screen, [day, class]: no gap is less likely than Poisson counts would make it, even at twice the rate.
        self._suspect = np.array([np.exp(-2 * stream.shortfall()) < chance for stream in self.streams.values()]).T

    def judge(self, today: int, earlier: Sequence[Alert], first: int, verdict: Verdict) -> None:
        """`earlier` are this signal's alerts, open or not. Habits are learned from day `first` on."""
        standing = {alert.unit: alert for alert in earlier if alert.is_open}
        for unit, alert in standing.items():
            if stream := self.streams.get(unit):
                least = RESUMED_SHARE * (alert.reference_value or 0) * stream.exposure[today]
                if stream.counts[today] > least:
                    verdict.closed[alert.alert_id] = "recovered"
                elif self._is_retired(unit, self.calendar.index(alert.started_on), today):
                    verdict.closed[alert.alert_id] = "retired"
        if not self._suspect[today].any() or today in self.calendar.failures(today):
            return
        for (unit, stream), is_suspect in zip(self.streams.items(), self._suspect[today], strict=True):
            if is_suspect and unit not in standing:
                normal = normal_days(self.calendar, [alert for alert in earlier if alert.unit == unit], first)
                is_daily = self.schedule.cadence(today).is_daily
                gap = (stream if is_daily else stream.of_batches()).gap(today, normal, self.chance)
                if (
                    gap
                    and not self._is_retired(unit, gap.first, today)
                    and not self._scores_are_just_low(unit, gap, today, normal)
                ):
                    verdict.found.append(self._finding(unit, gap, today))

    def _is_retired(self, unit: Unit, first: int, today: int) -> bool:
        """Whether the class itself has gone since day `first`: from the model's scores, or from the labels too."""
        if unit.class_ is None:
            return False
        latest = self.sums.at(today, self._columns[unit])
        if self.monitor.kind == "multiclass" and latest.scored and not latest.score_sum:
            return True
        known = self.source.arrivals([unit], max(first - USUAL_RATE_DAYS, 0), today)
        known = known.filter(pl.col("day") + pl.col("age") <= today)
        # Earlier days are cut at the mean age of the gap's, since a class's labels may be the slowest to come.
        before = known.filter(pl.col("day") < first, pl.col("age") <= (today - first) // 2)
        during = known.filter(pl.col("day") >= first)
        (usual, usual_labels), (seen, labels) = (
            (float(rows.filter(actual=1)["n"].sum()), float(rows["n"].sum())) for rows in (before, during)
        )
        expected = labels * quotient(usual, usual_labels)
        return bool(expected >= LEAST_EXPECTED_LABELS and seen <= RESUMED_SHARE * expected)

    def _scores_are_just_low(self, unit: Unit, gap: Gap, today: int, normal: Mask) -> bool:
        stream, column = self.streams[unit], self._columns[unit]
        scored = self.sums.scored[:, column]
        past = stream.normal_days_before(gap.first, normal & (scored > 0))
        run = gap.first + np.flatnonzero(stream.empty[gap.first : today + 1])
        if len(past) < SETTLED_DAYS or not scored[run].all():
            return False
        score = self.sums.score_sum[:, column] / np.maximum(scored, 1)
        if self.monitor.has_probabilities:
            if self._labels_vouch(unit, score, past, run, today):
                return True
            score = logit(score.clip(LEAST_SCORE, 1 - LEAST_SCORE))
        return (
            not _has_collapsed(score[past], score[run]) and _chance_of_no_flags(stream, score, past, run) > self.chance
        )

    def _labels_vouch(self, unit: Unit, score: Floats, past: Integers, run: Integers, today: int) -> bool:
        """Whether those of the gap's days that have their labels had as few positives as their low scores said."""
        calendar = self.calendar
        if score[run].mean() >= LOW_SCORE_SHARE * score[past].mean():
            return False
        known = self.source.arrivals([unit], int(past[0]), today).filter(pl.col("day") + pl.col("age") <= today)
        day, actual, weight, weight_sq = (known[name].to_numpy() for name in ("day", "actual", "weight", "weight_sq"))
        labels, positives, squares = (
            np.bincount(day, sums, calendar.size) for sums in (weight, weight * actual, weight_sq)
        )
        is_labelled = calendar.labelled(np.arange(calendar.size), today) >= NEARLY_LABELLED * calendar.predictions
        past, run = (days[(is_labelled | (calendar.final_on <= today))[days]] for days in (past, run))
        if not (labels[run].sum() > 0 and labels[past].sum() > 0):
            return False
        expected = (labels[run] @ score[run]) * quotient(positives[past].sum(), labels[past] @ score[past])
        row_weight = squares[run].sum() / labels[run].sum()
        seen, most = round(positives[run].sum() / row_weight), MOST_POSITIVES_RATIO * expected / row_weight
        return bool(seen <= 0 or pdtrc(seen - 1, most) > VOUCHING_TAIL)

    def _finding(self, unit: Unit, gap: Gap, today: int) -> Finding:
        since, rows = self.calendar.date(gap.first), self.streams[unit].exposure[gap.first : today + 1].sum()
        what = "flagged nothing" if unit.class_ is None else f"not predicted class {unit.class_}"
        message = (
            f"The model has {what} since {since}, in {counted(rows, 'prediction')}. It usually does for "
            f"{percent(gap.expected / rows)} of them, so recall will be 0. Check its threshold and its inputs."
        )
        return Finding("recall", FLAGS, unit, since, rounded(gap.expected / rows), 0.0, message)


def _has_collapsed(before: Floats, during: Floats) -> bool:
    """Whether the last days' mean score lies far below the means of as many consecutive days before the gap."""
    length = min(len(during), WEEK)
    means = np.convolve(before, np.full(length, 1 / length), "valid")
    return bool(during[-length:].mean() < means.mean() - COLLAPSE_DEVIATIONS * means.std())


def _chance_of_no_flags(stream: Stream, score: Floats, past: Integers, run: Integers) -> float:
    """Given the run's scores, by a regression of log flag rate on mean score over the lower-scoring half of `past`."""
    low = past[score[past] <= np.median(score[past])]
    flags = stream.counts[low] + 0.5  # Haldane's correction, for days with none
    log_rate = np.log(flags / stream.exposure[low])
    design = np.column_stack([np.ones(len(low)), score[low] - score[low].mean()])
    (intercept, slope), *_ = np.linalg.lstsq(design, log_rate)
    # What Poisson noise leaves of the residual variance is taken as one shock that all the run's days share.
    shock_variance = max((log_rate - design @ [intercept, slope]).var(ddof=2) - (1 / flags).mean(), 0)
    rate = np.exp(np.minimum(intercept + max(slope, 0) * (score[run] - score[low].mean()), 0))
    return float(negative_binomial_cdf(0, rate @ stream.exposure[run], np.expm1(shock_variance)))
