"""Reading alerts and the reference from the store. Light enough for `status`: no numpy."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from recallwatch.config import Monitor
from recallwatch.config.alerting import LEAST_REFERENCE_DAYS
from recallwatch.store.connection import Store

STATE = "alerting"  # the name of the fact that holds what one day's judging hands to the next


@dataclass(frozen=True)
class ReferenceDays:
    days: tuple[date, ...]  # ascending, with gaps where a day was empty, failed quality or was under an alert
    complete: bool  # if not, later days may still join
    source: str  # "learned", "configured" or "accepted"

    @property
    def usable(self) -> bool:
        return len(self.days) >= LEAST_REFERENCE_DAYS


@dataclass(frozen=True)
class Unwatched:
    """Why a monitor cannot page for drift yet."""

    until: date | None  # the first as-of day that can page, if predictions and labels keep coming as they have
    sentence: str


def unwatched(store: Store, monitor: Monitor) -> Unwatched | None:
    """None once drift can page."""
    reference = reference_days(store, monitor.name)
    if reference.usable:
        return None
    return Unwatched(
        None,
        f"No usable reference yet: the {reference.source} one has {len(reference.days)} final, healthy days of "
        f"the {LEAST_REFERENCE_DAYS} needed. Until then drift cannot page; targets and silent failures can.",
    )


def reference_days(store: Store, monitor: str) -> ReferenceDays:
    """The days that a monitor is now judged against."""
    days = store.rows("SELECT day FROM reference_days WHERE monitor = ? ORDER BY day", monitor)
    state = (store.fact(monitor, STATE) or {}).get("reference", {})
    return ReferenceDays(tuple(day for (day,) in days), state.get("complete", False), state.get("source", "learned"))


def alert_rows(store: Store, monitors: list[str], *, only_open: bool) -> list[dict[str, Any]]:
    """Rows of the `alerts` view, oldest first."""
    found = store.connection.sql(
        """SELECT * EXCLUDE (details, position) FROM internal.alerts
        WHERE list_contains(?, monitor) AND (resolved_on IS NULL OR NOT ?) ORDER BY opened_on, monitor, position""",
        params=[monitors, only_open],
    )
    return [dict(zip(found.columns, row, strict=True)) for row in found.fetchall()]


def judged_through(store: Store, monitor: str) -> date | None:
    as_of = (store.fact(monitor, STATE) or {}).get("as_of")
    return date.fromisoformat(as_of) if as_of else None
