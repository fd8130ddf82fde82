"""The current state in Prometheus's text format."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, date, datetime, time

from recallwatch.catalog import EVERY_METRIC
from recallwatch.config import Config
from recallwatch.report.periods import last_day_with_predictions, latest_windows, period_metrics
from recallwatch.store.connection import Store
from recallwatch.store.health import Health, health

Sample = tuple[str, dict[str, object], float | date | None]  # the gauge's name, its labels and its value

_HELP = {
    "last_success_timestamp_seconds": "When the last good `run` finished; 0 if there was none.",
    "last_run_failed": "1 if the last run failed.",
    "open_alerts": "Alerts that are not resolved.",
    "open_incidents": "Incidents that are not resolved.",
    "silenced": "1 while notifications are muted.",
    "reference_usable": "1 once the reference has enough days to judge drift by.",
    "undelivered_notifications": "Notifications that wait for a channel.",
    "last_day_timestamp_seconds": "Midnight UTC of the date of the last day with predictions.",
    "last_final_day_timestamp_seconds": "Midnight UTC of the date on which the last final window ends.",
} | {name: f"{metric.title}, in the last final window." for name, metric in EVERY_METRIC.items()}


def prometheus_text(store: Store, config: Config, now: datetime) -> str:
    samples = [sample for monitor in health(store, config, now) for sample in _state(store, monitor)]
    samples += _undelivered(store, config)
    samples += [sample for monitor in config.monitors for sample in _metrics(store, monitor)]
    lines = defaultdict(list)
    for name, labels, value in samples:
        if value is not None:
            pairs = ",".join(f'{key}="{_escaped(text)}"' for key, text in labels.items() if text is not None)
            lines[name].append(f"recallwatch_{name}{{{pairs}}} {_number(value):.15g}\n")
    return "".join(
        f"# HELP recallwatch_{name} {_HELP[name]}\n# TYPE recallwatch_{name} gauge\n{''.join(of_gauge)}"
        for name, of_gauge in lines.items()
    )


def _state(store: Store, found: Health) -> Iterator[Sample]:
    monitor: dict[str, object] = {"monitor": found.monitor}
    # A backfill sends nothing, so it must not hide a schedule that has stopped.
    [(finished,)] = store.rows(
        "SELECT epoch(max(finished_at)) FROM runs WHERE monitor = ? AND command = 'run' AND status = 'ok'",
        found.monitor,
    )
    yield "last_success_timestamp_seconds", monitor, finished or 0
    yield "last_run_failed", monitor, found.error is not None
    yield "open_alerts", monitor | {"severity": "page"}, found.open_pages
    yield "open_alerts", monitor | {"severity": "notice"}, found.open_notices
    yield "open_incidents", monitor, found.open_incidents
    yield "silenced", monitor, found.silenced_until is not None
    yield "reference_usable", monitor, found.reference.usable


def _undelivered(store: Store, config: Config) -> list[Sample]:
    pending = store.rows("SELECT channel, count(*) FROM deliveries WHERE status = 'pending' GROUP BY ALL ORDER BY ALL")
    counts = dict.fromkeys(config.channels, 0) | dict(pending)
    return [("undelivered_notifications", {"channel": channel}, count) for channel, count in counts.items()]


def _metrics(store: Store, monitor: str) -> Iterator[Sample]:
    """Slices are left out, since each would be a time series."""
    until = last_day_with_predictions(store, monitor)
    if until is None:
        return
    yield "last_day_timestamp_seconds", {"monitor": monitor}, until
    final = [period for period in latest_windows(store, monitor, until) if period.kind == "final"]
    for period in final:
        labels: dict[str, object] = {"monitor": monitor, "window_days": period.window_days}
        yield "last_final_day_timestamp_seconds", labels, period.days[-1]
    for row in period_metrics(store, monitor, final, "segment IS NULL").sort("window_days", "class").to_dicts():
        labels = {key: row[key] for key in ("monitor", "window_days", "class")}
        yield from ((name, labels, row.get(name)) for name in EVERY_METRIC)


def _escaped(text: object) -> str:
    return str(text).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")


def _number(value: float | date) -> float:
    if isinstance(value, date):
        return datetime.combine(value, time(), UTC).timestamp()
    return float(value)
