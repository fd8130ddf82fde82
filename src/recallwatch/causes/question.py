"""What is asked about an incident: which days are compared with which, and by what measure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers, quotient
from recallwatch.causes.columns import Column, Condition
from recallwatch.causes.comparison import Comparison
from recallwatch.causes.drawing import COLUMN
from recallwatch.config import Monitor
from recallwatch.tallies.schema import NEGATIVE, POSITIVE, UNKNOWN
from recallwatch.tallies.tags import MARKS

Metric = Literal["recall", "recall_by_amount", "precision", "calibration", "coverage"]

_SCORE_STRATA = 20
_IS_POSITIVE, _IS_FLAGGED = pl.col("positive") == POSITIVE, pl.col("flagged") == POSITIVE
_IS_LABELLED = pl.col("positive") != UNKNOWN


@dataclass(frozen=True)
class Question:
    monitor: Monitor
    metrics: Sequence[Metric]  # the first that has clearly changed is explained
    class_: str | None  # of a model with several, if the incident is about one
    reference: Mapping[date, int]  # each day's number of predictions
    incident: Mapping[date, int]
    around: Sequence[date]  # days next to the incident's, which are charted but not compared
    as_of: date  # later labels do not count
    alerted: Sequence[tuple[Condition, ...]] = ()  # slices that have alerts of their own
    is_only_in_slices: bool = False  # no alert is about all rows
    may_be_over: bool = False  # then its last days may be healthy ones

    def since(self, first: date) -> "Question":
        """With the days `around` from this one on counted as the incident's."""
        size = min(self.incident.values())  # sizes only weigh label ages, and the earlier days are the older
        added = {day: size for day in self.around if first <= day < min(self.incident)}
        reference = {day: n for day, n in self.reference.items() if day < first}
        return replace(self, reference=reference, incident=added | dict(self.incident))

    def until(self, last: date) -> "Question":
        return replace(self.without([day for day in self.incident if day > last]), may_be_over=False)

    def without(self, days: Sequence[date]) -> "Question":
        """With these days of the incident only charted."""
        during = {day: n for day, n in self.incident.items() if day not in days}
        return replace(self, incident=during, around=[*self.around, *days])

    @property
    def days(self) -> list[date]:
        return sorted({*self.reference, *self.around, *self.incident})

    @property
    def label_has_come(self) -> pl.Expr:
        return pl.col("age") <= (self.as_of - pl.col("day")).dt.total_days()

    @property
    def is_of_all_classes(self) -> bool:
        return bool(self.monitor.declared_classes) and self.class_ is None


@dataclass(frozen=True)
class Measure:
    """A rate of bad events, and the words for it."""

    metric: Metric
    name: str  # of the figure that is shown
    counted: str  # the rows that it is a share of
    errors: str
    among: pl.Expr
    event: pl.Expr
    weight: str = "weight"  # the column
    shows_events: bool = False  # or the figure is the share of rows without one

    def figure(self, rate: Floats | float) -> float:
        return float(rate if self.shows_events else 1 - rate)


def measures(metric: Metric, rows: pl.DataFrame, question: Question) -> list[Measure]:
    """Scores can be off in several ways, so calibration has a measure for each."""
    if metric == "coverage":
        unanswered = pl.col("flagged") == UNKNOWN
        name = "the share answered"
        return [Measure(metric, name, "predictions", "unanswered rows", pl.lit(True), unanswered, weight="n")]
    if metric == "recall_by_amount":
        among = _IS_POSITIVE & pl.col("amount").is_not_null() if "amount" in rows else pl.lit(False)
        return [Measure(metric, "recall by amount", "positives", "amount missed", among, ~_IS_FLAGGED, weight="amount")]
    # Each miss of one class is a false alarm of another.
    if metric != "calibration" and question.is_of_all_classes and question.monitor.kind == "multiclass":
        return [Measure("recall", "recall", "labels", "misses", _IS_POSITIVE, ~_IS_FLAGGED)]
    if metric == "recall":
        return [Measure(metric, metric, "positives", "misses", _IS_POSITIVE, ~_IS_FLAGGED)]
    if metric == "precision":
        return [Measure(metric, metric, "labelled flags", "false alarms", _IS_LABELLED & _IS_FLAGGED, ~_IS_POSITIVE)]
    scored = _IS_LABELLED & pl.col("score").is_not_null()
    middle = rows.filter(scored).group_by("positive").agg(pl.col("score").median())["score"].mean()
    is_high = pl.col("score") >= (middle or 0)
    of_top_class = question.monitor.kind == "multiclass" and "actual" in rows
    is_headline = question.is_of_all_classes and question.monitor.kind != "multilabel"
    outcome = _IS_FLAGGED if of_top_class else _IS_POSITIVE
    yes, no = ("right", "wrong") if of_top_class or is_headline else ("positive", "negative")
    ways = {yes: outcome, no: ~outcome, "against their score": outcome != is_high, "as scored": outcome == is_high}
    return [
        Measure(metric, f"the share that turn out {way}", "labels", "surprises", scored, event, shows_events=True)
        for way, event in ways.items()
    ]


