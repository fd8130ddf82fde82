"""Every part of the program goes by one set of zone rules, whatever type the times have."""

import re
import zoneinfo
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recallwatch
from recallwatch import zones
from recallwatch.config import load_config
from recallwatch.config.files import FileFormat
from recallwatch.files.wall_clock import ZONED, instant_sql, wall_clock_series
from recallwatch.sources.clock import Clock, Horizon
from recallwatch.sources.local import FileTable
from recallwatch.sources.workspace import open_workspace
from recallwatch.tasks.survey import survey
from tests.files.reading import CONNECTION, column
from tests.support import Project

# Rules newer than polars', a half-hour change, midnights that are skipped, repeated or crossed, and a skipped day.
ZONES = ["America/Vancouver", "Australia/Lord_Howe", "America/Santiago", "America/Havana", "America/St_Johns"]
ZONES += ["America/Nuuk", "Pacific/Apia", "Asia/Kathmandu", "Africa/Casablanca", "UTC"]
EPOCH = datetime(1970, 1, 1)


def packaged(name):
    with files("tzdata.zoneinfo").joinpath(name).open("rb") as rules:
        return zoneinfo.ZoneInfo.from_file(rules)


def seconds_around_changes(name):
    rng = np.random.default_rng(0)
    changes = [era.start for era in zones.eras(name) if 6e8 < era.start < 1.9e9]
    near = np.add.outer(changes, [-3601, -1, 0, 1, 1799, 3600]).ravel()
    return np.unique(np.concatenate([near, rng.integers(6e8, 4e9, 200)]).astype(np.int64))


@pytest.mark.parametrize("name", ZONES)
def test_sql_polars_and_numpy_all_agree_with_the_tzdata_package(name):
    seconds, rules = seconds_around_changes(name), packaged(name)
    local = [datetime.fromtimestamp(second, rules) for second in seconds.tolist()]
    wall = [time.replace(tzinfo=None) for time in local]
    times = pl.Series("t", seconds * 10**6).cast(pl.Datetime("us", "UTC"))
    CONNECTION.register("times", pl.DataFrame({"t": times, "wall": wall}).to_arrow())
    clock = Clock("t", ZONED, name)

    assert wall_clock_series(times, name).to_list() == wall
    found = CONNECTION.sql(f"SELECT {clock.local} AS wall, epoch({instant_sql('wall', name)}) AS t FROM times").pl()
    assert found["wall"].to_list() == wall
    assert found["t"].to_list() == [time.replace(fold=1).timestamp() for time in local]

    days = clock.dates(pl.Series(seconds * 10**6))
    if name != "America/St_Johns":  # whose clocks went back from 00:01 to the day before
        assert days.to_list() == [time.date() for time in wall]
    chosen = days.unique().sort().gather_every(7).head(40).to_list()
    selected = CONNECTION.sql(f"SELECT epoch(t) AS t FROM times WHERE {clock.within(chosen)}").pl()["t"]
    assert selected.to_list() == seconds[days.is_in(chosen).to_numpy()].tolist()


@pytest.mark.parametrize(("name", "day"), [("America/Santiago", date(2025, 4, 5)), ("America/Nuuk", date(2025, 3, 29))])
def test_labels_up_to_a_day_are_those_of_that_day_though_its_last_hour_is_repeated_or_skipped(name, day):
    start = datetime.combine(day, datetime.min.time(), UTC)
    times = [start + timedelta(minutes=10 * step) for step in range(288)]
    CONNECTION.register("times", pa.table({"t": times}))
    until = Clock("t", ZONED, name).until(Horizon.at(name, 1, day).labels_until)
    expected = sum(time.astimezone(packaged(name)).date() <= day for time in times)
    assert CONNECTION.sql(f"SELECT count(*) FROM times WHERE {until}").fetchall() == [(expected,)]


def test_no_other_module_asks_another_authority():
    asks = re.compile(r"ZoneInfo\(|convert_time_zone|replace_time_zone\([^N]|\btimezone\(|AT TIME ZONE|SET TimeZone")
    root = Path(__file__).parents[2]
    sources = [file for name in ("src", "tasks", "flows", "sql") for file in (root / name).rglob("*.*")]
    found = [file.name for file in sources if file.suffix in (".py", ".sql") and asks.search(file.read_text("utf-8"))]
    assert found == ["zones.py"]


def test_a_zones_former_abbreviations_are_known(tmp_path):
    times = column(tmp_path, ["2025-01-15 10:00 PST", "2025-07-15 10:00 PDT"], "time", timezone="America/Vancouver")
    assert times.dt.hour().to_list() == [18, 17]


@pytest.mark.parametrize("match", ["id", "preceding"])
def test_a_monitor_under_rules_that_polars_does_not_have(tmp_path, match):
    times = [datetime(2026, 10, 28, tzinfo=UTC) + timedelta(minutes=20 * step) for step in range(72 * 10)]
    rows = pl.DataFrame({"prediction_id": range(len(times)), "predicted_at": times, "score": 0.9})
    labels = rows.select("prediction_id", label=1, labeled_at=pl.col("predicted_at") + timedelta(minutes=1))
    settings = f'timezone = "America/Vancouver"\nlabels.match = "{match}"'
    project = Project(tmp_path, settings, predictions=rows, labels=labels)
    for as_of in (date(2026, 11, 3), date(2026, 11, 7)):
        project.run(as_of)
    expected = Counter(time.astimezone(packaged("America/Vancouver")).date() for time in times)
    found = project.query("SELECT day, n_rows, n_labeled, n_duplicates FROM data_quality WHERE n_rows > 0 ORDER BY 1")
    assert found.rows() == [(day, n, n, 0) for day, n in expected.items()]
    assert project.query("FROM restatements").is_empty()


