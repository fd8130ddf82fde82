"""What a run stores is of the rows that it fingerprinted, whatever a loader does meanwhile."""

import os
import subprocess
import sys
from functools import partial

import polars as pl
import pytest

from recallwatch.config import load_config
from recallwatch.config.files import FileFormat
from recallwatch.files import stamps
from recallwatch.flows import monitoring
from recallwatch.flows.monitoring import update, update_monitor
from recallwatch.sources import watch
from recallwatch.sources.clock import Horizon
from recallwatch.sources.local import QueryTable
from recallwatch.sources.tables import Wanted
from recallwatch.sources.workspace import open_workspace, workspace_of
from recallwatch.tasks.fold import fold_here
from recallwatch.tasks.request import Request
from recallwatch.tasks.survey import survey
from tests.support import Project, day, scored_rows

PREDICTIONS, LABELS = scored_rows(days=4, per_day=30, longest_delay=0)
SOME_LABELS = LABELS.filter(pl.col("prediction_id") % 3 > 0)
AS_OF = day(3)
SOURCES = {
    "file": 'labels.file = "labels/a.parquet"',
    "pattern": 'labels.file = "labels/*.parquet"',
    "view": 'labels.table = "of_files"',
    "macro": 'labels.query = "FROM hidden()"',
}


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(watch, "PAUSES_SECONDS", (0, 0))


def project_over_files(folder, source):
    (folder / "labels").mkdir()
    LABELS.write_parquet(folder / "labels/a.parquet")
    project = Project(folder, SOURCES[source], predictions=PREDICTIONS)
    files = f"FROM '{folder}/labels/*.parquet'"
    project.change(f"CREATE VIEW of_files AS {files}; CREATE MACRO hidden() AS TABLE {files}")
    return project


def run_disturbed(project, before_folding, after_folding=lambda: None, times=1):
    """Returns how many tries the run took."""
    tries = []

    def fold(feed, jobs):
        tries.append(feed)
        if is_disturbed := len(tries) <= times:
            before_folding()
        folded = list(fold_here(feed, jobs))
        if is_disturbed:
            after_folding()
        return iter(folded)

    result = update(load_config(project.config), Request(as_of=AS_OF), partial(update_monitor, fold_jobs=fold))
    assert not result.failures
    return len(tries)


def labels_stored(project):
    return project.query("SELECT sum(n_labeled)::INT, sum(n_duplicates)::INT FROM data_quality").row(0)


@pytest.mark.parametrize("source", SOURCES)
def test_a_file_that_is_swapped_for_the_fold_and_put_back_leaves_no_trace(tmp_path, source):
    project, file = project_over_files(tmp_path, source), tmp_path / "labels/a.parquet"

    def swap():
        file.rename(tmp_path / "aside")
        SOME_LABELS.write_parquet(file)

    run_disturbed(project, swap, lambda: (tmp_path / "aside").replace(file), times=99)
    assert labels_stored(project) == (len(LABELS), 0)


@pytest.mark.parametrize(("source", "n_tries"), [("pattern", 1), ("view", 2)])
def test_a_file_that_comes_and_goes_counts_for_nothing(tmp_path, source, n_tries):
    project, stray = project_over_files(tmp_path, source), tmp_path / "labels/b.parquet"
    SOME_LABELS.write_parquet(tmp_path / "labels/a.parquet")
    assert run_disturbed(project, lambda: LABELS.write_parquet(stray)) == n_tries
    assert labels_stored(project) == (len(LABELS if n_tries > 1 else SOME_LABELS), 0)
    stray.unlink()
    project.run(AS_OF)
    assert labels_stored(project) == (len(SOME_LABELS), 0)


def test_a_file_that_is_half_written_when_it_is_folded_is_read_again(tmp_path, monkeypatch):
    project, file = project_over_files(tmp_path, "file"), tmp_path / "labels/a.parquet"
    monkeypatch.setattr(watch.time, "sleep", lambda _: SOME_LABELS.write_parquet(file))
    assert run_disturbed(project, lambda: os.truncate(file, 100)) == 2
    assert labels_stored(project) == (len(SOME_LABELS), 0)


