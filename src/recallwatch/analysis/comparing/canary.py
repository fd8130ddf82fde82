"""Comparing two versions before their labels are complete.

Both are judged by what was known of each at the same ages, so that neither has had longer to be found out.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import TypeVar

import numpy as np
import polars as pl

from recallwatch.analysis.comparing.rivals import Sides
from recallwatch.analysis.sample import Sample
from recallwatch.analysis.window import LEAST_DEFAULT_DAYS, Span, Window, window_of
from recallwatch.arrays import Floats, Integers
from recallwatch.catalog import Basis, metric_names
from recallwatch.config import VERSION_SEGMENT
from recallwatch.store.files import read_store
from recallwatch.tallies.rows import Rows, Tag
from recallwatch.tallies.schema import NEGATIVE, UNKNOWN, as_number

# A positive that is yet to be reported passes for a negative. That lowers the ranking metrics and precision of both
# sides alike, but in costs, accuracy and calibration it favours whichever version sees less risk.
EARLY_METRICS = [
    *metric_names(lambda metric: metric.is_compared and (metric.basis is Basis.RANKS or not metric.needs_negatives)),
    *("precision", "mean_score", "flag_rate"),
]
_LEAST_FINAL_DAYS = 7  # of the challenger's. With these, its complete labels say more than its young ones
Labelled = TypeVar("Labelled", Rows, Tag)


@dataclass(frozen=True)
class Canary:
    window: Window
    versions: tuple[str, str]


def find_canary(window: Window, versions: tuple[str, str] | None, metrics: Collection[str]) -> Canary | None:
    """The days to compare a young version on. None if the window has enough of it with complete labels, or
    has some and the `metrics` need them.

    By default the challenger is the version that began last, and its rival the one with most rows beside it.
    """
    with read_store(window.config.store) as store:
        daily = store.frame(
            "SELECT segment_value AS version, day, sum(n) AS n, any_value(is_final) AS is_final "
            "FROM confusion_counts JOIN data_quality USING (monitor, day) "
            "WHERE monitor = ? AND segment = ? AND segment_value IS NOT NULL GROUP BY ALL",
            window.monitor.name,
            VERSION_SEGMENT,
        )
    if window.has_given_ends:
        daily = daily.filter(pl.col("day").is_between(window.first, window.last))
    started = daily.group_by("version").agg(pl.col("day").min(), pl.col("n").sum())
    is_live = pl.col("version").is_in(list(window.monitor.live_version))
    names = started.sort("day", ~is_live, -pl.col("n"), "version")["version"].to_list()
    if len(names) < 2 or not set(versions or ()) <= set(names):
        return None
    challenger = max(versions or names, key=names.index)
    own = daily.filter(version=challenger)
    n_final = own["is_final"].sum()
    if n_final >= min(_LEAST_FINAL_DAYS, len(own) / 2) or (n_final and not set(metrics) <= set(EARLY_METRICS)):
        return None
    last: date = max(own["day"])
    length = timedelta((window.given_days or LEAST_DEFAULT_DAYS) - 1)
    first = window.first if window.has_given_ends else max(min(own["day"]), last - length)
    others = daily.filter(pl.col("version") != challenger, pl.col("version").is_in(versions or names))
    others = others.filter(pl.col("day") <= last)
    beside = others.filter(pl.col("day") >= first)
    if beside.is_empty() or (beside["day"].n_unique() < len(own) / 2 and not window.has_given_ends):
        beside = others.filter(pl.col("day") >= pl.col("day").max() - length)  # it took over from the other
        first = min([first, *beside["day"]])
    rival = beside.group_by("version").agg(pl.col("n").sum()).sort("n", "version")["version"][-1]
    young = window_of(window.config, window.monitor, Span(first=first, last=last))
    return Canary(replace(young, silence_is_negative=True), versions or (rival, challenger))


def at_like_ages(sides: Sides, today: date) -> Sides:
    """`today` is the last day whose labels are known."""
    a, b = sides.a, sides.b
    note = (
        "Labels are still arriving, so the versions are compared on what was known at the same ages. Recall may yet "
        "move, and precision and the ranking metrics count only the positives so far."
    )
    if not sides.paired:
        older_first = a.rows.day.mean() <= b.rows.day.mean()
        shared = np.isin(a.rows.day, b.days()), np.isin(b.rows.day, a.days())
        if max(np.mean(shared[0]), np.mean(shared[1])) > 0.5:
            a, b = _with_like_days(a.where(shared[0]), b.where(shared[1]))
        elif older_first:
            a = _as_young_as(b, a, as_number(today))
        else:
            b = _as_young_as(a, b, as_number(today))
    return replace(sides, a=a, b=b, notes=(*sides.notes, note))


def _with_like_days(a: Sample, b: Sample) -> tuple[Sample, Sample]:
    """A canary's share of the traffic grows, so its rows are younger. Each row is weighed by the other side's share of
    its day, as by Mantel and Haenszel, which gives both the same mix of days."""
    first = a.rows.day.min()
    n_a, n_b = (np.bincount(side.rows.day - first) for side in (a, b))
    share_of_b = n_b / np.maximum(n_a + n_b, 1)
    return _weighed(a, share_of_b[a.rows.day - first]), _weighed(b, 1 - share_of_b[b.rows.day - first])


def _weighed(side: Sample, factor: Floats) -> Sample:
    rows = side.rows

    def scaled(part: Labelled) -> Labelled:
        sampling = part.sampling and replace(part.sampling, own_weight=part.sampling.own_weight * factor)
        return replace(part, weight=factor if part.weight is None else part.weight * factor, sampling=sampling)

    tags = [scaled(tag) if tag.sampling else tag for tag in rows.tags]
    return replace(side, rows=replace(scaled(rows), tags=tags))


def _as_young_as(model: Sample, side: Sample, today: int) -> Sample:
    """Hides the labels that came at a greater age than the model's rows have reached.

    Each row is dealt the age of one of the model's rows, at random.
    """
    rows, ages = side.rows, today - model.rows.day
    reached: Integers = np.random.default_rng(0).choice(ages, len(rows))
    labels, classes, so_far = side.monitor.labels, side.classes, UNKNOWN
    if labels.missing == "negative":
        so_far = NEGATIVE if classes.binary or classes.multilabel else classes.code(labels.negative or "")

    def hidden(part: Labelled) -> Labelled:
        return replace(part, label=np.where((part.age > reached) & (part.label >= 0), so_far, part.label))

    return replace(side, rows=replace(hidden(rows), tags=[hidden(tag) for tag in rows.tags]))
