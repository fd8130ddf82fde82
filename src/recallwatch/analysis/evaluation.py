"""`evaluate`: every metric of some rows, overall, by class and by slice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from recallwatch.analysis.curve import Curve
from recallwatch.analysis.left_out import classes_left_out, left_out_notes
from recallwatch.analysis.loading import load, require_scores
from recallwatch.analysis.measuring import headline, measure
from recallwatch.analysis.options import Keywords, Options, validated
from recallwatch.analysis.overwriting import refuse_overwriting
from recallwatch.analysis.result import Result, records
from recallwatch.analysis.reviewers import agreement_in, described
from recallwatch.analysis.sample import FAULTS, Sample, fault_notes
from recallwatch.analysis.top import Top, parse_top, top_of_ranking
from recallwatch.analysis.unanswered import unanswered
from recallwatch.analysis.window import Window
from recallwatch.catalog import EVERY_METRIC, Needs, metric_names
from recallwatch.config import VERSION_SEGMENT, Monitor
from recallwatch.config.places import with_home
from recallwatch.errors import InputError
from recallwatch.kinds import Kind, kind_of
from recallwatch.metrics.formulas import AVERAGES, average, class_averages
from recallwatch.metrics.needs import only_where
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.fold import Folding
from recallwatch.tallies.ranks import Detail
from recallwatch.tallies.schema import IS_OVERALL, SLICE, UNKNOWN, Tallies

_Matrix = list[list[float | None]]
_AVERAGED = ["precision", "recall", "f1", "f_beta"]  # as in scikit-learn's classification report
_OF_ALL_CLASSES = metric_names(lambda metric: metric.is_only_of_all_classes)


@dataclass(frozen=True)
class _Evaluation:
    result: Result
    tallies: Callable[[], Tallies]  # to draw curves from
    classes: Classes
    monitor: Monitor


class Evaluated(Result):
    draw: Callable[[Path], None]  # writes the page of its curves


def evaluate(
    data: Any, *, top: Top | Sequence[Top] = (), report: str | Path | None = None, **options: Unpack[Keywords]
) -> Result:
    """Every metric of a polars, pandas or Arrow frame, a file or a monitor's `window`. Undefined is None.

    `top` asks for the top of the ranking: `100` rows, or `"5%"`.
    `report` names an HTML file to draw the curves in.

    >>> evaluate({"y": [1, 1, 0, 0], "s": [0.9, 0.4, 0.3, 0.1]}, label="y", score="s").recall
    0.5
    """
    found = _evaluation(data, validated(Options, options), top)
    if report is not None:
        _draw(found, data, with_home(report))
    notes = [*found.result.notes, *left_out_notes(found.result.left_out_of_averages, found.monitor.beta)]
    result = Evaluated(found.result, notes=notes, report=None if report is None else str(report))
    # A frame is no file that the page could overwrite, and the result must not keep it alive.
    result.draw = partial(_draw, found, data if isinstance(data, str | Path | Window) else None)
    return result


def _draw(found: _Evaluation, data: Any, path: Path) -> None:
    from recallwatch.report.evaluation import write_evaluation  # most evaluations draw no page

    title = Path(data).name if isinstance(data, str | Path) else "Evaluation"
    if isinstance(data, Window):
        title = f"{data.monitor.name}, {data.first} to {data.last}"
        if not kind_of(data.monitor).scores_every_positive or data.lacks_negatives:
            raise InputError("--report needs negatives, which these days lack. Use `recallwatch report` for them.")
    refuse_overwriting(path, data)
    probabilities = found.monitor.has_probabilities
    write_evaluation(
        path,
        title,
        found.tallies(),
        found.classes,
        found.monitor,
        probabilities=probabilities,
        reviewers=found.result.reviewers,
    )


def _evaluation(data: Any, options: Options, top: Top | Sequence[Top]) -> _Evaluation:
    tops = list(top) if isinstance(top, Sequence) and not isinstance(top, str) else [top]
    for size in tops:
        parse_top(size)  # a wrong size is refused before any row is read
    if not isinstance(data, Window):
        return _of_sample(load(data, options), tops)
    stored_segments = {*data.monitor.segments, VERSION_SEGMENT}
    if tops or options.threshold is not None or not stored_segments.issuperset(options.segments):
        return _of_sample(load(data, options), tops)
    stored = _of_store(data.with_options(options), options.segments)
    if stored.result.exact or data.lacks_negatives or not kind_of(data.monitor).scores_every_positive:
        return stored
    # Large days are stored with neighbouring scores merged. The rows give exact areas, while they can still be read.
    try:
        sample = load(data, options)
        if len(sample.rows) >= stored.result.n and not data.history["kept"].count():
            return _of_sample(sample, tops)
        reason = "The source no longer holds every row of these days."
    except InputError as error:
        reason = str(error)
    stored.result.notes.append(f"ROC AUC and average precision are from the stored summaries, not exact. {reason}")
    return stored


def _of_sample(sample: Sample, tops: Sequence[Top]) -> _Evaluation:
    if tops:
        require_scores(sample, "--top")
    metrics, tallies = measure(sample)
    ranking = [
        Result({"class": name} | point)
        for name, rows in (sample.by_class() if tops else ())
        for point in top_of_ranking(Curve(rows), tops, sample.monitor.for_class(name))
    ]
    result = _figures(sample.kind, metrics, tallies.confusion, sample.classes, sample.monitor)
    result.update(top=ranking, exact=True, reviewers=agreement_in(sample), **sample.account())
    return _Evaluation(
        result,
        lambda: sample.kind.fold(sample.rows, sample.classes, Folding(by=(), ranks=Detail.EVERY_POSITIVE)),
        sample.classes,
        sample.monitor,
    )


def _of_store(window: Window, segments: Sequence[str]) -> _Evaluation:
    monitor, tallies = window.monitor, window.tallies()
    wanted = IS_OVERALL | pl.col("segment").is_in(list(segments))
    tallies = replace(
        tallies, **{n: getattr(tallies, n).filter(wanted) for n in ("confusion", "bins", "ranks", "matches")}
    )
    kind = kind_of(monitor)
    ranks = tallies.frames()[kind.ranked_by]
    metrics = kind.pooled_metrics(tallies.bins, ranks, monitor, probabilities=monitor.has_probabilities)
    classes = kind.stored_classes(monitor, tallies)
    result = _figures(kind, metrics, tallies.confusion, classes, monitor, window.lacks_negatives)
    counts = {name: int(window.history[name].sum()) for name in FAULTS}
    result.update(top=[], exact=tallies.ranks["tied"].list.all().all(), **window.origin(), **counts)
    missing = unanswered(
        int(tallies.bins.filter(IS_OVERALL, pl.col("class").is_null(), flagged=UNKNOWN)["n"].sum()), classes
    )
    result.update(
        missing, notes=[*window.all_notes(), *window.labelling.sentences, *fault_notes(counts), *missing.notes]
    )
    result.update(reviewers=described(tallies.votes, window.history))
    return _Evaluation(result, lambda: tallies, classes, monitor)


def _figures(
    kind: Kind,
    metrics: pl.DataFrame,
    confusion: pl.DataFrame,
    classes: Classes,
    monitor: Monitor,
    lacks_negatives: bool = False,
) -> Result:
    by_class = _by_class(kind.class_rows(metrics.filter(IS_OVERALL), classes, monitor), kind)
    is_incomplete = headline(metrics)["label_basis"] == "incomplete"
    # An average of the classes that the labels happen to cover would pass for one of them all.
    to_average = by_class.clear() if is_incomplete else by_class
    metrics = _with_averages_over(to_average, metrics, kind, monitor)
    if lacks_negatives:
        metrics = only_where(metrics, Needs.NEGATIVES, False)
        by_class = to_average = by_class.clear()
    slices = metrics.filter(~IS_OVERALL, pl.col("class").is_null()).drop("class").sort(SLICE, nulls_last=True)
    positive, matrix = kind.positive_class(classes), [] if classes.multilabel else _matrix(confusion, classes)
    if is_incomplete:
        matrix = _without_hidden_columns(matrix, by_class, classes)
    averages = records(_averages(to_average, monitor)) if len(to_average) else []
    averaged = _AVERAGED if positive is not None else metric_names(lambda metric: kind.name in metric.kinds)
    return Result(
        headline(metrics),
        kind=kind.name,
        beta=monitor.beta,
        top_k=monitor.top_k,
        classes=list(classes.names),
        positive=positive,
        confusion_matrix=[row[:-1] for row in matrix],
        abstained_by_class=[row[-1] for row in matrix],
        per_class=records(by_class),
        averages=Result({row.pop("average"): row for row in averages}),
        left_out_of_averages=Result(classes_left_out(to_average, averaged)),
        slices=records(slices),
    )


def _by_class(class_rows: pl.DataFrame, kind: Kind) -> pl.DataFrame:
    """Without the columns that are the same for every class."""
    own = [name for name in kind.columns if name not in ("n", "n_labeled", *_OF_ALL_CLASSES)]
    return class_rows.select("class", (pl.col("tp") + pl.col("fn")).alias("support"), *own)


def _averages(by_class: pl.DataFrame, monitor: Monitor) -> pl.DataFrame:
    return pl.concat(
        by_class.select(**{name: average(across, name, monitor.beta) for name in _AVERAGED}).with_columns(
            average=pl.lit(across.name.lower())
        )
        for across in AVERAGES
    )


def _with_averages_over(by_class: pl.DataFrame, metrics: pl.DataFrame, kind: Kind, monitor: Monitor) -> pl.DataFrame:
    """Gives a binary model's headline the averages over its two classes, which the `metrics` table leaves null."""
    formulas = class_averages("multiclass", monitor.beta)
    lacking = {n: formulas[n] for n in _OF_ALL_CLASSES if n in formulas and kind.name not in EVERY_METRIC[n].kinds}
    return metrics.with_columns(
        pl.when(IS_OVERALL).then(pl.lit(value.item(), pl.Float64)).alias(value.name)
        for value in by_class.select(**lacking)
    )


