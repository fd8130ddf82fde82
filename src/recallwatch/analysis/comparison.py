"""`compare`: is the challenger really better?"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from recallwatch.analysis.differences import COMPARED, differences
from recallwatch.analysis.left_out import left_out_notes
from recallwatch.analysis.loading import load
from recallwatch.analysis.options import Keywords, Options, validated
from recallwatch.analysis.result import Result
from recallwatch.analysis.rivals import Rival, Sides, column_sides, version_sides
from recallwatch.analysis.sample import Sample
from recallwatch.analysis.wording import metric_name
from recallwatch.errors import InputError, listing, suggestion
from recallwatch.tallies.rows import Rows, ScoreType

_ALSO_MENTIONED = ("recall", "precision", "coverage", "roc_auc", "log_loss")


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
    **options: Unpack[Keywords],
) -> Result:
    """Two `versions`, or the model (side a) against other columns of its rows (side b), in every metric.

    With `against_reviewer`, a name or "all", side b is that reviewer, and both are judged by the others' majority.
    The verdict is about `metric`: by default the cost if there are costs, and otherwise F-beta.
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
    if metric is not None and metric not in COMPARED:
        raise InputError(
            f"{metric!r} is not compared.{suggestion(metric, COMPARED)} Use one of {listing(COMPARED, 20)}."
        )
    sample = load(data, given, rival.columns, shadows=rival.is_a_version)
    sides = version_sides(sample, rival.versions) if rival.is_a_version else column_sides(sample, rival, given)
    if rival.is_a_version and sides.paired and sample.rows.is_sampled and not sample.monitor.live_version:
        # Which rows have a label depends on what the live version made of them, and that is taken to be the first.
        sample = load(data, given.model_copy(update={"live_version": sides.names[:1]}), shadows=True)
        sides = version_sides(sample, sides.names)
    sides = _usable(sides)
    found = differences(sides.a, sides.b, paired=sides.paired)
    by_metric = found.by_metric
    if metric is not None and metric not in by_metric:
        raise InputError(f"{metric} is undefined for one side. Set --metric to one of {listing(by_metric, 20)}.")
    metric = metric or next((name for name in ("cost", "f_beta", "accuracy") if name in by_metric), None)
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


def _usable(sides: Sides) -> Sides:
    """Only labelled rows. Abstentions stay, or a side could win by answering only the easy ones."""
    a, b, notes = sides.a, sides.b, sides.notes
    keep = [side.rows.label >= 0 for side in (a, b)]
    if sides.paired:
        keep = [keep[0] & keep[1]] * 2
        if a.rows.scores and b.rows.scores:
            a, b = _without_scores(a, b), _without_scores(b, a)
    for name, kept in zip(sides.names, keep, strict=True):
        if not kept.any():
            raise InputError(f"There is no labelled row to judge {name} on. Choose other rows or days.")
    if not a.rows.is_sampled:  # or else the unlabelled rows say what the labels stand for, and what they miss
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
    figures += f", a difference of {row.difference:+z.3f} (95% interval {row.lower:+z.3f} to {row.upper:+z.3f})"
    opening = {"b": f"{b} is better than {a}", "a": f"{b} is worse than {a}"}.get(row.better)
    said = [f"{opening or f'No clear difference between {b} and {a}'}: {figures}."]
    if sides.paired and _decide_alike(sides.a.rows, sides.b.rows):
        said.append("They decide alike on every row.")
    for side, word in (("b", "better"), ("a", "worse")):
        others = [name for name in _ALSO_MENTIONED if name != metric and name in found and found[name].better == side]
        if others:
            said.append(f"{b} is clearly {word} in: {', '.join(metric_name(name, beta) for name in others)}.")
    return " ".join(said)
