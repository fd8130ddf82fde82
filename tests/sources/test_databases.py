"""PostgreSQL and SQLite through ADBC: as sources, and as the place that views are published to."""

import shutil
import sqlite3
from contextlib import closing
from uuid import uuid4

import polars as pl
import pytest
from adbc_driver_sqlite import dbapi as sqlite
from polars.testing import assert_frame_equal

import recallwatch
from benchmarks.receivers import Receiver
from benchmarks.servers import free_ports
from recallwatch.config import load_config
from recallwatch.config.sources import Source
from recallwatch.connectors.addresses import Address
from recallwatch.errors import InputError, RecallwatchError
from recallwatch.files.copies import drop_copies_of_others
from recallwatch.flows.monitoring import update
from recallwatch.sources import fetched
from recallwatch.sources.opening import open_source
from recallwatch.sources.tables import Wanted
from recallwatch.sources.workspace import open_workspace
from recallwatch.store import publishing
from recallwatch.store.files import read_store
from recallwatch.tasks.request import Request
from tests.sources.changes import MORNINGS, assert_daily_runs_equal_a_backfill, project_in, state_on
from tests.support import assert_same_history

REMOTE = 'connection_env = "WAREHOUSE_URL"'


class Warehouse:
    def __init__(self, server):
        self.server, self.name = server, f"w{uuid4().hex}"
        server.execute(f"CREATE DATABASE {self.name}")
        server.execute("CREATE SCHEMA ml", database=self.name)
        self.options = "?options=-csearch_path%3Dml,public"
        self.url = server.url(self.name) + self.options

    def execute(self, *statements):
        return self.server.execute("SET search_path = ml", *statements, database=self.name)

    def write(self, name, rows):
        with self.server.connect(self.name) as connection, connection.cursor() as cursor:
            cursor.adbc_ingest(name, rows.to_arrow(), mode="replace", db_schema_name="ml")


@pytest.fixture
def warehouse(postgres, monkeypatch):
    made = Warehouse(postgres)
    monkeypatch.setenv("WAREHOUSE_URL", made.url)
    return made


@pytest.fixture
def transferred(monkeypatch):
    """How many rows each fetch of a table brought."""
    counts, write = [], fetched._write_stream

    def counted(workspace, rows, *arguments, **options):
        table = rows.read_all()
        counts.append(len(table))
        write(workspace, table.to_reader(), *arguments, **options)

    monkeypatch.setattr(fetched, "_write_stream", counted)
    return counts


def read(folder, wanted, **place):
    """As a run does, which keeps its copy for the next."""
    with open_workspace(None, 10**9, connection_env="WAREHOUSE_URL", scratch_in=folder) as workspace:
        workspace.kept = folder / "kept"
        rows = open_source(workspace, Source(**place), "labels").read(
            {name: Wanted(name, role) for name, role in wanted.items()}
        )
        workspace.copies.keep()
    return rows.sort(rows.columns)


def test_daily_runs_from_postgres_equal_a_backfill_and_fetch_only_changed_days(tmp_path, warehouse, transferred):
    project = assert_daily_runs_equal_a_backfill(tmp_path, REMOTE, warehouse.write)
    assert transferred[0] == 9 * 60 and transferred[2] == 5 * 60 - 1  # three new days, one corrected, one less a row
    transferred.clear()
    assert recallwatch.threshold(recallwatch.window(project.config), min_recall=0.8).threshold
    assert not transferred
    drop_copies_of_others(project.store, ["another"])
    assert not list(project.folder.rglob("*.parquet"))


@pytest.mark.parametrize(("id", "is_view"), [("i", False), ("md5(i::text)", False), ("md5(i::text)", True)])
def test_labels_with_no_time_are_kept_in_step(tmp_path, warehouse, transferred, id, is_view):
    rows = f"SELECT {id} AS id, i % 2 AS label, 0::float8 AS weight FROM generate_series(1, 40000) i"
    base = "base" if is_view else "t"
    warehouse.execute(f"CREATE TABLE {base} AS {rows}")
    if is_view:
        warehouse.execute("CREATE VIEW t AS TABLE base")
    wanted = {"id": "id", "label": "label", "weight": "number"}
    read(tmp_path, wanted, table="t")
    first_two = f"id IN (SELECT {id} FROM generate_series(1, 2) i)"
    for change in (f"SET label = 1 - label WHERE {first_two}", f"SET weight = NULL WHERE {first_two}"):
        truth = pl.DataFrame(warehouse.execute(f"UPDATE {base} {change}", "SELECT * FROM t"))
        assert_frame_equal(read(tmp_path, wanted, table="t"), truth.sort(truth.columns))
    assert is_view or max(transferred[1:]) < 8000
    next((tmp_path / "kept").iterdir()).write_text("damaged")
    assert_frame_equal(read(tmp_path, wanted, table="t"), truth.sort(truth.columns))


