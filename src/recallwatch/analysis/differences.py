"""The difference in each metric between two sets of decisions, with its 95% interval.

The interval is Student's t on the variance of a delete-a-group jackknife. Rows are dealt into G groups, and d[g] is the
difference with group g left out:

    variance = (G - 1) / G * sum((d[g] - mean(d)) ** 2),   with G - 1 degrees of freedom

That takes only the tallies and formulas that give the metrics themselves. A row that both sides have is in the same
group on both, which pairs them.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import stdtrit as t_quantile  # scipy.stats.t.ppf, without the import of scipy.stats

from recallwatch.analysis.left_out import classes_left_out
from recallwatch.analysis.measuring import areas_by_unit, exact_metrics, headline
from recallwatch.analysis.result import Result
from recallwatch.analysis.sample import Sample
from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.catalog import METRICS, Basis, metric_names
from recallwatch.metrics.formulas import COUNTS, decision_metrics
from recallwatch.metrics.totals import sums_without_each
from recallwatch.tallies.fold import Folding
from recallwatch.tallies.rows import Rows
from recallwatch.tallies.schema import NEGATIVE, POSITIVE

COMPARED = metric_names(lambda metric: metric.is_compared)
_MEASURED = [*COMPARED, "mean_score", "flag_rate"]
CONFIDENCE = 0.95
MOST_GROUPS = 50  # more would narrow the interval by under 3%: t at 49 degrees of freedom is 2.01, against 1.96
LEAST_DAYS = 14  # on each side, for whole days to be the groups. Fewer leave too few degrees of freedom
_ROUNDING = 1e-9  # a difference no larger is none
_BY_GROUP = Folding(by=("group",))
_GROUP_AXIS = 0  # of arrays over [group, metric]


@dataclass(frozen=True)
class Differences:
    by_metric: dict[str, Result]  # for each metric that both sides have
    by_day: bool  # whether whole days were the groups
    left_out: dict[str, dict[str, list[str]]]  # by side, "a" or "b": the classes that each macro average leaves out


def differences(a: Sample, b: Sample, *, paired: bool, metrics: Collection[str] = COMPARED) -> Differences:
    """`b` less `a`. With `paired`, the two hold the same rows in the same order."""
    by_day = a.dated and min(len(a.days()), len(b.days())) >= LEAST_DAYS
    dealt = _deal([a] if paired else [a, b], by_day)
    a_groups, b_groups = dealt[0], dealt[-1]
    n_groups = max(int(groups.max()) for groups in dealt) + 1
    degrees_of_freedom = min(np.count_nonzero(np.bincount(groups)) for groups in dealt) - 1
    a_table, a_replicates = _jackknife(a, a_groups, n_groups)
    b_table, b_replicates = _jackknife(b, b_groups, n_groups)
    a_metrics, b_metrics = headline(a_table), headline(b_table)
    margins = np.full(len(_MEASURED), np.nan)
    if degrees_of_freedom > 0:
        variance = (n_groups - 1) * (b_replicates - a_replicates).var(axis=_GROUP_AXIS)
        may_differ = a.rows.decision != b.rows.decision if paired else None
        variance += np.maximum(
            _continuity_variance(a, a_metrics, may_differ), _continuity_variance(b, b_metrics, may_differ)
        )
        of_ranks = min(degrees_of_freedom, _degrees_of_heavy_labels(a), _degrees_of_heavy_labels(b))
        degrees = [of_ranks if METRICS[name].basis is Basis.RANKS else degrees_of_freedom for name in _MEASURED]
        margins = t_quantile(degrees, (1 + CONFIDENCE) / 2) * np.sqrt(variance)
    by_metric = {
        metric: _difference(metric, a_metrics[metric], b_metrics[metric], float(margin))
        for metric, margin in zip(_MEASURED, margins, strict=True)
        if metric in metrics and a_metrics[metric] is not None and b_metrics[metric] is not None
    }
    left_out = {
        side: classes_left_out(table.drop_nulls("class"), by_metric) for side, table in (("a", a_table), ("b", b_table))
    }
    return Differences(by_metric, by_day, left_out)


def _difference(metric: str, a: float, b: float, margin: float) -> Result:
    difference = b - a
    lower = upper = better = None
    if not np.isnan(margin):
        lower, upper = difference - margin, difference + margin
        if abs(difference) > max(margin, _ROUNDING) and METRICS[metric].higher_is_better is not None:
            better = "b" if (difference > 0) == METRICS[metric].higher_is_better else "a"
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
            keys = ids.hash(seed=1).zip_with(ids.is_not_null(), keys)
        group = (keys.rank("dense").to_numpy() - 1) % MOST_GROUPS
    return np.split(group.astype(np.int16), np.cumsum([len(side.rows) for side in sides])[:-1])


def _jackknife(side: Sample, groups: Integers, n_groups: int) -> tuple[pl.DataFrame, Floats]:
    """A side's metrics, and its headline's replicates as [group, metric]: the same with that group left out."""
    side = replace(side, rows=replace(side.rows, segments={}, groups={"group": groups}))
    tallies = side.kind.fold(side.rows, side.classes, _BY_GROUP)
    sums = sums_without_each(tallies.bins, tallies.ranks, n_groups)
    replicates = side.kind.apply_formulas(sums, side.monitor, _BY_GROUP.by, probabilities=side.probabilities)
    of_headline = replicates.filter(pl.col("class").is_null()).sort("group")
    return exact_metrics(side, tallies, areas_by_unit(side)), of_headline.select(_MEASURED).to_numpy()


def _degrees_of_heavy_labels(side: Sample) -> float:
    """Satterthwaite's degrees of freedom for a variance that sums the labels' squared weights.

    Under a review queue a few positives stand for all the missed ones, and the variance rests on those few.
    """
    rows = side.rows
    if not rows.is_sampled:
        return np.inf
    outcomes = [rows.label == POSITIVE, rows.label == NEGATIVE] if side.classes.binary else [rows.label >= 0]
    squares = (rows.label_weight[outcome].astype(float) ** 2 for outcome in outcomes)
    return float(min((each.sum() ** 2 / (each @ each) for each in squares if each.any()), default=np.inf))


def _continuity_variance(side: Sample, metrics: Result, may_differ: Mask | None) -> Floats:
    """[metric]: what one more disagreement on a positive, and one on a negative, would add to the variance.

    This is a continuity correction for the metrics of decisions, like the pseudo-counts of Agresti and Min's interval
    for paired proportions. Without it, a handful of disagreements that happen to lean one way would look certain, and
    no disagreement would look exact.

    Where labels stand for other rows, the disagreement that chance has hidden is likeliest among the rows with the
    fewest labels. So it counts as much as the heaviest label there, as in Fay and Feuer's interval.
    """
    of_counts = [name for name in _MEASURED if METRICS[name].basis is Basis.COUNTS]
    n_rows = _most_rows_of_a_label(side.rows, may_differ)
    if any(metrics[name] is None for name in COUNTS):  # a headline over classes, which one row moves by about 1/n
        variance = dict.fromkeys(of_counts, 2 * (n_rows / len(side.rows)) ** 2)
        if costs := side.monitor.costs:
            variance["cost"] *= costs.dearest**2
    else:
        observed = {name: float(metrics[name]) for name in COUNTS}
        moved = [
            _moved(observed, n_rows * _mean_weight(side.rows, label), *cells)
            for label, cells in ((POSITIVE, ("tp", "fn")), (NEGATIVE, ("tn", "fp")))
        ]
        formulas = decision_metrics(side.monitor.beta, side.monitor.costs)
        values = pl.DataFrame([observed, *moved]).select(**formulas)
        variance = values.select(((pl.all() - pl.all().first()) ** 2).sum()).row(0, named=True)
    variance["accuracy_answered"] = variance["accuracy"]
    return np.array([variance.get(name, 0.0) for name in _MEASURED])


def _most_rows_of_a_label(rows: Rows, among: Mask | None) -> float:
    label_weight = rows.label_weight
    return float((label_weight if among is None else label_weight[among]).max(initial=1))


def _mean_weight(rows: Rows, label: int) -> float:
    weights = rows.own_weight[rows.label == label]
    return float(weights.mean()) if len(weights) else 0.0


def _moved(counts: dict[str, float], weight: float, right: str, wrong: str) -> dict[str, float]:
    """The counts with this much moved from the larger of two cells to the other."""
    larger, smaller = (right, wrong) if counts[right] >= counts[wrong] else (wrong, right)
    weight = min(weight, counts[larger])
    return counts | {larger: counts[larger] - weight, smaller: counts[smaller] + weight}
