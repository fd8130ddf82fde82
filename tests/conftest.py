import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from recallwatch.cli import main
from recallwatch.cli.process import tune_process

pytest_plugins = ["tests.prefect_server"]

SHARED = Path(__file__).parents[2] / "shared"
NO_SHARED_DATA = "../shared/data is absent"

# A developer's own Prefect server must never receive test runs.
os.environ.pop("PREFECT_API_URL", None)
os.environ["DO_NOT_TRACK"] = "1"
os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"
tune_process()  # as the command does. Most tests run it in this process


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    os.environ["PREFECT_HOME"] = str(tmp_path_factory.mktemp("prefect"))


@pytest.fixture(scope="session")
def shared_data():
    if not (SHARED / "data").is_dir():
        pytest.skip(NO_SHARED_DATA)
    return SHARED / "data"


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, which spares each test the imports."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail a test that skips for want of a program.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips") and NO_SHARED_DATA not in str(report.longrepr):
        report.outcome = "failed"
    return report
