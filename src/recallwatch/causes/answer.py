"""An incident's causes, best first. Pages, `explain`, the report and the `causes` view all get them from here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

import numpy as np
import polars as pl

from recallwatch.arrays import Mask, quotient
from recallwatch.causes.attribution import BEYOND_DOUBT, LEAST_SHARE, Attribution, Evidence, attribute
from recallwatch.causes.cause import Cause, Point
from recallwatch.causes.columns import Condition, sql_of, words_of
from recallwatch.causes.comparison import Comparison
from recallwatch.causes.confusions import NO_PAIR, confused_pair
from recallwatch.causes.contrast import BEFORE, NOW, Rates
from recallwatch.causes.daily import daily_shares
from recallwatch.causes.question import Measure, Metric, Question, as_known, columns_of, comparison, measures
from recallwatch.causes.releases import release_at_onset
from recallwatch.tallies.schema import EPOCH

CLEAR_Z = 3  # of the rise in all rows, for a measure to be the one that is explained
YOUNG_DAYS = 14
_MOST_COLUMNS_NAMED = 6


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
        reason = (
            "The days in question have too few labels so far."
            if question.reference
            else "There are no earlier days with labels to compare with."
        )
        return [Cause("general", "No slice can be named.", reason)]
    best = max(answers, key=lambda answer: answer.strength)
    # The onset is estimated from all rows, which show a slice's fall late. It may be clearer from an earlier day.
    earlier = answers[0].from_earlier()
    if earlier and earlier.strength[:2] > best.strength[:2]:
        best = earlier
    elif not best.release and not best.is_mix and best.strength[1] < BEYOND_DOUBT:
        late = answers[0].of_late()
        best = late if late and late.strength[:2] > best.strength[:2] else best
    searched = dict.fromkeys(column.name for answer in answers for column in answer.rows.columns)
    return best.causes(list(searched))


def _clearest(question: Question, metrics: Sequence[Metric], source: Searched) -> "_Answer | None":
    answers = []
    for metric in metrics:
        known = as_known(source.rows(metric), metric, question)
        ways = measures(metric, known, question)
        counted = known.filter(ways[0].among)
        if counted.is_empty():
            continue
        columns = columns_of(counted)
        found = [_Answer(question, source, way, counted, comparison(counted, way, question, columns)) for way in ways]
        answers += sorted((a for a in found if a.rows.whole.weight.all()), key=lambda a: -float(a.rows.whole.z))[:1]
        if answers and answers[-1].question.may_be_over and not answers[-1].is_mix:
            answers[-1] = answers[-1].without_recovery()
        if answers and (answers[-1].rows.whole.z >= CLEAR_Z or answers[-1].found):
            return answers[-1]
    return answers[0] if answers else None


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
        question = self.question.since(before[len(incident) - YOUNG_DAYS :][0])
        if not question.reference:
            return None
        rows = comparison(self.counted, self.measure, question, self.rows.columns)
        earlier = replace(self, question=question, rows=rows, is_from_earlier=True)
        if not earlier.found or any(each.kind != "slice" or each.is_new for each in earlier.found):
            return None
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
        question = self.question.without(days[:-YOUNG_DAYS])
        late = replace(
            self, question=question, rows=comparison(self.counted, self.measure, question, self.rows.columns)
        )
        return late if late.found and all(each.kind == "slice" and not each.is_new for each in late.found) else None

    def without_recovery(self) -> "_Answer":
        """Up to the day by which the rise in all rows is clearest. The days that showed it over would dilute it."""
        rows = self.rows
        day, weight = rows.day - rows.day.min(), rows.weight * rows.is_now
        excess, size = (np.bincount(day, term).cumsum() for term in (weight * (rows.event - rows.expected), weight))
        last = EPOCH + timedelta(
            int(rows.day.min() + np.where(size > 0, quotient(excess, size**0.5), -np.inf).argmax())
        )
        question = self.question.until(last)
        return replace(self, question=question, rows=comparison(self.counted, self.measure, question, rows.columns))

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
    def strength(self) -> tuple[bool, float, bool]:
        """A change of mix that explains most of a rise also explains why other segments' slices look worse."""
        separations = (abs(float(each.contrast.separation(self.rows.whole))) for each in self.found)
        separation = max([*separations, *(each.separation for each in self.found)], default=-1)
        return self.is_mix, separation, self.release is not None

    def causes(self, searched: list[str]) -> list[Cause]:
        causes = [self._slice(each) if each.kind == "slice" else self._mix(each) for each in self.found]
        has_slice = any(each.kind == "slice" for each in self.found)
        if (
            self.release
            and not self.is_from_earlier
            and not any(cause.version for cause in causes)
            and (has_slice or not causes)
        ):
            return [*causes, self._release(self.release, is_alone=not causes)]
        rest = 1 - sum(cause.share or 0 for cause in causes)
        if has_slice or (causes and rest < 2 * LEAST_SHARE):
            return causes
        return sorted([*causes, self._general(searched, rest)], key=lambda cause: -(cause.share or 0))

    def _share(self, excess: float) -> float:
        """Parts can add up to more than the whole, where the rest got better."""
        whole = max(float(self.rows.whole.excess), sum(each.excess for each in self.found))
        return round(min(excess / whole, 1), 4) if whole > 0 else 0

    def _change(self, rates: Rates) -> str:
        return f"from {self.measure.figure(rates.before):.3f} to {self.measure.figure(rates.now):.3f}"

    def _about(self, cause: Cause, conditions: Sequence[Condition], rates: Rates) -> Cause:
        inside = self.rows.holds(conditions)
        return replace(
            cause,
            condition=sql_of(conditions) or None,
            reference_value=round(self.measure.figure(rates.before), 6),
            observed_value=round(self.measure.figure(rates.now), 6),
            n=self._n(inside),
            place=words_of(conditions) or None,
        )

    def _n(self, inside: Mask) -> int:
        return round(float(self.counted["n"].to_numpy() @ (inside & self.rows.is_now).astype(float)))

    def _labels(self, inside: Mask) -> str:
        is_estimate = "is_fair" in self.counted and bool((self.counted["n"].filter(self.rows.is_now) > 1).any())
        return f"{'about ' * is_estimate}{self._n(inside):,} {self.measure.counted}"

    def _name(self) -> str:
        return self.measure.name + (f" of class {self.question.class_}" * (self.question.class_ is not None))

    def _pair(self, conditions: Sequence[Condition]) -> str:
        if self.question.monitor.kind != "multiclass" or self.measure.metric == "coverage":
            return ""
        return confused_pair(self.source.confusions(), conditions, self.question)

    def _chart(self, inside: Mask, event: Mask) -> list[Point]:
        shown = self.counted["day"].is_in([*self.question.around, *self.question.incident])
        weight = self.counted[self.measure.weight]
        columns = self.counted["day"], pl.Series(inside), pl.Series(event), weight
        return daily_shares(*(column.filter(shown) for column in columns))

    def _slice(self, found: Attribution) -> Cause:
        contrast, share, inside = found.contrast, self._share(found.excess), self.rows.holds(found.conditions)
        sentences = [
            f"There {self._name()} went {self._change(contrast.inside)}, on {self._labels(inside)}, "
            f"and elsewhere {self._change(contrast.outside)}.",
            f"That is since {min(self.question.incident)}, before the whole showed it." * self.is_from_earlier,
            "The slice is new, so it is compared with rows like it from before." * found.is_new,
            f"It holds {share:.0%} of the extra {self.measure.errors}.",
            self._pair(found.conditions),
        ]
        name = self.question.monitor.version_column
        versions = [str(c.values[0]) for c in found.conditions if (c.column, c.operator) == (name, "in")]
        cause = Cause(
            "slice",
            f"The model got worse where {words_of(found.conditions)}.",
            " ".join(filter(None, sentences)),
            share=share,
            version=versions[0] if versions and found.is_new else None,
            measure=self._name(),
            days=self._chart(inside, self.rows.event == self.measure.shows_events),
        )
        return self._about(cause, found.conditions, contrast.inside)

    def _mix(self, found: Attribution) -> Cause:
        contrast, share, inside = found.contrast, self._share(found.excess), self.rows.holds(found.conditions)
        cause = Cause(
            "mix",
            f"Traffic moved to where the model was always worse: {words_of(found.conditions)}.",
            f"That grew from {contrast.shares[BEFORE]:.0%} to {contrast.shares[NOW]:.0%} of the "
            f"{self.measure.counted}, which explains {share:.0%} of the extra {self.measure.errors}. There "
            f"{self._name()} went {self._change(contrast.inside)}, and elsewhere {self._change(contrast.outside)}.",
            share=share,
            measure=f"share of the {self.measure.counted}",
            days=[
                Point(day=point["day"], inside=part, rest=round(1 - part, 4))
                for point in self._chart(np.ones(len(inside), bool), inside)
                if (part := point["inside"]) is not None
            ],
        )
        return self._about(cause, found.conditions, contrast.inside)

    def _release(self, release: Condition, *, is_alone: bool) -> Cause:
        (version,) = release.values
        evidence = "No other slice stands out, and no earlier version is left to compare it with. " + self._pair(())
        cause = Cause(
            "slice",
            f"It began when model version {version} took over.",
            evidence.strip() if is_alone else "",
            share=1.0,
            version=str(version),
        )
        return self._about(cause, [release], self.rows.whole)

    def _general(self, searched: list[str], share: float) -> Cause:
        everywhere = np.ones(len(self.counted), bool)
        named = ", ".join(searched[:_MOST_COLUMNS_NAMED]) if len(searched) <= _MOST_COLUMNS_NAMED else ""
        scope = f"The search covered {named or f'{len(searched)} columns'}, on {self._labels(everywhere)}."
        if not searched:
            scope = "There is no column to search: list the model's columns in `inputs`."
        verdict = "No slice stands out." if share == 1 else f"For {share:.0%} of it, no slice stands out."
        pair = self._pair(())
        headline, *evidence = [verdict, scope, pair] if pair in ("", NO_PAIR) or share < 1 else [pair, verdict, scope]
        cause = Cause("general", headline, " ".join(evidence).strip(), share=round(share, 4))
        return self._about(cause, (), self.rows.whole)
