"""`threshold`: the best threshold for a goal, beside today's."""

import json
from collections.abc import Mapping
from datetime import date, timedelta
from math import isnan
from typing import Any, Unpack

import polars as pl

from recallwatch.analysis.goals import Goal, Objective
from recallwatch.analysis.loading import chosen_class, load, require_scores
from recallwatch.analysis.options import Keywords, Options, validated
from recallwatch.analysis.result import Result
from recallwatch.analysis.split import HeldOutDays, Split, period, split_by_time
from recallwatch.analysis.thresholding.choices import ThresholdSearch, as_decided
from recallwatch.analysis.thresholding.handoff import HandoffGoal, choose_handoff
from recallwatch.analysis.window import Window
from recallwatch.config import Monitor
from recallwatch.config.sources import Predictions
from recallwatch.errors import InputError
from recallwatch.store.files import read_store

_PURPOSE = "Choosing a threshold"


def threshold(
    data: Any,
    *,
    min_recall: float | None = None,
    min_precision: float | None = None,
    min_accuracy: float | None = None,
    best: Objective | None = None,
    confident: bool = False,
    class_: str | int | None = None,
    test_from: date | str | None = None,
    test_share: float | None = None,
    recalibrate: bool = False,
    **options: Unpack[Keywords],
) -> Result:
    """The threshold with the `best` precision, recall, f_beta or cost that meets the floors and `review_capacity`.

    With `min_accuracy` it is instead the confidence below which to hand off, so that the other rows are that accurate.

    On a monitor's `window`, or with `test_from` or `test_share`, it is chosen on earlier days and the figures are
    those of the later days. `threshold` is None when no threshold meets the goal.
    """
    given = validated(Options, options)
    holdout = validated(HeldOutDays, {"test_from": test_from, "test_share": test_share})
    asked = validated(Goal, {"min_recall": min_recall, "min_precision": min_precision, "best": best})
    handoff = None
    if min_accuracy is not None:
        handoff = validated(HandoffGoal, {"min_accuracy": min_accuracy, "confident": confident})
        if asked.model_fields_set or given.review_capacity or given.costs or recalibrate or class_ is not None:
            raise InputError("--min-accuracy chooses when to hand off, and the other goals when to flag. Ask for one.")
    on_monitor = isinstance(data, Window)
    if on_monitor:
        data = _since_drift(data)
        data.labelling.refuse_gap(_PURPOSE)
    sample = load(data.passed() if on_monitor else data, given)
    sample.labelling.refuse_gap(_PURPOSE)
    if not handoff:
        if sample.monitor.predictions.confidence and not sample.classes.binary:
            raise InputError("A confidence can only say when to hand off. Give the accuracy to reach: --min-accuracy.")
        require_scores(sample, _PURPOSE)
    held_out = test_share != 0 and (on_monitor or bool(holdout.model_fields_set))
    split = split_by_time(sample, holdout) if held_out else Split(sample, sample)
    periods = Result(chosen_on=period(split.earlier), reported_on=period(split.later), held_out=held_out)
    if handoff and sample.classes.multilabel:
        raise InputError("--min-accuracy is for a model with one answer a row. For tags, give --min-precision.")
    if handoff:
        return Result(choose_handoff(sample, split, handoff, held_out=held_out), **periods, **sample.account())
    n_days = len(split.earlier.days()), len(split.later.days())
    search = ThresholdSearch(sample, n_days, as_decided(split.later), held_out, recalibrate or on_monitor)

    wanted = chosen_class(sample.classes, class_)
    if wanted in sample.classes.new:
        raise InputError(f"The model has no score for the class {wanted!r}, so it has no threshold. Name another.")
    found = []
    classes = zip(split.earlier.by_class(), split.later.by_class(), strict=True)
    for (name, earlier), (_, later) in classes:
        if wanted in (None, name):
            goal = _goal(asked, given, sample.monitor, name).model_copy(update={"confident": confident})
            found.append(search.of_class(name, goal, earlier, later))
    if sample.monitor.predictions.low_is_positive:
        found = _in_own_units(found, sample.monitor.predictions)
        sample = sample.noting("Low scores are positive, so a row is flagged at or below a threshold.")
    result = Result(found[0]) if len(found) == 1 else Result(threshold=None, precision=None, recall=None)
    result.update(
        beta=sample.monitor.beta,
        **periods,
        per_class=found if len(found) > 1 else [],
    )
    chosen = {choice["class"]: choice.rounded_threshold for choice in found if choice.rounded_threshold is not None}
    if on_monitor and chosen:
        result["setting"] = _dated_setting(data.monitor, chosen)
        if len(chosen) > 1 and not sample.classes.multilabel:
            sample = sample.noting(
                "Each class's figures are for its threshold alone. A row that reaches several goes to the highest "
                "score, and one that reaches none is unanswered: try them together with `evaluate --thresholds`."
            )
        if "logged" in sample.columns:
            sample = sample.noting("This monitor counts logged decisions, so change the threshold where they are made.")
    result.update(sample.account())
    return result


