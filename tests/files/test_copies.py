"""Whatever happens to a folder of files, a reading that starts from kept copies gives what the files hold."""

import gzip
import os
import random
from datetime import UTC, datetime, timedelta

import polars as pl
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

from recallwatch.config.files import FileFormat
from recallwatch.errors import InputError, SourcesChanged
from recallwatch.files import bundles, delimited, stamps
from recallwatch.files.copies import Copies
from recallwatch.files.folders import list_files
from recallwatch.files.parquet import ParquetFiles
from recallwatch.files.relations import open_files
from tests.files.reading import CONNECTION, save
from tests.support import Project, day, scored_rows

ROLES = {"id": "id", "at": "time", "score": "probability", "label": "label"}
FORMATS = ["csv", "csv.gz", "jsonl", "parquet"]


@pytest.fixture(autouse=True)
def small_bundles_and_trusted_stamps(monkeypatch):
    monkeypatch.setattr(bundles, "BUNDLE_FILES", 4)
    monkeypatch.setattr(stamps, "_COARSEST_CLOCK_NS", 0)


def rows_of(number, label="a"):
    at = datetime(2026, 1, 1, 23, 30) + timedelta(number)
    return pl.DataFrame({"id": [2 * number, 2 * number + 1], "at": at, "score": [0.25, 0.5], "label": label})


def write(file, rows):
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.suffix == ".parquet":
        return rows.write_parquet(file, compression="uncompressed")
    text = (rows.write_ndjson() if file.suffix == ".jsonl" else rows.write_csv()).encode()
    return file.write_bytes(gzip.compress(text, 0, mtime=0) if file.suffix == ".gz" else text)


