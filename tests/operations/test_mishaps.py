"""Changed configurations and lost files, with real stores and receivers. test_reconciliation.py has the general law."""

import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from hashlib import sha256

import pytest

from benchmarks.receivers import Receiver, Reply
from recallwatch.flows.telling import report_crash, watched_for_kills
from recallwatch.store.files import read_store, write_store
from recallwatch.store.roster import follow_configuration
from recallwatch.store.runs import note_start
from tests.operations.events import SECRET, event, kinds, webhook


def heard(receiver):
    return [f"{message['incident_id']} {message['event']}" for message in receiver.messages]


def work_folder(site):
    return site.config.store.with_name("monitoring.duckdb.work")


def begin_run(site, days_later=0):
    with write_store(site.config.store) as writer, writer.draft() as store:
        follow_configuration(store, site.config, datetime.now(UTC) + timedelta(days_later))
    return site


def test_a_channel_added_later_hears_what_is_open_and_a_renamed_one_nothing_twice(site, hook):
    site.configure().deliver(event(), event("updated", alerts=2), event(incident="i2"), event("resolved", "i2"))
    site.configure(old=webhook(hook)).deliver()
    assert (heard(hook), len(hook.messages[0]["alerts"])) == (["i1 opened"], 2)
    site.configure(new=webhook(hook)).deliver()
    site.deliver(event("resolved"))
    assert heard(hook) == ["i1 opened", "i1 resolved"]


@pytest.mark.parametrize("repointed", [False, True])
def test_an_address_that_is_left_is_closed_without_its_secret_being_stored(
    site, hook, start, monkeypatch, tmp_path, repointed
):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("OLD_URL", f"{hook.url}/{SECRET}")
    successor = start(Receiver())
    site.configure(it={"type": "webhook", "url_env": "OLD_URL"}).deliver(event())
    assert site.configure(**{"it": webhook(successor)} if repointed else {}).deliver() == 0
    assert heard(hook) == ["i1 opened", "i1 resolved"] and "may still be open" in hook.messages[1]["summary"]
    assert heard(successor) == (["i1 opened"] if repointed else [])
    assert [path for path in tmp_path.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()] == []


def test_an_address_that_cannot_be_reached_any_more_is_named_once_and_closed_if_it_returns(site, hook, caplog):
    site.configure(it=webhook(hook)).deliver(event())
    assert (site.configure().deliver(), site.deliver(event("resolved"))) == (0, 0)
    assert caplog.text.count("Close i1 there by hand") == 1
    site.configure(it=webhook(hook)).deliver()
    assert heard(hook) == ["i1 opened", "i1 resolved"]


def test_a_removed_monitor_is_closed_everywhere_until_it_returns(site, hook):
    site.configure(hook=webhook(hook)).deliver(event(), fraud="Broken.")
    begin_run(site.configure(monitors={"renamed": ""}, hook=webhook(hook))).deliver()
    with read_store(site.config.store) as store:
        assert store.rows("SELECT resolution FROM alerts") == [("retired",)]
    assert kinds(hook) == ["opened", "opened", "resolved", "resolved"]
    begin_run(site.configure(hook=webhook(hook))).deliver()
    assert heard(hook)[4:] == ["i1 opened"] and hook.messages[4]["event_id"] != hook.messages[0]["event_id"]


def test_two_configurations_share_a_store_until_one_stops_running(site, hook):
    begin_run(site.configure(hook=webhook(hook))).deliver(event())
    site.path = site.path.with_name("other.toml")
    begin_run(site.configure(monitors={"churn": ""}, hook=webhook(hook))).deliver()
    assert heard(hook) == ["i1 opened"]
    begin_run(site, days_later=8).deliver()
    assert heard(hook) == ["i1 opened", "i1 resolved"]


@pytest.mark.parametrize("also_the_work_folder", [False, True])
def test_a_restored_store_closes_what_it_never_knew_and_reopens_what_it_still_has(
    site, hook, tmp_path, also_the_work_folder
):
    site.configure(hook=webhook(hook)).deliver(event(), event(incident="i2"))
    backup = shutil.copy(site.config.store, tmp_path / "backup")
    site.deliver(event("resolved"), event(incident="i3"))
    shutil.copy(backup, site.config.store)
    if also_the_work_folder:
        shutil.rmtree(work_folder(site))
    assert (site.deliver(), site.deliver()) == (0, 0)
    assert heard(hook)[4:] == ["i1 opened", "i3 resolved"]


