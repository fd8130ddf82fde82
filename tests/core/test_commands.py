"""`run` and `backfill` as people call them, and the store they leave."""

import re
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import pytest

from recallwatch.catalog import METRICS
from recallwatch.store.files import read_store
from tests.support import Project, assert_same_history, day, scored_rows

PREDICTIONS, LABELS = scored_rows(days=5, per_day=500)
PREDICTIONS = PREDICTIONS.with_columns(user=pl.col("prediction_id").cast(pl.String))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, predictions=PREDICTIONS, labels=LABELS)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("treshold = 0.4", ["treshold", "Did you mean 'threshold'"]),
        ('lag_days = "soon"', ["lag_days", "'soon'"]),
        ("[broken", ["not valid TOML"]),
        ('timezone = "Europe/Berln"', ["Europe/Berlin"]),
        ('predictions.table = "prediction"', ["no table", "'labels', 'predictions'"]),
        ('predictions.file = "gone.parquet"', ["gone.parquet"]),
        ('predictions.score = "scor"', ["no column 'scor'", "Did you mean 'score'"]),
        ('predictions.score = "region"', ["'region'", "should hold numbers", "such as"]),
        ('predictions.query = "DELETE FROM predictions"', ["single SELECT"]),
        ('predictions.query = "SELECT nothing FROM predictions"', ["nothing"]),
        ('predictions.query = "SELECT * REPLACE (region::INT AS score) FROM predictions"', ["cannot be read"]),
        ('predictions.decision = "region"', ["'north'", "predictions.positive"]),
        ('predictions.decision = "score"', ["'score'", "limit"]),
        ('segments = ["user"]', ["'user'", "2,000"]),
        ('labels = { table = "predictions", label = "region" }', ["'north'", "Set positive"]),
        ('labels = { table = "predictions", label = "region", positive = "north" }', ["Set negative"]),
        ('labels = { table = "predictions", label = "region", positive = "nort" }', ["Did you mean 'north'"]),
        ('labels.missing = "negative"', ["wait_days"]),
    ],
)
def test_bad_input_gets_one_message_and_no_store(project, cli, settings, words):
    project.configure(settings)
    refused = cli("run", "--config", project.config)
    assert refused.status == 2
    assert all(word in refused.stderr for word in words), refused.stderr
    assert (len(re.findall("^Error: ", refused.stderr, re.MULTILINE)), refused.stdout) == (1, "")
    assert "Traceback" not in refused.stderr
    assert not project.store.exists()


def test_refused_days_and_bad_input_leave_the_store_untouched(project, cli):
    project.run(day(4))
    before = project.store.read_bytes()
    assert "--store" in cli("run", "--config", project.config, "--as-of", day(3)).stderr
    assert "future" in cli("backfill", "--config", project.config, "--as-of", "2999-01-01").stderr
    project.database.unlink()
    assert cli("run", "--config", project.config).status == 2
    assert project.store.read_bytes() == before


def test_one_failing_monitor_does_not_stop_the_others(project, cli):
    project.config.write_text('[monitors.broken]\ndatabase = "gone.duckdb"\n' + project.config.read_text())
    outcome = cli("run", "--config", project.config, "--as-of", day(4), "--json")
    assert outcome.status == 1
    assert [(run["monitor"], run["status"]) for run in outcome.json["monitors"]] == [
        ("broken", "failed"),
        ("model", "ok"),
    ]
    assert project.query("SELECT DISTINCT monitor FROM metrics").item() == "model"


def test_a_dashboard_that_attaches_the_store_again_sees_the_new_one(project):
    project.run(day(2))
    with duckdb.connect(project.store, read_only=True), duckdb.connect() as dashboard:
        for as_of in (day(2), day(4)):
            project.run(as_of)
            dashboard.execute(
                f"DETACH DATABASE IF EXISTS monitoring; ATTACH '{project.store}' AS monitoring (READ_ONLY)"
            )
            assert dashboard.sql("SELECT max(day) FROM monitoring.metrics").fetchall() == [(as_of,)]


def test_a_program_that_may_write_to_the_store_is_named_and_its_log_is_never_replayed(project, cli):
    project.run(day(2))
    write = "import duckdb, sys; db = duckdb.connect(sys.argv[1]); db.sql(sys.argv[2]); print(flush=True); input()"
    command = [sys.executable, "-c", write, project.store, "DELETE FROM internal.metrics"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        for name in ("status", "backfill"):
            assert "open for writing" in cli(name, "--config", project.config).stderr
        other.kill()
    assert project.store.with_suffix(".duckdb.wal").exists()
    with read_store(project.store) as store:
        assert store.rows("SELECT max(day) FROM metrics") == [(day(2),)]
    project.run(day(4))
    assert not project.store.with_suffix(".duckdb.wal").exists()
    project.assert_equals_fresh_backfill(day(4))


def test_the_store_is_plain_duckdb_1_and_refuses_a_newer_format(project, cli):
    project.run(day(4))
    with duckdb.connect(project.store) as store:
        assert set(METRICS) < set(store.table("metrics").columns)
        assert store.sql("SELECT tags['storage_version'] FROM duckdb_databases() LIMIT 1").fetchall() == [("v1.0.0+",)]
        store.execute("INSERT INTO internal.migrations VALUES (999, now())")
    for command in ("run", "status"):
        refused = cli(command, "--config", project.config)
        assert (refused.status, "Upgrade recallwatch" in refused.stderr) == (2, True)


def test_another_database_is_never_taken_for_a_store(project, cli):
    other = Project(project.folder / "other", predictions=PREDICTIONS).database
    before = other.read_bytes()
    assert "not a recallwatch store" in cli("run", "--config", project.config, "--store", other).stderr
    assert "never written" in cli("run", "--config", project.config, "--store", project.database).stderr
    assert other.read_bytes() == before


def test_flow_runs_give_the_same_tables_with_tasks_logs_and_a_summary(project, with_prefect):
    from prefect import get_client
    from prefect.client.schemas.filters import ArtifactFilter, ArtifactFilterKey

    from recallwatch import flows

    flows.backfill(project.config, as_of=day(2))
    result = flows.daily(project.config, as_of=str(day(4)))
    project.run(day(4), project.folder / "plain.duckdb")
    assert_same_history(project.history(), project.history(project.folder / "plain.duckdb"))
    with get_client(sync_client=True) as client:
        summaries = client.read_artifacts(
            artifact_filter=ArtifactFilter(key=ArtifactFilterKey(any_=["recallwatch-summary"]))
        )
    assert f"Run {result.run_id}" in [summary.description for summary in summaries]

    project.configure('predictions.table = "gone"')
    # In a process of its own, since Prefect logs to whichever stderr it was first imported under.
    command = [sys.executable, "-m", "recallwatch", "run", "--config", project.config, "--prefect"]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert (refused.returncode, "Traceback" in refused.stderr) == (2, False), refused.stderr


def test_a_store_full_of_replaced_rows_is_compacted(project, monkeypatch):
    project.run(day(4))
    before = project.history()
    monkeypatch.setattr("recallwatch.store.connection._SMALL_STORE_BYTES", 0)
    project.backfill(day(4))
    allocated = project.query("SELECT estimated_size FROM duckdb_tables() WHERE table_name = 'ranks'").item()
    assert allocated == len(project.query("FROM internal.ranks"))
    assert_same_history(project.history(), before)


def test_only_the_store_names_its_internal_tables():
    root = Path(__file__).parents[2]
    files = [file for folder in ("src", "flows", "tasks") for file in (root / folder).rglob("*.py")]
    assert {file.parent.name for file in files if "internal." in file.read_text()} == {"store"}
