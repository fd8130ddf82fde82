"""What a search found, as causes: their sentences, figures and charts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from recallwatch.arrays import Mask
from recallwatch.causes.attribution import Attribution
from recallwatch.causes.cause import Cause, Point
from recallwatch.causes.columns import Condition, sql_of, words_of
from recallwatch.causes.comparison import Comparison
from recallwatch.causes.confusions import NO_PAIR, confused_pair
from recallwatch.causes.contrast import BEFORE, NOW, Rates
from recallwatch.causes.daily import daily_shares
from recallwatch.causes.question import Measure, Question

_MOST_COLUMNS_NAMED = 6


def without_labels(question: Question) -> Cause:
    """Where one of the two periods has nothing to measure."""
    reason = (
        "The days in question have too few labels so far."
        if question.reference
        else "There are no earlier days with labels to compare with."
    )
    return Cause("general", "No slice can be named.", reason)


@dataclass(frozen=True)
class Wording:
    """`counted` and `rows` are the same rows, as they were read and as they were searched."""

    question: Question
    measure: Measure
    counted: pl.DataFrame
    rows: Comparison
    confusions: Callable[[], pl.DataFrame]

    def of_slice(self, found: Attribution, share: float, *, is_from_earlier: bool) -> Cause:
        contrast, inside = found.contrast, self.rows.holds(found.conditions)
        sentences = [
            f"There {self._name} went {self._change(contrast.inside)}, on {self._labels(inside)}, "
            f"and elsewhere {self._change(contrast.outside)}."
        ]
        if is_from_earlier:
            sentences.append(f"That is since {min(self.question.incident)}, before the whole showed it.")
        if found.is_new:
            sentences.append("The slice is new, so it is compared with rows like it from before.")
        sentences += [f"It holds {share:.0%} of the extra {self.measure.errors}.", self._pair(found.conditions)]
        name = self.question.monitor.version_column
        versions = [str(c.values[0]) for c in found.conditions if (c.column, c.operator) == (name, "in")]
        cause = Cause(
            "slice",
            f"The model got worse where {words_of(found.conditions)}.",
            " ".join(filter(None, sentences)),
            share=share,
            version=versions[0] if versions and found.is_new else None,
            measure=self._name,
            days=self._chart(inside, self.rows.event == self.measure.shows_events),
        )
        return self._with_figures(cause, found.conditions, contrast.inside)

    def of_mix(self, found: Attribution, share: float) -> Cause:
        contrast, inside = found.contrast, self.rows.holds(found.conditions)
        cause = Cause(
            "mix",
            f"Traffic moved to where the model was always worse: {words_of(found.conditions)}.",
            f"That grew from {contrast.shares[BEFORE]:.0%} to {contrast.shares[NOW]:.0%} of the "
            f"{self.measure.counted}, which explains {share:.0%} of the extra {self.measure.errors}. There "
            f"{self._name} went {self._change(contrast.inside)}, and elsewhere {self._change(contrast.outside)}.",
            share=share,
            measure=f"share of the {self.measure.counted}",
            days=[
                Point(day=point["day"], inside=part, rest=round(1 - part, 4))
                for point in self._chart(np.ones(len(inside), bool), inside)
                if (part := point["inside"]) is not None
            ],
        )
        return self._with_figures(cause, found.conditions, contrast.inside)

    def of_release(self, release: Condition, *, is_alone: bool) -> Cause:
        (version,) = release.values
        evidence = "No other slice stands out, and no earlier version is left to compare it with. " + self._pair(())
        cause = Cause(
            "slice",
            f"It began when model version {version} took over.",
            evidence.strip() if is_alone else "",
            share=1.0,
            version=str(version),
        )
        return self._with_figures(cause, [release], self.rows.whole)

    def of_the_rest(self, share: float, searched: Sequence[str]) -> Cause:
        """For the share of the rise that no slice explains."""
        if searched:
            named = ", ".join(searched) if len(searched) <= _MOST_COLUMNS_NAMED else f"{len(searched)} columns"
            scope = f"The search covered {named}, on {self._labels(np.ones(len(self.counted), bool))}."
        else:
            scope = "There is no column to search: list the model's columns in `inputs`."
        verdict = "No slice stands out." if share == 1 else f"For {share:.0%} of it, no slice stands out."
        pair = self._pair(())
        headline, *evidence = [verdict, scope, pair] if pair in ("", NO_PAIR) or share < 1 else [pair, verdict, scope]
        cause = Cause("general", headline, " ".join(evidence).strip(), share=round(share, 4))
        return self._with_figures(cause, (), self.rows.whole)

    @property
    def _name(self) -> str:
        name, class_ = self.measure.name, self.question.class_
        return name if class_ is None else f"{name} of class {class_}"

    def _change(self, rates: Rates) -> str:
        return f"from {self.measure.figure(rates.before):.3f} to {self.measure.figure(rates.now):.3f}"

    def _with_figures(self, cause: Cause, conditions: Sequence[Condition], rates: Rates) -> Cause:
        return replace(
            cause,
            condition=sql_of(conditions) or None,
            conditions=tuple(conditions),
            reference_value=round(self.measure.figure(rates.before), 6),
            observed_value=round(self.measure.figure(rates.now), 6),
            n=self._n(self.rows.holds(conditions)),
            place=words_of(conditions) or None,
        )

    def _n(self, inside: Mask) -> int:
        return round(float(self.counted["n"].to_numpy() @ (inside & self.rows.is_now).astype(float)))

    def _labels(self, inside: Mask) -> str:
        labels, are_drawn = f"{self._n(inside):,} {self.measure.counted}", "is_fair" in self.counted
        return f"about {labels}" if are_drawn and (self.counted["n"].filter(self.rows.is_now) > 1).any() else labels

    def _pair(self, conditions: Sequence[Condition]) -> str:
        if self.question.monitor.kind != "multiclass" or self.measure.metric == "coverage":
            return ""
        return confused_pair(self.confusions(), conditions, self.question)

    def _chart(self, inside: Mask, event: Mask) -> list[Point]:
        shown = self.counted["day"].is_in([*self.question.around, *self.question.incident])
        weight = self.counted[self.measure.weight]
        columns = self.counted["day"], pl.Series(inside), pl.Series(event), weight
        return daily_shares(*(column.filter(shown) for column in columns))
