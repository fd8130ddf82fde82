"""One day's verdict on drift: which alerts open, which have worsened and which are over."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from recallwatch.arrays import Floats, Mask
from recallwatch.config import Monitor
from recallwatch.signals.drift.baseline import Baseline
from recallwatch.signals.drift.cautions import caution_for_passed, caution_for_wander
from recallwatch.signals.drift.cells import DECISIONS
from recallwatch.signals.drift.companions import Companions
from recallwatch.signals.drift.comparison import Comparison, Strengths
from recallwatch.signals.drift.contrasts import SIGNAL_TESTS, Drift, by_test
from recallwatch.signals.drift.findings import OVERALL, Describer
from recallwatch.signals.drift.limits import limits
from recallwatch.signals.drift.mix import new_slice_variance
from recallwatch.signals.drift.open_drifts import (
    DriftDetails,
    joined_to_their_drift,
    known_shifts,
    remeasured,
    sizes_of,
)
from recallwatch.signals.drift.recent import RecentDays
from recallwatch.signals.drift.recovery import (
    DRIFTING_VARIANCE,
    QUIET_BELOW,
    is_receding,
    is_relapse,
    progress_of,
    recovered,
)
from recallwatch.signals.drift.rescaling import CHANCE_AFTER_A_STEP, OVERALL_SLOPE, new_rescaling, strengths_after
from recallwatch.signals.drift.seasons import LastYear
from recallwatch.signals.drift.spans import normal_deviate
from recallwatch.signals.records import DRIFT, FOUND_BY_INPUTS, MIX, Alert, Finding, Verdict
from recallwatch.signals.reference import Durations

# A general drift is significant in every slice, and nobody reads a page with a thousand alerts.
MOST_A_DAY = 8  # of each signal
# Over years every model moves a little. This is added to the tolerance against the early days, so that the slow check
# pages for about four times as much: for recall, five points or so.
SLOW_TOLERANCE = by_test(recall=0.06, level=0.08, slope=0.04, blind_spot=0.01, precision=0.08)
SLOW_CHECK_EVERY = 7  # days with news
SAME_AS_OVERALL = 0.999  # a slice with this share of all labels would only repeat overall's alerts


class DriftWatch:
    """Judges days against one fit of the reference."""

    def __init__(
        self,
        monitor: Monitor,
        baseline: Baseline,
        durations: Durations,
        live: Mask,
        seasons_from: int | None,
        fit_early_days: Callable[[], Baseline] | None,
    ) -> None:
        self.monitor, self.durations, self.live = monitor, durations, live
        self.units, self.calendar = baseline.units, baseline.calendar
        self._seasons_from, self._fit_early_days = seasons_from, fit_early_days
        self.recent = RecentDays(baseline, durations, new_slice_variance(baseline))
        self._usual = self._comparison(self.recent, is_with_early_days=False)

        normal, units = baseline.oldest.normal, self.units
        labels = np.bincount(units.headline, normal.counts[..., DECISIONS].sum((1, 2)), len(units))[units.headline]
        repeats_overall = (labels >= SAME_AS_OVERALL * labels[OVERALL]) & normal.is_own & ~units.is_overall
        testable = self.recent.testable() & (live & ~repeats_overall)[:, None]
        # A short reference has not met the rarer kinds of day yet.
        n_days = max(len(stage.days) for stage in baseline.stages)
        budget = monitor.false_pages_per_year * min(n_days / durations.early_days, 1) ** 2
        self._caution = caution_for_wander(self.recent)
        self._limits = cache(lambda n_new_slices: limits(units, testable, normal.is_own, n_new_slices, budget))
        self._limit_after_a_step = normal_deviate(np.array(CHANCE_AFTER_A_STEP * budget))
        self._is_new_slice = ~normal.is_own & units.is_headline & live

    @property
    def dispersion(self) -> float:
        """How many times the variance of independent rows the model's misses have, where they come in bursts."""
        return max(round(float(self.recent.baseline.oldest.noise.dispersion[OVERALL, Drift.RECALL]), 1), 1.0)

    def _comparison(self, recent: RecentDays, *, is_with_early_days: bool) -> Comparison:
        last_year = None if self._seasons_from is None else LastYear(recent, self._seasons_from)
        return Comparison(recent, self.live, last_year, is_with_early_days)

    @cached_property
    def _early(self) -> Comparison | None:
        if self._fit_early_days is None:
            return None
        baseline = self._fit_early_days()
        # The early days are too few to show how the model wanders, so the reference says.
        stage = replace(baseline.oldest, noise=replace(baseline.oldest.noise, wander=self.recent.wander))
        baseline = replace(baseline, stages=[stage])
        recent = RecentDays(baseline, self.durations, new_slice_variance(baseline) + SLOW_TOLERANCE**2)
        return self._comparison(recent, is_with_early_days=True)

    def judge(self, today: int, alerts: list[Alert], since: int, verdict: Verdict, *, labels_flow: bool) -> int:
        """Adds to the verdict. Spans start no earlier than `since`. Returns the day on which a recovery began, or 0."""
        recent = self.recent
        recent.advance(today)
        passed = [alert for alert in alerts if alert.resolution == "recovered" and alert.subject == DRIFT]
        caution = self._caution + caution_for_passed(passed, self.calendar.date(today))
        alerts = [alert for alert in alerts if alert.is_open]
        drifts = [alert for alert in alerts if alert.subject == DRIFT and alert.unit in self.units.position]
        recovery_began = self._close_recovered(drifts, passed, today, verdict)
        since = max(since, recovery_began)
        drifts = [alert for alert in drifts if alert.alert_id not in verdict.closed]

        spans = recent.spans(recent.lengths, since)
        limit = caution * self._limits(max(int(spans.days[-1, self._is_new_slice].any(-1).sum()), 1))
        if not labels_flow:  # days cut off from their labels lack whichever class is confirmed last
            limit = np.where(np.arange(len(Drift)) == Drift.RECALL, limit, np.inf)
        known = known_shifts(spans, self.units, drifts) if drifts else 0.0
        # A drifting model's days vary more than the reference's did, so news about its rows must be that much clearer,
        # unless the limit is as cautious already.
        raised = np.maximum(np.sqrt(DRIFTING_VARIANCE) / caution, 1)
        news_limit = limit * np.where(np.any(known, axis=0) if drifts else False, raised, 1)
        strengths = self._usual.strengths(spans, recent.lengths, since, news_limit, known)
        found = self._findings(self._usual, strengths.of_drift - news_limit, since, drifts, known)
        found = found or self._rescaled_findings(since, drifts, limit, caution)
        if found or drifts:
            found = Companions(Describer(self.monitor, self._usual)).added_to(found, drifts, spans, limit, since)
            of_the_model = [*drifts, *(alert for alert in alerts if alert.subject in FOUND_BY_INPUTS)]
            found = joined_to_their_drift(found, of_the_model, self.calendar.date(recent.last + 1 - recent.horizon))
            self._keep_sizes_current(drifts, found, today, verdict)
        elif self._is_day_of_slow_check(today):
            found = self._slow_findings(today, since, limit)
        verdict.found += found

        self._judge_mix(alerts, None if found or drifts else strengths, limit, since, verdict)
        return recovery_began

    def _judge_mix(
        self, alerts: list[Alert], strengths: Strengths | None, limit: Floats, since: int, verdict: Verdict
    ) -> None:
        """The notice that overall recall would have paged but for the mix of slices. Under a page it is no news."""
        recall = OVERALL, Drift.RECALL
        if notice := next((alert for alert in alerts if alert.subject == MIX), None):
            lengths, onset = self.recent.lengths, self.calendar.index(notice.started_on)
            spans = self.recent.spans(lengths[lengths >= self.durations.recovery_span], onset)
            if (spans.harm / spans.error)[:, *recall].max() < QUIET_BELOW:
                verdict.closed[notice.alert_id] = "recovered"
        elif strengths and strengths.mix and strengths.with_mix[recall] > limit[recall]:
            is_explained = strengths.of_drift[recall] < QUIET_BELOW
            if is_explained and (found := Describer(self.monitor, self._usual).mix_notice(strengths.mix, since)):
                verdict.found.append(found)

    def _close_recovered(self, drifts: list[Alert], passed: list[Alert], today: int, verdict: Verdict) -> int:
        """Returns the day on which the latest of their recoveries began. If spans reached further back, the drift's
        days would raise it again, here or on any slice that shares its rows."""
        newest = list({alert.key: alert for alert in drifts}.values())  # of alerts that share a key, it speaks for all
        progress = {}
        for alert in newest:
            details = DriftDetails.of(alert)
            comparison = (self._early if details.is_slow else None) or self._usual
            comparison.recent.advance(today)
            progress[alert.alert_id] = progress_of(
                comparison.recent, alert, is_relapse=is_relapse(alert, passed, self.durations)
            )
            if (receding := is_receding(comparison.recent, alert)) != details.is_receding:
                verdict.revised[alert.alert_id] = replace(details, is_receding=receding).stored()
        over = recovered(progress, newest)
        keys = {alert.key for alert in over}
        verdict.closed |= {alert.alert_id: "recovered" for alert in drifts if alert.key in keys}
        return max((progress[alert.alert_id].began for alert in over), default=0)

    def _findings(
        self, comparison: Comparison, excess: Floats, since: int, drifts: Sequence[Alert], known: Floats | float
    ) -> list[Finding]:
        """For the strongest few of the shifts whose strength has an `excess` [unit, test] over its limit."""
        if not (excess > 0).any():
            return []
        describer, open_keys, found = Describer(self.monitor, comparison), {alert.key for alert in drifts}, []
        for signal, tests in SIGNAL_TESTS.items():
            by_unit = excess[:, tests].max(1)
            strongest = sorted(np.flatnonzero(by_unit > 0).tolist(), key=lambda unit: (unit != OVERALL, -by_unit[unit]))
            for unit in sorted(strongest[:MOST_A_DAY], key=lambda unit: not self.units.is_overall[unit]):
                worsened = (signal, DRIFT, self.units[unit]) in open_keys
                already = known[-1, unit] if isinstance(known, np.ndarray) else 0.0
                found.append(describer.finding(signal, unit, excess[unit], since, already, worsened=worsened))
        findings = [finding for finding in found if finding]
        # One alert is enough to say that a drift has worsened.
        worse = [finding for finding in findings if finding.is_worsening]
        return worse[:1] + [finding for finding in findings if not finding.is_worsening]

    def _rescaled_findings(self, since: int, drifts: list[Alert], limit: Floats, caution: Floats) -> list[Finding]:
        """Overall's slope after a sudden change in the spread of the scores, which need not be as clear as usual."""
        if not np.isfinite(limit[OVERALL_SLOPE]) or not (step := new_rescaling(self.recent, drifts)):
            return []
        lower = np.full_like(limit, np.inf)
        lower[OVERALL_SLOPE] = caution[Drift.SLOPE] * self._limit_after_a_step
        excess = strengths_after(step, self._usual, since, drifts, lower) - lower
        return self._findings(self._usual, excess, max(step.onset, since), drifts, 0.0)

    def _is_day_of_slow_check(self, today: int) -> bool:
        every = SLOW_CHECK_EVERY if self.durations.cadence.is_daily else 1
        return bool(self.calendar.eventful[today] and self.calendar.eventful[: today + 1].sum() % every == 0)

    def _slow_findings(self, today: int, since: int, limit: Floats) -> list[Finding]:
        """Against the early days, which a slow decay cannot drag down with it as it does the reference."""
        if not (early := self._early):
            return []
        early.recent.advance(today)
        shortest = self.durations.longest_span // 2
        if early.recent.last + 1 - since < shortest:
            return []
        lengths = early.recent.lengths[early.recent.lengths >= shortest]
        limit = np.where(early.recent.baseline.oldest.normal.is_own[:, None], limit, np.inf)
        strengths = early.strengths(early.recent.spans(lengths, since), lengths, since, limit, 0.0)
        return self._findings(early, strengths.of_drift - limit, since, [], 0.0)

    def _keep_sizes_current(self, drifts: list[Alert], found: list[Finding], today: int, verdict: Verdict) -> None:
        """Whoever was paged in the last few days is looking at the drift as it is now, so that much is no news."""
        settling = self.durations.recovery_span
        for alert in drifts:
            age = today - self.calendar.index(alert.opened_on)
            if settling < age <= self.durations.held_back and not DriftDetails.of(alert).is_slow:
                current = replace(alert, details=verdict.revised.get(alert.alert_id, alert.details))
                span = self.recent.span(self.calendar.index(alert.started_on))
                verdict.revised[alert.alert_id] = remeasured(current, span, self.units.position[alert.unit]).stored()
        paged = [*(alert for alert in drifts if today - self.calendar.index(alert.opened_on) <= settling), *found]
        paged = [alert for alert in paged if not DriftDetails.of(alert).is_slow]
        if not paged:
            return
        span = self.recent.span(self.calendar.index(max(alert.started_on for alert in paged)))
        for alert in drifts:
            details = DriftDetails.of(replace(alert, details=verdict.revised.get(alert.alert_id, alert.details)))
            sizes = sizes_of(span, self.units.position[alert.unit])
            if not any(alert is other for other in paged):
                sizes = list(map(max, sizes, details.sizes))
            verdict.revised[alert.alert_id] = replace(details, sizes=sizes).stored()
