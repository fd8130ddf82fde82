import csv
import shutil
import socket
import subprocess

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from recallwatch.config import load_config
from recallwatch.errors import InputError, RecallwatchError
from recallwatch.report.files import refuse_inputs, replacing
from recallwatch.report.frames import write_frame
from recallwatch.store.files import write_store
from tests.report.pages import sections
from tests.support import day


def test_report_works_during_a_run_and_takes_its_options(fleet, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with write_store(fleet.store) as writer, writer.scratch():
        outcome = cli("report", "--config", fleet.config, "--monitor", "ranked", "--days", 7, "--to", day(9), "--json")
    assert outcome.json == {"path": str(tmp_path / "report.html"), "bytes": (tmp_path / "report.html").stat().st_size}
    [section] = sections(tmp_path / "report.html").values()
    assert (section["name"], section["first"], section["last"]) == ("ranked", str(day(3)), str(day(9)))
    assert max(period["last"] for period in section["periods"]) == str(day(9))


def test_a_run_refreshes_the_page_and_only_a_failed_delivery_is_called_one(fraud, cli, tmp_path):
    monitor = fraud.config.read_text().replace("warehouse.duckdb", str(fraud.database))
    shutil.copy(fraud.store, tmp_path)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        channel = f'[channels.hook]\ntype = "webhook"\nretries = 0\nurl = "http://127.0.0.1:{unheard.getsockname()[1]}/s3cret"'
        (tmp_path / "with.toml").write_text(f'report = "site/page.html"\n{monitor}\n{channel}')
        assert cli("run", "--config", tmp_path / "with.toml", "--as-of", day(79)).status == 1
    page = tmp_path / "site" / "page.html"
    assert "open incident" in page.read_text() and "Notifications that failed" not in page.read_text()
    cli("report", "--config", tmp_path / "with.toml", "--out", page)
    assert "Notifications that failed" in page.read_text() and "s3cret" not in page.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("report --out monitoring.duckdb", "not written over"),
        ("report --out warehouse.duckdb", "not written over"),
        ("report --out recallwatch.toml", "not written over"),
        ("report --out .", "is a folder"),
        ("report --out recallwatch.toml/page.html", "Cannot write"),
        ("report --store absent.duckdb", "There is no store"),
        ("report --slice region=wets", "Did you mean 'region=west'?"),
        ("export metric", "Did you mean 'metrics'?"),
        ("export --out metrics.csv", "Pass a folder"),
        ("export --out warehouse.duckdb", "is a file"),
        ("export --from 2025-02-02 --to 2025-02-01", "Swap them"),
        ("export metrics --format prometheus", "current state"),
        ("export --format prometheus --out monitoring.duckdb", "not written over"),
    ],
)
def test_bad_requests_are_refused_and_change_nothing(fraud, cli, monkeypatch, arguments, message):
    monkeypatch.chdir(fraud.folder)
    before = {file: file.stat().st_mtime_ns for file in fraud.folder.iterdir()}
    outcome = cli(*arguments.split())
    assert outcome.status == 2 and message in outcome.stderr
    assert {file: file.stat().st_mtime_ns for file in fraud.folder.iterdir()} == before


def test_every_monitors_inputs_are_spared_in_any_folder_and_at_any_depth(tmp_path):
    folder = tmp_path / "models [old]"
    folder.mkdir()
    (folder / "recallwatch.toml").write_text("""
        monitors.chosen = { predictions.file = "logs/**/*.csv", labels.file = "labels-*.csv" }
        monitors.other = { task = "detection", box_format = "xyxy", database = "w.duckdb", images.file = "seen.csv" }
    """)
    config = load_config(folder / "recallwatch.toml", monitors=["chosen"])
    named = ["recallwatch.toml", "monitoring.duckdb", "w.duckdb", "seen.csv"]
    for name in [*named, "labels-1.csv", "logs/a.csv", "logs/2026/01/a.csv"]:
        with pytest.raises(InputError, match="not written over"):
            refuse_inputs(folder / name, config)
    for name in ("report.html", "logs/a.parquet", "old/labels-1.csv"):
        refuse_inputs(folder / name, config)


def test_a_failed_write_leaves_the_old_file_and_a_good_one_keeps_its_mode(tmp_path):
    page = tmp_path / "page.html"
    page.write_text("old")
    page.chmod(0o640)
    with pytest.raises(RecallwatchError, match="No space"), replacing(page) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    with replacing(page) as draft:
        draft.write_text("new")
    assert (page.read_text(), page.stat().st_mode & 0o777) == ("new", 0o640)


