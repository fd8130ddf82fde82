"""How each monitor is doing, for `status`, the report and the Prometheus export."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from recallwatch.config import Config, Monitor
from recallwatch.config.alerting import LEAST_REFERENCE_DAYS
from recallwatch.store import requests
from recallwatch.store.alerts import ReferenceDays, alert_rows, judged_through, reference_days
from recallwatch.store.connection import Store

# A daily run may start late and take a while, so a missed one shows half a day after it was due.
STALE_AFTER = timedelta(hours=36)


@dataclass(frozen=True)
class Health:
    monitor: str
    as_of: date | None  # the last day judged
    last_run_at: datetime | None
    last_success_at: datetime | None
    error: str | None  # of the last run, if it failed
    stale: bool
    reference: ReferenceDays
    open_incidents: int
    open_pages: int
    open_notices: int
    undelivered: int
    silenced_until: date | None
    silence_reason: str | None
    problems: tuple[str, ...]  # why `status --check` fails, as sentences
    notes: tuple[str, ...] = ()  # worth knowing, and no reason to fail

    @property
    def state(self) -> str:
        """The one word that matters most."""
        states = {
            "failed": self.error is not None,
            "never run": self.last_success_at is None,
            "paging": self.open_pages > 0 and self.silenced_until is None,
            "stale": self.stale,
            "undelivered": self.undelivered > 0,
            "silenced": self.silenced_until is not None,
            "learning": not self.reference.usable,
        }
        return next((state for state, holds in states.items() if holds), "ok")


class _Runs(NamedTuple):
    """When a monitor last ran and last succeeded, in seconds since 1970, and what its last run found."""

    last_at: float | None = None
    last_success_at: float | None = None
    error: str | None = None
    n_undated: int = 0
    n_stray: int = 0
    n_unknown_images: int = 0


def health(store: Store, config: Config, now: datetime, stale_after: timedelta = STALE_AFTER) -> list[Health]:
    """One entry for each monitor of the configuration. `now` has a time zone."""
    return [_health(store, config, monitor, now, stale_after) for monitor in config.monitors.values()]


def _runs(store: Store, monitor: str) -> _Runs:
    found = store.rows(
        """SELECT epoch(finished_at), epoch(max(finished_at) FILTER (status = 'ok') OVER ()),
                  error, n_undated, n_stray, n_unknown_images
        FROM runs WHERE monitor = ? ORDER BY finished_at DESC LIMIT 1""",
        monitor,
    )
    return _Runs(*found[0]) if found else _Runs()


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def _health(store: Store, config: Config, monitor: Monitor, now: datetime, stale_after: timedelta) -> Health:
    runs, alerts = _runs(store, monitor.name), alert_rows(store, [monitor.name], only_open=True)
    last_success_at = _moment(runs.last_success_at)
    [(undelivered,)] = store.rows(
        "SELECT count(*) FROM deliveries WHERE monitor = ? AND status = 'pending'", monitor.name
    )
    today = now.astimezone(ZoneInfo(monitor.timezone)).date()
    silence = requests.silence_in_force(requests.known(store, config.store, monitor.name), today)
    reference = reference_days(store, monitor.name)
    pages = [alert for alert in alerts if alert["severity"] == "page"]
    incidents = len({page["incident_id"] for page in pages})
    stale = last_success_at is None or now - last_success_at > stale_after

    problems: list[str] = []
    notes: list[str] = []
    if runs.error:
        problems.append(f"The last run failed: {runs.error}")
    if last_success_at is None:
        problems.append("No run has succeeded yet.")
    elif stale:
        hours = (now - last_success_at) / timedelta(hours=1)
        problems.append(f"The last good run was {hours:,.0f} hours ago. Check the schedule.")
    if incidents:
        sentence = f"{incidents} open {'incident' if incidents == 1 else 'incidents'}; see `recallwatch alerts`."
        (notes if silence else problems).append(sentence)
    if undelivered:
        problems.append(f"{undelivered} undelivered; see `recallwatch deliveries`.")
    if silence:
        notes.append(f"Silenced through {silence.last_day}: {silence.reason}")
    if last_success_at and not reference.usable:
        notes.append(
            f"No usable reference yet: the {reference.source} one has {len(reference.days)} final, healthy days of "
            f"the {LEAST_REFERENCE_DAYS} needed. Until then drift cannot page; targets and silent failures can."
        )
    if runs.n_undated:
        notes.append(f"Predictions with no time, which are in no day: {runs.n_undated:,}.")
    if runs.n_stray:
        notes.append(f"Predictions dated far from the rest, which are left out: {runs.n_stray:,}.")
    if runs.n_unknown_images:
        notes.append(f"Boxes on images that are not known, which are left out: {runs.n_unknown_images:,}.")
    return Health(
        monitor=monitor.name,
        as_of=judged_through(store, monitor.name),
        last_run_at=_moment(runs.last_at),
        last_success_at=last_success_at,
        error=runs.error,
        stale=stale,
        reference=reference,
        open_incidents=incidents,
        open_pages=len(pages),
        open_notices=len(alerts) - len(pages),
        undelivered=undelivered,
        silenced_until=silence.last_day if silence else None,
        silence_reason=silence.reason if silence else None,
        problems=tuple(problems),
        notes=tuple(notes),
    )
