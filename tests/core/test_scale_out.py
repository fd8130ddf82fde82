"""A backfill on a real Dask scheduler with two worker processes."""

import os
import signal

import polars as pl
import pytest

from recallwatch.flows import reading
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
