"""Handing data frames to Great Expectations."""

from typing import Any


def batch_definition() -> Any:
    """One that takes a whole pandas frame, in a context that keeps nothing and draws no progress bars."""
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("recallwatch").add_dataframe_asset("rows")
    return asset.add_batch_definition_whole_dataframe("all")
