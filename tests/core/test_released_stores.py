"""A store written by a released main opens whole in this one. Each archive holds one, with its sources and views."""

import tarfile

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.receivers import Receiver

RELEASES = {"03365fa": "2026-04-10"}  # the day that each store had reached
CHANGED_BY_A_RUN = {"deliveries", "runs"}


@pytest.fixture(params=RELEASES)
def released(request, shared_data, tmp_path):
    with tarfile.open(shared_data.parent / "released" / f"{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / request.param


@pytest.fixture
def hook(monkeypatch):
    with Receiver() as receiver:
        monkeypatch.setenv("HOOK_URL", receiver.url)
        yield receiver


def view(folder, name):
    with duckdb.connect(folder / "monitoring.duckdb", read_only=True) as store:
        return store.sql(f"FROM {name}").pl()


def assert_views_keep_every_figure(folder):
    for saved in (folder / "views").glob("*.parquet"):
        if saved.stem not in CHANGED_BY_A_RUN:
            expected = pl.read_parquet(saved)
            found = view(folder, saved.stem).select(expected.columns).cast(dict(expected.schema))
            keys = [name for name, kind in expected.schema.items() if not kind.is_float()]
            assert_frame_equal(found.sort(keys), expected.sort(keys), rel_tol=1e-9, abs_tol=1e-9)


def test_a_run_keeps_every_figure_and_sends_the_waiting_page_once(released, hook, cli):
    [waiting] = pl.read_parquet(released / "views" / "deliveries.parquet").filter(status="pending")["event_id"]
    for _ in range(2):
        outcome = cli("run", "--config", released / "recallwatch.toml", "--as-of", RELEASES[released.name])
        assert outcome.status == 0, outcome.stderr
        assert_views_keep_every_figure(released)
        assert [message["event_id"] for message in hook.messages] == [waiting]
    assert view(released, "deliveries")["status"].to_list() == ["delivered"]


def test_a_backfill_keeps_the_days_that_are_gone_from_the_sources(released, hook, cli):
    outcome = cli("backfill", "--config", released / "recallwatch.toml", "--as-of", RELEASES[released.name])
    assert outcome.status == 0, outcome.stderr
    expected = pl.read_parquet(released / "views" / "confusion_counts.parquet")
    found = view(released, "confusion_counts").select(expected.columns)
    assert_frame_equal(found, expected, check_row_order=False)
    assert (
        view(released, "data_quality").filter(kept="retention").group_by("monitor").len()["len"].to_list() == [30] * 3
    )
    assert len(view(released, "restatements")) == len(pl.read_parquet(released / "views" / "restatements.parquet"))
    assert not hook.messages


def test_reading_commands_work_before_any_run_has_upgraded_the_store(released, hook, cli, monkeypatch):
    monkeypatch.chdir(released)
    before = (released / "monitoring.duckdb").read_bytes()
    alert = (
        pl.read_parquet(released / "views" / "alerts.parquet")
        .filter(monitor="fraud", severity="page")
        .row(0, named=True)
    )
    commands = [
        ["status"],
        ["alerts", "--all"],
        ["deliveries"],
        ["check", "--monitor", "fraud"],
        ["explain", alert["incident_id"]],
        ["evaluate", "--monitor", "tickets"],
        ["threshold", "--monitor", "fraud"],
        ["report", "--out", "report.html"],
        ["export", "--out", "exported"],
    ]
    for command in commands:
        outcome = cli(*command)
        assert outcome.status == 0, (command, outcome.stderr)
    expected = pl.read_parquet(released / "views" / "metrics.parquet")
    exported = pl.read_parquet(released / "exported" / "metrics.parquet").select(expected.columns)
    assert_frame_equal(exported, expected, check_row_order=False)
    assert (released / "monitoring.duckdb").read_bytes() == before
    assert not hook.messages
