"""Monitor classification models in production.

The decision tools are imported on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recallwatch.analysis.evaluation import evaluate
    from recallwatch.analysis.window import window
    from recallwatch.errors import InputError, RecallwatchError

__all__ = ["InputError", "RecallwatchError", "evaluate", "window"]

_HOMES = {
    "InputError": "errors",
    "RecallwatchError": "errors",
    "evaluate": "analysis.evaluation",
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
