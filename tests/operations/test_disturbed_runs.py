"""Real processes that are killed, run out of room or get in each other's way."""

import json
import os
import shutil
import signal
import threading
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pytest

from benchmarks.fault_trial import day, differences, run_trial, tables, write_project
from benchmarks.receivers import Receiver, Reply
from recallwatch.store.files import read_store

HEALTHY, IN_OUTAGE = day(30), day(34)


@dataclass
class Undisturbed:
    store: Path  # as of the healthy day
    before: dict
    after: dict  # the tables after the run in the outage
    page: dict


@pytest.fixture(scope="module")
def undisturbed(forker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    with Receiver() as hook:
        config, store = write_project(folder, {"hook": hook}, ["fraud"]), folder / "monitoring.duckdb"
        assert forker.run("backfill", "--config", config, "--as-of", HEALTHY).status == 0
        healthy = shutil.copy(store, folder / "healthy.duckdb")
        assert forker.run("run", "--config", config, "--as-of", IN_OUTAGE).status == 0
    [page] = hook.messages
    return Undisturbed(healthy, tables(healthy), tables(store), page)


@pytest.fixture
def config(tmp_path, hook):
    return write_project(tmp_path, {"hook": hook}, ["fraud"])


@pytest.fixture
def store(tmp_path, undisturbed):
    return shutil.copy(undisturbed.store, tmp_path / "monitoring.duckdb")


@pytest.fixture
def run(config, store):
    return "run", "--config", config, "--as-of", IN_OUTAGE


def test_the_fault_trial_in_short(forker, tmp_path):
    story = [("backfill", 30), ("run", 34), ("run", 52)]
    counts = run_trial(tmp_path, forker, kills=2, story=story, monitors=["fraud"])
    assert counts["kills"] == 2 and counts["events delivered"] >= 4


@pytest.mark.parametrize("step", ["save", "judge"])
def test_the_next_run_finishes_the_work_of_a_killed_one(forker, run, store, hook, undisturbed, step):
    assert forker.run(*run, interruption=(step, 1, signal.SIGKILL)).killed
    assert (tables(store), hook.requests) == (undisturbed.before, [])
    assert forker.run(*run).status == 0
    assert differences(tables(store), undisturbed.after) == []
    assert hook.messages == [undisturbed.page]


def test_a_kill_between_sending_and_recording_repeats_the_same_event(forker, run, hook, undisturbed):
    arrived, killed = threading.Event(), threading.Event()
    hook.judge = lambda _: (arrived.set(), killed.wait(30), Reply())[-1]
    pid = forker.start(*run)
    assert arrived.wait(60)
    os.kill(pid, signal.SIGKILL)
    assert forker.wait(pid).killed
    killed.set()
    assert forker.run(*run).status == 0
    assert [request.json for request in hook.requests] == [undisturbed.page] * 2


def test_a_killed_backfill_resumes_where_it_stopped(forker, config, tmp_path, undisturbed):
    backfill = "backfill", "--config", config, "--as-of", HEALTHY
    assert forker.run(*backfill, interruption=("save", 2, signal.SIGKILL)).killed
    assert forker.run(*backfill).status == 0
    with read_store(tmp_path / "monitoring.duckdb") as store:
        [(days_folded,)] = store.rows("SELECT days_folded FROM runs")
    assert days_folded <= 12  # of 31 days, in batches of 12 that are saved two at a time
    assert differences(tables(tmp_path / "monitoring.duckdb"), undisturbed.before) == []


@pytest.mark.parametrize("copies", [0, 1])
def test_a_run_out_of_room_pages_and_the_next_finishes(forker, run, store, hook, undisturbed, copies):
    """With no room at all, and with room for the copy but not for the day's work."""
    failed = forker.run(*run, largest_file=copies * store.stat().st_size)
    assert failed.status == 1 and "Traceback" not in failed.output, failed.output
    assert tables(store) == undisturbed.before
    [failure] = hook.messages
    assert "the run failed" in failure["summary"]

    assert forker.run(*run).status == 0
    assert differences(tables(store), undisturbed.after) == ["events"]
    assert undisturbed.page in hook.messages
    assert [m["event"] for m in hook.messages if m["incident_id"] == failure["incident_id"]] == ["opened", "resolved"]


def test_runs_at_once_take_turns_and_page_once(forker, run, store, hook, undisturbed):
    started = [forker.start(*run) for _ in range(2)]
    assert [forker.wait(pid).status for pid in started] == [0, 0]
    assert hook.messages == [undisturbed.page]
    assert differences(tables(store), undisturbed.after) == []
    with read_store(store) as opened:
        first, second = opened.rows("SELECT started_at, finished_at FROM runs WHERE command = 'run' ORDER BY 1")
    assert first[1] <= second[0]


def test_a_dashboard_that_holds_the_store_does_not_stop_a_run(forker, run, store, undisturbed):
    with duckdb.connect(store, read_only=True) as dashboard:
        assert forker.run(*run).status == 0
        assert dashboard.execute("SELECT max(day) FROM metrics").fetchall() == [(HEALTHY,)]
    assert differences(tables(store), undisturbed.after) == []


@pytest.mark.parametrize("step", ["save", "finish_judging"])
def test_commands_work_during_a_run_and_requests_are_kept(forker, run, config, store, cli, tmp_path, step):
    pid = forker.start(*run, interruption=(step, 1, signal.SIGSTOP))
    forker.wait_until_stopped(pid)
    try:
        status = cli("status", "--config", config, "--json")
        assert status.status == 0 and str(HEALTHY) in json.dumps(status.json)
        if step == "save":
            assert cli("report", "--config", config, "--out", tmp_path / "report.html").status == 0
        assert cli("silence", "--config", config, "--days", 3, "--reason", "retraining").status == 0
        assert cli("accept", "--config", config, "--from", day(5), "--to", day(25)).status == 0
    finally:
        os.kill(pid, signal.SIGCONT)
    assert forker.wait(pid).status == 0
    if step == "finish_judging":  # too late for this run
        assert forker.run(*run).status == 0
    with read_store(store) as opened:
        assert opened.rows("SELECT action FROM requests ORDER BY made_at") == [("silence",), ("accept",)]


def test_an_undelivered_page_fails_the_run_and_goes_out_with_the_next(forker, run, hook, undisturbed):
    hook.always = Reply(503)
    failed = forker.run(*run)
    assert failed.status == 1 and "HTTP 503" in failed.output
    hook.always = None
    assert forker.run(*run).status == 0
    assert hook.messages == [undisturbed.page]


def test_a_run_on_bad_input_pages_and_leaves_the_store_untouched(cli, run, store, hook, tmp_path):
    before = store.read_bytes()
    (tmp_path / "warehouse.duckdb").unlink()
    assert (cli(*run).status, cli(*run).status) == (2, 2)
    [page] = hook.messages
    assert "warehouse.duckdb" in page["summary"]
    assert store.read_bytes() == before
