"""Delta and Iceberg tables as their own libraries write them, and files on S3."""

import gzip
import shutil
import sys

import polars as pl
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog

import recallwatch
from recallwatch.config import load_config
from recallwatch.connectors.s3 import Bucket
from recallwatch.errors import InputError, RecallwatchError
from recallwatch.flows.monitoring import update
from recallwatch.sources import downloads as fetched_files
from recallwatch.tasks.request import Request
from tests.sources.changes import assert_daily_runs_equal_a_backfill
from tests.support import Project, day

ROWS = pl.DataFrame({"id": [1, 2, 3, 4], "out": [{"p": p} for p in (0.9, 0.2, 0.8, 0.1)], "label": [1, 1, 0, 0]})
pytestmark = pytest.mark.filterwarnings("ignore:Delete operation did not match")


def counts(place):
    result = recallwatch.evaluate(place, score="out.p")
    return result.n, result.tp, result.fn


def iceberg_catalog(folder, warehouse=None, **properties):
    catalog = SqlCatalog(
        "lake", uri=f"sqlite:///{folder}/catalog.db", warehouse=warehouse or f"file://{folder}", **properties
    )
    catalog.create_namespace("ml")
    return catalog


def test_daily_runs_from_delta_equal_a_backfill(tmp_path):
    def write(name, rows):
        write_deltalake(tmp_path / name, rows.to_arrow(), mode="overwrite")

    assert_daily_runs_equal_a_backfill(
        tmp_path, 'predictions.file = "../predictions"\nlabels.file = "../labels"', write
    )


def test_daily_runs_from_iceberg_equal_a_backfill(tmp_path):
    catalog = iceberg_catalog(tmp_path)

    def write(name, rows):
        catalog.create_table_if_not_exists(f"ml.{name}", rows.to_arrow().schema).overwrite(rows.to_arrow())

    places = 'predictions.file = "../ml/predictions"\nlabels.file = "../ml/labels"'
    assert_daily_runs_equal_a_backfill(tmp_path, places, write)


def test_a_delta_table_counts_no_deleted_row_and_its_files_are_refused(tmp_path, monkeypatch):
    write_deltalake(tmp_path / "t", ROWS.to_arrow(), partition_by="label")
    DeltaTable(tmp_path / "t").delete("id = 2")
    assert counts(tmp_path / "t") == (3, 1, 0)
    for files in ("t/**/*.parquet", "t/label=1", "."):
        with pytest.raises(InputError, match=r"files of the Delta table .*/t, which keeps deleted rows"):
            counts(tmp_path / files)
    query = "query = \"SELECT *, out.p AS score, DATE '2025-01-01' AS predicted_at FROM 't/*/*.parquet'\""
    project = Project(tmp_path, f"predictions.{query}\nlabels.{query}")
    assert "files of the Delta table" in update(load_config(project.config), Request()).failures["model"]
    next((tmp_path / "t/label=0").iterdir()).unlink()
    with pytest.raises(RecallwatchError, match=r"The Delta table .* cannot be read"):
        counts(tmp_path / "t")
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"needs the package deltalake, which is in the `delta` extra"):
        counts(tmp_path / "t")


def test_an_iceberg_table_is_read_at_its_latest_commit_or_not_at_all(tmp_path):
    catalog, folder = iceberg_catalog(tmp_path), tmp_path / "ml/t"
    old = catalog.create_table("ml.t", ROWS.to_arrow().schema)
    for _ in range(3):
        old.append(ROWS.to_arrow())
    catalog.drop_table("ml.t")  # which leaves its files, with higher numbers than those of the next
    table = catalog.create_table("ml.t", ROWS.to_arrow().schema)
    table.append(ROWS.to_arrow())
    earlier = table.metadata_location.removeprefix("file://")
    table.delete("id = 2")
    assert (counts(folder), counts(earlier)) == ((3, 1, 0), (4, 1, 1))
    with pytest.raises(InputError, match="is a copy of the Iceberg table at"):
        counts(shutil.copytree(folder, tmp_path / "copy"))
    shutil.copy(earlier, folder / "metadata/00002-lost.metadata.json")
    with pytest.raises(RecallwatchError, match="has two latest versions"):
        counts(folder)


def test_tables_on_s3(tmp_path, s3):
    given = s3.environment
    write_deltalake("s3://logs/delta", ROWS.to_arrow(), storage_options=given | {"allow_http": "true"})
    DeltaTable("s3://logs/delta", storage_options=given | {"allow_http": "true"}).delete("id = 2")
    keys = {"s3.access-key-id": given["AWS_ACCESS_KEY_ID"], "s3.secret-access-key": given["AWS_SECRET_ACCESS_KEY"]}
    place = {"s3.endpoint": given["AWS_ENDPOINT_URL"], "s3.region": given["AWS_REGION"]}
    table = iceberg_catalog(tmp_path, "s3://logs/ice", **keys, **place).create_table("ml.t", ROWS.to_arrow().schema)
    table.append(ROWS.to_arrow())
    table.delete("id = 2")
    assert counts("s3://logs/delta/") == counts("s3a://logs/ice/ml/t") == (3, 1, 0)
    with pytest.raises(InputError, match="files of the Delta table s3://logs/delta,"):
        counts("s3://logs/delta/*.parquet")


def test_a_run_downloads_only_the_files_that_changed(tmp_path, s3, monkeypatch):
    monkeypatch.setattr(fetched_files, "_SETTLED_SECONDS", -5)
    stored, downloads, download = {}, [], Bucket.download
    monkeypatch.setattr(
        Bucket, "download", lambda self, file, to: (downloads.append(file.path), download(self, file, to))
    )

    def write(name, rows):
        downloads.clear()
        for (date,), part in rows.group_by(pl.col("^.*_at$").dt.date().alias("on"), maintain_order=True):
            key, content = f"logs/daily/{name}/{date:%Y/%m/%d}/events", part.write_csv().encode()
            if stored.get(key) != content:
                stored[key] = content
                s3.put(key, gzip.compress(content))

    s3.put("logs/daily/labels/_SUCCESS", b"done")
    places = 'predictions.file = "s3://logs/daily/predictions"\nlabels.file = "s3://logs/daily/labels/**/event*"'
    assert_daily_runs_equal_a_backfill(tmp_path, places, write)
    changed = [f"logs/daily/predictions/{day(number):%Y/%m/%d}/events" for number in (1, 2, 9, 10, 11)]
    assert sorted(path for path in downloads if "predictions" in path) == changed


def test_faults_on_s3_are_named_without_the_keys(tmp_path, s3, monkeypatch):
    with pytest.raises(InputError, match=r"No file matches s3://logs/none/\*\.csv"):
        counts("s3://logs/none/*.csv")
    with pytest.raises(InputError, match="takes no keys") as refusal:
        counts("s3://key:hunter2@logs/a.csv")
    assert "hunter2" not in str(refusal.value)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-dummy-secret")
    with pytest.raises(RecallwatchError, match=r"Cannot read s3://logs/a\.csv.*AWS_SECRET_ACCESS_KEY") as refusal:
        counts("s3://logs/a.csv")
    assert "dummy-secret" not in str(refusal.value)
