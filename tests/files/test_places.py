"""Where a project lies, and where a run is started from, change nothing."""

import duckdb
import polars as pl
import pytest

import recallwatch
from recallwatch.config.files import FileFormat
from recallwatch.config.sources import Predictions
from recallwatch.sources.local import FileTable
from recallwatch.sources.opening import open_source
from recallwatch.sources.tables import Wanted
from recallwatch.sources.workspace import open_workspace
from tests.files.reading import save


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = pl.DataFrame(columns)
    (rows.write_parquet if path.suffix == ".parquet" else rows.write_csv)(path)


def whole(table):
    return table.read({name: Wanted(name) for name in table.columns}).cast(pl.String).rows(named=True)


@pytest.mark.parametrize("kind", ["parquet", "csv"])
@pytest.mark.parametrize(
    ("file", "pattern", "expected"),
    [
        ("region=eu/a", "region=eu/a", {}),
        ("region=eu/project/a", "region=eu/project/*", {}),
        ("model_version=3/project/a", "model_version=3/project/a", {}),
        ("region=eu/logs/shop=7/a", "region=eu/logs/**/*", {"shop": "7"}),
        ("env=prod/logs/shop=7/a", "env=prod/logs/*/*", {"shop": "7"}),
        ("shop=1/logs/shop=7/a", "shop=1/logs/*/*", {"shop": "7"}),
        ("env=prod/logs/year=2026/shop=a%20b/a", "env=prod/logs/year=2026/*/*", {"year": "2026", "shop": "a b"}),
        ("region=eu/logs/shop=__HIVE_DEFAULT_PARTITION__/a", "region=eu/logs/*/*", {"shop": None}),
    ],
)
def test_only_folders_inside_the_source_add_columns(tmp_path, kind, file, pattern, expected):
    write(tmp_path / f"{file}.{kind}", region=["us"])
    with open_workspace(None, 10**9) as workspace:
        assert whole(FileTable(workspace, FileFormat(), tmp_path / f"{pattern}.{kind}")) == [
            {"region": "us"} | expected
        ]


SOURCES = {
    "replacement": {"table": "plain"},
    "function": {"table": "listed"},
    "view of a view in a schema": {"table": "raw.renamed"},
    "query of a view": {"query": "WITH plain AS (FROM plain) SELECT p.region FROM plain AS p"},
    "query of a file": {"query": "SELECT a.region FROM 'data/a.csv'"},
    "computed name": {"query": "FROM read_csv('data/' || '*.csv')"},
}


@pytest.mark.parametrize("folder", ["project", "region=eu", "it's [é]"])
def test_a_view_reads_the_file_beside_its_database(tmp_path, monkeypatch, folder):
    home, elsewhere = tmp_path / folder, tmp_path / "elsewhere"
    for place, region in ((home, "us"), (elsewhere, "wrong")):
        for kind in ("parquet", "csv"):
            write(place / f"data/a.{kind}", region=[region])
    monkeypatch.chdir(home)
    with duckdb.connect("w.duckdb") as database:
        database.execute(
            """CREATE VIEW plain AS FROM 'data/a.parquet';
               CREATE VIEW listed AS SELECT * FROM read_parquet(['data/*.parquet'], union_by_name = true);
               CREATE SCHEMA raw;
               CREATE VIEW raw."é AS (x)" ("é (AS) ") AS FROM main.listed;
               CREATE VIEW raw.renamed AS SELECT "é (AS) " AS region FROM "é AS (x)" """
        )
    for start in (home, elsewhere):
        monkeypatch.chdir(start)
        with open_workspace(home / "w.duckdb", 10**9) as workspace:
            for name, source in SOURCES.items():
                assert whole(open_source(workspace, Predictions(**source), "predictions")) == [{"region": "us"}], name


@pytest.mark.parametrize(
    ("scale", "options"),
    [(1, {"score_type": "rank", "threshold": 50}), (0.1, {"score_type": "logit", "threshold": 5}), (1, {})],
)
def test_a_column_named_percent_gives_the_same_from_csv_and_parquet(tmp_path, scale, options):
    scores = [scale * score for score in (90.0, 50.0, 29.3, 70.0, 0.5)]
    found = []
    for kind in ("csv", "parquet"):
        write(tmp_path / f"a.{kind}", risk_pct=scores, label=[1, 1, 1, 0, 0])
        found.append(recallwatch.evaluate(tmp_path / f"a.{kind}", score="risk_pct", **options))
    assert found[0] == found[1]
    assert found[0]["recall"] == 2 / 3


@pytest.mark.parametrize(
    "name", ["2026/06/{:02}/13/a", "year=2026/month=6/day={}/a", "scores_202606{:02}T10", "log.1.2026-06-{:02}"]
)
def test_a_folder_is_a_table_and_its_paths_give_dates(tmp_path, name):
    for kind in ("csv", "parquet"):
        folder = tmp_path / "2020-01-01" / kind
        for day in (1, 12):
            getattr(pl.DataFrame({"id": [day]}), f"write_{kind}")(save(folder, "", name.format(day)))
        for stray in ("_SUCCESS", "README.md", "a.tmp", "manifest.json"):
            save(folder, "junk", stray)
        with open_workspace(None, 10**9) as workspace:
            table = FileTable(workspace, FileFormat(), folder)
            assert "path_date" not in table.columns
            days = table.read({"path_date": Wanted("--time", "time")})["path_date"]
        assert sorted(days.cast(pl.String)) == ["2026-06-01", "2026-06-12"]