def test_the_types_of_postgres(tmp_path, warehouse):
    warehouse.execute(
        "CREATE TYPE verdict AS ENUM ('ham', 'spam')",
        'CREATE TABLE "Odd ""t""" (id uuid, at timestamptz, "P" numeric(5, 4), v verdict, out jsonb, '
        "probs real[], tags text[], unused interval)",
        """INSERT INTO "Odd ""t\""" VALUES
           ('00000000-0000-0000-0000-000000000007', '2026-01-01 23:30Z', 0.125, 'spam',
            '{"a": [0.25]}', '{0.5,0.75}', '{x}'),
           (NULL, 'infinity', NULL, NULL, NULL, NULL, NULL)""",
    )
    wanted = {
        "id": "id",
        "at": "time",
        "p": "probability",
        "v": "label",
        "out.a": "number",
        "probs[1]": "number",
        "tags": "label",
    }
    empty, row = read(tmp_path, wanted, table='odd "t"').rows()
    assert set(empty) == {None}
    assert (row[0][-1], row[1].isoformat(), *row[2:]) == (
        "7",
        "2026-01-01T23:30:00+00:00",
        0.125,
        "spam",
        0.25,
        0.75,
        "x",
    )


def test_a_query_can_only_read(tmp_path, warehouse):
    warehouse.execute("CREATE TABLE t AS SELECT 1 AS a", "CREATE SEQUENCE s")
    assert read(tmp_path, {"b": "number"}, query="SELECT a + 1 AS b FROM t; ").item() == 2
    for query in (
        "DELETE FROM t RETURNING a",
        "SELECT nextval('s') AS a",
        "SELECT 1) x; COMMIT; DELETE FROM t; SELECT a FROM (TABLE t",
    ):
        with pytest.raises(InputError, match="The labels query cannot be read"):
            read(tmp_path, {"a": "number"}, query=query)
    assert warehouse.execute("SELECT a, is_called FROM t, s").to_pylist() == [{"a": 1, "is_called": False}]
    with pytest.raises(InputError, match=r"WAREHOUSE_URL has no table or view 'tt'\. Did you mean 't'"):
        read(tmp_path, {}, table="tt")


def test_a_failure_pages_names_no_password_and_changes_no_figure(tmp_path, warehouse, monkeypatch, caplog):
    server = warehouse.server
    for name, rows in state_on(MORNINGS[0]).items():
        warehouse.write(name, rows)
    with Receiver() as hook:
        project = project_in(tmp_path, REMOTE, f'[channels.oncall]\ntype = "webhook"\nurl = "{hook.url}"')
        project.run(MORNINGS[0])
        before = project.history()
        warehouse.execute(  # the server ends the connection while it sends rows
            "ALTER TABLE predictions RENAME TO sound",
            "CREATE VIEW predictions AS SELECT sound.* FROM sound, generate_series(1, 300) i "
            "WHERE CASE WHEN prediction_id + i < 800 THEN true ELSE pg_terminate_backend(pg_backend_pid()) END",
        )
        shutil.rmtree(tmp_path / "monitoring.duckdb.work/copies")
        failures = {
            server.url(warehouse.name): "Table 'predictions' cannot be read: .*connection",
            server.url(port=free_ports(1)[0]): "Cannot connect to the database in WAREHOUSE_URL: .*refused",
            server.url().replace("Pa55", "Pa56"): "password authentication failed",
        }
        for url, message in failures.items():
            monkeypatch.setenv("WAREHOUSE_URL", url + warehouse.options)
            result = update(load_config(project.config), Request(as_of=MORNINGS[1]))
            assert pl.Series([result.failures["model"]]).str.contains(message).item(), result.failures
            assert_same_history(project.history(), before)
        paged = "".join(str(request.json) for request in hook.requests)
    assert "cannot be read" in paged
    written = [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()]
    assert not any(b"s3cret" in content for content in [*written, (paged + caplog.text).encode()])


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("", "which is not set"),
        ("host=127.0.0.1 password=hunter2", "holds no address"),
        ("postgresql://me:p@hunter2@127.0.0.1/db", "Write them as %40"),
        ("postgresql://me:hunter2/x@127.0.0.1/db", "Write them as %40"),
        ("postgresql://me:hunter2%zz@127.0.0.1:1/db", "invalid percent-encoded token"),
        ("snowflake://me:hunter2@127.0.0.1/db", "pip install adbc-driver-snowflake"),
    ],
)
def test_a_bad_address_is_explained_and_not_shown(tmp_path, monkeypatch, url, message):
    monkeypatch.setenv("WAREHOUSE_URL", url)
    with pytest.raises(RecallwatchError, match=message) as refusal:
        read(tmp_path, {}, table="t")
    assert "hunter2" not in str(refusal.value)


