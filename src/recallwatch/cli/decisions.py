"""The decision tools."""

from typing import Annotated

import typer

from recallwatch.cli.decision_options import Given, SeveralValues, takes_input
from recallwatch.cli.options import AsJson

commands = typer.Typer()


@commands.command(cls=SeveralValues)
@takes_input()
def evaluate(
    given: Given,
    top: Annotated[
        list[str] | None, typer.Option("--top", metavar="K", help="The top K rows, or K%, of the ranking. Repeatable.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Every metric of one file or of a monitor's window."""
    from recallwatch.analysis.evaluation import evaluation
    from recallwatch.analysis.options import Options, validated
    from recallwatch.cli.decision_output import show, show_evaluation

    found = evaluation(given.data(), validated(Options, given.keywords()), top or ())
    show(found.result, show_evaluation, as_json)
