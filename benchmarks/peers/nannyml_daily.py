"""Five daily metrics with NannyML, from an already joined file: JOINED.parquet OUT.csv

A binary model's file has `score`. One of several classes has `score_0`, `score_1` and so on, and gets macro averages.
"""

import sys

import nannyml
import pandas as pd

METRICS = ["recall", "precision", "f1", "accuracy", "roc_auc"]

rows = pd.read_parquet(sys.argv[1])
in_reference = rows["predicted_at"] < rows["predicted_at"].min().normalize() + pd.Timedelta(days=56)
class_scores = {int(name.removeprefix("score_")): name for name in rows.columns if name.startswith("score_")}
calculator = nannyml.PerformanceCalculator(
    metrics=METRICS,
    y_pred_proba=class_scores or "score",
    y_pred="prediction",
    y_true="label",
    timestamp_column_name="predicted_at",
    problem_type="classification_multiclass" if class_scores else "classification_binary",
    chunk_period="D",
)
found = calculator.fit(rows[in_reference]).calculate(rows[~in_reference]).to_df()
daily = pd.DataFrame({"day": found["chunk", "key"], **{name: found[name, "value"] for name in METRICS}})
daily.to_csv(sys.argv[2], index=False)
