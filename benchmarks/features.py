"""Each feature on a small input and on ten times its rows: through the command, and as a flow or in Python.

    python -m benchmarks.features [NAME ...] [--rows N] [--cpu]

A command is a whole process. Flows and functions are timed in this one, after its imports and Prefect's start. Exits 1
if ten times the rows take over eleven times the time. S3 and PostgreSQL are left out where their servers are missing.
"""

import argparse
import logging
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

import recallwatch
from benchmarks.feature_list import DAYS, FEATURES, Feature
from benchmarks.feature_places import NotInstalled
from benchmarks.processes import RECALLWATCH, TELEMETRY_OFF, WORK, remove_store, timed
from benchmarks.warehouse import Shape, rows_sql
from recallwatch import flows

GROWTH, MOST_TIMES = 10, 11
WARM_UP_ROWS = 20_000
LAST_DAY = Shape(days=DAYS).last_day
DAY_BEFORE = LAST_DAY - timedelta(1)
Times = tuple[str, float, float | None]  # of some work: as a command, and in this process


@cache
def generated(rows: int) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect()
    connection.execute(f"SET enable_progress_bar = false; CREATE TABLE rows AS {rows_sql(Shape(rows=rows, days=DAYS))}")
    return connection


def in_python(config: Path, command: str, keywords: dict[str, object]) -> object:
    monitoring = recallwatch.open(config)
    if command == "status":
        return monitoring.status(), monitoring.metrics(), monitoring.alerts(), monitoring.causes()
    if command == "report":
        return monitoring.report().save(config.with_name("report.html"))
    if command == "explain":
        return recallwatch.explain(config=config, **keywords)
    return getattr(recallwatch, command)(monitoring.window(), **keywords)


def times_of(feature: Feature, rows: int, *, cpu: bool) -> Iterator[Times]:
    def of_command(*words: object) -> float:
        timing = timed(RECALLWATCH, *words, *([] if "--config" in words else ["--config", config]), statuses=(0, 3))
        return timing.cpu_seconds if cpu else timing.seconds

    def of_call(call: Callable[[], object]) -> float:
        clock = time.process_time if cpu else time.perf_counter
        start = clock()
        call()
        return clock() - start

    source = generated(int(rows * feature.share_of_rows))
    tables = {"predictions": source.sql(feature.predictions).pl(), "labels": source.sql(feature.labels).pl()}
    with TemporaryDirectory() as name, feature.place(folder := Path(name), tables) as place:
        top = 'publish_env = "DASHBOARD_URL"' if "DASHBOARD_URL" in os.environ else ""
        config = folder / "recallwatch.toml"
        config.write_text(f'{top}\n[monitors.model]\nsegments = ["region"]\n{place}\n{feature.settings}\n')
        updates = [("backfill", flows.backfill, DAY_BEFORE), ("run", flows.daily, LAST_DAY)][: 1 + feature.has_run]
        as_flows = [of_call(partial(flow, config, as_of=day)) for _, flow, day in updates]
        remove_store(folder)
        for (command, _, day), as_flow in zip(updates, as_flows, strict=True):
            yield command, of_command(command, "--as-of", day), as_flow
        for line, keywords in feature.commands.items():
            command, *options = (word.format(folder=folder, last_day=LAST_DAY) for word in line.split())
            as_call = None if keywords is None else of_call(partial(in_python, config, command, keywords))
            yield re.match(r"\w+( --\S+)?", line)[0], of_command(command, *options), as_call


def cells(small: float | None, large: float | None) -> str:
    return f"{small:8.2f}{large:7.2f}{large / small:7.1f}" if small and large else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the start of a feature's name")
    parser.add_argument("--rows", type=int, default=2_000_000, help=f"of the large input, over {DAYS} days")
    parser.add_argument("--cpu", action="store_true", help="CPU seconds, for a busy machine")
    given = parser.parse_args()
    os.environ.pop("PREFECT_API_URL", None)
    os.environ.update(TELEMETRY_OFF, PREFECT_HOME=str(WORK / "prefect"), PREFECT_LOGGING_LEVEL="ERROR")
    logging.disable(logging.WARNING)
    list(times_of(Feature("warm-up"), WARM_UP_ROWS, cpu=given.cpu))
    print(f"{'CPU seconds' if given.cpu else 'Seconds'} for {given.rows // GROWTH:,} and {given.rows:,} rows")
    print(f"{'command':>72}{'flow or Python':>22}\n{'':50}{'   small  large  times' * 2}")
    most = 0.0
    for feature in FEATURES:
        if not feature.name.startswith(tuple(given.names or [""])):
            continue
        try:
            sizes = [list(times_of(feature, rows, cpu=given.cpu)) for rows in (given.rows // GROWTH, given.rows)]
        except NotInstalled as missing:
            print(f"{feature.name:24}needs {missing}")
            continue
        for (work, *small), (_, *large) in zip(*sizes, strict=True):
            print(f"{feature.name:24}{work:26}{''.join(map(cells, small, large))}", flush=True)
            most = max(most, *(more / less for less, more in zip(small, large, strict=True) if less and more))
    print(f"{GROWTH} times the rows take at most {most:.1f} times the time")
    return int(most > MOST_TIMES)


if __name__ == "__main__":
    sys.exit(main())
