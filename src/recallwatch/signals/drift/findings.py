"""From a significant shift to a finding: its onset, its size, and whether it is for the worse."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from recallwatch.arrays import Floats, quotient
from recallwatch.config import Monitor
from recallwatch.signals.drift import messages
from recallwatch.signals.drift.cells import DECISIONS, FLAGGED, Unit
from recallwatch.signals.drift.changes import calibration_change, precision_fall, recall_fall
from recallwatch.signals.drift.comparison import Comparison
from recallwatch.signals.drift.contrasts import SIGNAL_TESTS, Drift
from recallwatch.signals.drift.misses import Errors, count_errors
from recallwatch.signals.drift.mix import MixEffect, mix_effects
from recallwatch.signals.drift.open_drifts import DriftDetails, sizes_of
from recallwatch.signals.records import DRIFT, MIX, Finding
from recallwatch.signals.wording import rounded
from recallwatch.tallies.schema import POSITIVE

# A change of slope is easier to act on than the positives at low scores that come with it. It is named if this strong.
SLOPE_NAMED_AT = 2.5
OVERALL = 0


@dataclass(frozen=True)
class Describer:
    monitor: Monitor
    comparison: Comparison

    def finding(
        self, signal: str, unit: int, excess: Floats, since: int, known: Floats | float = 0.0, *, worsened: bool = False
    ) -> Finding | None:
        """For the signal's test that is furthest past its limit, by `excess` [test], and whose shift is harmful.

        The onset is that of the part of the shift which is not `known` [test] already.
        """
        recent = self.comparison.recent
        units, calendar = recent.units, recent.calendar
        tests = [test for test in list(Drift)[SIGNAL_TESTS[signal]] if excess[test] > 0]
        calibration_since = cache(partial(calibration_change, recent, unit))
        for test in sorted(tests, key=lambda test: -excess[test]):
            onset = self._onset(unit, test, since, known)
            span, days = recent.span(onset), recent.since(onset)
            is_weighted = any(seen.aged.counts.is_weighted for seen in days)
            wording = messages.Wording(
                self.monitor,
                units[unit],
                calendar.date(onset),
                is_weighted=is_weighted,
                is_young=recent.is_young(onset),
                is_by_amount=recent.baseline.aged_days.cells.is_by_amount,
            )
            size = span.information[0, :, test] * self.comparison.live
            blame = span.shift[0, :, test] * size * np.sign(span.shift[0, unit, test])
            if signal == "calibration":
                change = calibration_since(onset)
                if not change or not change.is_harmful(test):
                    continue
                shows_slope = span.of_units(np.array([unit])).strength()[0, 0, Drift.SLOPE] > SLOPE_NAMED_AT
                is_slope = test == Drift.BLIND_SPOT and shows_slope and change.is_harmful(Drift.SLOPE)
                sentences, before, now = wording.about_calibration(change, Drift.SLOPE if is_slope else test)
                if wording.is_young:
                    sentences.append("Labels are still arriving, and these shares allow for that.")
            else:
                errors = self._errors(onset)
                if signal == "recall":
                    fall = recall_fall(errors, unit)
                    can_project = recent.baseline.oldest.is_mature
                    sentences = wording.about_recall(fall, recent.last + 1 - onset, can_project=can_project)
                    blame = (errors.missed - errors.expected_missed).sum(0)
                    size = errors.positives.sum(0) * self.comparison.live
                else:
                    fall = precision_fall(errors, unit, self._usual_precision(unit))
                    sentences = wording.about_precision(fall)
                if not fall.is_harmful:
                    continue
                before, now = fall.before, fall.now
                if wording.is_young:
                    sentences.append(f"Labels are still arriving, and the {signal} given allows for that.")
            sentences[1:1] = self._about_the_comparison(unit, worsened)
            sentences += messages.about_class(units, unit, blame, size)
            details = DriftDetails(
                test=int(test),
                through=calendar.date(recent.last).isoformat(),
                shift=rounded(span.shift[0, unit, test]),
                sizes=sizes_of(span, unit),
                share=rounded(span.share_of(unit, units.overall[unit])[0, test]),
                is_slow=self.comparison.is_with_early_days,
            )
            values, message = (rounded(before), rounded(now)), " ".join(sentences)
            return Finding(
                signal, DRIFT, units[unit], calendar.date(onset), *values, message, details.stored(), worsened
            )
        return None

    def mix_notice(self, effect: MixEffect, since: int) -> Finding | None:
        recent = self.comparison.recent
        units, onset = recent.units, self._onset(OVERALL, Drift.RECALL, since, 0.0, given_mix=False)
        errors, normal = self._errors(onset), recent.baseline.oldest.normal
        fall = recall_fall(errors, OVERALL)
        positives = (
            np.bincount(units.headline, normal.counts[:, POSITIVE, DECISIONS].sum(-1), len(units)) * normal.is_own
        )
        before, now = (
            quotient(found[effect.slices], found[effect.slices].sum()) for found in (positives, errors.positives.sum(0))
        )
        grown = int((now - before).argmax())
        if not fall.is_harmful:
            return None
        started_on = recent.calendar.date(onset)
        message = messages.about_mix(fall, started_on, units[effect.slices[grown]], before[grown], now[grown])
        return Finding(MIX, MIX, Unit(), started_on, rounded(fall.before), rounded(fall.now), message)

    def _onset(self, unit: int, test: int, since: int, known: Floats | float, *, given_mix: bool = True) -> int:
        """The first day of the span that is likeliest to be the shift's own."""
        recent = self.comparison.recent
        days = np.array([seen.day for seen in recent.since(since)][::-1])
        spans = recent.spans(recent.last + 1 - days, since, np.array([unit]))
        own = (spans.harm - known)[:, 0, test]
        if given_mix and recent.units.is_overall[unit]:  # or a fault would be dated to an earlier change of the mix
            of_all = recent.spans(recent.last + 1 - days, since)
            effects = mix_effects(of_all, recent.units, unit, self.comparison.live)
            own -= np.max([np.zeros_like(own), *(effect.explained[:, test] for effect in effects)], axis=0)
        return int(days[(own * np.sqrt(spans.weight[:, 0, test])).argmax()])

    def _errors(self, onset: int) -> Errors:
        recent = self.comparison.recent
        return count_errors(recent.baseline, np.array([seen.day for seen in recent.since(onset)]), recent.today)

    def _usual_precision(self, unit: int) -> float:
        """At the newest day's threshold. A multiclass headline has that of all flags together."""
        baseline, units = self.comparison.recent.baseline, self.comparison.recent.units
        [precision] = baseline.expected(baseline.oldest, np.array([self.comparison.recent.last])).precision
        parts = (units.headline == unit) if units.is_headline[unit] else np.arange(len(units)) == unit
        flagged = baseline.oldest.normal.counts[parts, :, FLAGGED].sum(-1)
        return float(np.average(precision[parts], weights=flagged) if flagged.any() else precision[unit])

    def _about_the_comparison(self, unit: int, worsened: bool) -> list[str]:
        recent, sentences = self.comparison.recent, []
        stage = recent.baseline.oldest
        if worsened:
            sentences.append("This is clearly worse than the alert that is already open.")
        if self.comparison.is_with_early_days:
            first, last = (recent.calendar.date(day) for day in stage.days[[0, -1]])
            sentences.append(f"The change has been slow, and this is against the early days, {first} to {last}.")
        if not stage.normal.is_own[unit]:
            sentences.append("This slice is new, so it is compared with what is usual for the rest.")
        return sentences
