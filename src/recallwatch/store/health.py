"""How each monitor is doing, for `status`, the report and the Prometheus export."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

from recallwatch.channels.routing import channels_for
from recallwatch.config import Config, Monitor
from recallwatch.store import requests
from recallwatch.store.alerts import ReferenceDays, alert_rows, judged_through, reference_days, unwatched
from recallwatch.store.connection import Store
from recallwatch.store.runs import Runs, runs_of
from recallwatch.store.state import LabelFindings
from recallwatch.zones import zone

# A daily run may start late and take a while, so a missed one shows half a day after it was due.
STALE_AFTER = timedelta(hours=36)


@dataclass(frozen=True)
class Health:
    monitor: str
    as_of: date | None  # the last day judged
    last_run_at: datetime | None  # or backfill
    last_success_at: datetime | None  # of a run
    error: str | None  # of the last run, if it failed
    stale: bool
    has_predictions: bool
    reference: ReferenceDays
    watches_drift: bool
    watches_drift_from: date | None  # while it does not, if that day can be foreseen
    open_incidents: int
    silenced_incidents: int  # of those
    open_pages: int
    open_notices: int
    undelivered: int
    silenced_until: date | None  # the whole monitor
    silence_reason: str | None
    left_out: tuple[str, ...]  # sentences on the rows that are in no figure
    label_correction: str | None  # what is done about labels that are no fair sample
    label_gap: str | None  # what the labels cannot tell, and what to label
    problems: tuple[str, ...] = ()  # why `status --check` fails, as sentences
    notes: tuple[str, ...] = ()  # worth knowing, and no reason to fail

    @property
    def is_paging(self) -> bool:
        return self.open_incidents > self.silenced_incidents

    @property
    def is_silenced(self) -> bool:
        return self.silenced_until is not None or (self.silenced_incidents > 0 and not self.is_paging)

    @property
    def state(self) -> str:
        """The word that matters most. Only a monitor that is watched in every way is "ok"."""
        states = {
            "failed": self.error is not None,
            "never run": self.last_success_at is None,
            "no data": not self.has_predictions,
            "paging": self.is_paging,
            "stale": self.stale,
            "undelivered": self.undelivered > 0,
            "silenced": self.is_silenced,
            "needs labels": self.label_gap is not None,
            "learning": not self.watches_drift,
        }
        return next((state for state, holds in states.items() if holds), "ok")


def health(store: Store, config: Config, now: datetime, stale_after: timedelta = STALE_AFTER) -> list[Health]:
    """One entry for each monitor of the configuration. `now` has a time zone."""
    return [_health(store, config, monitor, now, stale_after) for monitor in config.monitors.values()]


def _health(store: Store, config: Config, monitor: Monitor, now: datetime, stale_after: timedelta) -> Health:
    name, today = monitor.name, now.astimezone(zone(monitor.timezone)).date()
    runs, learning = runs_of(store, config.store, name), unwatched(store, monitor)
    alerts, asked = alert_rows(store, [name], only_open=True), requests.known(store, config.store, name)
    pages = [alert["incident_id"] for alert in alerts if alert["severity"] == "page"]
    silence = requests.silence_in_force(asked, today)
    silences = {incident: held for incident in pages if (held := requests.silence_in_force(asked, today, incident))}
    [(undelivered,)] = store.rows("SELECT count(*) FROM deliveries WHERE monitor = ? AND status = 'pending'", name)
    [(days,)] = store.rows("SELECT count(*) FROM data_quality WHERE monitor = ? AND n_rows > 0", name)
    labelling = store.state(name, LabelFindings) or LabelFindings()
    found = Health(
        monitor=name,
        as_of=judged_through(store, name),
        last_run_at=runs.last_at,
        last_success_at=runs.last_good_at,
        error=runs.error,
        stale=runs.last_good_at is None or now - runs.last_good_at > stale_after,
        has_predictions=days > 0,
        reference=reference_days(store, name),
        watches_drift=learning is None,
        watches_drift_from=learning.until if learning else None,
        open_incidents=len(set(pages)),
        silenced_incidents=len(silences),
        open_pages=len(pages),
        open_notices=len(alerts) - len(pages),
        undelivered=undelivered,
        silenced_until=silence.last_day if silence else None,
        silence_reason=silence.reason if silence else None,
        left_out=_left_out(runs),
        label_correction=labelling.correction,
        label_gap=labelling.gap,
    )
    notes = [f"Silenced through {silence.last_day}: {silence.reason}"] if silence else []
    if found.silenced_incidents:
        notes.append(f"{_incidents(found.silenced_incidents)}, silenced; see `recallwatch alerts`.")
    for incident, held in silences.items():
        if held != silence:
            notes.append(f"Incident {incident} is silenced through {held.last_day}: {held.reason}")
    if learning and found.has_predictions:
        notes.append(learning.sentence)
    notes += filter(None, [found.label_gap, found.label_correction])
    if not channels_for(config, monitor, "page"):
        notes.append("Its pages go to no channel. Add one under [channels], or act on `status --check`.")
    return replace(found, problems=tuple(_problems(found, now)), notes=(*notes, *found.left_out))


def _problems(found: Health, now: datetime) -> Iterator[str]:
    if found.error:
        yield f"The last run failed: {found.error}"
    if found.last_success_at is None:
        backfilled = " A backfill sends nothing: start `recallwatch serve`, or schedule `recallwatch run`."
        yield f"No run has succeeded yet.{backfilled if found.as_of else ''}"
    elif found.stale:
        hours = (now - found.last_success_at) / timedelta(hours=1)
        yield f"The last good run was {hours:,.0f} hours ago. Check the schedule."
    if found.last_run_at and not found.error and not found.has_predictions:
        yield (
            "No predictions were found on any day so far, so nothing is watched. "
            "`recallwatch check` shows what the source holds, and on which days."
        )
    if found.is_paging:
        yield f"{_incidents(found.open_incidents - found.silenced_incidents)}; see `recallwatch alerts`."
    if found.undelivered:
        yield f"{found.undelivered} undelivered; see `recallwatch deliveries`."


def _incidents(count: int) -> str:
    return f"{count} open {'incident' if count == 1 else 'incidents'}"


def _left_out(runs: Runs) -> tuple[str, ...]:
    counts = {
        "Predictions left out because they have no time": runs.n_undated,
        "Predictions left out because they are dated far from the rest": runs.n_stray,
        "Annotated images left out because the detector never saw them": runs.n_unknown_images,
    }
    return tuple(f"{what}: {count:,}." for what, count in counts.items() if count)
