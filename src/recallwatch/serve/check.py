"""`recallwatch check`: whatever would stop a run or a page, found without changing anything."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import duckdb

from recallwatch.channels.routing import channels_for, channels_in_use
from recallwatch.channels.senders import setting_fault
from recallwatch.channels.trial import send_test
from recallwatch.config import Config, Monitor
from recallwatch.errors import InputError, RecallwatchError
from recallwatch.serve.service import next_run
from recallwatch.sources.clock import Horizon
from recallwatch.sources.workspace import workspace_of
from recallwatch.store.files import read_store
from recallwatch.store.history import learned_classes
from recallwatch.store.publishing import check_destination
from recallwatch.tasks.survey import survey
from recallwatch.zones import moment_text


@dataclass(frozen=True)
class Checked:
    part: str
    detail: str
    exit_status: int = 0


def check(config: Config, *, send: bool) -> list[Checked]:
    """Every part is looked at, so that one pass shows all that is wrong."""
    learned: dict[str, dict[str, str]] = {}  # each monitor's classes, which the look at the store fills in
    findings = [_look("store", lambda: _store(config, learned))]
    for name, monitor in config.monitors.items():
        findings.append(_look(f"monitor {name}", partial(_sources, config, monitor, learned.get(name, {}))))
    findings += _channels(config, send)
    if config.heartbeat_url or config.heartbeat_url_env:
        findings.append(_look("heartbeat", partial(_heartbeat, config)))
    if config.report:
        findings.append(_look("report", partial(_writable, config.report)))
    if config.prometheus_file:
        findings.append(_look("Prometheus file", partial(_writable, config.prometheus_file)))
    if config.publish_env:
        findings.append(_look("dashboards", partial(check_destination, config.publish_env)))
    if "schedule" in config.model_fields_set:
        findings.append(_look("schedule", lambda: f"`serve` would next run at {moment_text(next_run(config))}."))
    return findings


def _look(part: str, inspect: Callable[[], str]) -> Checked:
    try:
        return Checked(part, inspect())
    except RecallwatchError as error:
        return Checked(part, str(error), error.exit_status)
    except (OSError, duckdb.Error) as error:
        return Checked(part, str(error), RecallwatchError.exit_status)


def _writable(path: Path) -> str:
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write {path}: {folder} is not a writable folder. Choose another place.")
    return str(path)


def _heartbeat(config: Config) -> str:
    config.secret("heartbeat_url")  # read and not called, since a call would hide a missed run
    return "Called after each good run."


def _store(config: Config, learned: dict[str, dict[str, str]]) -> str:
    _writable(config.store)
    if not config.store.exists():
        return f"{config.store} will be created."
    with read_store(config.store) as store:
        learned |= {name: learned_classes(store, name) for name in config.monitors}
    return str(config.store)


def _sources(config: Config, monitor: Monitor, learned: dict[str, str]) -> str:
    horizon = Horizon.at(monitor.timezone, monitor.lag_days)
    with workspace_of(config, monitor, config.work_memory) as workspace:
        feed = survey(workspace, monitor, horizon, learned)
        days, n_labels = feed.survey.predictions.days["day"], feed.survey.labels.days["n"].sum()
        for job in feed.stage(days.filter(days <= horizon.through).tail(1).to_list()):
            job.fold(feed.connection)  # some faults show only in the rows
        n_predictions = feed.survey.predictions.days["n"].sum()
    span = f" from {days[0]} to {days[-1]}" if len(days) else ""
    pages = ", ".join(channels_for(config, monitor, "page")) or "no channel"
    return f"{n_predictions:,} predictions{span}, and {n_labels:,} labels. Pages go to {pages}."


def _channels(config: Config, send: bool) -> list[Checked]:
    in_use = channels_in_use(config)
    faults = {name: setting_fault(channel) for name, channel in config.channels.items()}
    errors = send_test(config, [name for name, fault in faults.items() if name in in_use and not fault]) if send else {}
    findings = []
    for name, channel in config.channels.items():
        part = f"channel {name}"
        if name not in in_use:
            findings.append(Checked(part, f"{channel.type}, used by none of these monitors."))
        elif fault := faults[name]:
            findings.append(Checked(part, fault, InputError.exit_status))
        elif error := errors.get(name):
            findings.append(Checked(part, f"The test message failed: {error}", RecallwatchError.exit_status))
        else:
            findings.append(Checked(part, f"{channel.type}, {'took the test message' if send else 'not tried'}."))
    return findings
