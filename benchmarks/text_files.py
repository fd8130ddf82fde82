"""Time the reader of text files beside DuckDB's own, which detects types from a sample and checks nothing.

python -m benchmarks.text_files [ROWS]
"""

import sys
import tempfile
import time
from pathlib import Path

from recallwatch.config.files import FileFormat
from recallwatch.engine import connect
from recallwatch.files.copies import Copies
from recallwatch.files.folders import list_files
from recallwatch.files.relations import open_files
from recallwatch.sql import literal

ROLES = {"id": "id", "at": "time", "score": "number", "label": "label", "region": "text"}
EUROPEAN = "strftime(\"at\", '%d.%m.%Y %H:%M') AS \"at\", replace(score::VARCHAR, '.', ',') AS score"
FORMS = {
    "plain.csv": ("*", "FORMAT csv"),
    "european.csv": (f"* REPLACE ({EUROPEAN})", "FORMAT csv, DELIMITER ';'"),
    "plain.jsonl": ("*", "FORMAT json"),
}


def convert(connection, path, scratch):
    open_files(connection, list_files(path), FileFormat(), Copies(scratch)).relation(ROLES, "UTC")


def cpu_seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def main(n_rows):
    rows = f"""SELECT i AS id, TIMESTAMP '2026-01-01' + to_seconds(3 * i) AS "at", hash(i) % 1000000 / 1e6 AS score,
                      ['fraud', 'legit'][i % 2 + 1] AS label, 'region ' || i % 5 AS region
               FROM range({n_rows}) numbers(i)"""
    for name, (columns, options) in FORMS.items():
        with tempfile.TemporaryDirectory() as folder, connect(700 * 10**6) as connection:
            path, scratch = Path(folder, name), Path(folder)
            connection.execute(f"COPY (SELECT {columns} FROM ({rows})) TO {literal(path)} ({options})")
            bare = cpu_seconds(connection.execute, f"COPY (FROM {literal(path)}) TO {literal(scratch / 'a.parquet')}")
            ours = cpu_seconds(convert, connection, path, scratch)
        print(f"{name}: {ours:.1f} CPU seconds for {n_rows:,} rows, {ours / bare:.1f} times DuckDB's {bare:.1f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2_000_000)
