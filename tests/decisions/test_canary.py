"""`compare` on a version whose labels take months, and as a gate."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest

import recallwatch
from tests.support import Project, day

SETTINGS = 'labels = { missing = "negative", wait_days = 90 }\nwindows = [1]'
TODAY = 19


def payments(canary_share, blind):
    """From day 12, v2 takes `canary_share(day)` of the rows. Missed frauds are reported far later than caught ones."""
    rng, n = np.random.default_rng(0), 2000 * (TODAY + 1)
    made, is_fraud = np.arange(n) // 2000, rng.random(n) < 0.3
    is_new = (made >= 12) & (rng.random(n) < canary_share(made))
    score = 1 / (1 + np.exp(3 - 2 * rng.normal(size=n) - 4 * (is_fraud & ~(is_new & (rng.random(n) < blind)))))
    delay = (rng.exponential(np.where(score >= 0.5, 2, 10))).astype(int)
    rows = pl.DataFrame({"made": made, "delay": delay, "score": score, "model_version": np.where(is_new, "v2", "v1")})
    rows = rows.with_columns(prediction_id=np.arange(n), predicted_at=datetime(2025, 1, 1) + pl.duration(days="made"))
    reported = rows.filter(is_fraud).select(
        "prediction_id", label=1, labeled_at=pl.col("predicted_at") + pl.duration(days="delay")
    )
    return {"predictions": rows.drop("made", "delay"), "labels": reported}


def monitored(folder, canary_share, blind):
    project = Project(folder, SETTINGS, **payments(canary_share, blind))
    project.backfill(day(TODAY))
    return project


@pytest.mark.parametrize("share", [lambda day: 0.8 * ((day - 11) / 8) ** 3, lambda day: 1], ids=["ramp", "takeover"])
def test_an_equal_version_gains_nothing_from_having_younger_labels(tmp_path, share):
    found = recallwatch.compare(recallwatch.window(monitored(tmp_path, share, 0).config), fail_if_worse="recall")
    assert (found.is_early, found.a, found.b, found.passed) == (True, "v1", "v2", True)
    assert found.winner is None and found.differences.recall.upper - found.differences.recall.lower < 0.1
    assert not {"cost", "f_beta", "accuracy", "log_loss"} & set(found.differences)


def test_a_worse_canary_fails_the_gate_within_days(tmp_path, cli):
    compare = ["compare", "--config", monitored(tmp_path, lambda day: 0.2, 0.4).config, "--fail-if-worse"]
    failed = cli(*compare, "recall")
    assert failed.status == 3
    assert "v2 is worse than v1: recall" in failed.stdout and "share flagged is clearly lower" in failed.stdout
    assert cli(*compare, "recall", "--margin", 0.3).status == 0
    assert cli(*compare, "flag_rate").status == 3
    refused = cli(*compare, "f1")
    assert refused.status == 2 and "f1 needs complete labels" in refused.stderr
