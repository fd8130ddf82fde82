"""Loading Great Expectations, which takes longer than many a run, and handing it data frames."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from threading import Timer
from typing import Any

_HEAD_START_SECONDS = 0.1  # in which a run that is refused at once ends, and is spared the import


def great_expectations() -> Any:
    return import_module("great_expectations")


@contextmanager
def loading_in_background(*, is_needed: bool) -> Iterator[None]:
    """Imports it on another thread, which can work while DuckDB reads."""
    import_module("pandas")  # first, because DuckDB and polars look at it and must not find it half imported
    timer = Timer(_HEAD_START_SECONDS, great_expectations)
    if is_needed:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


def batch_definition() -> Any:
    """One that takes a whole pandas frame, in a context that keeps nothing, sends nothing and draws nothing."""
    gx = great_expectations()
    types = gx.data_context.types.base
    settings = types.DataContextConfig(
        store_backend_defaults=types.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=types.ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    context = gx.data_context.EphemeralDataContext(settings)
    try:
        gx.data_context.project_manager.get_current_project()
    except gx.exceptions.DataContextRequiredError:  # it needs a current context, and a host's own must stay that
        gx.data_context.set_context(context)
    asset = context.data_sources.add_pandas("recallwatch").add_dataframe_asset("rows")
    return asset.add_batch_definition_whole_dataframe("all")
