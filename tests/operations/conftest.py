import json
from contextlib import ExitStack

import pytest

from benchmarks.forking import Forker
from benchmarks.receivers import Receiver
from recallwatch.channels import heartbeat, pagerduty, slack
from recallwatch.config import load_config
from recallwatch.flows.telling import tell_the_world
from recallwatch.store import outbox
from recallwatch.store.files import read_store, write_store
from recallwatch.tasks.request import MonitorRun, RunResult
from tests.operations.services import Alertmanager, MailServer


@pytest.fixture(autouse=True)
def no_pauses_and_no_real_pagerduty(monkeypatch):
    monkeypatch.setattr(pagerduty, "DEFAULT_URL", "a test forgot to set the endpoint")
    monkeypatch.setattr(pagerduty, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(slack, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(heartbeat, "PAUSES_SECONDS", (0, 0, 0))


@pytest.fixture(scope="session")
def forker(tmp_path_factory):
    with Forker(tmp_path_factory.mktemp("forker")) as started:
        yield started


@pytest.fixture
def start():
    """Starts a service, and stops it when the test ends."""
    with ExitStack() as running:
        yield running.enter_context


@pytest.fixture
def hook(start):
    return start(Receiver())


@pytest.fixture
def mail(start):
    return start(MailServer())


@pytest.fixture
def alertmanager(tmp_path, start):
    server = Alertmanager(tmp_path, start(Receiver()))
    server.start()
    yield server
    server.stop()


_OPEN_ALERT = """
    INSERT INTO internal.alerts BY NAME
    SELECT $1 AS monitor, $2 AS incident_id, uuid() AS alert_id, 'recall' AS signal, 'page' AS severity,
        DATE '2025-01-01' AS started_on, started_on AS opened_on, 'live' AS origin, '' AS message, '' AS subject,
        '{}' AS details, 0 AS position"""
_CLOSE_ALERTS = "UPDATE internal.alerts SET resolved_on = opened_on WHERE monitor = ? AND incident_id = ?"
_ALERT_CHANGES = {"opened": _OPEN_ALERT, "updated": _OPEN_ALERT, "resolved": _CLOSE_ALERTS}


class Site:
    """A configuration and its store, with incidents put into it by hand."""

    def __init__(self, folder):
        self.path = folder / "recallwatch.toml"

    def configure(self, top="", monitors=None, **channels):
        lines = [top]
        for name, keys in (monitors or {"fraud": ""}).items():
            lines += [f"[monitors.{name}]", 'database = "warehouse.duckdb"', keys]
        for name, settings in channels.items():
            lines += [f"[channels.{name}]"]
            lines += [f"{key} = {json.dumps(value)}" for key, value in ({"retry_wait": 0} | settings).items()]
        self.path.write_text("\n".join(lines))
        self.config = load_config(self.path)
        return self

    def queue(self, *events):
        with write_store(self.config.store) as writer, writer.draft() as store, store.transaction():
            for event in events:
                outbox.add_news(store, [event])
                store.execute(_ALERT_CHANGES[event.event], *event.incident)

    def deliver(self, *events, **failures):
        if events:
            self.queue(*events)
        with write_store(self.config.store) as writer:
            monitors = [MonitorRun(name, "", "run", error=failures.get(name)) for name in self.config.monitors]
            tell_the_world(writer, self.config, result := RunResult(monitors=monitors))
        return result.undelivered

    def deliveries(self, columns):
        with read_store(self.config.store) as store:
            return store.rows(f"SELECT {columns} FROM deliveries ORDER BY position, channel")


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)
