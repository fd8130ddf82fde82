"""The difference in each metric between two sets of decisions, with its 95% interval.

Rows are dealt into groups, and each group is left out in turn (a grouped jackknife). That takes only the tallies and
formulas that give the metrics themselves. A row that both sides have is in the same group on both, which pairs them.
"""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
from scipy.special import stdtrit

from recallwatch.analysis.measuring import exact_areas, with_areas
from recallwatch.analysis.result import Result, records
from recallwatch.analysis.sample import Sample
from recallwatch.arrays import Floats, Integers
from recallwatch.catalog import METRICS
from recallwatch.metrics.formulas import decision_metrics
from recallwatch.metrics.windows import apply_formulas, window_sums
from recallwatch.tallies.fold import fold
from recallwatch.tallies.schema import EPOCH

_OF_DECISIONS = ["recall", "precision", "f1", "f_beta", "specificity", "accuracy", "balanced_accuracy", "mcc", "cost"]
COMPARED = [*_OF_DECISIONS, "roc_auc", "average_precision", "log_loss", "brier"]
MOST_GROUPS = 50
LEAST_DAYS = 14  # on each side, for whole days to be the groups


def differences(a: Sample, b: Sample, *, paired: bool) -> tuple[list[Result], bool]:
    """`b` less `a`, for each metric that both have; and whether whole days were the groups.

    With `paired`, the two hold the same rows in the same order.
    """
    a, b = (replace(side, rows=replace(side.rows, segments={})) for side in (a, b))
    by_day = a.dated and min(len(a.days()), len(b.days())) >= LEAST_DAYS
    dealt = _deal([a] if paired else [a, b], by_day)
    groups = dealt * 2 if paired else dealt
    n_groups = max(int(group.max()) for group in groups) + 1
    freedom = min(np.count_nonzero(np.bincount(group)) for group in groups) - 1
    (first, second), (a_without, b_without) = _jackknife([a, b], groups, n_groups)
    margins = np.full(len(COMPARED), np.nan)
    if freedom > 0:
        unseen = np.maximum(_unseen_variance(a, first), _unseen_variance(b, second))
        margins = stdtrit(freedom, 0.975) * np.sqrt((n_groups - 1) * (b_without - a_without).var(axis=0) + unseen)
    return [
        _difference(metric, first[metric], second[metric], float(margin))
        for metric, margin in zip(COMPARED, margins, strict=True)
        if first[metric] is not None and second[metric] is not None
    ], by_day


def _difference(metric: str, a: float, b: float, margin: float) -> Result:
    difference, better = b - a, None
    if abs(difference) > max(margin, 1e-9):  # never true of a margin that is NaN
        better = "b" if (difference > 0) == METRICS[metric].higher_is_better else "a"
    lower, upper = (None, None) if np.isnan(margin) else (difference - margin, difference + margin)
    return Result(metric=metric, a=a, b=b, difference=difference, lower=lower, upper=upper, better=better)


def _deal(sides: list[Sample], by_day: bool) -> list[Integers]:
    """Each row's group. Real days differ by more than chance, so they stay whole when there are enough of them."""
    if by_day:
        days, place = np.unique(np.concatenate([side.rows.day for side in sides]), return_inverse=True)
        group = place * min(len(days), MOST_GROUPS) // len(days)
    else:
        keys = pl.int_range(sum(len(side.rows) for side in sides), eager=True).hash()
        if "key" in sides[0].columns:
            ids = pl.concat([side.columns["key"] for side in sides])
            keys = ids.hash(1).zip_with(ids.is_not_null(), keys)
        group = (keys.rank("dense").to_numpy() - 1) % MOST_GROUPS
    return np.split(group.astype(np.int16), np.cumsum([len(side.rows) for side in sides])[:-1])


def _jackknife(sides: list[Sample], groups: list[Integers], n_groups: int) -> tuple[list[Result], list[Floats]]:
    """Each side's metrics, and the same without each group in turn, as [group, metric].

    With the groups laid out twice over as days, the second are the trailing windows one day shorter than a lap. Sides
    are measured together, as segments whose slices are "whole" and "part".
    """
    first, last = EPOCH + timedelta(n_groups - 1), EPOCH + timedelta(2 * n_groups - 2)
    bins, ranks, areas = [], [], []
    for index, (side, group) in enumerate(zip(sides, groups, strict=True)):
        tallies = fold(replace(side.rows, day=group, age=np.zeros_like(group)), side.classes)
        whole, part = ({"segment": pl.lit(str(index)), "segment_value": pl.lit(name)} for name in ("whole", "part"))
        for lap in (0, n_groups):
            bins.append(tallies.bins.with_columns(pl.col("day") + timedelta(lap), **part))
            ranks.append(tallies.ranks.with_columns(pl.col("day") + timedelta(lap), **part))
        bins.append(tallies.bins.with_columns(day=last, **whole))
        areas.append(exact_areas(side).with_columns(**whole))
    sums = window_sums(pl.concat(bins), pl.concat(ranks), first, last, [max(n_groups - 1, 1)])
    probabilities = all(side.probabilities for side in sides)
    metrics = apply_formulas(with_areas(sums, pl.concat(areas)), sides[0].monitor, probabilities=probabilities)
    metrics = metrics.filter(pl.col("class").is_null()).sort("segment", "day")
    parts = metrics.filter(segment_value="part").partition_by("segment", maintain_order=True)
    return records(metrics.filter(segment_value="whole")), [part.select(COMPARED).to_numpy() for part in parts]


def _unseen_variance(side: Sample, metrics: Result) -> Floats:
    """What one more disagreement on a positive and one on a negative would add.

    Without it, a handful of disagreements that happen to lean one way would look certain, and none would look exact.
    """
    variance = np.zeros(len(COMPARED))
    if not side.classes.binary:
        variance[: len(_OF_DECISIONS)] = 2 / len(side.rows) ** 2
        return variance
    counts = np.tile([metrics[cell] for cell in ("tp", "fn", "tn", "fp")], (3, 1))
    for row, (label, cells) in enumerate([(1, [0, 1]), (0, [2, 3])], 1):
        one = counts[0, cells].sum() / max(np.count_nonzero(side.rows.label == label), 1)
        counts[row, cells] += np.array([-one, one]) * (1 if counts[0, cells[0]] >= counts[0, cells[1]] else -1)
    formulas = decision_metrics(side.monitor.beta, side.monitor.costs)
    moved = pl.DataFrame(counts, ["tp", "fn", "tn", "fp"], orient="row").select(
        **{name: formulas[name] for name in _OF_DECISIONS}
    )
    values = moved.to_numpy()
    variance[: len(_OF_DECISIONS)] = np.nansum((values[1:] - values[0]) ** 2, axis=0)
    return variance
