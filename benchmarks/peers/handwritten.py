"""Five daily metrics as one might write them in an afternoon, with DuckDB and polars-ds: WAREHOUSE OUT.csv"""

import sys

import duckdb
import polars as pl
import polars_ds

with duckdb.connect(sys.argv[1], read_only=True) as warehouse:
    rows = warehouse.sql(
        "SELECT predicted_at::DATE AS day, score, label FROM predictions JOIN labels USING (prediction_id)"
    ).pl()
flagged, positive = pl.col("score") >= 0.5, pl.col("label") == 1
hits = (flagged & positive).sum()
rows.group_by("day").agg(
    recall=hits / positive.sum(),
    precision=hits / flagged.sum(),
    f1=2 * hits / (positive.sum() + flagged.sum()),
    accuracy=(flagged == positive).mean(),
    roc_auc=polars_ds.query_roc_auc("label", "score"),
).write_csv(sys.argv[2])
