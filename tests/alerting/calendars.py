"""Monitors as daily counts alone, judged without a store."""

from datetime import date

import numpy as np
import polars as pl

from recallwatch.config import Monitor
from recallwatch.history.days import DayHistory
from recallwatch.incidents.lifecycle import advance
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.records import Verdict

FIRST = date(2022, 1, 3)  # a Monday


def monitor_with(**settings):
    return Monitor.model_validate({"name": "model", "database": "unused.duckdb", **settings})


def calendar_of(predictions, first=FIRST, label_age=0, labelled=None, positives=None):
    """Each day's labels come at once, `label_age` days after it. They are complete when they come."""
    number = np.arange(len(predictions))
    day, label_day = (np.datetime64(first) + number + age for age in (0, label_age))
    labelled = predictions if labelled is None else labelled
    days = pl.DataFrame({"day": day, "n_rows": predictions, "n_predictions": predictions, "final_on": label_day})
    days = days.with_columns(n_disagreements=0, kept=pl.lit(None, pl.String), passed=True)
    verdicts = days.select("day", known_on="day", passed=True, problems=pl.lit(None, pl.String))
    labels = {"n_labeled": labelled, "n_positive": labelled // 4 if positives is None else positives}
    label_days = pl.DataFrame({"day": day, "label_day": label_day, **labels}).filter(pl.col("n_labeled") > 0)
    return Calendar(DayHistory(days, verdicts, label_days, True), day[-1].item())


def replay(calendar, judge):
    """The alerts that `judge(today, alerts, verdict)` raises."""
    alerts = []
    for today in range(calendar.size):
        judge(today, alerts, verdict := Verdict())
        if verdict.found or verdict.closed or verdict.revised:
            alerts = advance(alerts, verdict, "model", calendar.date(today), "replay")
    return alerts
