import pytest

from benchmarks.receivers import Reply
from tests.operations.events import SECRET
from tests.operations.services import PagerDuty
from tests.support import Project, scored_rows


@pytest.fixture
def project(tmp_path):
    predictions, labels = scored_rows(days=3, per_day=20)
    return Project(tmp_path, predictions=predictions, labels=labels)


def test_check_changes_and_sends_nothing(cli, project, hook):
    project.configure(f'[channels.hook]\ntype = "webhook"\nurl = "{hook.url}"\n[schedule]\ncron = "0 6 * * *"')
    project.config.write_text(f'heartbeat_url = "{hook.url}"\n{project.config.read_text()}')
    before = {path: path.read_bytes() for path in project.folder.iterdir()}
    outcome = cli("check", "--config", project.config)
    assert outcome.status == 0
    assert "60 predictions from 2025-01-01 to 2025-01-03" in outcome.stdout and "06:00 UTC" in outcome.stdout
    assert {path: path.read_bytes() for path in project.folder.iterdir()} == before
    assert hook.requests == []


def test_check_names_every_fault_at_once(cli, project):
    project.configure(f"""
        segments = ["regoin"]
        [channels.chat]
        type = "slack"
        url_env = "NO_SUCH_VARIABLE"
        [channels.other]
        type = "apprise"
        url = "nosuchservice://{SECRET}"
        [schedule]
        cron = "0 6 31 2 *"
    """)
    project.store.write_text("not a database")
    outcome = cli("check", "--config", project.config, "--json")
    assert (outcome.status, outcome.json["ok"]) == (2, False)
    assert not any(found["ok"] for found in outcome.json["checks"])
    for named in ("as a store", "regoin", "NO_SUCH_VARIABLE", "Apprise does not understand", "schedule.cron"):
        assert named in outcome.stderr
    assert SECRET not in outcome.stdout + outcome.stderr


def test_send_test_tries_each_channel_and_leaves_no_incident_open(cli, project, hook, start):
    pagerduty = start(PagerDuty())
    project.configure(f"""
        [channels.hook]
        type = "webhook"
        url = "{hook.url}/{SECRET}"
        [channels.pd]
        type = "pagerduty"
        url = "{pagerduty.url}"
        routing_key = "{SECRET}"
    """)
    hook.script = [Reply(404, f"no {SECRET} here")]
    failed = cli("check", "--config", project.config, "--send-test")
    assert failed.status == 1 and "channel hook: The test message failed: HTTP 404" in failed.stderr
    assert SECRET not in failed.stdout + failed.stderr
    assert (pagerduty.times_paged, pagerduty.open) == (1, {})
    assert cli("check", "--config", project.config, "--send-test").status == 0
    assert "Test from" in hook.messages[0]["summary"]
    assert not project.store.exists()
