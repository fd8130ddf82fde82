"""The daily run and the backfill. `daily` and `backfill` are Prefect flows, imported when first used."""

from typing import TYPE_CHECKING, Any

from recallwatch.flows.environment import importing_prefect

if TYPE_CHECKING:
    from recallwatch.flows.prefect_flows import backfill, daily

__all__ = ["backfill", "daily"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with importing_prefect():
        from recallwatch.flows import prefect_flows

    return getattr(prefect_flows, name)