def _matrix(confusion: pl.DataFrame, classes: Classes) -> _Matrix:
    """True classes down, predicted classes across, and a last column for no answer."""
    cells = confusion.filter(IS_OVERALL, pl.col("actual").is_not_null())
    position = pl.col("actual", "predicted").replace_strict(
        {name: code for code, name in enumerate(classes.names)}, default=None, return_dtype=pl.Int32
    )
    n_classes = len(classes.names)
    cells = cells.with_columns(position, abstained=pl.col("predicted").is_null())
    cells = cells.with_columns(predicted=pl.when("abstained").then(n_classes).otherwise("predicted"))
    cells = cells.drop_nulls(["actual", "predicted"])
    matrix = np.zeros((n_classes, n_classes + 1))
    np.add.at(matrix, (cells["actual"].to_numpy(), cells["predicted"].to_numpy()), cells["weight"].to_numpy())
    whole = matrix.astype(np.int64)
    return [list(row) for row in (whole if (whole == matrix).all() else matrix).tolist()]


def _without_hidden_columns(matrix: _Matrix, by_class: pl.DataFrame, classes: Classes) -> _Matrix:
    """Empties the column of each predicted class that has rows for which no label stands."""
    hidden = set(by_class.filter(pl.col("tp").is_null())["class"])
    columns = [*classes.names, None]
    return [[None if name in hidden else n for name, n in zip(columns, row, strict=True)] for row in matrix]