def _in_own_units(found: Any, predictions: Predictions, key: str = "") -> Any:
    """A result with each threshold as the score's column has it."""
    if isinstance(found, dict):
        return Result({name: _in_own_units(value, predictions, name) for name, value in found.items()})
    if isinstance(found, list):
        return [_in_own_units(value, predictions) for value in found]
    return predictions.turned(found) if key.endswith("threshold") and found is not None else found


def _since_drift(window: Window) -> Window:
    """Days from before a drift say little about which threshold to use now."""
    if not window.is_default:
        return window
    with read_store(window.config.store) as store:
        found = store.rows(
            "SELECT started_on FROM alerts WHERE monitor = ? AND resolved_on IS NULL "
            "AND signal IN ('recall', 'recall_by_amount', 'calibration') AND started_on > ? ORDER BY started_on",
            window.monitor.name,
            window.first,
        )
    onsets, labeled = [onset for (onset,) in found], window.history.filter("passed", pl.col("n_labeled") > 0)["day"]
    if usable := [onset for onset in onsets if (labeled >= onset).sum() >= 2]:
        return window.since(usable[-1], f"Only days from {usable[-1]} are used, when an open alert's drift began.")
    if not onsets:
        return window
    note = (
        f"An open alert began on {onsets[0]}, and too few days since have all their labels, so this describes the "
        f"time before it. To use the young days, pass --from {onsets[0]}."
    )
    return window.since(window.first, note)


def _goal(asked: Goal, options: Options, monitor: Monitor, class_name: str | None) -> Goal:
    """What was asked for; or else what the monitor's targets, costs and capacity imply."""
    floors, capacity = asked.floors, options.review_capacity
    best: Objective | None = asked.best if "best" in asked.model_fields_set else None
    best = best or ("cost" if options.costs else "f_beta" if "beta" in options.model_fields_set else None)
    if not (floors or capacity or best):
        capacity = monitor.review_capacity
        for target in monitor.targets:
            is_overall = target.segment is None and (class_name is None or target.class_ == class_name)
            if is_overall and target.metric in ("recall", "precision") and target.min:
                floors[target.metric] = max(target.min, floors.get(target.metric, 0))
        best = "cost" if monitor.costs else None
    if best == "cost" and not monitor.costs:
        raise InputError("The least cost needs the cost of each error. Give --cost-fp and --cost-fn.")
    return Goal(
        best=best or ("precision" if "recall" in floors else "recall" if floors or capacity else "f_beta"),
        min_recall=floors.get("recall"),
        min_precision=floors.get("precision"),
        capacity=capacity,
    )


def _dated_setting(monitor: Monitor, values: Mapping[str | None, float]) -> str:
    """The monitor's `threshold` with the new values from tomorrow, which leaves past decisions as they were."""
    tomorrow = monitor.today() + timedelta(1)

    def dated(name: str | None) -> str:
        days = {date.min, *(each.since for each in monitor.threshold if each.class_ in (name, None))}
        found = {
            day: monitor.predictions.turned(at) for day in days if not isnan(at := monitor.threshold_on(day, name))
        }
        found |= {tomorrow: values[name]} if name in values else {}
        return ", ".join(f"{{ {f'from = {day}, ' * (day > date.min)}value = {found[day]!r} }}" for day in sorted(found))

    if not monitor.declared_classes:
        return f"threshold = [{dated(None)}]"
    by_class = {json.dumps(name, ensure_ascii=False): dated(name) for name in monitor.declared_classes}
    return "\n  ".join(f"threshold.{name} = [{entries}]" for name, entries in by_class.items() if entries)
