"""A monitor's days as its sources hold them, before a run has stored any."""

from datetime import timedelta

import polars as pl

from recallwatch.config import Config, Monitor
from recallwatch.config.sources import Labels, Source
from recallwatch.errors import InputError
from recallwatch.kinds import kind_of
from recallwatch.sources.clock import Horizon
from recallwatch.sources.opening import open_source
from recallwatch.sources.workspace import workspace_of


def surveyed_days(config: Config, monitor: Monitor) -> tuple[Monitor, pl.DataFrame, tuple[str, ...]]:
    """The monitor to read them with, the columns of `DayHistory.days` that a window uses, and notes."""
    horizon, notes = Horizon.at(monitor.timezone, monitor.lag_days), []
    with workspace_of(config, monitor, config.memory) as workspace:
        try:
            open_source(workspace, monitor.labels, "labels")
        except InputError as error:  # as before the first sample is labelled
            monitor = _without_labels(monitor)
            notes.append(f"Every row is taken as unlabelled, since the labels cannot be read: {error}")
        days = kind_of(monitor).survey(workspace, monitor, horizon, {}).survey.predictions.days
    days = days.filter(pl.col("day") <= horizon.through).select("day", n_rows="n").sort("day")
    if days.is_empty():
        raise InputError(f"Monitor {monitor.name!r} has no predictions up to {horizon.through}. Check its source.")
    waited = pl.col("day") + timedelta(monitor.labels.wait_days or 0)
    history = days.upsample("day", every="1d").with_columns(pl.col("n_rows").fill_null(0))
    history = history.with_columns(
        n_predictions="n_rows",
        n_shadow=0,
        n_labeled="n_rows" if monitor.labels.label else 0,  # at most
        passed=True,
        final_on=pl.when(waited <= horizon.as_of).then(waited),
    )
    return monitor, history, tuple(notes)


def _without_labels(monitor: Monitor) -> Monitor:
    """Its labels are then an absent column beside the predictions."""
    given = monitor.predictions
    place = {key: getattr(given, key) for key in given.model_fields_set & set(Source.model_fields)}
    classes = {"positive": monitor.labels.positive, "negative": monitor.labels.negative}
    labels = Labels(label="", time="").model_copy(update={"table": "predictions"} | place | classes)
    return monitor.model_copy(update={"labels": labels})
