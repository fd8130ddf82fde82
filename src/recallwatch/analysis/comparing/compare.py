"""`compare`: is the challenger really better?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Self, Unpack

import numpy as np
from pydantic import Field, model_validator

from recallwatch.analysis.comparing.canary import EARLY_METRICS, at_like_ages, find_canary
from recallwatch.analysis.comparing.rivals import Rival, Sides, column_sides, version_sides
from recallwatch.analysis.differences import COMPARED, differences
from recallwatch.analysis.left_out import left_out_notes
from recallwatch.analysis.loading import load
from recallwatch.analysis.options import Keywords, Options, validated
from recallwatch.analysis.result import Result
from recallwatch.analysis.sample import Sample
from recallwatch.analysis.window import Window
from recallwatch.analysis.wording import difference_text, metric_name
from recallwatch.catalog import METRICS
from recallwatch.config.base import Columns, Section
from recallwatch.errors import InputError, listing, suggestion
from recallwatch.tallies.rows import Rows, ScoreType

_ALSO_MENTIONED = ("recall", "precision", "coverage", "roc_auc", "log_loss")


class Gate(Section):
    """What fails a release."""

    metrics: Columns = ()
    margin: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0

    @model_validator(mode="after")
    def _has_a_metric(self) -> Self:
        if "margin" in self.model_fields_set and not self.metrics:
            raise ValueError("--margin needs --fail-if-worse. Name the metric")
        return self

    def failed(self, by_metric: Mapping[str, Result]) -> list[str]:
        """The metrics whose whole interval is worse than the margin. With no better side, either is worse."""
        failed = []
        for name in self.metrics:
            row, higher_is_better = by_metric[name], METRICS[name].higher_is_better
            if row.lower is not None:
                fell, rose = row.upper < -self.margin, row.lower > self.margin
                is_worse = (fell or rose) if higher_is_better is None else fell if higher_is_better else rose
                if is_worse:
                    failed.append(name)
        return failed


def compare(
    data: Any,
    *,
    versions: tuple[Any, Any] | None = None,
    against_score: str | None = None,
    against_scores: Mapping[Any, str] | None = None,
    against_decision: str | None = None,
    against_threshold: float | Mapping[Any, float] | None = None,
    against_flag: str | float | None = None,
    against_reviewer: str | int | None = None,
    against_score_type: ScoreType | None = None,
    metric: str | None = None,
    fail_if_worse: str | Sequence[str] | None = None,
    margin: float | None = None,
    **options: Unpack[Keywords],
) -> Result:
    """Two `versions`, or the model (side a) against other columns of its rows (side b), in every metric.

    With `against_reviewer`, a name or "all", side b is that reviewer, and both are judged by the others' majority.
    The verdict is about `metric`: by default the cost if there are costs, and otherwise F-beta. On a monitor's window,
    a version whose labels are still arriving is compared at like ages, and the verdict is about recall.

    `passed` is false if side b is clearly worse in a metric of `fail_if_worse`, by more than `margin`.
    """
    given = validated(Options, options)
    rival = validated(
        Rival,
        {
            "versions": versions,
            "against_score": against_score,
            "against_scores": against_scores,
            "against_decision": against_decision,
            "against_threshold": against_threshold,
            "against_flag": against_flag,
            "against_reviewer": against_reviewer,
            "against_score_type": against_score_type,
        },
    )
    gate = validated(Gate, {"metrics": fail_if_worse, "margin": margin})
    asked = list(filter(None, [metric, *gate.metrics]))
    for name in asked:
        if name not in (known := [*dict.fromkeys([*COMPARED, *EARLY_METRICS])]):
            raise InputError(f"{name!r} is not compared.{suggestion(name, known)} Use one of {listing(known, 30)}.")
    canary = find_canary(data, rival.versions, asked) if isinstance(data, Window) and rival.is_a_version else None
    if canary:
        data, rival = canary.window, rival.model_copy(update={"versions": canary.versions})
    sample = load(data, given, rival.columns, shadows=rival.is_a_version)
    sides = version_sides(sample, rival.versions) if rival.is_a_version else column_sides(sample, rival, given)
    if rival.is_a_version and sides.paired and sample.rows.is_sampled and not sample.monitor.live_version:
        # Which rows have a label depends on what the live version made of them, and that is taken to be the first.
        sample = load(data, given.model_copy(update={"live_version": sides.names[:1]}), shadows=True)
        sides = version_sides(sample, sides.names)
    if canary:
        sides = at_like_ages(sides, canary.window.as_of or canary.window.monitor.today())
    compared = EARLY_METRICS if canary else [*COMPARED, *asked]
    sides = _usable(sides, keeps_unlabelled=not set(compared) <= set(COMPARED))
    found = differences(sides.a, sides.b, paired=sides.paired, metrics=compared)
    by_metric = found.by_metric
    for name in asked:
        if name not in by_metric:
            why = "needs complete labels" if name not in compared else "is undefined for one side"
            raise InputError(f"{name} {why}. Choose one of {listing(by_metric, 20)}.")
    preferred = (*gate.metrics, *(("recall", "flag_rate") if canary else ("cost", "f_beta", "accuracy")))
    metric = metric or next((name for name in preferred if name in by_metric), None)
    if metric is None:
        sample.labelling.refuse_gap("A verdict")
        raise InputError("Every labelled row has a weight of 0, so there is nothing to compare. Check the weights.")
    better = by_metric[metric].better
    notes = list(sides.notes)
    for name, left_out in zip(sides.names, found.left_out.values(), strict=True):
        notes += left_out_notes(left_out, sample.monitor.beta, f" of {name}")
    return Result(
        a=sides.names[0],
        b=sides.names[1],
        metric=metric,
        winner=better and sides.names[better == "b"],
        verdict=_verdict(sides, by_metric, metric),
        passed=not (failed := gate.failed(by_metric)),
        failed=failed,
        margin=gate.margin if gate.metrics else None,
        is_early=canary is not None,
        paired=sides.paired,
        n_a=_n_labelled(sides.a),
        n_b=_n_labelled(sides.b),
        n_abstained_a=_n_abstained(sides.a),
        n_abstained_b=_n_abstained(sides.b),
        resampled="days" if found.by_day else "rows",
        beta=sample.monitor.beta,
        differences=Result(by_metric),
        left_out_of_averages=Result({side: Result(classes) for side, classes in found.left_out.items()}),
        **sample.noting(*notes).account(),
    )


def _usable(sides: Sides, *, keeps_unlabelled: bool) -> Sides:
    """Only labelled rows, unless some metric needs no labels.

    Abstentions stay, or a side could win by answering only the easy ones.
    """
    a, b, notes = sides.a, sides.b, sides.notes
    keep = [side.rows.label >= 0 for side in (a, b)]
    if sides.paired:
        keep = [keep[0] & keep[1]] * 2
        if a.rows.scores and b.rows.scores:
            a, b = _without_scores(a, b), _without_scores(b, a)
    for name, kept in zip(sides.names, keep, strict=True):
        if not (kept.any() or keeps_unlabelled):
            raise InputError(f"There is no labelled row to judge {name} on. Choose other rows or days.")
    # Where labels are sampled, the unlabelled rows say what they stand for, and what they miss.
    if not (a.rows.is_sampled or keeps_unlabelled):
        a, b = a.where(keep[0]), b.where(keep[1])
    for name, side in zip(sides.names, (a, b), strict=True):
        if n_abstained := _n_abstained(side):
            notes += (f"Labelled rows that {name} does not answer: {n_abstained:,} of {_n_labelled(side):,}.",)
    return replace(sides, a=a, b=b, notes=notes)


def _n_labelled(side: Sample) -> int:
    return int(np.count_nonzero(side.rows.label >= 0))


def _n_abstained(side: Sample) -> int:
    return int(np.count_nonzero((side.rows.decision < 0) & (side.rows.label >= 0)))


def _without_scores(side: Sample, other: Sample) -> Sample:
    """Leaves out the scores that the other side lacks. A tag's score may be missing alone."""
    theirs = other.rows.scores if side.classes.multilabel else [other.rows.scores[0]] * len(side.rows.scores)
    scores = [np.where(np.isnan(their), np.nan, own) for own, their in zip(side.rows.scores, theirs, strict=True)]
    return replace(side, rows=replace(side.rows, scores=scores))