def as_known(rows: pl.DataFrame, metric: Metric, question: Question) -> pl.DataFrame:
    """Drawn rows or cells of the tallies, with the labels of the as-of day and the decisions of one threshold."""
    monitor, name = question.monitor, question.class_
    if monitor.kind == "multilabel" and "actual" in rows:
        rows = rows if metric == "coverage" else _by_tag(rows, question)
    elif name is not None and "actual" in rows:
        rows = rows.with_columns(
            positive=pl.when(_IS_LABELLED).then(pl.col("actual") == name).cast(pl.Int8).fill_null(UNKNOWN),
            flagged=(pl.col("predicted") == name).cast(pl.Int8).fill_null(UNKNOWN),
        )
    rows = rows.with_columns(positive=pl.when(question.label_has_come).then("positive").otherwise(UNKNOWN))
    with_thresholds = (monitor.declared_classes or [None]) if monitor.kind in ("binary", "multilabel") else []
    for class_ in with_thresholds:
        if len({monitor.threshold_on(day, class_) for day in question.days}) > 1 and (not class_ or "class" in rows):
            reaches = pl.col("score") >= monitor.threshold_on(max(question.incident, default=question.as_of), class_)
            is_decided = (pl.col("flagged") >= NEGATIVE) & (pl.col("class") == class_ if class_ else True)
            rows = rows.with_columns(flagged=pl.coalesce(pl.when(is_decided).then(reaches.cast(pl.Int8)), "flagged"))
    return rows


def _by_tag(rows: pl.DataFrame, question: Question) -> pl.DataFrame:
    """A row for each tag that applies or was flagged. The tags' own scores were not drawn."""
    names, codes = question.monitor.declared_classes, {mark: code for code, mark in MARKS.items()}
    rows = rows.filter(pl.col("actual").str.len_bytes() == len(names)).with_columns(score=pl.lit(None, pl.Float32))

    def of_tag(column: str, position: int) -> pl.Expr:
        return pl.col(column).str.slice(position, 1).replace_strict(codes, return_dtype=pl.Int8)

    return pl.concat(
        rows.with_columns(pl.lit(name).alias("class"), positive=of_tag("actual", i), flagged=of_tag("predicted", i))
        .drop("actual", "predicted")
        .filter(_IS_POSITIVE | _IS_FLAGGED)
        for i, name in enumerate(names)
        if question.class_ in (None, name)
    )


def columns_of(rows: pl.DataFrame) -> list[Column]:
    return [Column.of(name.removeprefix(COLUMN), rows[name]) for name in rows.columns if name.startswith(COLUMN)]


def comparison(counted: pl.DataFrame, measure: Measure, question: Question, columns: Sequence[Column]) -> Comparison:
    """`counted` are the rows that the measure is among. Those of neither period have no weight."""
    is_now, is_before = (
        counted["day"].is_in(list(days)).to_numpy() for days in (question.incident, question.reference)
    )
    factor = (is_now | is_before).astype(float)
    if measure.metric != "coverage" and is_before.any():
        factor[is_before] = as_young(counted["age"].to_numpy()[is_before], question)
    weight = counted[measure.weight].cast(pl.Float64).to_numpy()
    is_cell = "squared_weight" in counted
    is_graded = measure.metric == "recall" and question.monitor.kind == "binary" and not is_cell
    return Comparison(
        columns,
        day=counted["day"].to_physical().to_numpy(),
        is_now=is_now,
        event=counted.select(measure.event).to_series().to_numpy(),
        stratum=_strata(counted, measure),
        count=counted["n"].to_numpy() if is_cell else np.ones(len(counted), int),
        weight=weight * factor,
        squared_weight=(counted["squared_weight"].to_numpy() if is_cell else weight**2) * factor**2,
        score=counted["score"].to_numpy() if is_graded else None,
    )


def as_young(ages: Integers, question: Question) -> Floats:
    """Weights that give the reference's labels the ages that the incident's can have.

    Labels that come first differ from those that come last, and some slices are labelled sooner than others.
    """

    def share_old_enough(days: Mapping[date, int]) -> Floats:
        newest_first = sorted(days, reverse=True)
        day_ages = np.array([(question.as_of - day).days for day in newest_first])
        too_young = np.append(0, np.cumsum([days[day] for day in newest_first]))
        return 1 - quotient(too_young[day_ages.searchsorted(ages)], too_young[-1])

    return quotient(share_old_enough(question.incident), share_old_enough(question.reference))


def _strata(counted: pl.DataFrame, measure: Measure) -> Integers:
    """Scores are compared with like scores, and one class's rows with that class's."""
    if measure.metric == "calibration" and len(counted):
        score = counted["score"].to_numpy()
        return np.unique(np.quantile(score, np.linspace(0, 1, _SCORE_STRATA + 1))).searchsorted(score)
    name = "class" if "class" in counted else "actual"
    if measure.metric != "coverage" and name in counted and (name == "class" or measure.metric != "precision"):
        return counted[name].rank("dense").fill_null(0).to_numpy().astype(int)
    return np.zeros(len(counted), int)
