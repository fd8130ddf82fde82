"""Kills runs and backfills at random moments while channels fail at random, and checks that nothing is lost.

    python -m benchmarks.fault_trial [--kills 200] [--seed 0]

The same commands are first run undisturbed. After each kill, each monitor's published tables must be those from before
the command or from after it. Once the command has been repeated to its end, they must be those from after it. When the
channels have recovered, each must have received each monitor's undisturbed events, in order, and any repeat must be the
same message.
"""

import argparse
import json
import math
import os
import random
import shutil
import signal
import sys
import time
from collections import Counter
from contextlib import ExitStack
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from benchmarks.forking import Forker
from benchmarks.receivers import Receiver, Reply
from recallwatch.store.files import read_store

FIRST_DAY = date(2025, 1, 1)
MONITORS = ("fraud", "churn")
CHANNELS = ("first", "second")
OUTAGES = {"fraud": (32, 35), "churn": (34, 37)}  # the days on which recall collapses, inclusive
STORY = [
    *[("backfill", 28), ("run", 30), ("run", 33), ("run", 35)],
    *[("backfill", 35), ("run", 37), ("run", 52), ("backfill", 54)],
]
# Every public table but `runs` and `deliveries`, which are records of the disturbance itself.
_UNCOMPARED = ("runs", "deliveries")


def write_project(folder, receivers, monitors=MONITORS, first_day=FIRST_DAY, days=56):
    """A calibrated model per monitor, with late labels and one outage."""
    folder.mkdir(parents=True, exist_ok=True)
    uniform = "(hash(i * 8 + {}) >> 11) / 9007199254740992".format
    settings = []
    with duckdb.connect(folder / "warehouse.duckdb") as warehouse:
        for name in monitors:
            first, last = OUTAGES[name]
            warehouse.execute(f"""
                CREATE TABLE {name}_rows AS
                SELECT i AS prediction_id, TIMESTAMP '{first_day}' + to_seconds(i * 216) AS predicted_at,
                    if({uniform(0)} < 0.5, 'north', '<!channel>\nsouth') AS region, round({uniform(1)}, 2) AS risk,
                    if(i // 400 BETWEEN {first} AND {last}, round(risk * 0.55, 2), risk) AS score,
                    ({uniform(2)} < risk)::INT AS label, predicted_at + to_seconds({uniform(3)} * 60000) AS labeled_at
                FROM range(400 * {days}) AS numbers(i);
                CREATE TABLE {name} AS SELECT prediction_id, predicted_at, region, score FROM {name}_rows;
                CREATE TABLE {name}_labels AS SELECT prediction_id, label, labeled_at FROM {name}_rows;
                DROP TABLE {name}_rows
            """)
            settings += [f"[monitors.{name}]", 'database = "warehouse.duckdb"', 'segments = ["region"]']
            settings += [f'predictions.table = "{name}"', f'labels.table = "{name}_labels"']
    for name, receiver in receivers.items():
        settings += [f"[channels.{name}]", 'type = "webhook"', f'url = "{receiver.url}"', "retries = 1"]
        settings += ["retry_wait = 0.01"]
    (folder / "recallwatch.toml").write_text("\n".join(settings) + "\n")
    return folder / "recallwatch.toml"


def day(number):
    return FIRST_DAY + timedelta(number)


def tables(path, monitor=None):
    """The published tables, as sorted rows, less the columns that tell one run from another."""
    chosen = f"monitor = '{monitor}'" if monitor else "true"
    if not path.exists():
        return {}
    found = {}
    with read_store(path) as store:
        columns = store.rows(
            "SELECT table_name, list(column_name) FILTER (column_name <> 'run_id' AND data_type NOT LIKE 'TIMESTAMP%') "
            "FROM duckdb_columns() WHERE database_name = 'store' AND schema_name = 'main' GROUP BY ALL"
        )
        for view, names in columns:
            if view not in _UNCOMPARED:
                rows = store.frame(f"FROM {view} WHERE {chosen}").select(sorted(names)).rows()
                found[view] = sorted(map(_comparable, rows), key=lambda row: row[0])
        found["events"] = store.rows(
            f"SELECT event_id, channel FROM deliveries WHERE {chosen} ORDER BY position, channel"
        )
    return found


class _Sum(float):
    """Sums depend on their order in the last bits, and rounding them would part two that lie on a half."""

    def __eq__(self, other):
        return math.isclose(self, other, rel_tol=1e-10, abs_tol=1e-12)


def _comparable(row):
    exact = " ".join(repr(value) for value in row if not isinstance(value, float))
    return exact, [_Sum(value) for value in row if isinstance(value, float)]


def differences(found, expected):
    return [name for name in found | expected if found.get(name) != expected.get(name)]


