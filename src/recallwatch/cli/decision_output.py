"""The decision tools' results, for a terminal."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from recallwatch.analysis.result import Result
from recallwatch.cli.output import cell, print_json, print_table, print_text
from recallwatch.metrics.catalog import METRICS

_MOST_MATRIX_CLASSES = 12
_HEADLINE = [
    *("precision", "recall", "f1", "f_beta", "accuracy", "balanced_accuracy", "specificity", "mcc", "prevalence"),
    *("cost", "roc_auc", "average_precision", "log_loss", "brier", "ece", "mean_score"),
]


def show(result: Result, as_text: Callable[[Result], None], as_json: bool) -> None:
    if as_json:
        print_json(result)
        return
    if "monitor" in result and "first_day" in result:
        print_text(f"Monitor {result.monitor}, {result.first_day} to {result.last_day}\n", "bold")
    as_text(result)
    for note in result.get("notes", ()):
        print_text(note, "yellow")


def _title(metric: str, beta: float) -> str:
    return f"F{beta:g}" if metric == "f_beta" else METRICS[metric].title


def _count(value: float | None) -> float | None:
    return int(value) if value is not None and value == int(value) else value


def _interval(row: Mapping[str, Any], metric: str) -> str:
    lower, upper = row.get(f"{metric}_lower"), row.get(f"{metric}_upper")
    return "" if lower is None else f"{cell(lower)} to {cell(upper)}"


def _slice(row: Mapping[str, Any]) -> str:
    value = "(null)" if row["segment_value"] is None else row["segment_value"]
    return "overall" if row["segment"] is None else f"{row['segment']} = {value}"


def _defined(rows: Sequence[Mapping[str, Any]], metrics: Sequence[str]) -> list[str]:
    return [name for name in metrics if any(row.get(name) is not None for row in rows)]


def show_evaluation(result: Result) -> None:
    looks_for = f"the positive class is {result.positive}" if result.positive else f"{len(result.classes)} classes"
    print_text(f"{result.n:,} predictions, {result.n_labeled:,} labelled; {looks_for}.\n")
    remarks = {name: f"95% interval {found}" for name in _HEADLINE if (found := _interval(result, name))}
    if not result.positive:
        macro = ("precision", "recall", "f1", "f_beta", "roc_auc", "average_precision")
        remarks |= dict.fromkeys(macro, "macro average") | {"ece": "of the top class", "mean_score": "of the top class"}
    if result.majority_accuracy is not None:
        remarks["accuracy"] = f"always choosing the majority class gives {result.majority_accuracy:.3f}"
    shown = [name for name in _HEADLINE if name in _HEADLINE[:3] or result[name] is not None]
    print_table(None, ["Metric", "Value", ""], [[_title(m, result.beta), result[m], remarks.get(m, "")] for m in shown])
    _show_confusion(result.classes, result.confusion_matrix)

    columns = [*_HEADLINE[:4], *_defined(result.per_class * (not result.positive), ["roc_auc", "average_precision"])]
    rows = [[row["class"], _count(row.support), *(row[name] for name in columns)] for row in result.per_class]
    rows += [[f"{kind} average", "", *(row.get(n, "") for n in columns)] for kind, row in result.averages.items()]
    if rows:
        print_table("By class", ["Class", "Support", *(_title(name, result.beta) for name in columns)], rows)
    if result.top:
        print_table(
            "Top of the ranking",
            ["Top", "Rows", "Lowest score", "Precision", "Recall", "Lift"],
            [
                [" of ".join(filter(None, [p.top, p["class"]])), p.n, p.threshold, p.precision, p.recall, p.lift]
                for p in result.top
            ],
        )
    if result.slices:
        columns = _defined(result.slices, ["prevalence", "precision", "recall", "f1", "accuracy", "roc_auc"])
        print_table(
            "By slice",
            ["Slice", "Labelled", *(_title(name, result.beta) for name in columns)],
            [[_slice(row), row.n_labeled, *(row[name] for name in columns)] for row in result.slices],
        )


def _show_confusion(classes: Sequence[str], matrix: Sequence[Sequence[float]]) -> None:
    if len(classes) <= _MOST_MATRIX_CLASSES:
        rows = [[name, *counts] for name, counts in zip(classes, matrix, strict=True)]
        print_table("Confusion matrix", ["Actual \\ predicted", *classes], rows)
        return
    mistakes = [(classes[i], classes[j], n) for i, row in enumerate(matrix) for j, n in enumerate(row) if n and i != j]
    commonest = sorted(mistakes, key=lambda mistake: -mistake[2])[:10]
    print_table("Commonest mistakes (--json has the whole matrix)", ["Actual", "Predicted", "Rows"], commonest)