WALL = [datetime(2026, 1, 1, 0, 0), datetime(2026, 1, 1, 23, 59, 59), datetime(2026, 7, 1, 23, 30)]
INSTANTS = [time.replace(tzinfo=packaged("Europe/Berlin")).astimezone(UTC) for time in WALL]
INT96 = {"use_deprecated_int96_timestamps": True}
WRITERS = {
    **{f"{unit} local": (pa.array(WALL, pa.timestamp(unit)), {}) for unit in ("s", "ms", "us", "ns")},
    **{f"{unit} zoned": (pa.array(INSTANTS, pa.timestamp(unit, "Asia/Tokyo")), {}) for unit in ("s", "ms", "us", "ns")},
    "INT96 from Spark": (pa.array(INSTANTS), INT96 | {"store_schema": False}),
    "INT96 zoned": (pa.array(INSTANTS), INT96),
    "INT96 local": (pa.array(WALL), INT96),
    "text local": (pa.array([time.isoformat() for time in WALL]), {}),
    "text with offsets": (pa.array([time.astimezone(packaged("Asia/Kolkata")).isoformat() for time in INSTANTS]), {}),
}


def wall_clock_of(path):
    with open_workspace(None, 10**9, "Europe/Berlin") as workspace:
        table = FileTable(workspace, FileFormat(), path)
        table.require("t", "time", "time")
        table.load()
        clock = Clock(*table.time("t", "time"), workspace.timezone)
        in_time = clock.until(Horizon.unlimited().labels_until)
        rows = workspace.frame(
            f"SELECT {clock.local} AS t, {clock.micros} AS micros FROM {table.relation} WHERE {in_time}"
        )
    assert clock.dates(rows["micros"]).to_list() == rows["t"].dt.date().to_list()
    return rows["t"].to_list()


@pytest.mark.parametrize("first", WRITERS)
def test_each_file_of_a_pattern_keeps_the_meaning_of_its_own_times(tmp_path, first):
    def write(file, writer):
        times, options = WRITERS[writer]
        pq.write_table(pa.table({"t": times}), tmp_path / file, **options)

    (tmp_path / "[other]").mkdir()
    write("a.parquet", first)
    assert wall_clock_of(tmp_path / "a.parquet") == WALL
    for second in ("us local", "ns zoned", "INT96 from Spark"):
        write("b.parquet", second)
        assert wall_clock_of(tmp_path / "[other]/../*.parquet") == WALL * 2, second


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_the_last_nanosecond_of_a_day_is_of_that_day(tmp_path, zone):
    last = (datetime(2026, 1, 2) - EPOCH) // timedelta(seconds=1) * 10**9 - 1
    times = pa.array([last, last], pa.timestamp("ns", zone))
    rows = pa.table({"predicted_at": times, "labeled_at": times, "score": [0.9, 0.1], "label": [1, 0]})
    pq.write_table(rows, tmp_path / "p.parquet")
    project = Project(tmp_path, 'predictions.file = "p.parquet"\nlabels.file = "p.parquet"')
    project.backfill(date(2026, 1, 1))
    assert project.query("SELECT day, n_labeled FROM data_quality").rows() == [(date(2026, 1, 1), 2)]
    result = recallwatch.evaluate(tmp_path / "p.parquet", time="predicted_at", label_time="labeled_at")
    assert result["recall"] == 1


@pytest.mark.parametrize("sql_type", ["TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS", "TIMESTAMPTZ_NS"])
def test_every_type_of_a_database_serves_as_a_time_and_in_an_id(tmp_path, sql_type):
    settings = 'timezone = "Europe/Berlin"\npredictions.id = ["shop", "predicted_at"]\nlabels.id = ["shop", "made_at"]'
    times = INSTANTS if "TZ" in sql_type else WALL
    project = Project(
        tmp_path,
        settings,
        predictions=pl.DataFrame({"shop": 1, "predicted_at": times, "score": 0.9}),
        labels=pl.DataFrame({"shop": 1, "made_at": INSTANTS, "labeled_at": times, "label": 1}),
    )
    project.change(f"ALTER TABLE predictions ALTER predicted_at TYPE {sql_type}")
    project.change(f"ALTER TABLE labels ALTER labeled_at TYPE {sql_type}")
    with open_workspace(project.database, 10**9, "Europe/Berlin") as workspace:
        feed = survey(workspace, load_config(project.config).monitors["model"], Horizon.at("UTC", 1), {})
        (job,) = feed.stage(feed.survey.predictions.days["day"].to_list())
        days = job.fold(workspace.connection).tallies.profile.select("day", "n_predictions", "n_matched").sort("day")
    assert days.rows() == [(date(2026, 1, 1), 2, 2), (date(2026, 7, 1), 1, 1)]
