"""The decision tools."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any

import typer

from recallwatch.cli.decision_options import Given, SeveralValues, by_class, one_or_each, takes_input
from recallwatch.cli.options import (
    DEFAULT_CONFIG,
    PROBLEM_FOUND,
    AsJson,
    ConfigPath,
    MonitorNames,
    StorePath,
    day_option,
)
from recallwatch.errors import InputError

commands = typer.Typer()


def _option(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help)


MinRecall = Annotated[float | None, _option("--min-recall", "R", "A floor on recall.")]
MinPrecision = Annotated[float | None, _option("--min-precision", "P", "A floor on precision.")]
Capacity = Annotated[int | None, _option("--capacity", "ROWS", "How many flagged rows can be reviewed in a day.")]
OneClass = Annotated[str | None, _option("--class", "CLASS", "Only this class of several.")]
Seed = Annotated[int, _option("--seed", "N", "For the random choices.")]
TestFrom = Annotated[date | None, day_option("--test-from", "The first of the later days, which are held out.")]
TestShare = Annotated[float | None, _option("--test-share", "SHARE", "Or their share of labelled rows. Default: 0.3.")]


@commands.command()
def explain(
    alert: Annotated[
        str | None, typer.Argument(metavar="ALERT", help="An alert's or incident's id. Default: the latest open one.")
    ] = None,
    missed: Annotated[
        Path | None, _option("--missed", "FILE", "Write the missed rows' ids, as CSV or Parquet.")
    ] = None,
    by: Annotated[
        list[str] | None, _option("--by", "COL,COL", "Search these columns of the predictions for the cause.")
    ] = None,
    first: Annotated[date | None, day_option("--from", "The first day. Default: the alert's onset.")] = None,
    last: Annotated[date | None, day_option("--to", "The last day. Default: the alert's end.")] = None,
    config: ConfigPath = DEFAULT_CONFIG,
    store: StorePath = None,
    monitor: MonitorNames = None,
    as_json: AsJson = False,
) -> None:
    """What caused an alert, its evidence day by day, and what to do next."""
    from recallwatch.analysis.explaining.explain import explain as tool
    from recallwatch.cli.decision_output import show, show_explanation

    found = tool(alert, config, monitor=monitor, store=store, first=first, last=last, missed=missed, by=by or ())
    show(found, show_explanation, as_json)


@commands.command(cls=SeveralValues)
@takes_input()
def evaluate(
    given: Given,
    top: Annotated[list[str] | None, _option("--top", "K", "The top K rows, or K%, by score. Repeatable.")] = None,
    report: Annotated[Path | None, _option("--report", "FILE", "Draw the curves on one offline HTML page.")] = None,
    coco: Annotated[
        tuple[Path, Path] | None, _option("--coco", "TRUTH DETECTIONS", "Evaluate a detector from two COCO files.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Every metric of one file or of a monitor's window."""
    if coco:
        if top or report or given != Given(encoding=given.encoding):
            raise InputError("--coco takes its two files, --encoding and --json. Leave the rest out.")
        from recallwatch.cli.decision_output.coco import print_coco
        from recallwatch.detection.coco import evaluate_coco

        print_coco(evaluate_coco(*coco, encoding=given.encoding or "utf-8"), *coco, as_json)
        return
    from recallwatch.analysis.evaluation import evaluate as tool
    from recallwatch.cli.decision_output import show, show_evaluation

    show(tool(given.data(), top=top or (), report=report, **given.keywords()), show_evaluation, as_json)


@commands.command(cls=SeveralValues)
@takes_input()
def threshold(
    given: Given,
    min_recall: MinRecall = None,
    min_precision: MinPrecision = None,
    min_accuracy: Annotated[
        float | None, _option("--min-accuracy", "A", "Instead, find the confidence below which to hand off.")
    ] = None,
    capacity: Capacity = None,
    best: Annotated[str | None, _option("--best", "METRIC", "precision, recall, f_beta or cost.")] = None,
    confident: Annotated[bool, typer.Option("--confident", help="Meet each floor with 95% confidence.")] = False,
    class_: OneClass = None,
    test_from: TestFrom = None,
    test_share: TestShare = None,
    recalibrate: Annotated[bool, typer.Option("--recalibrate", help="Fit a recalibration to a file too.")] = False,
    as_json: AsJson = False,
) -> None:
    """The best threshold for a floor, a cost, F-beta or a review capacity, beside today's."""
    from recallwatch.analysis.thresholding.threshold import threshold as tool
    from recallwatch.cli.decision_output import show, show_threshold

    goal: dict[str, Any] = {"min_recall": min_recall, "min_precision": min_precision, "best": best}
    found = tool(
        given.data(),
        min_accuracy=min_accuracy,
        confident=confident,
        class_=class_,
        test_from=test_from,
        test_share=test_share,
        recalibrate=recalibrate,
        review_capacity=capacity,
        **goal,
        **given.keywords(),
    )
    show(found, show_threshold, as_json)


