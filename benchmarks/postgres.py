"""A backfill and a daily run from PostgreSQL, beside streaming the tables and a backfill from DuckDB.

    python -m benchmarks.postgres [ROWS]

It starts a server of its own on loopback. The server's own statistics count the rows that it sends.
"""

import os
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import duckdb

from benchmarks.servers import Postgres
from benchmarks.speed import backfill, command

DAYS, FIRST_DAY, CORRECTED_DAYS = 365, date(2025, 1, 1), 3
ROUNDS = 3  # of which the quickest counts
LAST_DAY = FIRST_DAY + timedelta(DAYS - 1)
TIMES = {"predictions": "predicted_at", "labels": "labeled_at"}
ROWS = """
    CREATE TEMP MACRO u(i, salt) AS hash(i, salt) % 1000003 / 1000003;
    CREATE TABLE predictions AS
        SELECT i AS prediction_id, TIMESTAMP '{first}' + to_microseconds((i * {step})::BIGINT) AS predicted_at,
               u(i, 1) ** 3 AS score, ['north', 'south', 'west'][1 + i % 3] AS region
        FROM range({n}) numbers(i);
    CREATE TABLE labels AS
        SELECT prediction_id, (u(prediction_id * 7 + 1, 2) < score)::INT AS label,
               predicted_at + to_hours((u(prediction_id * 11 + 3, 3) * 168)::INT) AS labeled_at
        FROM predictions ORDER BY labeled_at"""


def stream(server):
    start, n_rows = time.monotonic(), 0
    with server.connect() as connection, connection.cursor() as cursor:
        for table in TIMES:
            cursor.execute(f"SELECT * FROM {table}")
            n_rows += sum(map(len, cursor.fetch_record_batch()))
    return time.monotonic() - start, n_rows


def rows_sent(server):
    return server.execute("SELECT sum(rows)::bigint AS n FROM pg_stat_statements")["n"][0].as_py()


def project(folder, place):
    folder.mkdir()
    (folder / "recallwatch.toml").write_text(f'[monitors.model]\n{place}\nsegments = ["region"]\n')
    return folder


def one_round(server, *folders):
    return stream(server), *(backfill(folder, LAST_DAY - timedelta(1)) for folder in folders)


def main(n_rows):
    with tempfile.TemporaryDirectory() as scratch, Postgres("-c shared_preload_libraries=pg_stat_statements") as server:
        os.environ["WAREHOUSE_URL"], scratch = server.url(), Path(scratch)
        local = project(scratch / "local", 'database = "../warehouse.duckdb"')
        remote = project(scratch / "remote", 'connection_env = "WAREHOUSE_URL"')

        def load(condition, mode):
            with duckdb.connect(scratch / "warehouse.duckdb", read_only=True) as rows:
                for table, column in TIMES.items():
                    server.load(
                        table, rows.sql(f"FROM {table} WHERE {column}::DATE {condition}").to_arrow_reader(), mode=mode
                    )

        with duckdb.connect(scratch / "warehouse.duckdb") as rows:
            rows.execute(ROWS.format(first=FIRST_DAY, step=DAYS * 86400e6 / n_rows, n=n_rows))
        load(f"< '{LAST_DAY}'", "create")
        server.execute("VACUUM ANALYZE", "CREATE EXTENSION pg_stat_statements")
        rounds = [one_round(server, local, remote) for _ in range(ROUNDS)]
        (streaming, n_streamed), from_duckdb, from_postgres = map(min, zip(*rounds, strict=True))
        print(f"Streaming {n_streamed:,} rows through the driver: {streaming:.1f} s")
        print(f"Backfill from DuckDB: {from_duckdb}\nBackfill from PostgreSQL: {from_postgres}")
        print(f"That is {from_postgres.seconds / (streaming + from_duckdb.seconds):.2f} times the other two together")

        load(f"= '{LAST_DAY}'", "append")
        old = ", ".join(str(n_rows * number // 10) for number in range(1, CORRECTED_DAYS + 1))
        server.execute(f"UPDATE labels SET label = 1 - label WHERE prediction_id IN ({old})")
        before = rows_sent(server)
        run = command(remote, "run", "--as-of", LAST_DAY)
        share = (rows_sent(server) - before) / n_streamed
        print(f"A day and {CORRECTED_DAYS} corrections: {run}, {share:.2%} of the rows")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000_000)
