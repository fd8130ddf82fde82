"""What `evaluate` prints."""

from collections.abc import Sequence

from recallwatch.analysis.result import Result
from recallwatch.analysis.unanswered import OF_ABSTAINING
from recallwatch.analysis.wording import metric_title, slice_name
from recallwatch.catalog import EVERY_METRIC, Across, Basis, Shown, metric_names
from recallwatch.cli.decision_output.cells import count, defined, interval
from recallwatch.cli.output import print_table, print_text

_MOST_MATRIX_CLASSES, _MOST_MISTAKES = 12, 10
_HEADLINE = metric_names(lambda metric: Shown.SUMMARY in metric.shown)
_AREAS = metric_names(lambda metric: metric.basis is Basis.RANKS)
_OF_STAKES = ["cost", "missed_amount"]
_EVEN_IF_UNDEFINED = ["precision", "recall", "f1"]


def show_evaluation(result: Result) -> None:
    noun = "tags" if result.kind == "multilabel" else "classes"
    looks_for = f"the positive class is {result.positive}" if result.positive else f"{len(result.per_class)} {noun}"
    print_text(f"{result.n:,} predictions, {result.n_labeled:,} labelled; {looks_for}.\n")
    remarks = {name: f"95% interval {found}" for name in _HEADLINE if (found := interval(result, name))}
    if not result.positive:
        for name in _HEADLINE:
            if (metric := EVERY_METRIC[name].of(result.kind)).is_mean_of_classes:
                remarks[name] = "macro average"
            elif metric.across is Across.TOP_CLASS:
                remarks[name] = "of all detections" if "map" in result else "of the top class"
            elif metric.across is Across.WHOLE_ROWS:
                remarks[name] = "the share of rows with every tag right"
    remarks["top_k_accuracy"] = f"the true class is among the top {result.top_k}"
    if result.majority_accuracy is not None:
        remarks["accuracy"] = f"always choosing the majority class gives {result.majority_accuracy:.3f}"
    shown = [name for name in _HEADLINE if name in _EVEN_IF_UNDEFINED or result.get(name) is not None]
    if not result.n_abstained:
        shown = [name for name in shown if name not in OF_ABSTAINING]
    remarks["coverage"] = "the share of predictions that were answered"
    print_table(
        None, ["Metric", "Value", ""], [[metric_title(m, result.beta), result[m], remarks.get(m, "")] for m in shown]
    )
    if result.confusion_matrix:
        _show_confusion(result.classes, result.confusion_matrix, result.abstained_by_class)

    columns = [*_EVEN_IF_UNDEFINED, "f_beta"]
    if not result.positive:
        columns += defined(result.per_class, [*_AREAS, *_OF_STAKES])
    rows = [[row["class"], count(row.support), *(row[name] for name in columns)] for row in result.per_class]
    rows += [[f"{kind} average", "", *(row.get(n, "") for n in columns)] for kind, row in result.averages.items()]
    if rows:
        print_table("By class", ["Class", "Support", *(metric_title(name, result.beta) for name in columns)], rows)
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
        columns = defined(result.slices, ["prevalence", "precision", "recall", "f1", "accuracy", "roc_auc"])
        columns += defined(result.slices, ["recall_by_amount", "missed_amount"])
        columns += ["coverage"] if result.n_abstained else []
        print_table(
            "By slice",
            ["Slice", "Labelled", *(metric_title(name, result.beta) for name in columns)],
            [[slice_name(row), row.n_labeled, *(row[name] for name in columns)] for row in result.slices],
        )
    if reviewers := result.reviewers:
        print_text(reviewers.text)
        if reviewers.model_accuracy is not None:
            print_text(
                f"A reviewer decides as the others' majority does {reviewers.reviewer_accuracy:.1%} of the time, "
                f"and the model {reviewers.model_accuracy:.1%}."
            )
    if result.report:
        print_text(f"Wrote {result.report}")


def _show_confusion(classes: Sequence[str], matrix: Sequence[Sequence[float]], abstained: Sequence[float]) -> None:
    answers = list(classes)
    if any(abstained):
        answers.append("(no answer)")
        matrix = [[*row, n] for row, n in zip(matrix, abstained, strict=True)]
    if len(classes) <= _MOST_MATRIX_CLASSES:
        rows = [[name, *map(count, counts)] for name, counts in zip(classes, matrix, strict=True)]
        print_table("Confusion matrix", ["Actual \\ predicted", *answers], rows)
        return
    mistakes = [(classes[i], answers[j], n) for i, row in enumerate(matrix) for j, n in enumerate(row) if n and i != j]
    commonest = sorted(mistakes, key=lambda mistake: -mistake[2])[:_MOST_MISTAKES]
    print_table(
        "Commonest mistakes (--json has the whole matrix)",
        ["Actual", "Predicted", "Rows"],
        [(*pair, count(n)) for *pair, n in commonest],
    )
