"""The recent days against one baseline: which shifts are more than chance, an odd day, the season or the mix."""

from dataclasses import dataclass, replace

import numpy as np

from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.signals.drift.contrasts import Drift
from recallwatch.signals.drift.mix import MixEffect, due_to_lower_risk, mix_effects
from recallwatch.signals.drift.odd_days import due_to_odd_days
from recallwatch.signals.drift.recent import RecentDays
from recallwatch.signals.drift.seasons import LastYear
from recallwatch.signals.drift.spans import Spans


@dataclass(frozen=True)
class Strengths:
    """Arrays are [unit, test], as normal deviates, and 0 where a shift was too small to be worth a closer look."""

    of_drift: Floats
    with_mix: Floats  # before allowing for the mix of slices
    mix: MixEffect | None = None  # the one that explains most of the overall fall in recall


@dataclass(frozen=True)
class Comparison:
    recent: RecentDays
    live: Mask  # [unit]: all but shadow versions
    last_year: LastYear | None  # a fixed reference allows for no seasons
    is_with_early_days: bool = False

    def strengths(self, spans: Spans, lengths: Integers, since: int, limit: Floats, known: Floats | float) -> Strengths:
        """Of the strongest of these spans, beyond the shifts that are `known` [span, unit, test]."""
        found = np.zeros(spans.shift.shape[1:])
        # Strength is never above the plain deviate, so most days end here.
        suspects = np.flatnonzero(((spans.harm - known) / spans.error > limit).any((0, 2)))
        known = np.broadcast_to(known, spans.shift.shape)
        if len(suspects):  # small slices often pass that by skew alone, and the allowances are costly
            suspects = suspects[(spans.of_units(suspects).strength(known[:, suspects]) > limit[suspects]).any((0, 2))]
        if not len(suspects):
            return Strengths(found, found)
        own = spans.of_units(suspects)
        allowed = known[:, suspects]
        if self.last_year:
            allowed = np.maximum(allowed, self.last_year.explains(own, lengths, since, suspects))
        lower_risk = due_to_lower_risk(self.recent, lengths, since, suspects)
        allowed = allowed + due_to_odd_days(self.recent, own, lengths, since, suspects)
        allowed[..., Drift.RECALL] += lower_risk
        strength = own.strength(allowed)
        found[suspects] = strength.max(0)

        of_drift, mix, units = found.copy(), None, self.recent.units
        for place, unit in enumerate(suspects.tolist()):
            if not units.is_overall[unit] or not (found[unit] > limit[unit]).any():
                continue
            overall = spans.of_units(np.array([unit]))
            for effect in mix_effects(spans, units, unit, self.live):
                variance = np.maximum(overall.reference_variance, effect.reference_variance[:, None])
                given_mix = replace(overall, reference_variance=variance)
                [left] = given_mix.strength(allowed[:, [place]] + effect.explained[:, None]).max(0)
                if units.is_headline[unit] and left[Drift.RECALL] < of_drift[unit, Drift.RECALL]:
                    mix = effect
                of_drift[unit] = np.minimum(of_drift[unit], left)
        return Strengths(of_drift, found, mix)
