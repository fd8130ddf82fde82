"""The decision tools, as `recallwatch` exports them."""

from functools import partial

from recallwatch.analysis import auditing, comparison, evaluation, explanation, rebalancing, thresholds
from recallwatch.analysis.picking import picks
from recallwatch.analysis.window import Window
from recallwatch.analysis.window import window as choose_window
from recallwatch.cli import decision_output as printers
from recallwatch.cli.decision_output.picks import show_picks
from recallwatch.notebook.display import Displayed
from recallwatch.notebook.speaking import for_python


def _as_it_is(chosen: Window) -> Window:
    return chosen


audit = for_python(auditing.audit, partial(Displayed, printer=printers.show_audit, main_table="checks"))
compare = for_python(comparison.compare, partial(Displayed, printer=printers.show_comparison, main_table="differences"))
evaluate = for_python(evaluation.evaluate, partial(Displayed, printer=printers.show_evaluation, main_table="per_class"))
explain = for_python(explanation.explain, partial(Displayed, printer=printers.show_explanation, main_table="days"))
rebalance = for_python(
    rebalancing.rebalance, partial(Displayed, printer=printers.show_rebalancing, main_table="classes")
)
sample = for_python(picks.sample, partial(Displayed, printer=show_picks, main_table="rows"))
threshold = for_python(
    thresholds.threshold, partial(Displayed, printer=printers.show_threshold, main_table="per_class")
)
window = for_python(choose_window, _as_it_is)
