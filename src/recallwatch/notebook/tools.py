"""The decision tools, as `recallwatch` exports them."""

from functools import partial

from recallwatch.analysis.auditing.audit import audit as _audit
from recallwatch.analysis.comparing.compare import compare as _compare
from recallwatch.analysis.evaluation import evaluate as _evaluate
from recallwatch.analysis.explaining.explain import explain as _explain
from recallwatch.analysis.picking.picks import sample as _sample
from recallwatch.analysis.rebalancing.rebalance import rebalance as _rebalance
from recallwatch.analysis.thresholding.threshold import threshold as _threshold
from recallwatch.analysis.window import Window
from recallwatch.analysis.window import window as _window
from recallwatch.cli import decision_output as printers
from recallwatch.notebook.display import Displayed
from recallwatch.notebook.speaking import for_python


def _as_it_is(chosen: Window) -> Window:
    return chosen


audit = for_python(_audit, partial(Displayed, printer=printers.show_audit, main_table="checks"))
compare = for_python(_compare, partial(Displayed, printer=printers.show_comparison, main_table="differences"))
evaluate = for_python(_evaluate, partial(Displayed, printer=printers.show_evaluation, main_table="per_class"))
explain = for_python(_explain, partial(Displayed, printer=printers.show_explanation, main_table="days"))
rebalance = for_python(_rebalance, partial(Displayed, printer=printers.show_rebalancing, main_table="classes"))
sample = for_python(_sample, partial(Displayed, printer=printers.show_picks, main_table="rows"))
threshold = for_python(_threshold, partial(Displayed, printer=printers.show_threshold, main_table="per_class"))
window = for_python(_window, _as_it_is)
