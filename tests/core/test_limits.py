"""Limits on slices and classes, and on the length of their names."""

import polars as pl
import pytest

import recallwatch
from recallwatch.config import Monitor, load_config
from recallwatch.errors import InputError
from recallwatch.flows.monitoring import update
from recallwatch.sources.limits import MAX_NAME_CHARACTERS, refuse_too_many
from recallwatch.tasks.request import Request
from tests.support import Project, day, scored_rows

LONGEST = "é" * MAX_NAME_CHARACTERS


def test_a_name_may_be_as_long_as_the_limit_and_no_longer():
    rows = {"label": ["a", "b", LONGEST], "prediction": ["a", "b", "b"], "shop": ["x", "y", LONGEST]}
    assert recallwatch.evaluate(rows, segments=["shop"])["accuracy"] == 2 / 3
    for column, cause in (("shop", "A value of segment column 'shop'"), ("label", "A class")):
        with pytest.raises(InputError, match=f"{cause} has over 500 characters") as refusal:
            recallwatch.evaluate(rows | {column: [*rows[column][:2], LONGEST + "e"]}, segments=["shop"])
        assert len(str(refusal.value)) < 300


def test_versions_that_come_and_go_reach_the_limit_and_raising_it_loses_nothing(tmp_path):
    predictions, labels = scored_rows(days=3, per_day=900, longest_delay=0)
    predictions = predictions.with_columns(app_version=pl.col("prediction_id").cast(pl.String))
    settings = 'segments = ["app_version"]\nwindows = [1]\n'
    project = Project(tmp_path, settings, predictions=predictions, labels=labels)
    project.run(day(1))
    project.change("DELETE FROM predictions WHERE prediction_id < 900")  # so the sources alone are within the limit
    (failure,) = update(load_config(project.config), Request(as_of=day(2))).failures.values()
    assert "2,700 slices over the monitor's history" in failure
    assert "raise max_slices" in failure
    project.configure(settings + "max_slices = 3000")
    assert project.run(day(2)).days_restated == 0
    assert project.query("SELECT count(DISTINCT segment_value) FROM metrics").item() == 2700


def test_a_history_that_is_already_past_a_limit_goes_on_until_it_would_grow():
    monitor = Monitor(name="m", database="w.duckdb")
    stored = dict.fromkeys(map(str, range(2500)), True)
    refuse_too_many(monitor, {"shop": [None, "7"]}, ["7"], {"shop": stored | {"7": False}, None: stored})
    refuse_too_many(monitor, {"shop": ["grouped"]}, [], {"shop": dict.fromkeys(stored, False)})
    with pytest.raises(InputError, match="2,501 slices"):
        refuse_too_many(monitor, {"shop": ["new"]}, [], {"shop": stored})
    with pytest.raises(InputError, match="1,001 classes"):
        refuse_too_many(monitor, {}, ["new"], {None: dict.fromkeys(map(str, range(1000)), True)})
