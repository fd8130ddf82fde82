"""An `input` alert as a cause of its incident."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from recallwatch.causes.cause import Cause
from recallwatch.causes.columns import all_hold, sql_of, words_of
from recallwatch.causes.daily import daily_shares
from recallwatch.causes.drawing import COLUMN
from recallwatch.causes.question import Question, columns_of
from recallwatch.signals.inputs.watch import InputDetails
from recallwatch.signals.records import INPUT, Alert

_NEARLY_ALL = 0.8


def input_cause(alert: Alert, fair: pl.DataFrame) -> Cause:
    """`fair` has the rows of the days to chart."""
    details, days = InputDetails.of(alert), []
    needed = {COLUMN + condition.column for condition in (*details.marks, *details.where)}
    if needed <= set(fair.columns):
        columns = columns_of(fair.select(sorted(needed)))
        inside, marked = (pl.Series(all_hold(each, columns, len(fair))) for each in (details.where, details.marks))
        days = daily_shares(fair["day"], inside, marked, pl.Series(np.ones(len(fair))))
    return Cause(
        "input",
        details.headline,
        details.evidence,
        details.condition,
        details.share,
        alert.reference_value,
        alert.observed_value,
        details.n,
        measure=f"share of rows with a broken {details.column}",
        place=words_of(details.where) or None,
        days=days,
    )


def with_broken_inputs(causes: list[Cause], alerts: Sequence[Alert], question: Question) -> list[Cause]:
    """Labels may confirm a broken input weeks after its own page. The slice is then no second fault."""
    first = min(question.incident, default=question.as_of)
    broken = [
        (alert, InputDetails.of(alert))
        for alert in alerts
        if alert.signal == INPUT and alert.started_on <= question.as_of and (alert.resolved_on or date.max) > first
    ]

    def traced(cause: Cause) -> Cause:
        for alert, details in broken:
            is_same = cause.condition in (details.condition, sql_of(details.where)) or (
                not details.where and cause.kind == "general" and details.level > _NEARLY_ALL
            )
            if is_same and cause.kind != "mix":
                evidence = f"It was paged as incident {alert.incident_id}. {cause.message}"
                return replace(
                    cause, kind="input", headline=details.headline, evidence=evidence, condition=details.condition
                )
        return cause

    return [traced(cause) for cause in causes]
