"""The runs of days that a monitor's current figures cover, and their rows of `metrics`."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

import polars as pl

from recallwatch.metrics.windows import days_in
from recallwatch.store.connection import Store

OVERALL = "segment IS NULL AND class IS NULL"


@dataclass(frozen=True)
class Period:
    kind: Literal["final", "provisional", "reference"]
    window_days: int | None
    days: tuple[date, ...]

    @property
    def key(self) -> str:
        return f"{self.kind}-{self.window_days}" if self.window_days else self.kind


def latest_windows(store: Store, monitor: str, until: date) -> list[Period]:
    """Of each length, shortest first: the last final window with labels, and the last window if it is provisional.

    Positives are usually confirmed last, so only a final window compares fairly with the reference.
    """
    ends = store.rows(
        f"""SELECT window_days, max(day) FILTER (is_final AND n_labeled > 0), max(day), arg_max(is_final, day)
        FROM metrics WHERE monitor = ? AND day <= ? AND {OVERALL} GROUP BY ALL ORDER BY ALL""",
        monitor,
        until,
    )
    periods = []
    for length, last_labelled, last, last_is_final in ends:
        if last_labelled or last_is_final:
            periods.append(Period("final", length, tuple(days_in(last_labelled or last, length))))
        if not last_is_final:
            periods.append(Period("provisional", length, tuple(days_in(last, length))))
    return periods


def period_metrics(store: Store, monitor: str, periods: list[Period], where: str = "true") -> pl.DataFrame:
    """The stored metrics of these windows, with each one's key as `period`."""
    ends = pl.DataFrame(
        [(period.key, period.days[-1], period.window_days) for period in periods],
        {"period": pl.String, "day": pl.Date, "window_days": pl.Int32},
        orient="row",
    )
    wanted = " OR ".join(f"(day = '{day}' AND window_days = {length})" for _, day, length in ends.rows())
    rows = store.frame(f"FROM metrics WHERE monitor = ? AND ({wanted or 'false'}) AND {where}", monitor)
    return rows.join(ends, on=["day", "window_days"])
