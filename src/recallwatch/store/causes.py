"""Each incident's causes. It imports no search, so that `alerts` starts quickly."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields

import polars as pl

from recallwatch.causes.cause import Cause
from recallwatch.sql import literal
from recallwatch.store.connection import Store

_STORED = [each.name for each in fields(Cause) if each.name != "conditions"]
_POINTS = pl.List(pl.Struct({"day": pl.Date(), "inside": pl.Float64(), "rest": pl.Float64()}))


def read_causes(store: Store, monitor: str) -> dict[str, list[Cause]]:
    """By incident, the best first."""
    query = "SELECT * EXCLUDE (monitor, rank) FROM internal.causes WHERE monitor = ? ORDER BY incident_id, rank"
    found: dict[str, list[Cause]] = {}
    for row in store.frame(query, monitor).to_dicts():
        found.setdefault(row.pop("incident_id"), []).append(Cause(**row))
    return found


def replace_causes(store: Store, monitor: str, found: Mapping[str, Sequence[Cause]], gone: Collection[str]) -> None:
    """Call it in a transaction."""
    if incidents := [*found, *gone]:
        listed = ", ".join(map(literal, incidents))
        store.execute(f"DELETE FROM internal.causes WHERE monitor = ? AND incident_id IN ({listed})", monitor)
    rows = [
        {name: getattr(cause, name) for name in _STORED} | {"incident_id": incident, "rank": rank}
        for incident, causes in found.items()
        for rank, cause in enumerate(causes, 1)
    ]
    if rows:
        frame = pl.DataFrame(rows, infer_schema_length=None, schema_overrides={"days": _POINTS})
        store.insert("causes", frame, monitor=monitor)
