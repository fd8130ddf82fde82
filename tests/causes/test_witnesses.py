"""Falls in recall that page only because low scores or a new mix bear them out."""

import numpy as np
import polars as pl
import pytest

from tests.causes.streams import amount, bookings, country, device, scrambled
from tests.support import Project, day

FIRST, END, DAYS = 42, 56, 72  # of the fault, and of the stream
SETTINGS = (
    'reference = [2025-01-01, 2025-02-11]\nlabels.wait_days = 0\ninputs = ["device", "country", "amount", "items"]\n'
)
ROWS = bookings(days=DAYS)
is_faulty = pl.col("day").is_between(day(FIRST), day(END - 1))


def replayed(folder, rows, settings=""):
    """Scores are logits, so that no test of calibration pages."""
    negatives = rows.with_columns(positive=False, logit=pl.col("other").shuffle(0))
    rows = pl.concat([rows, negatives]).with_row_index("prediction_id")
    predictions = rows.select(
        "prediction_id", device, country, amount, "items", predicted_at=pl.col("day").cast(pl.Datetime), score="logit"
    )
    labels = rows.select("prediction_id", label=pl.col("positive").cast(pl.Int8))
    settings += 'predictions.score_type = "logit"\nthreshold = 0\n'
    project = Project(folder, SETTINGS + settings, predictions=predictions, labels=labels)
    project.backfill(day(DAYS - 1))
    return project


def pages(project):
    return project.query("FROM alerts WHERE severity = 'page' ORDER BY opened_on")


def with_more_on_the_web():
    return pl.concat([ROWS, bookings(per_day=170, days=DAYS, seed=1).filter(is_faulty, device == "web")])


@pytest.mark.parametrize(
    ("rows", "subject", "kind", "condition"),
    [
        (lambda: scrambled(ROWS, is_faulty & (country == "C"), 0.4), "slice of inputs", "slice", "\"country\" = 'C'"),
        (lambda: scrambled(ROWS, is_faulty, 0.1), "small fall", "general", None),
        (with_more_on_the_web, "small fall", "mix", "\"device\" = 'web'"),
    ],
)
def test_a_faint_fault_pages_once_with_its_cause_and_resolves(tmp_path, rows, subject, kind, condition):
    project = replayed(tmp_path, rows())
    found = pages(project)
    alert = found.row(0, named=True)
    assert (alert["subject"], alert["resolution"], found["incident_id"].n_unique()) == (subject, "recovered", 1)
    assert day(FIRST) < alert["opened_on"] <= day(END) < alert["resolved_on"]
    assert alert["observed_value"] < alert["reference_value"]
    assert project.query("SELECT kind, condition FROM causes WHERE rank = 1").rows() == [(kind, condition)]


def test_traffic_that_moves_between_declared_slices_does_not_page(tmp_path):
    assert pages(replayed(tmp_path, with_more_on_the_web(), 'segments = ["device"]\n')).is_empty()


def test_a_retrained_model_that_is_as_good_does_not_page(tmp_path):
    anew = pl.col("logit") + pl.Series(np.random.default_rng(1).normal(0, 0.4, len(ROWS)))
    same_scores = pl.col("logit").sort().gather(anew.rank("ordinal") - 1)
    rows = ROWS.with_columns(logit=pl.when(pl.col("day") >= day(FIRST)).then(same_scores).otherwise("logit"))
    assert pages(replayed(tmp_path, rows)).is_empty()
