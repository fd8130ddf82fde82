"""A warehouse's rows as they stand on two mornings: labels come late, and old rows are corrected and deleted."""

from datetime import datetime, time

import polars as pl

from tests.support import Project, assert_same_history, day, scored_rows

SETTINGS = 'segments = ["region"]\nlabels.wait_days = 3\nwindows = [1, 7]'
MORNINGS = (day(8), day(11))


def state_on(morning):
    predictions, labels = scored_rows(days=12, per_day=60)
    end = datetime.combine(morning, time.max)
    predictions, labels = predictions.filter(pl.col("predicted_at") <= end), labels.filter(pl.col("labeled_at") <= end)
    if morning == MORNINGS[-1]:
        id = pl.col("prediction_id")
        predictions = predictions.filter(id != 130).with_columns(score=pl.when(id == 70).then(0.999).otherwise("score"))
        labels = labels.filter(id != 200).with_columns(
            label=pl.when(id == 5).then(1 - pl.col("label")).otherwise("label")
        )
    return {"predictions": predictions, "labels": labels.cast({"label": pl.Int32})}


def project_in(folder, places, top=""):
    project = Project(folder)
    project.config.write_text(f"{top}\n[monitors.model]\n{SETTINGS}\n{places}\n")
    return project


def assert_daily_runs_equal_a_backfill(folder, places, write):
    """`write` takes a table's name and its rows."""
    project = project_in(folder / "remote", places)
    for morning in MORNINGS:
        for name, rows in state_on(morning).items():
            write(name, rows)
        project.run(morning)
    local = Project(folder / "local", SETTINGS, **state_on(MORNINGS[-1]))
    local.backfill(MORNINGS[-1])
    assert_same_history(project.history(), local.history())
    assert {day(0), day(1), day(2), day(3)} <= set(project.query("FROM restatements")["day"])
    return project