def _decide_alike(a: Rows, b: Rows) -> bool:
    tags_agree = all(np.array_equal(one.decision, other.decision) for one, other in zip(a.tags, b.tags, strict=True))
    return tags_agree and np.array_equal(a.decision, b.decision)


def _verdict(sides: Sides, found: dict[str, Result], metric: str) -> str:
    (a, b), row, beta = sides.names, found[metric], sides.a.monitor.beta
    figures = f"{metric_name(metric, beta)} is {row.b:.3f} against {row.a:.3f}"
    if row.lower is None:
        return f"There are too few rows to tell {b} from {a}: {figures}."
    figures += f", {difference_text(row)}"
    opening = {"b": f"{b} is better than {a}", "a": f"{b} is worse than {a}"}.get(row.better)
    if METRICS[metric].higher_is_better is None and _is_clear(row):
        opening = f"{b} differs from {a}"
    said = [f"{opening or f'No clear difference between {b} and {a}'}: {figures}."]
    if sides.paired and _decide_alike(sides.a.rows, sides.b.rows):
        said.append("They decide alike on every row.")
    for side, word in (("b", "better"), ("a", "worse")):
        others = [name for name in _ALSO_MENTIONED if name != metric and name in found and found[name].better == side]
        if others:
            said.append(f"{b} is clearly {word} in: {', '.join(metric_name(name, beta) for name in others)}.")
    for name in ("flag_rate", "mean_score"):
        if name != metric and (moved := found.get(name)) and _is_clear(moved):
            way = "higher" if moved.difference > 0 else "lower"
            said.append(f"Its {metric_name(name, beta)} is clearly {way}: {moved.b:.3g} against {moved.a:.3g}.")
    return " ".join(said)


def _is_clear(row: Result) -> bool:
    return row.lower is not None and (row.lower > 0 or row.upper < 0)
