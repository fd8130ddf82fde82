"""How each monitor is doing, for `status`, the report and the Prometheus export."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any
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


def health(store: Store, config: Config, now: datetime, stale_after: timedelta = STALE_AFTER) -> list[Health]:
    """One entry for each monitor of the configuration. `now` has a time zone."""
    runs = store.rows(
        """SELECT monitor, epoch(max(finished_at)), epoch(max(finished_at) FILTER (status = 'ok')),
                  first(error ORDER BY finished_at DESC), first(n_undated ORDER BY finished_at DESC),
                  first(n_stray ORDER BY finished_at DESC), first(n_unknown_images ORDER BY finished_at DESC)
        FROM runs GROUP BY monitor"""
    )
    last_runs = {monitor: run for monitor, *run in runs}
    undelivered = dict(store.rows("SELECT monitor, count(*) FROM deliveries WHERE status = 'pending' GROUP BY monitor"))
    alerts = alert_rows(store, list(config.monitors), only_open=True)
    return [
        _health(
            store,
            config,
            monitor,
            last_runs.get(name, [None] * 6),
            [alert for alert in alerts if alert["monitor"] == name],
            undelivered.get(name, 0),
            now,
            stale_after,
        )
        for name, monitor in config.monitors.items()
    ]


def _health(
    store: Store,
    config: Config,
    monitor: Monitor,
    run: list[Any],
    alerts: list[dict[str, Any]],
    undelivered: int,
    now: datetime,
    stale_after: timedelta,
) -> Health:
    last_run_at, last_success_at = (seconds and datetime.fromtimestamp(seconds, UTC) for seconds in run[:2])
    error, undated, stray, unknown_images = run[2:]
    today = now.astimezone(ZoneInfo(monitor.timezone)).date()
    silence = requests.silence_in_force(requests.known(store, config.store, monitor.name), today)
    reference = reference_days(store, monitor.name)
    pages = [alert for alert in alerts if alert["severity"] == "page"]
    incidents = len({page["incident_id"] for page in pages})
    stale = last_success_at is None or now - last_success_at > stale_after

    problems: list[str] = []
    notes: list[str] = []
    if error:
        problems.append(f"The last run failed: {error}")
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
    if undated:
        notes.append(f"Predictions with no time, which are in no day: {undated:,}.")
    if stray:
        notes.append(f"Predictions dated far from the rest, which are left out: {stray:,}.")
    if unknown_images:
        notes.append(f"Boxes on images that are not known, which are left out: {unknown_images:,}.")
    return Health(
        monitor.name,
        judged_through(store, monitor.name),
        last_run_at,
        last_success_at,
        error,
        stale,
        reference,
        incidents,
        len(pages),
        len(alerts) - len(pages),
        undelivered,
        silence.last_day if silence else None,
        silence.reason if silence else None,
        tuple(problems),
        tuple(notes),
    )
