"""`sample`."""

from pathlib import Path
from typing import Annotated

import typer

from recallwatch.cli.decision_options import Given, SeveralValues, takes_input
from recallwatch.cli.options import AsJson

commands = typer.Typer()


@commands.command(cls=SeveralValues)
@takes_input("beta", "cost_fp", "cost_fn", "costs", "top_k", "amount")
def sample(
    given: Given,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the ids and weights, as CSV or Parquet.")],
    budget: Annotated[int | None, typer.Option(metavar="N", help="How many rows you can label.")] = None,
    recall_within: Annotated[
        float | None, typer.Option(metavar="MARGIN", help="Or how far recall's 95% interval may reach either way.")
    ] = None,
    class_: Annotated[str | None, typer.Option("--class", metavar="CLASS", help="Only this class of several.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="For the random choices.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Pick the rows to label next, so that the fewest labels tell the true recall."""
    from recallwatch.analysis.picking import picks
    from recallwatch.cli.decision_output import show
    from recallwatch.cli.decision_output.picks import show_picks

    data = given.data(to_label=True)
    found = picks.sample(
        data, budget=budget, recall_within=recall_within, class_=class_, seed=seed, out=out, **given.keywords()
    )
    show(found, show_picks, as_json)
