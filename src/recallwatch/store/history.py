"""The validated days of a monitor."""

from datetime import date

import polars as pl

from recallwatch.history.days import DayHistory
from recallwatch.store import tallies
from recallwatch.store.connection import Store
from recallwatch.store.state import Progress, Validated


def read_history(store: Store, monitor: str) -> DayHistory:
    days, verdicts, label_days = (tallies.read(store, table, monitor) for table in ("days", "verdicts", "label_days"))
    timed = labels_are_timed(store, monitor)
    return DayHistory(days.sort("day"), verdicts.sort("day", "known_on"), label_days.sort("day", "label_day"), timed)


def labels_are_timed(store: Store, monitor: str) -> bool:
    validated = store.state(monitor, Validated)
    return validated is not None and validated.timed


def learned_classes(store: Store, monitor: str) -> dict[str, str]:
    progress = store.state(monitor, Progress)
    return progress.learned if progress else {}


def young_days(days: pl.DataFrame) -> set[date]:
    return set(days.filter(pl.col("final_on").is_null())["day"])
