"""`match = "within"`: will it happen in the next 28 days?"""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import confusion_matrix

from tests.support import Project, day

WITHIN = 'predictions.id = "id"\nlabels = { match = "within", wait_days = 28, missing = "negative" }\nwindows = [1]'


def customers():
    """Scored weekly until they cancel."""
    rng, start = np.random.default_rng(0), datetime(2025, 1, 1, 6)
    leaves = [start + timedelta(days) for days in rng.exponential(400, 600)]
    scored = [
        (customer, made, left - made <= timedelta(28))
        for customer, left in enumerate(leaves)
        for made in (start + timedelta(weeks=week) for week in range(8))
        if made < left
    ]
    rows = pl.DataFrame(scored, ["customer_id", "scored_at", "churns"], orient="row")
    rows = rows.with_columns(score=(0.3 + 0.4 * pl.col("churns") + rng.normal(0, 0.12, len(rows))).clip(0, 1))
    cancellations = pl.DataFrame({"customer_id": range(600), "cancelled_at": leaves})
    return rows, cancellations.filter(pl.col("cancelled_at") < day(90))


def test_init_asks_and_then_every_prediction_before_a_cancellation_is_positive(tmp_path, cli):
    rows, cancellations = customers()
    project = Project(tmp_path, churn_scores=rows.drop("churns"), cancellations=cancellations)
    project.config.unlink()
    init = ["init", project.database, "--config", project.config]
    assert "Run init again with --match" in cli(*init).stderr
    assert "Run init again with --wait-days" in cli(*init, "--match", "within").stderr
    assert cli(*init, "--match", "within", "--wait-days", 28).status == 0
    project.backfill(day(80))
    found = project.query("SELECT sum(tn), sum(fp), sum(fn), sum(tp) FROM metrics WHERE window_days = 1")
    assert list(found.row(0)) == confusion_matrix(rows["churns"], rows["score"] >= 0.5).ravel().tolist()

    project.config.unlink()
    project.load(churn_scores=rows.drop("churns").rename({"score": "p_churn_4w"}))
    settings = cli(*init, "--json").json["settings"]
    assert (settings["labels.match"], settings["labels.wait_days"]) == ("within", 28)


@pytest.mark.parametrize("as_time", [pl.Date, pl.Datetime])
def test_the_edges_and_daily_runs(tmp_path, as_time):
    predictions = pl.DataFrame({"id": range(5), "predicted_at": day(1), "score": 0.9})
    events = [(0, day(0), 1), (1, day(1), 1), (2, day(29), 1), (3, day(30), 1), (4, day(5), 1), (4, day(9), 0)]
    labels = pl.DataFrame(events, ["id", "labeled_at", "label"], orient="row")
    project = Project(tmp_path, WITHIN, predictions=predictions, labels=labels.cast({"labeled_at": as_time}))
    for number in (6, 31):
        project.run(day(number))
    assert project.query("SELECT tp, fp FROM metrics").rows() == [(3, 2)]