def test_sqlalchemys_addresses_are_taken(monkeypatch):
    monkeypatch.setenv("URL", "postgresql+psycopg2://me:hunter2@127.0.0.1/db?application_name=a@b")
    address = Address.from_variable("URL", "connection_env")
    assert address.url.startswith("postgresql://me:") and "hunter2" not in repr(address)


def test_another_driver_as_source_and_for_dashboards(tmp_path, monkeypatch):
    def write(name, rows):
        with (
            sqlite.connect(str(tmp_path / "warehouse.db"), autocommit=True) as connection,
            connection.cursor() as cursor,
        ):
            cursor.adbc_ingest(name, rows.to_arrow(), mode="replace")

    monkeypatch.setenv("WAREHOUSE_URL", f"sqlite:///{tmp_path}/warehouse.db")
    monkeypatch.setenv("DASHBOARD_URL", f"sqlite:///{tmp_path}/dashboards.db")
    project = assert_daily_runs_equal_a_backfill(tmp_path, REMOTE, write)
    for _ in range(2):
        with read_store(project.store) as store:
            publishing.publish(store, "DASHBOARD_URL")
    with closing(sqlite3.connect(tmp_path / "dashboards.db")) as copy:
        assert (
            copy.execute("SELECT count(*) FROM metrics").fetchall()
            == project.query("SELECT count(*) FROM metrics").rows()
        )


def test_views_are_published_whole_or_not_at_all(tmp_path, warehouse, monkeypatch):
    for name, rows in state_on(MORNINGS[1]).items():
        warehouse.write(name, rows)
    project = project_in(tmp_path, REMOTE, 'publish_env = "WAREHOUSE_URL"')

    def run(morning):
        return update(load_config(project.config), Request(as_of=morning))

    def published(view):
        return pl.DataFrame(warehouse.execute(f"SELECT * FROM {view}"))

    warehouse.execute("CREATE TABLE metrics AS SELECT 'ours' AS owner")
    refused = run(MORNINGS[0])
    assert refused.exit_status == 1 and "a table 'metrics' that recallwatch did not make" in refused.output_faults[0]
    assert published("metrics").item() == "ours"
    warehouse.execute("DROP TABLE metrics")
    assert run(MORNINGS[0]).exit_status == 0
    before = published("metrics")
    warehouse.execute(
        "CREATE VIEW mine AS SELECT day, recall FROM metrics",
        "ALTER TABLE metrics DROP COLUMN brier",  # as if an earlier release had made it
        "ALTER TABLE runs ADD CONSTRAINT early CHECK (as_of < '2025-01-10')",
    )
    assert "Dashboards keep the last run's figures" in run(MORNINGS[1]).output_faults[0]
    assert_frame_equal(published("metrics"), before.drop("brier"))
    warehouse.execute("ALTER TABLE runs DROP CONSTRAINT early")
    assert run(MORNINGS[1]).exit_status == 0
    for view in ("metrics", "data_quality", "confusion_counts"):
        assert_frame_equal(
            published(view),
            project.query(f"FROM {view}"),
            check_dtypes=False,
            check_column_order=False,
            check_row_order=False,
        )
    assert published("mine")["day"].max() == MORNINGS[1]


def test_init_fetches_only_the_likely_tables(tmp_path, warehouse, transferred, cli):
    tables = state_on(MORNINGS[1])
    warehouse.write("scored", tables["predictions"].with_columns(pl.format('{{"p": {}}}', "score").alias("score")))
    warehouse.write("outcomes", tables["labels"])
    warehouse.execute("CREATE TABLE cities AS SELECT i AS zip, 'x' AS name FROM generate_series(1, 5000) i")
    given = ["--config", tmp_path / "a.toml", "--json"]
    outcome = cli("init", "--connection-env", "WAREHOUSE_URL", *given)
    assert outcome.status == 0, outcome.stderr
    expected = {"connection_env": "WAREHOUSE_URL", "predictions.score": "score.p", "labels.table": "outcomes"}
    assert expected.items() <= outcome.json["settings"].items()
    assert transferred == [len(tables["labels"]), len(tables["predictions"])]
    refused = cli("init", warehouse.url, "--config", tmp_path / "b.toml")
    assert "--connection-env" in refused.stderr and "s3cret" not in refused.stderr
