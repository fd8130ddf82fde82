"""What a drift alert says."""

from datetime import date

import numpy as np

from recallwatch.arrays import Mask
from recallwatch.config import Monitor
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.drift.changes import CalibrationChange, RecallChange
from recallwatch.signals.drift.contrasts import BLIND, LEVEL, SLOPE
from recallwatch.signals.drift.evidence import Evidence
from recallwatch.signals.wording import counted, percent, place, slice_name

# The onset is an estimate, so a version that began this near to it is worth naming.
VERSION_NEARNESS = 3


def about_recall(change: RecallChange, unit: Unit, since: date, days: int, monitor: Monitor) -> list[str]:
    name = "Recall over all classes" if monitor.declared_classes and unit.class_ is None else "Recall"
    sentences = [
        f"{name}{place(unit)} fell from {change.before:.3f} to {change.now:.3f} since {since}, "
        f"on {counted(change.positives, _labels(monitor, 'positive label'))}.",
        f"That is {counted(change.extra_misses, 'more missed positive')} than usual.",
    ]
    if monitor.costs:
        cost = change.extra_misses * monitor.costs.fn + change.extra_false_alarms * monitor.costs.fp
        verb = "cost" if cost >= 0 else "saved"
        sentences.append(
            f"With the change in false alarms, this has {verb} about {abs(cost):,.0f} ({abs(cost) / days:,.0f} a day)."
        )
    return sentences


def about_calibration(
    change: CalibrationChange, test: int, unit: Unit, since: date, monitor: Monitor
) -> tuple[list[str], float, float]:
    """With the reference's value and the observed one."""
    of_top_class = bool(monitor.declared_classes) and unit.class_ is None
    outcome = "right" if of_top_class or monitor.task == "detection" else "positive"
    if test == LEVEL:
        values = change.rate_before, change.rate_now
        too_low = change.rate_now > change.mean_score
        verdict = "have become too low" if too_low else "have become too high"
        figures = (
            f"They average {percent(change.mean_score)}, and {percent(change.rate_now)} are {outcome} "
            f"where the reference would have had {percent(change.rate_before)}."
        )
    elif test == SLOPE:
        values = change.slope_before, change.slope_now
        steeper = change.slope_now > change.slope_before
        verdict = "have become underconfident" if steeper else "have become overconfident"
        figures = (
            f"Outcomes are {'more' if steeper else 'less'} certain than high and low scores say: "
            f"the calibration slope went from {change.slope_before:.2f} to {change.slope_now:.2f} (1 is ideal)."
        )
    else:
        values = change.low_before, change.low_now
        verdict = "have become overconfident at the low end"
        figures = (
            f"Positives are turning up where the model sees none: {percent(change.low_now)} of the lowest scores "
            f"(up to about {percent(change.low_score)}) against {percent(change.low_before)} in the reference."
        )
    name = "Top-class scores" if of_top_class else "Scores"
    opening = f"{name}{place(unit)} {verdict} since {since}, on {counted(change.labels, _labels(monitor, 'label'))}."
    return [opening, figures], *values


def clearest_test(change: CalibrationChange, fired: int, significant: Mask) -> int:
    """A change of slope is easier to act on than the positives at low scores that come with it."""
    return SLOPE if fired == BLIND and significant[SLOPE] and change.is_harmful(SLOPE) else fired


def _labels(monitor: Monitor, noun: str) -> str:
    return f"effective {noun}" if monitor.predictions.weight else noun


def about_source(evidence: Evidence, unit: int, test: int, onset: int, live: Mask) -> list[str]:
    """Which slice, and which class, holds most of a shift."""
    units = evidence.cells.units
    spans = evidence.span(onset)
    information = spans.information[0, :, test] * live
    excess = spans.shift[0, :, test] * information * np.sign(spans.shift[0, unit, test])
    sentences = []
    slices = (units.overall == unit) & (units.segment > 0)
    classes = (units.headline == unit) & ~units.is_headline
    for parts, noun in ((slices, "slice"), (classes, "class")):
        groups = [parts & (units.segment == segment) for segment in np.unique(units.segment[parts])]
        choices = []
        for group in (group for group in groups if np.count_nonzero(information[group]) > 1):
            worst = int(np.argmax(np.where(group, excess, -np.inf)))
            blame = excess[worst] / max(np.maximum(excess[group], 0).sum(), 1e-12)
            choices.append((blame, information[worst] / information[group].sum(), worst))
        if choices:
            blame, size, worst = max(choices, key=lambda choice: choice[0] - choice[1])
            name = slice_name(units[worst]) if noun == "slice" else f"class {units[worst].class_}"
            if blame - size < 0.15:
                sentences.append(f"No {noun} stands out.")
            else:
                sentences.append(f"{'Most of it' if blame >= 0.5 else 'The largest part'} ({blame:.0%}) is in {name}.")
    return sentences


def about_versions(evidence: Evidence, onset: int, today: int, live: Mask) -> list[str]:
    units = evidence.cells.units
    starts = {
        units[unit].value: evidence.cells.days_with_rows(units[unit])[0]
        for unit in np.flatnonzero(units.is_version & units.is_headline & live)
    }
    new = [
        f"Model version {version} began on {evidence.calendar.date(start)}."
        for version, start in starts.items()
        if abs(start - onset) <= VERSION_NEARNESS and 0 < start <= today
    ]
    return new[:3] or (["No new model version began then."] if any(s <= today for s in starts.values()) else [])
