"""Loading Great Expectations, which takes longer than many a run, and handing it data frames."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from threading import Lock, Timer
from types import ModuleType
from typing import Any

# Two fifths of the import, for a chart and three statistical tests that few suites use.
_RARELY_USED = ("scipy.stats", "altair")
_LOADING = Lock()
_HEAD_START_SECONDS = 0.1


class _Deferred(ModuleType):
    """Stands in for a module, and imports it on first use."""

    def __getattr__(self, name: str) -> Any:
        self.withdraw()
        return getattr(import_module(self.__name__), name)

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]


def great_expectations() -> Any:
    with _LOADING:
        if "great_expectations" not in sys.modules:
            os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
            stand_ins = {name: _Deferred(name) for name in _RARELY_USED if name not in sys.modules}
            sys.modules.update(stand_ins)
            try:
                import_module("great_expectations")
            finally:
                for stand_in in stand_ins.values():
                    stand_in.withdraw()
        for name in ("great_expectations", "great_expectations.data_context.types.base"):  # which sets its own level
            logging.getLogger(name).setLevel(logging.WARNING)
        return import_module("great_expectations")


@contextmanager
def loading_in_background() -> Iterator[None]:
    """The import can pass while DuckDB reads. It starts a moment late, so that a quick refusal is spared it."""
    import_module("pandas")  # first, because the fold's libraries look at it and must not find it half imported
    timer = Timer(_HEAD_START_SECONDS, great_expectations)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def batch_definition() -> Any:
    """One that takes a whole pandas frame, in a context that keeps nothing and draws no progress bars."""
    gx = great_expectations()
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = gx.data_context.types.base.ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("recallwatch").add_dataframe_asset("rows")
    return asset.add_batch_definition_whole_dataframe("all")
