"""What the model did at this time last year, and is therefore no news."""

import numpy as np

from recallwatch.arrays import Floats, Integers, quotient
from recallwatch.signals.calendar import YEAR
from recallwatch.signals.drift.contrasts import by_test
from recallwatch.signals.drift.recent import RecentDays, SeenDay, Term, see
from recallwatch.signals.drift.spans import Spans

# A season may come a little earlier or later than it did. A week is also the shortest span that shows one.
SLACK_DAYS = 7
# No season explains more than this, so a serious fault pages even on the anniversary of another.
MOST_SEASONAL = by_test(recall=0.6, level=1.0, slope=0.25, blind_spot=0.04, precision=0.8)
_SETTLED_AGE = 300  # last year's days are seen at one age, so that they look the same on every as-of day


class LastYear:
    """Last year's days against the reference. Those under a page count too: a season's first round usually pages."""

    def __init__(self, recent: RecentDays, first: int) -> None:
        self.recent, self.first = recent, first
        self._seen: dict[int, SeenDay] = {}

    def explains(self, spans: Spans, lengths: Integers, since: int, units: Integers) -> Floats:
        """[span, unit, test]: how far the same days went the same way last year, less one standard error."""
        recent, slack = self.recent, max(SLACK_DAYS, self.recent.durations.cadence.days)
        lengths = np.maximum(np.minimum(lengths, recent.last + 1 - since), slack)
        last = recent.last - YEAR
        first = max(last - slack - int(lengths.max()) + 1, self.first)
        days = self._days(first, last + slack)
        if not days:
            return np.zeros_like(spans.shift)
        terms = np.array([self._seen[day].terms[: Term.WEIGHTED_CONTRAST + 1, units] for day in days])
        totals = np.concatenate([np.zeros_like(terms[:1]), terms.cumsum(0)])  # [day, term, unit, test]
        explained = np.zeros_like(spans.shift)
        for end in (last - slack, last, last + slack):
            sums = totals[np.searchsorted(days, end, "right")] - totals[np.searchsorted(days, end - lengths, "right")]
            weight, weighted = sums[:, Term.WEIGHT], sums[:, Term.WEIGHTED_CONTRAST]
            explained = np.maximum(
                explained, quotient(np.sign(spans.shift) * weighted - np.sqrt(np.abs(weight)), weight)
            )
        return np.minimum(explained, MOST_SEASONAL)

    def _days(self, first: int, last: int) -> list[int]:
        baseline, calendar = self.recent.baseline, self.recent.calendar
        failed = calendar.failures(self.recent.today)
        days = [day for day in range(first, last + 1) if calendar.predictions[day] and day not in failed]
        if any(day not in self._seen for day in days):
            self._seen = {
                day: seen for day, seen in self._seen.items() if day >= min(first, last - 2 * self.recent.horizon)
            }
            soon = np.arange(first, min(last + 4 * SLACK_DAYS, calendar.size))
            new = np.array([day for day in soon[calendar.predictions[soon] > 0] if day not in self._seen])
            age = _SETTLED_AGE if baseline.oldest.is_mature else baseline.oldest.age
            found = see(baseline, baseline.oldest, new, baseline.aged_days.of(new, age))
            self._seen |= {seen.day: seen for seen in found}
        return days
