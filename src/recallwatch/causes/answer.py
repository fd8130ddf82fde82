"""An incident's causes, best first. Pages, `explain`, the report and the `causes` view all get them from here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from recallwatch.arrays import quotient
from recallwatch.causes.attribution import BEYOND_DOUBT, LEAST_SHARE, Attribution, Evidence, attribute
from recallwatch.causes.cause import Cause
from recallwatch.causes.columns import Condition
from recallwatch.causes.comparison import Comparison
from recallwatch.causes.question import Measure, Metric, Question, as_known, columns_of, comparison, measures
from recallwatch.causes.releases import release_at_onset
from recallwatch.causes.wording import Wording, without_labels
from recallwatch.tallies.schema import as_date

CLEAR_Z = 3  # of the rise in all rows, for a measure to be the one that is explained
YOUNG_DAYS = 14  # the onset is an estimate, so this many of the latest days are searched too


@dataclass(frozen=True)
class Searched:
    """Rows to search: those that were drawn, or one segment's cells of the tallies, which are of every row."""

    rows: Callable[[Metric], pl.DataFrame]
    confusions: Callable[[], pl.DataFrame]  # the same, with each one's `actual` and `predicted` class


def find_causes(question: Question, sources: Iterable[Searched]) -> list[Cause]:
    """The first source is preferred. The others can still find a slice so small that few of its rows were drawn."""
    answers: list[_Answer] = []
    metrics = question.metrics
    for source in sources:
        if answer := _clearest(question, metrics, source):
            answers.append(answer)
            metrics = [answer.measure.metric]
            if len(answer.rows.columns) > 1 and answer.found:
                break
    if not answers:
        return [without_labels(question)]
    best = max(answers, key=lambda answer: (answer.strength, answer.release is not None))
    # The onset is estimated from all rows, which show a slice's fall late. It may be clearer from an earlier day.
    earlier = answers[0].from_earlier()
    if earlier and earlier.strength > best.strength:
        best = earlier
    elif not best.release and not best.is_mix and best.strength.separation < BEYOND_DOUBT:
        late = answers[0].of_late()
        best = late if late and late.strength > best.strength else best
    searched = dict.fromkeys(column.name for answer in answers for column in answer.rows.columns)
    return best.causes(list(searched))


def _clearest(question: Question, metrics: Sequence[Metric], source: Searched) -> "_Answer | None":
    """For the first metric that has clearly changed, or else for the first that can be measured."""
    fallback = None
    for metric in metrics:
        known = as_known(source.rows(metric), metric, question)
        ways = measures(metric, known, question)
        counted = known.filter(ways[0].among)
        if counted.is_empty():
            continue
        columns = columns_of(counted)
        found = [_Answer(question, source, way, counted, comparison(counted, way, question, columns)) for way in ways]
        in_both_periods = [each for each in found if each.rows.whole.weight.all()]
        if not in_both_periods:
            continue
        answer = max(in_both_periods, key=lambda each: float(each.rows.whole.z))
        if question.may_be_over and not answer.is_mix:
            answer = answer.without_recovery()
        if answer.rows.whole.z >= CLEAR_Z or answer.found:
            return answer
        fallback = fallback or answer
    return fallback


class _Strength(NamedTuple):
    """By which answers are ranked."""

    is_mix: bool  # one that explains most of a rise also explains why other segments' slices look worse
    separation: float


@dataclass(frozen=True)
class _Answer:
    question: Question
    source: Searched
    measure: Measure
    counted: pl.DataFrame
    rows: Comparison
    is_from_earlier: bool = False

    def from_earlier(self) -> "_Answer | None":
        """Over YOUNG_DAYS, if the incident has had fewer and a slice stands out then.

        Some of the added days may be healthy, so a slice that only marks the later ones, as a version may, is none.
        """
        incident = self.question.incident
        before = sorted(day for day in self.question.around if day < min(incident))
        if len(incident) >= YOUNG_DAYS or not before or not self.rows.columns:
            return None
        n_added = min(YOUNG_DAYS - len(incident), len(before))
        question = self.question.since(before[-n_added])
        if not question.reference:
            return None
        earlier = replace(self._to(question), is_from_earlier=True)
        if not earlier._has_only_old_slices:
            return None
        rows = earlier.rows
        inside = rows.holds(earlier.found[0].conditions)
        added, own = (
            quotient(rows.weight @ (inside & days), rows.weight @ days)
            for days in (rows.is_now & ~self.rows.is_now, self.rows.is_now)
        )
        return earlier if added >= own / 2 else None

    def of_late(self) -> "_Answer | None":
        """Over the last YOUNG_DAYS, if a slice stands out then. An onset that was dated too early would dilute it."""
        days = sorted(self.question.incident)
        if len(days) <= YOUNG_DAYS:
            return None
        late = self._to(self.question.without(days[:-YOUNG_DAYS]))
        return late if late._has_only_old_slices else None

    def without_recovery(self) -> "_Answer":
        """Up to the day by which the rise in all rows is clearest. The days that showed it over would dilute it."""
        rows = self.rows
        day, weight = rows.day - rows.day.min(), rows.weight * rows.is_now
        excess, size = (np.bincount(day, term).cumsum() for term in (weight * (rows.event - rows.expected), weight))
        clearest = np.where(size > 0, quotient(excess, size**0.5), -np.inf).argmax()
        return self._to(self.question.until(as_date(rows.day.min() + clearest)))

    def _to(self, question: Question) -> "_Answer":
        """The same rows' answer to a question about other days."""
        rows = comparison(self.counted, self.measure, question, self.rows.columns)
        return replace(self, question=question, rows=rows)

    @property
    def _has_only_old_slices(self) -> bool:
        return bool(self.found) and all(each.kind == "slice" and not each.is_new for each in self.found)

    @cached_property
    def found(self) -> list[Attribution]:
        return attribute(Evidence(self.rows), self.question.alerted)

    @cached_property
    def release(self) -> Condition | None:
        return release_at_onset(self.counted, self.rows, self.question)

    @property
    def is_mix(self) -> bool:
        return any(each.kind == "mix" and self._share(each.excess) > 1 / 2 for each in self.found)

    @property
    def strength(self) -> _Strength:
        separations = (abs(float(each.contrast.separation(self.rows.whole))) for each in self.found)
        return _Strength(self.is_mix, max([*separations, *(each.separation for each in self.found)], default=-1))

    def causes(self, searched: list[str]) -> list[Cause]:
        wording = Wording(self.question, self.measure, self.counted, self.rows, self.source.confusions)
        causes = [
            wording.of_slice(each, self._share(each.excess), is_from_earlier=self.is_from_earlier)
            if each.kind == "slice"
            else wording.of_mix(each, self._share(each.excess))
            for each in self.found
        ]
        has_slice = any(each.kind == "slice" for each in self.found)
        if (
            self.release
            and not self.is_from_earlier
            and not any(cause.version for cause in causes)
            and (has_slice or not causes)
        ):
            return [*causes, wording.of_release(self.release, is_alone=not causes)]
        rest = 1 - sum(cause.share or 0 for cause in causes)
        if has_slice or (causes and rest < 2 * LEAST_SHARE):
            return causes
        return sorted([*causes, wording.of_the_rest(rest, searched)], key=lambda cause: -(cause.share or 0))

    def _share(self, excess: float) -> float:
        """Parts can add up to more than the whole, where the rest got better."""
        whole = max(float(self.rows.whole.excess), sum(each.excess for each in self.found))
        return round(min(excess / whole, 1), 4) if whole > 0 else 0
