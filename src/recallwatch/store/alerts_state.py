"""Saving and loading what one day's judging hands to the next."""

import json
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import Any

import polars as pl

from recallwatch.incidents.announcements import Told
from recallwatch.incidents.judging import State
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.records import Alert
from recallwatch.signals.reference import Period, Reference
from recallwatch.signals.silent_failures import LabelLag
from recallwatch.store import tallies
from recallwatch.store.alerts import STATE, reference_days
from recallwatch.store.connection import Store


@dataclass(frozen=True)
class Saved:
    state: State
    told: Told = field(default_factory=dict)
    has_run: bool = False  # live, and not only in replay
    inputs: str = ""  # a fingerprint of what was last judged


def load(store: Store, monitor: str) -> Saved | None:
    if not (fact := store.fact(monitor, STATE)):
        return None
    rows = store.frame("FROM internal.alerts WHERE monitor = ? ORDER BY position", monitor).to_dicts()
    saved, lag = fact["reference"], fact["label_lag"]
    period = Period(saved["source"], *(_day(saved[name]) for name in ("first", "last", "accepted_on")))
    days, fitted = reference_days(store, monitor).days, tuple(map(_day, saved["fitted"]))
    state = State(
        Reference(period, days, saved["complete"], fitted, _day(saved["fitted_on"])),
        _day(fact["as_of"]),
        [_alert(row) for row in rows],
        _day(fact["recovered_on"]),
        frozenset(map(_day, fact["failed_days"])),
        LabelLag(_day(lag["newest"]), lag["days"], lag["usual"]),
    )
    return Saved(state, fact["told"], fact["has_run"], fact["inputs"])


def save(store: Store, monitor: str, saved: Saved, before: Saved | None) -> None:
    """Call it in a transaction."""
    state, reference = saved.state, saved.state.reference
    if state.alerts != (before.state.alerts if before else []):
        rows = [alert.row(monitor) | {"details": json.dumps(alert.details)} for alert in state.alerts]
        alerts = pl.DataFrame(rows, infer_schema_length=None).drop("monitor", strict=False).with_row_index("position")
        tallies.replace(store, "alerts", monitor, alerts)
    if reference.days != (before.state.reference.days if before else ()):
        tallies.replace(store, "reference_days", monitor, pl.Series("day", reference.days, pl.Date).to_frame())
    fit = {"complete": reference.complete, "fitted": reference.fitted, "fitted_on": reference.fitted_on}
    fact = {
        "as_of": state.as_of,
        "reference": asdict(reference.period) | fit,
        "recovered_on": state.recovered_on,
        "failed_days": sorted(state.failed_days),
        "label_lag": asdict(state.label_lag),
        "told": saved.told,
        "has_run": saved.has_run,
        "inputs": saved.inputs,
    }
    store.set_fact(monitor, STATE, fact)


def _day(text: str | None) -> Any:
    return text and date.fromisoformat(text)


def _alert(row: dict[str, Any]) -> Alert:
    row["unit"] = Unit(row.pop("segment"), row.pop("segment_value"), row.pop("class"))
    for derived in ("monitor", "severity", "position"):
        del row[derived]
    row["details"] = json.loads(row["details"])
    return Alert(**row)