def test_parquet_has_every_public_table_exactly(topics, cli, tmp_path):
    written = cli("export", "--config", topics.config, "--out", tmp_path, "--json").json
    assert {file["table"] for file in written} >= {"metrics", "confusion_counts", "alerts", "deliveries", "runs"}
    for file in written:
        stored = topics.query(f"FROM {file['table']}")
        assert file["rows"] == len(stored)
        assert_frame_equal(pl.read_parquet(file["path"]), stored, check_row_order=False)


def test_csv_keeps_numbers_whole_and_defuses_names(topics, cli, tmp_path):
    options = ["--config", topics.config, "--out", tmp_path, "--from", day(3), "--to", day(4)]
    assert cli("export", "--format", "csv", *options).status == 0
    stored = topics.query(f"FROM metrics WHERE day BETWEEN '{day(3)}' AND '{day(4)}'")
    found = pl.read_csv(tmp_path / "metrics.csv", schema=stored.schema)
    assert found["day"].is_sorted()
    expected = stored.with_columns(pl.col("class").replace("=1+1", "'=1+1"))
    assert_frame_equal(found, expected, check_row_order=False, check_exact=True)
    assert (tmp_path / "deliveries.csv").read_text(encoding="utf-8-sig").startswith("monitor,")


def test_export_keeps_to_the_named_monitors_and_tables(fleet, cli, tmp_path):
    cli("export", "data_quality", "--config", fleet.config, "--out", tmp_path, "--monitor", "clicks")
    [file] = tmp_path.iterdir()
    assert set(pl.read_parquet(file)["monitor"]) == {"clicks"}


def test_no_cell_of_a_csv_starts_a_formula_whatever_the_separator(tmp_path):
    harmful = ["=A1", "+A1", "-A1", "@A1", " =A1", "\t=A1", "\r=A1", "a;=A1", "a\n=A1", 'a;"=A1"', "-1+A1", "\uff1dA1"]
    harmless = ["-1", "+0.5", "a-b", "a=b", "e@mail", "Zürich, CH"]
    write_frame(pl.DataFrame({"=A1": harmful + harmless}), tmp_path / "cells.csv")
    for separator in ",;\t":
        with (tmp_path / "cells.csv").open(encoding="utf-8-sig", newline="") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        assert cells[-len(harmless) :] == harmless
        assert not [cell for cell in cells[: -len(harmless)] if cell.lstrip().startswith(tuple("=+-@\uff1d"))]


def test_prometheus_text_has_the_state_and_the_last_final_window(fraud, cli, tmp_path):
    store = shutil.copy(fraud.store, tmp_path)
    config = fraud.config.read_text().replace("warehouse.duckdb", str(fraud.database))
    (tmp_path / "with.toml").write_text(f'{config}\n[channels.hook]\ntype = "webhook"\nurl = "http://127.0.0.1:9/"')

    def samples():
        text = cli("export", "--format", "prometheus", "--config", tmp_path / "with.toml", "--store", store).stdout
        pairs = (line.removeprefix("recallwatch_").rsplit(" ", 1) for line in text.splitlines() if line[0] != "#")
        return {name: float(value) for name, value in pairs}

    found = samples()
    [(recall,)] = fraud.query(
        f"SELECT recall FROM metrics WHERE day = '{day(76)}' AND window_days = 7 AND segment IS NULL"
    ).rows()
    pages = len(fraud.query("FROM alerts WHERE severity = 'page' AND resolved_on IS NULL"))
    assert found['recall{monitor="model",window_days="7"}'] == pytest.approx(recall, abs=1e-12)
    assert found['open_alerts{monitor="model",severity="page"}'] == pages > 0
    assert (
        found['undelivered_notifications{monitor="model",channel="hook"}']
        == found['last_run_failed{monitor="model"}']
        == 0
    )
    assert found['last_success_timestamp_seconds{monitor="model"}'] == 0, "a backfill is no run"
    finished = fraud.run(day(79), store).finished_at.timestamp()
    assert samples()['last_success_timestamp_seconds{monitor="model"}'] == pytest.approx(finished, abs=1e-3)


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not on PATH")
def test_promtool_accepts_the_text_with_awkward_names(topics, fleet, cli, tmp_path):
    for project in (fleet, topics):
        cli("export", "--format", "prometheus", "--config", project.config, "--out", tmp_path / "state.prom")
        text = (tmp_path / "state.prom").read_text(encoding="utf-8")
        checked = subprocess.run(["promtool", "check", "metrics"], input=text.encode(), capture_output=True)
        assert (checked.returncode, checked.stdout + checked.stderr) == (0, b"")
    assert r'class="say \"ü\"\\"' in text
