"""Reading alerts and the reference from the store. It imports no signal, so that `status` starts quickly."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from pydantic import BaseModel

from recallwatch.config import Monitor
from recallwatch.config.alerting import LEAST_BATCHES, LEAST_REFERENCE_DAYS
from recallwatch.sql import statement
from recallwatch.store.connection import Store
from recallwatch.store.state import StoredState


class StoredReference(BaseModel, frozen=True, defer_build=True):
    """The fields of a Period and of a Reference, in signals/reference.py. Its days are in `reference_days`."""

    source: str = "learned"
    first: date = date.min
    last: date | None = None
    accepted_on: date = date.min
    incident_id: str | None = None
    only_closes: bool = False
    complete: bool = False
    fitted_on: date = date.min  # the earliest date while it is not in use
    early: tuple[date, ...] = ()
    former: tuple[date, ...] = ()
    kept: tuple[tuple[str | None, str | None, str | None], ...] = ()
    expected_on: date | None = None


class StoredLabelLag(BaseModel, frozen=True, defer_build=True):
    newest: date | None = None
    days: int = 0
    usual: int | None = None


class Alerting(StoredState, frozen=True):
    """What one day's judging hands to the next, besides the alerts. alerts_state.py says what each field is."""

    stored_as = "alerting"

    as_of: date | None = None
    reference: StoredReference = StoredReference.model_construct()
    recovered_on: date = date.min
    failed_days: tuple[date, ...] = ()
    label_lag: StoredLabelLag = StoredLabelLag.model_construct()
    told: dict[str, dict[str, Any]] = {}  # noqa: RUF012 (pydantic copies it)
    has_run: bool = False
    inputs: str = ""


@dataclass(frozen=True)
class ReferenceDays:
    days: tuple[date, ...]  # ascending, with gaps where a day was empty, failed quality or was under an alert
    final: tuple[date, ...]  # those that have all their labels. Only their pooled figures are fair to show
    complete: bool  # it has its full early days, or all the days of a fixed period
    source: str  # "learned", "configured" or "accepted"
    usable: bool  # whether drift can page


@dataclass(frozen=True)
class Unwatched:
    """Why a monitor cannot page for drift yet."""

    until: date | None  # the first as-of day that can page, if predictions and labels keep coming as they have
    sentence: str


def _state(store: Store, monitor: str) -> Alerting:
    return store.state(monitor, Alerting) or Alerting()


def unwatched(store: Store, monitor: Monitor) -> Unwatched | None:
    """None once drift can page."""
    reference, stored = reference_days(store, monitor.name), _state(store, monitor.name).reference
    if reference.usable:
        return None
    if stored.expected_on:
        when = f"Drift should be able to page from {stored.expected_on}."
    elif stored.last and reference.days:
        when = "That is too few, so drift cannot page until you widen `reference`."
    else:
        when = f"Drift cannot page until {LEAST_REFERENCE_DAYS} days, or {LEAST_BATCHES} batches, have labels."
    count = f"{len(reference.days)} healthy, labelled {'day' if len(reference.days) == 1 else 'days'}"
    return Unwatched(
        stored.expected_on,
        f"No usable reference yet: the {reference.source} one has {count}. {when} "
        "Targets and missing data page already.",
    )


def reference_days(store: Store, monitor: str) -> ReferenceDays:
    """The days that a monitor is now judged against."""
    rows = store.rows(statement("reference_days"), monitor)
    days, final = tuple(day for day, _ in rows), tuple(day for day, is_final in rows if is_final)
    stored = _state(store, monitor).reference
    return ReferenceDays(days, final, stored.complete, stored.source, stored.fitted_on > date.min)


def alert_rows(store: Store, monitors: list[str], *, only_open: bool) -> list[dict[str, Any]]:
    """Rows of the `alerts` view, oldest first."""
    found = store.connection.sql(statement("alerts"), params=[monitors, only_open])
    return [dict(zip(found.columns, row, strict=True)) for row in found.fetchall()]


def judged_through(store: Store, monitor: str) -> date | None:
    return _state(store, monitor).as_of
