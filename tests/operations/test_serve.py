"""`serve`, with a real Prefect server, and the processes that it must not leave behind."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx
import pytest

from benchmarks.fault_trial import write_project
from benchmarks.receivers import Receiver, Reply
from recallwatch.errors import RecallwatchError
from recallwatch.serve import supervision
from recallwatch.serve.service import next_run
from recallwatch.serve.tether import tethered
from recallwatch.store.files import read_store
from tests.operations.events import SECRET, webhook
from tests.operations.services import eventually


def descendants(pid):
    """Each process below `pid`, with its command line."""
    listed = subprocess.run(["ps", "-ww", "-eo", "pid=,ppid=,args="], capture_output=True, text=True, check=True)
    processes = [line.split(maxsplit=2) for line in listed.stdout.splitlines()]
    found = {}
    while more := {int(p): line for p, up, line in processes if int(up) in {pid, *found} and int(p) not in found}:
        found |= more
    return found


def alive(pids):
    listed = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(map(str, pids))], capture_output=True, text=True)
    return [state for state in listed.stdout.split() if not state.startswith("Z")]


def test_the_schedule_fires_and_the_page_arrives(tmp_path, hook, start):
    """One long story, because starting a server and each run takes seconds."""
    yesterday = datetime.now(UTC).date() - timedelta(1)
    config = write_project(tmp_path, {}, ["fraud"], first_day=yesterday - timedelta(34), days=35)
    config.write_text(f"""
        report = "report.html"
        heartbeat_url = "{hook.url}/beat/{SECRET}"
        schedule = {{ cron = "* * * * * */10", timezone = "Asia/Tokyo" }}
        channels.hook = {{ type = "webhook", url_env = "HOOK_URL", token = "{SECRET}", retry_wait = 0 }}
        {config.read_text()}
    """)
    hook.script = [Reply(503, SECRET)]
    proxy = start(Receiver())
    proxy.always = Reply(502)
    environment = os.environ | {"HOOK_URL": f"{hook.url}/{SECRET}", "PREFECT_RUNNER_POLL_FREQUENCY": "1"}
    environment |= dict.fromkeys(["http_proxy", "HTTP_PROXY"], proxy.url) | {"no_proxy": "", "NO_PROXY": ""}
    command = [sys.executable, "-m", "recallwatch", "serve", "--config", config, "--port", "0"]
    log = tmp_path / "serve.log"

    def posted():
        assert serve.poll() is None, log.read_text()
        return [request.json for request in hook.accepted if request.method == "POST"]

    def call(path, **body):
        def answer():  # Prefect says 503 while its SQLite is busy, and its own client then tries again
            response = httpx.post(f"{origin}/api/{path}", json=body, verify=False, timeout=30)
            return None if response.status_code == 503 else response

        return eventually(answer, 60).raise_for_status()

    def ask(path, **filters):
        return call(f"{path}/filter", **filters).json()

    def runs_in_progress():
        assert serve.poll() is None, log.read_text()
        return [pid for pid, line in descendants(serve.pid).items() if "spawn_main" in line]

    with log.open("w") as output, subprocess.Popen(command, env=environment, stderr=output, cwd=tmp_path) as serve:
        try:
            eventually(runs_in_progress, 240)
            origin = re.search(r"UI is at (http://127\.0\.0\.1:\d+)", log.read_text())[1]
            [deployment] = ask("deployments")
            assert deployment["schedules"][0]["schedule"]["timezone"] == "Asia/Tokyo"
            call(f"deployments/{deployment['id']}/pause_deployment")  # one run is enough
            [page] = eventually(posted, 240)
            assert page["event"] == "opened" and "recall" in {alert["signal"] for alert in page["alerts"]}
            assert "<html" in httpx.get(origin, headers={"Accept": "text/html"}, follow_redirects=True).text
            [run, *_] = eventually(lambda: ask("flow_runs", flow_runs={"state": {"type": {"any_": ["COMPLETED"]}}}), 60)
            assert run["auto_scheduled"]
            assert any(request.method == "GET" for request in hook.accepted)
            with read_store(tmp_path / "monitoring.duckdb") as store:
                assert store.rows("SELECT max(day) >= ? FROM metrics", yesterday) == [(True,)]

            of_the_page = {"resource": {"id": [f"recallwatch.incident.{page['incident_id']}"]}}
            [event] = eventually(lambda: ask("events", filter=of_the_page)["events"])
            assert (event["event"], event["payload"]["event_id"]) == ("recallwatch.incident.opened", page["event_id"])
            [artifact] = [found for found in ask("artifacts") if page["event_id"] in str(found["data"])]
            assert "ecall" in artifact["data"] and not re.search(r"(?<!\\)<", artifact["data"])

            # A run that the system kills cannot page, so the scheduler does.
            finished = set(runs_in_progress())
            call(f"deployments/{deployment['id']}/create_flow_run")
            [victim] = eventually(lambda: set(runs_in_progress()) - finished, 60)
            os.kill(victim, signal.SIGKILL)
            assert "was killed" in eventually(lambda: posted()[1:], 60)[0]["summary"]
            started = descendants(serve.pid)
        finally:
            serve.terminate()
    assert (serve.returncode, proxy.requests) == (0, [])
    assert len(started) >= 4 and alive(started) == []

    written = [path for path in tmp_path.rglob("*") if path.is_file() and path != config and "ui" not in path.parts]
    assert {"prefect.db", "report.html", "serve.log", "monitoring.duckdb"} <= {path.name for path in written}
    assert [path for path in written if SECRET.encode() in path.read_bytes()] == []


def test_the_scheduler_pages_for_a_broken_configuration_but_not_for_being_stopped(site, hook, monkeypatch):
    from recallwatch.serve import scheduler

    config, served = site.configure(hook=webhook(hook)).config, {"config": site.path, "store": None, "monitors": None}
    scheduler.page_if_configuration_broke(config, served)  # a run that could read it has paged by itself
    monkeypatch.setattr(scheduler._stopping, "is_set", lambda: True)
    scheduler.page_unless_stopping(config, served, flow_run=None)
    assert hook.requests == []
    site.path.write_text("[monitors")
    scheduler.page_if_configuration_broke(config, served)
    assert "not valid TOML" in hook.messages[0]["summary"]


@pytest.mark.parametrize("notify", [False, True])
def test_serving_another_store_pages_only_if_told_to(site, hook, cli, monkeypatch, tmp_path, notify):
    from recallwatch.serve import scheduler, service

    def kill_a_run(start, _page):
        config, deployment, _port = start.args
        scheduler.page_unless_stopping(config, deployment["parameters"], SimpleNamespace(name="run"))

    monkeypatch.setattr(service, "supervise", kill_a_run)
    options = ["--store", tmp_path / "other.duckdb", *(["--notify"] if notify else [])]
    served = cli("serve", "--config", site.configure(hook=webhook(hook)).path, *options)
    assert (served.status, len(hook.messages)) == (0, int(notify))


@pytest.mark.parametrize("fault", ["the scheduler ends", "the server is silent", "the server does not start"])
def test_serve_restarts_what_stops_and_pages_if_that_does_not_help(monkeypatch, fault):
    monkeypatch.setattr(supervision, "CHECK_EVERY_SECONDS", 0.01)
    monkeypatch.setattr(supervision, "SILENT_SERVER_SECONDS", 0.02)
    starts, pages = [], []

    @contextmanager
    def start(is_restart):
        starts.append(is_restart)
        if is_restart and fault == "the server does not start":
            raise RecallwatchError("No server.")
        ends = fault == "the scheduler ends"
        with tethered(["true"] if ends else ["sleep", "100"], os.environ) as scheduler:
            yield supervision.Serving(scheduler, lambda: ends)

    with pytest.raises(RecallwatchError, match="no run will start") as stopped:
        supervision.supervise(start, pages.append)
    assert (starts, pages) == ([False, True], [str(stopped.value)])


PARENT = """
import os, sys, time
from recallwatch.serve.tether import tethered
with tethered(["sh", "-c", "sleep 100 & echo started; sleep 100"], os.environ):
    time.sleep(100)
"""


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_tethered_command_and_its_children_end_with_the_parent(number):
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        parent.stdout.readline()
        started = descendants(parent.pid)
        parent.send_signal(number)
    assert len(started) >= 3
    eventually(lambda: not alive(started))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('schedule.cron = "daily"', "schedule.cron is 'daily'"),
        ('channels.chat = { type = "slack", url_env = "NO_SUCH_VARIABLE" }', "NO_SUCH_VARIABLE, which is not set"),
        ("", "Pass --port with another"),
    ],
)
def test_serve_refuses_to_start_on_what_would_fail_later(cli, site, settings, message):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = cli("serve", "--config", site.configure(settings).path, "--port", taken.getsockname()[1])
    assert outcome.status == 2 and message in outcome.stderr


def test_the_schedule_follows_the_monitors_zone_unless_it_has_its_own(site):
    def coming(top):
        return next_run(site.configure(top, {"fraud": 'timezone = "America/New_York"'}).config)

    assert (coming("").hour, str(coming("").tzinfo)) == (6, "America/New_York")
    assert coming('schedule.timezone = "Asia/Tokyo"').astimezone(UTC).hour == 21
