"""The notice for rows that left stored days: too few for a loss, which pages, and too many to pass in silence."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.records import Alert, Finding, Verdict
from recallwatch.signals.wording import counted, percent, rounded

SIGNAL = "rows_removed"
# Corrections and erasure requests take less than this share of a day, and fewer than this many rows in all.
LEAST_SHARE_OF_A_DAY, LEAST_ROWS = 0.1, 20
OPEN_DAYS = 7


def judge_removals(edits: pl.DataFrame, today: date, alerts: Sequence[Alert], verdict: Verdict) -> None:
    """`edits` are the rows of `restatements` that this run made for edits to the sources."""
    notices = [alert for alert in alerts if alert.signal == SIGNAL]
    found = _removal(edits, "n", "prediction") or _removal(edits, "n_labeled", "label")
    if found and any(alert.details == found.details for alert in notices):
        found = None
    for alert in notices:
        if alert.is_open and (found or (today - alert.opened_on).days >= OPEN_DAYS):
            verdict.closed[alert.alert_id] = "retired"
    verdict.found += [found] if found else []


def _removal(edits: pl.DataFrame, count: str, noun: str) -> Finding | None:
    before, after = pl.col(f"{count}_before"), pl.col(f"{count}_after")
    days = edits.filter(after <= (1 - LEAST_SHARE_OF_A_DAY) * before, before > 0)
    n_before, n_left = days.select(before.sum(), after.sum()).row(0)
    # Rows that turned up on other days were only moved.
    n_moved = edits.select((pl.col("n_after") - pl.col("n_before")).clip(0).sum()).item()
    n_removed = n_before - n_left - n_moved
    if n_removed < LEAST_ROWS:
        return None
    first, last = min(days["day"]), max(days["day"])
    span = str(first) if first == last else f"{counted(days['day'].n_unique(), 'day')} from {first} to {last}"
    message = (
        f"The sources no longer have {counted(n_removed, noun)} ({percent(n_removed / n_before)}) of {span}. The "
        "figures were recomputed without them, as `restatements` shows. They come back if the rows do."
    )
    details = {"run_id": edits["run_id"].last()}
    return Finding(SIGNAL, SIGNAL, Unit(), first, None, rounded(n_removed / n_before), message, details)
