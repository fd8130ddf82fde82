"""Monitors side by side: the figures are those of one at a time, and none keeps another's page waiting."""

import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import numpy as np
import polars as pl
import pytest

from benchmarks.fault_trial import day, differences, tables, write_project
from benchmarks.receivers import Receiver, Reply
from recallwatch.config import load_config
from recallwatch.flows import lanes, monitoring, news
from recallwatch.flows.monitoring import update
from recallwatch.sources import pull
from recallwatch.store.connection import Store
from recallwatch.store.files import read_store
from recallwatch.tasks.request import Request
from tests.support import Project, scored_rows

HEALTHY, IN_OUTAGE = day(30), day(33)  # fraud's outage. That of churn is yet to come
HOLD = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(news, "PAGE_WAIT_SECONDS", 0)
    monkeypatch.setattr(lanes, "LOOK_SECONDS", 0.1)


@pytest.fixture(scope="module")
def one_by_one(tmp_path_factory):
    """A store on the healthy day, and the tables after a run in the outage."""
    folder = tmp_path_factory.mktemp("one_by_one")
    with Receiver() as hook:
        config, store = write_project(folder, {"hook": hook}, days=35), folder / "monitoring.duckdb"

        def update_each(request):
            for name in ("fraud", "churn"):
                assert not update(load_config(config, monitors=[name]), request).failures

        update_each(Request(command="backfill", as_of=HEALTHY))
        healthy = shutil.copy(store, folder / "healthy.duckdb")
        update_each(Request(as_of=IN_OUTAGE))
    return healthy, tables(store)


@pytest.fixture
def config(tmp_path, hook, one_by_one):
    shutil.copy(one_by_one[0], tmp_path / "monitoring.duckdb")
    return write_project(tmp_path, {"hook": hook}, days=35)


def add_monitors(config, database, *names):
    """Ahead of the others, so that they get the lanes first."""
    source = 'predictions.table = "absent"'
    config.write_text(
        "".join(f'[monitors.{name}]\ndatabase = "{database}"\n{source}\n' for name in names) + config.read_text()
    )


