"""Each file in infra/, judged by its own tool."""

import json
import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import httpx
import pytest

from recallwatch.serve.tether import GRACE_SECONDS
from tests.operations.services import program
from tests.support import Project, day, scored_rows

INFRA = Path(__file__).parents[2] / "infra"


def output_of(*command, stdin=None, cwd=None, **environment):
    done = subprocess.run(
        command, input=stdin, cwd=cwd, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_prefect_deploys_to_a_work_pool(prefect_server, tmp_path):
    with httpx.Client(base_url=prefect_server, timeout=30) as api:
        pool = {"name": "recallwatch", "type": "process"}
        api.post("/work_pools/", json=pool).raise_for_status()
        output_of(
            *(sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--all"),
            *("--prefect-file", shutil.copy(INFRA / "prefect.yaml", tmp_path)),
            cwd=tmp_path,
            PREFECT_API_URL=prefect_server,
            RECALLWATCH_CONFIG="/srv/recallwatch.toml",
        )
        deployment = api.get("/deployments/name/recallwatch-daily/daily").json()
    assert deployment["parameters"] == {"config": "/srv/recallwatch.toml"}
    assert deployment["schedules"][0]["schedule"]["cron"] == "0 6 * * *"
    assert (deployment["work_pool_name"], deployment["global_concurrency_limit"]["limit"]) == ("recallwatch", 1)


def test_compose_resolves_to_a_private_server_and_the_scheduler(tmp_path):
    has_plugin = shutil.which("docker") and not subprocess.run(["docker", "compose"], capture_output=True).returncode
    compose = ["docker", "compose"] if has_plugin else [program("docker-compose")]
    (tmp_path / "recallwatch.env").write_text("ONCALL_URL=http://127.0.0.1/hook\n")
    resolved = output_of(
        *compose, "-f", INFRA / "compose.yaml", "config", "--format", "json", RECALLWATCH_DIR=str(tmp_path)
    )
    server, scheduler = (json.loads(resolved)["services"][name] for name in ("prefect", "recallwatch"))
    assert [port["host_ip"] for port in server["ports"]] == ["127.0.0.1"]
    assert set(scheduler["environment"]) == {"ONCALL_URL", "PREFECT_API_URL"}
    assert scheduler["volumes"][0]["source"] == str(tmp_path)
    assert Path(scheduler["build"]["context"], scheduler["build"]["dockerfile"]).is_file()


def test_the_image_copies_what_exists_and_does_not_run_as_root():
    dockerfile = (INFRA / "Dockerfile").read_text()
    copied = {name for line in re.findall(r"^COPY ([^-].*)", dockerfile, re.MULTILINE) for name in line.split()[:-1]}
    assert [name for name in copied if not (INFRA.parent / name).exists()] == []
    assert copied == set(re.findall(r"^!(.*)", (INFRA / "Dockerfile.dockerignore").read_text(), re.MULTILINE))
    assert re.findall(r"^USER (.*)", dockerfile, re.MULTILINE) == ["10001"]


def test_systemd_accepts_the_unit(tmp_path):
    unit = (INFRA / "recallwatch.service").read_text()
    installed_here = tmp_path / "recallwatch.service"
    installed_here.write_text(unit.replace("/opt/recallwatch/bin", str(Path(sys.executable).parent)))
    assert "recallwatch.service" not in output_of(program("systemd-analyze"), "verify", installed_here)
    assert int(re.search(r"TimeoutStopSec=(\d+)", unit)[1]) > 2 * GRACE_SECONDS  # the scheduler, then the server


@pytest.fixture
def firing(tmp_path):
    """Has promtool confirm that exactly these alerts fire over some exported text, some hours after it was written."""
    promtool = program("promtool")

    def confirm(text, hours, expected):
        series = []
        for line in re.findall(r"^recallwatch.*", text, re.MULTILINE):
            name, value = line.rsplit(" ", 1)
            # promtool's clock starts at zero.
            since = float(value) - (datetime.now(UTC).timestamp() if "timestamp" in name else 0)
            series.append({"series": name, "values": f"{since:.0f}+0x{hours * 12}"})
        samples = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in expected]
        query = {"expr": 'group by (alertname) (ALERTS{alertstate="firing"})', "eval_time": f"{hours}h"}
        test = {"interval": "5m", "input_series": series, "promql_expr_test": [query | {"exp_samples": samples}]}
        rules = {"rule_files": [str(INFRA / "prometheus-rules.yml")], "evaluation_interval": "5m", "tests": [test]}
        (tmp_path / "rules-test.yml").write_text(json.dumps(rules))
        return "SUCCESS" in output_of(promtool, "test", "rules", tmp_path / "rules-test.yml")

    return confirm


def test_the_prometheus_rules_fire_on_the_real_export(cli, firing, tmp_path):
    predictions, labels = scored_rows(days=10, per_day=100, longest_delay=0)
    project = Project(tmp_path, predictions=predictions, labels=labels)

    def exported():
        text = cli("export", "--config", project.config, "--format", "prometheus").stdout
        output_of(program("promtool"), "check", "metrics", stdin=text)
        return text

    project.run(day(9))
    healthy = exported()
    assert firing(healthy, 2, [])
    assert firing(healthy, 37, ["RecallwatchStale"])
    assert firing(
        healthy.replace('has_predictions{monitor="model"} 1', 'has_predictions{monitor="model"} 0'),
        2,
        ["RecallwatchNoPredictions"],
    )
    assert firing("", 2, ["RecallwatchMissing"])

    project.configure(
        'targets = [{ metric = "recall", min = 0.999 }]\n'
        '[monitors.broken]\ndatabase = "absent.duckdb"\n'
        '[channels.hook]\ntype = "webhook"\nurl_env = "NO_SUCH_VARIABLE"'
    )
    assert cli("run", "--config", project.config, "--as-of", day(13)).status == 1
    troubles = [
        "RecallwatchOpenPage",
        "RecallwatchRunFailed",
        "RecallwatchStale",
        "RecallwatchUndelivered",
    ]
    assert firing(exported(), 2, troubles)
    assert (
        cli("silence", "--config", project.config, "--monitor", "model", "--days", 1, "--reason", "known").status == 0
    )
    assert firing(exported(), 2, [name for name in troubles if name != "RecallwatchOpenPage"])
