"""The least that any tool must do: one query for daily confusion counts by region. WAREHOUSE OUT.csv"""

import sys

import duckdb

with duckdb.connect(sys.argv[1], read_only=True) as warehouse:
    warehouse.sql(
        """WITH counts AS (
            SELECT predicted_at::DATE AS day, region, label, score >= 0.5 AS flagged, count(*) AS n
            FROM predictions LEFT JOIN labels USING (prediction_id) GROUP BY ALL
        )
        SELECT day, sum(n * flagged::INT) / sum(n) AS recall FROM counts WHERE label = 1 GROUP BY day"""
    ).write_csv(sys.argv[2])