@commands.command(cls=SeveralValues)
@takes_input("segments")
def compare(
    given: Given,
    versions: Annotated[tuple[str, str] | None, _option("--versions", "A B", "Needed among three or more.")] = None,
    against_score: Annotated[str | None, _option("--against-score", "COL", "Or compare with this score,")] = None,
    against_scores: Annotated[
        list[str] | None, _option("--against-scores", "CLASS=COL", "with a score for each class,")
    ] = None,
    against_decision: Annotated[str | None, _option("--against-decision", "COL", "with a rule or a reviewer,")] = None,
    against_threshold: Annotated[
        float | None, _option("--against-threshold", "T", "or with another threshold.")
    ] = None,
    against_thresholds: Annotated[
        list[str] | None, _option("--against-thresholds", "CLASS=T", "The same for each class or tag.")
    ] = None,
    against_flag: Annotated[
        str | None, _option("--against-flag", "VALUE", "The other side's decision that flags.")
    ] = None,
    against_reviewer: Annotated[
        str | None, _option("--against-reviewer", "NAME", "Or with one of several reviewers, or with all.")
    ] = None,
    against_score_type: Annotated[
        str | None, _option("--against-score-type", "TYPE", "If it is not the model's.")
    ] = None,
    metric: Annotated[str | None, _option("--metric", "METRIC", "What the verdict is about.")] = None,
    fail_if_worse: Annotated[
        list[str] | None, _option("--fail-if-worse", "METRIC", "Exit 3 if the challenger clearly is. Repeatable.")
    ] = None,
    margin: Annotated[float | None, _option("--margin", "M", "How much worse it may be. Default: 0.")] = None,
    as_json: AsJson = False,
) -> None:
    """Two versions, or a model against a rule or a reviewer, with an interval for each difference."""
    from recallwatch.analysis.comparing.compare import compare as tool
    from recallwatch.cli.decision_output import show, show_comparison

    rival: dict[str, Any] = {
        "against_score": against_score,
        "against_scores": by_class(against_scores, "--against-scores"),
        "against_decision": against_decision,
        "against_threshold": one_or_each(against_threshold, against_thresholds, "--against-threshold"),
        "against_flag": against_flag,
        "against_reviewer": against_reviewer,
        "against_score_type": against_score_type,
    }
    gate: dict[str, Any] = {"metric": metric, "fail_if_worse": fail_if_worse, "margin": margin}
    found = tool(given.data(), versions=versions, **gate, **rival, **given.keywords())
    show(found, show_comparison, as_json)
    if not found.passed:
        raise typer.Exit(PROBLEM_FOUND)


@commands.command(cls=SeveralValues)
@takes_input()
def audit(
    given: Given,
    min_recall: MinRecall = None,
    min_precision: MinPrecision = None,
    class_: OneClass = None,
    capacity: Capacity = None,
    score_use: Annotated[str | None, _option("--score-use", "USE", "decision, ranking or probability.")] = None,
    training_period: Annotated[
        tuple[str, str] | None, _option("--training-period", "FIRST LAST", "The days that the model was trained on.")
    ] = None,
    training_ids: Annotated[Path | None, _option("--training-ids", "FILE", "The ids that it was trained on.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check that an evaluation is honest, and recommend the metric to watch. Exits 3 if a check fails."""
    from recallwatch.analysis.auditing.audit import audit as tool
    from recallwatch.cli.decision_output import show, show_audit

    known: dict[str, Any] = {"score_use": score_use, "training_period": training_period, "training_ids": training_ids}
    found = tool(
        given.data(),
        min_recall=min_recall,
        min_precision=min_precision,
        class_=class_,
        review_capacity=capacity,
        **(given.keywords() | known),
    )
    show(found, show_audit, as_json)
    if not found.passed:
        raise typer.Exit(PROBLEM_FOUND)


@commands.command(cls=SeveralValues)
@takes_input(
    "threshold",
    "thresholds",
    "costs",
    "decisions",
    "amount",
    "top_k",
    "beta",
    "cost_fp",
    "cost_fn",
    "segments",
    "score",
    "scores",
    "decision",
    "confidence",
    "flag",
    "abstain",
    "score_type",
)
def rebalance(
    given: Given,
    features: Annotated[list[str], _option("--feature", "COL", "A feature column. Repeatable.")],
    out: Annotated[Path, _option("--out", "DIR", "The folder to write to.")] = Path("rebalanced"),
    method: Annotated[str, _option("--method", "METHOD", "weights, undersample or smote.")] = "weights",
    ratio: Annotated[float, _option("--ratio", "R", "Each class's least size, as a share of the largest.")] = 1.0,
    test_from: TestFrom = None,
    test_share: TestShare = None,
    seed: Seed = 0,
    format: Annotated[str, _option("--format", "FORMAT", "parquet or csv.")] = "parquet",
    as_json: AsJson = False,
) -> None:
    """Export a retraining set with its classes evened out, and the correction that keeps it calibrated."""
    from recallwatch.analysis.rebalancing.rebalance import rebalance as tool
    from recallwatch.cli.decision_output import show, show_rebalancing

    how: dict[str, Any] = {"method": method, "ratio": ratio, "seed": seed, "format": format}
    found = tool(
        given.data(), features=features, out=out, test_from=test_from, test_share=test_share, **how, **given.keywords()
    )
    show(found, show_rebalancing, as_json)


@commands.command(cls=SeveralValues)
@takes_input("beta", "cost_fp", "cost_fn", "costs", "top_k", "amount")
def sample(
    given: Given,
    out: Annotated[Path, _option("--out", "FILE", "Where to write the ids and weights, as CSV or Parquet.")],
    budget: Annotated[int | None, _option("--budget", "N", "How many rows you can label.")] = None,
    recall_within: Annotated[
        float | None, _option("--recall-within", "MARGIN", "Or how far recall's 95% interval may reach either way.")
    ] = None,
    class_: OneClass = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Pick the rows to label next, so that the fewest labels tell the true recall."""
    from recallwatch.analysis.picking.picks import sample as tool
    from recallwatch.cli.decision_output import show, show_picks

    data = given.data(to_label=True)
    found = tool(
        data, budget=budget, recall_within=recall_within, class_=class_, seed=seed, out=out, **given.keywords()
    )
    show(found, show_picks, as_json)
