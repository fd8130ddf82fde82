"""Whole runs: which of them speak to the world, what a silence holds back, and when `status` may say "ok"."""

import shutil
from datetime import date

import pytest

from benchmarks.receivers import Receiver, Reply
from recallwatch import flows
from recallwatch.store import requests
from recallwatch.store.files import read_store
from tests.operations.events import kinds
from tests.operations.services import eventually
from tests.support import Project, day, scored_rows

OUTAGE, RECOVERED = day(20), day(23)


@pytest.fixture(scope="module")
def backfilled(tmp_path_factory):
    """No predictions on day 20, and no labels at all."""
    predictions, labels = scored_rows(days=24, per_day=100, longest_delay=0)
    predictions = predictions.filter(predictions["predicted_at"].dt.date() != OUTAGE)
    project = Project(tmp_path_factory.mktemp("speaking"), predictions=predictions, labels=labels.clear())
    project.backfill(day(19))
    return project


@pytest.fixture
def project(backfilled, tmp_path, hook, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    shutil.copytree(backfilled.folder, tmp_path / "project")
    project = Project(tmp_path / "project", f'[channels.hook]\ntype = "webhook"\nurl = "{hook.url}"\nretries = 0')
    project.config.write_text(f'prometheus_file = "state.prom"\n{project.config.read_text()}')
    return project


@pytest.fixture
def do(cli, project):
    return lambda *words: cli(*words, "--config", project.config)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def gauges(project):
    lines = (project.folder / "state.prom").read_text().splitlines()
    return dict(line.removeprefix("recallwatch_").rsplit(" ", 1) for line in lines if not line.startswith("#"))


def test_neither_a_dry_run_nor_another_store_speaks(project, do, hook, start, tmp_path):
    switch = start(Receiver())
    project.config.write_text(f'report = "report.html"\nheartbeat_url = "{switch.url}"\n{project.config.read_text()}')
    other, before = shutil.copy(project.store, tmp_path / "other.duckdb"), files(tmp_path)
    [rehearsed] = do("run", "--as-of", OUTAGE, "--dry-run", "--json").json["would_send"]
    assert files(tmp_path) == before

    before = files(project.folder)
    replay = do("run", "--as-of", OUTAGE, "--store", other)
    assert replay.status == 0 and "Pass --notify" in replay.stderr
    assert (files(project.folder), hook.requests, switch.requests) == (before, [], [])

    assert do("run", "--as-of", OUTAGE, "--store", other, "--notify").status == 0
    [page] = hook.messages
    assert page | {"channel": "hook", "recipient": None} == rehearsed | {"report_url": None}
    assert len(switch.requests) == 1 and (project.folder / "report.html").exists() and gauges(project)


def test_the_flow_speaks_only_when_the_command_would(project, do, hook, with_prefect, tmp_path):
    other = shutil.copy(project.store, tmp_path / "other.duckdb")
    flows.daily(str(project.config), OUTAGE, dry_run=True)
    assert do("run", "--as-of", OUTAGE, "--store", other).status == 0
    assert hook.requests == [] and project.query("FROM incidents").is_empty()
    assert do("run", "--as-of", OUTAGE, "--store", other, "--notify").status == 0
    assert kinds(hook) == ["opened"]


def test_only_a_good_run_makes_a_monitor_healthy_and_each_run_refreshes_the_export(project, do):
    def state():
        checked = do("status", "--check", "--json")
        return checked.status, checked.json[0]["state"]

    assert state() == (3, "never run")
    assert do("run", "--as-of", day(19), "--store", project.store).status == 0  # the configured one, by its name
    assert state() == (0, "learning")
    flagged = project.query(f"SELECT flag_rate FROM metrics WHERE day = '{day(19)}' AND window_days = 7").item()
    assert float(gauges(project)['flag_rate{monitor="model",window_days="7"}']) == pytest.approx(flagged)
    assert all('monitor="model"' in series for series in gauges(project))

    moved = project.database.rename(project.folder / "moved")
    assert do("run", "--as-of", day(19)).status == 2
    assert (state(), gauges(project)['last_run_failed{monitor="model"}']) == ((3, "failed"), "1")
    moved.rename(project.database)
    assert do("backfill", "--as-of", day(19), "--from", day(19)).status == 0
    assert state() == (3, "failed")


def test_dashboards_that_were_not_refreshed_stop_the_heartbeat_and_show_as_a_failure(project, do, start, monkeypatch):
    switch = start(Receiver())
    project.config.write_text(f'publish_env = "BOARDS"\nheartbeat_url = "{switch.url}"\n{project.config.read_text()}')
    for folder, status, failed, n_beats in (("absent", 1, "1", 0), (".", 0, "0", 1)):
        monkeypatch.setenv("BOARDS", f"sqlite:///{project.folder / folder}/boards.db")
        assert do("run", "--as-of", day(19)).status == status
        assert (gauges(project)['last_run_failed{monitor="model"}'], len(switch.requests)) == (failed, n_beats)
        assert ("Dashboards keep the last run's figures" in do("status").stdout) == bool(status)


@pytest.mark.parametrize("change", ["DELETE FROM predictions", "UPDATE predictions SET predicted_at = NULL"])
def test_a_monitor_with_no_rows_is_not_ok(project, do, change):
    project.store.unlink()
    project.change(change)
    do("run", "--as-of", day(19))
    checked = do("status", "--check", "--json")
    assert (checked.status, checked.json[0]["state"]) == (3, "no data")


def test_a_silence_holds_on_alertmanager_and_on_a_page_that_is_still_waiting(project, do, hook, alertmanager):
    def states():
        return [alert["status"]["state"] for alert in alertmanager.firing]

    project.config.write_text(
        f'{project.config.read_text()}\n[channels.am]\ntype = "alertmanager"\nurl = "{alertmanager.url}"'
    )
    hook.script = [Reply(503)]
    assert (do("run", "--as-of", OUTAGE).status, states()) == (1, ["active"])
    eventually(lambda: alertmanager.downstream.messages)

    do("silence", "--days", 2, "--reason", "known")
    eventually(lambda: states() == ["suppressed"])
    assert gauges(project)['silenced{monitor="model"}'] == "1"
    assert (do("run", "--as-of", OUTAGE).status, states(), hook.messages) == (0, ["suppressed"], [])

    do("unsilence")
    eventually(lambda: states() == ["active"])
    assert (do("run", "--as-of", OUTAGE).status, kinds(hook)) == (0, ["opened"])

    incident = hook.messages[0]["incident_id"]
    requests.submit(
        project.store, requests.OperatorRequest("model", "silence", last_day=date(2999, 1, 1), incident_id=incident)
    )
    do("run", "--as-of", OUTAGE)
    eventually(lambda: states() == ["suppressed"])
    assert do("status", "--check").status == 0
    assert {message["status"] for message in alertmanager.downstream.messages} == {"firing"}
    assert (do("run", "--as-of", RECOVERED).status, kinds(hook)) == (0, ["opened", "resolved"])
    eventually(lambda: alertmanager.downstream.messages[-1]["status"] == "resolved")


def test_a_backup_restored_on_a_new_machine_closes_what_ended_meanwhile(project, do, hook, tmp_path):
    do("run", "--as-of", day(19))
    backup = shutil.copy(project.store, tmp_path / "backup")
    do("run", "--as-of", OUTAGE)
    shutil.copy(backup, project.store)
    shutil.rmtree(tmp_path / "state")
    shutil.rmtree(project.folder / "monitoring.duckdb.work")
    do("run", "--as-of", RECOVERED)
    with read_store(project.store) as store:
        [(incident,)] = store.rows("SELECT incident_id FROM incidents")
    assert [(told["incident_id"], told["event"]) for told in hook.messages] == [
        (incident, "opened"),
        (incident, "resolved"),
    ]
