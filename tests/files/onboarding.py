"""Sources for `init`, made by SQL from one table of cases."""

from pathlib import Path

import duckdb

# 4,000 cases over 40 days. `p` is a calibrated score for `y`, and the other columns have nothing to do with either.
CASES = """
    CREATE TEMP MACRO u(i, salt) AS hash(i::VARCHAR || salt) % 1000003 / 1000003;
    CREATE TEMP TABLE cases AS SELECT *, u(i, 'y') < p AS y, t + to_hours((1 + 95 * u(i, 'late'))::INT) AS later FROM (
        SELECT i, TIMESTAMP '2026-01-01' + to_seconds(i * 864) AS t, u(i, 'p') ** 3 AS p, u(i, 'noise') AS noise,
               ['north', 'south', 'west'][1 + floor(3 * u(i, 'r'))::INT] AS r, u(i, 'coin') < 0.5 AS coin,
               ['cat', 'cow', 'dog'][1 + floor(3 * u(i, 'pet'))::INT] AS pet, (u(i, 'user') * 2500)::INT AS person
        FROM range(4000) numbers(i))
"""
PREDICTIONS = "SELECT i AS prediction_id, t AS predicted_at, p AS score, r AS region FROM cases"
LABELS = "SELECT i AS prediction_id, y AS label, later AS labeled_at FROM cases"


def build(**sources):
    """Each keyword is a table of warehouse.duckdb; or a file, if it has a dot."""
    with duckdb.connect("warehouse.duckdb") as connection:
        connection.execute(f"{CASES}; CREATE SCHEMA ml")
        for name, query in sources.items():
            is_file = "." in name.removeprefix("ml.")
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            connection.execute(f"COPY ({query}) TO '{name}'" if is_file else f"CREATE TABLE {name} AS {query}")


def chosen(cli, *arguments):
    outcome = cli("init", *(arguments or ["warehouse.duckdb"]), "--json")
    assert outcome.status == 0, outcome.stderr
    return outcome.json["settings"]
