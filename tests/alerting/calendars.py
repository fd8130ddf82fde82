"""Monitors as daily counts alone, judged without a store."""

from datetime import date

import numpy as np
import polars as pl

from recallwatch.config import Monitor
from recallwatch.history.days import DayHistory
from recallwatch.incidents.lifecycle import advance
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.records import Verdict
from recallwatch.signals.traffic import Sums, Traffic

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


def traffic_of(rows, flagged, score, decided=None):
    """From arrays of [day], or of [day, region]."""
    decided = rows if decided is None else decided
    sums = Sums(rows, decided, flagged, rows, rows * score, rows * score * (1 - score) / 2)
    sums = sums.apply(lambda values: values.reshape(len(rows), -1).astype(float))
    if np.ndim(rows) == 1:
        return Traffic([Unit()], sums)
    units = [Unit(), *(Unit("region", str(number)) for number in range(rows.shape[1]))]
    return Traffic(units, sums.apply(lambda values: np.column_stack([values.sum(1), values])))


class Labels:
    """A calendar's labels as the store would give them."""

    def __init__(self, calendar):
        self.calendar = calendar

    def arrivals(self, units, first, last):
        calendar = self.calendar
        days = pl.DataFrame({"day": calendar.label_of, "age": calendar.label_on - calendar.label_of})
        sides = enumerate([calendar.labels - calendar.positives, calendar.positives])
        return pl.concat(days.with_columns(actual=actual, weight=n, weight_sq=n) for actual, n in sides)


def replay(calendar, judge):
    """The alerts that `judge(today, alerts, verdict)` raises."""
    alerts = []
    for today in range(calendar.size):
        judge(today, alerts, verdict := Verdict())
        if verdict.found or verdict.closed or verdict.revised:
            alerts = advance(alerts, verdict, "model", calendar.date(today), "replay")
    return alerts