@contextmanager
def held_by_a_loader(database):
    with subprocess.Popen(
        [sys.executable, "-c", HOLD, database], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as loader:
        loader.stdout.readline()
        yield


def page_of(hook, monitor):
    arrived = threading.Event()

    def judge(request):
        if request.json["monitor"] == monitor:
            arrived.set()
        return Reply()

    hook.judge = judge
    return arrived


def last_days(store):
    with read_store(store) as opened:
        days = "SELECT monitor, max(day) FROM confusion_counts GROUP BY 1"
        return dict(opened.rows(days))


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_page_does_not_wait_for_a_monitor_that_is_half_done(
    config, hook, one_by_one, monkeypatch, cli, is_interrupted
):
    store, paged, saved, seen = config.with_name("monitoring.duckdb"), page_of(hook, "fraud"), threading.Event(), []
    measure = monitoring.measure

    def slow_for_churn(draft, settings, monitor, history):
        if monitor.name == "churn":
            saved.set()
            assert paged.wait(60)
            seen.append(last_days(store))
            if is_interrupted and len(seen) == 1:
                raise KeyboardInterrupt
        assert saved.wait(60)
        return measure(draft, settings, monitor, history)

    monkeypatch.setattr(monitoring, "measure", slow_for_churn)
    if is_interrupted:
        with pytest.raises(KeyboardInterrupt):
            update(load_config(config), Request(as_of=IN_OUTAGE))
        assert cli("unsilence", "--config", config, "--monitor", "fraud").status == 0  # which publishes too
    result = update(load_config(config), Request(as_of=IN_OUTAGE))
    assert result.exit_status == 0 and (result.monitors[1].rows_read == 0) == is_interrupted
    assert seen and all(days == {"fraud": IN_OUTAGE, "churn": HEALTHY} for days in seen)
    assert differences(tables(store), one_by_one[1]) == ["requests"] * is_interrupted
    assert [message["monitor"] for message in hook.messages] == ["fraud"]
    with read_store(store) as opened:
        assert opened.rows("SELECT status, attempts FROM deliveries") == [("delivered", 1)]


def test_a_page_waits_neither_for_hanging_sources_nor_for_failures(config, hook, tmp_path):
    hanging = [f"hanging_{number}" for number in range(4)]  # more than there are lanes
    add_monitors(config, "missing.duckdb", "broken")
    add_monitors(config, "busy.duckdb", *hanging)
    paged = page_of(hook, "fraud")
    with ThreadPoolExecutor() as background, held_by_a_loader(tmp_path / "busy.duckdb"):
        running = background.submit(update, load_config(config), Request(as_of=IN_OUTAGE))
        assert paged.wait(60) and not running.done()
    assert set(running.result().failures) == {"broken", *hanging}
    assert sorted(message["monitor"] for message in hook.messages) == ["broken", "fraud", *hanging]


def test_a_source_that_never_answers_fails_its_monitor_alone(config, tmp_path, monkeypatch):
    monkeypatch.setattr(lanes, "GIVE_UP_HOURS", 2 / 3600)
    add_monitors(config, "busy.duckdb", "hanging")
    with held_by_a_loader(tmp_path / "busy.duckdb"):
        result = update(load_config(config, monitors=["hanging", "churn"]), Request(as_of=HEALTHY))
    assert list(result.failures) == ["hanging"] and "have not answered" in result.failures["hanging"]


def test_monitors_share_the_memory_and_one_with_large_days_has_it_alone(tmp_path, monkeypatch):
    predictions, labels = scored_rows(days=2, per_day=100)
    project = Project(tmp_path, predictions=predictions, labels=labels, few=predictions.gather_every(10))
    small = 'database = "warehouse.duckdb"\npredictions.table = "few"'
    project.configure("".join(f"[monitors.small_{number}]\n{small}\n" for number in range(3)))
    config, at_work, together = load_config(project.config), {}, []
    monkeypatch.setattr(pull, "rows_per_batch", lambda memory, _: 100 * memory // config.work_memory)
    measure = monitoring.measure

    def noting_memory(store, settings, monitor, history):
        at_work[monitor.name] = settings.work_memory
        together.append(dict(at_work))
        try:
            return measure(store, settings, monitor, history)
        finally:
            del at_work[monitor.name]

    monkeypatch.setattr(monitoring, "measure", noting_memory)
    project.backfill(day(5))
    assert together[-1] == {"model": config.work_memory}
    assert all(sum(shares.values()) <= config.work_memory for shares in together)
    assert project.query("SELECT rows_read FROM runs ORDER BY monitor")["rows_read"].to_list() == [200, 20, 20, 20]


def test_writers_whose_transactions_always_overlap_still_get_checkpoints(tmp_path):
    rows, logged = pl.DataFrame({"value": np.random.default_rng(0).random(8000)}), []

    def write(monitor):
        with store.for_another_thread() as own:
            for _ in range(80):
                with own.transaction():
                    own.insert("numbers", rows, monitor=monitor)
                    time.sleep(0.01)
                    logged.append(sum(log.stat().st_size for log in tmp_path.glob("*.wal")))

    with closing(Store(tmp_path / "store.duckdb", read_only=False)) as store, ThreadPoolExecutor() as threads:
        store.execute("CREATE SCHEMA internal; CREATE TABLE internal.numbers (monitor VARCHAR, value DOUBLE)")
        store.limit_memory(40 * 10**6)  # with half of this, the fixed needs of three writers come near the limit
        list(threads.map(write, "abc"))
        assert store.rows("SELECT count(*) FROM internal.numbers") == [(3 * 80 * len(rows),)]
    assert max(logged) < 13 * 10**6
