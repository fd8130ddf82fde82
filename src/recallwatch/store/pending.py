"""The work that a monitor still needs, kept in the store so that an interrupted run loses none."""

from collections.abc import Collection, Mapping
from datetime import date

import polars as pl

from recallwatch.history.reasons import Reason
from recallwatch.store import tallies
from recallwatch.store.connection import Store


def add(store: Store, monitor: str, work: Mapping[Reason, Collection[date]]) -> None:
    rows = [(day, str(reason)) for reason, days in work.items() for day in days]
    store.insert("pending", pl.DataFrame(rows, {"day": pl.Date, "reason": pl.String}, orient="row"), monitor=monitor)


def to_fold(store: Store, monitor: str) -> dict[date, list[str]]:
    found = tallies.read(store, "pending", monitor, f"reason <> '{Reason.MEASURE}'").unique().sort("day", "reason")
    return dict(found.group_by("day", maintain_order=True).agg("reason").iter_rows())


def to_measure(store: Store, monitor: str) -> set[date]:
    return set(tallies.read(store, "pending", monitor, f"reason = '{Reason.MEASURE}'")["day"])


def mark_folded(store: Store, monitor: str, days: Collection[date]) -> None:
    tallies.delete(store, "pending", monitor, tallies.on_days(days))
    add(store, monitor, {Reason.MEASURE: days})


def mark_measured(store: Store, monitor: str) -> None:
    tallies.delete(store, "pending", monitor, f"reason = '{Reason.MEASURE}'")