def test_deleting_the_work_folder_repeats_no_page_and_leaves_no_failure_open(site, hook):
    site.configure(hook=webhook(hook)).deliver(event())
    site.deliver(fraud="Broken.")
    shutil.rmtree(work_folder(site))
    site.deliver()
    failure = hook.messages[1]["incident_id"]
    assert heard(hook) == ["i1 opened", f"{failure} opened", f"{failure} resolved"]


@pytest.mark.parametrize("has_a_home", [True, False])
def test_a_read_only_store_is_one_incident(site, hook, monkeypatch, has_a_home):
    """A file in place of a folder stands in for a read-only mount, which root could write to."""
    config = site.configure(hook=webhook(hook)).config
    work_folder(site).touch()
    if not has_a_home:
        monkeypatch.setenv("XDG_STATE_HOME", str(work_folder(site)))
    for _ in range(2):
        report_crash(config, "Cannot write.")
    assert len({message["event_id"] for message in hook.messages}) == 1
    if has_a_home:
        work_folder(site).unlink()
        site.queue()
        site.deliver()
        assert kinds(hook) == ["opened", "resolved"]


def test_a_failure_that_the_first_release_paged_is_resolved(site, hook):
    site.configure(hook=webhook(hook)).queue()
    names = [sha256(name).hexdigest()[:12] for name in (b"fraud", b"hook")]
    (work_folder(site) / "failure-{}-{}-1700000000000000-opened.sent".format(*names)).write_text("Broken.")
    assert (site.deliver(fraud="Broken."), site.deliver(), site.deliver()) == (0, 0, 0)
    assert heard(hook) == ["fraud-run-failed-1700000000000000 resolved"]


@pytest.mark.parametrize(("hours_ago", "pages"), [([24], 0), ([2, 1], 0), ([48, 24], 1)])
def test_runs_that_are_killed_day_after_day_page(site, hook, hours_ago, pages):
    site.configure(hook=webhook(hook)).queue()
    for hours in hours_ago:
        note_start(site.config.store, site.config.monitors, datetime.now(UTC) - timedelta(hours=hours))
    with watched_for_kills(site.config):
        assert ["was killed" in message["summary"] for message in hook.messages] == [True] * pages
        site.deliver()
    with watched_for_kills(site.config):
        assert kinds(hook) == ["opened", "resolved"] * pages


def test_a_fault_in_the_configuration_pages_but_one_on_the_command_line_does_not(site, hook, cli):
    site.configure(hook=webhook(hook))
    assert cli("run", "--config", site.path, "--monitor", "typo").status == 2
    assert cli("run", "--config", site.path, "--as-of", "2999-01-01").status == 2
    site.path.write_text(site.path.read_text().replace("database", "databse") + '\n[channels.bad]\ntype = "slak"')
    assert cli("run", "--config", site.path, "--dry-run").status == 2
    assert hook.requests == []
    assert [cli("run", "--config", site.path).status for _ in range(2)] == [2, 2]
    [page] = hook.messages
    assert "unknown key 'databse'" in page["summary"]


def test_a_corrupt_store_pages_whichever_day_is_asked_for(site, hook, cli):
    site.configure(hook=webhook(hook)).config.store.write_bytes(b"x" * 20_000)
    assert cli("run", "--config", site.path, "--as-of", "2025-01-05").status == 2
    assert "Cannot open" in hook.messages[0]["summary"]


@pytest.mark.parametrize("status", [None, 401])
def test_a_prefect_api_that_fails_pages(site, hook, start, status):
    api = start(Receiver())
    api.always = Reply(status, "Unauthorized")
    settings = {"PREFECT_API_URL": f"{api.url}/api", "PREFECT_CLIENT_MAX_RETRIES": "0"}
    command = [sys.executable, "-m", "recallwatch", "run", "--config", site.configure(hook=webhook(hook)).path]
    ended = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert ended.returncode == 1 and "Traceback" not in ended.stderr, ended.stderr
    assert "Cannot reach the Prefect API" in hook.messages[0]["summary"]
