"""Five daily metrics with Evidently, from an already joined file: JOINED.parquet OUT.csv"""

import sys

import pandas as pd
from evidently import BinaryClassification, DataDefinition, Dataset, Report
from evidently.metrics import Accuracy, F1Score, Precision, Recall, RocAuc

METRICS = {"recall": Recall, "precision": Precision, "f1": F1Score, "accuracy": Accuracy, "roc_auc": RocAuc}
DEFINITION = DataDefinition(classification=[BinaryClassification(target="label", prediction_probas="score")])


def measure(rows):
    dataset = Dataset.from_pandas(rows[["label", "score"]].reset_index(drop=True), data_definition=DEFINITION)
    found = Report([metric() for metric in METRICS.values()]).run(dataset).dict()["metrics"]
    return {name: result["value"] for name, result in zip(METRICS, found, strict=True)}


rows = pd.read_parquet(sys.argv[1])
days = rows["predicted_at"].dt.normalize()
measure(rows[days < days.min() + pd.Timedelta(days=56)])  # the reference, once
pd.DataFrame({"day": day.date(), **measure(part)} for day, part in rows.groupby(days)).to_csv(sys.argv[2], index=False)
