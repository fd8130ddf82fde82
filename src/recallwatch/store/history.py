"""The validated days of a monitor."""

from datetime import date

import polars as pl

from recallwatch.history.days import DayHistory
from recallwatch.store import tallies
from recallwatch.store.connection import Store


def read_history(store: Store, monitor: str) -> DayHistory:
    days, verdicts, label_days = (tallies.read(store, table, monitor) for table in ("days", "verdicts", "label_days"))
    timed = bool((store.fact(monitor, "validated") or {}).get("timed"))
    return DayHistory(days.sort("day"), verdicts.sort("day", "known_on"), label_days.sort("day", "label_day"), timed)


def young_days(days: pl.DataFrame) -> set[date]:
    return set(days.filter(pl.col("final_on").is_null())["day"])
