"""Judging a monitor's days: alerts, incidents and the events that announce them."""

from datetime import date

from recallwatch.config import Config, Monitor
from recallwatch.quality.history import DayHistory
from recallwatch.store.connection import Store
from recallwatch.tasks.step import step


@step()
def judge(store: Store, config: Config, monitor: Monitor, history: DayHistory, as_of: date, replay: bool) -> None:
    """Judge each day up to `as_of` that has not been judged, or in a replay every day."""


@step()
def finish_judging(store: Store, config: Config) -> None:
    """Take in the silences and accepts made while the run held the store."""
