"""Inputs that break, and the alerts that follow, without a store."""

import json
from dataclasses import replace
from types import SimpleNamespace

import polars as pl

from recallwatch.causes.coarsening import coarsened
from recallwatch.incidents.lifecycle import advance
from recallwatch.signals.inputs.watch import InputWatch
from recallwatch.signals.records import Verdict
from tests.causes.streams import device, drawn, is_late, monitor, payments
from tests.support import day

ROWS = payments()
INPUTS = ["amount", "country", "device", "items"]
everywhere, on_ios = pl.lit(True), device == "ios"


def broken(column, value, where=everywhere, *, scores=None, rows=ROWS, when=is_late):
    scores = pl.col("logit") - 1.5 if scores is None else scores
    changes = {column: value, "logit": scores}
    return rows.with_columns(
        pl.when(when & where).then(new).otherwise(name).alias(name) for name, new in changes.items()
    )


def stored_rows(rows):
    rows = drawn(rows.with_columns(coarsened(rows[name]) for name in INPUTS))
    days = rows["day"].unique(maintain_order=True).to_list()
    return SimpleNamespace(days=days, fair=lambda wanted: rows.filter(pl.col("day").is_in(wanted)))


def alerts_on(rows, accept_on=None):
    stored, sizes = stored_rows(rows), rows["day"].unique_counts().to_numpy()
    days = stored.days
    calendar = SimpleNamespace(size=len(days), predictions=sizes, date=day, index=lambda given: (given - day(0)).days)
    watch, alerts = InputWatch(monitor(inputs=INPUTS), calendar, stored), []
    for today in range(len(days)):
        verdict = Verdict(closed={alert.alert_id: "accepted" for alert in alerts if today == accept_on})
        watch.judge(today, alerts, verdict)
        alerts = advance(alerts, verdict, "model", day(today), "live")
        alerts = [replace(alert, details=json.loads(json.dumps(alert.details))) for alert in alerts]
    return alerts
