"""Monitor classification models in production.

The decision tools are imported on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recallwatch.analysis.auditing import audit
    from recallwatch.analysis.comparison import compare
    from recallwatch.analysis.evaluation import evaluate
    from recallwatch.analysis.explanation import explain
    from recallwatch.analysis.picking.picks import sample
    from recallwatch.analysis.rebalancing import rebalance
    from recallwatch.analysis.thresholds import threshold
    from recallwatch.analysis.window import window
    from recallwatch.detection.coco import evaluate_coco
    from recallwatch.errors import InputError, RecallwatchError

__all__ = [
    "InputError",
    "RecallwatchError",
    "audit",
    "compare",
    "evaluate",
    "evaluate_coco",
    "explain",
    "rebalance",
    "sample",
    "threshold",
    "window",
]

_HOMES = {
    "InputError": "errors",
    "RecallwatchError": "errors",
    "audit": "analysis.auditing",
    "compare": "analysis.comparison",
    "evaluate": "analysis.evaluation",
    "evaluate_coco": "detection.coco",
    "explain": "analysis.explanation",
    "rebalance": "analysis.rebalancing",
    "sample": "analysis.picking.picks",
    "threshold": "analysis.thresholds",
    "window": "analysis.window",
}


def __getattr__(name: str) -> Any:
    if name == "flows":
        return import_module(f"{__name__}.flows")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
