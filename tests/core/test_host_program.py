"""A program that imports recallwatch finds its own libraries and environment as it left them."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support import Project, scored_rows

HOST = """
import gc, logging, os, pathlib, sys
import great_expectations as gx
import polars  # which sets variables of its own

own_context = gx.get_context(mode="ephemeral")

def settings():
    loggers = map(logging.getLogger, [None, "great_expectations", "great_expectations.data_context.types.base"])
    return dict(os.environ), [logger.level for logger in loggers], gc.get_threshold(), os.getcwd()

before = settings()
import recallwatch
from tests.support import Project, day

assert Project(pathlib.Path(sys.argv[1])).run(day(4)).days_folded == 5
recallwatch.evaluate(os.path.join(sys.argv[1], "rows.parquet"))
assert settings() == before, (settings()[0].items() ^ before[0].items(), settings()[1:], before[1:])
assert gx.data_context.project_manager.get_current_project() is own_context
recallwatch.flows.daily
assert dict(os.environ) == before[0]
from prefect.settings import get_current_settings

assert not get_current_settings().server.analytics_enabled
"""


def test_a_run_changes_nothing_in_its_host(tmp_path):
    predictions, labels = scored_rows(days=5, per_day=20)
    Project(tmp_path, predictions=predictions, labels=labels)
    predictions.join(labels, on="prediction_id").write_parquet(tmp_path / "rows.parquet")
    environment = {name: value for name, value in os.environ.items() if "ANALYTICS" not in name}
    host = subprocess.run([sys.executable, "-c", HOST, tmp_path], env=environment, capture_output=True, text=True)
    assert host.returncode == 0, host.stderr


def test_no_module_is_ever_stood_in_for():
    root = Path(__file__).parents[2]
    files = [file for folder in ("src", "flows", "tasks") for file in (root / folder).rglob("*.py")]
    writes = ("sys.modules[", "sys.modules.update", "sys.modules.setdefault", "sys.modules.pop", "sys.meta_path")
    assert files
    assert not [file for file in files if any(write in file.read_text() for write in writes)]
