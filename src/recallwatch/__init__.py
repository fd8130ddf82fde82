"""Monitor classification models in production.

The decision tools are imported on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recallwatch.detection.coco import evaluate_coco
    from recallwatch.errors import InputError, RecallwatchError
    from recallwatch.notebook.monitoring import open as open
    from recallwatch.notebook.tools import audit, compare, evaluate, explain, rebalance, sample, threshold, window

    __version__: str

# `open` is left out, so that `from recallwatch import *` does not hide the built-in.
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
    "audit": "notebook.tools",
    "compare": "notebook.tools",
    "evaluate": "notebook.tools",
    "evaluate_coco": "detection.coco",
    "explain": "notebook.tools",
    "open": "notebook.monitoring",
    "rebalance": "notebook.tools",
    "sample": "notebook.tools",
    "threshold": "notebook.tools",
    "window": "notebook.tools",
}


def __getattr__(name: str) -> Any:
    if name == "flows":
        return import_module(f"{__name__}.flows")
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES, "__version__"})
