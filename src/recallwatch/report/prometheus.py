"""The current state in Prometheus's text format."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from pathlib import Path

from recallwatch.catalog import EVERY_METRIC
from recallwatch.config import Config
from recallwatch.report.files import refuse_inputs, replacing
from recallwatch.report.periods import Period, latest_windows, period_metrics
from recallwatch.store.connection import Store
from recallwatch.store.files import read_store
from recallwatch.store.health import Health, health
from recallwatch.store.outbox import deliveries
from recallwatch.store.report_reads import last_day_with_predictions

Sample = tuple[str, dict[str, object], float | date | None]  # the gauge's name, its labels and its value

_HELP = {
    "last_success_timestamp_seconds": "When the last good `run` finished; 0 if there was none.",
    "last_run_failed": "1 if the last run failed.",
    "open_alerts": "Alerts that are not resolved.",
    "open_incidents": "Incidents that are not resolved.",
    "silenced": "1 while the monitor, or every one of its open incidents, is silenced.",
    "has_predictions": "0 while no day has a prediction, so that nothing is watched.",
    "reference_usable": "1 once the reference has enough days to judge drift by.",
    "undelivered_notifications": "Notifications that wait for a channel.",
    "last_day_timestamp_seconds": "Midnight UTC of the date of the last day with predictions.",
    "last_final_day_timestamp_seconds": "Midnight UTC of the date on which the last final window ends.",
} | {
    name: f"{metric.title}, in the {'last final' if metric.needs_labels else 'newest'} window."
    for name, metric in EVERY_METRIC.items()
}


def write_prometheus_file(config: Config, out: Path) -> None:
    refuse_inputs(out, config)
    text = prometheus_text(config)
    with replacing(out) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def prometheus_text(config: Config) -> str:
    """Every series has a `monitor`, so that the exports of different monitors can lie side by side."""
    samples: list[Sample] = []
    with read_store(config.store) as store:
        for found in health(store, config, datetime.now(UTC)):
            samples += [*_state(found), *_undelivered(store, config, found.monitor), *_metrics(store, found.monitor)]
    lines = defaultdict(list)
    for name, labels, value in samples:
        if value is not None:
            pairs = ",".join(f'{key}="{_escaped(text)}"' for key, text in labels.items() if text is not None)
            lines[name].append(f"recallwatch_{name}{{{pairs}}} {_number(value):.15g}\n")
    return "".join(
        f"# HELP recallwatch_{name} {_HELP[name]}\n# TYPE recallwatch_{name} gauge\n{''.join(of_gauge)}"
        for name, of_gauge in lines.items()
    )


def _state(found: Health) -> Iterator[Sample]:
    monitor: dict[str, object] = {"monitor": found.monitor}
    yield "last_success_timestamp_seconds", monitor, found.last_success_at.timestamp() if found.last_success_at else 0
    yield "last_run_failed", monitor, found.error is not None
    yield "open_alerts", monitor | {"severity": "page"}, found.open_pages
    yield "open_alerts", monitor | {"severity": "notice"}, found.open_notices
    yield "open_incidents", monitor, found.open_incidents
    yield "silenced", monitor, found.is_silenced
    yield "has_predictions", monitor, found.has_predictions
    yield "reference_usable", monitor, found.watches_drift


def _undelivered(store: Store, config: Config, monitor: str) -> Iterator[Sample]:
    pending = Counter(row["channel"] for row in deliveries(store, [monitor], everything=False))
    for channel in dict.fromkeys([*config.channels, *pending]):
        yield "undelivered_notifications", {"monitor": monitor, "channel": channel}, pending[channel]


def _metrics(store: Store, monitor: str) -> Iterator[Sample]:
    """Slices are left out, since each would be a time series."""
    until = last_day_with_predictions(store, monitor)
    if until is None:
        return
    yield "last_day_timestamp_seconds", {"monitor": monitor}, until
    windows = latest_windows(store, monitor, until)
    final = [period for period in windows if period.kind == "final"]
    for period in final:
        labels: dict[str, object] = {"monitor": monitor, "window_days": period.window_days}
        yield "last_final_day_timestamp_seconds", labels, period.days[-1]
    newest = [Period("provisional", length, (until,)) for length in {period.window_days for period in windows}]
    for periods, needs_labels in ((final, True), (newest, False)):
        names = [name for name, metric in EVERY_METRIC.items() if metric.needs_labels == needs_labels]
        for row in period_metrics(store, monitor, periods, "segment IS NULL").sort("window_days", "class").to_dicts():
            labels = {key: row[key] for key in ("monitor", "window_days", "class")}
            yield from ((name, labels, row.get(name)) for name in names)


def _escaped(text: object) -> str:
    return str(text).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")


def _number(value: float | date) -> float:
    if isinstance(value, date):
        return datetime.combine(value, time(), UTC).timestamp()
    return float(value)
