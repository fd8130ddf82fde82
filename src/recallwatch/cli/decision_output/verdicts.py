"""What `compare`, `audit` and `rebalance` print."""

from recallwatch.analysis.result import Result
from recallwatch.analysis.unanswered import OF_ABSTAINING
from recallwatch.analysis.wording import metric_title
from recallwatch.cli.decision_output.cells import count, days
from recallwatch.cli.output import print_table, print_text

_STYLES = {"pass": "green", "warn": "yellow", "fail": "bold red", "skip": "dim"}


def show_comparison(result: Result) -> None:
    rows = f"Paired on {result.n_a:,}" if result.paired else f"Unpaired, on {result.n_a:,} and {result.n_b:,}"
    allowing = " Intervals allow for variation from day to day." * (result.resampled == "days")
    print_text(f"{rows} labelled rows.{allowing}\n")
    print_table(
        None,
        ["Metric", result.a, result.b, "Difference", "95% interval", "Better"],
        [
            [
                *(metric_title(name, result.beta), row.a, row.b, f"{row.difference:+z.3f}"),
                "-" if row.lower is None else f"{row.lower:+z.3f} to {row.upper:+z.3f}",
                result[row.better] if row.better else "",
            ]
            for name, row in result.differences.items()
            if result.n_abstained_a or result.n_abstained_b or name not in OF_ABSTAINING
        ],
    )
    print_text(result.verdict, "bold")
    if result.failed:
        beyond = f", by more than {result.margin:g}" * bool(result.margin)
        print_text(f"Failed: {result.b} is clearly worse in {', '.join(result.failed)}{beyond}.", "bold red")
    elif result.margin is not None:
        print_text(f"Passed: {result.b} is not clearly worse. The intervals show how much worse it could be.", "green")


def show_audit(result: Result) -> None:
    for check in result.checks.values():
        print_text(f"{check.status.upper()}  {check.question}", _STYLES[check.status])
        print_text(f"      {check.evidence}", "dim" if check.status == "skip" else "")
    print_text(f"\n{result.recommendation.reason}")
    print_text(f"Failed: {', '.join(result.failed)}." if result.failed else "No check failed.", "bold")


def show_rebalancing(result: Result) -> None:
    print_text(f"Train: {days(result.train_period)}.\nTest:  {days(result.test_period)}, not resampled.\n")
    parts = ("train_before", "train_after", "test")
    sizes = [[row["class"], *(count(round(row[part], 1)) for part in parts)] for row in result.classes]
    print_table(None, ["Class", "Train", f"Train after {result.method}", "Test"], sizes)
    print_text("A model trained on this overrates the rare classes. To keep its probabilities calibrated:")
    print_text(f"  {result.correction.formula}\n", "bold")
    if offsets := result.correction.get("tag_offsets"):
        print_table(None, ["Tag", "Offset"], [[name, f"{offset:.6g}"] for name, offset in offsets.items()])
    elif result.correction.log_odds_offset is None:
        print_table(
            None, ["Class", "Factor"], [[name, f"{f:.6g}"] for name, f in result.correction.class_factors.items()]
        )
    if "files" in result:
        print_text(f"Wrote {', '.join(result.files.values())}")
