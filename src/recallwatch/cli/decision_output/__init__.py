"""The decision tools' results, for a terminal."""

from collections.abc import Callable

from recallwatch.analysis.result import Result
from recallwatch.cli.decision_output.evaluation import show_evaluation
from recallwatch.cli.decision_output.explanation import show_explanation
from recallwatch.cli.decision_output.picks import show_picks
from recallwatch.cli.decision_output.thresholds import show_threshold
from recallwatch.cli.decision_output.verdicts import show_audit, show_comparison, show_rebalancing
from recallwatch.cli.output import print_json, print_text

__all__ = [
    "show",
    "show_audit",
    "show_comparison",
    "show_evaluation",
    "show_explanation",
    "show_picks",
    "show_rebalancing",
    "show_threshold",
]


def show(result: Result, as_text: Callable[[Result], None], as_json: bool) -> None:
    if as_json:
        print_json(result)
        return
    if "monitor" in result:
        print_text(f"Monitor {result.monitor}, {result.first_day} to {result.last_day}\n", "bold")
    as_text(result)
    for note in result.notes:
        print_text(note, "yellow")
    if "next_step" in result:
        print_text(f"Next: {result.next_step}")
