"""A fleet's backfill in several processes gives the tables of one, and leaves no process behind."""

import multiprocessing
import os

import pytest

from benchmarks.fault_trial import day, differences, tables, write_project
from recallwatch.config import load_config
from recallwatch.flows import side_processes
from recallwatch.flows.monitoring import update
from recallwatch.tasks.request import Request

AS_OF = day(34)


@pytest.fixture(scope="module")
def in_one_process(tmp_path_factory):
    config = write_project(tmp_path_factory.mktemp("in_one_process"), {}, days=35)
    assert not update(load_config(config), Request(command="backfill", as_of=AS_OF)).failures
    return tables(config.with_name("monitoring.duckdb"))


@pytest.fixture
def sent_away(monkeypatch):
    """The monitors that a side process was given."""
    names, update_elsewhere = [], side_processes.update_elsewhere

    def noting(store, assignment, carry_out):
        names.append(assignment.run.monitor)
        update_elsewhere(store, assignment, carry_out)

    monkeypatch.setattr(side_processes, "update_elsewhere", noting)
    monkeypatch.setattr(side_processes, "MONITORS_A_PROCESS", 2)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    return names


def test_the_tables_are_those_of_one_process(tmp_path, cli, sent_away, in_one_process):
    config = write_project(tmp_path, {}, days=35)
    assert cli("backfill", "--config", config, "--as-of", AS_OF).status == 0
    assert sent_away
    assert differences(tables(tmp_path / "monitoring.duckdb"), in_one_process) == []
    assert not multiprocessing.active_children()


def test_the_monitor_of_a_process_that_dies_is_done_all_the_same(tmp_path, cli, sent_away, in_one_process, monkeypatch):
    def killed_first(process, work):
        process._process.kill()
        return carry_out(process, work)

    carry_out = side_processes._SideProcess.carry_out
    monkeypatch.setattr(side_processes._SideProcess, "carry_out", killed_first)
    assert cli("backfill", "--config", write_project(tmp_path, {}, days=35), "--as-of", AS_OF).status == 0
    assert len(sent_away) == 1
    assert differences(tables(tmp_path / "monitoring.duckdb"), in_one_process) == []


@pytest.mark.parametrize(("command", "memory"), [("run", "2GB"), ("backfill", "1GB")])
def test_a_run_or_a_small_memory_setting_gets_no_side_process(tmp_path, cli, sent_away, command, memory):
    config = write_project(tmp_path, {}, days=3)
    config.write_text(f'memory = "{memory}"\n{config.read_text()}')
    assert cli(command, "--config", config, "--as-of", day(2)).status == 0
    assert not sent_away
