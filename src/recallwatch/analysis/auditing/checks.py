"""The questions that `audit` asks about a model's figures, each answered with its evidence."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from typing import Literal

import numpy as np
import polars as pl

from recallwatch.analysis.curve import Curve
from recallwatch.analysis.differences import differences
from recallwatch.analysis.goals import ROUNDING, Goal, best_threshold
from recallwatch.analysis.measuring import headline
from recallwatch.analysis.result import Result, records
from recallwatch.analysis.sample import Sample
from recallwatch.analysis.top import top_of_ranking
from recallwatch.analysis.unanswered import unanswered
from recallwatch.analysis.wording import difference_text, metric_name, slice_name, with_interval
from recallwatch.catalog import EVERY_METRIC
from recallwatch.config.alerting import Target
from recallwatch.config.decisions import Costs, CostTable, DecisionSettings
from recallwatch.tallies.rows import Rows
from recallwatch.tallies.schema import IS_OVERALL, NEGATIVE, POSITIVE, UNKNOWN, as_date
from recallwatch.tallies.tags import with_decisions

Status = Literal["pass", "warn", "fail", "skip"]

IMBALANCED = 0.8  # the majority's share
NEAR_CHANCE = 0.05  # in balanced accuracy
GOOD_F1, HIGH_AUC, POOR_PRECISION = 0.7, 0.8, 0.5
TOP_SHARE, LEAST_TOP_ROWS = 0.01, 10
STRAY_DISAGREEMENTS = 0.01  # of flagged rows: rounded scores and overrides stay below this
LEAST_DAILY_DISAGREEMENTS = 5
MISCALIBRATED = 0.1  # ECE as a share of the rarer class's prevalence
_MOST_LISTED = 5


def answer(status: Status, evidence: str, **figures: object) -> Result:
    return Result(status=status, evidence=evidence, figures=Result(figures))


def accuracy_misleads(sample: Sample, metrics: pl.DataFrame) -> Result:
    found = headline(metrics)
    if sample.classes.multilabel:
        return answer("skip", "Most rows lack most tags, so judge each tag by its recall and precision.")
    if found.accuracy is None:
        return answer("skip", "No labelled row has any weight.")
    figures = {name: found[name] for name in ("accuracy", "majority_accuracy", "balanced_accuracy", "recall")}
    evidence = (
        f"Accuracy is {found.accuracy:.3f}, and always choosing the majority class gives "
        f"{found.majority_accuracy:.3f}. Balanced accuracy is {found.balanced_accuracy:.3f}"
        + ("." if found.recall is None else f", and recall {found.recall:.3f}.")
    )
    if found.majority_accuracy < IMBALANCED:
        return answer("pass", evidence, **figures)
    n_classes = np.count_nonzero(np.bincount(sample.rows.label[sample.rows.label >= 0]))
    if n_classes > 1 and found.accuracy >= IMBALANCED and found.balanced_accuracy < 1 / n_classes + NEAR_CHANCE:
        return answer("fail", f"{evidence} The high accuracy comes from the imbalance alone.", **figures)
    return answer("warn", f"{evidence} At this imbalance, do not judge the model by accuracy.", **figures)


def rows_unanswered(sample: Sample, metrics: pl.DataFrame) -> Result:
    found = headline(metrics)
    figures = {name: found[name] for name in ("coverage", "accuracy", "accuracy_answered")}
    missing = unanswered(int(np.count_nonzero(sample.rows.decision < 0)), sample.classes)
    if not missing.notes:
        return answer("pass", "Every row has an answer.", **figures)
    evidence = " ".join(missing.notes)
    if missing.n_abstained and found.accuracy_answered is not None:
        evidence += (
            f" Coverage is {found.coverage:.3f}. Accuracy is {found.accuracy_answered:.3f} where the model answers, "
            f"and {found.accuracy:.3f} over all rows."
        )
    return answer("warn", evidence, **figures)


def targets_missed(sample: Sample, metrics: pl.DataFrame, targets: Sequence[Target]) -> Result:
    met: list[str] = []
    missed: list[str] = []
    for target in (target for target in targets if not EVERY_METRIC[target.metric].is_count):
        of_class = None if sample.classes.binary else target.class_
        rows = metrics.filter(
            pl.col("segment").eq_missing(target.segment),
            pl.col("class").eq_missing(of_class),
            pl.col("segment_value") == target.segment_value if target.segment_value else pl.lit(True),
        )
        for row in (row for row in records(rows) if row.get(target.metric) is not None):
            place = f" of {of_class}" * bool(of_class) + f" in {slice_name(row)}" * bool(target.segment)
            said = f"{metric_name(target.metric, sample.monitor.beta)}{place} is {with_interval(row, target.metric)}"
            if target.min is not None and row[target.metric] < target.min - ROUNDING:
                hidden = target.metric != "f1" and (row.f1 or 0) >= GOOD_F1
                missed.append(f"{said}, below its floor of {target.min:g}")
                missed[-1] += f", which an F1 of {row.f1:.3f} hides" if hidden else ""
            elif target.max is not None and row[target.metric] > target.max + ROUNDING:
                missed.append(f"{said}, above its ceiling of {target.max:g}")
            else:
                met.append(said)
    if not met and not missed:
        cure = "No target can be measured on these rows." if targets else "No target is set. Give --min-recall."
        return answer("skip", cure)
    listed = missed or met
    more = f"; and {len(listed) - _MOST_LISTED:,} more" if len(listed) > _MOST_LISTED else ""
    evidence = f"{'Missed' if missed else 'Met'}: {'; '.join(listed[:_MOST_LISTED])}{more}."
    return answer("fail" if missed else "pass", evidence, n_met=len(met), n_missed=len(missed))


def top_is_poor(sample: Sample, metrics: pl.DataFrame) -> Result:
    """The top is what reviewers get through, or else the top hundredth, and no more rows than there are positives."""
    auc = headline(metrics).roc_auc
    if auc is None or not sample.classes.binary:
        return answer("skip", "This needs a binary model's scores, and labels of both classes.")
    curve, settings = Curve(sample.rows), sample.monitor
    k = min(curve.n_positive, max(ceil(TOP_SHARE * curve.n_ranked), LEAST_TOP_ROWS))
    if settings.review_capacity:
        k = ceil(settings.review_capacity * len(sample.days()) * curve.n_ranked / curve.n)
    top, wider = top_of_ranking(curve, [k, max(3 * k, curve.n_positive)], settings)
    if top.precision is None:
        return answer("skip", "The rows at the top all have a weight of 0.")
    figures = {"roc_auc": auc, "n_top": top.n, "precision": top.precision, "lift": top.lift}
    evidence = (
        f"ROC AUC is {auc:.3f}. In the top {top.n:,} rows precision is {with_interval(top, 'precision')}, "
        f"a lift of {top.lift:.1f}."
    )
    if auc < 0.5:
        return answer("fail", f"{evidence} An AUC below 0.5 suggests that the score is for the other class.", **figures)
    if top.precision_upper < wider.precision_lower:
        evidence += f" The top {wider.n:,} do better, at {wider.precision:.3f}, so the highest scores are not the best."
        return answer("fail", evidence, **figures)
    if auc >= HIGH_AUC and top.precision < POOR_PRECISION and top.n <= curve.n_positive:
        return answer("warn", f"{evidence} Most of the highest scores are false alarms.", **figures)
    return answer("pass", evidence, **figures)


def baseline_unbeaten(sample: Sample) -> Result:
    """The baseline decides the same for every row: the cheaper way if there are costs, and otherwise the majority."""
    model = sample.where(sample.rows.label >= 0)
    weights = np.bincount(model.rows.label, model.rows.weight)
    if np.count_nonzero(weights) < 2 and not sample.classes.multilabel:
        return answer("skip", "This needs labels of two classes or more.")
    metric, constant, costs = "balanced_accuracy", int(weights.argmax()), sample.monitor.costs_of()
    if costs and sample.classes.binary:
        metric, constant = "cost", int(costs.fp * weights[NEGATIVE] < costs.fn * weights[POSITIVE])
    model = replace(model, rows=replace(model.rows, scores=[]))
    always = replace(model.rows, decision=np.full(len(model.rows), constant, np.int16))
    decided = repr(sample.classes.names[constant])
    if sample.classes.multilabel:
        always, decided = with_decisions(always, [np.zeros(len(always), np.int8)] * len(always.tags)), "on no tag"
    baseline = replace(model, rows=always, classes=model.classes.all_answerable())
    row = differences(baseline, model, paired=True).by_metric.get(metric)
    if row is None:
        return answer("skip", "No labelled row has any weight.")
    evidence = (
        f"Always deciding {decided} gives a {metric_name(metric, 1)} of {row.a:.3f}, and the "
        f"model {row.b:.3f}: {difference_text(row)}."
    )
    return answer("pass" if row.better == "b" else "fail", evidence, **row)


def threshold_differs(sample: Sample, *, is_configured: bool) -> Result:
    if "logged" not in sample.columns or not sample.rows.scores or sample.monitor.predictions.confidence:
        return answer("skip", "This needs both scores and logged decisions.")
    rows, logged = sample.rows, sample.columns["logged"].fill_null(UNKNOWN).to_numpy()
    differs = sample.faults["n_disagreements"]
    n_differ, n_logged = int(np.count_nonzero(differs)), int(np.count_nonzero(logged >= 0))
    as_logged = sample.monitor.predictions.turned
    configured = as_logged(sample.monitor.threshold_on(as_date(rows.day.max())))
    rule = f"the threshold of {configured:g}" if sample.classes.binary or sample.classes.multilabel else "the top score"
    rule = "the configured thresholds" if sample.monitor.threshold[1:] or sample.monitor.has_class_thresholds else rule
    if not n_differ:
        return answer("pass", f"All {n_logged:,} logged decisions follow {rule}.", n_disagreements=0)

    day = rows.day - rows.day.min()
    involved = differs | (logged == POSITIVE if sample.classes.binary or sample.classes.multilabel else logged >= 0)
    daily, daily_involved = np.bincount(day, differs), np.bincount(day, involved)
    is_off = (daily > STRAY_DISAGREEMENTS * daily_involved) & (daily > 0)
    is_off_now = is_off[-1] and daily[-1] >= LEAST_DAILY_DISAGREEMENTS
    fails = is_off_now or daily.sum() > STRAY_DISAGREEMENTS * daily_involved.sum()
    evidence, live = f"{n_differ:,} of {n_logged:,} logged decisions do not follow {rule}", None
    if fails and sample.dated:
        first, last = (as_date(rows.day.min() + index) for index in np.flatnonzero(is_off)[[0, -1]])
        evidence += f", mostly from {first} to {last}"
    evidence += "."
    if fails and sample.classes.binary:
        live, n_unexplained = _live_threshold(sample, np.where(is_off[day], logged, UNKNOWN))
        if live is None:
            evidence += " They flag almost nothing."
        else:
            live = as_logged(live)
            evidence += f" They fit a threshold of {live:.4g} best, which leaves {n_unexplained:,} unexplained."
    figures = {"n_disagreements": n_differ, "configured": configured, "live": live}
    if sample.classes.binary and not is_configured:
        return answer("warn", f"{evidence} No threshold is set: give the intended one to check it.", **figures)
    return answer("fail" if fails else "warn", evidence, **figures)


def _live_threshold(sample: Sample, logged: np.ndarray) -> tuple[float | None, int]:
    """With the decisions in place of labels, the live threshold is the one with the fewest errors."""
    curve = Curve(replace(sample.rows, label=logged, weight=None, sampling=None))
    equal_costs = DecisionSettings(costs=CostTable(usual=Costs(fp=1, fn=1)))
    live = best_threshold(curve, Goal(best="cost"), equal_costs)
    if live is None or np.isinf(live):
        return None, 0
    point = records(curve.at([live], equal_costs))[0]
    return live, int(point.fp + point.fn)


def miscalibrated(sample: Sample, metrics: pl.DataFrame) -> Result:
    found, use = headline(metrics), sample.monitor.score_use
    if found.ece is None:
        status: Status = "fail" if use == "probability" and not sample.probabilities else "skip"
        return answer(status, "There are no probabilities with labels to check.")
    if not sample.classes.multilabel:
        return _calibration_of(sample.rows if sample.classes.binary else sample.rows.top_class(), found, use)
    by_tag = {row["class"]: row for row in records(metrics.filter(IS_OVERALL))}
    found_by_tag = {
        tag: _calibration_of(rows, by_tag[tag], use) for tag, rows in sample.by_class() if by_tag[tag].ece is not None
    }
    tag, worst = max(found_by_tag.items(), key=lambda pair: pair[1].figures.ece / pair[1].figures.allowed)
    return Result(worst, evidence=f"The worst tag is {tag}. {worst.evidence}")


def _calibration_of(rows: Rows, found: Result, use: str | None) -> Result:
    rows = rows.where(rows.label >= 0)
    scored = ~np.isnan(rows.scores[0])
    weight = np.ones(np.count_nonzero(scored)) if rows.weight is None else rows.weight[scored]
    rate = float(np.average(rows.label[scored], weights=weight))
    # Ten calibrated bins miss their rates by chance too: by at most about this much in all.
    chance = 1.5 * np.sqrt(10 * max(rate * (1 - rate), 1 / len(weight)) * (weight**2).sum()) / weight.sum()
    allowed = float(max(chance, MISCALIBRATED * min(rate, 1 - rate)))
    evidence = (
        f"Expected calibration error is {found.ece:.3g}, where up to {allowed:.2g} is chance or small. "
        f"The mean score is {found.mean_score:.3g}, and the rate it forecasts {rate:.3g}."
    )
    figures = {"ece": found.ece, "allowed": allowed, "mean_score": found.mean_score, "rate": rate}
    if found.ece <= allowed:
        return answer("pass", evidence, **figures)
    evidence += " `threshold --recalibrate` fits a correction."
    return answer("fail" if use == "probability" else "warn", evidence, **figures)
