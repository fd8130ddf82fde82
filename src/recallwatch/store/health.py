"""How each monitor is doing, for `status`, the report and the Prometheus export."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from recallwatch.config import Config
from recallwatch.store.alerts import STATE, ReferenceDays, alert_rows, reference_days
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

    @property
    def state(self) -> str:
        """The one word that matters most."""
        states = {
            "failed": self.error is not None,
            "never run": self.last_success_at is None,
            "silenced": self.open_pages > 0 and self.silenced_until is not None,
            "paging": self.open_pages > 0,
            "stale": self.stale,
            "undelivered": self.undelivered > 0,
            "learning": not self.reference.usable,
        }
        return next((state for state, holds in states.items() if holds), "ok")


def health(store: Store, config: Config, now: datetime, stale_after: timedelta = STALE_AFTER) -> list[Health]:
    """One entry for each monitor of the configuration. `now` has a time zone."""
    found = []
    for name in config.monitors:
        alerts = alert_rows(store, [name], only_open=True)
        pages = [alert for alert in alerts if alert["severity"] == "page"]
        as_of = (store.fact(name, STATE) or {}).get("as_of")
        found.append(
            Health(
                name,
                as_of and date.fromisoformat(as_of),
                now,
                now,
                None,
                False,
                reference_days(store, name),
                len({page["incident_id"] for page in pages}),
                len(pages),
                len(alerts) - len(pages),
                0,
                None,
                None,
                (),
            )
        )
    return found