def test_a_log_that_grows_all_the_time_is_read_once(tmp_path):
    SOME_LABELS.write_csv(log := tmp_path / "labels.csv")
    project = Project(tmp_path, 'labels.file = "labels.csv"', predictions=PREDICTIONS)
    assert run_disturbed(project, lambda: LABELS.write_csv(log), times=99) == 1
    assert labels_stored(project) == (len(SOME_LABELS), 0)


def test_workers_never_count_another_database_than_was_surveyed(tmp_path):
    from recallwatch.flows.scale_out import _open_and_fold

    project = Project(tmp_path, predictions=PREDICTIONS, labels=LABELS)
    other = Project(tmp_path / "other", predictions=PREDICTIONS, labels=SOME_LABELS)

    def fold_as_workers_do(feed, jobs):
        project.database.rename(tmp_path / "aside")
        other.database.rename(project.database)
        folded = [_open_and_fold(job, feed.monitor, 10**9) for job in jobs]
        project.database.rename(other.database)
        (tmp_path / "aside").rename(project.database)
        return iter(folded)

    assert not update(
        load_config(project.config), Request(as_of=AS_OF), partial(update_monitor, fold_jobs=fold_as_workers_do)
    ).failures
    assert labels_stored(project) == (len(LABELS), 0)


@pytest.mark.parametrize("source", ["", SOURCES["file"]])
def test_a_second_look_surveys_again_only_what_may_have_changed(tmp_path, monkeypatch, source):
    monkeypatch.setattr(stamps, "_COARSEST_CLOCK_NS", 0)
    project = Project(tmp_path, source, predictions=PREDICTIONS, labels=LABELS)
    (tmp_path / "labels").mkdir()
    LABELS.write_parquet(file := tmp_path / "labels/a.parquet")
    config, known = load_config(project.config), {}

    def look():
        with workspace_of(config, config.monitors["model"], 10**9) as workspace:
            workspace.surveys = known
            return survey(workspace, config.monitors["model"], Horizon.at("UTC", 1, AS_OF), {}).survey

    assert look() is look()
    SOME_LABELS.write_parquet(file) if source else project.load(labels=SOME_LABELS)
    assert look().labels.days["n"].sum() == len(SOME_LABELS)


def test_a_loader_can_write_while_the_days_are_validated(tmp_path, monkeypatch):
    project, validate = Project(tmp_path, predictions=PREDICTIONS, labels=LABELS), monitoring.validate

    def load_and_validate(*arguments):
        subprocess.run(
            [sys.executable, "-c", "import duckdb, sys; duckdb.connect(sys.argv[1])", project.database], check=True
        )
        return validate(*arguments)

    monkeypatch.setattr(monitoring, "validate", load_and_validate)
    project.run(AS_OF)
    assert labels_stored(project) == (len(LABELS), 0)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT epoch_us(now()) AS value",
        "SELECT epoch_us(current_timestamp - INTERVAL 90 DAY) AS value",
        "FROM timed",
        "SELECT main.timed.value FROM main.timed",
        "SELECT random() AS value",
        "SELECT score AS value FROM predictions USING SAMPLE 5",
        "SELECT score AS value FROM predictions TABLESAMPLE 5 ROWS",
    ],
)
def test_a_query_that_turns_on_the_time_or_on_chance_gives_the_same_rows_twice(tmp_path, query):
    project = Project(tmp_path, predictions=PREDICTIONS)
    project.change("CREATE VIEW timed AS SELECT epoch_us(current_timestamp) AS value")
    with open_workspace(project.database, 10**9) as workspace:
        table = QueryTable(workspace, FileFormat(), query, "predictions")
        first = table.read({"value": Wanted("value")})
        assert workspace.frame(f"SELECT value FROM {table.relation}").equals(first)
