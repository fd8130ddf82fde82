"""Saving and loading what one day's judging hands to the next."""

import json
from dataclasses import asdict, dataclass, field, fields
from datetime import date
from typing import Any

import polars as pl

from recallwatch.config import Monitor
from recallwatch.history.days import DayHistory
from recallwatch.history.digests import digest_of
from recallwatch.incidents.accepting import accepted_period
from recallwatch.incidents.announcements import Told
from recallwatch.incidents.state import State
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.records import Alert, derived_id
from recallwatch.signals.reference import Period, Reference, configured_period
from recallwatch.signals.silent_failures import LabelLag
from recallwatch.store import tallies
from recallwatch.store.alerts import Alerting, StoredLabelLag, StoredReference, reference_days
from recallwatch.store.connection import Store
from recallwatch.store.profiles import fingerprint_of_figures
from recallwatch.store.requests import OperatorRequest, accepts_in_force


@dataclass(frozen=True)
class Saved:
    state: State
    told: Told = field(default_factory=dict)
    has_run: bool = False  # live, and not only in replay
    inputs: str = ""  # a fingerprint of what was last judged


def load(store: Store, monitor: str) -> Saved | None:
    if not (stored := store.state(monitor, Alerting)):
        return None
    rows = tallies.read(store, "alerts", monitor).sort("position").to_dicts()
    state = State(
        reference=_reference(stored.reference, reference_days(store, monitor).days),
        as_of=stored.as_of,
        alerts=[_alert(row) for row in rows],
        recovered_on=stored.recovered_on,
        failed_days=frozenset(stored.failed_days),
        label_lag=LabelLag(**stored.label_lag.model_dump()),
    )
    return Saved(state, stored.told, stored.has_run, stored.inputs)


def save(store: Store, monitor: str, saved: Saved, before: Saved | None) -> None:
    """Call it in a transaction."""
    state, reference = saved.state, saved.state.reference
    if state.alerts != (before.state.alerts if before else []):
        rows = [alert.row(monitor) | {"details": json.dumps(alert.details)} for alert in state.alerts]
        alerts = pl.DataFrame(rows, infer_schema_length=None).drop("monitor", strict=False).with_row_index("position")
        tallies.replace(store, "alerts", monitor, alerts)
    if reference.days != (before.state.reference.days if before else ()):
        tallies.replace(store, "reference_days", monitor, pl.Series("day", reference.days, pl.Date).to_frame())
    stored = Alerting(
        as_of=state.as_of,
        reference=StoredReference(
            **asdict(reference.period),
            complete=reference.complete,
            fitted_on=reference.fitted_on or date.min,
            early=reference.early,
            former=reference.former,
            kept=reference.kept,
            expected_on=reference.expected_on,
        ),
        recovered_on=state.recovered_on,
        failed_days=tuple(sorted(state.failed_days)),
        label_lag=StoredLabelLag(**asdict(state.label_lag)),
        told=saved.told,
        has_run=saved.has_run,
        inputs=saved.inputs,
    )
    store.set_state(monitor, stored)


def accepted_periods(asked: list[OperatorRequest], monitor: Monitor) -> list[Period]:
    """The reference's period after each accept in force, oldest first."""
    periods = [configured_period(monitor)]
    for accept in accepts_in_force(asked, monitor):
        made_on = accept.as_of or date.min
        periods.append(accepted_period(periods[-1], made_on, accept.first_day, accept.last_day, accept.incident_id))
    return periods[1:]


def fingerprint(store: Store, monitor: Monitor, history: DayHistory, as_of: date, period: Period) -> str:
    """Judging a day twice could find more than judging it once, so a run with nothing new judges nothing."""
    frames = [digest_of(frame) for frame in (history.days, history.verdicts, history.label_days)]
    return derived_id(as_of, period, monitor.model_dump_json(), fingerprint_of_figures(store, monitor.name), frames)


def _reference(stored: StoredReference, days: tuple[date, ...]) -> Reference:
    return Reference(
        period=Period(**{part.name: getattr(stored, part.name) for part in fields(Period)}),
        days=days,
        complete=stored.complete,
        fitted_on=stored.fitted_on if stored.fitted_on > date.min else None,
        early=stored.early,
        former=stored.former,
        kept=tuple(Unit(*unit) for unit in stored.kept),
        expected_on=stored.expected_on,
    )


def _alert(row: dict[str, Any]) -> Alert:
    row["unit"] = Unit(row.pop("segment"), row.pop("segment_value"), row.pop("class"))
    for derived in ("severity", "position"):
        del row[derived]
    row["details"] = json.loads(row["details"])
    return Alert(**row)
