"""The least that any tool must do: one query for daily confusion counts by region. WAREHOUSE OUT.csv"""

import sys
from collections import Counter
from pathlib import Path

import duckdb

with duckdb.connect(sys.argv[1], read_only=True) as warehouse:
    counts = warehouse.sql(
        """SELECT predicted_at::DATE, region, label, score >= 0.5, count(*)
        FROM predictions LEFT JOIN labels USING (prediction_id) GROUP BY ALL"""
    ).fetchall()

# Recall is worked out here, for the check of answers. In the query it would let DuckDB skip every negative.
positives, hits = Counter(), Counter()
for day, _, label, flagged, n in counts:
    positives[day] += n * (label == 1)
    hits[day] += n * (label == 1 and flagged)
Path(sys.argv[2]).write_text("day,recall\n" + "".join(f"{day},{hits[day] / n}\n" for day, n in positives.items()))