class Folder:
    def __init__(self, path):
        self.logs, self.kept, self.scratch = path / "logs", path / "kept", path / "scratch"

    def read(self, roles=ROLES, timezone="UTC", *, keep=True, **format):
        copies = Copies(self.scratch if keep else self.scratch.with_name(f"{random.random()}"), keep and self.kept)
        files = open_files(CONNECTION, list_files(self.logs), FileFormat(**format), copies)
        spelled = {name: roles[name.lower()] for name in files.columns if name.lower() in roles}
        rows = CONNECTION.sql(f"FROM {files.relation(spelled, timezone)}").pl().rename(str.lower).select(list(roles))
        if keep:
            copies.keep()
        return rows.sort(pl.all())

    def assert_is_read_as_if_fresh(self, *arguments, **settings):
        with pytest.MonkeyPatch.context() as patch:  # in one piece, and Parquet from where it lies
            patch.setattr(bundles.Bundles, "_bundled", lambda _, files: [list(files)])
            fresh = self.read(*arguments, keep=False, **settings)
        assert_frame_equal(self.read(*arguments, **settings), fresh)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def rewrite_in_secret(file, number):
    """With the same size and modification time."""
    before = file.stat()
    write(file, rows_of(number, "b"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("format", "hive"), [("csv.gz", True), ("jsonl", False), ("parquet", False), ("parquet", True)]
)
def test_any_history_of_edits_leaves_what_a_fresh_reading_gives(folder, format, hive):
    def file_of(number):
        return folder.logs / (f"shop={number % 3}/{number:03}.{format}" if hive else f"{number:03}.{format}")

    variants = [
        lambda rows: rows.drop("label"),
        lambda rows: rows.rename({"score": "Score"}).with_columns(other=1),
        lambda rows: rows.with_columns(pl.col("id").cast(pl.Float64)),
        lambda rows: rows.with_columns(id=pl.format("x{}", "id")),
        lambda rows: rows.with_columns(pl.col("at").dt.replace_time_zone("UTC")),
        lambda rows: rows.with_columns(label=pl.Series(["NA", "EU"])),
        lambda rows: rows.clear(),
    ]
    edits = [
        lambda number: rewrite_in_secret(file_of(number), number),
        lambda number: file_of(number).unlink(),
        lambda number: file_of(number).rename(file_of(number + 41)),
        lambda number: write(file_of(number - 1), rows_of(number - 1)),  # late
        *(lambda number, vary=vary: write(file_of(number), vary(rows_of(number))) for vary in variants),
    ]
    rng, numbers = random.Random(f"{format}{hive}"), list(range(2, 28, 2))
    for number in numbers:
        write(file_of(number), rows_of(number))
    rng.shuffle(edits)
    roles = ROLES | ({"shop": "text"} if hive else {})
    for edit, number in zip([lambda _: None, *edits], rng.sample(numbers, len(edits) + 1), strict=True):
        edit(number)
        folder.assert_is_read_as_if_fresh(roles, rng.choice(["UTC", "UTC", "Asia/Tokyo"]))


@pytest.mark.parametrize("format", FORMATS)
def test_only_new_files_are_opened_and_a_touched_one_is_not_parsed_again(folder, format, monkeypatch):
    files = [folder.logs / f"{number:02}.{format}" for number in range(12)]
    for number, file in enumerate(files[:8]):
        write(file, rows_of(number))
    folder.read()
    opened, parsed, open_file, start = set(), set(), type(folder.logs).open, ParquetFiles.__init__
    monkeypatch.setattr(type(folder.logs), "open", lambda file, *a, **k: opened.add(file) or open_file(file, *a, **k))
    monkeypatch.setattr(ParquetFiles, "__init__", lambda *given: parsed.update(given[2].files) or start(*given))
    for number in range(8, 12):
        write(files[number], rows_of(number))
        opened.clear()
        parsed.clear()
        assert len(folder.read()) == 2 * number + 2
        assert (opened | parsed) & set(files) == {files[number]}
    copies = {copy.name: copy.stat().st_ino for copy in folder.kept.glob("*.parquet")}
    files[3].touch()
    folder.read()
    assert {copy.name: copy.stat().st_ino for copy in folder.kept.glob("*.parquet")} == copies


def test_a_new_file_or_setting_changes_how_the_old_ones_are_read(folder):
    for name in "abc":
        save(folder.logs, f"at;score\n01/01/2026;1,500\n0{ord(name) - 96}/0{ord(name) - 96}/2026;2", f"{name}.csv")
    roles = {"at": "time", "score": "number"}
    assert [folder.read(roles, decimal=mark)["score"].max() for mark in ",."] == [2, 1500]
    with pytest.raises(InputError, match="decimals or thousands"):
        folder.read(roles)
    save(folder.logs, "at;score\n01/13/2026;0.25", "d.csv")
    assert folder.read(roles)["score"].max() == 1500
    save(folder.logs, "at;score\n13/01/2026;0.25", "e.csv")
    with pytest.raises(InputError, match="day first"):
        folder.read(roles)


def test_spark_and_pandas_times_keep_their_meaning_in_one_copy(folder):
    folder.logs.mkdir()
    for number in range(8):
        rows = rows_of(number).with_columns(pl.col("at").dt.replace_time_zone(None if number < 5 else "UTC"))
        pq.write_table(rows.to_arrow(), folder.logs / f"{number}.parquet", use_deprecated_int96_timestamps=True)
        folder.assert_is_read_as_if_fresh(ROLES, "Asia/Tokyo")
    times = folder.read(ROLES, "Asia/Tokyo")["at"]
    assert (times[0], times[-1]) == (datetime(2026, 1, 1, 14, 30, tzinfo=UTC), datetime(2026, 1, 8, 23, 30, tzinfo=UTC))


@pytest.mark.parametrize("format", ["csv.gz", "parquet"])
def test_a_half_written_file_is_named_and_damaged_copies_are_made_again(folder, format):
    for number in range(6):
        write(folder.logs / f"{number}.{format}", rows_of(number))
    whole = folder.read()
    os.truncate(half := folder.logs / f"2.{format}", 40)
    with pytest.raises(InputError, match=half.name):
        folder.read()
    write(half, rows_of(2))
    for copy in folder.kept.iterdir():
        os.truncate(copy, 20)
    assert_frame_equal(folder.read(), whole)


def test_a_log_that_grew_while_it_was_copied_is_not_remembered_as_what_it_was(folder, monkeypatch):
    log, copy_rows = save(folder.logs, "id\n1\n"), delimited.copy_rows
    with monkeypatch.context() as patch:
        patch.setattr(delimited, "copy_rows", lambda *given: log.write_text("id\n1\n2\n") and copy_rows(*given))
        assert len(folder.read({"id": "id"})) == 2
        log.write_text("id\n3\n4\n")
        with pytest.raises(SourcesChanged):
            folder.read({"id": "id"})
    log.write_text("id\n1\n")
    assert len(folder.read({"id": "id"})) == 1


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_daily_runs_over_daily_files_equal_a_backfill(tmp_path, format):
    sides = dict(zip(["predictions", "labels"], scored_rows(days=9, per_day=30, longest_delay=6), strict=True))
    project = Project(tmp_path, "\n".join(f'{side}.file = "{side}"' for side in sides))

    def load(side, number, change=lambda rows: rows):
        rows = sides[side].filter(pl.col("^.*_at$").dt.date() == day(number))
        write(tmp_path / side / f"{day(number)}.{format}", change(rows))

    for number in range(8):
        load("predictions", number)
        if number != 4:
            load("labels", number)
    project.run(day(7))
    load("labels", 4)
    load("labels", 2, lambda rows: rows.with_columns(label=1 - pl.col("label")))
    load("predictions", 8)
    load("labels", 8)
    project.run(day(8))
    project.assert_equals_fresh_backfill(day(8))