class Flaky(Receiver):
    """Takes its time, so that kills fall inside deliveries too. While `failing`, it fails in every way it can."""

    def __init__(self, seed):
        super().__init__()
        self.failing = False
        self._random = random.Random(seed)

    def judge(self, request):
        reply = self._random.choice([Reply(500), Reply(429), Reply(403), Reply(None), "lose the answer", *[None] * 5])
        if not self.failing or reply is None:
            reply = Reply()
        elif reply == "lose the answer":
            self.accepted.append(request)
            reply = Reply(None)
        time.sleep(0.05)
        return reply

    def take(self):
        bodies, self.accepted = [request.body for request in self.accepted], []
        return sorted(bodies, key=lambda body: json.loads(body)["monitor"])  # each monitor's stay in order


class Trial:
    def __init__(self, folder, forker, receivers, seed, story, monitors):
        self.forker, self.receivers, self.story, self.monitors = forker, receivers, story, monitors
        self.config = write_project(folder, receivers, monitors)
        self.store = folder / "store" / "monitoring.duckdb"
        self.random = random.Random(seed)
        self.counts = Counter()
        self.seconds, self.expected = [], [self._tables()]
        for step in story:
            started = time.monotonic()
            ended = forker.run(*self._command(*step))
            self.seconds.append(time.monotonic() - started)
            assert ended.status == 0, ended.output
            self.expected.append(self._tables())
        self.messages = {name: receiver.take() for name, receiver in receivers.items()}
        assert all(self.messages.values()), "the story must page, or the trial shows nothing about pages"

    def _tables(self):
        return {monitor: tables(self.store, monitor) for monitor in self.monitors}

    def _command(self, command, number):
        notify = ["--notify"] if command == "run" else []
        return command, "--as-of", day(number), "--config", self.config, "--store", self.store, *notify

    def round(self, kills):
        """The whole story from an empty store, with up to `kills` kills."""
        shutil.rmtree(self.store.parent)
        shutil.rmtree(self.forker.state_folder)  # or the last round's open pages would be closed in this one
        for receiver in self.receivers.values():
            receiver.failing = True
        for index, step in enumerate(self.story):
            before, after = self.expected[index : index + 2]
            for _ in range(min(kills, self.random.choice([1, 1, 2]))):  # twice kills the recovery too
                if self._kill(index):
                    kills -= 1
                    self._check_tables(step, before, after)
            ended = self.forker.run(*self._command(*step))
            assert ended.status == 0 or (ended.status == 1 and "undelivered" in ended.output), ended.output
            self.counts["runs that ended with something undelivered"] += ended.status
            assert not (wrong := differences(self._tables(), after)), f"after {step}, these differ: {wrong}"
        self._check_messages()
        self.counts["rounds"] += 1

    def _check_tables(self, step, before, after):
        found = self._tables()
        for name, its in found.items():
            assert its in (before[name], after[name]), f"{step} left {name} half made: {differences(its, after[name])}"
        self.counts["kills after publishing"] += found == after and before != after
        self.counts["kills after publishing early"] += found not in (before, after)

    def _kill(self, index):
        step = self.story[index]
        pid = self.forker.start(*self._command(*step))
        time.sleep(self.random.uniform(0, self.seconds[index]))
        os.kill(pid, signal.SIGKILL)
        killed = self.forker.wait(pid).killed
        # Speed varies. This settles where one try in ten comes too late, so that kills reach the very end.
        self.seconds[index] *= 1.04 if killed else 0.7
        self.counts["kills"] += killed
        self.counts[f"kills of a {step[0]}"] += killed
        return killed

    def _check_messages(self):
        for receiver in self.receivers.values():
            receiver.failing = False
        ended = self.forker.run(*self._command("run", self.story[-1][1]))
        assert ended.status == 0, ended.output
        for name, receiver in self.receivers.items():
            received = receiver.take()
            distinct = list(dict.fromkeys(received))  # whole bodies, so a repeat with another id would show
            assert distinct == self.messages[name], f"channel {name} got {distinct}, not {self.messages[name]}"
            self.counts["events delivered"] += len(distinct)
            self.counts["repeats"] += len(received) - len(distinct)


def run_trial(folder, forker, kills, seed=0, story=STORY, monitors=MONITORS):
    """Raises AssertionError at the first loss; otherwise returns counts of what happened."""
    with ExitStack() as running:
        receivers = {name: running.enter_context(Flaky(f"{seed} {name}")) for name in CHANNELS}
        trial = Trial(folder, forker, receivers, seed, story, monitors)
        while trial.counts["kills"] < kills:
            trial.round(kills - trial.counts["kills"])
            print(f"{trial.counts['kills']} of {kills} kills", file=sys.stderr)
    return trial.counts


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with TemporaryDirectory(prefix="fault-trial-") as folder, Forker(Path(folder)) as forker:
        counts = run_trial(Path(folder), forker, options.kills, options.seed)
    for name, count in sorted(counts.items()):
        print(f"{count:5} {name}")
    print("The tables matched every time, and no event was lost.")


if __name__ == "__main__":
    main()
