"""Backfills and runs on a real Dask scheduler with two worker processes."""

import os
import signal

import polars as pl
import pytest

from benchmarks import fault_trial
from benchmarks.receivers import Receiver
from recallwatch.flows import monitoring, reading
from recallwatch.sources import pull
from tests.support import Project, day, scored_rows


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as started:
        yield started


@pytest.mark.parametrize(("id_type", "kill"), [(pl.String, False), (pl.Int64, True)])
def test_the_tables_are_those_of_a_local_run(tmp_path, monkeypatch, with_prefect, cluster, cli, id_type, kill):
    predictions, labels = (rows.cast({"prediction_id": id_type}) for rows in scored_rows(days=16, per_day=100))
    project = Project(tmp_path, 'segments = ["region"]', predictions=predictions, labels=labels)
    monkeypatch.setattr(pull, "rows_per_batch", lambda *_: 100)
    victim = cluster.workers[0].pid

    def kill_a_worker_midway(parts, _memory):
        if kill and len(parts) == 5:
            os.kill(victim, signal.SIGKILL)

    monkeypatch.setattr(reading, "worth_saving", kill_a_worker_midway)
    outcome = cli("backfill", "--config", project.config, "--as-of", day(18), "--dask", cluster.scheduler_address)
    assert outcome.status == 0, outcome.stderr
    assert (cluster.workers[0].pid != victim) == kill
    monkeypatch.undo()
    project.assert_equals_fresh_backfill(day(18))


def test_a_fleet_is_updated_by_the_workers_and_pages_as_it_does_locally(
    tmp_path, monkeypatch, with_prefect, cluster, cli
):
    outcomes, pages, tables = [], [], []
    for place, options in (("local", ()), ("workers", ("--dask", cluster.scheduler_address))):
        if options:
            monkeypatch.setattr(monitoring, "survey", None)  # so that the caller can read no source
        with Receiver() as hook:
            config = fault_trial.write_project(tmp_path / place, {"hook": hook}, days=35)
            assert cli("backfill", "--config", config, "--as-of", fault_trial.day(30), *options).status == 0
            config.write_text(config.read_text() + '[monitors.broken]\ndatabase = "missing.duckdb"\n')
            ran = cli("run", "--config", config, "--as-of", fault_trial.day(33), "--json", *options)
        assert ran.status == 1 and "There is no database" in ran.stderr
        outcomes.append([(run["monitor"], run["status"], run["rows_read"]) for run in ran.json["monitors"]])
        pages.append([message for message in hook.messages if message["monitor"] != "broken"])
        tables.append(fault_trial.tables(tmp_path / place / "monitoring.duckdb"))
    assert outcomes[0] == outcomes[1] and pages[0] == pages[1] and len(pages[0]) == 1
    assert fault_trial.differences(*tables) == ["events"]  # a failure's id holds its time


def test_a_run_whose_scheduler_is_gone_pages(tmp_path, with_prefect, cli):
    pytest.importorskip("prefect_dask")
    with Receiver() as hook:
        config = fault_trial.write_project(tmp_path, {"hook": hook}, ["fraud"], days=1)
        assert cli("run", "--config", config, "--dask", "nonsense://").status == 1
    [page] = hook.messages
    assert "No Dask scheduler" in page["summary"]
