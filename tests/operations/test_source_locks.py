"""A source that its writer holds."""

import subprocess
import sys

import duckdb
import pytest

from recallwatch.errors import RecallwatchError
from recallwatch.sources import locks

LOADER = """
import duckdb, sys
with duckdb.connect(sys.argv[1]) as connection:
    print("open", flush=True)
    sys.stdin.read()
    connection.execute("CREATE TABLE loaded AS SELECT 7 AS n")
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "it's a warehouse.duckdb"


@pytest.fixture
def loader(path):
    with subprocess.Popen([sys.executable, "-c", LOADER, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as held:
        held.stdout.readline()
        yield held


def test_it_backs_off_until_the_writer_has_finished(path, loader, monkeypatch):
    pauses = []

    def pause(seconds):
        pauses.append(seconds)
        if len(pauses) == 3:
            loader.stdin.close()
            loader.wait()

    monkeypatch.setattr(locks.time, "sleep", pause)
    connection = duckdb.connect()
    locks.attach_when_free(connection, path, "source")
    assert pauses == [0.1, 0.2, 0.4]
    assert connection.execute("FROM source.loaded").fetchall() == [(7,)]
    with pytest.raises(duckdb.Error, match="read-only"):
        connection.execute("DROP TABLE source.loaded")


def test_it_names_a_writer_that_stays(path, loader, monkeypatch):
    monkeypatch.setattr(locks, "WAIT_SECONDS", 0.2)
    with pytest.raises(RecallwatchError, match=rf"python.* \(PID {loader.pid}\)") as failure:
        locks.attach_when_free(duckdb.connect(), path, "source")
    assert failure.value.exit_status == 1


def test_it_does_not_wait_for_its_own_process(path):
    with duckdb.connect(path), pytest.raises(RecallwatchError, match="this Python process"):
        locks.attach_when_free(duckdb.connect(), path, "source")
