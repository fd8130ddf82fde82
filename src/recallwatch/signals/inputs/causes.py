"""An `input` alert as a cause of its incident."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from recallwatch.causes.cause import Cause
from recallwatch.causes.columns import Condition, all_hold, words_of
from recallwatch.causes.daily import daily_shares
from recallwatch.causes.drawing import COLUMN
from recallwatch.causes.question import Question, columns_of
from recallwatch.signals.inputs.fair_days import DrawnRows
from recallwatch.signals.inputs.watch import InputDetails
from recallwatch.signals.records import INPUT, Alert

_TOGETHER_DAYS = 7  # a drift's onset is an estimate, and can be this far from that of its cause


def input_cause(alert: Alert, fair: pl.DataFrame) -> Cause:
    """`fair` has the rows of the days to chart."""
    details, days = InputDetails.of(alert), []
    inside, marked = _holds(details.where, fair), _holds(details.marks, fair)
    if inside is not None and marked is not None:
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


def with_broken_inputs(
    causes: list[Cause], alerts: Sequence[Alert], question: Question, drawn: DrawnRows
) -> list[Cause]:
    """Labels may confirm a broken input weeks after its own page. The slice is then no second fault."""
    first = min(question.incident, default=question.as_of)
    breaks = [
        (alert, drawn.fair([day for day in drawn.days if alert.started_on <= day <= alert.opened_on]))
        for alert in alerts
        if alert.signal == INPUT and alert.started_on <= question.as_of and (alert.resolved_on or date.max) > first
    ]

    def traced(cause: Cause) -> Cause:
        if cause.kind == "mix":
            return cause
        # A short break is diluted by the incident's other days, so that only the alert may show its slice.
        worse = cause.conditions or (question.alerted[0] if question.is_only_in_slices else ())
        alert = next((alert for alert, fair in breaks if _explains(alert, fair, worse, first)), None)
        return _put_down_to(alert, cause, question.as_of) if alert else cause

    return [traced(cause) for cause in causes]


def _explains(alert: Alert, fair: pl.DataFrame, worse: Sequence[Condition], since: date) -> bool:
    """Whether the rows that got worse are the broken ones. If both began together, one may be a part of the other.

    `fair` has the days up to the break's page, since later ones may be mended.
    """
    is_worse, is_broken = _holds(worse, fair), _holds(InputDetails.of(alert).broken, fair)
    if is_worse is None or is_broken is None:
        return False
    n_both = (is_worse & is_broken).sum()
    is_mostly_broken, holds_the_break = n_both > is_worse.sum() / 2, n_both > is_broken.sum() / 2
    if abs((since - alert.started_on).days) > _TOGETHER_DAYS:
        return is_mostly_broken and holds_the_break
    is_narrow = is_worse.sum() < len(fair) / 2  # a wide slice would hold any break
    return is_mostly_broken or (holds_the_break and is_narrow)


def _holds(conditions: Sequence[Condition], fair: pl.DataFrame) -> pl.Series | None:
    """None if one of their columns is not among those drawn."""
    needed = {COLUMN + condition.column for condition in conditions}
    if not needed <= set(fair.columns):
        return None
    return pl.Series(all_hold(conditions, columns_of(fair.select(sorted(needed))), len(fair)))


def _put_down_to(alert: Alert, cause: Cause, as_of: date) -> Cause:
    details = InputDetails.of(alert)
    is_mended = alert.resolution == "recovered" and (alert.resolved_on or date.max) <= as_of
    mended = f", and was back to normal by {alert.resolved_on}" if is_mended else ""
    figures = cause.message if cause.kind == "slice" else ""
    evidence = f"It was paged as incident {alert.incident_id}{mended}. {figures}".strip()
    return replace(cause, kind="input", headline=details.headline, evidence=evidence, condition=details.condition)
