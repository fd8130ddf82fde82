"""Stored windows against scikit-learn on public data."""

from datetime import timedelta

import duckdb
import numpy as np
import polars as pl
import pytest

from tests.core.oracle import assert_agrees, expected_metrics
from tests.support import Project

DATA_SETS = {
    "nyc_flights": ("America/New_York", "origin", []),
    "solar_flares": ("UTC", "forecaster", []),
    "soccer_538": ("UTC", "league", ["home", "draw", "away"]),
    "nannyml_multiclass_synthetic": ("UTC", "acq_channel", ["upmarket_card", "prepaid_card", "highstreet_card"]),
}
WINDOWS_OF_EACH_KIND = 3


@pytest.mark.parametrize("name", DATA_SETS)
def test_windows_agree_with_scikit_learn(name, shared_data, tmp_path):
    zone, segment, classes = DATA_SETS[name]
    predictions, labels = (shared_data / name / f"{side}.parquet" for side in ("predictions", "labels"))
    settings = [f'timezone = "{zone}"', f'segments = ["{segment}"]', f"predictions.file = '{predictions}'"]
    settings += [f"labels.file = '{labels}'", *(f'predictions.scores.{c} = "score_{c}"' for c in classes)]
    project = Project(tmp_path, "\n".join(settings))
    with duckdb.connect() as reader:
        reader.execute(f"SET TimeZone = '{zone}'")
        rows = reader.sql(
            f"SELECT *, predicted_at::DATE AS day FROM '{predictions}' LEFT JOIN '{labels}' USING (prediction_id)"
        ).pl()
    project.backfill(rows["day"].max() + timedelta(3))

    stored = project.query("FROM metrics WHERE n_labeled > 0 ORDER BY ALL")
    overall = stored.filter(pl.col("segment").is_null(), pl.col("class").is_null(), window_days=1)
    assert overall["n_labeled"].sum() == rows["label"].count()
    for windows in stored.filter(pl.col("class").is_null()).partition_by("window_days", "segment"):
        for window in windows.sample(WINDOWS_OF_EACH_KIND, seed=1).iter_rows(named=True):
            within = rows.filter(
                pl.col("day").is_between(window["day"] - timedelta(window["window_days"] - 1), window["day"])
            )
            if window["segment"]:
                within = within.filter(pl.col(segment) == window["segment_value"])
            assert window["n"] == len(within)
            y, decided, scores = arrays(within.drop_nulls("label"), classes)
            same_window = stored.filter(
                pl.col(key).eq_missing(window[key]) for key in ("day", "window_days", "segment_value")
            )
            for position, expected in expected_metrics(y, decided, scores).items():
                row = same_window.filter(pl.col("class").eq_missing(None if position is None else classes[position]))
                assert_agrees(row.row(0, named=True), expected, np.bincount(y, minlength=2).min())


def arrays(rows, classes):
    if not classes:
        return rows["label"].to_numpy(), rows["score"].to_numpy() >= 0.5, rows["score"].to_numpy()
    scores = rows.select(f"score_{name}" for name in classes).to_numpy()
    y = np.array([classes.index(label) for label in rows["label"]])
    logged = "prediction" in rows.columns
    return y, np.array([classes.index(c) for c in rows["prediction"]]) if logged else scores.argmax(1), scores
