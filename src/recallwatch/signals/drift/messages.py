"""What a drift alert says."""

from datetime import date

import numpy as np

from recallwatch.arrays import Floats
from recallwatch.config import Monitor
from recallwatch.config.decisions import Costs
from recallwatch.signals.drift.cells import Unit, Units
from recallwatch.signals.drift.changes import CalibrationChange, Fall
from recallwatch.signals.drift.contrasts import Drift
from recallwatch.signals.wording import counted, percent, place, slice_name

# A class stands out if its share of a shift exceeds its share of the labels by this much.
STANDS_OUT_BY = 0.15
WIDE_INTERVAL = 0.15  # a figure that is less sure than this is given with its interval
WORTH_PROJECTING = 1.1  # times the extra misses so far


class Wording:
    """The sentences about one unit's drift since one day."""

    def __init__(
        self,
        monitor: Monitor,
        unit: Unit,
        since: date,
        *,
        is_weighted: bool,
        is_young: bool,
        is_by_amount: bool = False,
    ) -> None:
        self.monitor, self.unit, self.since = monitor, unit, since
        self.is_weighted, self.is_young, self.is_by_amount = is_weighted, is_young, is_by_amount
        self.of_all_classes = bool(monitor.declared_classes) and unit.class_ is None

    def about_recall(self, fall: Fall, days: int, *, can_project: bool) -> list[str]:
        so_far = " so far" if self.is_young else ""
        if self.is_by_amount:
            column = self.monitor.predictions.amount
            fell = self._fell("Recall by amount", fall, "positive label")
            return [fell, f"That is {fall.extra_misses:,.0f} more of {column} missed than usual{so_far}."]
        sentences = [self._fell("Recall", fall, "positive label")]
        more = f"That is {self._more(fall.extra_misses, 'missed positive')} than usual{so_far}"
        if self.is_young and can_project and fall.eventual_extra_misses > WORTH_PROJECTING * fall.extra_misses:
            more += f", and should reach about {fall.eventual_extra_misses:,.0f} once these days have all their labels"
        sentences.append(f"{more}.")
        if costs := self._costs():
            false_alarms = 0 if self.of_all_classes else fall.extra_false_alarms * costs.fp
            cost = fall.extra_misses * costs.fn + false_alarms
            total = f"{'cost' if cost >= 0 else 'saved'} about {abs(cost):,.0f}"
            rate = so_far or f" ({abs(cost) / days:,.0f} a day)"
            sentences.append(f"With the change in false alarms, this has {total}{rate}.")
        return sentences

    def _costs(self) -> Costs | None:
        """None over classes whose costs differ, since the misses are counted together."""
        is_mixed = self.of_all_classes and self.monitor.costs and self.monitor.costs.by_class
        return None if is_mixed else self.monitor.costs_of(self.unit.class_)

    def about_precision(self, fall: Fall) -> list[str]:
        so_far = " so far" if self.is_young else ""
        return [
            self._fell("Precision", fall, "labelled flag"),
            f"That is {self._more(fall.extra_false_alarms, 'false alarm')} than usual for as many hits{so_far}.",
        ]

    def _fell(self, metric: str, fall: Fall, label: str) -> str:
        name = f"{metric} over all classes" if self.of_all_classes else metric
        lower, upper = fall.bounds
        interval = f" The true figure is probably from {lower:.2f} to {upper:.2f}."
        return (
            f"{name}{place(self.unit)} fell from {fall.before:.3f} to {fall.now:.3f} since {self.since}, "
            f"on {self._labels(fall.labels, label)}.{interval if upper - lower > WIDE_INTERVAL else ''}"
        )

    def _more(self, number: float, error: str) -> str:
        """A prediction's weight may be money, which is no number of rows."""
        if column := self.monitor.predictions.weight:
            return f"{number:,.0f} more of {column} in {error}s"
        return f"{'about ' if self.is_weighted else ''}{counted(number, f'more {error}')}"

    def _labels(self, number: float, noun: str) -> str:
        return f"{'the equivalent of ' * self.is_weighted}{counted(number, noun)}"

    def about_calibration(self, change: CalibrationChange, test: int) -> tuple[list[str], float, float]:
        """With the reference's value and the observed one."""
        outcome = "right" if self.of_all_classes or self.monitor.task == "detection" else "positive"
        if test == Drift.LEVEL:
            score, before, now = change.level
            if now > before:
                verdict = "have become too low" if now > score else f"turn out {outcome} more often than they did"
            else:
                verdict = "have become too high" if now < score else f"turn out {outcome} less often than they did"
            figures = (
                f"They average {percent(score)}, and {percent(now)} are {outcome} "
                f"where the reference would have had {percent(before)}."
            )
        elif test == Drift.SLOPE:
            before, now = change.slope_before, change.slope_now
            if now > before:
                verdict = "have become underconfident" if now > 1 else "separate outcomes more sharply than they did"
            else:
                verdict = "have become overconfident" if now < 1 else "separate outcomes less sharply than they did"
            figures = (
                f"High scores turn out {outcome} {'more' if now > before else 'less'} often than they did, and low "
                f"ones {'less' if now > before else 'more'} often. A rise in score now counts for {now:.0%} of what it "
                f"should, against {before:.0%} before."
            )
        else:
            _, before, now = change.lowest
            verdict = "have become overconfident at the low end"
            figures = (
                f"Positives are turning up where the model sees none: {percent(now)} of the lowest scores "
                f"(up to about {percent(change.lowest_up_to)}) against {percent(before)} in the reference."
            )
        name = "Top-class scores" if self.of_all_classes else "Scores"
        opening = f"{name}{place(self.unit)} {verdict} since {self.since}, on {self._labels(change.labels, 'label')}."
        return [opening, figures], before, now


def about_class(units: Units, unit: int, excess: Floats, size: Floats) -> list[str]:
    """Which class holds most of a headline's shift. `excess` and `size` are of every unit."""
    group = np.flatnonzero((units.headline == unit) & ~units.is_headline & (size > 0))
    if len(group) < 2 or excess[unit] <= 0:
        return []
    worst = group[excess[group].argmax()]
    share = min(excess[worst] / excess[unit], 1)
    if share - size[worst] / size[group].sum() < STANDS_OUT_BY:
        return ["No class stands out."]
    part = "All of it" if share >= 0.995 else f"{'Most of it' if share >= 0.5 else 'The largest part'} ({share:.0%})"
    return [f"{part} is in class {units[worst].class_}."]


def about_mix(fall: Fall, since: date, grown: Unit, share_before: float, share_now: float) -> str:
    return (
        f"Recall fell from {fall.before:.3f} to {fall.now:.3f} since {since} because the traffic changed: "
        f"{slice_name(grown)} went from {share_before:.0%} to {share_now:.0%} of the positives. "
        f"Within each {grown.segment} there is no clear fall, so this does not page."
    )
