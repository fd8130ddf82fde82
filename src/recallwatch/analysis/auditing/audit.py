"""`audit`: is this evaluation honest, and which metric should be watched?"""

from dataclasses import replace
from datetime import date
from math import sqrt
from typing import Any, Unpack

from recallwatch.analysis.auditing import checks, leakage, vote_checks
from recallwatch.analysis.auditing.label_check import labels_are_selective
from recallwatch.analysis.goals import Goal
from recallwatch.analysis.loading import chosen_class, load
from recallwatch.analysis.measuring import headline, measure
from recallwatch.analysis.options import Keywords, Options, validated
from recallwatch.analysis.result import Result
from recallwatch.analysis.sample import Sample
from recallwatch.analysis.window import Window
from recallwatch.analysis.wording import metric_name
from recallwatch.config.alerting import Target
from recallwatch.errors import InputError
from recallwatch.sources.tables import Wanted
from recallwatch.store.alerts import reference_days
from recallwatch.store.files import read_store
from recallwatch.store.history import read_history

QUESTIONS = {
    "labelling": "Are the labelled rows a fair sample?",
    "accuracy": "Does accuracy mean something at this imbalance?",
    "coverage": "Does the model answer every row, and know every class?",
    "targets": "Are the targets met?",
    "top": "Is the top of the ranking as good as the AUC suggests?",
    "baseline": "Does the model clearly beat a constant decision?",
    "agreement": "Do the reviewers agree with each other?",
    "human_baseline": "Is the model as good as a reviewer?",
    "threshold": "Is the live threshold the configured one?",
    "calibration": "Can the scores be read as probabilities?",
    "training_period": "Are the rows outside the training period?",
    "training_ids": "Are the ids unseen in training?",
    "label_times": "Do labels come after their predictions?",
}


def audit(
    data: Any,
    *,
    min_recall: float | None = None,
    min_precision: float | None = None,
    class_: str | int | None = None,
    **options: Unpack[Keywords],
) -> Result:
    """A checklist with evidence, and the metric to watch. `passed` is false if any check failed.

    The floors are targets besides a monitor's own. With several classes they are for `class_`, or the macro average.
    """
    given = validated(Options, options)
    floors = validated(Goal, {"min_recall": min_recall, "min_precision": min_precision}).floors
    time, label_time = given.time, given.label_time
    reference: tuple[date, ...] = ()
    sliced, ids = given.segments, given.id if given.training_ids else ()
    if isinstance(data, Window):
        monitor = data.with_options(given).monitor
        with read_store(data.config.store) as store:
            timed = read_history(store, monitor.name).timed
            reference = reference_days(store, monitor.name).days
        time, label_time = monitor.predictions.time, monitor.labels.time if timed else None
        ids = data.id_names() if monitor.training_ids else ()
        segments = dict.fromkeys([*sliced, *(target.segment for target in monitor.targets if target.segment)])
        given = given.model_copy(update={"segments": tuple(segments)})
    extra = {
        **dict.fromkeys(ids, Wanted("--id", "id")),
        **dict.fromkeys([time, label_time] if time and label_time else [], Wanted("--time", "time")),
    }
    sample = load(data, given, extra)
    if sample.rows.label.max() < 0:
        raise InputError("No row has a label, so there is nothing to audit. Choose other rows or days.")
    of_class = chosen_class(sample.classes, class_)
    targets = [
        *sample.monitor.targets,
        *(
            validated(Target, {"metric": metric, "min": floor, "class": of_class, "segment": segment})
            for metric, floor in floors.items()
            for segment in (None, *sliced)
        ),
    ]
    metrics = measure(sample)[0]
    sample = replace(sample, rows=replace(sample.rows, segments={}))
    is_incomplete = headline(metrics).label_basis == "incomplete"
    unknown = checks.answer("skip", "This needs labels of flagged and unflagged rows alike.") if is_incomplete else None
    answers = {
        "labelling": labels_are_selective(sample),
        "accuracy": unknown or checks.accuracy_misleads(sample, metrics),
        "coverage": checks.rows_unanswered(sample, metrics),
        "targets": checks.targets_missed(sample, metrics, targets),
        "top": unknown or checks.top_is_poor(sample, metrics),
        "baseline": unknown or checks.baseline_unbeaten(sample),
        **vote_checks.checks_of_votes(sample),
        "threshold": checks.threshold_differs(sample, is_configured=bool(sample.monitor.threshold)),
        "calibration": unknown or checks.miscalibrated(sample, metrics),
        "training_period": leakage.in_training_period(sample, reference),
        "training_ids": leakage.among_training_ids(sample),
        "label_times": leakage.labels_precede(sample, time, label_time),
    }
    failed = [name for name, found in answers.items() if found.status == "fail"]
    return Result(
        passed=not failed,
        failed=failed,
        checks=Result({name: Result(question=QUESTIONS[name], **found) for name, found in answers.items()}),
        recommendation=_recommendation(sample, headline(metrics), targets),
        **sample.account(),
    )


def _recommendation(sample: Sample, found: Result, targets: list[Target]) -> Result:
    """F-beta counts a miss as beta squared false alarms, which is what the ratio of their costs says."""
    monitor, costs = sample.monitor, sample.monitor.costs_of()
    use = monitor.score_use or ("ranking" if monitor.review_capacity else "decision")
    beta = round(sqrt(costs.fn / costs.fp), 2) if costs and costs.fp and costs.fn else None
    is_imbalanced = (found.majority_accuracy or 0) >= checks.IMBALANCED
    floored = [target.metric for target in targets if target.min and target.metric in ("recall", "precision")]
    if use == "probability":
        metric, reason = "log_loss", "The scores are used as probabilities, so watch log loss, and ECE beside it."
    elif use == "ranking" and monitor.review_capacity:
        metric = "precision"
        reason = (
            f"Only {monitor.review_capacity:,} rows a day are reviewed, so set the threshold by that capacity, and "
            "watch the precision and recall that it gives."
        )
    elif use == "ranking" and is_imbalanced:
        metric = "average_precision"
        reason = "The scores rank rows, and positives are rare, so watch average precision."
    elif use == "ranking":
        metric, reason = "roc_auc", "The scores rank rows, so watch ROC AUC."
    elif monitor.costs and monitor.costs.by_class:
        metric, beta, reason = "cost", None, "Errors cost differently by class, so watch the cost, which adds them up."
    elif costs and beta:
        metric = "f_beta" if 0.5 < beta < 2 else "recall" if beta >= 2 else "precision"
        watched = "F-beta" if metric == "f_beta" else f"{metric}, and F-beta beside it"
        reason = (
            f"A miss costs as much as {costs.fn / costs.fp:.3g} false alarms, so watch {watched} (beta = {beta:g})."
        )
    elif costs and (costs.fp or costs.fn):
        metric = "recall" if costs.fn else "precision"
        reason = f"Only {'misses' if costs.fn else 'false alarms'} cost anything, so watch {metric}."
    elif floored:
        metric, reason = floored[0], f"There is a {floored[0]} target, so watch that. Give costs to get a beta."
    else:
        metric = "f1" if is_imbalanced or not sample.classes.binary else "balanced_accuracy"
        reason = (
            f"With no costs given, watch {metric_name(metric, 1)}. Give --cost-fp and --cost-fn for a better answer."
        )
    break_even = costs.fp / (costs.fp + costs.fn) if costs and beta and sample.classes.binary else None
    if break_even:
        reason += f" Flagging a row pays from a calibrated probability of {break_even:.3g}."
    return Result(metric=metric, beta=beta, break_even_probability=break_even, reason=reason)
